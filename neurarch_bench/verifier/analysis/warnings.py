"""The warnings on a graph that runs. Each gives the place, a witness and the likely fix."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ...common.errors import TooMuchWork
from ...common.text import code, dims
from ...layers import Layer, rules
from ...layers.activations import PRelu
from ...layers.attention import HeadedLayer
from ...layers.convolution import Convolution
from ...layers.dense import Linear
from ...layers.norms import BatchNorm, GroupNorm, RmsNorm
from ...layers.reshaping import Reshape
from ...layers.slicing import Pad, Roll
from ..report import Finding, Node, Report, finding
from .dependence import Dependence
from .leaks import find_leak
from .lines import StepCounter
from .reads import End
from .waste import Waste

_MOST_DEAD = 25  # one cause may kill every layer
_FIX = "mend or remove that layer"


def warnings_of(report: Report) -> list[Finding]:
    """Return the warnings on a graph that runs, and say so if the analysis hit its limit."""
    found = list(_scrambled(report))
    try:
        dependence = Dependence(report, StepCounter(), gradients=True)
        waste = Waste(dependence)
        found += _constant_or_unused(report, waste)
        found += islice(_dead(dependence, waste), _MOST_DEAD)
    except TooMuchWork as error:
        found.append(finding(rules.NOT_ANALYSED, None, f"{error}, so warnings may be missing"))
    return found


def _scrambled(report: Report) -> Iterator[Finding]:
    for node in report.nodes:
        if node.kind is not Reshape:
            continue
        old, new = node.inputs[0].shape, node.shape
        before = [size for size in old if size > 1]
        after = [size for size in new if size > 1]
        if before != after and sorted(before) == sorted(after):
            message = (
                f"it reshapes {dims(old)} to {dims(new)}, the same sizes in another order, which "
                "scrambles the axes and does not swap them; use transpose or permute"
            )
            yield finding(rules.SCRAMBLED_AXES, node.name, message)


def _constant_or_unused(report: Report, waste: Waste) -> Iterator[Finding]:
    for node in report.output_nodes:
        if not waste.varies[node]:
            message = f"no input can change it, since {waste.why_constant(node)}; {_FIX}"
            yield finding(rules.CONSTANT_OUTPUT, node.name, message)
    for node in report.input_nodes:
        if not waste.matters[node]:
            message = f"it changes no output, since {waste.why_unused(node)}; {_FIX}"
            yield finding(rules.UNUSED_INPUT, node.name, message)


def _dead(dependence: Dependence, waste: Waste) -> Iterator[Finding]:
    nodes = dependence.report.nodes
    heads = [node for node in nodes if isinstance(node.layer, Linear) and waste.matters[node]]
    shared = {getattr(node.layer, "tied_to", None) for node in heads}  # these learn as heads
    for node in nodes:
        if not node.layer.params() or node.name in shared:
            continue
        if cause := _why_dead(node, dependence, waste):
            message = f"none of its weights can get a gradient, since {cause}; {_FIX}"
            yield finding(rules.DEAD_PARAMETERS, node.name, message)


def _why_dead(node: Node, dependence: Dependence, waste: Waste) -> str | None:
    source = node.inputs[0]
    if not waste.matters[node]:
        return waste.why_unused(node)
    if not waste.varies[source] and not dependence.nonzero[node]:
        return f"its input is always 0: {waste.why_constant(source)}"
    bounds = dependence.values.bounds.get(source)
    if isinstance(node.layer, PRelu) and bounds is not None and bounds[0] >= 0:
        return f"it acts only on negative values, and {code(source.name)} gives none"
    return None


def leak_warning(dependence: Dependence, source: End, target: End) -> Finding | None:
    """Return the warning that an output reads a later input. One that eval mode has comes first."""
    in_training = find_leak(dependence, source, target)
    if in_training is None:
        return None
    eval_dependence = Dependence(dependence.report, StepCounter(), training=False)
    in_eval = find_leak(eval_dependence, source, target)
    leak = in_eval or in_training
    when = "" if in_eval else ", in training only"
    message = f"{leak}{when}; {_fix_for_leak(leak.through)}"
    return finding(rules.FUTURE_LEAK, leak.through.name, message)


def _fix_for_leak(node: Node) -> str:
    layer: Layer = node.layer
    if isinstance(layer, HeadedLayer):
        return "set causal" if "causal" in layer.fields else "use causal attention"
    if isinstance(layer, (BatchNorm, GroupNorm, RmsNorm)):
        return "normalise each position by itself, with a layerNorm over its features"
    if isinstance(layer, Convolution) and max(layer.stride) == 1:
        return "give it no padding of its own, and pad before it on the left only"
    if isinstance(layer, (Pad, Roll)):
        return "to delay a sequence, pad it on the left and slice off its end"
    if getattr(layer, "bidirectional", False):
        return "unset bidirectional"
    if isinstance(layer, Reshape):
        return "to swap axes, use transpose"
    if hasattr(layer, "stride"):
        return "pad on the left before it, so that each window ends at the present"
    return "it must not mix later positions into earlier ones"
