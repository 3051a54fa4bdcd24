"""Sketches: designs in a few words, whose sizes are filled in. Baselines and searches use them.

In `linear:16 gelu res(norm glu:16) mean`, each step feeds the next. A step with brackets runs its
branches, which `|` parts, on the same tensor and joins them. `in:1` starts from the second input.
Features are the last axis, but in an image. A last linear layer gives the output's width.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Sketch = tuple["SketchStep", ...]

# The first number of each of these is a width, which `resized` scales.
SIZED = frozenset({
    "embed", "linear", "glu", "gate", "product", "conv", "causal", "down", "mix",
    "gru", "lstm", "rnn", "bigru", "bilstm", "swiglu", "block", "attend",
})  # fmt: skip


class SketchStep(NamedTuple):
    """One word of a sketch, with its numbers and its branches."""

    name: str
    numbers: tuple[int, ...] = ()
    branches: tuple[Sketch, ...] = ()


def parse(text: str) -> Sketch:
    """Read a sketch from its words."""
    return _branches(iter(re.findall(r"[\w:,]+\(?|[|)]", text)))[0]


def _branches(words: Iterator[str]) -> tuple[Sketch, ...]:
    branches: list[list[SketchStep]] = [[]]
    for word in words:
        if word == ")":
            break
        if word == "|":
            branches.append([])
            continue
        name, _, numbers = word.removesuffix("(").partition(":")
        inner = _branches(words) if word.endswith("(") else ()
        branches[-1].append(SketchStep(name, tuple(map(int, re.findall(r"\d+", numbers))), inner))
    return tuple(map(tuple, branches))


def written(sketch: Sequence[SketchStep]) -> str:
    """Return a sketch as the words that `parse` reads."""
    words = []
    for name, numbers, branches in sketch:
        word = f"{name}:{','.join(map(str, numbers))}" if numbers else name
        words.append(f"{word}({' | '.join(map(written, branches))})" if branches else word)
    return " ".join(words)


def resized(sketch: Sequence[SketchStep], factor: float) -> Sketch:
    """Return the sketch with every width scaled. A width of 1 is meant as it is."""
    steps = []
    for name, numbers, branches in sketch:
        if name in SIZED and numbers[0] > 1:
            numbers = (max(2, round(numbers[0] * factor)), *numbers[1:])
        steps.append(
            SketchStep(name, numbers, tuple(resized(branch, factor) for branch in branches))
        )
    return tuple(steps)
