"""Reading an answer, which may be server-sent events or one plain body, whichever was asked for."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..common.values import too_deep
from .base import MAX_RESPONSE_BYTES, Transient, too_large

END_OF_CHAT = "[DONE]"
_IDLE_FIELDS = (":", "event:", "id:", "retry:")


class PlainBody(NamedTuple):
    """What came outside any event: a whole body, or an error in the middle of a stream."""

    body: Any


def decoded(text: str) -> Any:
    """Return the JSON value; failing that, the text."""
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    return text if too_deep(value) else value


def read_events(lines: Iterable[str]) -> Iterator[Any]:
    """Yield each event's data as it arrives, and last a PlainBody if there is one."""
    data: list[str] = []
    stray: list[str] = []
    held_chars = 0
    streamed = False
    for line in lines:
        line = line.rstrip("\r\n").removeprefix("\ufeff")
        if not line and data:
            yield _event(data)
            data = []
            held_chars = 0
            streamed = True
        elif line.strip() and not line.startswith(_IDLE_FIELDS):
            if line.startswith("data:"):
                data.append(line)
            else:
                stray.append(line)
            held_chars += len(line)
            if held_chars > MAX_RESPONSE_BYTES:
                raise too_large()
    if data:
        yield _event(data)
    if stray or not (streamed or data):
        yield PlainBody(decoded("\n".join(stray)))


def _event(lines: list[str]) -> Any:
    text = "\n".join(line.removeprefix("data:").removeprefix(" ") for line in lines).strip()
    event = decoded(text or "{}")
    if isinstance(event, str) and event != END_OF_CHAT:
        raise Transient("the stream broke in the middle of an event")
    return event


class TextPieces:
    """Texts that arrive a token at a time. They are joined once, so the time is linear."""

    def __init__(self) -> None:
        self._texts: dict[tuple[int, str], tuple[dict[str, Any], list[str]]] = {}
        self._size = 0

    def add(self, holder: dict[str, Any], key: str, piece: Any) -> None:
        """Note a piece that is to be appended to `holder[key]`."""
        if not isinstance(piece, str) or not piece:
            return
        self._size += len(piece)
        if self._size > MAX_RESPONSE_BYTES:
            raise too_large()
        start = holder[key] if isinstance(holder.get(key), str) else ""
        _, pieces = self._texts.setdefault((id(holder), key), (holder, [start]))
        pieces.append(piece)

    def join(self) -> None:
        """Write each whole text into its holder."""
        for (_, key), (holder, pieces) in self._texts.items():
            holder[key] = "".join(pieces)
