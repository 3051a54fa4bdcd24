"""`check`: the verdict, shapes and serving economics of a model."""

from __future__ import annotations

import json
from typing import Any

from ..common.errors import BenchError
from ..common.files import holds_data, label, read_json, read_records, write_atomically
from ..common.text import printable
from ..economics.hardware import BITS, GPUS
from ..interop.check import MAX_BATCH, MAX_CONTEXT, Answer, Options, check, no_verdict
from ..interop.models import model_file
from ..interop.svg import draw
from . import check_view
from .parser import DONE, INCOMPLETE, NEGATIVE, UNUSABLE, Args, Parser, note, whole


def configure(parser: Parser) -> None:
    kinds = "a graph, a Hugging Face config.json or its folder, or a .jsonl of them; - reads one"
    parser.add_argument("file", metavar="FILE", help=f"{kinds} from standard input")
    parser.add_argument("--json", action="store_true", help="one JSON line per model")
    picture = "draw the graph to FILE, or with no FILE to standard output"
    parser.add_argument("--svg", nargs="?", const="-", metavar="FILE", help=picture)
    parser.add_argument(
        "--batch", type=whole(1, MAX_BATCH), metavar="B", help="requests (default 1)"
    )
    context = "tokens per request (default: the input's length; for a config, up to 4096)"
    parser.add_argument("--context", type=whole(1, MAX_CONTEXT), metavar="T", help=context)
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
            answer = no_verdict(error)
        print(json.dumps(answer) if args.json else printable(check_view.one_line(place, answer)))
    if not statuses:
        raise BenchError(f"{label(path)} is empty")
    return next(status for status in (UNUSABLE, NEGATIVE, INCOMPLETE, DONE) if status in statuses)


def _status(answer: Answer) -> int:
    return {True: DONE, False: NEGATIVE, None: INCOMPLETE}[answer["ok"]]


def _answer(raw: Any, place: str, args: Args) -> Answer:
    answer, report = check(
        raw, place, Options(**{key: getattr(args, key) for key in Options.fields})
    )
    if args.svg and report:
        _write_svg(args.svg, draw(report))
    return answer


def _write_svg(path: str, svg: str) -> None:
    text = svg.encode("ascii", "xmlcharrefreplace").decode()  # whatever the locale
    if path == "-":
        print(text)
    else:
        if holds_data(path) and not path.lower().endswith(".svg"):
            raise BenchError(f"{label(path)} exists and is no .svg file; choose another name")
        write_atomically(path, [text, "\n"])
