"""A design for a problem, from a list of remedies, with each stage sized by queueing formulas."""

from __future__ import annotations

from collections.abc import Collection
from math import ceil
from typing import Any

from ..base import Json
from .behaviours import ATTACK_CAUGHT, PLACES_PER_UNIT
from .canvas import MAX_UNITS
from .problem import Stage, Stress, SystemProblem
from .station import WAITING_PER_UNIT

Remedy = tuple[str, int]  # its name, and the position of the stage that it serves
AT_THE_DOOR = ("limit", "screen", "dedupe")  # these come before the first stage
BATCH_SIZE = 8
_LOSS_ALLOWED = 0.01
_MAX_UTILISATION = 0.8


def units_for(load: float) -> int:
    """Return the fewest units at which an M/M/c/K station loses little.

    `load` is rate x service time.
    """
    for units in range(1, MAX_UNITS):
        state = total = 1.0
        for present in range(1, (1 + WAITING_PER_UNIT) * units + 1):
            state = state * load / min(present, units)
            total += state
        if state / total <= _LOSS_ALLOWED:
            return units
    return MAX_UNITS


def _clamped_units(units: float) -> int:
    return min(MAX_UNITS, max(1, ceil(units)))


class Blueprint:
    """A blueprint builds the canvas that applies some remedies to a problem."""

    def __init__(self, problem: SystemProblem, remedies: Collection[Remedy]) -> None:
        self._problem = problem
        self._remedies = remedies
        self._components: list[Json] = []
        self._connections: list[Json] = []
        self._ends: list[str] = []
        self._by_kind = {s.kind: s for scenario in problem.scenarios for s in scenario.stresses}
        self._peak = self._door()  # the highest rate that the next stage will meet
        for position, stage in enumerate(problem.stages):
            self._stage(stage, {name for name, at in remedies if at == position}, position)

    def canvas(self) -> Json:
        return {"components": self._components, "connections": self._connections}

    def _add(
        self, name: str, type_name: str, units: int = 1, role: str = "", **behavior: Any
    ) -> None:
        """Add a component, fed by the open ends, and make it the only open end."""
        taken = {component["id"] for component in self._components}
        if not role:
            taken.update(self._problem.roles)
        while name in taken:
            name += "-guard"
        component: Json = {"id": name, "type": type_name}
        if role:
            component["role"] = role
        if units > 1:
            component["units"] = units
        if behavior:
            component["behavior"] = behavior
        self._components.append(component)
        self._connections += [{"from": end, "to": name} for end in self._ends]
        self._ends = [name]

    def _stress(self, kind: str) -> Stress:
        return self._by_kind.get(kind) or Stress(kind=kind, factor=1, ticks=1, share=0)

    def _door(self) -> float:
        """Add the remedies that precede the first stage, and return the peak rate past them."""
        rate = self._problem.rate
        attacker = self._stress("attacker")
        attack = rate * attacker.factor if "attacker" in self._by_kind else 0
        if ("limit", 0) in self._remedies:
            self._add("limit", "decision", mode="ratelimit", perClient=True, rate=0.05, burst=4)
            attack = min(attack, 0.1 * attacker.clients)
        if ("screen", 0) in self._remedies:
            self._add("screen", "decision", mode="filter")
            attack *= 1 - ATTACK_CAUGHT
        resent = rate * self._stress("duplicates").share
        if ("dedupe", 0) in self._remedies:
            self._add("once", "decision", mode="transform", dedupe=True)
            resent = 0
        return max(rate + attack, rate + resent, rate * self._stress("spike").factor)

    def _serve(self, stage: Stage, units: int, suffix: str = "", dedupe: bool = False) -> None:
        behavior = {"mode": "transform", "dedupe": True} if dedupe else {}
        self._add(stage.role + suffix, stage.type, units, stage.role, **behavior)

    def _stage(self, stage: Stage, remedies: set[str], position: int) -> None:
        role = stage.role
        if ("mirror", position - 1) in self._remedies:
            self._add(f"{role}-once", "decision", mode="transform", dedupe=True)
        if "rest" in remedies:
            places = 1.3 * self._peak * stage.rest / PLACES_PER_UNIT
            self._add(
                f"{role}-rest", "storage", _clamped_units(places), mode="delay", ticks=stage.rest
            )
        if remedies & {"buffer", "hold", "batch"}:
            self._held_stage(stage, remedies)
        elif remedies & {"failover", "mirror"}:
            self._twin_stage(stage, "mirror" in remedies)
        else:
            if "retry" in remedies:
                self._add(f"{role}-retry", "tool", mode="retry", attempts=5, backoff=0.2)
            self._serve(stage, units_for(self._peak * stage.service), dedupe="retry" in remedies)

    def _twin_stage(self, stage: Stage, mirrored: bool) -> None:
        """Serve the stage from two components, which mirror each other or fail over."""
        self._add(f"{stage.role}-fork", "decision", mode="replicate" if mirrored else "split")
        fork = self._ends
        ends = []
        for twin in ("-a", "-b"):
            self._ends = fork
            if not mirrored:
                self._add(
                    f"{stage.role}{twin}-guard",
                    "tool",
                    mode="circuitbreaker",
                    failures=1,
                    cooldown=15,
                )
            # A spike and an outage never come together, so two may share the peak.
            rate = self._peak if mirrored else max(self._problem.rate, self._peak / 2)
            self._serve(stage, units_for(rate * stage.service), twin)
            ends += self._ends
        self._ends = ends

    def _held_stage(self, stage: Stage, remedies: set[str]) -> None:
        """Serve the stage from behind a queue or a batch, with any express lane beside it."""
        problem = self._problem
        rate = problem.rate
        peak = self._peak
        express_ends = []
        passed_on = 0.0
        if "express" in remedies:
            self._add("triage", "decision", mode="condition")
            fork = self._ends
            passed_on = peak * problem.urgent_share
            self._serve(stage, units_for(passed_on * stage.service), "-express")
            express_ends = self._ends
            self._ends = fork
            rate *= 1 - problem.urgent_share
            peak -= passed_on
        service = stage.service
        if "batch" in remedies:
            service *= stage.fixed_share + (1 - stage.fixed_share) / BATCH_SIZE
        # A backlog must be served within most of the deadline.
        spike = self._stress("spike").ticks if "spike" in self._by_kind else 200
        needed = peak * spike / (spike + 0.6 * problem.deadline)
        capacity = max(rate / _MAX_UTILISATION, needed)
        if "hold" in remedies:
            capacity = max(capacity, 1.6 * rate)
        units = _clamped_units(service * capacity)
        outage_backlog = rate * self._stress("outage").ticks if "hold" in remedies else 0
        backlog = max((peak - units / service) * spike, outage_backlog)
        places = _clamped_units((1.1 * backlog + 20) / PLACES_PER_UNIT)
        if "batch" in remedies:
            wait = round(1.5 * BATCH_SIZE / rate, 1)
            self._add(
                f"{stage.role}-batch", "storage", places, mode="batch", size=BATCH_SIZE, wait=wait
            )
        else:
            self._add(f"{stage.role}-line", "storage", places, mode="queue")
        if "hold" in remedies:
            self._add(f"{stage.role}-guard", "tool", mode="circuitbreaker", failures=1, cooldown=6)
        self._serve(stage, units)
        self._ends += express_ends
        self._peak = passed_on + units / service
