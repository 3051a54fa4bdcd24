"""The engine against queueing theory, and the laws that any canvas must obey."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.systems import GAUNTLET, canvas, through_one_station

from neurarch_bench.tracks.systems.behaviours import MODES
from neurarch_bench.tracks.systems.canvas import read_canvas
from neurarch_bench.tracks.systems.engine import Simulation
from neurarch_bench.tracks.systems.grading import grade_canvas
from neurarch_bench.tracks.systems.metrics import simulate
from neurarch_bench.tracks.systems.problem import Scenario
from neurarch_bench.tracks.systems.world import TICK

ARRIVALS = 200_000


def mean_stay(requests):
    return sum(request.done - request.born for request in requests) / len(requests) / TICK


@pytest.mark.full
def test_mm1():
    assert mean_stay(through_one_station(ARRIVALS, 0.6, 1)) == pytest.approx(1 / 0.4, rel=0.03)


@pytest.mark.full
def test_mmc():
    load, servers = 2.8, 4
    full = load**servers / math.factorial(servers) / (1 - load / servers)
    erlang_c = full / (full + sum(load**n / math.factorial(n) for n in range(servers)))
    requests = through_one_station(4 * ARRIVALS, load, servers)  # a mean wait settles slowly
    waits = [(r.done - r.born - r.work[0]) / TICK for r in requests]
    assert sum(waits) / len(waits) == pytest.approx(erlang_c / (servers - load), rel=0.03)


@pytest.mark.full
def test_mm1k():
    load, places = 0.9, 5
    requests = through_one_station(ARRIVALS, load, 1, room=places - 1)
    expected = (1 - load) * load**places / (1 - load ** (places + 1))
    assert sum(not r.commits for r in requests) / len(requests) == pytest.approx(expected, rel=0.03)


@st.composite
def canvases(draw):
    count = draw(st.integers(2, 7))
    parts, links = [], []
    for n in range(count):
        later = st.integers(n + 1, count - 1)
        targets = draw(st.lists(later, min_size=1, max_size=2)) if n < count - 1 else []
        modes = [mode for mode in MODES if mode != "condition" or len(targets) == 2]
        behavior = {"mode": draw(st.sampled_from(modes)), "dedupe": True, "failures": 1, "rate": 1}
        role = {0: "a", count - 1: "b"}.get(n) or draw(st.sampled_from([None, None, "a", "b"]))
        parts.append(
            {"id": f"n{n}", "role": role, "units": draw(st.integers(1, 2)), "behavior": behavior}
        )
        links += [{"from": f"n{n}", "to": f"n{target}"} for target in targets]
    return {"components": parts, "connections": links}


@settings(max_examples=60)
@given(canvases(), st.sampled_from(GAUNTLET.scenarios), st.sampled_from(["n0", "n1"]))
def test_no_packet_appears_or_vanishes(raw, scenario, victim):
    run = Simulation(GAUNTLET, read_canvas(raw, GAUNTLET))
    requests = run.play(scenario, 0, victim if scenario.kind == "outage" else None)
    assert run.world.made == run.world.ended + run.held() >= len(requests)


@settings(max_examples=12)
@given(canvases(), st.permutations("qwertyu"))
@pytest.mark.full
def test_names_change_nothing(raw, letters):
    text = json.dumps(raw)
    for number, letter in enumerate(letters):
        text = text.replace(f'"n{number}"', f'"{letter}"')
    first, second = (grade_canvas(GAUNTLET, design) for design in (raw, json.loads(text)))
    assert (first.score, first.facts) == (second.score, second.facts) and "cost" in first.facts


def metrics(kind, *parts, links=None, **changes):
    scenarios = tuple(s for s in GAUNTLET.scenarios if s.kind in ("baseline", kind))
    problem = GAUNTLET.changed(scenarios=scenarios, **changes)
    return list(simulate(problem, read_canvas(canvas(*parts, links=links), problem)))[-1][1]


A, B = ("a", {"role": "a", "units": 16}), ("b", {"role": "b", "units": 16})
TWIN = ("twin", A[1])


def mode(name, units=1, **parameters):
    return name, {"units": units, "behavior": {"mode": name, **parameters}}


def test_stages_count_only_in_order():
    assert metrics("baseline", A, B).delivery == 1
    assert metrics("baseline", B, A).delivery == metrics("baseline", A).delivery == 0


def test_retries_mend_noise_and_make_duplicates():
    retry = mode("retry", attempts=8, backoff=0.01)
    assert metrics("noisy", A, B).delivery == pytest.approx(0.9, abs=0.04)
    retried = metrics("noisy", retry, A, B)
    assert retried.delivery == 1 and retried.errors == pytest.approx(0.125, abs=0.05)
    assert metrics("noisy", retry, A, mode("transform", dedupe=True), B).errors == 0


def test_filters_do_not_stack():
    once = metrics("attacker", mode("filter"), A, B)
    assert once.errors == pytest.approx(0.3, abs=0.08) and once.delivery == pytest.approx(
        0.98, abs=0.02
    )
    assert metrics("attacker", mode("filter"), ("again", mode("filter")[1]), A, B)[:3] == once[:3]


def test_a_bucket_passes_its_rate():
    limited = metrics("baseline", mode("ratelimit", rate=0.25, burst=5), A, B)
    assert limited.delivery == pytest.approx(0.27, abs=0.03) and limited.losses[0][:2] == (
        "ratelimit",
        "refused",
    )


def test_a_split_fails_over_only_behind_a_breaker():
    plain = metrics(
        "outage", mode("split", weights=[3, 1]), A, TWIN, B, links="split>a split>twin a>b twin>b"
    )
    assert plain.stability == pytest.approx(0.25, abs=0.05) and plain.losses[0][:2] == (
        "a",
        "fault",
    )
    guard = mode("circuitbreaker", failures=1, cooldown=30)
    links = "split>circuitbreaker circuitbreaker>a split>twin a>b twin>b"
    assert (
        metrics("outage", mode("split", weights=[3, 1]), guard, A, TWIN, B, links=links).stability
        > 0.9
    )


def test_an_outage_empties_a_holder():
    holding = ("a", {**A[1], "behavior": {"mode": "delay", "ticks": 15}})
    assert metrics("outage", holding, B).by_window[3] == pytest.approx(0.25, abs=0.15)


def test_a_delay_counts_against_the_deadline():
    late = metrics("baseline", mode("delay", ticks=21), A, B)
    assert late.delivery == 0 and late.losses[0][1] == "late"


def test_every_design_meets_the_same_requests():
    designs = (read_canvas(canvas(*parts), GAUNTLET) for parts in ((A, B), (mode("batch"), B)))
    first, second = (Simulation(GAUNTLET, d).play(Scenario(kind="spike"), 1, None) for d in designs)
    assert [(r.born, r.work) for r in first] == [(r.born, r.work) for r in second]
