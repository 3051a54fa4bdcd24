"""Which tasks belong to an evaluation seed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.digest import digest
from ..common.errors import TasksUnavailable
from ..common.seeds import name_seed, require_at_hand, seed_in_id
from ..tracks.base import Track

TWINS_CHECKED = 100  # of each family and level
_WORDING = ("id", "spec", "reference")


class HeldOut:
    """This set holds the tasks of some seeds, and their twins: two seeds can draw one problem."""

    def __init__(self, track: Track[Any], seeds: Sequence[str]) -> None:
        self._track = track
        self._seeds = [seed_in_id(name_seed(seed)) for seed in seeds]
        for seed in self._seeds:
            require_at_hand(seed)  # or its twins would slip through
        self._problems: dict[str, set[str]] = {}

    def __contains__(self, task: Any) -> bool:
        if not self._seeds or task.id.count("/") != 2:
            return False
        family, seed, _ = task.id.split("/")
        return seed in self._seeds or self._problem(task) in self._problems_of(family)

    def _problem(self, task: Any) -> str:
        """Return a hash of a task without its wording, so that twins have the same one."""
        return digest({k: v for k, v in self._track.to_json(task).items() if k not in _WORDING})

    def _problems_of(self, family: str) -> set[str]:
        if family not in self._problems:
            problems = self._problems[family] = set[str]()
            for seed in self._seeds:
                try:
                    ids = (f"{family}/{seed}/{n}" for n in range(TWINS_CHECKED))
                    problems.update(self._problem(self._track.find(i)) for i in ids)
                except TasksUnavailable:
                    continue
        return self._problems[family]
