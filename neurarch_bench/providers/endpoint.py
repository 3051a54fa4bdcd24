"""Where a contender is reached, and its timeouts. None of this is stored in a result."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from ..common.version import VERSION
from .transport import Response, Timeouts, send


class Endpoint(NamedTuple):
    """A server's address, with the key, headers and timeouts of each request to it."""

    base_url: str
    key: str
    timeouts: Timeouts
    stream: bool = True
    query: str = ""  # Azure's api-version
    key_header: str | None = None  # in place of the vendor's own
    headers: Mapping[str, str] = {}

    def send(
        self, url: str, wire_headers: Mapping[str, str], body: bytes | None
    ) -> AbstractContextManager[Response]:
        """POST the body, or send a GET if there is none."""
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "User-Agent": f"neurarch-bench/{VERSION}",  # Groq refuses urllib's own
            **wire_headers,
        }
        if self.key_header:
            headers[self.key_header] = self.key
        headers.update(self.headers)
        if self.query:
            separator = "&" if "?" in url else "?"
            url += separator + self.query
        return send(url, headers, body, self.timeouts)

    @property
    def usual_key(self) -> str:
        """Return the key, or "" if it goes in a header of the user's choice."""
        return "" if self.key_header else self.key
