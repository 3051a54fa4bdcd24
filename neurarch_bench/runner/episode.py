"""The one turn loop, and a contender's episode as a result row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..common.chat import Message
from ..common.errors import NoVerdict
from ..common.rows import Row, TurnRecord
from ..providers import base as providers
from ..providers.base import Entry, ProviderError, Reply
from ..tracks import base as tracks
from ..tracks.base import Failure, Grade, Json, Track
from ..tracks.replies import ends_a_thought

MAX_TURNS = 100
NO_CALLS_LEFT = "No calls are left. Give your final answer now, as text."


class Mode(NamedTuple):
    """How each task is played: its turns, samples, tool calls, control and feedback."""

    turns: int = 1
    samples: int | None = 1  # None where replies were brought in any number
    tool_calls: int = 0  # allowed in each turn
    control: bool = False
    feedback: str | None = None  # its level; None where there is none, or only that of edition 1

    def to_json(self) -> dict[str, Any]:
        raw: dict[str, Any] = {
            "turns": self.turns,
            "samples": self.samples,
            "toolCalls": self.tool_calls,
            "control": self.control,
        }
        if self.feedback:
            raw["feedback"] = self.feedback
        return raw

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Mode:
        return cls(
            raw["turns"], raw["samples"], raw["toolCalls"], raw["control"], raw.get("feedback")
        )


class Episode:
    """The turns on one task. Runs, rewards, datasets and reports all grade through this."""

    def __init__(self, track: Track[Any], task: Any, max_turns: int = MAX_TURNS) -> None:
        self.track, self.task = track, task
        self.max_turns = 1 if track.one_turn else max_turns
        self.turn = 0
        self.grade: Grade | None = None  # of the last turn, which the next one builds on

    @property
    def done(self) -> bool:
        if self.grade is None:
            return False
        return self.turn >= self.max_turns or (self.grade.passed and self.track.ends_at_pass)

    def step(self, reply: str, stop: str = providers.DONE, facts: Json | None = None) -> Grade:
        """Grade the next reply.

        `stop` is the server's word on why it ended. A stored reply comes with its `facts`.
        """
        # A chat template may have opened a thought that the reply never got to close.
        may_be_a_draft = stop == providers.CUT_OFF and not ends_a_thought(reply)
        unread = may_be_a_draft and self.track.headline is not tracks.PASS_RATE
        grade = self._grade("" if unread else reply, facts)
        if may_be_a_draft and grade.passed:
            grade = self._grade("", facts)
        if stop != providers.DONE and not grade.passed:
            grade = _with_cause(grade, stop)
        self.turn += 1
        self.grade = grade
        return grade

    def _grade(self, reply: str, facts: Json | None) -> Grade:
        if facts is None:
            return self.track.grade(self.task, reply, self.grade)
        return self.track.regrade(self.task, reply, self.grade, facts)

    def feedback(self) -> str | None:
        """Return the next user message, or None once the episode is done."""
        if self.grade is None or self.done:
            return None
        return self.track.feedback(self.task, self.grade)

    def replay(self, replies: Iterable[str]) -> Iterator[tuple[str, Grade]]:
        """Yield each stored reply with its grade, until the episode is done."""
        for reply in replies:
            if self.done:
                return
            yield reply, self.step(reply)


def _with_cause(grade: Grade, stop: str) -> Grade:
    """Return the grade with the refusal or cut-off as its first failure."""
    if stop == providers.REFUSAL:
        cause = Failure(tracks.REFUSAL, "The model refused, or its reply was filtered.")
    else:
        cause = Failure(tracks.CUT_OFF, "The reply was cut off at the token limit; be briefer.")
    others = (f for f in grade.failures if f.category not in (tracks.UNREADABLE, tracks.CUT_OFF))
    return grade._replace(failures=(cause, *others))


class Turn(NamedTuple):
    """A contender's answer, with the exchanges with the tool that led to it."""

    reply: Reply  # its usage and time cover the whole turn
    exchanges: Sequence[Entry] = ()
    tool_log: Sequence[dict[str, str]] = ()
    facts: Json | None = None  # of a stored turn


class History(NamedTuple):
    """Where an episode stands when the contender is asked."""

    played: Sequence[tuple[Turn, Grade]]
    fresh_try: int = 0  # above 0 in the control arm

    def conversation(self, track: Track[Any], task: Any) -> list[Entry]:
        """Return the prompt, followed by each played turn and its feedback."""
        entries: list[Entry] = list(track.messages(task))
        for turn, grade in self.played:
            reply = turn.reply
            entries += turn.exchanges
            if reply.raw and reply.text.strip() and not reply.calls:
                entries.append(reply)
            else:  # APIs reject an empty turn, and a tool call that has no answer
                entries.append(Message("assistant", reply.text.strip() or "(no reply)"))
            entries.append(Message("user", track.feedback(task, grade)))
        return entries


