"""A design task, and its JSON form."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...common import values
from ...common.editions import edition_of
from ...common.errors import BenchError, GraphError
from ...common.record import Record, field
from ...common.text import quote, unknown
from ...edits import apply_actions
from ...graph import Graph
from .requirements import Keep, Requirement, parse_requirement


class Task(NamedTuple):
    """A spec, a starting graph, the requirements, and perhaps a plan that meets them."""

    id: str
    family: str
    spec: str
    start: Graph
    requirements: tuple[Requirement, ...]
    reference: list[Any] | None
    level: int | None = None

    @property
    def edition(self) -> int:
        return edition_of(self.id)

    def why_void(self) -> str | None:
        """Say why no graph can meet the requirements, where that is plain from one of them."""
        for requirement in self.requirements:
            if reason := requirement.why_impossible():
                return reason
        return None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "family": self.family,
            **({"level": self.level} if self.level else {}),
            "spec": self.spec,
            "requirements": [requirement.to_json() for requirement in self.requirements],
            "start": self.start.to_json(),
            "reference": self.reference,
        }


class _TaskFields(Record):
    id: str = field(values.name)
    family: str | None = field(values.name, None)
    level: int | None = field(values.size, None)
    spec: str = field(values.text)
    requirements: list[Any] = field(values.array)
    start: dict[str, Any] = field(values.mapping)
    reference: list[Any] | None = field(values.array, None)


def parse_task(raw: object, place: str) -> Task:
    """Read a task that a user wrote."""
    task = parse_stored_task(raw, place)
    if reason := task.why_void():
        raise BenchError(f"{place}: {reason}")
    return task


def parse_stored_task(raw: object, place: str) -> Task:
    """Read a task of a result file, which may be void."""
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    fields = _TaskFields.parse(raw, place)
    try:
        start = Graph.from_json(fields.start)
        apply_actions(start, [])  # a start that cannot be edited would fail every contender
    except GraphError as error:
        raise BenchError(f"{place}, start: {error}") from None
    requirements = tuple(
        parse_requirement(entry, f"{place}, requirements[{index}]")
        for index, entry in enumerate(fields.requirements)
    )
    names = [component.name for component in start.components]
    for requirement in requirements:
        if isinstance(requirement, Keep):
            for name in requirement.names:
                if name not in names:
                    raise BenchError(f"{place}: keep has an {unknown('layer', name, names)}")
    family = fields.family or fields.id
    return Task(fields.id, family, fields.spec, start, requirements, fields.reference, fields.level)
