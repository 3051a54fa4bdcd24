"""The batch APIs of Anthropic and OpenAI. Each method is one attempt, and raises ProviderError."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

from ..common.chat import Tool
from . import errors
from .api import ApiProvider
from .base import Entry, ProviderError, Reply, Transient
from .events import decoded
from .responses import ResponsesWire
from .secrets import redact
from .transport import Response
from .vendors import VENDORS
from .wire import Wire, api_root, count_at, dig, fields, listed, text_at

_LISTED = 100  # the newest batches, among which one whose id was lost is looked for
_BOUNDARY = "neurarch-bench-5b1f0c7e9a3d4e62"  # JSON Lines can have no line that is this


class BatchRequest(NamedTuple):
    """One call that is to be made in a batch."""

    conversation: Sequence[Entry]
    tools: Sequence[Tool]


class BatchResult(NamedTuple):
    """The HTTP status and body that one request of a batch got."""

    status: int
    body: Any


class Rejected(ProviderError):
    """The vendor took the batch, and then ran none of it."""


class BatchApi:
    """The part of a batch API that the vendors share."""

    def __init__(self, provider: ApiProvider) -> None:
        self.provider = provider

    def create(self, token: str, requests: Mapping[str, BatchRequest]) -> str:
        """Send the requests, each under its id, and return the batch's id."""
        raise NotImplementedError

    def candidates(self, token: str, count: int) -> list[str]:
        """Return the ids of the batches that may be the one sent with this token."""
        raise NotImplementedError

    def outcomes(self, batch: str) -> dict[str, BatchResult] | None:
        """Return each request's outcome by its id, or None while the batch is running."""
        raise NotImplementedError

    def reply(self, outcome: BatchResult, request: BatchRequest) -> Reply:
        """Return the reply in a request's outcome, or raise the ProviderError that it means."""
        try:
            reply = self.provider.reply_in(self._wire(request), outcome.status, {}, outcome.body)
        except ProviderError as error:
            reply = self.provider.reply_despite(error, request.conversation)
        return reply._replace(batched=True)

    def _wire(self, request: BatchRequest) -> Wire:
        return self.provider.wire

    def _request(self, request: BatchRequest) -> dict[str, Any]:
        return self.provider.request(self._wire(request), *request, stream=False)

    def _url(self, path: str) -> str:
        raise NotImplementedError

    @contextmanager
    def _open(self, path: str, body: bytes | None = None, **headers: str) -> Iterator[Response]:
        provider = self.provider
        endpoint = provider.endpoint
        headers = provider.wire.headers(endpoint.usual_key, provider.settings) | headers
        with endpoint.send(self._url(path), headers, body) as response:
            if response.status != 200:
                error_body = redact(decoded("".join(response.lines)))
                prefix = VENDORS[provider.vendor].prefix
                raise errors.classify(response.status, response.headers, error_body, prefix)
            yield response

    def _json(self, path: str, body: bytes | None = None, **headers: str) -> dict[str, Any]:
        with self._open(path, body, **headers) as response:
            answer = decoded("".join(response.lines))
        if not isinstance(answer, dict):
            raise Transient("the answer is not a JSON object")
        return answer

    def _lines(self, path: str) -> list[Any]:
        with self._open(path) as response:
            lines = [decoded(line) for line in response.lines if line.strip()]
        if not all(isinstance(line, dict) for line in lines):
            raise Transient("the batch's results broke off")
        return lines


def _id_in(answer: Any) -> str:
    found = text_at(answer, "id")
    if not found:
        raise Transient("the answer holds no id")
    return quote(found, safe="")


