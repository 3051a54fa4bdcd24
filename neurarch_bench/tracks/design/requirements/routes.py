"""What the paths through a network must keep, so that its weights do the work."""

from __future__ import annotations

from math import prod

from ....common import values
from ....common.record import field
from ....common.text import code, plural
from ....layers import roles
from ....layers.merges import Elementwise
from ....layers.slicing import Pad, Roll, Slice
from ....verifier import Node
from ...base import Failure
from ..design import Design
from .base import Analysed, Requirement

_WEIGHTED = {"linear", "convolution", "embedding", "attention", "recurrent", "stateSpace"}
_NONLINEAR = {"nonlinearity", "attention", "recurrent", "stateSpace"}
_Shift = frozenset[tuple[int, int]]  # how far a copy has moved, along each axis where it has


class FullResolution(Requirement):
    """That a path of `depth` weighted layers keeps all `positions`; none has under `coarsest`."""

    type_name = "fullResolution"

    positions: int = field(values.size)
    depth: int = field(values.size)
    nonlinear: bool = field(values.flag, False)
    coarsest: int | None = field(values.size, None)

    def state(self) -> str:
        between = ""
        if self.nonlinear:
            between = (
                ", with a nonlinearity between each and the next (attention, recurrent and "
                "state-space layers bring their own)"
            )
        floor = ""
        if self.coarsest:
            floor = f" No weighted layer gives fewer than {self.coarsest:,} positions."
        return (
            f"Some path from an input to an output passes at least "
            f"{plural(self.depth, 'weighted layer')}{between}, all at full "
            "resolution: no layer on that path pools positions, has a stride, or leaves half of "
            f"the {self.positions:,} positions or fewer.{floor}"
        )

    def check(self, design: Design) -> Failure | None:
        if self.coarsest:
            for node in design.widths:
                positions = design.positions(node) or 0
                if positions < self.coarsest:
                    found = f"{code(node.name)} gives {plural(positions, 'position')}."
                    return self.fail("too-coarse", found, positions / self.coarsest)
        deepest = self._deepest(design)
        if deepest >= self.depth:
            return None
        found = f"The best such path passes {deepest}." if deepest > 0 else "It has no such path."
        return self.fail("too-coarse", found, max(0, deepest) / self.depth)

    def _deepest(self, design: Design) -> int:
        # A weighted layer and the nonlinearity after it are half a step each.
        halves = dict.fromkeys(design.report.input_nodes, 0)
        for node, parts in design.parts.items():
            arriving = [halves[source] for source in node.inputs if source in halves]
            if not arriving or self._coarsens(design, node):
                continue
            done = max(arriving)
            for part in parts * min(node.layer.repeats(), self.depth):
                weighted = not _WEIGHTED.isdisjoint(part)
                if weighted and done % 2 == 0:
                    done += 1
                if done % 2 and not (self.nonlinear and _NONLINEAR.isdisjoint(part)):
                    done += 1
            halves[node] = done
        return max((halves.get(node, -2) + 1) // 2 for node in design.report.output_nodes)

    def _coarsens(self, design: Design, node: Node) -> bool:
        layer, source = node.layer, node.inputs[0]
        if hasattr(layer, "stride") and (node not in design.widths or max(layer.stride) > 1):
            return True
        if isinstance(layer, Slice) and layer.step > 1 and _shift_by(design, node)[0]:
            return True
        positions = design.positions(node)
        if positions is None:
            return 2 * prod(node.shape) <= prod(source.shape)
        return 2 * positions <= self.positions


class Shortcut(Requirement):
    """That some path passes at most `depth` weighted layers, as a residual stream does."""

    type_name = "shortcut"
    needs_shapes = False

    depth: int = field(values.natural)

    def state(self) -> str:
        return (
            "The skips are unbroken: some path from an input to an output passes at most "
            f"{plural(self.depth, 'weighted layer')}."
        )

    def check(self, design: Design) -> Failure | None:
        fewest: dict[Node, int] = {}
        for node in design.nodes:
            fewest[node] = min((fewest[source] for source in node.inputs), default=0)
            if node in design.widths and roles.RESIDUAL not in node.layer.parts:
                fewest[node] += 1
        best = min(fewest[node] for node in design.report.output_nodes)
        if best <= self.depth:
            return None
        return self.fail("lost-skip", f"The shortest passes {best}.", self.depth / best)


class LearnedMixing(Analysed):
    """That positions are mixed by weights, and not by sliding pools or sums of shifted copies."""

    type_name = "learnedMixing"
    category = "unweighted-mixing"

    def state(self) -> str:
        return (
            "Weights, not fixed sums, mix neighbouring positions: no pool has windows that "
            "overlap, and no two shifted copies of one tensor are added, multiplied or pooled "
            "together without a weighted layer on the way."
        )

    def fault(self, design: Design) -> str | None:
        copies: dict[Node, set[tuple[Node, _Shift]]] = {}  # each is an origin, and its shift
        for node in design.nodes:
            layer = node.layer
            if node in design.widths or not node.inputs:
                copies[node] = {(node, frozenset())}
                continue
            design.work.spend(10 * sum(len(copies[source]) for source in node.inputs))
            held = set().union(*(copies[source] for source in node.inputs))
            windows = zip(getattr(layer, "kernel_size", ()), getattr(layer, "stride", ()))
            if any(size > stride for size, stride in windows):
                return f"The windows of {code(node.name)} overlap."
            combines = isinstance(layer, Elementwise) or layer.parts == (roles.POOLING,)
            if combines and len({origin for origin, _ in held}) < len(held):
                return f"{code(node.name)} combines shifted copies of one tensor."
            axis, distance = _shift_by(design, node)
            copies[node] = {(origin, _moved(shift, axis, distance)) for origin, shift in held}
        return None


def _shift_by(design: Design, node: Node) -> tuple[int, int]:
    """Return the axis and the distance by which a layer moves positions."""
    layer, source = node.layer, node.inputs[0]
    if not isinstance(layer, (Pad, Roll, Slice)):
        return 0, 0
    axis = layer.dim % len(node.shape)
    if axis == design.feature_axis.get(source):
        return 0, 0  # such as the two halves of a gate
    if isinstance(layer, Slice):
        return axis, -range(source.shape[axis])[layer.start :].start
    return axis, layer.before if isinstance(layer, Pad) else layer.shift


def _moved(shift: _Shift, axis: int, distance: int) -> _Shift:
    """Return a shift that has moved further along one axis."""
    if not distance:
        return shift
    distances = dict(shift)
    distances[axis] = distances.get(axis, 0) + distance
    return frozenset((axis, moved) for axis, moved in distances.items() if moved)
