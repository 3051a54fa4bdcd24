"""Generated tasks. Each is a pure function of its address: family[@level]/seed/ordinal."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, overload

from ...common.errors import BenchError, NotAtHand
from ...common.rng import Rng
from ...common.seeds import seed_in_id, stream_name
from ...common.text import unknown
from ...graph import Graph
from ..base import Split
from .families import FAMILIES, LEVELS, Family, Problem
from .requirements import Requirement
from .task import Task, parse_task

_ADDRESS = re.compile(r"([^/@]+)(?:@([1-5]))?/([A-Za-z0-9_.~%-]+)/(0|[1-9][0-9]{0,17})")


class Address(NamedTuple):
    family: Family
    level: int | None
    seed: str
    ordinal: int

    @classmethod
    def parse(cls, task_id: str) -> Address | None:
        if not (found := _ADDRESS.fullmatch(task_id)):
            return None
        family = _family(found[1])
        if family.has_levels != bool(found[2]):
            form = f"{family.name}{'@LEVEL' * family.has_levels}/SEED/ORDINAL"
            raise BenchError(f"the ids of this family have the form {form}")
        return cls(family, int(found[2]) if found[2] else None, found[3], int(found[4]))

    @property
    def id(self) -> str:
        level = f"@{self.level}" if self.level else ""
        return f"{self.family.name}{level}/{self.seed}/{self.ordinal}"

    def task(self) -> Task:
        rng = Rng(stream_name(self.seed, self.id))
        arguments = (rng, self.level) if self.level else (rng,)
        if self.family.built_in:
            spec, start, requirements, reference = self.family.build(*arguments)
            # The built-in families never use the JSON forms, and so need no checking.
            parts: Any = (spec, start, tuple(requirements), reference, self.level)
            return Task(self.id, self.family.name, *parts)
        try:
            raw = json.loads(json.dumps(_as_json(self.family.build(*arguments))))
        except Exception as error:
            from .plugins import describe_crash

            raise BenchError(f"{self.id} cannot be built: {describe_crash(error)}") from None
        return parse_task(
            {"id": self.id, "family": self.family.name, "level": self.level, **raw}, self.id
        )


def _as_json(problem: Problem) -> dict[str, object]:
    spec, start, requirements, reference = problem
    return {
        "spec": spec,
        "start": start.to_json() if isinstance(start, Graph) else start,
        "requirements": [r.to_json() if isinstance(r, Requirement) else r for r in requirements],
        "reference": reference,
    }


def _look_further() -> None:
    from .plugins import load_installed

    load_installed()


def _family(name: str) -> Family:
    if name not in FAMILIES:
        _look_further()
    if name not in FAMILIES:
        raise NotAtHand(f"on the design track, {unknown('family', name, FAMILIES)}")
    return FAMILIES[name]


def _tiers() -> list[str]:
    return list(dict.fromkeys(tier for family in FAMILIES.values() for tier in family.tiers))


def choose_families(split: Split) -> list[Family]:
    """The families asked for, with the tiers interleaved so that any prefix is a fair mix.

    A custom family is taken only when it is named, or its own tier is: installing one must not
    change the standard splits.
    """
    for tier in split.tiers:
        if tier not in _tiers():
            _look_further()
        if tier not in _tiers():
            raise NotAtHand(unknown("tier", tier, _tiers()))
    named = [_family(name) for name in split.families]
    standard = {tier for family in FAMILIES.values() if family.built_in for tier in family.tiers}
    by_tier: dict[str, list[Family]] = {}
    for family in FAMILIES.values():
        through = set(split.tiers).intersection(family.tiers)
        if family in named and split.tiers and not through:
            raise BenchError(f"family {family.name} is in tier {family.tiers[0]}; drop --tier")
        by_default = (through or not split.tiers) if family.built_in else through - standard
        if family in named if named else by_default:
            by_tier.setdefault(family.tiers[0], []).append(family)
    spread = [(i / len(group), f) for group in by_tier.values() for i, f in enumerate(group)]
    families = [family for _, family in sorted(spread, key=lambda pair: pair[0])]
    if split.levels and not any(family.has_levels for family in families):
        raise BenchError("--level applies to the hard tier, and none of these families is in it")
    return families


class Generated(Sequence[Task]):
    """Tasks that take the families in turn, each made when it is asked for."""

    def __init__(self, split: Split) -> None:
        self._families, self._count = choose_families(split), split.generate or 0
        self._seed = seed_in_id(split.seed)
        self._levels = sorted(split.levels) or LEVELS
        # Each family starts at another level, so that a short split holds all of them.
        leveled = [f.name for f in FAMILIES.values() if f.has_levels and f.built_in]
        self._first_level = {name: position for position, name in enumerate(leveled)}

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> list[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | list[Task]:
        if isinstance(index, slice):
            return [self[i] for i in range(self._count)[index]]
        return self.address(index).task()

    def address(self, index: int) -> Address:
        ordinal, turn = divmod(range(self._count)[index], len(self._families))
        family = self._families[turn]
        step = ordinal + self._first_level.get(family.name, 0)
        level = self._levels[step % len(self._levels)] if family.has_levels else None
        return Address(family, level, self._seed, ordinal)
