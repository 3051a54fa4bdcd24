"""`check`: the verdict, shapes and serving economics of a model."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from ..common.errors import BenchError
from ..common.files import label, read_json, read_records
from ..common.text import printable
from ..interop.axes import AUTO, names_axes
from ..interop.check import (
    Answer,
    Checked,
    Options,
    check,
    field_of,
    no_verdict,
)
from ..interop.check_module import check_target
from ..interop.cost_svg import draw_costs
from ..interop.field_svg import draw_field
from ..interop.hf_config import is_config
from ..interop.hf_config.meta_device import count_with_transformers
from ..interop.models import model_file, unwrapped
from ..interop.svg import draw
from ..interop.tracing.loading import names_a_module
from ..verifier import Report
from . import check_view, serving_flags
from .output import add_overwrite_flag, write_svg
from .parser import DONE, INCOMPLETE, NEGATIVE, UNUSABLE, Args, Parser, note, whole

_TIME_AXES = "1:1"


def configure(parser: Parser) -> None:
    kinds = (
        "a graph, an editor file, a Hugging Face config.json or its folder, or a .jsonl of them; "
        "- for standard input; or an nn.Module as FILE.py:Name or 'FILE.py:Name(width=64)', "
        "which imports and runs that file"
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help=kinds)
    shape = (
        "such as 1,3,224,224, 1,512:int or mask=1,512:bool, the batch first; once for each input"
    )
    parser.add_argument("--input", action="append", default=[], metavar="SHAPE", help=shape)
    parser.add_argument("--json", action="store_true", help="one JSON line per model")
    picture = "draw the graph to FILE, or with no FILE to standard output"
    parser.add_argument("--svg", nargs="?", const="-", metavar="FILE", help=picture)
    add_overwrite_flag(parser)
    leaks = "warn if an output reads a later input, along these axes (alone: 1:1)"
    parser.add_argument("--causal", nargs="?", const=_TIME_AXES, metavar="IN:OUT", help=leaks)
    field = "show the receptive field, along axes such as 2,3:2,3 (alone: guessed); --svg draws it"
    parser.add_argument("--reads", nargs="?", const=AUTO, metavar="IN:OUT", help=field)
    parser.add_argument("--strict", action="store_true", help="exit 1 on a warning too")
    quick = "do not probe a module for faults that run"
    parser.add_argument("--no-probes", action="store_true", help=quick)
    serving_flags.configure(parser)
    quote = "quote one training run on this many samples"
    parser.add_argument("--samples", type=whole(1, 10**18), metavar="N", help=quote)
    parser.add_argument("--epochs", type=whole(1, 10**6), metavar="E", help="of it (default 1)")
    add = parser.add_argument_group(
        "to simulate a system's canvas, or to train a graph"
    ).add_argument
    parser.choice("--track", ("design", "systems", "trained"), "default design")
    add("--only", metavar="ID", help="the problem that it is for")
    add("--tasks", metavar="FILE", help="the file of that problem, if it is your own")


def execute(args: Args) -> int:
    for flag, alone in (("causal", _TIME_AXES), ("reads", AUTO)):  # check --causal FILE
        value = getattr(args, flag)
        if not args.files and value and not names_axes(value):
            args.files = [value]
            setattr(args, flag, alone)
    if not args.files and args.svg not in (None, "-"):  # check --svg FILE
        args.files = [args.svg]
        args.svg = "-"
    if not args.files:
        raise BenchError("name a FILE to check (see neurarch-bench check --help)")
    if args.svg == "-" and args.json:
        raise BenchError("beside --json, --svg needs a FILE of its own")
    asked = {item.attribute: getattr(args, item.attribute) for item in Options.fields.values()}
    if args.track in ("systems", "trained"):
        from . import check_system, check_trained

        if unused := [name for name, value in asked.items() if value]:
            raise BenchError(
                f"--{unused[0].replace('_', '-')} does not apply with --track={args.track}"
            )
        if len(args.files) > 1:
            raise BenchError(f"--track={args.track} checks one file")
        if args.track == "systems":
            return check_system.execute(args)
        return check_trained.execute(args)
    if args.only or args.tasks:
        raise BenchError("--only and --tasks are for --track=systems or trained")
    options = Options(**asked)
    if len(args.files) == 1 and not _holds_lines(args.files[0]):
        return _show_one(args, *_check_file(args.files[0], options, args))
    if args.svg:
        raise BenchError("--svg draws one model")
    statuses = set()
    for path in args.files:
        for place, judge in _models_in(path, options, args):
            try:
                answer, _ = judge()
                statuses.add(_status(answer, args.strict))
            except BenchError as error:
                statuses.add(UNUSABLE)
                answer = no_verdict(error)
            if args.json:
                print(json.dumps(answer))
            else:
                print(printable(check_view.one_line(place, answer)))
    return next(status for status in (UNUSABLE, NEGATIVE, INCOMPLETE, DONE) if status in statuses)


def _holds_lines(path: str) -> bool:
    return path.lower().endswith((".jsonl", ".ndjson"))


def _check_file(path: str, options: Options, args: Args) -> Checked:
    if names_a_module(path):
        return check_target(path, options, probe=not args.no_probes, draws=bool(args.svg))
    path = model_file(path)
    return _check_json(read_json(path), label(path), options)


def _check_json(raw: object, place: str, options: Options) -> Checked:
    if isinstance(raw, BenchError):
        raise raw
    answer, report = check(raw, place, options)
    if answer["ok"] is None:
        config = unwrapped(raw)
        counted = count_with_transformers(config) if is_config(config) else None
        if counted:
            params, version = counted
            remark = f"transformers {version} counts {params:,} parameters, on the meta device"
            answer |= {"params": params, "notes": [remark]}
    return answer, report


def _models_in(path: str, options: Options, args: Args) -> list[tuple[str, Callable[[], Checked]]]:
    """Return the place of each model in a file, with a function that checks it."""
    if not _holds_lines(path):
        return [(label(path), partial(_check_file, path, options, args))]
    records = read_records(path)
    if not records:
        raise BenchError(f"{label(path)} is empty")
    return [(place, partial(_check_json, raw, place, options)) for place, raw in records]


def _show_one(args: Args, answer: Answer, report: Report | None) -> int:
    target = answer.get("serving", {}).get("target")
    if args.svg and target:
        if target["tried"]:
            write_svg(args, draw_costs(answer["serving"]))
        else:
            note("nothing is drawn: no layout has room for the model")
    elif args.svg and report is not None:
        if "reads" in answer:
            write_svg(args, draw_field(field_of(report, args.reads)))
        else:
            write_svg(args, draw(report))
    elif args.svg and answer["ok"] is not None:
        note(f"nothing is drawn: {answer['notes'][-1]}")
        return INCOMPLETE
    if answer["ok"] is None:
        note(f"cannot be judged: {answer['error']}")
        if answer["params"] and not args.json:
            print(answer["notes"][0])
    if args.json:
        print(json.dumps(answer))
    elif answer["ok"] is not None and args.svg != "-":
        print(check_view.describe(answer))
    return _status(answer, args.strict)


def _status(answer: Answer, strict: bool) -> int:
    if strict and answer["findings"]:
        return NEGATIVE
    if strict and answer.get("skippedProbes"):
        return INCOMPLETE
    if answer["ok"] is None:
        return INCOMPLETE
    return DONE if answer["ok"] else NEGATIVE
