"""Generated tasks. Each is a pure function of its address: family[@level]/seed/ordinal."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ...common.editions import bare_id, edition_of, id_in_edition
from ...common.errors import BenchError, TasksUnavailable
from ...common.rng import Rng
from ...common.seeds import stream_name
from ...common.text import join, nearest, unknown
from ...graph import Graph
from ..addresses import SEED_AND_ORDINAL, RoundRobinTasks
from ..base import Split
from .families import FAMILIES, LEVELS, Family, Problem, families_of
from .families.registry import refuse_if_superseded
from .requirements import Requirement, custom
from .task import Task, parse_task
from .working import built_in_task, custom_task

_ADDRESS = re.compile(r"([^/@]+)(?:@([1-5]))?" + SEED_AND_ORDINAL)
_REQUIREMENT_CLASSES = (Requirement, custom.Requirement)


class Address(NamedTuple):
    """The parts of a generated task's id, which are enough to build the task."""

    family: Family
    level: int | None
    seed: str
    ordinal: int
    edition: int

    @classmethod
    def parse(cls, task_id: str) -> Address | None:
        """Return the address in an id, or None if the id is not that of a generated task."""
        found = _ADDRESS.fullmatch(bare_id(task_id))
        if not found:
            return None
        edition = edition_of(task_id)
        name, level, seed, ordinal = found.group(1, 2, 3, 4)
        family = _family(name, edition)
        is_well_formed = family.takes_level(edition) if level else not family.has_levels
        if not is_well_formed:
            level_part = "@LEVEL" if family.has_levels else ""
            form = f"{family.name}{level_part}/SEED/ORDINAL"
            raise BenchError(f"the ids of this family have the form {form}")
        return cls(family, int(level) if level else None, seed, int(ordinal), edition)

    @property
    def id(self) -> str:
        level = f"@{self.level}" if self.level else ""
        return id_in_edition(f"{self.family.name}{level}/{self.seed}/{self.ordinal}", self.edition)

    def task(self) -> Task:
        """Build the task at this address."""
        rng = Rng(stream_name(self.seed, bare_id(self.id)))
        arguments = (rng, self.level) if self.level else (rng,)
        if self.family.built_in:
            edition = {"edition": self.edition} if self.family.takes_edition else {}
            spec, start, requirements, reference = self.family.build(*arguments, **edition)
            # The built-in families never use the JSON forms, and so need no checking.
            parts: Any = (spec, start, tuple(requirements), reference, self.level)
            return built_in_task(Task(self.id, self.family.name, *parts))
        try:
            raw = json.loads(json.dumps(_as_json(self.family.build(*arguments))))
        except Exception as error:
            from .plugins import describe_crash

            raise BenchError(f"{self.id} cannot be built: {describe_crash(error)}") from None
        named = {"id": self.id, "family": self.family.name, "level": self.level}
        return custom_task(parse_task(named | raw, self.id))


def _as_json(problem: Problem) -> dict[str, object]:
    spec, start, requirements, reference = problem
    return {
        "spec": spec,
        "start": start.to_json() if isinstance(start, Graph) else start,
        "requirements": [
            r.to_json() if isinstance(r, _REQUIREMENT_CLASSES) else r for r in requirements
        ],
        "reference": reference,
    }


def _load_plugins() -> None:
    from .plugins import load_installed

    load_installed()


def _family(name: str, edition: int) -> Family:
    if name not in families_of(edition):
        _load_plugins()
    known = families_of(edition)
    if name in known:
        refuse_if_superseded(name, edition)
        return known[name]
    if name in FAMILIES:
        raise TasksUnavailable(f"the family {name} is not in edition {edition}, but in a later one")
    hint = "" if nearest(name, known) else "; for your own, pass --plugin or import its module"
    raise TasksUnavailable(f"on the design track, {unknown('family', name, known)}{hint}")


def _tiers(edition: int) -> list[str]:
    families = families_of(edition).values()
    return list(dict.fromkeys(tier for family in families for tier in family.tiers))


def tiers_with_levels(edition: int) -> tuple[str, ...]:
    """Return the built-in tiers whose ids may name a level."""
    families = families_of(edition).values()
    return tuple(
        dict.fromkeys(f.tiers[0] for f in families if f.built_in and f.takes_level(edition))
    )


def choose_families(split: Split) -> list[Family]:
    """Return the families asked for, with the tiers interleaved so that any prefix is a fair mix.

    A custom family is taken only when it is named, or its own tier is: installing one must not
    change the standard splits.
    """
    for tier in split.tiers:
        if tier not in _tiers(split.edition):
            _load_plugins()
        if tier not in _tiers(split.edition):
            raise TasksUnavailable(unknown("tier", tier, _tiers(split.edition)))
    named = [_family(name, split.edition) for name in split.families]
    known = families_of(split.edition).values()
    standard = {tier for family in known if family.built_in for tier in family.tiers}
    by_tier: dict[str, list[Family]] = {}
    for family in known:
        asked_tiers = set(split.tiers).intersection(family.tiers)
        if family in named and split.tiers and not asked_tiers:
            raise BenchError(f"family {family.name} is in tier {family.tiers[0]}; drop --tier")
        if named:
            is_chosen = family in named
        elif family.built_in:
            is_chosen = bool(asked_tiers) or not split.tiers
        else:
            is_chosen = bool(asked_tiers - standard)
        if is_chosen:
            by_tier.setdefault(family.tiers[0], []).append(family)
    spread = []
    for group in by_tier.values():
        spread += [(index / len(group), family) for index, family in enumerate(group)]
    families = [family for _, family in sorted(spread, key=lambda pair: pair[0])]
    if split.levels and not any(family.takes_level(split.edition) for family in families):
        tiers = join(tiers_with_levels(split.edition), "or")
        raise BenchError(
            f"--level applies to the {tiers} tier, and none of these families is in it"
        )
    return families


class GeneratedTasks(RoundRobinTasks[Task]):
    """The generated tasks of a split, which takes the chosen families in turn."""

    def __init__(self, split: Split) -> None:
        self._chosen = choose_families(split)
        super().__init__(split, len(self._chosen))
        self._levels = sorted(split.levels) or LEVELS
        self._levels_asked = bool(split.levels)
        # Each family starts at another level, so that a short split holds all of them.
        known = families_of(split.edition).values()
        built_in = sorted((f for f in known if f.built_in), key=lambda f: not f.has_levels)
        self._first_level = {family.name: position for position, family in enumerate(built_in)}

    def make(self, ordinal: int, turn: int) -> Task:
        return self._address(ordinal, turn).task()

    def ids(self) -> list[str]:
        return [self._address(*self.place(index)).id for index in range(len(self))]

    def _address(self, ordinal: int, turn: int) -> Address:
        family = self._chosen[turn]
        step = ordinal + self._first_level.get(family.name, 0)
        level = None
        if family.has_levels or (self._levels_asked and family.takes_level(self.edition)):
            level = self._levels[step % len(self._levels)]
        return Address(family, level, self.seed, ordinal, self.edition)
