"""A sentence, with the interface and the workload that it implies."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from ...common import values
from ...common.errors import BenchError
from ...common.files import label, read_text
from ...common.record import Record, field
from ...common.text import quote
from ...layers import Shape
from ...layers.terminals import read_batched_shape, read_dtype
from .. import OPTIONS
from ..files import curated_files, read_task_file

MAX_GRAPHS = OPTIONS["graphs"].most


class Sentence(Record):
    """A task of the proposals track: one sentence that describes a job."""

    id: str = field(values.name)
    family: str = field(values.name, "own")  # the sentence set
    sentence: str = field(values.text)
    graphs: int = field(values.whole_from(1, f"from 1 to {MAX_GRAPHS}", MAX_GRAPHS), 6)
    input: Shape | None = field(read_batched_shape, None)
    dtype: str = field(read_dtype, "float")
    outputs: Shape | None = field(values.one_or_list_of(values.size), None)  # the widths allowed
    samples: int | None = field(values.size, None)
    epochs: int = field(values.size, 1)
    level = None


def parse_sentence(raw: Any, place: str) -> Sentence:
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    sentence = Sentence.parse(raw, place)
    return Sentence(**{"family": sentence.family, **vars(sentence)})


def read_sentences(path: str) -> list[Sentence]:
    """Read a task file, or a .txt file of one sentence to a line."""
    name, suffix = os.path.splitext(os.path.basename(path))
    if suffix.lower() != ".txt":
        return read_task_file(path, parse_sentence)
    lines = [" ".join(line.split()) for line in read_text(path).split("\n") if line.strip()]
    if not lines:
        raise BenchError(f"{label(path)} holds no sentences")
    return [Sentence(id=f"{name}-{n}", family=name, sentence=s) for n, s in enumerate(lines, 1)]


@cache
def curated_sentences() -> list[Sentence]:
    return [sentence for path in curated_files("proposals") for sentence in read_sentences(path)]
