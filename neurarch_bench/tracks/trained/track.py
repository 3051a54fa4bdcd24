"""The trained track, as the runner sees it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from ...common.chat import Message
from ...common.editions import FIRST, NEWEST, bare_id, edition_of, id_in_edition
from ...common.errors import BenchError
from ...common.exhibits import About, Exhibit
from ...common.rows import Row, TurnRecord
from ...common.sequences import group_by
from ...common.table import Cell, Table
from ...common.text import quote
from ...interop.diagrams import graph_diagram
from ...verifier import verify
from ..base import Grade, Headline, Json, Notebook, Split, Track
from ..files import read_task_file
from . import prompt
from .catalogue import ADDRESS, GeneratedProblems, chosen_kinds, curated_tasks, generated_task
from .grading import (
    Attempt,
    disagreements,
    grade_by_training,
    grade_design,
    screen_reply,
    train_design,
)
from .plot import plot
from .policies import policies
from .recipe import FIRST_FREE_SEED
from .scoring import Losses
from .task import TrainedTask, parse_task
from .trainer import Trainer, require_trainer

_TOO_EARLY = "the trained track begins in edition 2"


class TrainedTrack(Track[TrainedTask]):
    """A contender designs a small network, which is trained and scored by its test loss."""

    name = "trained"
    about = About(
        asks="Design a small network for a data set, within budgets on its size and cost.",
        graded="The design is really trained, on three seeds, and is ranked by what it learns. "
        "It passes if it comes within 4 points of the best design that a search found.",
        score="The score runs from 0 to 100. Each 50 points is a tenfold cut in the test loss "
        "above the data's floor, from that of a plain starting network.",
        page="trained.md",
        failure_kinds={
            "learns-less": "It learned clearly less than the best design that a search found.",
            "diverged": "Its loss diverged in training.",
            "nothing-to-train": "It has no parameter.",
            "does-not-run": "PyTorch could not run the graph.",
            "action-error": "An edit could not be applied.",
            "over-budget": "It is over a budget on its size or cost.",
            "wrong-input": "An input is not the one that the data has.",
            "wrong-output": "The output has another shape than the data's targets.",
        },
    )
    headline = Headline("score", lambda row: row["score"] or 0)
    tool = prompt.TOOL
    secret_keys = ("ruleSeed",)
    ends_at_pass = False  # that would tell of the test rows, and cap the score
    slow = True
    most_listed = 200  # the rule of each is drawn, and run on some rows

    def __init__(self, notebook: Notebook | None = None) -> None:
        self.trainer = Trainer(notebook)

    def with_notebook(self, notebook: Notebook) -> TrainedTrack:
        return TrainedTrack(notebook)

    def require_extras(self) -> None:
        require_trainer()

    def select(self, split: Split) -> Sequence[TrainedTask]:
        if split.tasks_file:
            return self._as_asked(read_task_file(split.tasks_file, parse_task), split)
        if split.only:
            return list(map(self.find, split.only))
        if split.edition == FIRST:
            raise BenchError(_TOO_EARLY)
        if split.generate:
            return GeneratedProblems(split)
        return self._as_asked(curated_tasks(), split)

    def families(self, split: Split) -> list[str]:
        return chosen_kinds(split)

    def find(self, task_id: str) -> TrainedTask:
        if edition_of(task_id) == FIRST:
            raise BenchError(f"{_TOO_EARLY}; write {quote(id_in_edition(task_id, NEWEST))}")
        if found := ADDRESS.fullmatch(bare_id(task_id)):
            return generated_task(found[1], found[2], int(found[3]), edition_of(task_id))
        return self._find_among(curated_tasks(), task_id)

    def with_id(self, task: TrainedTask, task_id: str) -> TrainedTask:
        return task._replace(id=task_id)

    def messages(self, task: TrainedTask) -> list[Message]:
        return prompt.messages(task)

    def grade(self, task: TrainedTask, reply: str, previous: Grade | None = None) -> Grade:
        return grade_by_training(self.trainer, task, screen_reply(task, reply), previous)

    def regrade(self, task: TrainedTask, reply: str, previous: Grade | None, facts: Json) -> Grade:
        stored = partial(Losses.from_json, facts)
        return grade_design(task, screen_reply(task, reply), stored, previous)

    def measure_again(self, task: TrainedTask, reply: str, facts: Json) -> list[str]:
        design = screen_reply(task, reply)
        if design.failures:
            return []
        stored = Losses.from_json(facts)
        fresh = train_design(self.trainer, task, design)
        if not task.reference:  # the task is as a result file holds it
            fresh = fresh._replace(reference=stored.reference)
        return list(disagreements(stored, fresh, task.problem.floor))

    def best_try(self, tries: Sequence[TurnRecord]) -> TurnRecord:
        def validation_loss(record: TurnRecord) -> float:
            facts = record.get("facts")
            return Losses.from_json(facts).validation_loss(facts["floor"]) if facts else math.inf

        return min(tries, key=validation_loss)

    def feedback(self, task: TrainedTask, grade: Grade) -> str:
        attempt: Attempt = grade.state
        runs = attempt.losses.runs if attempt.losses else ()
        return prompt.feedback(task.problem, attempt.design, runs)

    def use_tool(self, task: TrainedTask, arguments: str, previous: Grade | None) -> str:
        design = screen_reply(task, arguments)
        jobs = [] if design.failures else design.jobs(task, [FIRST_FREE_SEED])
        return prompt.experiment(task.problem, design, self.trainer.train(jobs))

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[TrainedTask, int], str]]:
        return policies(self.trainer, sample)

    def must_fail(self, edition: int = NEWEST) -> list[str]:
        return ["noop", "stock-mlp"]

    def describe_grade(self, grade: Grade) -> Json:
        report = grade.state.design.report
        return {"params": report.params if report is not None else None, "losses": grade.facts}

    def exhibits(self, task: TrainedTask, grade: Grade) -> list[Exhibit]:
        attempt: Attempt = grade.state
        if attempt.design.report is None:
            return [self.task_exhibits(task)[0]._replace(note="No plan could be read.")]
        shown = [Exhibit("The graph", diagram=graph_diagram(attempt.design.report))]
        if attempt.losses:
            shown.insert(0, Exhibit("Its training", svg=plot(attempt.losses, task.problem.floor)))
        return shown

    def task_exhibits(self, task: TrainedTask) -> list[Exhibit]:
        return [Exhibit("The starting graph", diagram=graph_diagram(verify(task.start)))]

    def measure(self, rows: Sequence[Row]) -> Json:
        by_kind = group_by(rows, lambda row: row["family"])
        means = {kind: fmean(map(self.headline.of_row, group)) for kind, group in by_kind.items()}
        return {"scoreByKind": {kind: round(mean, 1) for kind, mean in means.items()}}

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        kinds = list(
            dict.fromkeys(kind for _, figures in measured for kind in figures["scoreByKind"])
        )
        lines: list[list[Cell]] = [
            [name, *map(figures["scoreByKind"].get, kinds)] for name, figures in measured
        ]
        return [Table("Mean score by kind of problem", ["contender", *kinds], lines)]

    def to_json(self, task: TrainedTask) -> Json:
        return task.to_json()

    def from_json(self, raw: Any, place: str) -> TrainedTask:
        return parse_task(raw, place)


PROMPTS = {"full": TrainedTrack()}
