"""A trained task, and its JSON form."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...common import values
from ...common.errors import BenchError, GraphError
from ...common.record import Record, field
from ...common.text import quote, unknown
from ...graph import Graph
from ..design.requirements import Inputs, Outputs, Port
from .problems import PROBLEMS, LearningProblem


class TrainedTask(NamedTuple):
    """A task of the trained track: a learning problem, and a graph to improve."""

    id: str
    problem: LearningProblem
    rule_seed: str  # draws the hidden rule and the rows
    start: Graph
    reference: list[Any]  # its actions; none in a result file
    level: int | None = None

    @property
    def family(self) -> str:
        return self.problem.kind

    @property
    def inputs(self) -> Inputs:
        ports = (
            Port(name=name, shape=(1, *shape), vocabulary=vocabulary)
            for name, shape, vocabulary in self.problem.inputs
        )
        return Inputs(ports=tuple(ports))

    @property
    def outputs(self) -> Outputs:
        return Outputs(ports=(Port(name="output", shape=(1, *self.problem.output)),))

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "family": self.family,
            "problem": self.problem.name,
            "ruleSeed": self.rule_seed,
            "start": self.start.to_json(),
            "reference": self.reference,
        }


class _TaskFields(Record):
    """A task as a file holds it."""

    id: str = field(values.name)
    family: str | None = field(values.name, None)  # follows from the problem
    problem: str = field(values.name)
    rule_seed: str = field(values.name)
    start: dict[str, Any] = field(values.mapping)
    reference: list[Any] = field(values.array, [])


def parse_task(raw: object, place: str) -> TrainedTask:
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    fields = _TaskFields.parse(raw, place)
    if fields.problem not in PROBLEMS:
        raise BenchError(f"{place}: {unknown('problem', fields.problem, PROBLEMS)}")
    try:
        start = Graph.from_json(fields.start)
    except GraphError as error:
        raise BenchError(f"{place}, start: {error}") from None
    return TrainedTask(
        fields.id, PROBLEMS[fields.problem], fields.rule_seed, start, fields.reference
    )
