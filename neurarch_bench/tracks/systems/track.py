"""The systems track, as the runner sees it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...common.chat import Message
from ...common.editions import FIRST, NEWEST, bare_id, edition_of
from ...common.exhibits import Exhibit
from ...common.rows import Row
from ...common.table import Table
from ..base import Grade, Json, Split, Track
from ..corrections import ANSWER_BEFORE_THOUGHT, THOUGHT_AS_ANSWER
from ..files import read_task_file
from . import measures, prompt
from .catalogue import (
    ADDRESS,
    HARD,
    Variants,
    chosen_classes,
    curated_problems,
    hard_problems,
    variant,
)
from .exhibits import ABOUT, exhibits
from .grading import grade_reply, simulated_score
from .policies import POLICIES
from .problem import SystemProblem, parse_problem


class SystemsTrack(Track[SystemProblem]):
    """A contender designs a system, and a simulator tests it under stress."""

    name = "systems"
    corrections = (THOUGHT_AS_ANSWER, ANSWER_BEFORE_THOUGHT)
    curated_tiers = (HARD,)
    about = ABOUT
    most_listed = 50  # each is simulated as it is made

    def select(self, split: Split) -> Sequence[SystemProblem]:
        if split.tasks_file:
            return self._as_asked(read_task_file(split.tasks_file, parse_problem), split)
        if split.only:  # by address, since to make the others takes seconds each
            return list(map(self.find, split.only))
        if split.generate:
            return Variants(split)
        return self._as_asked(hard_problems() if split.tiers else curated_problems(), split)

    def families(self, split: Split) -> list[str]:
        return chosen_classes(split)

    def find(self, task_id: str) -> SystemProblem:
        if found := ADDRESS.fullmatch(bare_id(task_id)):
            return variant(found[1], found[2], int(found[3]), edition_of(task_id))
        hard = [] if edition_of(task_id) == FIRST else hard_problems()
        return self._find_among([*curated_problems(), *hard], task_id)

    def with_id(self, task: SystemProblem, task_id: str) -> SystemProblem:
        return task.changed(id=task_id)

    def messages(self, task: SystemProblem) -> list[Message]:
        return prompt.messages(task)

    def grade(self, task: SystemProblem, reply: str, previous: Grade | None = None) -> Grade:
        return grade_reply(task, reply)

    def feedback(self, task: SystemProblem, grade: Grade) -> str:
        return prompt.feedback(task, grade)

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[SystemProblem, int], str]]:
        return POLICIES

    def standing(self, task: SystemProblem, grade: Grade) -> float:
        return simulated_score(task, grade.state) if grade.state else grade.score

    def must_fail(self, edition: int = NEWEST) -> list[str]:
        return ["noop", "chain", "max-units"]

    def slip(self, task: SystemProblem) -> tuple[str, str] | None:
        if not task.reference:
            return None
        return POLICIES["chain"](task, 0), json.dumps(task.reference)

    def exhibits(self, task: SystemProblem, grade: Grade) -> list[Exhibit]:
        return exhibits(task, grade.state) if grade.state else []

    def measure(self, rows: Sequence[Row]) -> Json:
        return measures.measure(rows)

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        return measures.tables(measured)

    def to_json(self, task: SystemProblem) -> Json:
        return task.to_json() | {"reference": task.reference}

    def from_json(self, raw: Any, place: str) -> SystemProblem:
        return parse_problem(raw, place)


PROMPTS = {"full": SystemsTrack()}
