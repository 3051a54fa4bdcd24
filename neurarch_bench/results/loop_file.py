"""The file of a proposition loop: its questions, every reply, and what followed from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common import values
from ..common.digest import digest
from ..common.errors import BenchError
from ..tracks.intuition.loop import Ask, Course, Request, run_loop
from ..tracks.intuition.questions import parse_question, reading
from .reproduce import Reproduction, differences

LOOP_VERSION = 1


def record_loop(solve: Ask, merge: Ask, course: Course) -> dict[str, Any]:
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
        "promptHash": digest(prompts),
        "snapshots": snapshots,
        "replies": replies,
        "epochs": [[question.to_json() for question in epoch] for epoch in course.epochs],
        "heldOut": [question.to_json() for question in course.held_out],
    }


def reproduce_loop(raw: dict[str, Any], place: str) -> Reproduction:
    with reading(place):
        if values.size(raw["loopVersion"]) > LOOP_VERSION:
            raise BenchError(f"{place} is a loop of a later release; upgrade neurarch-bench")
        questions = values.list_of(lambda entry: parse_question(entry, place), most=10**6)
        course = Course(values.list_of(questions)(raw["epochs"]), questions(raw["heldOut"]))
        stored = {name: values.text(text) for name, text in raw["replies"]}

    def replay(requests: Sequence[Request]) -> list[str]:
        return [stored[name] for name, _ in requests]

    try:
        derived = record_loop(replay, replay, course)
    except KeyError as name:
        return Reproduction([f"the reply to {name} is missing"], [])
    return Reproduction(list(differences({k: raw.get(k) for k in derived}, derived, "loop:")), [])
