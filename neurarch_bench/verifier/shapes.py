"""Shapes and dtypes, carried through the graph in order.

Past a fault a shape is no longer certain. The pass then carries the few shapes that the likely
fixes would give, and blames a later layer only if it fails on all of them. Where there is no
guess, it still compares the width that one layer declares with what the next one expects.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, product
from math import prod

from ..common.text import clip, dims
from ..common.values import MAX_WHOLE
from ..layers import Fault, Layer, Shape, rules
from ..layers.base import MAX_RANK
from ..layers.terminals import Input
from .report import Finding, Node, finding

_MOST_GUESSES = 6
_MOST_COMBINATIONS = 64


class ShapePass:
    """A shape pass gives each node its shape and dtype, and reports those that do not fit."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self.complete = True
        self._guesses: dict[Node, list[Shape]] = {}  # where no one shape is `likely`
        self._widths: dict[Node, tuple[int, int]] = {}  # (axis, size), where there is no guess
        # What a consumer wanted of a node. The node may be the one at fault, so a merge that
        # wants the same of it is not a second fault.
        self._wanted: dict[Node, Shape] = {}

    def run(self, order: list[Node], unsure: set[Node]) -> None:
        """Visit the nodes in order. Those in `unsure` have faulty wiring, so get no shape."""
        for node in order:
            if not node.built or node in unsure:
                self._carry_width(node, None)
                continue
            layer, inputs = node.layer, node.inputs
            if len(inputs) != 1:
                self._check_dtype(node)
                self._infer_from_all(node)
                continue
            source = inputs[0]
            if source.dtype == "float" and layer.dtype != "int":  # this is by far the usual case
                node.dtype = "float"
            else:
                self._check_dtype(node)
            try:
                if source.shape:
                    node.shape = infer(layer, (source.shape,))
                elif source.likely:
                    node.likely = infer(layer, (source.likely,))
                else:
                    self._guess(node)
            except Fault as fault:
                self._conclude(node, [], [fault])

    def _infer_from_all(self, node: Node) -> None:
        shapes = []
        for source in node.inputs:
            shapes.append(source.shape)
        if () not in shapes:
            try:
                node.shape = infer(node.layer, shapes)
                return
            except Fault:
                pass  # an input may be the one at fault
        self._guess(node)

    def _report(self, node: Node, rule: str, message: str) -> None:
        self.findings.append(finding(rule, node.name, message))

    def _check_dtype(self, node: Node) -> None:
        layer = node.layer
        if type(layer) is Input:
            kinds = node.consumer_kinds
            if layer.declared_dtype or None in kinds:
                node.dtype = layer.declared_dtype
            else:
                wanted = {kind.dtype for kind in kinds if kind}
                node.dtype = "int" if wanted == {"int"} else "float"
        elif layer.dtype is None:
            node.dtype = node.inputs[0].dtype
        else:
            node.dtype = "float"
            for source in node.inputs:
                if source.dtype and source.dtype != layer.dtype:
                    self._report(node, rules.DTYPE, _dtype_message(source))
                    break

    def _guess(self, node: Node) -> None:
        """Try the layer on combinations of the shapes that its inputs may have."""
        options = []
        for source in node.inputs:
            only = source.shape or source.likely
            shapes = [only] if only else self._guesses.get(source)
            if not shapes:
                self._carry_width(node, self._widths.get(node.inputs[0]))
                return
            if source in self._wanted and len(node.inputs) > 1:
                shapes = [*shapes, self._wanted[source]]
            options.append(shapes)
        outputs: list[Shape] = []
        faults: list[Fault] = []
        for inputs in islice(product(*options), _MOST_COMBINATIONS):
            try:
                outputs.append(infer(node.layer, inputs))
            except Fault as fault:
                faults.append(fault.with_traceback(None))  # a traceback would hold this list
        self._conclude(node, outputs, faults)

    def _conclude(self, node: Node, outputs: list[Shape], faults: list[Fault]) -> None:
        """Keep the shapes that the node may have, and report a fault if every try failed."""
        if not outputs:
            self._report(node, faults[0].rule, faults[0].message)
            outputs = [guess for fault in faults for guess in fault.guesses if _fits(guess)]
            if faults[0].wanted:
                self._wanted[node.inputs[0]] = faults[0].wanted
        if not outputs:
            self._carry_width(node, None)
        elif outputs.count(outputs[0]) == len(outputs):
            node.likely = outputs[0]
        else:
            self._guesses[node] = list(dict.fromkeys(outputs))[:_MOST_GUESSES]

    def _carry_width(self, node: Node, arriving: tuple[int, int] | None) -> None:
        """Check and pass on only the (axis, size) of the width, where no shape is known."""
        self.complete = False
        if not node.built:
            return
        layer = node.layer
        if arriving and layer.width_key and arriving[0] == layer.width_axis:
            declared = layer.declared_width()
            width = arriving[1]
            if declared != width:
                key = layer.width_key
                message = f"{key} is {declared} but its input is {width} wide; set {key} to {width}"
                self._report(node, rules.WIDTH, message)
                return
        if widths := layer.widths():
            self._widths[node] = (layer.gives_axis(), widths[-1])
        elif arriving and (layer.elementwise or layer.width_key):
            self._widths[node] = arriving


def _fits(shape: Shape) -> bool:
    return len(shape) <= MAX_RANK and prod(shape) <= MAX_WHOLE


def infer(layer: Layer, inputs: Sequence[Shape]) -> Shape:
    """Return the layer's output shape, with the ranks and the size checked, or raise Fault."""
    takes = layer.takes
    for x in inputs:
        if not takes.min_rank <= len(x) <= takes.max_rank:
            fix = "unsqueeze or reshape" if len(x) < takes.min_rank else "pool, flatten or reshape"
            message = f"{layer.type_name} takes {takes.wording} but its input is {dims(x)}"
            raise Fault(rules.RANK, f"{message}; {fix} it first, or use a layer for that rank")
    output = layer.infer(inputs)
    unchanged = inputs and output is inputs[0]
    if not unchanged and not _fits(output):
        message = f"its output would have over {MAX_RANK} axes or 2^63 values; make it smaller"
        raise Fault(rules.OUTPUT_SHAPE, message)
    return output


def _dtype_message(source: Node) -> str:
    name = clip(source.name)
    if source.dtype == "int":
        return f"it takes floats but {name} gives int ids; put an embedding between them"
    return f'it takes int ids but {name} gives floats; feed it from an input with dtype "int"'
