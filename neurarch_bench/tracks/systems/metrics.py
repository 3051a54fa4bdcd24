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
    """One scenario's figures. Shares are of the legitimate requests, over all replications."""

    delivery: float
    stability: float
    errors: float
    drops: float  # never committed
    p95: float | None  # ticks from arrival to commit
    by_window: list[float]
    losses: list[tuple[str, str, int]]  # component, cause, requests; the largest first
    routes: Counter[int]  # of the delivered

    def summary(self) -> dict[str, float | None]:
        """Return the single figures, which are stored with a grade and shown in feedback."""
        names = ("delivery", "stability", "errors", "drops", "p95")
        return {name: getattr(self, name) for name in names}

    def carried(self, bit: int) -> float:
        """Return the share of delivered requests whose route has this bit."""
        passing = sum(count for route, count in self.routes.items() if route & bit)
        return passing / max(1, self.routes.total())

    def uses(self, mode: str) -> float:
        """Return the share of delivered requests that went through this mode."""
        return self.carried(MODES[mode].bit)


def measure(requests: Sequence[Request]) -> Metrics:
    """Return the metrics of requests that have been played."""
    good = [request for request in requests if not request.attack]
    delivered = [r for r in good if r.commits and r.done <= r.due]
    asked = Counter(r.born // (WINDOW * TICK) for r in good)
    served = Counter(r.born // (WINDOW * TICK) for r in delivered)
    by_window = [
        round(served[w] / asked[w], 4) if asked[w] else 1.0 for w in range(HORIZON // WINDOW)
    ]
    # Every commit of an attack is an error, as is every repeat commit of a legitimate request.
    wrong = sum(r.commits if r.attack else r.commits - 1 for r in requests if r.commits)
    times = sorted(r.done - r.born for r in good if r.commits)
    missed = [r for r in good if not r.commits or r.done > r.due]
    losses = Counter(("", "late") if r.commits else r.loss for r in missed)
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
    """Return the stage's component that delivered most, so no busy decoy draws the outage."""
    carried = {
        part.id: baseline.carried(part_bit(position))
        for position, part in enumerate(canvas.parts)
        if part.stage is not None and problem.roles[part.stage] == stage
    }
    return max(carried, key=carried.__getitem__, default=None)


def simulate(
    problem: SystemProblem, canvas: SystemCanvas, replications: Sequence[int] = GRADED
) -> Iterator[tuple[Scenario, Metrics]]:
    """Yield each scenario with its metrics, the baseline first. Raises TooManyOffers."""
    baseline = None
    for scenario in problem.scenarios:
        victim = None
        outage = scenario.stress("outage")
        if baseline and outage:
            victim = _victim(problem, canvas, outage.stage, baseline)
        runs = (Simulation(problem, canvas).play(scenario, n, victim) for n in replications)
        metrics = measure([request for requests in runs for request in requests])
        baseline = baseline or metrics
        yield scenario, metrics