Ask = Callable[[History], Turn]


class NotApplicable(Exception):
    """A built-in policy has nothing to try on this task, so the task says nothing about it."""


def play(track: Track[Any], task: Any, label: str, sample: int, mode: Mode, ask: Ask) -> Row:
    """Ask until the episode is done; then, for the control, ask afresh."""
    played: list[tuple[Turn, Grade]] = []
    control: list[tuple[Turn, Grade]] = []
    error = None
    void = track.why_void(task)

    def take(episode: Episode, history: History) -> tuple[Turn, Grade]:
        turn = ask(history)
        return turn, episode.step(turn.reply.text, turn.reply.stop, turn.facts)

    def is_settled(last: tuple[Turn, Grade]) -> bool:
        _, grade = last
        return track.ends_at_pass and grade.passed

    try:
        episode = Episode(track, task, mode.turns)
        while not episode.done:
            played.append(take(episode, History(played)))
        tries = mode.turns - 1 if mode.control and not is_settled(played[0]) else 0
        while len(control) < tries and not (control and is_settled(control[-1])):
            fresh = History((), fresh_try=len(control) + 1)
            control.append(take(Episode(track, task), fresh))
    except (ProviderError, NoVerdict) as failed:
        error = str(failed)
    except NotApplicable:
        void = void or "the policy does not apply to this task"

    usages = [turn.reply.usage for turn, _ in played if turn.reply.usage]
    row: Row = {
        "provider": label,
        "taskId": task.id,
        "family": task.family,
        "sample": sample,
        "status": "VOID" if void else "ERROR",
        "pass": False,
        "score": None,
        "failures": [],
        "failureCategories": [],
        "tokens": sum(usage.input + usage.output for usage in usages),
        "ms": sum(turn.reply.ms for turn, _ in played),
        "turns": [_record(*pair) for pair in played],
    }
    if task.level:
        row["level"] = task.level
    if mode.control:
        row["control"] = [_record(*pair) for pair in control]
    if void:
        row["void"] = void
    elif error is not None:
        row["error"] = error
    else:
        last = row["turns"][-1]
        row["status"] = "PASS" if last["pass"] else "FAIL"
        row["pass"] = last["pass"]
        row["score"] = last["score"]
        row["failures"] = last["failures"]
        row["failureCategories"] = last["failureCategories"]
    return row


def _record(turn: Turn, grade: Grade) -> TurnRecord:
    reply = turn.reply
    record: TurnRecord = {
        "reply": reply.text,
        "stop": reply.stop,
        "ms": reply.ms,
        "pass": grade.passed,
        "score": grade.score,
        "failures": [failure.message for failure in grade.failures],
        "failureCategories": grade.categories,
    }
    if reply.usage:
        record["usage"] = reply.usage._asdict()
    if reply.model:
        record["model"] = reply.model
    if reply.category:
        record["refusalCategory"] = reply.category
    if reply.cache_writes:
        record["cacheWrites"] = reply.cache_writes
    if reply.batched:
        record["batched"] = True
    if reply.cost is not None:
        record["cost"] = reply.cost
    if turn.tool_log:
        record["toolCalls"] = list(turn.tool_log)
    if grade.facts:
        record["facts"] = grade.facts
    return record


def stored_turn(record: TurnRecord) -> Turn:
    """Return the turn that `_record` wrote, without its verdict."""
    usage = providers.Usage(**record["usage"]) if "usage" in record else None
    reply = Reply(record["reply"], record["stop"], usage, record.get("model"), ms=record["ms"])
    reply = reply._replace(
        category=record.get("refusalCategory"),
        cache_writes=record.get("cacheWrites", 0),
        batched=record.get("batched", False),
        cost=record.get("cost"),
    )
    return Turn(reply, tool_log=record.get("toolCalls", ()), facts=record.get("facts", {}))


def turn_stored_in(row: Row, history: History) -> Turn | None:
    """Return the row's turn at that point of an episode, if it has one."""
    if history.fresh_try:
        records = row.get("control", [])
        position = history.fresh_try - 1
    else:
        records = row["turns"]
        position = len(history.played)
    return stored_turn(records[position]) if position < len(records) else None
