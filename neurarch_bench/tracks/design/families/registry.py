"""What a family of tasks is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ....common.editions import FIRST, NEWEST
from ....common.errors import BenchError
from ....common.text import quote
from ....graph import Graph
from ..editions import released
from ..requirements import Requirement, custom

LEVELS = (1, 2, 3, 4, 5)


class Problem(NamedTuple):
    """A task without its address. Build it from its answer, so that it is solvable.

    The start and the requirements may be in their JSON form, as in a task file.
    """

    spec: str
    start: Graph | dict[str, Any]
    requirements: Sequence[Requirement | custom.Requirement | dict[str, Any]]
    reference: list[Any]


Build = TypeVar("Build", bound=Callable[..., Problem])


class Family(NamedTuple):
    """A registered generator of tasks, with its tiers."""

    name: str
    tiers: tuple[str, ...]  # its tier, then any narrower groups that --tier also takes
    build: Callable[..., Problem]  # takes an Rng, and then the level if it has levels
    has_levels: bool  # in every id; see also `takes_level`
    built_in: bool
    takes_edition: bool  # a built-in family whose tasks differ by edition asks for it by keyword

    def takes_level(self, edition: int) -> bool:
        """Say whether an id may name a level. From edition 2 on, any built-in family's may."""
        return self.has_levels or (self.built_in and edition > FIRST)


FAMILIES: dict[str, Family] = {}
# Custom families with a name that a later edition has taken. They still serve the earlier ones.
_SUPERSEDED: dict[str, Family] = {}


def families_of(edition: int) -> dict[str, Family]:
    """Return the edition's own families, and the custom ones, in their order."""
    if edition == NEWEST:
        return FAMILIES
    released_names = released(edition).families
    kept = {name: f for name, f in FAMILIES.items() if name in released_names or not f.built_in}
    return _SUPERSEDED | kept


def custom_families() -> list[Family]:
    """Return the families that plugins have registered."""
    return [f for f in (*FAMILIES.values(), *_SUPERSEDED.values()) if not f.built_in]


def refuse_if_superseded(name: str, edition: int) -> None:
    """Raise BenchError if the edition has taken the name of a custom family."""
    if name in _SUPERSEDED and families_of(edition)[name].built_in:
        raise BenchError(
            f"edition {edition} has a family of its own named {name}; rename yours, or ask for "
            "an earlier edition"
        )


def family(name: str, *tiers: str, levels: bool = False) -> Callable[[Build], Build]:
    """Register a function of an Rng, and with `levels` of a level from 1 to 5, as a family."""

    def register(build: Build) -> Build:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
            raise BenchError(f"the family name {quote(name)} may hold only letters, digits, . _ -")
        built_in = build.__module__.startswith(__package__)
        takes_edition = built_in and "edition" in (build.__kwdefaults__ or {})
        registry = FAMILIES
        existing = FAMILIES.get(name)
        if existing and existing.build.__module__ != build.__module__:
            if not existing.built_in or name in released(FIRST).families:
                raise BenchError(f"there is already a family named {name}")
            registry = _SUPERSEDED
        registry[name] = Family(name, tiers or ("custom",), build, levels, built_in, takes_edition)
        return build

    return register
