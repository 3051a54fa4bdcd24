"""Graphs that run, and differ from a blocked one in one number that the plan wrote."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice
from typing import Any

from ...graph import Component, Graph
from ...layers import rules
from ...verifier import Node, Report, verify_with
from .editions import layers_of
from .task import Task

# Each try verifies the whole graph, so the search is kept small.
_MOST_TRIES = 48
_MOST_BLOCKERS = 3
_MOST_LAYERS = 400
_AXES = (1, 2, 3)


def mended(task: Task, graph: Graph, report: Report) -> Iterator[Report]:
    """Yield the report of each near miss that runs, from the first blocker backwards."""
    if len(report.blockers) > _MOST_BLOCKERS or len(report.nodes) > _MOST_LAYERS:
        return
    for changed in islice(_changes(task.start, graph, report), _MOST_TRIES):
        components = tuple(changed if c.name == changed.name else c for c in graph.components)
        tried = verify_with(layers_of(task.edition), graph._replace(components=components))
        if tried.ok:
            yield tried


def _changes(start: Graph, graph: Graph, report: Report) -> Iterator[Component]:
    """Yield each layer up to the first blocker, with one number that the plan wrote changed."""
    blocker = report.blockers[0]
    position = next(
        (i for i, node in enumerate(report.nodes) if node.name == blocker.component), None
    )
    if position is None:
        return
    steps = _steps(report.nodes[position])
    given = {component.name: component.params for component in start.components}
    by_name = {component.name: component for component in graph.components}
    for node in reversed(report.nodes[: position + 1]):
        component = by_name[node.name]
        for key, value in component.params.items():
            if value == given.get(node.name, {}).get(key):
                continue  # the faults of the start are the contender's to mend
            is_lost_axis = blocker.rule == rules.AXIS and key.startswith("dim")
            for other in _AXES if is_lost_axis else _moved(value, steps):
                yield component._replace(params=component.params | {key: other})


def _steps(node: Node) -> list[int]:
    """Return the steps to try: the least gap above 1 between sizes at a blocked layer, then 1."""
    shapes = [source.shape or source.likely for source in node.inputs[:3]]
    pairs = [pair for a, b in combinations(shapes, 2) for pair in zip(a, b)]
    if node.built and node.layer.width_key and shapes and len(shapes[0]) > 1:
        pairs.append((node.layer.declared_width(), shapes[0][node.layer.width_axis]))
    gaps = {abs(a - b) for a, b in pairs if a != b}
    return [*sorted(gaps - {1})[:1], 1]


def _moved(value: Any, steps: list[int]) -> Iterator[Any]:
    """Yield a number, or a list of them, with one number moved up or down by each step."""
    if type(value) is int:
        yield from (value + sign * step for step in steps for sign in (-1, 1))
    elif isinstance(value, list) and all(type(entry) is int for entry in value):
        for index, entry in enumerate(value):
            yield from ([*value[:index], n, *value[index + 1 :]] for n in _moved(entry, steps))
