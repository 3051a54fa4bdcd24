"""A result's rows, as typed records in the form in which they are stored."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Status = Literal["PASS", "FAIL", "ERROR", "VOID"]

# "pass" is a keyword, so it cannot be declared in a class.
_Passes = TypedDict("_Passes", {"pass": bool})


class _Verdict(_Passes):
    failures: list[str]  # English, which any release may reword
    failureCategories: list[str]  # the stable codes of those failures


class _Turn(_Verdict):
    reply: str
    stop: str  # why the model stopped: "done", "cut-off" or "refusal"
    ms: int
    score: float


class TurnRecord(_Turn, total=False):
    """One reply and its grade."""

    usage: dict[str, int]  # tokens, where the server counted them
    model: str  # as the server names it
    refusalCategory: str  # the vendor's own
    cacheWrites: int  # of the input tokens
    batched: bool
    cost: float  # in dollars, where the price is known
    toolCalls: list[dict[str, str]]
    facts: dict[str, Any]  # what the track's own measures are computed from


class _Row(_Verdict):
    provider: str
    taskId: str
    family: str
    sample: int  # counted from 0
    status: Status
    score: float | None  # None unless the row is scored
    tokens: int
    ms: int
    turns: list[TurnRecord]


class Row(_Row, total=False):
    """One contender's episode on one task. Its verdict is that of the last turn."""

    level: int
    control: list[TurnRecord]  # fresh tries without feedback
    error: str  # why an ERROR row got no reply
    void: str  # why a VOID row counts in no score


def is_scored(row: Row) -> bool:
    return row["status"] in ("PASS", "FAIL")


def all_turns(row: Row) -> list[TurnRecord]:
    """Return a row's turns, followed by those of its control."""
    return [*row["turns"], *row.get("control", ())]


def row_key(row: Row) -> tuple[str, str, int]:
    """Return what tells a row from every other of its run."""
    return row["provider"], row["taskId"], row["sample"]


def is_uncounted(turn: TurnRecord) -> bool:
    """Say whether a reply came without its usage. A filter's empty one has none to count."""
    return bool(turn["reply"]) and not any(turn.get("usage", {}).values())
