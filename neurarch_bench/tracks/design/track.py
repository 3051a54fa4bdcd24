"""The design track, as the runner sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...common.chat import Message
from ...common.errors import BenchError
from ...common.text import unknown
from ..base import Grade, Split, Track, require_ids
from . import prompt
from .grading import RUBRIC_VERSION, grade_reply
from .policies import POLICIES
from .task import Task, parse_task
from .task_files import curated_tasks, read_tasks


class DesignTrack(Track[Task]):
    name = "design"
    rubric_version = RUBRIC_VERSION
    tool = prompt.TOOL

    def __init__(self, short: bool) -> None:
        self._short = short

    def select(self, split: Split) -> Sequence[Task]:
        if split.tasks_file:
            return self._with_ids(read_tasks(split.tasks_file), split.only)
        if split.generate is None:
            return list(map(self.find, split.only)) or curated_tasks()
        from .generator import Generated

        tasks = Generated(split)
        if split.only:
            require_ids(split.only, dict.fromkeys(tasks.ids()))
        return list(map(self.find, split.only)) or tasks

    def families(self, split: Split) -> list[str]:
        from .generator import choose_families

        return [family.name for family in choose_families(split)]

    def load_plugin(self, path: str) -> list[str]:
        from .plugins import load_file

        return load_file(path)

    def find(self, task_id: str) -> Task:
        if "/" in task_id:
            from .generator import Address

            if address := Address.parse(task_id):
                return address.task()
        by_id = {task.id: task for task in curated_tasks()}
        if task_id not in by_id:
            raise BenchError(f"on the design track, {unknown('task id', task_id, by_id)}")
        return by_id[task_id]

    def messages(self, task: Task) -> list[Message]:
        if not self._short:
            return prompt.messages(task)
        from .vocabulary import vocabulary_for

        return prompt.messages(task, vocabulary_for(task))

    def grade(self, task: Task, reply: str, previous: Grade | None = None) -> Grade:
        return grade_reply(task, reply, previous.state.graph if previous else task.start)

    def feedback(self, task: Task, grade: Grade) -> str:
        return prompt.feedback(grade)

    def use_tool(self, task: Task, arguments: str, previous: Grade | None) -> str:
        return prompt.tool_answer(self.grade(task, arguments, previous))

    def draw(self, task: Task, grade: Grade) -> list[str]:
        from ...interop.svg import draw

        return [] if grade.state.report is None else [draw(grade.state.report)]

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[Task, int], str]]:
        return POLICIES

    def slip(self, task: Task) -> tuple[str, str] | None:
        from .slips import slip

        return slip(task)

    def to_json(self, task: Task) -> dict[str, Any]:
        return task.to_json()

    def from_json(self, raw: Any, place: str) -> Task:
        return parse_task(raw, place)


PROMPTS = {"full": DesignTrack(short=False), "short": DesignTrack(short=True)}
