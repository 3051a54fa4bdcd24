"""A contender as the user describes one: a model, its settings, and how to reach it."""

from __future__ import annotations

import re
from typing import Any

from ..common import values
from ..common.errors import BenchError
from ..common.record import Record, field
from .base import Settings
from .prices import Price

MAX_TOKENS, MAX_TEMPERATURE = 10_000_000, 10
_NOT_EXTRA = ("model", "messages", "system", "contents", "systemInstruction", "tools", "stream")


def read_extra(value: Any) -> dict[str, Any]:
    """Read the extra fields of a request, which may not be those that the harness sets."""
    if not isinstance(value, dict):
        raise values.Invalid('a JSON object, such as {"seed": 1}')
    if reserved := [key for key in _NOT_EXTRA if key in value]:
        raise BenchError(f"extra may not set {reserved[0]}, which is the harness's to set")
    return value


def read_header_name(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,100}", value)):
        raise values.Invalid("the name of a header, such as api-key")
    return value


def read_headers(value: Any) -> dict[str, str]:
    headers = {read_header_name(name): text for name, text in values.mapping(value).items()}
    if not all(isinstance(t, str) and t.isascii() and t.isprintable() for t in headers.values()):
        # The value is not shown, since it may be a secret.
        raise BenchError("a header's value must be one line of ASCII")
    return headers


def _temperature(value: Any) -> float:
    temperature = values.number(value)
    if not 0 <= temperature <= MAX_TEMPERATURE:
        raise values.Invalid(f"a number from 0 to {MAX_TEMPERATURE}")
    return float(temperature)


class Contender(Record):
    """One contender's model, settings and access, as the user gave them."""

    provider: str = field(values.text)  # NAME or NAME:MODEL
    label: str | None = field(values.name, None)
    max_tokens: int | None = field(values.whole_from(1, "a number of tokens", MAX_TOKENS), None)
    temperature: float | None = field(_temperature, None)
    reasoning_effort: str | None = field(values.text, None, aliases=("effort",))
    extra: dict[str, Any] | None = field(read_extra, None)
    base_url: str | None = field(values.text, None)
    key_variable: str | None = field(values.name, None)
    key_header: str | None = field(read_header_name, None)
    headers: dict[str, str] | None = field(read_headers, None)
    price: Price | None = field(lambda raw: Price.parse(values.mapping(raw), "its price"), None)

    @property
    def settings(self) -> Settings:
        return Settings(
            self.max_tokens, self.temperature, self.reasoning_effort, self.extra, self.label
        )
