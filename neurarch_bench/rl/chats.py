"""The text of a reply, in the forms that trainers hand one over."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any


def text_of(reply: object) -> str:
    """Text; a chat, whose last assistant message counts; or an answer that is already parsed."""
    if isinstance(reply, str):
        return reply
    if isinstance(reply, bytes):
        return reply.decode(errors="replace")
    if messages := _messages([reply] if isinstance(reply, Mapping) else reply):
        return next((_content(m) for m in reversed(messages) if _is_own(m)), "")
    try:
        return json.dumps(reply) if isinstance(reply, (Mapping, list, tuple)) else ""
    except (TypeError, ValueError, RecursionError):
        return ""


def earlier_turns(reply: object) -> Iterator[tuple[str, str]]:
    """Each turn of a chat but the last: what the assistant said, and what it was then told."""
    said, told = None, ""
    spoken = (message for message in _messages(reply) if message["role"] != "tool")
    for own, messages in groupby(spoken, _is_own):
        texts = list(map(_content, messages))
        if not own:
            told = "\n".join(texts)
            continue
        if said is not None:
            yield said, told
        said = texts[-1]


def _messages(chat: object) -> list[Mapping[str, Any]]:
    entries = chat if isinstance(chat, (list, tuple)) else ()
    return [entry for entry in entries if isinstance(entry, Mapping) and "role" in entry]


def _is_own(message: Mapping[str, Any]) -> bool:
    return bool(message["role"] == "assistant")


def _content(message: Mapping[str, Any]) -> str:
    if isinstance(content := message.get("content"), list):
        texts = (part.get("text") for part in content if isinstance(part, Mapping))
        return "".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""
