"""A requirement words itself for the prompt and checks itself, so the two cannot drift."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from ....common import values
from ....common.errors import BenchError, TooMuchWork
from ....common.record import Record, field
from ....common.text import code, fold, join, quote, unknown
from ....layers.roles import ROLES
from ....verifier import Report
from ...base import Failure
from ..design import Design

R = TypeVar("R", bound=Record)

REQUIREMENTS: dict[str, type[Requirement]] = {}
_BY_FOLD: dict[str, type[Requirement]] = {}
read_role = values.one_of(*ROLES)


class Requirement(Record):
    """One condition of a task. A subclass with a `type_name` registers itself."""

    type_name: ClassVar[str]
    needs_shapes: ClassVar[bool] = True  # or the layers and their wiring are enough

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type_name" in vars(cls):
            REQUIREMENTS[cls.type_name] = _BY_FOLD[fold(cls.type_name)] = cls

    def state(self) -> str:
        """Return the sentence that the prompt shows."""
        raise NotImplementedError

    def check(self, design: Design) -> Failure | None:
        """Return the failure, or None if the design meets the requirement."""
        raise NotImplementedError

    def can_check_outline(self, outline: Report) -> bool:
        """Say whether `check` works on the outline of a graph that does not run."""
        return not self.needs_shapes

    def why_impossible(self) -> str | None:
        """Say why no graph can meet the requirement, where that is plain."""
        return None

    def fail(self, category: str, found: str, nearness: float = 0.0, rule: str = "") -> Failure:
        """Return a failure. `found` is a sentence with each layer that it blames in backticks.

        `rule` is the one clause of a long requirement that is broken.
        """
        layers = tuple(re.findall("`([^`]+)`", found))
        return Failure(category, f"{found} Required: {rule or self.state()}", nearness, layers)

    def to_json(self) -> dict[str, Any]:
        return {"type": self.type_name, **super().to_json()}


class Bounded(Requirement):
    """A requirement on a count. Either end of the range may be open."""

    low: int = field(values.natural, 0, key="min")
    high: int | None = field(values.natural, None, key="max")

    def range(self) -> str:
        """Return the range in words."""
        if self.high is None:
            return f"at least {self.low:,}"
        if self.low == self.high:
            return f"exactly {self.low:,}"
        return f"between {self.low:,} and {self.high:,}" if self.low else f"at most {self.high:,}"

    def nearness(self, value: int) -> float | None:
        """Return None for a value inside the range, and else its ratio to the nearer end."""
        if value < self.low:
            return value / self.low
        return self.high / value if self.high is not None and value > self.high else None


class Analysed(Requirement):
    """A requirement that follows values through the graph, within a limit of work."""

    category: ClassVar[str]

    def fault(self, design: Design) -> str | None:
        """Return a sentence on what is wrong, with a witness, if anything is."""
        raise NotImplementedError

    def check(self, design: Design) -> Failure | None:
        try:
            found = self.fault(design)
        except TooMuchWork as error:
            return self.fail("too-complex", f"It cannot be checked: {error}.")
        return None if found is None else self.fail(self.category, found)


def parse_requirement(raw: object, place: str) -> Requirement:
    """Read a requirement from its JSON form."""
    spelling = raw.get("type") if isinstance(raw, dict) else None
    if not isinstance(raw, dict) or not isinstance(spelling, str):
        raise BenchError(f'{place} must be an object with a "type", not {quote(raw)}')
    kind = _BY_FOLD.get(fold(spelling))
    if kind is None:
        raise BenchError(f"{place}: {unknown('requirement', spelling, REQUIREMENTS)}")
    return kind.parse({key: value for key, value in raw.items() if key != "type"}, place)


def named(names: Iterable[str], conjunction: str = "and", limit: int | None = None) -> str:
    """List names in words, each in backticks."""
    return join(map(code, names), conjunction, limit)
