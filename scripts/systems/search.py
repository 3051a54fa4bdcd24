"""Find the reference of each hard problem by hill climbing, and write tasks/systems/hard/.

    python scripts/systems/search.py [NAME ...]

It starts from the best reply that a strong reasoning model gave to an earlier draft.
The search sees other replications than the graded ones, so a reference is not fitted to their luck.
"""

import json
import sys
from contextlib import suppress
from math import ceil, floor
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

STARTS = ROOT / "results" / "edition-2" / "trial" / "systems-superseded.jsonl"
STEPS = 1400  # designs that are simulated
# Rounds of replications. Most designs drop out in the first; the last keeps luck from deciding.
ROUNDS = (range(6, 7), range(7, 9), range(9, 12), range(12, 18))
# How far behind a design may be, and still run on. One scenario may make up for another.
SLACK_WITHIN_A_ROUND, SLACK_AFTER_A_ROUND = 0.04, 0.003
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


def losses(problem, canvas):
    """Yield the weighted shortfall of each scenario, round after round. Lower is better."""
    for replications in ROUNDS:
        for _, m in simulate(problem, canvas, replications):
            shortfall = 1 - m.delivery + STABILITY_WEIGHT * (1 - m.stability)
            shortfall += ERROR_WEIGHT * max(0, m.errors - ERRORS)
            yield len(replications) * shortfall


def race(problem, canvas, best, smaller):
    """Return the canvas's losses if they beat the best ones, or None once it falls behind.

    A tie counts for a smaller design, since what it saves can be spent later.
    """
    own = []
    try:
        for loss in losses(problem, canvas):
            own.append(loss)
            behind = sum(own) - sum(best[: len(own)])
            ends_a_round = len(own) % len(problem.scenarios) == 0
            if behind > (SLACK_AFTER_A_ROUND if ends_a_round else SLACK_WITHIN_A_ROUND):
                return None
            if ends_a_round and behind == 0 and not smaller:
                return None
    except TooManyOffers:
        return None
    return own if sum(own) <= sum(best) else None


def climb(problem, start):
    """Return the best canvas that is found by keeping each change that helps."""
    rng = Rng(f"search/{problem.id}")
    design = design_of(start)
    best_losses, best_size = list(losses(problem, start)), size(problem, start)
    tried = {json.dumps(design, sort_keys=True)}
    while len(tried) <= STEPS:
        candidate = neighbour(rng, problem, design)
        key, canvas = json.dumps(candidate, sort_keys=True), allowed_canvas(problem, candidate)
        if key in tried or canvas is None:
            continue
        tried.add(key)
        own_size = size(problem, canvas)
        if better := race(problem, canvas, best_losses, smaller=own_size < best_size):
            design, best_losses, best_size = candidate, better, own_size
    return canvas_of(problem, design)


def best_start(problem, replies):
    """Return the best canvas among the replies. One to an early draft may not fit the problem."""
    canvases = []
    for reply in replies:
        *_, raw = objects_with("components", reply, "connections")
        with suppress(BenchError):
            canvases.append(allowed_canvas(problem, design_of(read_canvas(raw, problem))))
    return min(filter(None, canvases), key=lambda canvas: sum(losses(problem, canvas)))


def size(problem, canvas):
    return canvas.cost(problem), len(canvas.parts)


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
        problem = with_limits(problem, climb(problem, best_start(problem, replies)))
        path = ROOT / "tasks" / "systems" / "hard" / f"{name}.json"
        path.write_text("".join(json_lines(problem.to_json())), encoding="utf-8")
        print(name, [(s.min_delivery, s.min_stability) for s in problem.scenarios], flush=True)


if __name__ == "__main__":
    main()
