"""The Chat Completions format, which OpenAI began and most servers speak."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .wire import bearer, count_at, dig, listed, present, text_at

_STOPS = {"length": CUT_OFF, "content_filter": REFUSAL}
_SERVER_GAVE_UP = ("error", "insufficient_system_resource", "abort")


class ChatWire:
    def __init__(self, limit_field: str, nested_effort: bool = False) -> None:
        self._limit_field, self._nested_effort = limit_field, nested_effort

    def url(self, base: str, model: str) -> str:
        return f"{base.removesuffix('/chat/completions')}/chat/completions"

    def headers(self, key: str) -> dict[str, str]:
        return bearer(key)

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        effort = settings.reasoning_effort
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.schema} for t in tools
        ]
        return present(
            {
                "model": model,
                "messages": [message for entry in conversation for message in _messages(entry)],
                self._limit_field: settings.max_tokens,
                "temperature": settings.temperature,
                "reasoning": present({"effort": effort}) if self._nested_effort else None,
                "reasoning_effort": None if self._nested_effort else effort,
                "tools": [{"type": "function", "function": function} for function in functions],
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        message = dig(body, "choices", 0, "message")
        reason = text_at(body, "choices", 0, "finish_reason")
        if reason in _SERVER_GAVE_UP or not (isinstance(message, dict) or reason in _STOPS):
            raise Transient(f"the answer is unfinished ({reason[:40] or 'no message'})")
        pieces = listed(dig(message, "content"))
        text = text_at(message, "content") or "".join(
            text_at(piece, "text") for piece in pieces if dig(piece, "type") == "text"
        )
        refusal = text_at(message, "refusal")
        return Reply(
            text or refusal,
            REFUSAL if refusal else _STOPS.get(reason, DONE),
            _usage(body.get("usage")),
            text_at(body, "model"),
            tuple(map(_call, listed(dig(message, "tool_calls")))),
            message,
        )


def _call(raw: Any) -> ToolCall:
    arguments = dig(raw, "function", "arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(text_at(raw, "id"), text_at(raw, "function", "name"), text)


def _usage(raw: Any) -> Usage:
    taken, given = count_at(raw, "prompt_tokens"), count_at(raw, "completion_tokens")
    reasoning = count_at(raw, "completion_tokens_details", "reasoning_tokens")
    if taken + given + reasoning == count_at(raw, "total_tokens"):  # xAI counts reasoning apart
        given += reasoning
    cached = count_at(raw, "prompt_tokens_details", "cached_tokens")
    return Usage(taken, given, reasoning, cached or count_at(raw, "prompt_cache_hit_tokens"))


def _messages(entry: Entry) -> list[dict[str, Any]]:
    if isinstance(entry, Message):
        return [entry._asdict()]
    if isinstance(entry, Reply):
        return [entry.raw]
    return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in entry.answers]
