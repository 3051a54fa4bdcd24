"""Reading a result file in little memory. Parsed, its tasks take eight times their text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..common.files import label, parse_json, read_text
from ..common.sequences import Mapped
from ..common.values import too_deep
from ..tracks.base import Json

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[ \t\n]*([{}\[\]:,]?)[ \t\n]*")


def kept_as_text(tasks: Iterable[Json]) -> Sequence[Json]:
    """Return the same values, each of which is parsed again whenever it is asked for."""
    return Mapped(json.loads, [json.dumps(task, separators=(",", ":")) for task in tasks])


def read_result_json(path: str) -> Any:
    """Do as `read_json`, but keep the entries of a top-level "tasks" as text."""
    text = read_text(path)
    try:
        return _Walker(text).document()
    except (ValueError, RecursionError):
        return parse_json(text, label(path))  # which names the fault, if there is one


class _Walker:
    """A walker steps through the outer object, and leaves each value to the JSON decoder."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def document(self) -> Json:
        document = {}
        for _ in self._entries("{", "}"):
            key = self._value()
            if not isinstance(key, str) or self._punctuation() != ":":
                raise ValueError("expected a key")
            if key == "tasks":
                document[key] = kept_as_text(self._value() for _ in self._entries("[", "]"))
            else:
                document[key] = self._value()
        if self._position < len(self._text):
            raise ValueError("more follows")
        return document

    def _entries(self, opener: str, closer: str) -> Iterator[None]:
        """Stop before each entry of an object or a list, for the caller to read it."""
        if self._punctuation() != opener:
            raise ValueError(f"expected {opener}")
        yield
        mark = self._punctuation()
        while mark == ",":
            yield
            mark = self._punctuation()
        if mark != closer:
            raise ValueError(f"expected {closer}")

    def _punctuation(self) -> str:
        found = _PUNCTUATION.match(self._text, self._position)
        assert found is not None
        self._position = found.end()
        return found[1]

    def _value(self) -> Any:
        value, self._position = _DECODER.raw_decode(self._text, self._position)
        if too_deep([[value]]):
            raise ValueError("nested too deeply")
        return value
