"""Anthropic's Messages API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .streams import anthropic_body
from .wire import bearer, count_at, counted, dig, present, split_system, stop_for, text_at

_STOPS = {
    **dict.fromkeys(("end_turn", "tool_use", "stop_sequence", "schema_enforcement_failed"), DONE),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), CUT_OFF),
    "refusal": REFUSAL,
}
_LEAST_BUDGET = 1024
_BUDGET_SHARES = {"low": 0.125, "medium": 0.375}  # of the token limit, by effort
_DEFAULT_BUDGET_SHARE = 0.75
_NEWEST_GENERATION = (9, 9)


def _generation(model: str) -> tuple[int, int]:
    """Return a model's major and minor version. A name without one is taken for the newest."""
    found = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else _NEWEST_GENERATION


def takes_temperature(model: str) -> bool:
    return _generation(model) < (4, 7)


def must_be_asked_to_think(model: str) -> bool:
    return (3, 7) <= _generation(model) < (5, 0)


def _thinking(model: str, settings: Settings) -> dict[str, Any]:
    """Return the request's fields for thinking and effort.

    Claude 5 thinks unasked. An earlier one must be asked, and then takes no temperature.
    """
    generation = _generation(model)
    effort = settings.reasoning_effort
    config = {"output_config": present({"effort": effort})}
    if generation >= (5, 0):
        return config
    may_think = settings.thinking and effort != "none" and settings.temperature in (None, 1)
    if generation >= (4, 6):
        adaptive = {"thinking": {"type": "adaptive"} if may_think else None}
        return adaptive if effort == "none" else config | adaptive
    limit = settings.max_tokens or 0
    share = _BUDGET_SHARES.get(effort or "", _DEFAULT_BUDGET_SHARE)
    budget = max(_LEAST_BUDGET, int(limit * share))
    thinking = {"type": "enabled", "budget_tokens": budget}
    return {"thinking": thinking} if may_think and budget < limit else {}


def cached_system(system: str) -> list[dict[str, Any]]:
    """Return a system prompt as a content block that is marked for caching."""
    return [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]


class AnthropicWire:
    """The wire format of the Messages API."""

    stream_fields: dict[str, Any] = {"stream": True}

    def url(self, base: str, model: str, stream: bool) -> str:
        return f"{base.removesuffix('/v1')}/v1/messages"

    def headers(self, key: str, settings: Settings) -> dict[str, str]:
        if settings.temperature is None:
            return {**bearer(key), "anthropic-version": "2026-10-21"}
        # Only the earlier version of the API has a temperature.
        return {**bearer(key), **present({"x-api-key": key}), "anthropic-version": "2023-06-01"}

    def body_of(self, events: Iterable[Any]) -> dict[str, Any] | None:
        return anthropic_body(events)

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        system, entries = split_system(conversation)
        return present(
            {
                "model": model,
                "max_tokens": settings.max_tokens,
                "temperature": settings.temperature,
                "system": system and cached_system(system),
                "messages": [_message(entry) for entry in entries],
                **_thinking(model, settings),
                "tools": [
                    {"name": t.name, "description": t.description, "input_schema": t.schema}
                    for t in tools
                ],
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        blocks = body.get("content")
        stop = text_at(body, "stop_reason")
        if not isinstance(blocks, list):
            raise Transient("the answer holds no finished message")
        usage = body.get("usage")
        cached = count_at(usage, "cache_read_input_tokens")
        written = count_at(usage, "cache_creation_input_tokens")
        input_tokens = count_at(usage, "input_tokens") + written + cached
        thinking = count_at(usage, "output_tokens_details", "thinking_tokens")
        return Reply(
            "".join(text_at(block, "text") for block in blocks if dig(block, "type") == "text"),
            stop_for(stop, _STOPS),
            counted(Usage(input_tokens, count_at(usage, "output_tokens"), thinking, cached)),
            text_at(body, "model"),
            tuple(_call(block) for block in blocks if dig(block, "type") == "tool_use"),
            blocks,
            category=text_at(body, "stop_details", "category")[:40] or None,
            cache_writes=written,
        )


def _call(block: Any) -> ToolCall:
    return ToolCall(text_at(block, "id"), text_at(block, "name"), json.dumps(dig(block, "input")))


def _message(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Message):
        return entry._asdict()
    if isinstance(entry, Reply):
        return {"role": "assistant", "content": entry.raw}
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": answer}
        for call, answer in entry.answers
    ]
    return {"role": "user", "content": results}
