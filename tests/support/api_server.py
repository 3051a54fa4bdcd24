"""A loopback server that speaks each vendor's API, and rejects what that vendor rejects.

Its "model" is `answer`: a function from the request to a Said. `fault` may return a name from
FAULTS, or (status, headers, body), to be sent instead. `damage` may change the text of a stream.
"""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from .api_batches import Batches
from .api_streams import as_stream
from .helpers import KEY

SIGNATURE = "c2lnbmF0dXJl"
THOUGHT = 'A draft: {"actions": [{"type": "clear_canvas"}]}'
FAULTS = ("429", "500", "529", "drop", "short", "error-in-200", "blank", "endless")
INPUT, CACHED, OUTPUT, REASONING = 100, 30, 50, 20  # once normalised


class Said(NamedTuple):
    text: str = '{"actions": []}'
    stop: str = "done"
    calls: tuple = ()  # each the arguments of one call


class Request(NamedTuple):
    vendor: str
    wire: str
    path: str
    headers: dict
    body: dict

    @property
    def asks_for_a_stream(self):
        return self.body.get("stream", "alt=sse" in self.path)

    @property
    def turns(self):
        return self.body.get("messages") or self.body.get("contents") or self.body["input"]

    @property
    def user_texts(self):
        """What the harness said, without tool results."""
        turns = [
            t.get("content") or t["parts"][0].get("text")
            for t in self.turns
            if t.get("role") == "user"
        ]
        return [text for text in turns if isinstance(text, str)]

    @property
    def tool_answers(self):
        answers = []
        for turn in self.turns:
            if turn.get("role") == "tool" or turn.get("type") == "function_call_output":
                answers.append(
                    (
                        turn.get("tool_call_id") or turn["call_id"],
                        turn.get("content") or turn["output"],
                    )
                )
            for piece in _pieces(turn):
                if piece.get("type") == "tool_result":
                    answers.append((piece["tool_use_id"], piece["content"]))
                elif response := piece.get("functionResponse"):
                    answers.append((response["id"], response["response"]["output"]))
        return answers


def _pieces(turn):
    content = turn.get("parts") or turn.get("content")
    return content if isinstance(content, list) else []


def objection(request):
    """Why the real API would answer 400."""
    body, text = request.body, json.dumps(request.body)
    calls = text.count('"call-') - len(request.tool_answers)
    checks = {
        "every tool call needs one result": calls == len(request.tool_answers),
        "thinking must be echoed unchanged": not calls
        or (SIGNATURE in text and json.dumps(THOUGHT) in text),
        "a message may not be empty": '"content": ""' not in text and '"text": ""' not in text,
    }
    if request.wire == "anthropic":
        roles = [turn["role"] for turn in request.turns]
        version = request.headers.get("anthropic-version")
        checks |= {
            "anthropic-version is required": version in ("2026-10-21", "2023-06-01"),
            "max_tokens is required": "max_tokens" in body and "model" in body,
            "temperature is not supported": version == "2023-06-01"
            or body.keys().isdisjoint(("temperature", "top_p", "top_k")),
            "roles must alternate": roles == ["user", "assistant"] * (len(roles) // 2) + ["user"],
            "tools need input_schema": all(
                "input_schema" in tool for tool in body.get("tools", ())
            ),
        }
    elif request.wire == "gemini":
        checks |= {
            "unknown field": body.keys()
            <= {"contents", "systemInstruction", "generationConfig", "tools", "continuationToken"},
            "roles are user and model": {turn["role"] for turn in request.turns}
            <= {"user", "model"},
        }
    elif request.wire == "chat":
        newer = request.vendor == "openai" and body["model"].startswith("gpt-6")
        checks |= {
            "use max_completion_tokens": not (newer and "max_tokens" in body),
            "use max_tokens": request.vendor not in ("grok", "deepseek", "local")
            or "max_completion_tokens" not in body,
            "reasoning_content must be passed back": request.vendor != "deepseek"
            or "tools" not in body
            or all("reasoning_content" in t for t in request.turns if t["role"] == "assistant"),
            "Function tools are not supported here; use /v1/responses": not (
                newer and "tools" in body
            ),
        }
    return next((reason for reason, holds in checks.items() if not holds), None)


def _anthropic(said, calls, vendor):
    content = [{"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}]
    content += [{"type": "text", "text": half} for half in (said.text[:5], said.text[5:]) if half]
    content += [{"type": "tool_use", "id": i, "name": "check_design", "input": a} for i, a in calls]
    stops = {
        "done": "tool_use" if calls else "end_turn",
        "cut-off": "max_tokens",
        "refusal": "refusal",
    }
    usage = {
        "input_tokens": INPUT - CACHED - 10,
        "cache_creation_input_tokens": 10,
        "cache_read_input_tokens": CACHED,
        "output_tokens": OUTPUT,
        "output_tokens_details": {"thinking_tokens": REASONING},
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "served-1"}
    return head | {"content": content, "stop_reason": stops[said.stop], "usage": usage}


def _gemini(said, calls, vendor):
    parts = [{"text": THOUGHT, "thought": True}, *([{"text": said.text}] if said.text else [])]
    for i, args in calls:
        call = {"id": i, "name": "check_design", "args": args}
        parts.append({"functionCall": call, "thoughtSignature": SIGNATURE})
    reason = {"done": "STOP", "cut-off": "MAX_TOKENS", "refusal": "SAFETY"}.get(said.stop)
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
    }
    paused = {"finishReason": "CONTINUATION", "continuationToken": "more"}
    candidate = ({"finishReason": reason} if reason else paused) | (
        {"content": {"role": "model", "parts": parts}} if said.text or calls else {}
    )
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "served-1"}


def _chat(said, calls, vendor):
    message = {"role": "assistant", "content": said.text or None, "reasoning_content": THOUGHT}
    if calls:
        message["reasoning_details"] = [{"signature": SIGNATURE}]
        message["tool_calls"] = [
            {
                "id": i,
                "type": "function",
                "function": {
                    "name": "check_design",
                    "arguments": a if isinstance(a, str) else json.dumps(a),
                },
            }
            for i, a in calls
        ]
    stops = {
        "done": "tool_calls" if calls else "stop",
        "cut-off": "length",
        "refusal": "content_filter",
    }
    usage = {
        "prompt_tokens": INPUT,
        "completion_tokens": OUTPUT - REASONING * (vendor == "grok"),
        "total_tokens": INPUT + OUTPUT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens_details": {"reasoning_tokens": REASONING},
    }
    choice = {"index": 0, "message": message, "finish_reason": stops[said.stop]}
    head = {"id": "c1", "object": "chat.completion", "created": 1, "model": "served-1"}
    return head | {"choices": [choice], "usage": usage}


def _responses(said, calls, vendor):
    summary = [{"type": "summary_text", "text": THOUGHT}]
    output = [{"type": "reasoning", "id": "r1", "summary": summary, "encrypted_content": SIGNATURE}]
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output.append(
            {
                "type": "message",
                "id": "m1",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    output += [
        {"type": "function_call", "call_id": i, "name": "check_design", "arguments": json.dumps(a)}
        for i, a in calls
    ]
    reason = {"done": None, "cut-off": "max_output_tokens", "refusal": "content_filter"}[said.stop]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "served-1",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": output,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "usage": {
            "input_tokens": INPUT,
            "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": REASONING},
            "total_tokens": INPUT + OUTPUT,
        },
    }


