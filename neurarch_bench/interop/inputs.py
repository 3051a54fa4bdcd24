"""Inputs that the user states apart from a model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..common.errors import BenchError
from ..common.text import clip, join, plural, quote
from ..graph import Graph
from ..layers import Shape, kind_named
from ..layers.terminals import Input


class InputSpec(NamedTuple):
    shape: Shape  # the batch first
    dtype: str | None = None

    @classmethod
    def parse(cls, word: str) -> InputSpec:
        size = "[1-9][0-9]{0,17}"
        plain = re.sub(r"[\s\[\]()]", "", word.lower())
        if not (found := re.fullmatch(f"({size}(?:[,x]{size})+)(?::(int|float))?", plain)):
            form = "write the sizes, the batch first, such as 1,3,224,224 or 1,512:int"
            raise BenchError(f"the input {quote(word)} cannot be read; {form}")
        return cls(tuple(map(int, re.split("[,x]", found[1]))), found[2])


def set_inputs(graph: Graph, specs: Sequence[InputSpec]) -> None:
    inputs = [c for c in graph.components if kind_named(c.type) is Input]
    require_count([c.name for c in inputs], len(specs))
    for component, spec in zip(inputs, specs):
        component.params["shape"] = list(spec.shape)
        if spec.dtype:
            component.params["dtype"] = spec.dtype


def require_count(names: Sequence[str], given: int) -> None:
    if len(names) != given:
        takes = f"{plural(len(names), 'input')} ({join(map(clip, names), limit=8)})"
        raise BenchError(f"it takes {takes}, but {given} given; pass --input for each, in order")
