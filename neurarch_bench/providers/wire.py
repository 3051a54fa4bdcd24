"""What a wire format is, and careful access to whatever a server sent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ..common.chat import Message, Tool
from .base import Entry, Reply, Settings


class Wire(Protocol):
    def url(self, base: str, model: str) -> str: ...

    def headers(self, key: str) -> dict[str, str]: ...

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]: ...

    def reply(self, body: dict[str, Any]) -> Reply:
        """Raises Transient where the body holds no verdict on the model."""


def dig(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_at(value: Any, *path: str | int) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def count_at(value: Any, *path: str | int) -> int:
    found = dig(value, *path)
    return found if type(found) is int and 0 <= found < 2**40 else 0


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def split_system(conversation: Sequence[Entry]) -> tuple[str, Sequence[Entry]]:
    first = conversation[0]
    if isinstance(first, Message) and first.role == "system":
        return first.content, conversation[1:]
    return "", conversation


def present(fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that are unset: several APIs reject a null."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
