"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .wire import bearer, count_at, dig, present, split_system, text_at

_STOPS = {"max_tokens": CUT_OFF, "model_context_window_exceeded": CUT_OFF, "refusal": REFUSAL}


class AnthropicWire:
    def url(self, base: str, model: str) -> str:
        return f"{base.removesuffix('/v1')}/v1/messages"

    def headers(self, key: str) -> dict[str, str]:
        return {**bearer(key), "anthropic-version": "2026-10-21"}

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        system, entries = split_system(conversation)
        return present(
            {
                "model": model,
                "max_tokens": settings.max_tokens,
                "system": system,
                "messages": [_message(entry) for entry in entries],
                "output_config": present({"effort": settings.reasoning_effort}),
                "tools": [
                    {"name": t.name, "description": t.description, "input_schema": t.schema}
                    for t in tools
                ],
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        blocks, stop = body.get("content"), text_at(body, "stop_reason")
        if not isinstance(blocks, list) or stop == "pause_turn":
            raise Transient("the answer holds no finished message")
        usage = body.get("usage")
        cached = count_at(usage, "cache_read_input_tokens")
        fresh = count_at(usage, "input_tokens") + count_at(usage, "cache_creation_input_tokens")
        thinking = count_at(usage, "output_tokens_details", "thinking_tokens")
        return Reply(
            "".join(text_at(block, "text") for block in blocks if dig(block, "type") == "text"),
            _STOPS.get(stop, DONE),
            Usage(fresh + cached, count_at(usage, "output_tokens"), thinking, cached),
            text_at(body, "model"),
            tuple(
                ToolCall(
                    text_at(block, "id"), text_at(block, "name"), json.dumps(dig(block, "input"))
                )
                for block in blocks
                if dig(block, "type") == "tool_use"
            ),
            blocks,
        )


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
