"""What a wire format is, and careful access to whatever a server sent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from ..common.chat import Message, Tool
from .base import Entry, Reply, Settings, Transient, Usage

_COUNT_LIMIT = 2**40


class Wire(Protocol):
    """A wire format: how requests are written and replies are read."""

    stream_fields: dict[str, Any]  # what a request adds to be streamed

    def url(self, base: str, model: str, stream: bool) -> str: ...

    def headers(self, key: str, settings: Settings) -> dict[str, str]: ...

    def body_of(self, events: Iterable[Any]) -> dict[str, Any] | None:
        """Return the plain body that a stream stands for, or None if it ended early."""

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]: ...

    def reply(self, body: dict[str, Any]) -> Reply:
        """Return the body's reply. Raise Transient if it holds no verdict on the model."""


def dig(value: Any, *path: str | int) -> Any:
    """Return the value at a path of keys and indices, or None if there is none."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def listed(value: Any) -> list[Any]:
    """Return the value if it is a list, or else an empty list."""
    return value if isinstance(value, list) else []


def fields(value: Any, *path: str | int) -> dict[str, Any]:
    """Return the object at a path, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def text_at(value: Any, *path: str | int) -> str:
    """Return the string at a path, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: Any, *path: str | int) -> int:
    """Return the count at a path, or 0 if it is missing or implausible."""
    found = dig(value, *path)
    return found if type(found) is int and 0 <= found < _COUNT_LIMIT else 0


def counted(usage: Usage) -> Usage | None:
    """Return the usage, or None if the server counted nothing."""
    return usage if usage.input or usage.output else None


def stop_for(reason: str, stops: Mapping[str, str]) -> str:
    """Translate a vendor's stop reason. An unknown one may be the server's fault, and raises."""
    if reason not in stops:
        raise Transient(f"the answer is unfinished ({reason[:40] or 'no reason is given'})")
    return stops[reason]


def marks_its_cache(model: str) -> bool:
    """Say whether OpenAI caches a system prompt only if its end is marked, as from gpt-5.6 on."""
    found = re.match(r"gpt-(\d{1,2})(?:\.(\d{1,2}))?(?!\d)", model)
    if found is None:
        return False
    version = (int(found[1]), int(found[2] or 0))
    return (5, 6) <= version < (35, 0)  # gpt-35 is a spelling of gpt-3.5


def marked(kind: str, system: str) -> list[dict[str, Any]]:
    """Return a system prompt as a content block that ends in a cache breakpoint."""
    return [{"type": kind, "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}]


def cache_fields(conversation: Sequence[Entry], tools: Sequence[Tool]) -> dict[str, Any]:
    """Return the fields of a request that control OpenAI's cache.

    The automatic mark pays to cache a whole request, which helps only if more is to come.
    """
    more_to_come = tools or len(conversation) > 2
    options = {} if more_to_come else {"prompt_cache_options": {"mode": "explicit"}}
    return {"prompt_cache_key": "neurarch-bench", **options}


def api_root(base: str) -> str:
    """Return the root of an OpenAI-compatible API. Users often paste its chat route instead."""
    return base.removesuffix("/chat/completions")


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def split_system(conversation: Sequence[Entry]) -> tuple[str, Sequence[Entry]]:
    """Return the system prompt, or "" if there is none, and the rest of the conversation."""
    first = conversation[0]
    if isinstance(first, Message) and first.role == "system":
        return first.content, conversation[1:]
    return "", conversation


def present(given: dict[str, Any]) -> dict[str, Any]:
    """Return only the fields that are set, since several APIs reject a null."""
    return {key: value for key, value in given.items() if value not in (None, "", [], {})}