class AnthropicBatches(BatchApi):
    """Anthropic's Message Batches API."""

    def _url(self, path: str) -> str:
        provider = self.provider
        return f"{provider.wire.url(provider.endpoint.base_url, '', False)}/batches{path}"

    def create(self, token: str, requests: Mapping[str, BatchRequest]) -> str:
        entries = [
            {"custom_id": key, "params": self._request(request)}
            for key, request in requests.items()
        ]
        return _id_in(self._json("", json.dumps({"requests": entries}).encode()))

    def candidates(self, token: str, count: int) -> list[str]:
        """Match by size, since a batch has no name of ours here until its results are in."""

        def size(batch: Any) -> int:
            counts = fields(batch, "request_counts")
            return sum(count_at(counts, state) for state in counts)

        batches = listed(self._json(f"?limit={_LISTED}").get("data"))
        return [_id_in(batch) for batch in batches if size(batch) == count]

    def outcomes(self, batch: str) -> dict[str, BatchResult] | None:
        if self._json(f"/{batch}").get("processing_status") != "ended":
            return None
        outcomes = {}
        for line in self._lines(f"/{batch}/results"):  # results_url could lead the key elsewhere
            result = fields(line, "result")
            error = dig(result, "error", "error") or result.get("error") or result.get("type")
            body = result.get("message") or {"error": error or "no result"}
            outcomes[text_at(line, "custom_id")] = BatchResult(200, body)
        return outcomes


class OpenAiBatches(BatchApi):
    """OpenAI's Batch API, which takes and returns files of JSON Lines."""

    def _url(self, path: str) -> str:
        return api_root(self.provider.endpoint.base_url) + path

    def _wire(self, request: BatchRequest) -> Wire:
        """Use Responses for tools, since being told that a chat takes none would cost a round."""
        return ResponsesWire() if request.tools else self.provider.wire

    def create(self, token: str, requests: Mapping[str, BatchRequest]) -> str:
        first = next(iter(requests.values()))
        route = self._wire(first).url("/v1", "", False)
        entries = (
            {"custom_id": key, "method": "POST", "url": route, "body": self._request(request)}
            for key, request in requests.items()
        )
        lines = "".join(json.dumps(entry) + "\n" for entry in entries)
        part = f"--{_BOUNDARY}\r\nContent-Disposition: form-data; name="
        form = (
            f'{part}"purpose"\r\n\r\nbatch\r\n'
            f'{part}"file"; filename="{token}.jsonl"\r\n\r\n{lines}\r\n--{_BOUNDARY}--\r\n'
        )
        multipart = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
        file = _id_in(self._json("/files", form.encode(), **multipart))
        batch = {"input_file_id": file, "endpoint": route, "completion_window": "24h"}
        named = batch | {"metadata": {"neurarch-bench": token}}
        return _id_in(self._json("/batches", json.dumps(named).encode()))

    def candidates(self, token: str, count: int) -> list[str]:
        batches = listed(self._json(f"/batches?limit={_LISTED}").get("data"))
        return [_id_in(b) for b in batches if dig(b, "metadata", "neurarch-bench") == token]

    def outcomes(self, batch: str) -> dict[str, BatchResult] | None:
        state = self._json(f"/batches/{batch}")
        if state.get("status") == "failed":
            cause = redact(text_at(state, "errors", "data", 0, "message"))
            raise Rejected(f"the batch was rejected: {cause[:300] or 'no reason is given'}")
        if state.get("status") not in ("completed", "expired", "cancelled"):
            return None
        outcomes = {}
        files = [text_at(state, "error_file_id"), text_at(state, "output_file_id")]
        for file in filter(None, files):
            for line in self._lines(f"/files/{quote(file, safe='')}/content"):
                body = dig(line, "response", "body") or {"error": line.get("error") or "no result"}
                status = count_at(line, "response", "status_code") or 200
                outcomes[text_at(line, "custom_id")] = BatchResult(status, body)
        return outcomes


def batch_api(provider: Any) -> BatchApi:
    """Return the batch API of a provider's vendor."""
    return {"claude": AnthropicBatches, "openai": OpenAiBatches}[provider.vendor](provider)
