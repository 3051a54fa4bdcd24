"""A problem: stages, load, scenarios and limits."""

from __future__ import annotations

from typing import Any

from ...common import values
from ...common.errors import BenchError
from ...common.record import Record, field, records_of
from ...common.text import quote, unknown
from .behaviours import MODES, between

HORIZON = 200  # ticks of arrivals
STRESS_BEGINS = 80
CLIENTS = 200
TYPES = ("person", "step", "storage", "decision", "trigger", "tool", "channel")
KINDS = ("baseline", "spike", "outage", "noisy", "duplicates", "attacker")
_MOST_ARRIVALS = 20_000  # in one run


class Stage(Record):
    role: str = field(values.name)
    type: str = field(values.one_of(*TYPES), "step")
    service: float = field(between(0.001, 100))  # mean ticks
    price: int = field(values.natural)  # a unit
    fixed_share: float = field(values.probability, 1.0)  # of the work, that a batch does not share
    rest: float = field(between(0, 100), 0)  # ticks since the stamp before


class Scenario(Record):
    kind: str = field(values.one_of(*KINDS))
    stage: str | None = field(values.name, None)  # of an outage, or behind a noisy link
    ticks: int = field(values.whole_from(1, "from 1 to 120", HORIZON - STRESS_BEGINS), 60)
    factor: float = field(between(1, 50), 5)  # of a spike, or of an attack
    share: float = field(values.probability, 0.2)  # of offers that fault, or of requests resent
    clients: int = field(values.size, 5)  # of an attack
    min_delivery: float = field(values.probability, 0.0)
    min_stability: float = field(values.probability, 0.0)
    max_errors: float = field(between(0, 1000), 1000)


class Problem(Record):
    id: str = field(values.name)
    family: str = field(values.name, "own")  # the class
    spec: str = field(values.text)
    stages: tuple[Stage, ...] = field(records_of(Stage, 12))
    rate: float = field(between(0.5, 50))  # requests a tick
    deadline: float = field(between(0.1, 200))
    urgent_share: float = field(values.probability, 0.0)
    urgent_deadline: float | None = field(between(0.1, 200), None)
    scenarios: tuple[Scenario, ...] = field(records_of(Scenario, len(KINDS)))
    monthly_cost_usd: int = field(values.size)
    max_components: int = field(values.size)
    required_behaviors: tuple[str, ...] = field(values.list_of(values.one_of(*MODES), 0), ())
    reference: dict[str, Any] | None = field(values.mapping, None)
    level = None

    @property
    def roles(self) -> list[str]:
        return [stage.role for stage in self.stages]

    def changed(self, **changes: Any) -> Problem:
        return Problem(**vars(self) | changes)


def parse_problem(raw: Any, place: str) -> Problem:
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    problem = Problem.parse(raw, place)
    kinds = [scenario.kind for scenario in problem.scenarios]
    if kinds[0] != KINDS[0] or len(set(kinds)) < len(kinds):
        raise BenchError(f"{place}: scenarios begin with the baseline, and hold each kind once")
    if len(set(problem.roles)) < len(problem.roles):
        raise BenchError(f"{place}: two stages have one role")
    for s in problem.scenarios:
        if s.kind in ("outage", "noisy") and s.stage not in problem.roles:
            raise BenchError(
                f"{place}: {s.kind} has an {unknown('stage', s.stage or '', problem.roles)}"
            )
        extra = s.factor * s.ticks * (s.kind in ("spike", "attacker"))
        if problem.rate * (HORIZON + extra) > _MOST_ARRIVALS:
            raise BenchError(
                f"{place}: {s.kind} has over {_MOST_ARRIVALS:,} arrivals; lower the rate"
            )
    return problem.changed(family=problem.family)  # a result file needs it written out
