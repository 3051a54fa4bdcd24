"""A model behind an HTTP API."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..common.chat import Tool
from ..common.digest import digest
from ..common.text import clip
from . import errors
from .anthropic import AnthropicWire
from .base import CUT_OFF, DONE, Entry, ProviderError, Reply, Settings, Transient, total_usage
from .chat import ChatWire
from .endpoint import Endpoint
from .events import PlainBody, read_events
from .gemini import GeminiWire
from .prices import Price
from .responses import ResponsesWire
from .secrets import redact
from .vendors import VENDORS
from .wire import Wire, dig, text_at

_PROMPT_MESSAGES = 2  # the system's and the user's
_MOST_CONTINUATIONS = 64
# Calls that start together all miss the cache, and all pay to write it.
_HEAD_START_SECONDS = 3.0


class ApiProvider:
    """A provider that sends each conversation to a vendor's endpoint, in its wire format."""

    def __init__(
        self, vendor: str, model: str, endpoint: Endpoint, settings: Settings, price: Price | None
    ) -> None:
        self.vendor, self.model, self.settings, self.price = vendor, model, settings, price
        self.endpoint = endpoint
        self.server = f"{vendor} {endpoint.base_url}"
        wires: dict[str, Wire] = {
            "anthropic": AnthropicWire(),
            "gemini": GeminiWire(),
            "chat": ChatWire(VENDORS[vendor].limit_field, vendor),
        }
        self.wire = wires[VENDORS[vendor].wire]
        self.limit_was_asked = False
        self._needs_responses = False
        # What is paid for of an answer that broke off after a pause, and the request for the rest.
        self._paused: dict[str, tuple[list[Reply], dict[str, Any]]] = {}
        self._first_call = threading.Lock()
        self._cache_written = threading.Event()

    def complete(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        if VENDORS[self.vendor].batches and not self._first_call.acquire(blocking=False):
            self._cache_written.wait(_HEAD_START_SECONDS)
        try:
            if self.vendor == "openai" and tools:
                return self._openai_with_tools(conversation, tools)
            return self._call(self.wire, conversation, tools)
        except ProviderError as error:
            return self.reply_despite(error, conversation)
        finally:
            self._cache_written.set()

    def reply_despite(self, error: ProviderError, conversation: Sequence[Entry]) -> Reply:
        """Return a cut-off reply if the model outgrew its context; otherwise raise the error."""
        # Conversations grow when a model fails, so to leave such tasks out would flatter it.
        if len(conversation) > _PROMPT_MESSAGES and errors.is_overflow(error):
            return Reply("", CUT_OFF)
        error.args = (redact(str(error)),)
        raise error

    def close(self) -> None:
        """Do nothing, since connections end with the process."""

    def _openai_with_tools(self, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        """Try Chat Completions, and use the Responses API if the model takes no tools there.

        Which models take tools in a chat changes often, and being told no costs nothing.
        """
        echoed = [entry.raw for entry in conversation if isinstance(entry, Reply)]
        # A conversation stays in the format of its first reply, which for Responses is a list.
        use_responses = isinstance(echoed[0], list) if echoed else self._needs_responses
        if use_responses:
            return self._call(ResponsesWire(), conversation, tools)
        try:
            return self._call(self.wire, conversation, tools)
        except ProviderError as error:
            if echoed or error.status != 400 or "tool" not in str(error).lower():
                raise
        self._needs_responses = True
        return self._call(ResponsesWire(), conversation, tools)

    def request(
        self, wire: Wire, conversation: Sequence[Entry], tools: Sequence[Tool], stream: bool
    ) -> dict[str, Any]:
        """Return the body of a request, with the user's extra fields merged in."""
        request = wire.request(self.model, self.settings, conversation, tools)
        if stream:
            request = request | wire.stream_fields
        return _merged(request, self.settings.extra or {})

    def _call(self, wire: Wire, conversation: Sequence[Entry], tools: Sequence[Tool]) -> Reply:
        request = self.request(wire, conversation, tools, self.endpoint.stream)
        key = digest(request)
        segments, request = self._paused.pop(key, ([], request))
        while len(segments) < _MOST_CONTINUATIONS:
            try:
                status, headers, body = self._post(wire, request)
                segments.append(self.reply_in(wire, status, headers, body))
            except Transient:
                if segments:
                    self._paused[key] = (segments, request)
                raise
            paused = dig(body, "candidates", 0, "finishReason") == "CONTINUATION"
            token = text_at(body, "candidates", 0, "continuationToken")
            if not (paused and token):
                return _joined(segments)
            request |= {"continuationToken": token}
        raise ProviderError(f"the answer was paused {_MOST_CONTINUATIONS} times")

    def _post(self, wire: Wire, request: dict[str, Any]) -> tuple[int, dict[str, str], Any]:
        endpoint = self.endpoint
        url = wire.url(endpoint.base_url, self.model, endpoint.stream)
        headers = wire.headers(endpoint.usual_key, self.settings)
        with endpoint.send(url, headers, json.dumps(request).encode()) as response:
            self._cache_written.set()
            return response.status, response.headers, _body_of(wire, read_events(response.lines))

    def reply_in(self, wire: Wire, status: int, headers: dict[str, str], body: Any) -> Reply:
        """Return the reply that a response holds, or raise the ProviderError that it means."""
        body = redact(body)
        if dig(body, "choices", 0, "error"):
            body = body["choices"][0]
        if status != 200 or dig(body, "error"):
            if reply := errors.as_models_doing(status, body):
                return reply
            raise errors.classify(status, headers, body, VENDORS[self.vendor].prefix)
        if not isinstance(body, dict):
            excerpt = clip(str(body).strip()) or "blank"
            raise Transient(f"the answer is not a JSON object: {excerpt}")
        reply = wire.reply(body)
        if reply.stop == DONE and not (reply.text or reply.calls or reply.usage):
            raise Transient("the answer is empty, and counts no tokens")
        return reply


def _body_of(wire: Wire, events: Iterator[Any]) -> Any:
    """Return the rebuilt stream; or else the error or plain body that came in its place."""
    instead: list[Any] = []

    def stream_events(events: Iterable[Any]) -> Iterator[Any]:
        for event in events:
            if isinstance(event, PlainBody) and isinstance(event.body, list):
                yield from stream_events(event.body)  # Gemini's, where a gateway drops alt=sse
            elif isinstance(event, PlainBody):
                instead.append(event.body)
                return
            elif dig(event, "error") or dig(event, "choices", 0, "error"):
                instead.append(event)
                return
            elif dig(event, "type") == "error":
                instead.append({"error": event})
                return
            else:
                yield event

    body = wire.body_of(stream_events(events))
    if body is None and not instead:
        raise Transient("the stream ended early (if it always does, try --no-stream)")
    return instead[0] if body is None else body


def _joined(segments: Sequence[Reply]) -> Reply:
    if len(segments) == 1:
        return segments[0]
    return segments[-1]._replace(
        text="".join(segment.text for segment in segments),
        usage=total_usage(segments),
        calls=tuple(call for segment in segments for call in segment.calls),
        raw=[part for segment in segments for part in segment.raw or ()],
    )


def _merged(request: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """Return the request with `extra` merged in at every depth. A null removes a field."""
    merged = dict(request)
    for key, value in extra.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged
