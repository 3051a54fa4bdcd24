"""The design track, as the runner sees it.

Families, cheats and drawings are imported where they are used. The curated run needs none of them,
and together they would slow it by a third.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...common.chat import Message
from ...common.editions import FIRST, NEWEST, bare_id, edition_of, id_in_edition
from ...common.errors import BenchError
from ...common.exhibits import Exhibit
from ...common.text import unknown
from ..base import FEEDBACK_LEVELS, MEND, PLACE, Grade, Json, Split, Track, require_ids
from ..corrections import THOUGHT_AS_ANSWER, Correction
from . import feedback, prompt
from .about import ABOUT
from .grading import BLOCKED, FORBIDDEN, NOT_APPLIED, TurnState, grade_reply
from .policies import POLICIES, Policy
from .progress import Standing, progress, standing
from .task import Task, parse_stored_task
from .task_files import as_constraints, curated_tasks, read_tasks
from .working import built_in_task, custom_task

_VOID_TASK = Correction(2, "its task cannot be solved", lambda task, _: bool(task.why_void()))


class DesignTrack(Track[Task]):
    """The design track, with either the full or the short system prompt."""

    name = "design"
    corrections = (_VOID_TASK, THOUGHT_AS_ANSWER)
    about = ABOUT
    makes_tasks_quickly = True
    tool = prompt.TOOL

    def __init__(self, short: bool, feedback_level: str | None = None) -> None:
        self._short = short
        self._feedback_level = feedback_level

    def with_feedback(self, level: str | None) -> DesignTrack:
        if level is not None and level not in FEEDBACK_LEVELS:
            raise BenchError(unknown("level of feedback", level, FEEDBACK_LEVELS))
        return self if level == self._feedback_level else DesignTrack(self._short, level)

    def feedback_level(self, edition: int) -> str | None:
        if edition == FIRST:
            return None if self._feedback_level == MEND else self._feedback_level
        return self._feedback_level or PLACE

    def select(self, split: Split) -> Sequence[Task]:
        if split.tasks_file:
            return self._as_asked(read_tasks(split.tasks_file), split)
        if split.generate is None:
            return list(map(self.find, split.only)) or self._as_asked(curated_tasks(), split)
        from .generator import GeneratedTasks

        tasks = GeneratedTasks(split)
        if split.only:
            require_ids(split.only, dict.fromkeys(tasks.ids()))
        return list(map(self.find, split.only)) or tasks

    def complete_split(self, split: Split) -> Split:
        """In edition 1, levels alone imply the one tier that has them."""
        if split.tiers or split.families or not split.levels or split.edition > FIRST:
            return split
        from .generator import tiers_with_levels

        return split._replace(tiers=tiers_with_levels(split.edition))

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
        if bare_id(task_id) not in by_id:
            known = [id_in_edition(name, edition_of(task_id)) for name in by_id]
            raise BenchError(f"on the design track, {unknown('task id', task_id, known)}")
        return self.with_id(by_id[bare_id(task_id)], task_id)

    def with_id(self, task: Task, task_id: str) -> Task:
        is_curated = any(task is curated for curated in curated_tasks())
        renamed = task._replace(id=task_id)
        return built_in_task(renamed) if is_curated else custom_task(renamed)

    def why_void(self, task: Task) -> str | None:
        return task.why_void()

    def messages(self, task: Task) -> list[Message]:
        if not self._short:
            return prompt.messages(task)
        from .vocabulary import vocabulary_for

        return prompt.messages(task, vocabulary_for(task))

    def grade(self, task: Task, reply: str, previous: Grade | None = None) -> Grade:
        return grade_reply(task, reply, previous.state.graph if previous else task.start)

    def feedback(self, task: Task, grade: Grade) -> str:
        return feedback.feedback(grade, self.feedback_level(task.edition) or MEND)

    def standing(self, task: Task, grade: Grade) -> Standing | float:
        """The reward of edition 1 is frozen, and goes by the score."""
        return grade.score if task.edition == FIRST else standing(task, grade.state)

    def progress(self, idle: Any, now: Any) -> float:
        return progress(idle, now) if isinstance(idle, Standing) else super().progress(idle, now)

    def keeps_edits(self, message: str) -> bool:
        return feedback.EDITS_STAY in message

    def observation(self, grade: Grade) -> str:
        return prompt.show_graph(grade.state.graph)

    def describe_task(self, task: Task) -> Json:
        return {"spec": task.spec, "constraints": as_constraints(task)}

    def describe_grade(self, grade: Grade) -> Json:
        def messages(*categories: str) -> list[str]:
            return [failure.message for failure in grade.failures if failure.category in categories]

        state: TurnState = grade.state
        return {
            "params": state.report.params if state.report else None,
            "blockers": messages(BLOCKED),
            "applied": state.applied,
            "applyErrors": messages(NOT_APPLIED, FORBIDDEN),
        }

    def use_tool(self, task: Task, arguments: str, previous: Grade | None) -> str:
        level = self.feedback_level(task.edition) or MEND
        return feedback.tool_answer(self.grade(task, arguments, previous), level)

    def exhibits(self, task: Task, grade: Grade) -> list[Exhibit]:
        from .exhibits import exhibits

        return exhibits(task, grade)

    def task_exhibits(self, task: Task) -> list[Exhibit]:
        from .exhibits import start_exhibit

        return [start_exhibit(task)]

    def policies(self, sample: int = 0) -> Mapping[str, Policy]:
        return POLICIES

    def must_fail(self, edition: int = NEWEST) -> list[str]:
        from .gaming import STOPPED_IN_EDITION_1, STRATEGIES

        return ["noop", *(STOPPED_IN_EDITION_1 if edition == FIRST else STRATEGIES)]

    def may_decline(self, policy: str) -> bool:
        return policy.startswith("game-") and policy in POLICIES

    def slip(self, task: Task) -> tuple[str, str] | None:
        from .slips import slip

        return slip(task)

    def to_json(self, task: Task) -> dict[str, Any]:
        return task.to_json()

    def from_json(self, raw: Any, place: str) -> Task:
        return parse_stored_task(raw, place)


PROMPTS = {"full": DesignTrack(short=False), "short": DesignTrack(short=True)}
