"""What passes between a track and a provider, neither of which knows the other."""

from __future__ import annotations

from typing import Any, NamedTuple


class Message(NamedTuple):
    """One message of a conversation."""

    role: str  # "system", "user" or "assistant"
    content: str


class Tool(NamedTuple):
    """A function that a model may call, with the JSON Schema of its arguments."""

    name: str
    description: str
    schema: dict[str, Any]
