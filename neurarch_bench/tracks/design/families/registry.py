"""What a family of tasks is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ....common.errors import BenchError
from ....common.text import quote
from ....graph import Graph
from ..requirements import Requirement

LEVELS = (1, 2, 3, 4, 5)


class Problem(NamedTuple):
    """A task without its address. Build it from its answer, so that it is solvable.

    The start and the requirements may be in their JSON form, as in a task file.
    """

    spec: str
    start: Graph | dict[str, Any]
    requirements: Sequence[Requirement | dict[str, Any]]
    reference: list[Any]


Build = TypeVar("Build", bound=Callable[..., Problem])


class Family(NamedTuple):
    name: str
    tiers: tuple[str, ...]  # its tier, then any narrower groups that --tier also takes
    build: Callable[..., Problem]  # takes an Rng, and then the level if it has levels
    has_levels: bool
    built_in: bool


FAMILIES: dict[str, Family] = {}


def family(name: str, *tiers: str, levels: bool = False) -> Callable[[Build], Build]:
    """Register a function of an Rng, and with `levels` of a level from 1 to 5, as a family."""

    def register(build: Build) -> Build:
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
            raise BenchError(f"the family name {quote(name)} may hold only letters, digits, . _ -")
        if name in FAMILIES and FAMILIES[name].build.__module__ != build.__module__:
            raise BenchError(f"there is already a family named {name}")
        built_in = build.__module__.startswith(__package__)
        FAMILIES[name] = Family(name, tiers or ("custom",), build, levels, built_in)
        return build

    return register
