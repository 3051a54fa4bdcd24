"""Contenders that need no key: the reference, and designs that take no notice of the problem."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from ...common.errors import BenchError
from ...common.text import quote
from ..base import Json
from .blueprint import AT_THE_DOOR, Blueprint
from .canvas import MAX_UNITS
from .problem import SystemProblem


def _reference(problem: SystemProblem) -> Json:
    if problem.reference is None:
        raise BenchError(
            f"task {quote(problem.id)} has no reference, so that provider cannot play it"
        )
    return problem.reference


def _wire(problem: SystemProblem) -> Json:
    """Return a design that serves no stage."""
    ends = [{"id": "in", "type": "trigger"}, {"id": "out", "type": "channel"}]
    return {"components": ends, "connections": [{"from": "in", "to": "out"}]}


def _chain(problem: SystemProblem) -> Json:
    """Return the stages alone, sized for the baseline."""
    return Blueprint(problem.changed(scenarios=problem.scenarios[:1]), []).canvas()


def _max_units(problem: SystemProblem) -> Json:
    """Return the reference's own layout, as large as it can be."""
    canvas = problem.reference or _chain(problem)
    return canvas | {"components": [c | {"units": MAX_UNITS} for c in canvas["components"]]}


def _stock(at_each_stage: str, problem: SystemProblem) -> Json:
    """Return a design with every guard at the door, and one remedy at every stage."""
    stages = [(at_each_stage, position) for position in range(len(problem.stages))]
    return Blueprint(problem, [*((name, 0) for name in AT_THE_DOOR), *stages]).canvas()


def _reply(design: Callable[[SystemProblem], Json], problem: SystemProblem, turn: int) -> str:
    return json.dumps(design(problem))


_DESIGNS: dict[str, Callable[[SystemProblem], Json]] = {
    "reference": _reference,
    "noop": _wire,
    "chain": _chain,
    "max-units": _max_units,
    **{f"stock-{name}": partial(_stock, name) for name in ("buffer", "retry", "failover")},
}
POLICIES = {name: partial(_reply, design) for name, design in _DESIGNS.items()}
