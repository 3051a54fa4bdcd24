"""The requirement that a network uses its inputs and weights, and gives more than a constant."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ....common import values
from ....common.record import field
from ....common.text import code
from ....layers import roles
from ....layers.activations import Activation, Dropout
from ....verifier import Node
from ....verifier.analysis.regions import ALL
from ....verifier.analysis.waste import Waste
from ..design import Design
from .base import Analysed

MAX_DROPOUT = 0.9


class Works(Analysed):
    """That no output is constant, no input unread and no layer dead.

    With `partly`, single values are excused, as the first pixel of a raster-order model must be.
    """

    type_name = "works"
    category = "dead-or-constant"

    partly: bool = field(values.flag, False)

    def state(self) -> str:
        if self.partly:
            ends = (
                "each output tensor depends on an input, and each input tensor can change an "
                "output (single values need not)"
            )
        else:
            ends = (
                "every output value depends on an input, and no output is copied up from fewer "
                "values; every input value can change an output (but for an edge that a strided "
                "window leaves over)"
            )
        return f"The network works: {ends}; and no layer is dead."

    def fault(self, design: Design) -> str | None:
        waste = Waste(design.gradients)
        for faults in (self._at_the_ends(design, waste), _dead_layers(design, waste)):
            if found := next(faults, None):
                return f"{found}."
        return None

    def _at_the_ends(self, design: Design, waste: Waste) -> Iterator[str]:
        for node in design.report.output_nodes:
            varies = waste.varies[node]
            if not varies:
                yield f"{code(node.name)} is constant, since {waste.why_constant(node)}"
            elif not self.partly:
                index = waste.first_outside(varies, node)
                if index:
                    cause = waste.why_constant(node)
                    yield f"{code(node.name)} is constant at {index}, since {cause}"
        for node in design.report.input_nodes:
            matters = waste.matters[node]
            if not matters:
                yield f"{code(node.name)} changes no output, since {waste.why_unused(node)}"
            elif not self.partly:
                index = waste.first_outside(matters, node)
                if index:
                    cause = waste.why_unused(node)
                    yield f"{code(node.name)} changes no output at {index}, since {cause}"
        if self.partly:
            return
        for node in design.report.output_nodes:
            size = prod(node.shape)
            distinct = _distinct_values(design, node)
            if distinct < size:
                yield f"The {size:,} values of {code(node.name)} are made from only {distinct:,}"


def _dead_layers(design: Design, waste: Waste) -> Iterator[str]:
    far_negative: set[Node] = set()  # the tensors that a logSoftmax holds far below 0
    for node in design.nodes:
        layer = node.layer
        if not waste.varies[node]:
            yield f"{code(node.name)} gives a constant, since {waste.why_constant(node)}"
        elif not waste.matters[node]:
            yield f"{code(node.name)} is dead, since {waste.why_unused(node)}"
        elif node in design.widths:
            if cause := _why_dead_in_part(design, node, waste):
                yield f"{code(node.name)} {cause}"
        elif isinstance(layer, Dropout) and layer.p > MAX_DROPOUT:
            yield f"{code(node.name)} drops nearly everything, with p={layer.p:g}"
        elif layer.type_name == "logSoftmax":
            far_negative.add(node)
        elif far_negative and not far_negative.isdisjoint(node.inputs):
            if isinstance(layer, Activation):
                yield f"{code(node.name)} is fed by a logSoftmax, and is flat so far below 0"
            elif not any("norm" in part for part in layer.parts):
                far_negative.add(node)


def _why_dead_in_part(design: Design, node: Node, waste: Waste) -> str | None:
    layer, source = node.layer, node.inputs[0]
    attention = design.attention.get(node)
    if attention and attention.held(node.inputs[-1].shape[1]) == 1:
        return "attends to one token, so its queries and keys are dead"
    matters, varies = waste.matters[node], waste.varies[source]
    if matters is ALL and varies is ALL:
        return None
    unused = waste.first_missing(matters, node, layer.gives_axis())
    if unused is not None:
        return f"is dead in feature {unused}, since {waste.why_unused(node)}"
    idle = waste.first_missing(varies, source, layer.width_axis) if layer.width_key else None
    if idle is not None:
        return f"takes a constant as feature {idle}, since {waste.why_constant(source)}"
    return None


def _distinct_values(design: Design, output: Node) -> int:
    """Return a bound on how many different values the last weighted layers can give an output."""
    origins = set()
    tail = set()
    pending = [output]
    while pending:
        node = pending.pop()
        design.work.spend(10)
        if node in design.widths or not node.inputs or node.layer.parts == (roles.INTERACTION,):
            origins.add(node)
        elif node not in tail:
            tail.add(node)
            pending += node.inputs
    distinct = {node: prod(node.shape) for node in origins}
    if len(tail) == 1:
        return distinct[output.inputs[0]]
    in_all = sum(distinct.values())
    design.work.spend(len(design.nodes))
    for node in filter(tail.__contains__, design.nodes):
        distinct[node] = min(prod(node.shape), in_all, sum(distinct[s] for s in node.inputs))
    return distinct[output]
