"""The curated problems, and the variants that are generated from their stories."""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache

from ...common.editions import id_in_edition
from ...common.errors import BenchError
from ...common.rng import Rng
from ...common.seeds import stream_name
from ...common.text import unknown
from ..addresses import SEED_AND_ORDINAL, RoundRobinTasks
from ..base import Split
from ..files import curated_files, read_task_file
from .minting import draw_remedies, mint
from .problem import SystemProblem, parse_problem

CLASSES = ("backend", "operations", "personal", "civic", "adversarial")
HARD = "hard"
ADDRESS = re.compile(f"({'|'.join(CLASSES)}){SEED_AND_ORDINAL}")


@cache
def curated_problems() -> list[SystemProblem]:
    problems = [p for path in curated_files("systems") for p in read_task_file(path, parse_problem)]
    return sorted(problems, key=lambda problem: CLASSES.index(problem.family))


@cache
def hard_problems() -> list[SystemProblem]:
    """Return the set that states only outcomes. scripts/systems/ found its references."""
    files = curated_files(os.path.join("systems", HARD))
    problems = [problem for path in files for problem in read_task_file(path, parse_problem)]
    return sorted(problems, key=lambda problem: problem.family)


@lru_cache(maxsize=256)
def variant(family: str, seed: str, ordinal: int, edition: int) -> SystemProblem:
    """Generate a problem. It keeps a curated story and its stages' names, and draws the rest."""
    task_id = f"{family}/{seed}/{ordinal}"
    rng = Rng(stream_name(seed, f"systems/{task_id}"))
    story = rng.pick(*(p for p in curated_problems() if p.family == family)).changed(id=task_id)
    problem = None
    while problem is None:
        problem = mint(rng, story, draw_remedies(rng, story))
    return problem.changed(id=id_in_edition(task_id, edition))


def chosen_classes(split: Split) -> list[str]:
    """Return the classes that the split names, or all of them if it names none."""
    if split.levels:
        raise BenchError("the systems track has no levels")
    named = (*split.tiers, *split.families)
    for name in named:
        if name == HARD:
            raise BenchError("the hard set is curated, and none of it is generated; drop the count")
        if name not in CLASSES:
            raise BenchError(unknown("class", name, CLASSES))
    return [name for name in CLASSES if name in named or not named]


class Variants(RoundRobinTasks[SystemProblem]):
    """The generated problems of a split."""

    def __init__(self, split: Split) -> None:
        self._classes = chosen_classes(split)
        super().__init__(split, len(self._classes))

    def make(self, ordinal: int, turn: int) -> SystemProblem:
        return variant(self._classes[turn], self.seed, ordinal, self.edition)
