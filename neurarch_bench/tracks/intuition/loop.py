"""The proposition loop. It is a pure function of the replies, so it can be played again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...common.chat import Message
from ...common.rng import Rng
from ..base import Json
from . import prompt
from .propositions import LONGEST, MOST_CITED, Proposition, RuleBook, read_shares
from .questions import Question

LEARNED, CONTROL = "learned", "shuffled"

_CITE = f"""\
Just before the answer line, say which rules you relied on, each with its share of the credit:
CITE: P<number> <share>
NEW: <share> <a general rule of your own, of at most {LONGEST} characters>
Give at most {MOST_CITED} such lines, and at most one NEW. The shares should add up to 1."""

_MERGE = f"""\
You tidy a list of rules for predicting which training recipe gets the lowest test loss. Each rule \
is shown with the credit that it earned in right and in wrong answers.

Reply with {{"changes": [{{"ids": ["P3", "P8"], "text": "..."}}]}}. A change with several ids \
merges rules that say the same thing, and adds up their records. A change with one id rewrites a \
rule with a mixed record so that it says when it holds, and halves its record. Use an id at most \
once, and at most {LONGEST} characters for a text. Rules that you leave out stay as they are."""

Request = tuple[str, list[Message]]  # a name that is unique in the loop, and what to send
Ask = Callable[[Sequence[Request]], list[str]]


class Course(NamedTuple):
    """The questions of each epoch, and those that are held out to test on."""

    epochs: Sequence[Sequence[Question]]
    held_out: Sequence[Question]

    def calls(self) -> int:
        """Return the most model calls that the loop can make."""
        learning = sum(len(epoch) + 1 for epoch in self.epochs)
        return 2 * learning + (len(self.epochs) + 2) * len(self.held_out)


def _listing(shown: Sequence[Proposition]) -> str:
    lines = "\n".join(f"P{entry.number}: {entry.text}" for entry in shown)
    return f"These rules come from earlier questions. Any may be wrong.\n{lines}" if shown else ""


def _answer(
    ask: Ask, stage: str, questions: Sequence[Question], more: str
) -> list[tuple[str, bool]]:
    """Ask the questions, and return each reply with whether it is right."""
    replies = ask([(f"{stage}/{q.id}", prompt.messages(q, more=more)) for q in questions])
    return [
        (reply, prompt.read_answer(reply, len(question.choices)) == question.answer)
        for reply, question in zip(replies, questions)
    ]


def _learn(solve: Ask, merge: Ask, course: Course, arm: str) -> Iterator[tuple[RuleBook, Json]]:
    """Yield the rule book after each epoch, with that epoch's counts."""
    rule_book = RuleBook()
    for epoch, questions in enumerate(course.epochs, 1):
        shown = rule_book.shown()
        stage = f"{arm}/{epoch}"
        answers = _answer(solve, stage, questions, f"{_listing(shown)}\n\n{_CITE}".strip())
        rewards = [right for _, right in answers]
        if arm == CONTROL:
            rewards = Rng(stage).sample(rewards, len(rewards))
        cited = [read_shares(reply, {entry.number for entry in shown}) for reply, _ in answers]
        for shares, right in zip(cited, rewards):
            rule_book.credit(shares, right)
        record = "\n".join(
            f"P{e.number} (right {e.successes:.1f}, wrong {e.failures:.1f}): {e.text}"
            for e in rule_book.entries.values()
        )
        request = f"{stage}/merge", [Message("system", _MERGE), Message("user", record)]
        merged = bool(record) and rule_book.revise(merge([request])[0])
        yield rule_book, {"right": sum(rewards), "cited": sum(map(bool, cited)), "merged": merged}


def run_loop(solve: Ask, merge: Ask, course: Course) -> list[Json]:
    """Return the snapshots: the empty list, each epoch's, and last that of shuffled rewards."""

    def snapshot(arm: str, epoch: int, rule_book: RuleBook, learning: Json | None) -> Json:
        shown = rule_book.shown()
        answers = _answer(solve, f"{arm}/{epoch}/held-out", course.held_out, _listing(shown))
        return {
            "arm": arm,
            "epoch": epoch,
            "learning": learning,
            "heldOut": "".join(str(int(right)) for _, right in answers),
            "shown": [entry.number for entry in shown],
            "propositions": [entry._asdict() for entry in rule_book.entries.values()],
        }

    snapshots = [snapshot(LEARNED, 0, RuleBook(), None)]
    for epoch, state in enumerate(_learn(solve, merge, course, LEARNED), 1):
        snapshots.append(snapshot(LEARNED, epoch, *state))
    *_, last = _learn(solve, merge, course, CONTROL)
    return [*snapshots, snapshot(CONTROL, len(course.epochs), *last)]
