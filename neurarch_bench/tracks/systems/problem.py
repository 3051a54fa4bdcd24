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
    """One step of the service that every request needs."""

    role: str = field(values.name)
    type: str = field(values.one_of(*TYPES), "step")
    service: float = field(between(0.001, 100))  # mean ticks
    price: int = field(values.natural)  # a unit
    fixed_share: float = field(values.probability, 1.0)  # of the work, that a batch does not share
    rest: float = field(between(0, 100), 0)  # ticks since the stamp before
    slowdown: float = field(between(0, 100), 0)  # for each waiting packet per unit


class Stress(Record):
    """One thing that goes wrong in a scenario."""

    kind: str = field(values.one_of(*KINDS))
    stage: str | None = field(values.name, None)  # of an outage, or behind a noisy link
    ticks: int = field(values.whole_from(1, "from 1 to 120", HORIZON - STRESS_BEGINS), 60)
    factor: float = field(between(1, 50), 5)  # of a spike, or of an attack
    share: float = field(values.probability, 0.2)  # of offers that fault, or of requests resent
    clients: int = field(values.size, 5)  # of an attack
    begins: int = field(values.whole_from(0, f"from 0 to {HORIZON}", HORIZON), STRESS_BEGINS)

    @property
    def ends(self) -> int:
        return self.begins + self.ticks


class Scenario(Stress):
    """A stress, any others that come with it, and the limits that hold under them."""

    min_delivery: float = field(values.probability, 0.0)
    min_stability: float = field(values.probability, 0.0)
    max_errors: float = field(between(0, 1000), 1000)
    alongside: tuple[Stress, ...] = field(records_of(Stress, len(KINDS)), ())

    @property
    def stresses(self) -> tuple[Stress, ...]:
        return self, *self.alongside

    @property
    def name(self) -> str:
        return "+".join(stress.kind for stress in self.stresses)

    def stress(self, kind: str) -> Stress | None:
        """Return the scenario's stress of this kind, if it has one."""
        return next((stress for stress in self.stresses if stress.kind == kind), None)


class SystemProblem(Record):
    """A task of the systems track."""

    id: str = field(values.name)
    family: str = field(values.name, "own")  # the class
    spec: str = field(values.text)
    stages: tuple[Stage, ...] = field(records_of(Stage, 12))
    rate: float = field(between(0.5, 50))  # requests a tick
    deadline: float = field(between(0.1, 200))
    urgent_share: float = field(values.probability, 0.0)
    urgent_deadline: float | None = field(between(0.1, 200), None)
    patience: float | None = field(between(0.1, 200), None)  # ticks until a client sends again
    resends: int = field(values.whole_from(1, "from 1 to 8", 8), 2)
    shared_stages: tuple[str, ...] = field(values.list_of(values.name, 0), ())  # on one machine
    shared_servers: int = field(values.size, 4)  # that the machine runs at full speed
    scenarios: tuple[Scenario, ...] = field(records_of(Scenario, len(KINDS)))
    monthly_cost_usd: int = field(values.size)
    max_components: int = field(values.size)
    required_behaviors: tuple[str, ...] = field(values.list_of(values.one_of(*MODES), 0), ())
    reference: dict[str, Any] | None = field(values.mapping, None)
    level = None

    @property
    def roles(self) -> list[str]:
        return [stage.role for stage in self.stages]

    def changed(self, **changes: Any) -> SystemProblem:
        """Return a copy with these fields replaced."""
        return SystemProblem(**vars(self) | changes)


def parse_problem(raw: Any, place: str) -> SystemProblem:
    """Read a problem, and raise BenchError if its parts do not agree."""
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    problem = SystemProblem.parse(raw, place)
    names = [scenario.name for scenario in problem.scenarios]
    if names[0] != KINDS[0] or len(set(names)) < len(names):
        raise BenchError(f"{place}: scenarios begin with the baseline, and hold each kind once")
    if len(set(problem.roles)) < len(problem.roles):
        raise BenchError(f"{place}: two stages have one role")
    for role in problem.shared_stages:
        if role not in problem.roles:
            raise BenchError(
                f"{place}: sharedStages has an {unknown('stage', role, problem.roles)}"
            )
    for scenario in problem.scenarios:
        if fault := _fault_in(scenario, problem):
            raise BenchError(f"{place}: {scenario.name} {fault}")
    return problem.changed(family=problem.family)  # a result file needs it written out


def _fault_in(scenario: Scenario, problem: SystemProblem) -> str | None:
    kinds = [stress.kind for stress in scenario.stresses]
    if len(set(kinds)) < len(kinds) or (scenario.alongside and KINDS[0] in kinds):
        return "must hold each stress once, and the baseline alone"
    load = float(HORIZON)  # in ticks of the usual rate
    for stress in scenario.stresses:
        if stress.kind in ("outage", "noisy") and stress.stage not in problem.roles:
            return f"has an {unknown('stage', stress.stage or '', problem.roles)}"
        if stress.kind in ("spike", "outage", "attacker") and stress.ends > HORIZON:
            return f"lasts past tick {HORIZON}"
        if stress.kind in ("spike", "attacker"):
            load += stress.factor * stress.ticks
    if problem.rate * load > _MOST_ARRIVALS:
        return f"has over {_MOST_ARRIVALS:,} arrivals; lower the rate"
    return None
