"""Where a contender is reached, and how patiently. None of this is stored in a result."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from ..common.version import VERSION
from .transport import Response, Timeouts, send


class Endpoint(NamedTuple):
    base_url: str
    key: str
    patience: Timeouts
    stream: bool = True
    query: str = ""  # Azure's api-version
    key_header: str | None = None  # in place of the vendor's own
    headers: Mapping[str, str] = {}

    def send(
        self, url: str, own_headers: Mapping[str, str], body: bytes | None
    ) -> AbstractContextManager[Response]:
        """POST the body, or with none GET."""
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "User-Agent": f"neurarch-bench/{VERSION}",  # Groq refuses urllib's own
            **own_headers,
            **({self.key_header: self.key} if self.key_header else {}),
            **self.headers,
        }
        if self.query:
            url += f"{'&' if '?' in url else '?'}{self.query}"
        return send(url, headers, body, self.patience)

    @property
    def usual_key(self) -> str:
        """The key, unless it goes in a header of the user's choice."""
        return "" if self.key_header else self.key
