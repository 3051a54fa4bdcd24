"""Find the reference of each hard problem by simulated annealing, and write tasks/systems/hard/.

    python scripts/systems/search.py [NAME ...]

The search sees other replications than the graded ones, so a reference is not fitted to their luck.
"""

import json
import sys
from math import ceil, floor, inf, log
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from designs import canvas_of, first_design, neighbour  # noqa: E402
from problems import problems  # noqa: E402

from neurarch_bench.common.editions import bare_id  # noqa: E402
from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.results.document import json_lines  # noqa: E402
from neurarch_bench.tracks.systems.canvas import read_canvas  # noqa: E402
from neurarch_bench.tracks.systems.metrics import simulate  # noqa: E402
from neurarch_bench.tracks.systems.problem import Scenario  # noqa: E402
from neurarch_bench.tracks.systems.world import Runaway  # noqa: E402

STARTS, WIDE_STEPS, FINE_STEPS = 3, 350, 600
WIDE_RUNS, FINE_RUNS = (6,), (6, 7, 8)  # replications
DELIVERY, STABILITY, ERRORS = 0.96, 0.88, 0.02  # what the search aims at, in every scenario
SHORTFALL_WEIGHT = 4  # so one point of delivery is worth 4% of the cost
# How far a limit lies from the reference's own figure: in points, and in per cent of its cost.
DELIVERY_MARGIN, STABILITY_MARGIN, ERROR_MARGIN, BUDGET_MARGIN = 2, 5, 2, 5
SPARE_COMPONENTS = 6


def loss(problem, design, replications, give_up_at=inf):
    """Return the log of the cost, plus the weighted shortfalls. Lower is better."""
    canvas = read_canvas(canvas_of(problem, design), problem)
    total, results = log(canvas.cost(problem)), simulate(problem, canvas, replications)
    try:
        while total < give_up_at and (result := next(results, None)):
            m = result[1]
            late = max(0, DELIVERY - m.delivery) + max(0, STABILITY - m.stability) / 3
            total += SHORTFALL_WEIGHT * (late + max(0, m.errors - ERRORS))
    except Runaway:
        return inf
    return total


def anneal(rng, problem, design, replications, steps, heat):
    best = current = loss(problem, design, replications), design
    tried = set()
    for step in range(steps):
        candidate = neighbour(rng, problem, current[1])
        if (key := json.dumps(candidate, sort_keys=True)) in tried:
            continue
        tried.add(key)
        bar = current[0] - heat * (1 - step / steps) * log(1 - rng.unit())
        if (value := loss(problem, candidate, replications, bar)) < bar:
            current = value, candidate
            best = min(best, current, key=lambda pair: pair[0])
    return best[1]


def search(problem):
    rng = Rng(f"search/{problem.id}")
    starts = [first_design(rng, problem) for _ in range(8 * STARTS)]
    starts.sort(key=lambda design: loss(problem, design, WIDE_RUNS))
    found = [anneal(rng, problem, s, WIDE_RUNS, WIDE_STEPS, 0.03) for s in starts[:STARTS]]
    best = min(found, key=lambda design: loss(problem, design, FINE_RUNS))
    return canvas_of(problem, anneal(rng, problem, best, FINE_RUNS, FINE_STEPS, 0.005))


def with_limits(problem, reference):
    canvas, scenarios = read_canvas(reference, problem), []
    for scenario, m in simulate(problem, canvas):
        limits = {
            "min_delivery": (floor(100 * m.delivery) - DELIVERY_MARGIN) / 100,
            "min_stability": (floor(100 * m.stability) - STABILITY_MARGIN) / 100,
            "max_errors": (ceil(100 * m.errors) + ERROR_MARGIN) / 100,
        }
        scenarios.append(Scenario(**vars(scenario) | limits))
    return problem.changed(
        scenarios=tuple(scenarios),
        monthly_cost_usd=5 * ceil(canvas.cost(problem) * (100 + BUDGET_MARGIN) / 500),
        max_components=len(canvas.parts) + SPARE_COMPONENTS,
        reference=reference,
    )


def main():
    for problem in problems():
        if (name := bare_id(problem.id)) in (sys.argv[1:] or [name]):
            problem = with_limits(problem, search(problem))
            path = ROOT / "tasks" / "systems" / "hard" / f"{name}.json"
            path.write_text("".join(json_lines(problem.to_json())), encoding="utf-8")
            limits = [(s.min_delivery, s.min_stability, s.max_errors) for s in problem.scenarios]
            print(name, problem.monthly_cost_usd, limits, flush=True)


if __name__ == "__main__":
    main()
