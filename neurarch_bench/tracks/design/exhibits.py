"""What the report shows of the design track."""

from __future__ import annotations

import json

from ...common.exhibits import Exhibit
from ...common.table import Cell, Table
from ...common.text import clip
from ...graph import Graph
from ...interop.diagrams import ADDED, CHANGED, graph_diagram
from ...verifier import verify_with
from ..base import Grade
from .editions import layers_of
from .grading import TurnState
from .task import Task

_MOST_CHANGES_LISTED = 60
_MOST_DETAIL_CHARS = 240


def start_exhibit(task: Task) -> Exhibit:
    """Draw the task's starting graph."""
    report = verify_with(layers_of(task.edition), task.start)
    return Exhibit("The starting graph", diagram=graph_diagram(report))


def exhibits(task: Task, grade: Grade) -> list[Exhibit]:
    """Draw the graph that a reply left, and list what changed from the start."""
    state: TurnState = grade.state
    if state.report is None:
        report = verify_with(layers_of(task.edition), state.graph)
        title = "The starting graph" if state.graph == task.start else "The graph as it was"
        note = "No plan could be read from this reply, so nothing changed."
        return [Exhibit(title, note, diagram=graph_diagram(report))]
    changes = _changes(task.start, state.graph)
    marks = {name: kind for name, kind, _ in changes if kind in (ADDED, CHANGED)}
    if all(component.type in ("input", "output") for component in task.start.components):
        changes, marks = [], {}  # it is built from nothing, so every layer would be marked
    blamed = [name for failure in grade.failures for name in failure.layers]
    shown = [Exhibit("The graph", diagram=graph_diagram(state.report, blamed, marks))]
    if state.graph == task.start:
        return [shown[0]._replace(note="Nothing changed from the starting graph.")]
    if changes:
        shown.append(Exhibit("What changed from the starting graph", table=_table(changes)))
    return shown


def _changes(start: Graph, final: Graph) -> list[tuple[str, str, str]]:
    """Return the name of each layer that differs as written, how it does, and the details."""
    before = {component.name: component for component in start.components}
    fed_before, fed_now = _sources(start), _sources(final)
    changes = []
    for name, kind, params in final.components:
        old = before.pop(name, None)
        if old is None:
            changes.append((name, ADDED, f"{kind} {_show(params) if params else ''}"))
            continue
        details = [f"type: {old.type} to {kind}"] if old.type != kind else []
        if old.params != params:
            for key in old.params | params:
                was, now = old.params.get(key), params.get(key)
                if was != now:
                    details.append(f"{key}: {_show(was)} to {_show(now)}")
        if fed_before.get(name) != fed_now.get(name):
            details.append(f"now fed by {', '.join(fed_now.get(name, ['nothing']))}")
        if details:
            changes.append((name, CHANGED, "; ".join(details)))
    return changes + [(name, "removed", old.type) for name, old in before.items()]


def _sources(graph: Graph) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {}
    for source, target in graph.connections:
        sources.setdefault(target, []).append(source)
    return sources


def _show(value: object) -> str:
    return "none" if value is None else json.dumps(value).replace('"', "")


def _table(changes: list[tuple[str, str, str]]) -> Table:
    listed = changes[:_MOST_CHANGES_LISTED]
    rows: list[list[Cell]] = [
        [clip(name), kind, clip(how, _MOST_DETAIL_CHARS)] for name, kind, how in listed
    ]
    more = len(changes) - len(listed)
    return Table("", ["layer", "is", "how"], rows, f"And {more:,} more." if more else "")
