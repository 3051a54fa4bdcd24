"""The curated tasks, and the generated ones, which give a curated problem a new hidden rule."""

from __future__ import annotations

import os
import re
from functools import cache

from ...common.digest import digest
from ...common.editions import id_in_edition
from ...common.errors import BenchError
from ...common.seeds import stream_name
from ...common.text import unknown
from ..addresses import SEED_AND_ORDINAL, RoundRobinTasks
from ..base import Split
from ..files import data_folder, read_task_file
from .task import TrainedTask, parse_task

KINDS = ("table", "image", "machine", "system", "recall", "set", "forecast", "match")
ADDRESS = re.compile(f"({'|'.join(KINDS)}){SEED_AND_ORDINAL}")


@cache
def curated_tasks() -> list[TrainedTask]:
    return read_task_file(os.path.join(data_folder("trained"), "curated.json"), parse_task)


def generated_task(kind: str, seed: str, ordinal: int, edition: int) -> TrainedTask:
    """Return a curated task with a new hidden rule. The kind's problems take turns."""
    task_id = f"{kind}/{seed}/{ordinal}"
    templates = [task for task in curated_tasks() if task.family == kind]
    rule_seed = digest(stream_name(seed, f"trained/{task_id}"))
    template = templates[ordinal % len(templates)]
    return template._replace(id=id_in_edition(task_id, edition), rule_seed=rule_seed)


def chosen_kinds(split: Split) -> list[str]:
    """Return the kinds that the split names, or all of them if it names none."""
    if split.levels:
        raise BenchError("the trained track has no levels")
    named = (*split.tiers, *split.families)
    for name in named:
        if name not in KINDS:
            raise BenchError(unknown("synthetic kind", name, KINDS))
    return [kind for kind in KINDS if kind in named or not named]


class GeneratedProblems(RoundRobinTasks[TrainedTask]):
    """The generated tasks of a split. Each keeps its curated task's start and reference."""

    def __init__(self, split: Split) -> None:
        self._kinds = chosen_kinds(split)
        super().__init__(split, len(self._kinds))

    def make(self, ordinal: int, turn: int) -> TrainedTask:
        return generated_task(self._kinds[turn], self.seed, ordinal, self.edition)
