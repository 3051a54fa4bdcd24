"""What a track gives the report to show: its own description, and the evidence of a verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .table import Table


class About(NamedTuple):
    """A track, in words for someone who has never seen it."""

    asks: str
    graded: str
    score: str
    page: str  # in docs/
    failure_kinds: Mapping[str, str]  # the meaning of each failure category


class Exhibit(NamedTuple):
    """One titled piece of evidence. Any of its parts may be missing."""

    title: str
    note: str = ""
    failures: Sequence[str] = ()  # those of the grade that belong beside it
    diagram: dict[str, Any] | None = None  # from `interop.diagrams`
    svg: str = ""  # a plot, whose texts are our own
    table: Table | None = None

    def to_json(self) -> dict[str, Any]:
        parts = self._asdict() | {"table": self.table and self.table._asdict()}
        return {key: value for key, value in parts.items() if value}
