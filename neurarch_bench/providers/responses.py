"""OpenAI's Responses API: the only way that its newer models both reason and call tools."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..common.chat import Message, Tool
from .base import CUT_OFF, DONE, REFUSAL, Entry, Reply, Settings, ToolCall, Transient, Usage
from .streams import responses_body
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
    split_system,
    stop_for,
    text_at,
)

_WHY_INCOMPLETE = {"max_output_tokens": CUT_OFF, "max_tokens": CUT_OFF, "content_filter": REFUSAL}


class ResponsesWire:
    """The wire format of the Responses API."""

    stream_fields: dict[str, Any] = {"stream": True}

    def url(self, base: str, model: str, stream: bool) -> str:
        return f"{api_root(base)}/responses"

    def headers(self, key: str, settings: Settings) -> dict[str, str]:
        return bearer(key)

    def body_of(self, events: Iterable[Any]) -> dict[str, Any] | None:
        return responses_body(events)

    def request(
        self, model: str, settings: Settings, conversation: Sequence[Entry], tools: Sequence[Tool]
    ) -> dict[str, Any]:
        system, entries = split_system(conversation)
        items = [item for entry in entries for item in _items(entry)]
        opening: dict[str, Any] = {"instructions": system, "input": items}
        if system and marks_its_cache(model):  # a bare string cannot be marked
            first = {"role": "developer", "content": marked("input_text", system)}
            opening = {"input": [first, *items], **cache_fields(conversation, tools)}
        return present(
            {
                "model": model,
                **opening,
                "max_output_tokens": settings.max_tokens,
                "temperature": settings.temperature,
                "reasoning": present({"effort": settings.reasoning_effort}),
                "tools": [_function(tool) for tool in tools],
                # Nothing is kept on the server, so reasoning travels with the conversation.
                "store": False,
                "include": ["reasoning.encrypted_content"],
            }
        )

    def reply(self, body: dict[str, Any]) -> Reply:
        items = body.get("output")
        status = text_at(body, "status")
        if not isinstance(items, list) or status not in ("completed", "incomplete"):
            raise Transient(f"the answer is unfinished ({status[:40] or 'no output'})")
        messages = [item for item in items if dig(item, "type") == "message"]
        pieces = [piece for message in messages for piece in listed(dig(message, "content"))]
        refusal = "".join(text_at(piece, "refusal") for piece in pieces)
        reason = text_at(body, "incomplete_details", "reason")
        stop = stop_for(reason, _WHY_INCOMPLETE) if status == "incomplete" else DONE
        usage = body.get("usage")
        return Reply(
            "".join(text_at(piece, "text") for piece in pieces) or refusal,
            REFUSAL if refusal else stop,
            counted(_usage(usage)),
            text_at(body, "model"),
            tuple(_call(item) for item in items if dig(item, "type") == "function_call"),
            items,
            category=reason if stop == REFUSAL else None,
            cache_writes=count_at(usage, "input_tokens_details", "cache_write_tokens"),
        )


def _usage(raw: Any) -> Usage:
    return Usage(
        count_at(raw, "input_tokens"),
        count_at(raw, "output_tokens"),
        count_at(raw, "output_tokens_details", "reasoning_tokens"),
        count_at(raw, "input_tokens_details", "cached_tokens"),
    )


def _call(item: Any) -> ToolCall:
    return ToolCall(text_at(item, "call_id"), text_at(item, "name"), text_at(item, "arguments"))


def _function(tool: Tool) -> dict[str, Any]:
    head = {"type": "function", "name": tool.name, "description": tool.description}
    return {**head, "parameters": tool.schema, "strict": False}


def _items(entry: Entry) -> list[Any]:
    if isinstance(entry, Message):
        return [entry._asdict()]
    if isinstance(entry, Reply):
        return listed(entry.raw)
    return [
        {"type": "function_call_output", "call_id": call.id, "output": text}
        for call, text in entry.answers
    ]
