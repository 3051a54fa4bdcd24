"""The Chat Completions format, which OpenAI began and most servers speak."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from ..common.chat import Message, Tool
from .anthropic import cached_system
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .streams import chat_body
from .wire import (
    api_root,
    bearer,
    cache_fields,
    count_at,
    counted,
    dig,
    listed,
    marked,
    marks_its_cache,
    present,
    stop_for,
    text_at,
)

_STOPS = {
    **dict.fromkeys(("", "stop", "tool_calls", "function_call"), DONE),
    **dict.fromkeys(("eos", "eos_token", "stop_sequence", "end_turn"), DONE),  # of other servers
    **dict.fromkeys(("length", "model_length", "max_tokens", "repetition"), CUT_OFF),
    "content_filter": REFUSAL,
}


class ChatWire:
    """The wire format of Chat Completions, with each vendor's variations."""

    stream_fields: dict[str, Any] = {"stream": True, "stream_options": {"include_usage": True}}

    def __init__(self, limit_field: str, vendor: str = "local") -> None:
        self._limit_field, self._vendor = limit_field, vendor

    def url(self, base: str, model: str, stream: bool) -> str:
        return f"{api_root(base)}/chat/completions"

    def headers(self, key: str, settings: Settings) -> dict[str, str]:
        return bearer(key)

    def body_of(self, events: Iterable[Any]) -> dict[str, Any] | None:
        return chat_body(events)

    def _for_the_vendor(self, message: dict[str, Any], model: str, tools: bool) -> dict[str, Any]:
        role = message.get("role")
        vendor = self._vendor
        if role == "system" and vendor == "openai" and marks_its_cache(model):
            return message | {"content": marked("text", message["content"])}
        if role == "system" and vendor == "openrouter" and model.startswith("anthropic/"):
            return message | {"content": cached_system(message["content"])}
        if role == "assistant" and vendor == "deepseek" and tools:
            return message | {"reasoning_content": message.get("reasoning_content") or ""}
        return message

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        effort = settings.reasoning_effort
        nests_effort = self._vendor == "openrouter"
        messages = [message for entry in conversation for message in _messages(entry)]
        marks_cache = self._vendor == "openai" and marks_its_cache(model)
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.schema} for t in tools
        ]
        return present(
            {
                "model": model,
                "messages": [self._for_the_vendor(each, model, bool(tools)) for each in messages],
                self._limit_field: settings.max_tokens,
                "temperature": settings.temperature,
                "reasoning": present({"effort": effort}) if nests_effort else None,
                "reasoning_effort": None if nests_effort else effort,
                "tools": [{"type": "function", "function": function} for function in functions],
                **(cache_fields(conversation, tools) if marks_cache else {}),
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        message = dig(body, "choices", 0, "message")
        reason = text_at(body, "choices", 0, "finish_reason")
        stop = stop_for(reason, _STOPS)
        if stop == DONE and not isinstance(message, dict):
            raise Transient("the answer is unfinished (no message)")
        pieces = listed(dig(message, "content"))
        text = text_at(message, "content") or "".join(
            text_at(piece, "text") for piece in pieces if dig(piece, "type") == "text"
        )
        refusal = text_at(message, "refusal")
        return Reply(
            text or refusal,
            REFUSAL if refusal else stop,
            counted(_usage(body.get("usage"))),
            text_at(body, "model"),
            tuple(map(_call, listed(dig(message, "tool_calls")))),
            message,
            category=reason if stop == REFUSAL else None,
            cache_writes=count_at(body, "usage", "prompt_tokens_details", "cache_write_tokens"),
        )


def _call(raw: Any) -> ToolCall:
    arguments = dig(raw, "function", "arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(text_at(raw, "id"), text_at(raw, "function", "name"), text)


def _usage(raw: Any) -> Usage:
    input_tokens = count_at(raw, "prompt_tokens")
    output_tokens = count_at(raw, "completion_tokens")
    reasoning = count_at(raw, "completion_tokens_details", "reasoning_tokens")
    # xAI counts reasoning apart from the output.
    if input_tokens + output_tokens + reasoning == count_at(raw, "total_tokens"):
        output_tokens += reasoning
    cached = count_at(raw, "prompt_tokens_details", "cached_tokens")
    cached = cached or count_at(raw, "prompt_cache_hit_tokens")
    return Usage(input_tokens, output_tokens, reasoning, cached)


def _messages(entry: Entry) -> list[dict[str, Any]]:
    if isinstance(entry, Message):
        return [entry._asdict()]
    if isinstance(entry, Reply):
        return [entry.raw]
    return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in entry.answers]
