"""The learning problems. Importing a module registers its own."""

from __future__ import annotations

from . import images, machines, sets, signals, tables  # noqa: F401
from .base import PROBLEMS, SYNTHETIC_ROWS, Example, LearningProblem, Tensor, synthetic_rows
from .real import real_parts

__all__ = ["PROBLEMS", "Example", "LearningProblem", "Tensor", "row_count", "rows_of"]


def row_count(problem: LearningProblem, part: str) -> int:
    """Return the number of rows in "train", "validation" or "test"."""
    return SYNTHETIC_ROWS[part] if problem.rule else len(real_parts(problem)[part])


def rows_of(
    problem: LearningProblem, rule_seed: str, part: str, count: int | None = None
) -> list[Example]:
    """Return the rows of "train", "validation" or "test": all of them, or the first `count`."""
    if problem.rule is None:
        return real_parts(problem)[part][:count]
    return synthetic_rows(problem, rule_seed, part, count or SYNTHETIC_ROWS[part])
