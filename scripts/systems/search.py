"""Find the reference of each hard problem by hill climbing, and write tasks/systems/hard/.

    python scripts/systems/search.py [NAME ...]

It starts from the designs in starts.jsonl, each of which says where it is from.
The search sees other replications than the graded ones, so a reference is not fitted to their luck.
"""

import json
import sys
from math import ceil, floor, inf, log
from operator import itemgetter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from moves import canvas_of, design_of, neighbour  # noqa: E402
from problems import problems  # noqa: E402

from neurarch_bench import BenchError  # noqa: E402
from neurarch_bench.common.editions import bare_id  # noqa: E402
from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.results.document import json_lines  # noqa: E402
from neurarch_bench.tracks.systems.canvas import read_canvas  # noqa: E402
from neurarch_bench.tracks.systems.metrics import simulate  # noqa: E402
from neurarch_bench.tracks.systems.problem import Scenario  # noqa: E402
from neurarch_bench.tracks.systems.world import TooManyOffers  # noqa: E402

STARTS = Path(__file__).with_name("starts.jsonl")
STEPS = 150, 450  # from each start, and then from the better result
SCREEN, CONFIRM = (6,), (6, 7, 8, 9)  # replications
SCREEN_SLACK = 0.01  # how much worse a design may look in one run, and still get all four
ERRORS = 0.02  # errors up to this share cost nothing
# In the loss, 0.01 is 1% of the cost. So a point of delivery in one scenario is worth 2% of it.
DELIVERY_WEIGHT, STABILITY_WEIGHT, ERROR_WEIGHT, COMPONENT_WEIGHT = 2, 0.4, 4, 0.003
# How far a limit lies from the reference's own figure, in points.
DELIVERY_MARGIN, STABILITY_MARGIN, ERROR_MARGIN = 1, 3, 1
SPARE_COMPONENTS = 2


def loss(problem, design, replications, give_up_at=inf):
    """Return the log of the cost, plus the weighted shortfalls. Lower is better."""
    try:
        canvas = read_canvas(canvas_of(problem, design), problem)
        total = log(canvas.cost(problem)) + COMPONENT_WEIGHT * len(design)
        for _, m in simulate(problem, canvas, replications):
            total += DELIVERY_WEIGHT * (1 - m.delivery) + STABILITY_WEIGHT * (1 - m.stability)
            total += ERROR_WEIGHT * max(0, m.errors - ERRORS)
            if total >= give_up_at:
                break
    except (BenchError, TooManyOffers):
        return inf
    return total


def climb(rng, problem, design, steps):
    """Return the loss and the design after trying `steps` neighbours, keeping each better one."""
    screened, best = loss(problem, design, SCREEN), loss(problem, design, CONFIRM)
    tried = {json.dumps(design, sort_keys=True)}
    while len(tried) <= steps:
        candidate = neighbour(rng, problem, design)
        key = json.dumps(candidate, sort_keys=True)
        if key in tried:
            continue
        tried.add(key)
        bar = screened + SCREEN_SLACK
        first_look = loss(problem, candidate, SCREEN, bar)
        if first_look >= bar or first_look == screened:
            continue
        confirmed = loss(problem, candidate, CONFIRM, best)
        if confirmed < best:
            screened, best, design = first_look, confirmed, candidate
    return best, design


def search(problem, starts):
    rng = Rng(f"search/{problem.id}")
    designs = [design_of(read_canvas(start, problem)) for start in starts]
    found = [climb(rng, problem, design, STEPS[0]) for design in designs]
    _, best = min(found, key=itemgetter(0))
    return canvas_of(problem, climb(rng, problem, best, STEPS[1])[1])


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
        monthly_cost_usd=canvas.cost(problem),
        max_components=len(canvas.parts) + SPARE_COMPONENTS,
        reference=reference,
    )


def main():
    starts = [json.loads(line) for line in STARTS.read_text(encoding="utf-8").splitlines()]
    for problem in problems():
        if (name := bare_id(problem.id)) in (sys.argv[1:] or [name]):
            own = [start["canvas"] for start in starts if start["taskId"] == problem.id]
            problem = with_limits(problem, search(problem, own))
            path = ROOT / "tasks" / "systems" / "hard" / f"{name}.json"
            path.write_text("".join(json_lines(problem.to_json())), encoding="utf-8")
            limits = [(s.min_delivery, s.min_stability, s.max_errors) for s in problem.scenarios]
            print(name, problem.monthly_cost_usd, limits, flush=True)


if __name__ == "__main__":
    main()
