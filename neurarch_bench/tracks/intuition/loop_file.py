"""The file of a proposition loop: its questions, every reply, and what followed from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...common import values
from ...common.differences import Reproduction, differences
from ...common.digest import digest
from ...common.errors import BenchError
from ...common.text import clip
from ..corrections import ANSWER_BEFORE_THOUGHT, as_rubric_1_read
from .loop import Ask, Course, Request, run_loop
from .questions import parse_question, reading

RUBRIC_VERSION = ANSWER_BEFORE_THOUGHT.rubric
LOOP_VERSION = 1


def record_loop(solve: Ask, merge: Ask, course: Course) -> dict[str, Any]:
    """Run the loop, and return all that is needed to play it again."""
    replies: list[list[str]] = []
    prompts: list[str] = []

    def recorded(ask: Ask) -> Ask:
        def ask_and_keep(requests: Sequence[Request]) -> list[str]:
            texts = ask(requests)
            replies.extend([name, text] for (name, _), text in zip(requests, texts))
            prompts.append(digest(requests))
            return texts

        return ask_and_keep

    snapshots = run_loop(recorded(solve), recorded(merge), course)
    return {
        "rubricVersion": RUBRIC_VERSION,
        "promptHash": digest(prompts),
        "snapshots": snapshots,
        "replies": replies,
        "epochs": [[question.to_json() for question in epoch] for epoch in course.epochs],
        "heldOut": [question.to_json() for question in course.held_out],
    }


def stored_replies(raw: Any) -> list[str] | None:
    """Return the replies of a loop's file, or None if `raw` is not a whole one."""
    try:
        return [values.text(text) for _, text in raw["replies"]]
    except (LookupError, TypeError, ValueError):
        return None


def reproduce_loop(raw: dict[str, Any], place: str) -> Reproduction:
    """Play a loop again from its stored replies, and say where the file differs."""
    with reading(place):
        if values.size(raw["loopVersion"]) > LOOP_VERSION:
            raise BenchError(f"{place} is a loop of a later release; upgrade neurarch-bench")
        questions = values.list_of(lambda entry: parse_question(entry, place), most=10**6)
        course = Course(values.list_of(questions)(raw["epochs"]), questions(raw["heldOut"]))
        stored = {name: values.text(text) for name, text in raw["replies"]}
        rubric = values.size(raw.get("rubricVersion", 1))
    if rubric > RUBRIC_VERSION:
        raise BenchError(f"{place} has rubric version {rubric}, which no release so far has had")
    notes = []
    if rubric < ANSWER_BEFORE_THOUGHT.rubric:
        # Each prompt followed from how the replies before it were read, so that reading stands.
        misread = [n for n, text in stored.items() if ANSWER_BEFORE_THOUGHT.applies(None, [text])]
        stored |= {name: as_rubric_1_read(stored[name]) for name in misread}
        if misread:
            where = f"{len(misread):,} replies, such as {clip(str(misread[0]))}"
            notes.append(f"it is played as it ran: in {where}, {ANSWER_BEFORE_THOUGHT.reason}")

    def replay(requests: Sequence[Request]) -> list[str]:
        return [stored[name] for name, _ in requests]

    try:
        derived = record_loop(replay, replay, course)
    except KeyError as name:
        return Reproduction([f"the reply to {name} is missing"], notes, [])
    derived["replies"] = [name for name, _ in derived["replies"]]
    del derived["rubricVersion"]
    recorded = {key: raw.get(key) for key in derived} | {"replies": [n for n, _ in raw["replies"]]}
    return Reproduction(list(differences(recorded, derived, "loop:")), notes, [])
