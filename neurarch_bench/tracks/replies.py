"""The one reader of replies. Thinking is never the answer, and JSON may be loose."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..common.loose_json import MAX_STEPS, LooseReader, TooManySteps, Unreadable

MAX_REPLY_CHARS = 4_000_000
_PROMPT_TAIL_CHARS = 200  # a template's opening marker is within these
_STEPS_PER_LANDMARK = 3
TOO_MUCH_JSON = f"it takes over {MAX_STEPS:,} steps to read; write less, or only plain JSON"

_TAG = r"(?:think|thinking|thought|reasoning)"
TAG_BEGIN = rf"(?<!`)<{_TAG}>|\[THINK\]"
TAG_END = rf"</{_TAG}>|\[/THINK\]"
# Open models' own markers: how each begins a thought, and how it ends one.
_MARKERS = (
    (r"<\|channel\|>\s*(?:analysis|commentary)", r"<\|channel\|>\s*final"),  # gpt-oss
    (r"(?-i:\Aanalysis(?=[A-Z{]))", r"(?-i:assistantfinal)"),  # with its special tokens dropped
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),  # Kimi
    (r"<(?:seed:|mm:|longcat_)think>", r"</(?:seed:|mm:|longcat_)think>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|think\|>", r"<\|content\|>"),  # Solar
)
# Granite and Apriel begin in words that any model may write, so only their ends count.
_ENDS = (
    *(end for _, end in _MARKERS),
    r"(?<![^\n])Here is my response:",
    r"\[BEGIN FINAL RESPONSE\]",
)
OTHER_MARKERS = "|".join([*(begin for begin, _ in _MARKERS), *_ENDS])
THINK_BEGIN = "|".join([TAG_BEGIN, *(f"(?<!`){begin}" for begin, _ in _MARKERS)])
THINK_END = "|".join([TAG_END, *_ENDS])

# The lookahead spares most characters the many alternatives.
_MARKER_START = r"(?=[<\[\u25c1]|analysis|assistant|Here is)"
_THOUGHT = rf"{_MARKER_START}(?:(?P<begin>{THINK_BEGIN})|(?P<end>{THINK_END}))"
# LaTeX's `\text{# heads}` opens no comment, so one that touches the brace needs a key after it.
_COMMENT = r"""\s+#|#[^\n{}]{0,200}\n\s*["']|\s*/[/*]"""
_OBJECT = rf"""\{{(?={_COMMENT}|\s*(?:["'\u201c]|\w{{1,40}}\s*:|\Z))"""
_LIST = r"\[(?=\s+#|\s*(?:\{|/[/*]))"


class Thought(NamedTuple):
    """The span of a reply that is thinking."""

    start: int  # 0 where the chat template opened it, so that the reply holds only its end
    end: int
    finished: bool = True


class ParsedJson(NamedTuple):
    """A JSON object or list that was read from a reply."""

    value: Any
    finite: bool  # false if it held NaN or an infinity


class BrokenJson(NamedTuple):
    """Text that begins as JSON but cannot be read."""

    start: int
    error: Unreadable


def scan(reply: str, lists: bool = True) -> Iterator[Thought | ParsedJson | BrokenJson]:
    """Yield the reply's thoughts, and the JSON objects and lists outside them, in order.

    A thinking tag inside a JSON string is only text. Nothing is read twice, so the time is linear.
    Raises TooManySteps.
    """
    patterns = [_THOUGHT, _OBJECT, _LIST] if lists else [_THOUGHT, _OBJECT]
    landmark = re.compile("|".join(patterns), re.I)
    thought_end = re.compile(THINK_END, re.I)
    reader = LooseReader(reply)
    position = 0
    while mark := landmark.search(reply, position):
        reader.spend(_STEPS_PER_LANDMARK)
        position = mark.end()
        if mark["end"]:
            yield Thought(0, position)
        elif mark["begin"]:
            end = thought_end.search(reply, position)
            position = end.end() if end else len(reply)
            yield Thought(mark.start(), position, finished=end is not None)
        else:
            try:
                value = reader.read_at(mark.start())
            except Unreadable as error:
                yield BrokenJson(mark.start(), error)
                if error.ended and not thought_end.search(reply, error.resume):
                    return
                position = max(position, error.resume)
            else:
                yield ParsedJson(value, not reader.non_finite)
                position = reader.position


def ends_a_thought(reply: str) -> bool:
    """Say whether the reply holds a marker that closes a thought."""
    return re.search(THINK_END, reply[:MAX_REPLY_CHARS], re.I) is not None


def ends_in_a_thought(prompt: str) -> bool:
    """Say whether a chat template has opened the reply's thought."""
    tail = prompt[-_PROMPT_TAIL_CHARS:]
    return re.search(rf"(?:{THINK_BEGIN})(?:<\|message\|>)?\s*\Z", tail, re.I) is not None


def without_thinking(reply: str) -> str:
    """Return what the reply says outside its thoughts. Past a limit, that is nothing."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    if not re.search(_THOUGHT, reply, re.I):
        return reply
    said: list[str] = []
    try:
        thoughts = [piece for piece in scan(reply) if isinstance(piece, Thought)]
    except TooManySteps:
        return ""
    position = 0
    for thought in thoughts:
        if thought.start == 0:
            said.clear()
        else:
            said.append(reply[position : thought.start])
        position = thought.end
    return "\n".join(filter(None, [*said, reply[position:]]))


def objects_with(key: str, text: str, sibling: str = "") -> Iterator[dict[str, Any] | Unreadable]:
    """Yield each JSON object that has `key`; for one that is broken, the reason.

    `text` is without thinking. An object that breaks before `key` is known by its `sibling` key.
    """
    has_key = re.compile(rf"""\b(?:{key}|{sibling or key})["'\u201d]?\s*:""", re.I)
    try:
        for piece in scan(text, lists=False):
            if isinstance(piece, ParsedJson):
                yield from _objects_holding(piece.value, key)
            elif isinstance(piece, BrokenJson):
                error = piece.error
                if has_key.search(text, piece.start, error.position):
                    yield error
    except TooManySteps:
        yield Unreadable(TOO_MUCH_JSON, len(text), len(text), ended=False)


def _objects_holding(value: Any, key: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and any(name.lower() == key for name in value):
        yield value
    elif isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _objects_holding(item, key)
