"""Training prompts whose level follows the pass rate, family by family."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from ..common.editions import NEWEST
from ..common.errors import BenchError
from ..common.rng import Rng
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT
from ..tracks.design.families import LEVELS
from ..tracks.design.generator import Address, choose_families
from .datasets import Row, Several, choose_tasks, prompt_row, read_words, require_other_seed
from .held_out import HeldOut
from .trainers import trl_rewards

_REVIEW = 0.2  # the share of prompts from earlier levels, so that those are not forgotten


class Curriculum:
    """A curriculum yields the rows of `dataset` without end, from the lowest of `levels` up.

    A family moves up when `promote_at` of its last `window` replies at its level passed, and down
    when no more than `demote_at` did. It pickles with its state, so a checkpoint can hold it.
    """

    def __init__(
        self,
        seed: int | str | None = None,
        *,
        tiers: Several[str] = (),
        families: Several[str] = (),
        levels: Several[int] = LEVELS,
        exclude_seeds: Several[int | str] = (),
        prompt: str = FULL_PROMPT,
        promote_at: float = 0.7,
        demote_at: float = 0.05,
        window: int = 200,
    ) -> None:
        if not 0 <= demote_at < promote_at <= 1:
            raise BenchError("demote_at must be below promote_at, and both from 0 to 1")
        if not isinstance(window, int) or window < 1:
            raise BenchError("window must be a whole number, 1 or more")
        request = (1, seed, tiers, families, levels or LEVELS, DEFAULT_TRACK, prompt, NEWEST)
        self._track, self._split = choose_tasks(*request)
        excluded = read_words("exclude_seeds", exclude_seeds)
        require_other_seed(self._split, excluded)
        self._held_out = HeldOut(self._track, excluded)
        chosen = choose_families(self._split)
        if flat := [family.name for family in chosen if not family.takes_level(NEWEST)]:
            raise BenchError(f"the family {flat[0]} has no levels")
        self._ladder = sorted(self._split.levels)
        self._promote_at, self._demote_at = promote_at, demote_at
        self._rungs = {family.name: 0 for family in chosen}
        self._recent = {family.name: deque[bool](maxlen=window) for family in chosen}
        self._drawn = 0

    @property
    def levels(self) -> dict[str, int]:
        """Return the level that each family is at."""
        return {name: self._ladder[rung] for name, rung in self._rungs.items()}

    def __iter__(self) -> Iterator[Row]:
        return self

    def __next__(self) -> Row:
        task = self._draw()
        while task in self._held_out:
            task = self._draw()
        return prompt_row(self._track, task)

    def _draw(self) -> Any:
        ordinal, turn = divmod(self._drawn, len(self._rungs))
        name, rung = list(self._rungs.items())[turn]
        rng = Rng(f"curriculum/{self._drawn}")
        self._drawn += 1
        if rung and rng.chance(_REVIEW):
            rung = rng.between(0, rung - 1)
        split = self._split._replace(
            generate=ordinal + 1, tiers=(), families=(name,), levels=(self._ladder[rung],)
        )
        return self._track.select(split)[ordinal]

    def record(self, task_id: str, passed: bool) -> None:
        """Count one reply. One to a task that is not at its family's level changes nothing."""
        address = Address.parse(task_id)
        if address is None or self.levels.get(address.family.name, 0) != address.level:
            return
        name = address.family.name
        recent = self._recent[name]
        recent.append(bool(passed))
        if len(recent) != recent.maxlen:
            return
        rate = sum(recent) / len(recent)
        if rate >= self._promote_at:
            step = 1
        elif rate <= self._demote_at:
            step = -1
        else:
            return
        if 0 <= self._rungs[name] + step < len(self._ladder):
            self._rungs[name] += step
            recent.clear()

    def trl_reward(
        self, prompts: Sequence[Any] = (), completions: Sequence[Any] = (), **columns: Any
    ) -> list[float]:
        """Do as `rl.trl_reward`, record each reply, and log the mean `level`."""
        ids = columns.get("task_id")
        log_metric = columns.get("log_metric")
        rewards = trl_rewards(prompts, completions, ids, None, log_metric, columns)
        for task_id, item in zip(ids or (), rewards):
            self.record(task_id, item.passed)
        if log_metric:
            log_metric("level", sum(self.levels.values()) / len(self.levels))
        return [item.value for item in rewards]
