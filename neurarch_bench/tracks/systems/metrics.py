"""What a scenario's runs add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .behaviours import MODES
from .canvas import SystemCanvas
from .engine import Simulation, part_bit
from .problem import HORIZON, Scenario, SystemProblem
from .world import TICK, Request

GRADED = (0, 1, 2)  # replications
FOR_FEEDBACK = (3, 4, 5)  # others, so that a revision cannot be fitted to the graded luck
WINDOW = 20  # ticks


class Metrics(NamedTuple):
    """Shares are of the legitimate requests, over all replications."""

    delivery: float
    stability: float
    errors: float
    drops: float  # never committed
    p95: float | None  # ticks from arrival to commit
    by_window: list[float]
    losses: list[tuple[str, str, int]]  # component, cause, requests; the largest first
    routes: Counter[int]  # of the delivered

    def carried(self, bit: int) -> float:
        passing = sum(count for route, count in self.routes.items() if route & bit)
        return passing / max(1, self.routes.total())

    def uses(self, mode: str) -> float:
        return self.carried(MODES[mode].bit)


def measure(requests: Sequence[Request]) -> Metrics:
    good = [request for request in requests if not request.attack]
    delivered = [r for r in good if r.commits and r.done <= r.due]
    asked, served = (Counter(r.born // (WINDOW * TICK) for r in own) for own in (good, delivered))
    by_window = [
        round(served[w] / asked[w], 4) if asked[w] else 1.0 for w in range(HORIZON // WINDOW)
    ]
    wrong = sum(r.commits - (not r.attack) for r in requests if r.commits)
    times = sorted(r.done - r.born for r in good if r.commits)
    losses = Counter(
        r.loss if not r.commits else ("", "late") for r in good if not r.commits or r.done > r.due
    )
    count = len(good) or 1
    return Metrics(
        delivery=round(len(delivered) / count, 4),
        stability=min(by_window),
        errors=round(wrong / count, 4),
        drops=round(1 - len(times) / count, 4),
        p95=round(times[len(times) * 95 // 100] / TICK, 2) if times else None,
        by_window=by_window,
        losses=[(*blame, number) for blame, number in losses.most_common()],
        routes=Counter(request.route for request in delivered),
    )


def _victim(
    problem: SystemProblem, canvas: SystemCanvas, stage: str | None, baseline: Metrics
) -> str | None:
    """By requests delivered, so that a busy decoy does not draw the outage."""
    own = {
        part.id: baseline.carried(part_bit(position))
        for position, part in enumerate(canvas.parts)
        if part.stage is not None and problem.roles[part.stage] == stage
    }
    return max(own, key=own.__getitem__, default=None)


def simulate(
    problem: SystemProblem, canvas: SystemCanvas, replications: Sequence[int] = GRADED
) -> Iterator[tuple[Scenario, Metrics]]:
    """A scenario at a time, the baseline first. Raises TooManyOffers."""
    baseline = None
    for scenario in problem.scenarios:
        victim = None
        if baseline and (outage := scenario.stress("outage")):
            victim = _victim(problem, canvas, outage.stage, baseline)
        runs = (Simulation(problem, canvas).play(scenario, n, victim) for n in replications)
        metrics = measure([request for requests in runs for request in requests])
        baseline = baseline or metrics
        yield scenario, metrics
