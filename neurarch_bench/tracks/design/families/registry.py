"""What a family of tasks is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ....common.rng import Rng
from ....graph import Graph
from ..requirements import Requirement


class Problem(NamedTuple):
    """A task without its address. Build it from its answer, so that it is solvable."""

    spec: str
    start: Graph
    requirements: Sequence[Requirement]
    reference: list[Any]


Build = Callable[[Rng], Problem]


class Family(NamedTuple):
    name: str
    tiers: tuple[str, ...]  # its tier, then any narrower groups that --tier also takes
    build: Build


FAMILIES: dict[str, Family] = {}


def family(name: str, *tiers: str) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        FAMILIES[name] = Family(name, tiers, build)
        return build

    return register
