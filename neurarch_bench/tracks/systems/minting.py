"""A problem from a story and some troubles. Its reference sets the limits, and proves each need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, floor
from typing import Any

from ...common.rng import Rng
from ..base import Json
from .blueprint import AT_THE_DOOR, Blueprint, Remedy
from .canvas import read_canvas
from .grading import LEAST_CARRIED, scenario_breaches
from .metrics import Metrics, simulate
from .problem import KINDS, Scenario, Stage, SystemProblem

_LEAST_DELIVERY, _LEAST_STABILITY = 0.93, 0.85  # of a reference worth keeping
_DELIVERY_MARGIN, _STABILITY_MARGIN, _ERROR_MARGIN = 3, 6, 2  # points
_BUDGET_MARGIN, _SPARE_COMPONENTS = 1.15, 3

# The scenario that calls for each remedy. The others answer a property of a stage.
SCENARIO_OF = {
    "buffer": "spike",
    **dict.fromkeys(("failover", "mirror", "hold"), "outage"),
    "retry": "noisy",
    "dedupe": "duplicates",
    **dict.fromkeys(("limit", "screen"), "attacker"),
}


def _draw_scenario(rng: Rng, kind: str, role: str, names: set[str]) -> Scenario:
    details: dict[str, Any] = {}
    if kind == "spike":
        details = {"factor": 5, "ticks": rng.pick(10, 15, 20)}
    elif kind == "outage":
        details = {"stage": role, "ticks": rng.pick(20, 25, 30) if "hold" in names else 60}
    elif kind == "noisy":
        details = {"stage": role, "share": rng.pick(0.15, 0.2, 0.3)}
    elif kind == "duplicates":
        details = {"share": rng.pick(0.1, 0.2, 0.3)}
    elif kind == "attacker":
        many_clients = rng.pick(30, 40)  # drawn even if unused, which later draws depend on
        clients = many_clients if {"limit", "screen"} <= names else 5
        details = {"factor": 10, "ticks": 60, "clients": clients if "limit" in names else 5000}
    return Scenario(kind=kind, **details)


def _draw_problem(rng: Rng, story: SystemProblem, remedies: Sequence[Remedy]) -> SystemProblem:
    names = {name for name, _ in remedies}
    rate = rng.pick(2, 2.5, 3, 3.5, 4)
    stages = []
    for position, old in enumerate(story.stages):
        stage_remedies = {name for name, at in remedies if at == position}
        costly = bool(stage_remedies & {"buffer", "hold", "batch"})
        load = rng.between(15, 35) / 10 if costly else rng.between(3, 14) / 10
        extras: dict[str, float] = {"rest": rng.between(3, 12)} if "rest" in stage_remedies else {}
        if "batch" in stage_remedies:
            extras["fixed_share"] = rng.pick(0.1, 0.15, 0.2)
            load *= 2.5
        price = rng.between(50, 120, 10) if costly else rng.between(10, 45, 5)
        service = round(load / rate, 2)
        stages.append(Stage(role=old.role, type=old.type, service=service, price=price, **extras))
    role_of = {SCENARIO_OF[n]: stages[at].role for n, at in remedies if n in SCENARIO_OF}
    kinds = [kind for kind in KINDS if kind in role_of or kind == "baseline"]
    scenarios = tuple(_draw_scenario(rng, kind, role_of.get(kind, ""), names) for kind in kinds)
    hundredths = sum(round(600 * stage.service + 100 * stage.rest) for stage in stages)
    tight_deadline = ceil(hundredths / 100) + 1
    if "retry" in names:
        tight_deadline += 1
    waits = {"buffer": rng.between(25, 50, 5), "hold": 40, "batch": rng.between(12, 20)}
    deadline = tight_deadline + max(waits.get(name, 0) for name in names)
    urgency: dict[str, float] = {}
    if "express" in names:
        urgency = {"urgent_share": rng.pick(0.2, 0.3), "urgent_deadline": tight_deadline}
    head = {key: getattr(story, key) for key in ("id", "family", "spec")}
    return SystemProblem(
        **head, stages=tuple(stages), rate=rate, deadline=deadline, **urgency, scenarios=scenarios
    )


def _with_limits(scenario: Scenario, metrics: Metrics) -> Scenario:
    """Return the scenario with limits a margin looser than the reference's metrics."""
    limits = {
        "min_delivery": (floor(100 * metrics.delivery) - _DELIVERY_MARGIN) / 100,
        "min_stability": (floor(100 * metrics.stability) - _STABILITY_MARGIN) / 100,
        "max_errors": (ceil(110 * metrics.errors) + _ERROR_MARGIN) / 100,
    }
    return Scenario(**vars(scenario) | limits)


