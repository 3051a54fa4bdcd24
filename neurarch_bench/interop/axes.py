"""The axes that `--causal` and `--reads` name, as IN:OUT."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..common.errors import BenchError
from ..common.text import quote
from ..verifier import Node, Report, consumers_of
from ..verifier.analysis.reads import End, end_of

AUTO = "auto"
_FORM = re.compile(r"(\d{1,2}(?:,\d{1,2})*)(?::(\d{1,2}(?:,\d{1,2})*)?)?", re.ASCII)


class Axes(NamedTuple):
    """These are axes of the first input, and of the first output."""

    source: tuple[int, ...]
    target: tuple[int, ...]

    def ends(self, report: Report) -> tuple[End, End]:
        source, target = report.input_nodes[0], report.output_nodes[0]
        return end_of(source, self.source), end_of(target, self.target)


def names_axes(text: str) -> bool:
    """Say whether the text is "auto" or has the form IN:OUT."""
    return text == AUTO or bool(_FORM.fullmatch(text))


def parse_axes(text: str, option: str) -> Axes:
    """Read IN:OUT, where IN alone stands for both. An error names `option`."""
    found = _FORM.fullmatch(text)
    if not found:
        raise BenchError(f"{option} takes axes as IN:OUT, such as 1:1, not {quote(text)}")
    source = tuple(map(int, found[1].split(",")))
    if ":" not in text:
        return Axes(source, source)
    return Axes(source, tuple(map(int, found[2].split(","))) if found[2] else ())


def time_axes(text: str) -> Axes:
    """Read the value of `--causal`, which has one axis on each side."""
    axes = parse_axes(text, "causal")
    if len(axes.source) != 1 or len(axes.target) != 1:
        raise BenchError(f"causal takes one time axis on each side, such as 2:2, not {quote(text)}")
    return axes


def likely_axes(report: Report) -> Axes:
    """Return the axes of positions: all but those where the nearest layers have features."""
    source, target = report.input_nodes[0], report.output_nodes[0]
    consumers = consumers_of(report.nodes)
    first, last = source, target
    while not first.layer.widths() and consumers[first] and _is_like(first, source):
        first = consumers[first][0]
    while not last.layer.widths() and last.inputs and _is_like(last, target):
        last = last.inputs[0]
    taken = first.layer.width_axis if first.layer.widths() else -1
    given = last.layer.gives_axis() if last.layer.widths() else -1
    if not first.layer.widths() and len(source.shape) > 3:
        taken = 1  # an image
    features = None if source.dtype == "int" or len(source.shape) == 2 else taken
    return Axes(_other_axes(source, features), _other_axes(target, given))


def _is_like(node: Node, end: Node) -> bool:
    reorders = node.layer.type_name in ("transpose", "permute", "reshape")
    return len(node.shape) == len(end.shape) and not reorders


def _other_axes(node: Node, features: int | None) -> tuple[int, ...]:
    rank = len(node.shape)
    return tuple(axis for axis in range(1, rank) if features is None or axis != features % rank)
