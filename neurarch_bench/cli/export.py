"""`export`: a graph as PyTorch source."""

from __future__ import annotations

from ..common.files import label, read_json
from ..common.text import clip
from ..interop.inputs import InputSpec
from ..interop.models import build_module, model_file, read_model, trace_module
from ..interop.torch_export import export_source
from ..interop.tracing.loading import names_a_module
from ..verifier import verify
from .output import add_out_flags, claim_out
from .parser import DONE, NEGATIVE, Args, Parser, note


def configure(parser: Parser) -> None:
    kinds = "a graph, a Hugging Face config.json, or an nn.Module as FILE.py:Name, which is run"
    parser.add_argument("file", metavar="FILE", help=kinds)
    parser.add_argument(
        "--input", action="append", default=[], metavar="SHAPE", help="as for check"
    )
    add_out_flags(parser, "default: standard output")


def execute(args: Args) -> int:
    inputs = list(map(InputSpec.parse, args.input))
    if names_a_module(args.file):
        graph = trace_module(build_module(args.file, inputs), inputs).graph
    else:
        path = model_file(args.file)
        graph = read_model(read_json(path), label(path), inputs=inputs).graph
    report = verify(graph)
    out = claim_out(args)
    for finding in report.findings:
        note(f"{finding.severity} [{finding.rule}] {finding.message}")
    if not report.ok:
        note("Nothing is exported, since this graph would not run.")
        return NEGATIVE
    for difference in graph.notes:
        note(f"note: unlike the module, {clip(difference, 300)}")
    source = export_source(report, graph.notes)
    if out:
        out.write([source])
        note(f"wrote {args.out}")
    else:
        print(source, end="")
    return DONE
