"""Stresses that coincide and feed back, and the set of problems that has them."""

import json
from collections import Counter

import pytest
from support.helpers import cli, save
from support.service import Client, serving
from support.systems import canvas

from neurarch_bench import BenchError
from neurarch_bench.rl import dataset
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.systems.canvas import read_canvas
from neurarch_bench.tracks.systems.engine import Simulation
from neurarch_bench.tracks.systems.problem import parse_problem
from neurarch_bench.tracks.systems.traffic import arrivals
from neurarch_bench.tracks.systems.world import TICK

TRACK = load_track("systems")
HARD = TRACK.select(Split(tiers=("hard",)))
DESK = {"role": "desk", "service": 1, "price": 1}
QUEUE = ("line", {"units": 16, "behavior": "queue"})


def problem(stages=(DESK,), stress=None, **more):
    scenarios = [{"kind": "baseline"}, *([stress] if stress else [])]
    raw = {"id": "e2:own", "spec": "", "stages": list(stages), "rate": 1, "deadline": 100}
    limits = {"scenarios": scenarios, "monthlyCostUsd": 1, "maxComponents": 9}
    return parse_problem(raw | limits | more, "own")


def play(own, *parts, victim=None):
    run = Simulation(own, read_canvas(canvas(*parts), own))
    requests = run.play(own.scenarios[-1], 0, victim)
    assert run.world.made == run.world.ended + run.held()
    return requests


def test_a_client_sends_again_until_its_request_commits():
    own = problem(patience=2, resends=3)
    for ticks, copies in [(0, 1), (3, 2), (5, 3), (30, 4)]:
        quick = own.changed(stages=problem([DESK | {"service": 0.001}]).stages)
        wait = ("wait", {"units": 16, "behavior": {"mode": "delay", "ticks": ticks}})
        assert {r.commits for r in play(quick, wait, ("d", {"role": "desk"}))} == {copies}


def test_a_retry_storm_outlasts_its_outage_unless_copies_are_dropped():
    own = problem(stress={"kind": "outage", "stage": "desk", "ticks": 20}, patience=5, resends=4)
    guard = ("guard", {"behavior": {"mode": "circuitbreaker", "failures": 1}})
    desk = ("d", {"role": "desk", "units": 2})
    once = ("once", {"behavior": {"mode": "transform", "dedupe": True}})

    def wait_at_the_end(*parts):
        return max(r.done - r.born for r in play(own, *parts, victim="d")[-20:]) / TICK

    assert wait_at_the_end(once, QUEUE, guard, desk) < 10 < wait_at_the_end(QUEUE, guard, desk)


def served_in_100_ticks(own, *parts):
    return sum(0 < request.done <= 100 * TICK for request in play(own, QUEUE, *parts))


def test_a_full_waiting_room_slows_a_stage_as_stated():
    """One packet waits whenever a service begins, so that takes 1 + 3 x 1/1 times as long."""
    quick = DESK | {"service": 0.2}
    plain, slow = (problem([quick | more], rate=8) for more in ({}, {"slowdown": 3}))
    desk = ("d", {"role": "desk"})
    assert served_in_100_ticks(plain, desk) / served_in_100_ticks(slow, desk) == pytest.approx(
        4, 0.2
    )


def test_a_shared_machine_serves_less_with_more_servers():
    own = problem([DESK | {"service": 0.5}], rate=8, sharedStages=["desk"], sharedServers=2)
    two, four = (served_in_100_ticks(own, ("d", {"role": "desk", "units": n})) for n in (2, 4))
    assert two / four == pytest.approx(2, 0.2)


def test_stresses_that_coincide_all_strike():
    others = [{"kind": "duplicates", "share": 1}, {"kind": "attacker", "begins": 150, "ticks": 10}]
    own = problem(stress={"kind": "spike", "begins": 20, "ticks": 20, "alongside": others})
    sent = Counter(request for _, request in arrivals(own, own.scenarios[1], 0))
    assert {(request.attack, copies) for request, copies in sent.items()} == {(0, 2), (1, 1)}
    assert {request.born // (10 * TICK) for request in sent if request.attack} == {15}
    assert 70 < sum(request.born // (20 * TICK) == 1 for request in sent) < 130


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"stress": {"kind": "spike", "alongside": [{"kind": "spike"}]}}, "each stress once"),
        ({"stress": {"kind": "spike", "alongside": [{"kind": "noisy"}]}}, "unknown stage"),
        ({"stress": {"kind": "spike", "begins": 190}}, "past tick 200"),
        ({"sharedStages": ["dsk"]}, "did you mean desk"),
    ],
)
def test_a_problem_that_makes_no_sense_is_refused(choice, cause):
    with pytest.raises(BenchError, match=cause):
        problem(**choice)


def test_the_hard_set_states_only_outcomes_and_every_rule():
    assert len(HARD) == 30 and set(Counter(own.family for own in HARD).values()) == {6}
    for own in HARD:
        text = TRACK.messages(own)[1].content
        assert not own.required_behaviors and "Use " not in text
        assert len(own.stages) == 6 and "# Details" in TRACK.messages(own)[0].content
        assert any(scenario.alongside for scenario in own.scenarios)
        assert text.count("In the same run") == sum(len(s.alongside) for s in own.scenarios)
        assert ("arrives again, as a new packet" in text) == bool(own.patience)
        assert ("on one machine" in text) == bool(own.shared_stages)
        assert text.count("slows under load") == sum(bool(s.slowdown) for s in own.stages)


def test_the_hard_set_is_chosen_as_a_tier_everywhere():
    ids = [own.id for own in HARD]
    assert [row["task_id"] for row in dataset(track="systems", tiers="hard")] == ids
    assert [
        t["taskId"] for t in cli("tasks", "--track=systems", "--tier=Hard", "--json").lines()
    ] == ids
    with serving() as port:
        assert [t["id"] for t in Client(port).get("/tasks?track=systems&split=hard")[1]] == ids
    assert "needs edition 2" in cli("--track=systems", "--tier=hard", "--edition=1").err
    assert "drop the count" in cli("--track=systems", "--tier=hard", "--generate=3").err
    design = save("c.json", HARD[0].reference)
    checked = cli("check", design, "--track=systems", "--only", ids[0], "--svg=p.svg")
    assert checked.status == 0 and HARD[0].scenarios[1].name in checked.out


def test_every_stock_design_is_a_valid_canvas_whatever_the_stages_are_called():
    """A stage may be called `screen`, as is the filter at the door."""
    for own in HARD:
        for name, policy in TRACK.policies().items():
            assert read_canvas(json.loads(policy(own, 0)), own).parts, (own.id, name)
