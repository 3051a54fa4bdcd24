import json
import re

import pytest
from support.api_server import Said
from support.helpers import cli, load, save

from neurarch_bench.tracks.intuition import prompt
from neurarch_bench.tracks.intuition.bank import shipped_bank
from neurarch_bench.tracks.intuition.loop import Course, run_loop
from neurarch_bench.tracks.intuition.propositions import RuleBook, read_shares

LEARNING, TEST = (shipped_bank().of_set(name) for name in ("learning", "test"))
ANSWERS = {prompt.messages(q)[1].content: (n, q.answer) for n, q in enumerate(LEARNING + TEST[:40])}


def solver(system, user):
    """Leans on one rule, and is right exactly if that rule is useful. One new rule in five is."""
    number, answer = ANSWERS[user]
    shown = re.findall(r"^P(\d+): (\w+)", system, re.M)
    if "CITE" in system and (not shown or number % 3 == 0):
        quality = "useful" if number % 5 == 0 else "useless"
        citation = f"NEW: 1 {quality} idea {number}"
    else:
        rule, quality = shown[number % len(shown)] if shown else (0, "useless")
        citation = f"CITE: P{rule} 1"
    return f"{citation}\nANSWER: {'ABC'[(answer + (quality != 'useful')) % 3]}"


def test_useful_propositions_rise():
    def solve(requests):
        return [solver(*(message.content for message in messages)) for _, messages in requests]

    def merge(requests):
        assert "Recipe" not in requests[0][1][1].content
        return ["nonsense"]

    course = Course([LEARNING[n * 50 :][:50] for n in range(8)], TEST[:40])
    first, *_, last, control = run_loop(solve, merge, course)

    def useful_shown(snapshot):
        texts = {entry["number"]: entry["text"] for entry in snapshot["propositions"]}
        return sum(texts[number].startswith("useful") for number in snapshot["shown"])

    assert len(last["shown"]) == 20 and len(last["propositions"]) > 100
    assert useful_shown(last) >= 18 and useful_shown(control) <= 12
    right = [snapshot["heldOut"].count("1") for snapshot in (first, control, last)]
    assert right[0] == 0 and right[1] < right[2] >= 36


def test_shares_are_normalised_or_void():
    assert read_shares("CITE: P1 3\n- NEW: 1.0 Go  deep.\nANSWER: A", {1}) == {
        1: 0.75,
        "Go deep.": 0.25,
    }
    too_many = "\n".join(f"CITE: P{n} 0.2" for n in range(1, 6))
    void = ["CITE: P9 1", "CITE: P1 0", "CITE: P1 1\nCITE: P1 1", "NEW: 1 a\nNEW: 1 b", too_many]
    for reply in [*void, "NEW: 1 " + "x" * 301]:
        assert read_shares(reply, {1, 2, 3, 4, 5}) == {}


def book_of(*records):
    book = RuleBook()
    for number, (successes, failures) in enumerate(records):
        book.credit({f"rule {number}": successes}, True)
        book.credit({f"Rule {number}": failures}, False)
    return book


def test_selection_is_by_puct_with_ties_to_the_older():
    # N = 25 and M = 4: 13/22 + 5/84 = 0.65, 1/3 + 5/8 = 0.96, and twice 2/4 + 5/12 = 0.92.
    assert [entry.number for entry in book_of((12, 8), (0, 1), (1, 1), (1, 1)).shown()] == [
        2,
        3,
        4,
        1,
    ]


def test_merging_adds_records_and_rewriting_halves_one():
    book = book_of((4, 2), (1, 1), (6, 6))
    changes = [{"ids": ["P2", "P1"], "text": "both"}, {"ids": ["P3"], "text": "if small"}]
    assert book.revise(json.dumps({"changes": changes}))
    assert list(book.entries.values()) == [(1, "both", 5, 3), (3, "if small", 3, 3)]


@pytest.mark.parametrize(
    "bad", [{"ids": ["P7"], "text": "x"}, {"ids": ["P1"], "text": "x"}, {"ids": ["P2"]}, 3]
)
def test_an_invalid_merge_changes_nothing(bad):
    book = book_of((4, 2), (1, 1))
    before = dict(book.entries)
    assert not book.revise(json.dumps({"changes": [{"ids": ["P1"], "text": "fine"}, bad]}))
    assert book.entries == before


def test_the_loop_resumes_and_is_replayed_from_its_replies(server):
    def answer(request):
        system, user = (turn["content"] for turn in request.turns)
        return Said(solver(system, user) if user in ANSWERS else '{"changes": []}')

    server.answer = answer
    sizes = "--epochs=2", "--per-epoch=6", "--held-out=4"
    flags = "--providers=grok", *sizes, "--retries=0", "--out=l.json"
    assert cli("learn", *flags, "--dry-run").out == "at most 44 calls\n"
    server.fault = lambda request: "500" if len(server.requests) > 15 else None
    assert cli("learn", *flags).status == 3
    server.fault, failed = lambda request: None, len(server.requests)
    done = cli("learn", *flags, "--resume")
    assert done.status == 0 and "over shuffled" in done.out
    assert len(server.requests) - failed <= 44 - 11
    assert cli("reproduce", "l.json").status == 0
    record = load("l.json")
    record["snapshots"][1]["propositions"][0]["successes"] += 1
    assert "successes" in cli("reproduce", save("l.json", record)).out
