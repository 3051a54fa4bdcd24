"""The faults that the grader has had.

A stored verdict may differ from today's only where one of these explains it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .replies import MAX_REPLY_CHARS, OTHER_MARKERS, TAG_BEGIN, TAG_END, without_thinking


class Correction(NamedTuple):
    """A fault that the grader had, and a test of which stored rows it could have touched."""

    rubric: int  # the first version of the rubric without the fault
    reason: str
    applies: Callable[[Any, Sequence[str]], bool]  # takes a task and the replies of one row


def as_rubric_1_read(reply: str) -> str:
    """Return what follows the last thought. Outside the design track, rubric 1 read only that."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    tail = re.split(TAG_END, reply, flags=re.I)[-1]
    return re.split(TAG_BEGIN, tail, maxsplit=1, flags=re.I)[0]


def _loses_text(task: Any, replies: Sequence[str]) -> bool:
    return any(as_rubric_1_read(text).strip() != without_thinking(text).strip() for text in replies)


def _has_other_markers(task: Any, replies: Sequence[str]) -> bool:
    return any(re.search(OTHER_MARKERS, text, re.I) for text in replies)


THOUGHT_AS_ANSWER = Correction(2, "a thought was read as the answer", _has_other_markers)
ANSWER_BEFORE_THOUGHT = Correction(2, "an answer before a thought went unread", _loses_text)
