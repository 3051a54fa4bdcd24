"""What the readers of replies share: thinking is never the answer, and JSON may be loose."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..common.loose_json import Unreadable

MAX_REPLY_CHARS = 4_000_000

_TAG = r"(?:think|thinking|thought|reasoning)"
THINK_BEGIN = rf"(?<!`)<{_TAG}>|\[THINK\]"
THINK_END = rf"</{_TAG}>|\[/THINK\]"
_OBJECT = r"""\{(?=\s*(?:["'\u201c#]|/[/*]|\w{1,40}\s*:))"""


def after_thinking(reply: str) -> str:
    """What follows the last thought. Of a reply past the size limit, nothing."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    return re.split(
        THINK_BEGIN, re.split(THINK_END, reply, flags=re.I)[-1], maxsplit=1, flags=re.I
    )[0]


def objects_with(key: str, text: str, sibling: str = "") -> Iterator[dict[str, Any] | Unreadable]:
    """Each JSON object that has `key`, in order; for one that is broken, the reason.

    One that breaks before `key` is known by its `sibling` key. Nothing is read twice,
    so the time is linear.
    """
    from ..common.loose_json import LooseReader, Unreadable

    position, opening = 0, re.compile(_OBJECT)
    has_key = re.compile(rf"""\b(?:{key}|{sibling or key})["'\u201d]?\s*:""", re.I)
    while found := opening.search(text, position):
        reader = LooseReader(text, found.start())
        try:
            yield from _holders(reader.value(), key)
            position = reader.position
        except Unreadable as error:
            if has_key.search(text, found.start(), error.position):
                yield error
            if error.ended:
                return
            position = max(found.end(), error.resume)


def _holders(value: Any, key: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and any(name.lower() == key for name in value):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _holders(item, key)
