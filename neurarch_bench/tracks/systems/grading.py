"""A canvas's grade: the limits that it breaks, and its score."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from ...common.editions import FIRST, edition_of
from ...common.errors import BenchError
from ...common.loose_json import Unreadable
from ..base import CUT_OFF, UNREADABLE, Failure, Grade
from ..replies import objects_with, without_thinking
from .canvas import SystemCanvas, read_canvas
from .metrics import Metrics, simulate
from .problem import Scenario, SystemProblem
from .world import MAX_STEPS, TooManyOffers

LEAST_CARRIED = 0.1  # of delivered requests, through a required behaviour
_DELIVERY_WEIGHT, _STABILITY_WEIGHT = 0.6, 0.4
_PER_BROKEN_RULE = 0.8  # the score is multiplied by this
_MISSING = "missing-behavior"


class Breach(NamedTuple):
    """A limit or a rule that a design breaks."""

    category: str
    subject: str  # a scenario's name, a mode, or nothing
    message: str

    @property
    def code(self) -> str:
        return f"{self.subject} {self.category}".strip()


class Outcome(NamedTuple):
    """What the simulator found of a valid canvas."""

    canvas: SystemCanvas
    cost: int
    metrics: dict[str, Metrics]  # by the scenario's name
    breaches: list[Breach]


def scenario_breaches(scenario: Scenario, metrics: Metrics) -> Iterator[Breach]:
    """Yield each of the scenario's limits that the metrics break."""
    for name, value, limit, side in (
        ("delivery", metrics.delivery, scenario.min_delivery, "least"),
        ("stability", metrics.stability, scenario.min_stability, "least"),
        ("errors", metrics.errors, scenario.max_errors, "most"),
    ):
        broken = value < limit if side == "least" else value > limit
        if broken:
            message = f"{name} {value:.2%}, but the limit is at {side} {limit:.0%}."
            yield Breach(name, scenario.name, f"{scenario.name}: {message}")


def _rule_breaches(
    problem: SystemProblem, parts: int, cost: int, metrics: list[Metrics]
) -> Iterator[Breach]:
    budget = problem.monthly_cost_usd
    if cost > budget:
        yield Breach(
            "over-budget", "", f"It costs ${cost:,} a month, over the budget of ${budget:,}."
        )
    if parts > problem.max_components:
        message = f"It has {parts} components, over the limit of {problem.max_components}."
        yield Breach("too-many-components", "", message)
    for mode in problem.required_behaviors:
        if max(m.uses(mode) for m in metrics) < LEAST_CARRIED:
            share = f"at least {LEAST_CARRIED:.0%} of delivered requests"
            message = f"The design needs a {mode} that {share} go through."
            yield Breach(_MISSING, mode, message)


def _score(problem: SystemProblem, outcome: Outcome) -> int:
    qualities = [
        (_DELIVERY_WEIGHT * m.delivery + _STABILITY_WEIGHT * m.stability) * max(0, 1 - m.errors)
        for m in outcome.metrics.values()
    ]
    score = 50 * (fmean(qualities) + min(qualities))
    broken = sum(b.category in ("too-many-components", _MISSING) for b in outcome.breaches)
    within_budget = min(1, problem.monthly_cost_usd / max(1, outcome.cost))
    return round(score * within_budget * within_budget * _PER_BROKEN_RULE**broken)


def simulated_score(problem: SystemProblem, outcome: Outcome) -> int:
    """Return the score from edition 2 on, in which a behaviour counts only by what it does."""
    others = [breach for breach in outcome.breaches if breach.category != _MISSING]
    return _score(problem, outcome._replace(breaches=others))


def _unscored(category: str, message: str) -> Grade:
    return Grade(0, (Failure(category, message),), None, {"broken": [category]})


def grade_canvas(problem: SystemProblem, raw: Any) -> Grade:
    """Simulate a canvas, and grade it against the problem's limits."""
    try:
        canvas = read_canvas(raw, problem)
        results = list(simulate(problem, canvas))
    except BenchError as error:
        return _unscored("invalid-canvas", f"The canvas is invalid: {error}")
    except TooManyOffers:
        return _unscored(
            "runaway", f"A run took over {MAX_STEPS:,} offers: copies or retries multiply."
        )
    cost = canvas.cost(problem)
    metrics = {scenario.name: measured for scenario, measured in results}
    breaches = [breach for pair in results for breach in scenario_breaches(*pair)]
    breaches += _rule_breaches(problem, len(canvas.parts), cost, list(metrics.values()))
    outcome = Outcome(canvas, cost, metrics, breaches)
    facts = {
        "broken": [breach.code for breach in breaches],
        "cost": cost,
        "scenarios": {name: measured.summary() for name, measured in metrics.items()},
    }
    failures = tuple(Failure(breach.category, breach.message) for breach in breaches)
    score = _score if edition_of(problem.id) == FIRST else simulated_score
    return Grade(score(problem, outcome), failures, outcome, facts)


def grade_reply(problem: SystemProblem, reply: str) -> Grade:
    """Grade the reply's last canvas. If that one is broken, no earlier draft stands in."""
    last = None
    for last in objects_with("components", without_thinking(reply), "connections"):  # noqa: B007
        pass
    if last is None:
        return _unscored(
            UNREADABLE, 'No canvas was read; write {"components": [...], "connections": [...]}.'
        )
    if isinstance(last, Unreadable):
        if last.ended:
            return _unscored(CUT_OFF, "The reply ends in the middle of the canvas.")
        return _unscored(UNREADABLE, f"The canvas is not JSON: {last.cause}.")
    return grade_canvas(problem, last)
