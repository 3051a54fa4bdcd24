"""Find the reference of each hard problem by hill climbing, and write tasks/systems/hard/.

    python scripts/systems/search.py [NAME ...]

It starts from each reply in starts.jsonl. They are a strong reasoning model's, to earlier drafts.
The search sees other replications than the graded ones, so a reference is not fitted to their luck.
"""

import json
import sys
from math import ceil, floor, inf
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from moves import canvas_of, design_of, neighbour  # noqa: E402
from problems import problems  # noqa: E402

from neurarch_bench import BenchError  # noqa: E402
from neurarch_bench.common.editions import bare_id  # noqa: E402
from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.results.document import json_lines  # noqa: E402
from neurarch_bench.tracks.replies import objects_with  # noqa: E402
from neurarch_bench.tracks.systems.canvas import read_canvas  # noqa: E402
from neurarch_bench.tracks.systems.metrics import simulate  # noqa: E402
from neurarch_bench.tracks.systems.problem import Scenario  # noqa: E402
from neurarch_bench.tracks.systems.world import TooManyOffers  # noqa: E402

STARTS = Path(__file__).with_name("starts.jsonl")
STEPS = 300  # designs that are simulated, from each start
SCREEN, CONFIRM = (6,), (6, 7, 8)  # replications
SCREEN_SLACK = 0.005  # how much worse a design may look in one run, and still get all three
ERRORS = 0.02  # errors up to this share cost nothing
STABILITY_WEIGHT, ERROR_WEIGHT = 0.25, 4  # against a point of delivery
# How far a limit lies from the reference's own figure, in points, before it is rounded outward.
DELIVERY_MARGIN, STABILITY_MARGIN, ERROR_MARGIN = 0.25, 1, 0.5
MOST_DELIVERY, MOST_STABILITY = 0.99, 0.95  # above these, a few unlucky requests would decide


def allowed_canvas(problem, design):
    """Return the design's canvas, or None if it is invalid, too dear or too large."""
    try:
        canvas = read_canvas(canvas_of(problem, design), problem)
    except BenchError:
        return None
    fits = canvas.cost(problem) <= problem.monthly_cost_usd
    return canvas if fits and len(design) <= problem.max_components else None


def loss(problem, canvas, replications, give_up_at=inf):
    """Return the weighted shortfalls, summed over the scenarios. Lower is better."""
    total = 0
    try:
        for _, m in simulate(problem, canvas, replications):
            total += 1 - m.delivery + STABILITY_WEIGHT * (1 - m.stability)
            total += ERROR_WEIGHT * max(0, m.errors - ERRORS)
            if total >= give_up_at:
                break
    except TooManyOffers:
        return inf
    return total


def climb(problem, start):
    """Return the best canvas that is found by keeping each change that helps."""
    rng, canvas = Rng(f"search/{problem.id}"), read_canvas(start, problem)
    design = design_of(canvas)
    screened, best = loss(problem, canvas, SCREEN), loss(problem, canvas, CONFIRM)
    tried = {json.dumps(design, sort_keys=True)}
    while len(tried) <= STEPS:
        candidate = neighbour(rng, problem, design)
        key, canvas = json.dumps(candidate, sort_keys=True), allowed_canvas(problem, candidate)
        if key in tried or canvas is None:
            continue
        tried.add(key)
        bar = screened + SCREEN_SLACK
        first_look = loss(problem, canvas, SCREEN, bar)
        if first_look >= bar:
            continue
        if first_look == screened:  # it does nothing, but what it saves can be spent later
            design = min(design, candidate, key=lambda own: size(problem, own))
            continue
        confirmed = loss(problem, canvas, CONFIRM, best)
        if confirmed < best:
            screened, best, design = first_look, confirmed, candidate
    return canvas_of(problem, design)


def search(problem, replies):
    """Return the best canvas that a climb from any of the replies finds."""
    found = []
    for reply in replies:
        *_, start = objects_with("components", reply, "connections")
        if allowed_canvas(problem, design_of(read_canvas(start, problem))):
            found.append(climb(problem, start))
    return min(found, key=lambda canvas: loss(problem, read_canvas(canvas, problem), CONFIRM))


def size(problem, design):
    return read_canvas(canvas_of(problem, design), problem).cost(problem), len(design)


def with_limits(problem, reference):
    scenarios = []
    for scenario, m in simulate(problem, read_canvas(reference, problem)):
        delivery = floor(100 * m.delivery - DELIVERY_MARGIN) / 100
        stability = floor(100 * m.stability - STABILITY_MARGIN) / 100
        limits = {
            "min_delivery": min(MOST_DELIVERY, delivery),
            "min_stability": min(MOST_STABILITY, max(0, stability)),
            "max_errors": max(ERRORS, ceil(100 * m.errors + ERROR_MARGIN) / 100),
        }
        scenarios.append(Scenario(**vars(scenario) | limits))
    return problem.changed(scenarios=tuple(scenarios), reference=reference)


def main():
    starts = [json.loads(line) for line in STARTS.read_text(encoding="utf-8").splitlines()]
    for problem in problems():
        name = bare_id(problem.id)
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        replies = [start["reply"] for start in starts if start["taskId"] == problem.id]
        problem = with_limits(problem, search(problem, replies))
        path = ROOT / "tasks" / "systems" / "hard" / f"{name}.json"
        path.write_text("".join(json_lines(problem.to_json())), encoding="utf-8")
        print(name, [(s.min_delivery, s.min_stability) for s in problem.scenarios], flush=True)


if __name__ == "__main__":
    main()
