"""Google's generateContent API."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Fatal, Reply, Settings, ToolCall, Usage
from .streams import gemini_body
from .wire import count_at, counted, dig, listed, present, split_system, stop_for, text_at

_STOPS = {
    **dict.fromkeys(("STOP", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), DONE),
    "TOO_MANY_TOOL_CALLS": DONE,
    "MAX_TOKENS": CUT_OFF,
    **dict.fromkeys(("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), REFUSAL),
    **dict.fromkeys(("ESCALATION", "LANGUAGE", "MODEL_ARMOR"), REFUSAL),
}
_PAUSED = "paused"  # the provider goes on from there


class GeminiWire:
    """The wire format of generateContent."""

    stream_fields: dict[str, Any] = {}

    def url(self, base: str, model: str, stream: bool) -> str:
        name = quote(model.removeprefix("models/"), safe="")
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"{base.removesuffix('/v1beta')}/v1beta/models/{name}:{method}"

    def headers(self, key: str, settings: Settings) -> dict[str, str]:
        return present({"x-goog-api-key": key})

    def body_of(self, events: Iterable[Any]) -> dict[str, Any] | None:
        return gemini_body(events)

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
        function_calls = [dig(part, "functionCall") for part in parts]
        calls = tuple(_call(call) for call in function_calls if call)
        blocked = text_at(body, "promptFeedback", "blockReason")
        reason = text_at(candidate, "finishReason")
        if not reason and (text or calls):
            reason = "STOP"
        if reason == "PUP_LIMITED_DISABLED":
            raise Fatal("Google has restricted this account (PUP_LIMITED_DISABLED)")
        pauses = {"CONTINUATION": _PAUSED} if text_at(candidate, "continuationToken") else {}
        stop = REFUSAL if blocked else stop_for(reason, _STOPS | pauses)
        category = (blocked or reason)[:40].lower() if stop == REFUSAL else None
        counts = body.get("usageMetadata")
        thoughts = count_at(counts, "thoughtsTokenCount")
        usage = Usage(
            count_at(counts, "promptTokenCount"),
            count_at(counts, "candidatesTokenCount") + thoughts,
            thoughts,
            count_at(counts, "cachedContentTokenCount"),
        )
        model = text_at(body, "modelVersion")
        return Reply(text, stop, counted(usage), model, calls, parts, category=category)


def _call(raw: Any) -> ToolCall:
    return ToolCall(text_at(raw, "id"), text_at(raw, "name"), json.dumps(dig(raw, "args")))


def _content(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Message):
        return {
            "role": "user" if entry.role == "user" else "model",
            "parts": [{"text": entry.content}],
        }
    if isinstance(entry, Reply):
        return {"role": "model", "parts": entry.raw}
    parts = []
    for call, text in entry.answers:
        response = present({"id": call.id, "name": call.name, "response": {"output": text}})
        parts.append({"functionResponse": response})
    return {"role": "user", "parts": parts}
