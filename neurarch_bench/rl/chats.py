"""The text of a reply, in the forms that trainers hand one over."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any


def text_of(reply: object) -> str:
    """Return the text of a reply: a string, a parsed answer, or a chat's last assistant message."""
    if isinstance(reply, str):
        return reply
    if isinstance(reply, bytes):
        return reply.decode(errors="replace")
    if messages := _messages([reply] if isinstance(reply, Mapping) else reply):
        return next((_content(m) for m in reversed(messages) if _is_assistant(m)), "")
    try:
        return json.dumps(reply) if isinstance(reply, (Mapping, list, tuple)) else ""
    except (TypeError, ValueError, RecursionError):
        return ""


def earlier_turns(reply: object) -> Iterator[tuple[str, str]]:
    """Yield each turn of a chat but the last: what the assistant said, and was then told."""
    said = None
    told = ""
    spoken = (message for message in _messages(reply) if message["role"] != "tool")
    for by_assistant, messages in groupby(spoken, _is_assistant):
        texts = list(map(_content, messages))
        if not by_assistant:
            told = "\n".join(texts)
            continue
        if said is not None:
            yield said, told
        said = texts[-1]


def _messages(chat: object) -> list[Mapping[str, Any]]:
    entries = chat if isinstance(chat, (list, tuple)) else ()
    return [entry for entry in entries if isinstance(entry, Mapping) and "role" in entry]


def _is_assistant(message: Mapping[str, Any]) -> bool:
    return bool(message["role"] == "assistant")


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        texts = (part.get("text") for part in content if isinstance(part, Mapping))
        return "".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""
