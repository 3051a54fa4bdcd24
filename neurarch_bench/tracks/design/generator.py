"""Generated tasks. Each is a pure function of its address: family/seed/ordinal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import overload
from urllib.parse import quote as escape

from ...common.errors import BenchError
from ...common.rng import Rng
from ...common.text import unknown
from .families import FAMILIES, Family
from .task import Task

_ADDRESS = re.compile(r"([^/]+)/([A-Za-z0-9_.~%-]+)/(0|[1-9][0-9]{0,17})")


def _make(family: Family, seed: str, ordinal: int) -> Task:
    address = f"{family.name}/{seed}/{ordinal}"
    spec, start, requirements, reference = family.build(Rng(address))
    return Task(address, family.name, spec, start, tuple(requirements), reference)


def task_at(address: str) -> Task | None:
    """The task with this id, or None if the id is no address."""
    if not (found := _ADDRESS.fullmatch(address)):
        return None
    return _make(_family(found[1]), found[2], int(found[3]))


def _family(name: str) -> Family:
    if name not in FAMILIES:
        raise BenchError(unknown("family", name, FAMILIES))
    return FAMILIES[name]


def choose_families(tiers: Sequence[str], names: Sequence[str]) -> list[Family]:
    """The families asked for, with the tiers interleaved so that any prefix is a fair mix."""
    known = dict.fromkeys(tier for family in FAMILIES.values() for tier in family.tiers)
    for tier in tiers:
        if tier not in known:
            raise BenchError(unknown("tier", tier, known))
    wanted = [_family(name) for name in names]
    by_tier: dict[str, list[Family]] = {}
    for family in FAMILIES.values():
        in_tiers = not tiers or not set(tiers).isdisjoint(family.tiers)
        if family in wanted and not in_tiers:
            raise BenchError(f"family {family.name} is in tier {family.tiers[0]}; drop --tier")
        if in_tiers and (not wanted or family in wanted):
            by_tier.setdefault(family.tiers[0], []).append(family)
    spread = [(i / len(group), f) for group in by_tier.values() for i, f in enumerate(group)]
    return [family for _, family in sorted(spread, key=lambda pair: pair[0])]


class Generated(Sequence[Task]):
    """`count` tasks that take the families in turn, each made when it is asked for."""

    def __init__(self, families: Sequence[Family], seed: str, count: int) -> None:
        self._families, self._count = families, count
        self._seed = escape(seed, safe="", errors="backslashreplace")

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> list[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | list[Task]:
        if isinstance(index, slice):
            return [self[i] for i in range(self._count)[index]]
        ordinal, turn = divmod(range(self._count)[index], len(self._families))
        return _make(self._families[turn], self._seed, ordinal)

    def ids(self) -> list[str]:
        turns = len(self._families)
        return [
            f"{self._families[i % turns].name}/{self._seed}/{i // turns}" for i in range(len(self))
        ]