def without(canvas: Json, mode: str) -> Json:
    """Return the canvas with that mode turned to passthrough. A router keeps its last edge."""
    plain = {c["id"] for c in canvas["components"] if c.get("behavior", {}).get("mode") == mode}
    # A router's last edge is the usual way.
    last_edge = {link["from"]: link for link in canvas["connections"]}
    links = [
        c for c in canvas["connections"] if c["from"] not in plain or c is last_edge[c["from"]]
    ]
    reached = {canvas["components"][0]["id"]}
    for link in links:
        if link["from"] in reached:
            reached.add(link["to"])
    return {
        "components": [
            c | {"behavior": {}} if c["id"] in plain else c
            for c in canvas["components"]
            if c["id"] in reached
        ],
        "connections": [link for link in links if link["from"] in reached],
    }


def breaks_a_limit(problem: SystemProblem, canvas: Json) -> bool:
    """Say whether the canvas breaks a limit on the simulated metrics alone."""
    results = simulate(problem, read_canvas(canvas, problem))
    return any(any(scenario_breaches(*pair)) for pair in results)


def _modes(canvas: Json) -> Iterator[str]:
    return (c["behavior"]["mode"] for c in canvas["components"] if "behavior" in c)


def mint(rng: Rng, story: SystemProblem, remedies: Sequence[Remedy]) -> SystemProblem | None:
    """Draw a problem, and set its limits from its reference.

    Return None if there is no stress, or the reference is poor or can do without a behaviour.
    """
    problem = _draw_problem(rng, story, remedies)
    if len(problem.scenarios) < 2:
        return None
    reference = Blueprint(problem, remedies).canvas()
    canvas = read_canvas(reference, problem)
    results = []
    for scenario, metrics in simulate(problem, canvas):
        if metrics.delivery < _LEAST_DELIVERY or metrics.stability < _LEAST_STABILITY:
            return None
        results.append((scenario, metrics))
    problem = problem.changed(
        scenarios=tuple(_with_limits(*pair) for pair in results),
        monthly_cost_usd=5 * ceil(_BUDGET_MARGIN * canvas.cost(problem) / 5),
        max_components=len(canvas.parts) + _SPARE_COMPONENTS,
        required_behaviors=tuple(sorted(set(_modes(reference)))),
        reference=reference,
    )
    for mode in problem.required_behaviors:
        carried = max(metrics.uses(mode) for _, metrics in results)
        if carried < LEAST_CARRIED or not breaks_a_limit(problem, without(reference, mode)):
            return None
    return problem


def draw_remedies(rng: Rng, story: SystemProblem) -> list[Remedy]:
    """Draw the remedies for two or three troubles, each at a stage of its own."""
    last = len(story.stages) - 1
    free = rng.sample(range(last + 1), last + 1)
    door = [["limit"], ["screen"], ["limit", "screen"]]
    menus = [
        [["buffer"], ["buffer"], ["buffer", "express"], ["batch"], ["batch", "express"]],
        [["failover"], ["mirror"], ["hold"]],
        [["retry"]],
        [["rest"]],
        [["dedupe"]],
    ]
    chosen = [door] if story.family == "adversarial" else []
    chosen += rng.sample(menus, rng.between(2, 3) - len(chosen))
    remedies: list[Remedy] = []
    for menu in chosen:
        names = rng.pick(*menu)
        if names[0] in AT_THE_DOOR:
            remedies += [(name, 0) for name in names]
        elif free:
            position = free.pop()
            for name in names:
                if name == "mirror" and position == last:
                    name = "failover"  # no dedupe can follow the commit
                remedies.append((name, position))
    return remedies
