"""Google's generateContent API."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .wire import count_at, dig, listed, present, split_system, text_at

_STOPS = {
    **dict.fromkeys(("STOP", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), DONE),
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), CUT_OFF),
    **dict.fromkeys(("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), REFUSAL),
}


class GeminiWire:
    def url(self, base: str, model: str) -> str:
        name = quote(model.removeprefix("models/"), safe="")
        return f"{base.removesuffix('/v1beta')}/v1beta/models/{name}:generateContent"

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        system, entries = split_system(conversation)
        level = (settings.reasoning_effort or "").upper()
        config = {
            "maxOutputTokens": settings.max_tokens,
            "temperature": settings.temperature,
            "thinkingConfig": present({"thinkingLevel": level}),
        }
        functions = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.schema}
            for t in tools
        ]
        return present(
            {
                "contents": [_content(entry) for entry in entries],
                "systemInstruction": system and {"parts": [{"text": system}]},
                "generationConfig": present(config),
                "tools": functions and [{"functionDeclarations": functions}],
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        candidate = dig(body, "candidates", 0)
        parts = listed(dig(candidate, "content", "parts"))
        text = "".join(text_at(part, "text") for part in parts if not dig(part, "thought"))
        calls = tuple(
            ToolCall(text_at(call, "id"), text_at(call, "name"), json.dumps(dig(call, "args")))
            for part in parts
            if (call := dig(part, "functionCall"))
        )
        reason = text_at(candidate, "finishReason")
        stop = REFUSAL if dig(body, "promptFeedback", "blockReason") else _STOPS.get(reason)
        if stop is None and (reason == "OTHER" or not (text or calls)):
            raise Transient(f"the answer is unfinished ({reason[:40] or 'no candidate'})")
        counts = body.get("usageMetadata")
        thoughts = count_at(counts, "thoughtsTokenCount")
        usage = Usage(
            count_at(counts, "promptTokenCount"),
            count_at(counts, "candidatesTokenCount") + thoughts,
            thoughts,
            count_at(counts, "cachedContentTokenCount"),
        )
        return Reply(text, stop or DONE, usage, text_at(body, "modelVersion"), calls, parts)


def _content(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Message):
        return {
            "role": "user" if entry.role == "user" else "model",
            "parts": [{"text": entry.content}],
        }
    if isinstance(entry, Reply):
        return {"role": "model", "parts": entry.raw}
    parts = [
        {
            "functionResponse": present(
                {"id": call.id, "name": call.name, "response": {"output": text}}
            )
        }
        for call, text in entry.answers
    ]
    return {"role": "user", "parts": parts}
