"""The Model Context Protocol over standard input and output: JSON-RPC, a message to a line."""

from __future__ import annotations

import json
import traceback
from typing import Any, BinaryIO

from ..common.errors import BenchError
from ..common.files import decode, parse_json
from ..common.text import quote, unknown
from ..common.version import VERSION
from .api import Json
from .tools import TOOLS

MAX_MESSAGE_BYTES = 16 << 20
VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL = -32603
UNSUPPORTED_VERSION = -32022
_MESSAGE = "the message"
# This revision has no handshake: each request names its version.
STATELESS = "2026-07-28"
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "neurarch-bench", "version": VERSION}
_CACHEABLE = {"ttlMs": 3_600_000, "cacheScope": "public"}


def serve(source: BinaryIO, sink: BinaryIO) -> None:
    """Answer each message from `source` on `sink`, until the input ends."""
    while line := source.readline(MAX_MESSAGE_BYTES + 1):
        answer: Any
        if len(line) > MAX_MESSAGE_BYTES:
            while line and not line.endswith(b"\n"):
                line = source.readline(1 << 20)
            answer = _error(None, INVALID_REQUEST, f"the limit is {MAX_MESSAGE_BYTES >> 20} MiB")
        else:
            answer = _answer_line(line) if line.strip() else None
        if answer:
            sink.write(json.dumps(answer).encode() + b"\n")
            sink.flush()


def _answer_line(line: bytes) -> Json | list[Json] | None:
    try:
        message = parse_json(decode(line, _MESSAGE), _MESSAGE)
    except BenchError as error:
        return _error(None, PARSE_ERROR, str(error))
    if isinstance(message, list) and message:
        return list(filter(None, map(_answer, message)))
    return _answer(message)


def _error(request_id: Any, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def _answer(message: Any) -> Json | None:
    fields = message if isinstance(message, dict) else {}
    request_id = fields.get("id")
    method = fields.get("method")
    params = fields.get("params") or {}
    if "result" in fields or "error" in fields or (isinstance(method, str) and request_id is None):
        return None  # a response or a notification
    if not isinstance(method, str):
        return _error(request_id, INVALID_REQUEST, "a request is an object with a method")
    if method not in _METHODS:
        return _error(request_id, NO_METHOD, f"unknown method {quote(method)}")
    if not isinstance(params, dict):
        return _error(request_id, INVALID_PARAMS, "params must be an object")
    meta = params.get("_meta")
    version = meta.get(f"{_META}protocolVersion") if isinstance(meta, dict) else None
    if version not in (None, STATELESS, *VERSIONS):
        refusal = _error(request_id, UNSUPPORTED_VERSION, f"unsupported version {quote(version)}")
        refusal["error"]["data"] = {"requested": str(version), "supported": [STATELESS, *VERSIONS]}
        return refusal
    try:
        result = _METHODS[method](params)
        if version == STATELESS or method == "server/discover":
            result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
            if method != "tools/call":
                result |= _CACHEABLE
        return {"jsonrpc": "2.0", "id": request_id, "result": result}
    except BenchError as error:
        return _error(request_id, INVALID_PARAMS, str(error))
    except Exception:  # a bug of ours should cost one call, not the agent's connection
        traceback.print_exc()
        return _error(request_id, INTERNAL, "a bug; see the server's log")


def _initialize(params: Json) -> Json:
    asked = params.get("protocolVersion")
    return {
        "protocolVersion": asked if asked in VERSIONS else VERSIONS[-1],
        "capabilities": {"tools": {}},
        "serverInfo": _SERVER,
    }


def _discover(params: Json) -> Json:
    return {"supportedVersions": [STATELESS, *VERSIONS], "capabilities": {"tools": {}}}


def _list(params: Json) -> Json:
    hints = {"readOnlyHint": True, "openWorldHint": False}
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.schema,
            "annotations": hints,
        }
        for tool, _ in TOOLS
    ]
    return {"tools": tools}


def _call(params: Json) -> Json:
    name = params.get("name")
    arguments = params.get("arguments") or {}
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise BenchError("a call needs a name, and its arguments must be an object")
    by_name = {tool.name: run for tool, run in TOOLS}
    try:
        if name not in by_name:
            raise BenchError(unknown("tool", name, by_name))
        result = by_name[name](arguments)
    except BenchError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    content = [{"type": "text", "text": json.dumps(result)}]
    return {"content": content, "structuredContent": result, "isError": False}


def _ping(params: Json) -> Json:
    return {}


_METHODS = {
    "initialize": _initialize,
    "server/discover": _discover,
    "ping": _ping,
    "tools/list": _list,
    "tools/call": _call,
}
