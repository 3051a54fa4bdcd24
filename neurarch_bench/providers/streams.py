"""Each format's events, rebuilt into the body that a plain request would have got.

A function returns None if the events end before the format's closing marker.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .events import END_OF_CHAT, TextPieces, decoded
from .wire import count_at, dig, fields, listed, present, text_at

Body = dict[str, Any]
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}
_CHAT_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


def anthropic_body(events: Iterable[Any]) -> Body | None:
    message: Body = {}
    blocks: dict[int, Body] = {}
    pieces = TextPieces()
    for event in events:
        kind = dig(event, "type")
        index = count_at(event, "index")
        delta = fields(event, "delta")
        if kind == "message_start":
            message = fields(event, "message")
        elif kind == "content_block_start":
            blocks[index] = fields(event, "content_block")
        elif kind == "content_block_delta" and index in blocks:
            if key := _DELTA_FIELDS.get(text_at(delta, "type")):
                pieces.add(blocks[index], key, delta.get(key))
            elif delta.get("type") == "signature_delta":
                blocks[index]["signature"] = delta.get("signature")
        elif kind == "message_delta":  # its counts are running totals
            usage = fields(message, "usage") | present(fields(event, "usage"))
            message |= delta | {"usage": usage}
        elif kind == "message_stop":
            pieces.join()
            return message | {"content": [_with_input(blocks[n]) for n in sorted(blocks)]}
    return None


def _with_input(block: Body) -> Body:
    """Return the block with its tool input parsed.

    A token limit can leave that input unfinished, and then the empty one stays.
    """
    parsed = decoded(text_at(block, "partial_json"))
    block.pop("partial_json", None)
    return block | ({"input": parsed} if isinstance(parsed, dict) else {})


def chat_body(events: Iterable[Any]) -> Body | None:
    message: Body = {"role": "assistant", "content": None}
    body: Body = {}
    calls: dict[int, Body] = {}
    details: dict[tuple[str, int], Body] = {}
    pieces = TextPieces()
    reason = None
    for event in events:
        if event == END_OF_CHAT:
            pieces.join()
            lists = {"tool_calls": [*calls.values()], "reasoning_details": [*details.values()]}
            choice = {"message": message | present(lists), "finish_reason": reason or "none given"}
            return body | {"choices": [choice]}
        body |= present({key: dig(event, key) for key in ("model", "usage")})
        reason = dig(event, "choices", 0, "finish_reason") or reason
        delta = fields(event, "choices", 0, "delta")
        for key in _CHAT_TEXTS:
            pieces.add(message, key, delta.get(key))
        for part in listed(delta.get("content")):
            if dig(part, "type") == "text":
                pieces.add(message, "content", dig(part, "text"))
        for piece in listed(delta.get("tool_calls")):
            blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            call = calls.setdefault(count_at(piece, "index"), blank)
            call["id"] = call["id"] or text_at(piece, "id")
            function = call["function"]
            function["name"] = function["name"] or text_at(piece, "function", "name")
            pieces.add(function, "arguments", dig(piece, "function", "arguments"))
        for piece in listed(delta.get("reasoning_details")):
            detail = details.setdefault((text_at(piece, "type"), count_at(piece, "index")), {})
            for key, value in present(fields(piece)).items():
                if key in ("text", "summary"):
                    pieces.add(detail, key, value)
                else:
                    detail[key] = value
    return None


def responses_body(events: Iterable[Any]) -> Body | None:
    for event in events:
        if dig(event, "type") in ("response.completed", "response.incomplete", "response.failed"):
            return fields(event, "response")
    return None


def gemini_body(events: Iterable[Any]) -> Body | None:
    body: Body = {}
    candidate: Body = {}
    parts: list[Body] = []
    pieces = TextPieces()
    for event in events:
        body |= fields(event)
        candidate |= fields(event, "candidates", 0)
        for part in map(fields, listed(dig(event, "candidates", 0, "content", "parts"))):
            if parts and _is_more_text(parts[-1], part):
                pieces.add(parts[-1], "text", part.get("text"))
            else:
                parts.append(part)
    if not (candidate.get("finishReason") or dig(body, "promptFeedback", "blockReason")):
        return None
    pieces.join()
    return body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts}}]}


def _is_more_text(earlier: Body, part: Body) -> bool:
    """Say whether a part continues plain text. A signature or call must be echoed as it came."""
    plain = (earlier.keys() | part.keys()) <= {"text", "thought"}
    return plain and earlier.get("thought") == part.get("thought")
