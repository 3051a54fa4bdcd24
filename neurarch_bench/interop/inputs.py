"""Inputs that the user states apart from a model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..common.errors import BenchError
from ..common.text import clip, join, plural, quote, unknown
from ..graph import Graph
from ..layers import Shape, kind_named
from ..layers.terminals import Input

_SIZE = "[1-9][0-9]{0,17}"
_FORM = re.compile(
    rf"(?:(?P<name>[a-z_]\w*)=)?(?P<shape>{_SIZE}(?:[,x]{_SIZE})*),?"
    rf"(?::(?P<dtype>[a-z]+\d*)|:int:(?P<ids>{_SIZE}))?",
    re.ASCII | re.IGNORECASE,
)
_DTYPES = {
    **{name: name for name in ("float", "int", "bool", "bf16", "fp16", "fp32", "fp64")},
    "long": "int",
    "int64": "int",
    "bfloat16": "bf16",
    "half": "fp16",
    "double": "fp64",
    **{f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)},
}


class InputSpec(NamedTuple):
    """A spec states one input's shape, and perhaps its type and name."""

    shape: Shape  # the batch first
    dtype: str | None = None
    name: str | None = None  # of a keyword argument
    ids: int | None = None  # how many different ones there are

    @classmethod
    def parse(cls, word: str) -> InputSpec:
        """Read a spec such as `1,3,224,224` or `mask=1,512:bool`."""
        found = _FORM.fullmatch(re.sub(r"[\s\[\]()]", "", word))
        if not found:
            form = "write the sizes, the batch first, as 1,3,224,224, 1,512:int or mask=1,512:bool"
            raise BenchError(f"the input {quote(word)} cannot be read; {form}")
        dtype = "int" if found["ids"] else (found["dtype"] or "").lower()
        if dtype and dtype not in _DTYPES:
            raise BenchError(f"in the input {quote(word)}: {unknown('type', dtype, _DTYPES)}")
        shape = tuple(map(int, re.split("[,xX]", found["shape"])))
        ids = int(found["ids"]) if found["ids"] else None
        return cls(shape, _DTYPES[dtype] if dtype else None, found["name"], ids)

    @property
    def suits_a_graph(self) -> bool:
        return len(self.shape) > 1 and self.dtype in (None, "int", "float") and not self.name


def set_inputs(graph: Graph, specs: Sequence[InputSpec]) -> None:
    """Write the specs into the graph's inputs, in place and in order."""
    inputs = [c for c in graph.components if kind_named(c.type) is Input]
    require_count([c.name for c in inputs], len(specs))
    for component, spec in zip(inputs, specs):
        if not spec.suits_a_graph:
            raise BenchError(
                "a graph's input has a batch and more axes, no name, and is int or float"
            )
        component.params["shape"] = list(spec.shape)
        if spec.dtype:
            component.params["dtype"] = spec.dtype


def require_count(names: Sequence[str], given: int) -> None:
    """Raise unless one input is given for each name."""
    if len(names) != given:
        takes = f"{plural(len(names), 'input')} ({join(map(clip, names), limit=8)})"
        raise BenchError(f"it takes {takes}, but {given} given; pass --input for each, in order")
