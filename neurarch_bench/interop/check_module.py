"""The answer of `check` for an nn.Module. PyTorch gives the verdict; a traced graph adds to it."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from ..common.errors import BenchError, Unsupported
from ..common.files import label
from ..verifier import Report
from .check import Answer, Checked, Options, judge, no_verdict
from .models import build_module, trace_module


def check_target(target: str, options: Options, probe: bool, draws: bool) -> Checked:
    """Import, run and check the user's module. A report comes only if a graph was traced."""
    options.require_sense()
    specs = options.input_specs()
    module = build_module(target, specs)
    from torch.nn import MultiheadAttention

    from .preflight.checking import check_shapes

    try:
        with contextlib.redirect_stdout(sys.stderr):
            report, survey = check_shapes(module, specs, options.causal, probe)
    except Unsupported as error:
        return no_verdict(Unsupported(f"{label(target)}: {error}")), None
    except BenchError as error:
        raise BenchError(f"{label(target)}: {error}") from None
    cache = 0 if report.ok and not survey.counts.attends else None
    answer = {"name": type(module).__name__, **report.to_json(), "kvBytesPerToken": cache}
    if report.ok:
        answer["activeParams"] = report.params
    if options.samples:
        cause = "it has no matmul or convolution" if report.ok else "it does not run"
        unpriced = {"dollars": None, "unpriceable": cause}
        answer["training"] = options.quote(report.flops) if report.flops else unpriced
    asked = bool(draws or options.reads or options.asks_of_serving)
    if asked or any(isinstance(each, MultiheadAttention) for each in module.modules()):
        return answer, _add_from_graph(answer, module, options, asked)
    return answer, None


def _add_from_graph(answer: Answer, module: Any, options: Options, asked: bool) -> Report | None:
    try:
        model = trace_module(module, options.input_specs())
    except BenchError as error:
        if asked:
            answer["notes"].append(
                f"a drawing, a field or a serving cost needs a graph, but {error}"
            )
        return None
    traced, report = judge(model, options)
    if answer["ok"]:
        answer |= {
            key: traced[key] for key in ("kvBytesPerToken", "reads", "serving") if key in traced
        }
    if asked:
        answer["notes"] += traced["notes"]
    return report
