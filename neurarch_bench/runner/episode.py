"""One contender on one task, from the prompt to a result row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..common.chat import Message
from ..providers import base as providers
from ..providers.base import Entry, ProviderError, Reply
from ..tracks import base as tracks
from ..tracks.base import Failure, Grade, Track

Row = dict[str, Any]


class Mode(NamedTuple):
    turns: int = 1
    samples: int | None = 1  # None where replies were brought in any number
    tool_calls: int = 0  # allowed in each turn
    control: bool = False

    def to_json(self) -> dict[str, Any]:
        return dict(zip(("turns", "samples", "toolCalls", "control"), self))

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Mode:
        return cls(raw["turns"], raw["samples"], raw["toolCalls"], raw["control"])


class Turn(NamedTuple):
    """A contender's answer, with the exchanges with the tool that led to it."""

    reply: Reply  # its usage and time cover the whole turn
    exchanges: Sequence[Entry] = ()
    tool_log: Sequence[dict[str, str]] = ()


class History(NamedTuple):
    """Where an episode stands when the contender is asked."""

    played: Sequence[tuple[Turn, Grade]]
    fresh_try: int = 0  # above 0 in the control arm

    def conversation(self, track: Track[Any], task: Any) -> list[Entry]:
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


def play(track: Track[Any], task: Any, label: str, sample: int, mode: Mode, ask: Ask) -> Row:
    """Ask until the task passes or the turns run out; then, for the control, ask afresh."""
    played: list[tuple[Turn, Grade]] = []
    control: list[tuple[Turn, Grade]] = []
    error = None
    try:
        while len(played) < mode.turns and not (played and played[-1][1].passed):
            turn = ask(History(played))
            played.append(
                (turn, _judge(track, task, turn.reply, played[-1][1] if played else None))
            )
        tries = mode.turns - 1 if mode.control and not played[0][1].passed else 0
        while len(control) < tries and not (control and control[-1][1].passed):
            turn = ask(History((), len(control) + 1))
            control.append((turn, _judge(track, task, turn.reply, None)))
    except ProviderError as failed:
        error = str(failed)

    row: Row = {"provider": label, "taskId": task.id, "family": task.family}
    row |= {"level": task.level, "sample": sample} if task.level else {"sample": sample}
    if error is None:
        grade = played[-1][1]
        row |= {"status": "PASS" if grade.passed else "FAIL", **_verdict(grade)}
    else:
        unscored: Row = {"pass": False, "score": None, "failures": [], "failureCategories": []}
        row |= {"status": "ERROR", **unscored, "error": error}
    usages = [turn.reply.usage for turn, _ in played if turn.reply.usage]
    row["tokens"] = sum(usage.input + usage.output for usage in usages)
    row["ms"] = sum(turn.reply.ms for turn, _ in played)
    row["turns"] = [_record(*pair) for pair in played]
    if mode.control:
        row["control"] = [_record(*pair) for pair in control]
    return row


def _judge(track: Track[Any], task: Any, reply: Reply, previous: Grade | None) -> Grade:
    """The track's grade, with the server's word on why an unreadable reply is unreadable."""
    grade = track.grade(task, reply.text, previous)
    if reply.stop == providers.DONE or grade.passed:
        return grade
    if reply.stop == providers.REFUSAL:
        cause = Failure(tracks.REFUSAL, "The model refused, or its reply was filtered.")
    else:
        cause = Failure(tracks.CUT_OFF, "The reply was cut off at the token limit; be briefer.")
    others = (f for f in grade.failures if f.category not in (tracks.UNREADABLE, tracks.CUT_OFF))
    return grade._replace(failures=(cause, *others))


def _verdict(grade: Grade) -> dict[str, Any]:
    return {
        "pass": grade.passed,
        "score": grade.score,
        "failures": [failure.message for failure in grade.failures],
        "failureCategories": list(dict.fromkeys(failure.category for failure in grade.failures)),
    }


def _record(turn: Turn, grade: Grade) -> dict[str, Any]:
    reply = turn.reply
    extras = {
        "usage": reply.usage and reply.usage._asdict(),
        "model": reply.model,
        "toolCalls": list(turn.tool_log),
        "facts": grade.facts,
    }
    head = {"reply": reply.text, "stop": reply.stop, "ms": reply.ms}
    return head | {key: value for key, value in extras.items() if value} | _verdict(grade)


def stored_turn(record: dict[str, Any]) -> Turn:
    """The turn that `_record` wrote, without its verdict."""
    usage = providers.Usage(**record["usage"]) if "usage" in record else None
    reply = Reply(record["reply"], record["stop"], usage, record.get("model"), ms=record["ms"])
    return Turn(reply, tool_log=record.get("toolCalls", ()))
