"""The answer of `check`, the same on the command line, over HTTP and over MCP."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..common.errors import BenchError, TooMuchWork, Unsupported
from ..common.text import clip, quote
from ..economics.profile import Profile
from ..economics.training import Unpriceable, forward_flops
from ..graph import Graph
from ..layers import kind_named, rules
from ..layers.terminals import Input
from ..verifier import Report, verify
from ..verifier.analysis.dependence import Dependence
from ..verifier.analysis.field import ReceptiveField
from ..verifier.analysis.lines import StepCounter
from ..verifier.analysis.reads import Reads
from ..verifier.analysis.warnings import leak_warning
from ..verifier.report import finding
from .axes import AUTO, likely_axes, parse_axes, time_axes
from .check_serving import serving_of
from .models import LoadedModel, read_model
from .options import Options as Options

Answer = dict[str, Any]
Checked = tuple[Answer, Report | None]


def no_verdict(error: BenchError) -> Answer:
    """Return the answer for a model that cannot be judged."""
    empty: Answer = {"params": None, "kvBytesPerToken": None, "outputs": {}, "findings": []}
    return {"ok": None, **empty, "error": str(error)}


def check(raw: Any, place: str, options: Options) -> Checked:
    """Read a graph, an editor file or a config, and judge it. Errors name `place`."""
    options.require_sense()
    try:
        model = read_model(raw, place, options.tokens, options.input_specs())
    except Unsupported as error:
        return no_verdict(error), None
    return judge(model, options)


def judge(model: LoadedModel, options: Options) -> Checked:
    """Verify a model, and add the costs and analyses that the options ask for."""
    report = verify(model.graph)
    answer = {"name": model.graph.name, **report.to_json(), "notes": [*model.notes]}
    answer["notes"] += [f"unlike the module, {clip(note, 300)}" for note in model.graph.notes]
    answer["notes"] += _hints(model.graph, report)
    answer["layers"] = [
        {
            "name": node.name,
            "type": node.kind.type_name if node.kind else node.type,
            "shape": list(node.shape) or None,
            "params": node.layer.params() if node.built else None,
        }
        for node in report.nodes
    ]
    if report.ok:
        _add_serving(answer, report, model, options)
        _add_analysis(answer, report, options)
    if options.samples:
        answer["training"] = _training_quote(report, options)
    return answer, report


def _add_analysis(answer: Answer, report: Report, options: Options) -> None:
    try:
        if options.causal:
            ends = time_axes(options.causal).ends(report)
            if ends[0].length == 1:
                hint = "name the time axes, as --causal 2:2"
                answer["notes"].append(f"the time axis has one position, so none can leak; {hint}")
            if warning := leak_warning(Dependence(report, StepCounter()), *ends):
                answer["findings"].append(warning._asdict())
        if options.reads:
            answer["reads"] = field_of(report, options.reads).to_json()
    except TooMuchWork as error:
        unchecked = finding(rules.NOT_ANALYSED, None, f"{error}, so what it reads is not known")
        answer["findings"].append(unchecked._asdict())


def field_of(report: Report, axes: str) -> ReceptiveField:
    """Return the receptive field along these axes, which may be "auto"."""
    chosen = likely_axes(report) if axes == AUTO else parse_axes(axes, "reads")
    return ReceptiveField(Reads(Dependence(report, StepCounter()), *chosen.ends(report)))


def _hints(graph: Graph, report: Report) -> Iterator[str]:
    """Yield hints for a person, who has not read the prompt that a contender is given."""
    broken = {finding.rule for finding in report.blockers}
    if rules.UNKNOWN_TYPE in broken:
        yield "docs/reference.md lists the layer types; a system's canvas needs --track=systems"
    if rules.RANK not in broken:
        return
    for name, type_name, params in graph.components:
        shape = params.get("shape")
        if kind_named(type_name) is Input and isinstance(shape, list) and shape[:1] != [1]:
            meant = quote([1, *shape])
            yield f"{clip(name)}: a shape begins with the batch; did you mean {meant}?"


def _training_quote(report: Report, options: Options) -> Answer:
    try:
        return options.quote(forward_flops(report))
    except Unpriceable as reason:
        return {"dollars": None, "unpriceable": str(reason)}


def _add_serving(answer: Answer, report: Report, model: LoadedModel, options: Options) -> None:
    profile = Profile(report)
    answer["activeParams"] = profile.active_params
    asked = options.asks_of_serving
    if not (report.kv_bytes_per_token or profile.states):
        if asked:
            answer["notes"].append("it has no KV cache, so there is no decode step to cost")
    elif asked or profile.states or any(attention.causal for attention, _ in profile.attention):
        tokens = max(n.shape[1] for n in report.nodes if n.layer.attention() or n.layer.state())
        context = model.context or tokens
        answer["serving"] = serving_of(
            profile, options, context, model.quantization, answer["notes"]
        )
