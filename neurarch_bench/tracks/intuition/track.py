"""The intuition track, as the runner sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any

from ...common.chat import Message
from ...common.differences import Reproduction
from ...common.editions import NEWEST, bare_id
from ...common.errors import BenchError
from ...common.exhibits import About, Exhibit
from ...common.rows import Row
from ...common.table import Table
from ...common.text import unknown
from ..base import UNREADABLE, Failure, Grade, Json, Split, Track
from ..corrections import ANSWER_BEFORE_THOUGHT, THOUGHT_AS_ANSWER
from . import measures, prompt
from .bank import DEMONSTRATIONS, LEARNING, SETS, TEST, Bank, read_bank, shipped_bank
from .policies import policies
from .questions import LETTERS, Question, parse_question
from .recipes import KINDS

ROTATIONS = "rotations"  # the test set, with each recipe under each letter


def _questions(bank: Bank, name: str) -> list[Question]:
    if name not in (*SETS, ROTATIONS):
        raise BenchError(unknown("set of questions", name, (*SETS, ROTATIONS)))
    if name != ROTATIONS:
        return bank.of_set(name)
    return [
        question.rotated(steps)._replace(id=f"{question.id.replace(TEST, ROTATIONS)}r{steps}")
        for question in bank.of_set(TEST)
        for steps in range(len(question.choices))
    ]


def _everything(bank: Bank) -> list[Question]:
    return [*bank.questions, *_questions(bank, ROTATIONS)]


@cache
def _shipped_by_id() -> dict[str, Question]:
    return {question.id: question for question in _everything(shipped_bank())}


class IntuitionTrack(Track[Question]):
    """A contender picks the recipe that will reach the lowest test loss."""

    name = "intuition"
    corrections = (THOUGHT_AS_ANSWER, ANSWER_BEFORE_THOUGHT)
    about = About(
        asks="Read a data set and three training recipes as PyTorch source, and pick the one "
        "that will reach the lowest test loss.",
        graded="Every recipe was really trained on 20 seeds, and only clear winners are asked "
        "about. Guessing gets one in three.",
        score="A right answer scores 100, and any other 0.",
        page="intuition.md",
        failure_kinds={"wrong-choice": "Another recipe reached a lower test loss."},
    )
    generates = False
    training_tiers = (LEARNING,)
    one_turn = True
    answer_key = "answer"

    def __init__(self, examples: int = 0) -> None:
        self._examples = examples

    def select(self, split: Split) -> Sequence[Question]:
        bank = read_bank(split.tasks_file) if split.tasks_file else shipped_bank()
        for kind in split.families:
            if kind not in KINDS:
                raise BenchError(unknown("kind of question", kind, KINDS))
        if split.only and not split.tiers:
            questions = _everything(bank)
        else:
            names = sorted(split.tiers) or [TEST]
            questions = [question for name in names for question in _questions(bank, name)]
        kinds = split.families or KINDS
        questions = [question for question in questions if question.family in kinds]
        if not questions:
            raise BenchError("this bank has no such questions; mint them with --sets")
        return self._as_asked(questions, split)

    def find(self, task_id: str) -> Question:
        question = _shipped_by_id().get(bare_id(task_id))
        if question is None:
            raise BenchError(unknown("task id", task_id, _shipped_by_id()))
        return self.with_id(question, task_id)

    def with_id(self, task: Question, task_id: str) -> Question:
        return task._replace(id=task_id)

    def messages(self, task: Question) -> list[Message]:
        pool = shipped_bank().of_set(DEMONSTRATIONS) if self._examples else []
        return prompt.messages(task, [q for q in pool if q.setup != task.setup][: self._examples])

    def grade(self, task: Question, reply: str, previous: Grade | None = None) -> Grade:
        picked = prompt.read_answer(reply, len(task.choices))
        letter = None if picked is None else LETTERS[picked]
        facts: Json = {"dataset": task.setup.key, "choices": len(task.choices), "picked": letter}
        if task.flips is not None:
            facts["flips"] = task.flips
        if picked == task.answer:
            return Grade(100, (), None, facts)
        if letter:
            return Grade(0, (Failure("wrong-choice", f"{letter} is not the best."),), None, facts)
        failure = Failure(UNREADABLE, "No line has the form ANSWER: <letter>.")
        return Grade(0, (failure,), None, facts)

    def feedback(self, task: Question, grade: Grade) -> str:
        return grade.failures[0].message

    def exhibits(self, task: Question, grade: Grade) -> list[Exhibit]:
        picked = (grade.facts or {})["picked"]
        rows = []
        for index, (letter, recipe) in enumerate(zip(LETTERS, task.choices)):
            roles = ["the best"] if index == task.answer else []
            if letter == picked:
                roles.append("picked")
            losses = shipped_bank().losses.get((task.setup, recipe))
            spread = f"{min(losses):.3g} to {max(losses):.3g}" if losses else None
            mean = f"{fmean(losses):.3g}" if losses else None
            what = f"{recipe.summary(task.setup)} {recipe.optimizer.source()}"
            rows.append([letter, ", ".join(roles), mean, spread, what])
        header = ["recipe", "is", "mean test loss", "over 20 seeds", "model and optimizer"]
        note = "" if rows[task.answer][2] else "Its losses are in the bank that it came from."
        return [Exhibit("The recipes, as they trained", table=Table("", header, rows, note))]

    def policies(self, sample: int = 0) -> Mapping[str, Callable[[Question, int], str]]:
        return policies(sample)

    def reproduce_file(self, raw: Json, place: str) -> Reproduction:
        from .loop_file import reproduce_loop

        return reproduce_loop(raw, place)

    def must_fail(self, edition: int = NEWEST) -> list[str]:
        return ["noop"]

    def measure(self, rows: Sequence[Row]) -> Json:
        return measures.measure(rows)

    def tables(self, measured: Sequence[tuple[str, Json]]) -> list[Table]:
        return measures.tables(measured)

    def to_json(self, task: Question) -> Json:
        return task.to_json()

    def from_json(self, raw: Any, place: str) -> Question:
        return parse_question(raw, place)


PROMPTS = {"full": IntuitionTrack(), "3-shot": IntuitionTrack(3), "9-shot": IntuitionTrack(9)}
