"""Which kinds of layer a model has, how many, and in what order."""

from __future__ import annotations

from ....common import values
from ....common.record import Record, field, records_of
from ....common.text import plural
from ....layers.roles import ROLES
from ....verifier import Node
from ...base import Failure
from ..design import Design
from .base import Bounded, Requirement, named, read_role


class PathStage(Record):
    """A run of roles that a path must pass in order, `times` times over."""

    roles: tuple[str, ...] = field(values.list_of(read_role, most=32))
    times: int = field(values.whole_from(1, "a whole number from 1 to 1000", 1000), 1)

    def wording(self) -> str:
        steps = ", ".join(ROLES[role].one for role in self.roles)
        return steps if self.times == 1 else f"{self.times} times ({steps})"


class Path(Requirement):
    """Roles in order along one path. A stage is {roles, times?}; `from` names inputs."""

    type_name = "path"
    needs_shapes = False

    stages: tuple[PathStage, ...] = field(records_of(PathStage))
    sources: tuple[str, ...] = field(values.one_or_list_of(values.name), (), key="from")

    def state(self) -> str:
        start = named(self.sources) or "an input"
        if len(self.sources) > 1:
            start = f"each of {start}"
        return (
            f"From {start}, some path to an output passes at least these steps, in order: "
            f"{'; then '.join(stage.wording() for stage in self.stages)}."
        )

    def check(self, design: Design) -> Failure | None:
        steps = [role for stage in self.stages for role in stage.roles * stage.times]
        inputs = design.input_named
        starts = {name: [inputs[name]] if name in inputs else [] for name in self.sources}
        reached, source = min(
            (_furthest(design, nodes, steps), name)
            for name, nodes in (starts or {"": design.report.input_nodes}).items()
        )
        if reached == len(steps):
            return None
        origin = f" from {named([source])}" if source else ""
        found = (
            f"The best path{origin} passes {reached} of the "
            f"{len(steps)} steps, then lacks {ROLES[steps[reached]].one}."
        )
        return self.fail("missing-layers", found, reached / len(steps))


def _furthest(design: Design, starts: list[Node], steps: list[str]) -> int:
    """Return how many of the steps the best path from `starts` passes.

    Taking each step at the first chance is never worse, so one number per node is enough.
    """
    reached = dict.fromkeys(starts, 0)
    wanted = [*steps, ""]  # no part has that last role
    for node, parts in design.parts.items():
        done = -1
        for source in node.inputs:
            if reached.get(source, -1) > done:
                done = reached[source]
        if done < 0:
            continue
        repeats = node.layer.repeats() if parts else 0
        for _ in range(repeats):
            before = done
            for part in parts:
                if wanted[done] in part:
                    done += 1
            if done == before:
                break
        reached[node] = done
    return max(reached.values(), default=0)


class Count(Bounded):
    """How many layers, or parts of blocks, play a role."""

    type_name = "count"
    needs_shapes = False

    role: str = field(read_role)

    def state(self) -> str:
        role = ROLES[self.role]
        noun = role.one.split(" ", 1)[1] if (self.high or self.low) == 1 else role.many
        if self.high == 0:
            return f"The model has no {role.many}."
        return f"The model has {self.range()} {noun} in all."

    def check(self, design: Design) -> Failure | None:
        count = design.count(self.role)
        nearness = self.nearness(count)
        if nearness is None:
            return None
        category = "missing-layers" if count < self.low else "extra-layers"
        return self.fail(category, f"It has {count:,}.", nearness)


class Followed(Requirement):
    """That each hidden layer of one role feeds only layers of another."""

    type_name = "followed"
    needs_shapes = False

    role: str = field(read_role)
    by: str = field(read_role)

    def state(self) -> str:
        return (
            f"The result of every {ROLES[self.role].one.split(' ', 1)[1]} goes straight into "
            f"{ROLES[self.by].one} and nowhere else, unless no weighted layer comes after it."
        )

    def check(self, design: Design) -> Failure | None:
        parts = design.parts
        subjects = [
            node
            for node in design.nodes
            if design.height[node] and parts[node] and self.role in parts[node][-1]
        ]
        bare = [
            node.name
            for node in subjects
            if not all(parts[c] and self.by in parts[c][0] for c in design.consumers[node])
        ]
        if not bare:
            return None
        found = f"This fails after {plural(len(bare), 'layer')}: {named(bare, limit=5)}."
        return self.fail("missing-layers", found, 1 / (1 + len(bare)))


class EndsWith(Requirement):
    """The role of the layer that feeds each output."""

    type_name = "endsWith"

    role: str = field(read_role)

    def state(self) -> str:
        return f"Every output is fed directly by {ROLES[self.role].one}."

    def check(self, design: Design) -> Failure | None:
        for output in design.report.output_nodes:
            last = output.inputs[0]
            if not design.parts[last] or self.role not in design.parts[last][-1]:
                return self.fail("missing-layers", f"The last layer is {named([last.name])}.")
        return None
