"""A plain body of each wire format, as the events that its vendor would stream."""

import json

PIECE = 7  # characters


def _pieces(text):
    return [text[start : start + PIECE] for start in range(0, len(text or ""), PIECE)]


def _anthropic(body):
    usage = body["usage"]
    opening = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        if block["type"] == "tool_use":
            start, kind, key = block | {"input": {}}, "input_json", "partial_json"
            text = json.dumps(block["input"])
        else:
            kind = key = block["type"]
            start, text = dict.fromkeys(block, "") | {"type": kind}, block[key]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        deltas = [{"type": f"{kind}_delta", key: piece} for piece in _pieces(text)]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {key: body.get(key) for key in ("stop_reason", "stop_details")}
    totals = {"output_tokens": usage["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": delta, "usage": totals}
    yield {"type": "message_stop"}


def _chat(body):
    (choice,) = body["choices"]
    message, head = choice["message"], {k: body[k] for k in ("id", "created", "model")}
    head |= {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant"}]
    for key in ("reasoning_content", "content"):
        deltas += [{key: piece} for piece in _pieces(message[key])]
    deltas += [{"reasoning_details": [each]} for each in message.get("reasoning_details", ())]
    for index, call in enumerate(message.get("tool_calls", ())):
        function = call["function"]
        calls = [call | {"function": function | {"arguments": ""}}]
        calls += [{"function": {"arguments": piece}} for piece in _pieces(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **each}]} for each in calls]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": body["usage"]}
    yield "[DONE]"


def _responses(body):
    opening = body | {"output": [], "status": "in_progress", "usage": None}
    yield {"type": "response.created", "sequence_number": 0, "response": opening}
    yield {"type": f"response.{body['status']}", "sequence_number": 1, "response": body}


def _gemini(body):
    (candidate,) = body["candidates"]
    for part in candidate.get("content", {}).get("parts", ()):
        for piece in [part | {"text": text} for text in _pieces(part.get("text"))] or [part]:
            yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
    yield body | {"candidates": [{k: v for k, v in candidate.items() if k != "content"}]}


def as_stream(wire, body):
    write = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "gemini": _gemini}
    text = ""
    for event in write[wire](body):
        named = f"event: {event['type']}\r\n" if wire in ("anthropic", "responses") else ""
        text += f"{named}data: {event if isinstance(event, str) else json.dumps(event)}\r\n\r\n"
    return text
