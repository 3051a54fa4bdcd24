"""`check`: the verdict, shapes and serving economics of a model."""

from __future__ import annotations

import json
from typing import Any

from ..common.errors import BenchError
from ..common.files import holds_data, label, read_json, read_records, write_atomically
from ..common.text import printable
from ..economics.hardware import BITS, GPUS
from ..economics.profile import Profile
from ..economics.roofline import Serving, Workload
from ..interop.hf_config import Unsupported
from ..interop.models import Model, model_file, read_model
from ..interop.svg import draw
from ..verifier import verify
from . import check_view
from .parser import DONE, INCOMPLETE, NEGATIVE, UNUSABLE, Args, Parser, note, whole

_SERVING_FLAGS = ("batch", "context", "gpu", "weights", "kv")


def configure(parser: Parser) -> None:
    kinds = "a graph, a Hugging Face config.json or its folder, or a .jsonl of them; - reads one"
    parser.add_argument("file", metavar="FILE", help=f"{kinds} from standard input")
    parser.add_argument("--json", action="store_true", help="one JSON line per model")
    picture = "draw the graph to FILE, or with no FILE to standard output"
    parser.add_argument("--svg", nargs="?", const="-", metavar="FILE", help=picture)
    parser.add_argument("--batch", type=whole(1, 10**6), metavar="B", help="requests (default 1)")
    context = "tokens per request (default: the input's length; for a config, up to 4096)"
    parser.add_argument("--context", type=whole(1, 10**9), metavar="T", help=context)
    parser.choice("--gpu", list(GPUS), "default h100")
    parser.choice("--weights", list(BITS), "the precision of the weights (default bf16)")
    parser.choice("--kv", list(BITS), "the precision of the KV cache (default bf16)")


def execute(args: Args) -> int:
    path = model_file(args.file)
    several = path.lower().endswith((".jsonl", ".ndjson"))
    if args.svg and (several or (args.json and args.svg == "-")):
        raise BenchError("--svg draws one model, and needs a FILE of its own beside --json")
    if not several:
        answer = _answer(read_json(path), label(path), args)
        if answer["ok"] is None:
            note(f"cannot be judged: {answer['error']}")
        if args.json or (answer["ok"] is not None and args.svg != "-"):
            print(json.dumps(answer) if args.json else check_view.describe(answer))
        return _status(answer)

    statuses = set()
    for place, raw in read_records(path):
        try:
            if isinstance(raw, BenchError):
                raise raw
            statuses.add(_status(answer := _answer(raw, place, args)))
        except BenchError as error:
            statuses.add(UNUSABLE)
            answer = _no_verdict(error)
        print(json.dumps(answer) if args.json else printable(check_view.one_line(place, answer)))
    if not statuses:
        raise BenchError(f"{label(path)} is empty")
    return next(status for status in (UNUSABLE, NEGATIVE, INCOMPLETE, DONE) if status in statuses)


def _status(answer: dict[str, Any]) -> int:
    return {True: DONE, False: NEGATIVE, None: INCOMPLETE}[answer["ok"]]


def _no_verdict(error: BenchError) -> dict[str, Any]:
    empty: dict[str, Any] = {"params": None, "kvBytesPerToken": None, "outputs": {}, "findings": []}
    return {"ok": None, **empty, "error": str(error)}


def _answer(raw: Any, place: str, args: Args) -> dict[str, Any]:
    try:
        model = read_model(raw, place, args.context)
    except Unsupported as error:
        return _no_verdict(error)
    return _judge(model, args)


def _judge(model: Model, args: Args) -> dict[str, Any]:
    report = verify(model.graph)
    if args.svg:
        _write_svg(args.svg, draw(report))
    answer = {"name": model.graph.name, **report.to_json(), "notes": model.notes}
    answer["layers"] = [
        {
            "name": node.name,
            "type": node.kind.type_name if node.kind else node.type,
            "shape": list(node.shape) or None,
            "params": node.layer.params() if node.built else None,
        }
        for node in report.nodes
    ]
    if not report.ok:
        return answer
    profile = Profile(report)
    answer["activeParams"] = profile.active_params
    asked = any(getattr(args, flag) for flag in _SERVING_FLAGS)
    if not report.kv_bytes_per_token:
        answer["notes"] += ["it has no KV cache, so there is no decode step to cost"] * asked
    elif asked or any(attention.causal for attention, _ in profile.attention):
        tokens = max(node.shape[1] for node in report.nodes if node.layer.attention())
        load = Workload(
            args.batch or 1,
            args.context or model.context or tokens,
            args.weights or "bf16",
            args.kv or "bf16",
            GPUS[args.gpu or "h100"],
        )
        answer["serving"] = Serving(profile, load).to_json()
    return answer


def _write_svg(path: str, svg: str) -> None:
    text = svg.encode("ascii", "xmlcharrefreplace").decode()  # whatever the locale
    if path == "-":
        print(text)
    else:
        if holds_data(path) and not path.lower().endswith(".svg"):
            raise BenchError(f"{label(path)} exists and is no .svg file; choose another name")
        write_atomically(path, [text, "\n"])
