import json
from collections import Counter
from pathlib import Path

import pytest
from support.api_server import Said
from support.helpers import cli, load, save
from support.systems import canvas

from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import Split
from neurarch_bench.tracks.systems.behaviours import MODES
from neurarch_bench.tracks.systems.grading import grade_canvas
from neurarch_bench.tracks.systems.minting import breaks_a_limit, without

TRACK = load_track("systems")
PROBLEMS = TRACK.select(Split())
HOOK = TRACK.find("refund-hook")


def test_the_problems_differ_in_what_they_need():
    assert set(Counter(p.family for p in PROBLEMS).values()) == {6} and len(PROBLEMS) == 30
    needs = {(p.required_behaviors, tuple(s.kind for s in p.scenarios)) for p in PROBLEMS}
    assert len(needs) >= 28
    assert {mode for p in PROBLEMS for mode in p.required_behaviors} == set(MODES) - {"passthrough"}


@pytest.mark.parametrize("problem", [*PROBLEMS[::5], TRACK.find("civic/7/0")], ids=lambda p: p.id)
@pytest.mark.full
def test_the_reference_passes_and_needs_each_behaviour(problem):
    assert grade_canvas(problem, problem.reference).passed
    for mode in problem.required_behaviors:
        assert breaks_a_limit(problem, without(problem.reference, mode)), mode


def test_every_limit_is_in_the_prompt():
    for p in PROBLEMS:
        text = TRACK.messages(p)[1].content
        stated = [
            f"${p.monthly_cost_usd:,} ",
            f"{p.max_components} components",
            *p.required_behaviors,
        ]
        for s in p.scenarios:
            stated += [f"{limit:.0%}" for limit in (s.min_delivery, s.min_stability, s.max_errors)]
        assert all(words in text for words in stated)


def changed(change):
    design = json.loads(json.dumps(HOOK.reference))
    change(design["components"], design["connections"])
    return design


def test_a_declared_cost_or_capacity_changes_nothing():
    boast = changed(
        lambda parts, _: [p.update(cost={"monthlyUsd": 0}, capacity=10**9) for p in parts]
    )
    assert grade_canvas(HOOK, boast).facts == grade_canvas(HOOK, HOOK.reference).facts


def test_stages_bind_by_type_where_no_role_is_given():
    parts = [(stage.role.upper(), {"type": stage.type, "units": 4}) for stage in HOOK.stages]
    assert grade_canvas(HOOK, canvas(*parts)).facts["scenarios"]["baseline"]["delivery"] > 0.9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda parts, links: links.append({"from": "ledger", "to": "verify"}), "is a cycle"),
        (
            lambda parts, links: links.append({"from": "ledger", "to": "verfy"}),
            "did you mean verify",
        ),
        (lambda parts, links: parts.append(parts[0]), "two components"),
        (lambda parts, links: parts[1].update(units=17), "from 1 to 16"),
        (lambda parts, links: parts[1].update(role="chef"), "unknown role"),
        (lambda parts, links: parts[0].update(behavior={"mode": "cache"}), "unknown mode"),
        (
            lambda parts, links: parts[0].update(behavior={"mode": "retry", "attempts": 99}),
            "attempts",
        ),
        (lambda parts, links: parts[0].update(behavior="condition"), "two out-edges"),
        (
            lambda parts, links: parts[0].update(behavior={"mode": "split", "weights": [0]}),
            "weights",
        ),
    ],
)
def test_an_invalid_canvas_scores_nothing_and_says_why(change, words):
    grade = TRACK.grade(HOOK, json.dumps(changed(change)))
    assert grade.score == 0 and words in grade.failures[0].message


