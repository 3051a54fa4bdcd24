"""An error that has an HTTP status of its own. Any other BenchError is a 400."""

from __future__ import annotations

from http import HTTPStatus

from ..common.errors import BenchError


class HttpError(BenchError):
    def __init__(
        self, status: HTTPStatus, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}
