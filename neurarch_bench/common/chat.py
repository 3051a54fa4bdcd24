"""What passes between a track and a provider, neither of which knows the other."""

from __future__ import annotations

from typing import Any, NamedTuple


class Message(NamedTuple):
    role: str  # "system", "user" or "assistant"
    content: str


class Tool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
