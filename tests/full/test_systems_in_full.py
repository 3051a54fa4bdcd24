import json
from collections import defaultdict

import pytest
import simpy
from support.systems import through_one_station

from neurarch_bench.common.rng import Rng
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.systems.blueprint import Blueprint
from neurarch_bench.tracks.systems.canvas import read_canvas
from neurarch_bench.tracks.systems.grading import grade_canvas
from neurarch_bench.tracks.systems.minting import breaks_a_limit, draw_remedies, without

TRACK = load_track("systems")
PROBLEMS = TRACK.select(Split())
HARD = TRACK.select(Split(tiers=("hard",)))


@pytest.mark.parametrize(("rate", "servers", "room"), [(0.9, 1, 2), (3.5, 4, 8), (2.5, 3, 10**9)])
def test_simpy_gives_the_same_departures_and_refusals(rate, servers, room):
    requests = through_one_station(20_000, rate, servers, room)
    env, left = simpy.Environment(), {}
    desk = simpy.Resource(env, servers)

    def visit(request):
        yield env.timeout(request.born)
        yield env.timeout(0)  # arrivals come last at an instant
        if len(desk.queue) < room:
            with desk.request() as turn:
                yield turn
                yield env.timeout(request.work[0])
            left[request] = env.now

    for request in requests:
        env.process(visit(request))
    env.run()
    assert left == {request: request.done for request in requests if request.commits}


@pytest.mark.parametrize("problem", [*PROBLEMS, *HARD], ids=lambda problem: problem.id)
def test_a_curated_problem_needs_its_design(problem):
    for name in TRACK.must_fail():
        assert not TRACK.grade(problem, TRACK.policies()[name](problem, 0)).passed, name
    for mode in problem.required_behaviors:
        assert breaks_a_limit(problem, without(problem.reference, mode)), mode


def test_generated_problems_are_sound():
    for problem in TRACK.select(Split(generate=20, seed="full")):
        replies = {name: TRACK.policies()[name](problem, 0) for name in ("reference", "chain")}
        assert [TRACK.grade(problem, reply).passed for reply in replies.values()] == [True, False]


def transplanted(other, problem):
    """Another problem's reference, under this one's names for the stages."""
    roles = dict(zip(other.roles, problem.roles))
    parts = [c | {"role": roles.get(c.get("role"), "")} for c in other.reference["components"]]
    return json.dumps(other.reference | {"components": parts})


def passes(problem, text):
    """The cheap checks first."""
    canvas = read_canvas(design := json.loads(text), problem)
    return (
        canvas.cost(problem) <= problem.monthly_cost_usd
        and len(canvas.parts) <= problem.max_components
        and all(mode in text for mode in problem.required_behaviors)
        and not breaks_a_limit(problem, design)
        and grade_canvas(problem, design).passed
    )


@pytest.mark.parametrize("problems", [PROBLEMS, HARD], ids=["standard", "hard"])
def test_no_template_passes_more_than_three(request, problems):
    """Each is even sized for each problem, by the formulas that size the references."""
    draws = request.config.getoption("--templates")
    rng, solved = Rng("templates"), defaultdict(list)
    templates = {frozenset(draw_remedies(rng, rng.pick(*PROBLEMS))) for _ in range(draws)}
    for problem in problems:
        designs = {t: json.dumps(Blueprint(problem, t).canvas()) for t in templates}
        designs |= {n: p(problem, 0) for n, p in TRACK.policies().items() if "stock" in n}
        designs |= {other.id: transplanted(other, problem) for other in HARD if problems is HARD}
        passing = {text for text in set(designs.values()) if passes(problem, text)}
        for name in (name for name, text in designs.items() if text in passing):
            solved[name].append(problem.id)
    # So that the check could fail: templates do solve standard problems, and a reference its own.
    assert len(solved) > 10
    assert not {name: ids for name, ids in solved.items() if len(ids) > 3}
