"""Following values through a whole graph, forward from inputs or backward from outputs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ...layers.patterns import CONSTANT, POINTWISE_BIASED, Flow, Route, Step
from ..report import Node, Report
from .lines import Lattice, StepCounter
from .regions import ALL, NOTHING, SETS, Region, Regions
from .values import Values

_ZERO = Flow([])


class Dependence:
    """Dependence is what can change what: the support of the Jacobian, at general weights.

    The graph must run. It is taken as in training, but without dropout. With `training` off, a
    batch norm mixes nothing. With `gradients` on, nothing passes a layer that discards its input
    in training.
    """

    def __init__(
        self, report: Report, work: StepCounter, training: bool = True, gradients: bool = False
    ) -> None:
        self.report, self.work = report, work
        self.parts = Regions(SETS, work)
        self.flows: dict[Node, Flow] = {}  # of every node but the inputs, in order
        self.causes: dict[Node, str] = {}  # why a node is constant, or ignores an input
        self.values = values = Values(report)
        for node in report.nodes:
            if not node.inputs:
                continue
            shapes = [source.shape for source in node.inputs]
            flow = node.layer.flow(shapes, node.shape)
            if flow.training_only and not training:
                flow = POINTWISE_BIASED
            cause = values.why_constant(node, flow)
            if gradients and not cause:
                cause = node.layer.discards(shapes)
            if cause:
                self.causes[node] = cause
                flow = _ZERO if values.is_zero(node) else CONSTANT
            self.flows[node] = flow
        cancelled = values.cancelled_terms()
        if gradients:
            cancelled |= values.cancelled_factors()
        for node, (kept, cause) in cancelled.items():
            if node not in self.causes:
                self.causes[node] = cause
                routes = [(i, steps) for i, steps in self.flows[node].routes if i in kept]
                self.flows[node] = Flow(routes, biased=True)

    @cached_property
    def _zeros(self) -> tuple[dict[Node, Region], dict[Node, Region]]:
        """Find where each tensor may be nonzero, and where each product is, if not everywhere."""
        nonzero = dict.fromkeys(self.report.input_nodes, ALL)
        gates = {}
        for node, flow in self.flows.items():
            if flow.factors:
                region = ALL
                for source, steps in flow.factors:
                    factor = self.parts.follow(nonzero[node.inputs[source]], steps)
                    region = self.parts.intersection(region, factor)
                if region is not ALL:
                    gates[node] = region
            else:
                region = ALL if flow.biased else self._gather(self.parts, node, nonzero)
            nonzero[node] = self.parts.follow(region, flow.then)
        return nonzero, gates

    @property
    def nonzero(self) -> dict[Node, Region]:
        """Map each node to its values that may be nonzero."""
        return self._zeros[0]

    @cached_property
    def gates(self) -> dict[Node, Region]:
        """Map each product that is always zero in some place to where it may be nonzero."""
        return self._zeros[1] if any(flow.factors for flow in self.flows.values()) else {}

    @cached_property
    def varies(self) -> dict[Node, Region]:
        """Map each node to its values that some input can change."""
        return self.forward(dict.fromkeys(self.report.input_nodes, ALL), SETS)

    @cached_property
    def matters(self) -> dict[Node, Region]:
        """Map each node to its values that can change an output, or that lie in a leftover edge."""
        return self.backward(dict.fromkeys(self.report.output_nodes, ALL), edges=True)

    def forward(
        self, seeds: Mapping[Node, Region], lattice: Lattice, only: Node | None = None
    ) -> dict[Node, Region]:
        """Carry labels downstream. With `only`, the others' are dropped once they are used."""
        regions = Regions(lattice, self.work)
        gates = self.gates
        found = defaultdict(lambda: NOTHING, seeds)
        uses = None
        if only:
            uses = Counter(source for node in self.flows for source in node.inputs)
        for node, flow in self.flows.items():
            region = self._gather(regions, node, found)
            if node in gates:
                region = regions.within(region, gates[node])
            found[node] = regions.follow(region, flow.then) if flow.then else region
            if node is only:
                break
            if uses:
                for source in node.inputs:
                    uses[source] -= 1
                    if not uses[source]:
                        del found[source]
        return found

    def _gather(self, regions: Regions, node: Node, found: Mapping[Node, Region]) -> Region:
        """Return the union of what the node's routes bring from its inputs."""
        flow = self.flows[node]
        inputs = node.inputs
        for source, steps in flow.routes:
            if found[inputs[source]] is ALL and _are_total(steps):
                return ALL
        if flow.tiled and all(found[source] is ALL for source in inputs):
            return ALL
        return regions.union([regions.follow(found[inputs[i]], steps) for i, steps in flow.routes])

    def backward(self, seeds: Mapping[Node, Region], edges: bool = False) -> dict[Node, Region]:
        """Carry parts upstream, to the values that they read."""
        regions = Regions(SETS, self.work)
        gates = self.gates
        found = defaultdict(lambda: NOTHING, seeds)
        # Routes that need real work wait, since another consumer often reads everything.
        waiting: dict[Node, list[tuple[Region, Sequence[Step]]]] = defaultdict(list)
        for node in reversed(self.report.nodes):
            routes = waiting.pop(node, None)
            if routes and found[node] is not ALL:
                back = [regions.follow(part, _reversed(steps), edges) for part, steps in routes]
                found[node] = regions.union([found[node], *back] if found[node] else back)
            region = found[node]
            if not region or not node.inputs:
                continue
            flow = self.flows[node]
            if flow.then:
                region = regions.follow(region, _reversed(flow.then))
            if node in gates:
                region = regions.within(region, gates[node])
            for source, steps in flow.routes:
                if region is ALL and _are_onto(steps, edges):
                    found[node.inputs[source]] = ALL
                else:
                    waiting[node.inputs[source]].append((region, steps))
        return found

    def is_plain(self) -> bool:
        """Say whether no layer drops a value or makes one from nothing."""
        return not (self.causes or self.gates) and all(map(_is_plain, self.flows.values()))


def _is_plain(flow: Flow) -> bool:
    routes: list[Route] = [*flow.routes, (0, flow.then)]
    return all((flow.tiled or _are_total(steps)) and _are_onto(steps) for _, steps in routes)


def _are_total(steps: Iterable[Step]) -> bool:
    return all(step.total for step in steps)


def _are_onto(steps: Iterable[Step], edges: bool = False) -> bool:
    return all(step.onto_but_for_the_edge if edges else step.onto for step in steps)


def _reversed(steps: Sequence[Step]) -> list[Step]:
    return [step.transposed() for step in reversed(steps)]