_WIRES = {
    "/v1/messages": ("anthropic", _anthropic),
    ":generateContent": ("gemini", _gemini),
    ":streamGenerateContent": ("gemini", _gemini),
    "/v1/chat/completions": ("chat", _chat),
    "/v1/responses": ("responses", _responses),
}


def error(message, **more):
    return {"error": {"message": message, **more}}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        with contextlib.suppress(OSError, json.JSONDecodeError):  # the client was killed
            self.respond(self.rfile.read(int(self.headers["Content-Length"] or 0)))

    do_GET = do_POST

    def respond(self, data):
        server, headers = self.server, {k.lower(): v for k, v in self.headers.items()}
        path = self.path.partition("?")[0]
        vendor = path.split("/api/")[1].split("/")[0]
        wire = next((entry[0] for end, entry in _WIRES.items() if path.endswith(end)), None)
        request = wire and Request(vendor, wire, self.path, headers, json.loads(data))
        server.requests += [request] if request else []
        own = {"gemini": "x-goog-api-key", "azure": "api-key"}.get(vendor, "authorization")
        key = headers.get(own, "").removeprefix("Bearer ")
        if headers["user-agent"].startswith("Python-urllib"):
            return self.send(403, {}, "error code: 1010")
        if key != KEY and vendor != "local":
            return self.send(401, {}, error(f"Incorrect API key provided: {key}"))
        if not request:
            answer = server.batches.route(self.command, server.address + self.path, headers, data)
            return self.send(*answer) if isinstance(answer, tuple) else self.send(200, {}, answer)
        if fault := server.refusal_of(request):
            return self.misbehave(fault) if isinstance(fault, str) else self.send(*fault)
        body = server.body_for(request)
        if request.asks_for_a_stream if server.streams is None else server.streams:
            text = server.damage(as_stream(wire, body))
            return self.send(200, {"Content-Type": "text/event-stream"}, text)
        return self.send(200, {}, body)

    def send(self, status, headers, body):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def misbehave(self, fault):
        if fault.isdigit():
            self.send(
                int(fault),
                {"retry-after-ms": "5"},
                "<html>busy</html>" if fault == "500" else error("busy"),
            )
        elif fault == "short":
            self.send(200, {"Content-Length": 999}, '{"choices": [')
        elif fault == "error-in-200":
            self.send(200, {}, error("upstream failed", code=502))
        elif fault == "blank":
            self.send(200, {}, "\n\n")
        elif fault in ("endless", "endless-headers"):
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n" + (b"\r\n" if fault == "endless" else b"X-Slow: ")
            )
            for _ in range(3000):
                self.wfile.write(b"\n" if fault == "endless" else b"x")
                time.sleep(0.02)


class ApiServer(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.answer = lambda request: Said()
        self.fault = lambda request: None
        self.damage = lambda text: text
        self.streams = None  # True or False to ignore what is asked for
        self.model = "served-1"
        self.batches = Batches(self._in_a_batch)

    def refusal_of(self, request):
        if reason := objection(request):
            return 400, {}, error(reason, type="invalid_request_error")
        return self.fault(request)

    def body_for(self, request):
        said, write = self.answer(request), dict(_WIRES.values())[request.wire]
        calls = [(f"call-{len(request.turns)}-{i}", args) for i, args in enumerate(said.calls)]
        body = write(said, calls, request.vendor)
        return body | {"model" if "model" in body else "modelVersion": self.model}

    def _in_a_batch(self, wire, body):
        vendor = "claude" if wire == "anthropic" else "openai"
        request = Request(vendor, wire, "batch", {"anthropic-version": "2026-10-21"}, body)
        self.requests.append(request)
        status, _, answer = self.refusal_of(request) or (200, {}, self.body_for(request))
        return status, answer

    @property
    def address(self):
        return f"http://127.0.0.1:{self.server_port}"

    def base_url(self, vendor):
        return f"{self.address}/api/{vendor}" + "/v1" * (vendor not in ("claude", "gemini"))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
