"""The systems track, as the runner sees it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...common.chat import Message
from ...common.table import Table
from ..base import Grade, Json, Split, Track
from ..files import read_task_file
from . import measures, prompt
from .catalogue import ADDRESS, Variants, chosen_classes, curated_problems, variant
from .grading import grade_reply, simulated_score
from .plot import plot
from .policies import POLICIES
from .problem import Problem, parse_problem


class SystemsTrack(Track[Problem]):
    name = "systems"
    most_listed = 50  # each is simulated as it is made

    def select(self, split: Split) -> Sequence[Problem]:
        if split.tasks_file:
            return self._with_ids(read_task_file(split.tasks_file, parse_problem), split.only)
        if split.only:  # by address, since to make the others takes seconds each
            return list(map(self.find, split.only))
        return Variants(split) if split.generate else curated_problems()

    def families(self, split: Split) -> list[str]:
        return chosen_classes(split)

    def find(self, task_id: str) -> Problem:
        if found := ADDRESS.fullmatch(task_id):
            return variant(found[1], found[2], int(found[3]))
        return self._with_ids(curated_problems(), [task_id])[0]

    def messages(self, task: Problem) -> list[Message]:
        return prompt.messages(task)

    def grade(self, task: Problem, reply: str, previous: Grade | None = None) -> Grade:
        return grade_reply(task, reply)

    def feedback(self, task: Problem, grade: Grade) -> str:
        return prompt.feedback(task, grade)

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[Problem, int], str]]:
        return POLICIES

    def merit(self, task: Problem, grade: Grade) -> int:
        return simulated_score(task, grade.state) if grade.state else grade.score

    def must_fail(self) -> list[str]:
        return ["noop", "chain", "max-units"]

    def slip(self, task: Problem) -> tuple[str, str] | None:
        return (POLICIES["chain"](task, 0), json.dumps(task.reference)) if task.reference else None

    def draw(self, task: Problem, grade: Grade) -> list[str]:
        return [plot(grade.state.metrics)] if grade.state else []

    def measure(self, rows: Sequence[Json]) -> Json:
        return measures.measure(rows)

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        return measures.tables(measured)

    def to_json(self, task: Problem) -> Json:
        return task.to_json() | {"reference": task.reference}

    def from_json(self, raw: Any, place: str) -> Problem:
        return parse_problem(raw, place)


PROMPTS = {"full": SystemsTrack()}
