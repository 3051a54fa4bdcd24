"""A model behind an HTTP API."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ..common.chat import Tool
from ..common.text import clip
from ..common.values import too_deep
from ..common.version import VERSION
from . import errors
from .anthropic import AnthropicWire
from .base import CUT_OFF, REFUSAL, Entry, ProviderError, Reply, Settings, Transient
from .chat import ChatWire
from .gemini import GeminiWire
from .responses import ResponsesWire
from .secrets import redact
from .transport import post
from .vendors import VENDORS
from .wire import Wire, dig

_PROMPT_MESSAGES = 2  # the system's and the user's


class ApiProvider:
    def __init__(
        self, vendor: str, model: str, base_url: str, key: str, settings: Settings, timeout: float
    ) -> None:
        self.vendor, self.model, self.settings = vendor, model, settings
        self._base_url, self._key, self._timeout = base_url, key, timeout
        facts = VENDORS[vendor]
        wires: dict[str, Wire] = {
            "anthropic": AnthropicWire(),
            "gemini": GeminiWire(),
            "chat": ChatWire(facts.limit_field, nested_effort=vendor == "openrouter"),
        }
        self._wire = wires[facts.wire]
        self._needs_responses = False

    def complete(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        try:
            if self.vendor == "openai" and tools:
                return self._openai_with_tools(conversation, tools)
            return self._call(self._wire, conversation, tools)
        except ProviderError as error:
            # Conversations grow when a model fails, so to leave such tasks out would flatter it.
            if len(conversation) > _PROMPT_MESSAGES and errors.is_overflow(error):
                return Reply("", CUT_OFF)
            error.args = (redact(str(error)),)
            raise

    def close(self) -> None:
        """Connections end with the process."""

    def _openai_with_tools(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        """Which models take tools in a chat changes often, and being told no costs nothing."""
        echoed = [entry.raw for entry in conversation if isinstance(entry, Reply)]
        if isinstance(echoed[0], list) if echoed else self._needs_responses:
            return self._call(ResponsesWire(), conversation, tools)
        try:
            return self._call(self._wire, conversation, tools)
        except ProviderError as error:
            if echoed or error.status != 400 or "tool" not in str(error).lower():
                raise
        self._needs_responses = True
        return self._call(ResponsesWire(), conversation, tools)

    def _call(self, wire: Wire, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        request = wire.request(self.model, self.settings, conversation, tools)
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json",
            "User-Agent": f"neurarch-bench/{VERSION}",  # Groq refuses urllib's own
            **wire.headers(self._key),
        }
        payload = json.dumps(_merged(request, self.settings.extra or {})).encode()
        response = post(wire.url(self._base_url, self.model), headers, payload, self._timeout)
        body = redact(_decoded(response.text))
        if self.vendor == "openrouter" and errors.is_moderation(response, body):
            return Reply("", REFUSAL)
        if dig(body, "choices", 0, "error"):
            body = body["choices"][0]
        if response.status != 200 or dig(body, "error"):
            raise errors.classify(response, body, VENDORS[self.vendor].prefix)
        if not isinstance(body, dict):
            raise Transient(
                f"the answer is not a JSON object: {clip(str(body).strip()) or 'blank'}"
            )
        return wire.reply(body)


def _decoded(text: str) -> Any:
    """The JSON value, after any keep-alive lines; failing that, the text."""
    lines = [line for line in text.split("\n") if not line.startswith(":")]
    try:
        value = json.loads("\n".join(lines), parse_constant=str)
    except (ValueError, RecursionError):
        return text
    return text if too_deep(value) else value


def _merged(request: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """Objects merge at every depth, and null removes a field."""
    merged = dict(request)
    for key, value in extra.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged
