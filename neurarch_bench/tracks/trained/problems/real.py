"""Real public data. tasks/trained/data/README.md gives its form, and credits its makers."""

from __future__ import annotations

import os
from functools import cache

from ....common.rng import Rng
from ...files import data_folder
from .base import PROBLEMS, Example, LearningProblem, Tensor

_BASE = 17  # each value, from 0 to 16, is stored as one digit
_MOST_HELD_OUT = 2048  # rows for testing, and as many for validation

_REAL = [
    LearningProblem(
        "digits",
        "real",
        "Recognise a handwritten digit from an 8 x 8 scan.",
        (Tensor("image", (1, 8, 8)),),
        (10,),
        classifies=True,
    ),
    LearningProblem(
        "letters",
        "real",
        "Recognise a printed capital letter, in one of 20 distorted fonts, from 16 statistics of "
        "its pixels, such as moments and edge counts.",
        (Tensor("statistics", (16,)),),
        (26,),
        classifies=True,
    ),
    LearningProblem(
        "splices",
        "real",
        "From 60 bases of primate DNA (0 to 3 for A, C, G and T), say whether their middle is an "
        "exon-intron boundary (class 0), an intron-exon boundary (1) or neither (2).",
        (Tensor("bases", (60,), 4),),
        (3,),
        classifies=True,
    ),
]
PROBLEMS.update({problem.name: problem for problem in _REAL})


@cache
def real_parts(problem: LearningProblem) -> dict[str, list[Example]]:
    """Return the training, validation and test rows. No row is in two of them."""
    path = os.path.join(data_folder("trained"), "data", f"{problem.name}.txt")
    with open(path, encoding="ascii") as file:
        lines = [line.split() for line in file]
    rows = []
    for label, digits in Rng(problem.name).sample(lines, len(lines)):
        values = [int(digit, _BASE) for digit in digits]
        is_ids = problem.inputs[0].vocabulary is not None
        rows.append(Example([values if is_ids else [v / 4 - 1.5 for v in values]], [int(label)]))
    held = min(len(rows) // 4, _MOST_HELD_OUT)
    return {"test": rows[:held], "validation": rows[held : 2 * held], "train": rows[2 * held :]}
