"""Finding the plan in a model's reply, in one pass.

Thinking is never the answer, the last plan counts, and a plan that is cut off or broken is never
completed by guessing, nor replaced by an earlier draft.
"""

from __future__ import annotations

import re
from typing import Any

from ...common.errors import ReplyError
from ...common.loose_json import TooManySteps, Unreadable, read_strictly
from ...common.text import quote
from ...common.values import MAX_DEPTH, too_deep
from ...edits import ACTIONS, action_named
from ..replies import MAX_REPLY_CHARS, TOO_MUCH_JSON, BrokenJson, Thought, scan

EMPTY = "empty reply"
NO_ACTIONS = "no actions found"
CUT_OFF = "cut off"
NON_FINITE = "non-finite number"
MALFORMED = "malformed plan"
TOO_LONG = "reply too long"

_AFTER_KEY = r"""["'\u201d]?\s*:"""
_ACTIONS_KEY = rf"\bactions{_AFTER_KEY}"
_AN_ACTION = rf"""\btype{_AFTER_KEY}\s*["'\u201c](?:{"|".join(ACTIONS)})"""
_A_FIELD = rf"\b(?:type|name){_AFTER_KEY}"
_FIRST_WORDS = r"""\[?\s*\{\s*["']?(\w*)["']?\s*(?::\s*["']?\w*)?\Z"""
_MOST_OPENING_CHARS = 80


def read_plan(reply: str) -> list[Any]:
    """Return the actions that a reply gives, or raise ReplyError with one of the reasons above."""
    if len(reply) > MAX_REPLY_CHARS:
        raise ReplyError(TOO_LONG, f"the limit is {MAX_REPLY_CHARS:,} characters")
    text = reply.lstrip("\ufeff").strip()
    if not text:
        raise ReplyError(EMPTY)
    plan = _plain_plan(text) if text[0] == "{" else None
    try:
        outcome = _last_plan(text) if plan is None else plan
    except TooManySteps:
        raise ReplyError(TOO_LONG, TOO_MUCH_JSON) from None
    if outcome is None:
        raise ReplyError(NO_ACTIONS, 'the reply must hold {"actions": [...]}')
    if isinstance(outcome, ReplyError):
        raise outcome
    return outcome


def _plain_plan(text: str) -> list[Any] | None:
    try:
        value = read_strictly(text)
    except ValueError:
        return None
    may_be_deep = text.count("[") + text.count("{") > MAX_DEPTH
    return None if may_be_deep and too_deep(value) else _plan_in(value)


def _last_plan(text: str) -> list[Any] | ReplyError | None:
    last: list[Any] | ReplyError | None = None
    for piece in scan(text):
        if isinstance(piece, Thought):
            if piece.start == 0:
                last = None  # all so far was thinking
            if last is None and not piece.finished:
                last = ReplyError(CUT_OFF, "it ends while thinking")
        elif isinstance(piece, BrokenJson):
            last = _broken_plan(text, piece.start, piece.error, last)
        elif isinstance(piece.value, dict) and isinstance(piece.value.get("actions"), dict):
            last = None  # the last word on the plan, and it is not a list
        else:
            plan = _plan_in(piece.value)
            if plan is not None:
                last = plan if piece.finite else ReplyError(NON_FINITE, "use finite numbers")
    return last


def _broken_plan(
    text: str, start: int, error: Unreadable, last: list[Any] | ReplyError | None
) -> list[Any] | ReplyError | None:
    """Return an error if the unreadable text was meant as a plan, and otherwise `last`."""
    read = text[start : error.position]
    if error.ended:
        is_short = len(text) - start < _MOST_OPENING_CHARS
        opening = re.match(_FIRST_WORDS, text[start:]) if is_short else None
        begun = opening is not None and any(
            key.startswith(opening[1]) for key in ("actions", "type")
        )
        if last is None or begun or re.search(f"{_ACTIONS_KEY}|{_AN_ACTION}", read):
            return ReplyError(CUT_OFF, "it ends in the middle of the plan")
    elif re.search(_AN_ACTION, read) or all(re.search(p, read) for p in (_ACTIONS_KEY, _A_FIELD)):
        near = quote(text[max(start, error.position - 30) : error.position + 20])
        return ReplyError(MALFORMED, f"{error.cause} near {near}")
    return last


def _plan_in(value: Any) -> list[Any] | None:
    """Return the list of actions in a JSON value, searching nested values from the last."""
    if isinstance(value, list):
        if any(isinstance(item, dict) and action_named(item.get("type")) for item in value):
            return value
        inner = value
    elif isinstance(value, dict):
        for key, actions in value.items():
            if key.lower() == "actions" and isinstance(actions, list):
                return actions
        inner = list(value.values())
    else:
        return None
    for item in reversed(inner):
        plan = _plan_in(item)
        if plan is not None:
            return plan
    return None
