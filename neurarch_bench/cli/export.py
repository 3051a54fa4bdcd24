"""`export`: a graph as PyTorch source."""

from __future__ import annotations

from ..common.files import label, read_json
from ..interop.models import model_file, read_model
from ..interop.torch_export import export_source
from ..verifier import verify
from .output import add_out_flags, claim_out
from .parser import DONE, NEGATIVE, Args, Parser, note


def configure(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a graph or a Hugging Face config.json")
    add_out_flags(parser, "default: standard output")


def execute(args: Args) -> int:
    path = model_file(args.file)
    report = verify(read_model(read_json(path), label(path)).graph)
    out = claim_out(args)
    for finding in report.findings:
        note(f"{finding.severity} [{finding.rule}] {finding.message}")
    if not report.ok:
        note("Nothing is exported, since this graph would not run.")
        return NEGATIVE
    if out:
        out.write([export_source(report)])
        note(f"wrote {args.out}")
    else:
        print(export_source(report), end="")
    return DONE