def test_bombs_and_storms_end_in_a_failure():
    doubling = [(f"n{i}", {"behavior": "replicate"}) for i in range(99)]
    bomb = canvas(*doubling)
    bomb["connections"] *= 2
    retry = {"units": 16, "behavior": {"mode": "retry", "attempts": 8, "backoff": 0}}
    shut = ("shut", {"behavior": {"mode": "ratelimit", "rate": 0}})
    storm = canvas(doubling[0], ("retry", retry), ("fan", doubling[0][1]), shut)
    storm["connections"] += [storm["connections"][0], storm["connections"][2]] * 50
    for design in (bomb, storm):
        assert [failure.category for failure in grade_canvas(HOOK, design).failures] == ["runaway"]
    deepest = [(f"n{i}", {"role": "verify" * (i == 99), "behavior": "retry"}) for i in range(100)]
    assert not grade_canvas(HOOK, canvas(*deepest)).passed


def test_a_broken_last_canvas_is_not_replaced_by_a_draft():
    reply = (
        json.dumps(HOOK.reference)
        + ' No, rather: {"connections": [{"from": a b}], "components": []}'
    )
    assert TRACK.grade(HOOK, reply).failures[0].category == "unreadable-reply"


def test_a_revision_is_told_apart_as_fixing_overshooting_or_undershooting(server):
    faulty = json.dumps(without(HOOK.reference, "retry"))
    dear = changed(lambda parts, _: parts[1].update(units=16))
    revisions = iter([json.dumps(HOOK.reference), json.dumps(dear), faulty])
    server.answer = lambda request: Said(next(revisions) if len(request.user_texts) > 1 else faulty)
    flags = "--track=systems", "--only=refund-hook", "--turns=2", "--samples=3", "--concurrency=1"
    done = cli(*flags, "--providers=openai", "--control", "--out=r.json")
    assert "undershot" in done.out and cli("reproduce", "r.json").status == 0
    figures = load("r.json")["board"][0]["measures"]["revisions"]
    assert [figures[key] for key in ("revised", "fixed", "overshot", "undershot")] == [3, 1, 1, 1]
    assert figures["freshScore"] == figures["firstScore"]
    packet = json.loads(server.requests[1].user_texts[1].split("\n")[1])
    (noisy,) = packet["scenarios"]
    assert (noisy["losses"][0]["component"], noisy["losses"][0]["cause"]) == ("ledger", "fault")
    assert noisy["observed"] != TRACK.grade(HOOK, faulty).facts["scenarios"]["noisy"]
    assert packet["checks"] == [{"code": "retry missing-behavior"}]


def test_check_shows_where_requests_were_lost():
    flags = "--track=systems", "--only", "refund-hook"
    assert cli("check", save("c.json", HOOK.reference), *flags, "--json").json()["ok"]
    failed = cli("check", save("c.json", without(HOOK.reference, "retry")), *flags, "--svg=p.svg")
    assert failed.status == 1 and ["noisy", "ledger", "fault"] in [
        r.split()[:3] for r in failed.out.split("\n")
    ]
    assert Path("p.svg").read_text().count("<polyline") == len(HOOK.scenarios)
    assert "--only" in cli("check", "c.json", "--track=systems").err


def test_check_warns_of_a_key_that_changes_nothing():
    typo = changed(
        lambda parts, _: parts[0].update(label="Once", behavior={"mode": "retry", "attemps": 1})
    )
    warned = cli("check", save("c.json", typo), "--track=systems", "--only=refund-hook").err
    assert warned == 'warning: once: "attemps" is ignored; did you mean attempts?\n'


def test_a_lab_brings_its_own_problem():
    own = TRACK.to_json(HOOK)
    assert cli("tasks", "--track=systems", "--validate", "--tasks", save("p.json", own)).status == 0
    own["scenarios"][1]["stage"] = "ledgr"
    assert "did you mean ledger" in cli("--track=systems", "--tasks", save("p.json", own)).err


def test_a_behaviour_that_does_nothing_lifts_no_score_from_edition_2():
    idle = changed(
        lambda parts, _: [p["behavior"].update(attempts=1) for p in parts if "retry" in p["id"]]
    )
    designs = without(HOOK.reference, "retry"), idle
    missing, present = (grade_canvas(TRACK.find("e2:refund-hook"), design) for design in designs)
    assert "missing-behavior" in set(missing.categories) - set(present.categories)
    assert missing.score == present.score > grade_canvas(HOOK, designs[0]).score
