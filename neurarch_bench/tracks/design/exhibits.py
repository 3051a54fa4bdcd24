"""What the report shows of the design track."""

from __future__ import annotations

import json

from ...common.exhibits import About, Exhibit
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

FAILURE_KINDS = {
    "action-error": "An edit could not be applied.",
    "forbidden-action": "The plan used an edit that the task rules out.",
    "too-many-actions": "The plan had more edits than the task allows.",
    "does-not-run": "PyTorch could not run the graph. Requirements are checked only once it runs.",
    "wrong-input": "An input, or a vocabulary, is not the one that was asked for.",
    "wrong-output": "An output has another shape than was asked for.",
    "wrong-shape": "A named layer gives another shape than was asked for.",
    "missing-layers": "A required layer, or sequence of layers, is missing.",
    "extra-layers": "There are more layers of some kind than are allowed.",
    "wrong-setting": "A size inside a layer, such as its heads or its kernel, is out of range.",
    "no-bottleneck": "No tensor of the required size lies on every path.",
    "towers-not-separate": "Two inputs do not meet in just one dot product.",
    "over-budget": "The parameters, FLOPs or cost are above the limit.",
    "under-budget": "The parameters, FLOPs or memory are below the floor.",
    "kv-over-budget": "The KV cache is above the limit.",
    "kv-under-floor": "The KV cache is below the floor.",
    "too-slow": "A decode step takes longer than the target.",
    "out-of-memory": "The weights and the cache do not fit the GPU.",
    "too-narrow": "A layer is narrower than the floor.",
    "erases-data": "A layer throws its input away.",
    "changed-too-much": "The plan changed something that had to stay.",
    "dead-or-constant": "An output is constant, an input is unread, or a layer is dead.",
    "future-leak": "An output reads a later input.",
    "blind-spot": "An output misses an input that it must read, or reads its own.",
    "reads-too-far": "An output reads an input outside its window.",
    "too-coarse": "No path keeps the full resolution through enough layers.",
    "lost-skip": "A skip connection is broken.",
    "unweighted-mixing": "Positions are mixed by fixed sums, and not by weights.",
    "too-complex": "Following what the graph reads would pass the limit of work.",
    "custom-requirement": "A requirement that the task's author wrote is not met.",
}
ABOUT = About(
    asks="Build or mend a neural network to a written spec, by editing a graph of layers.",
    graded="A program checks that the network would run in PyTorch and meets every stated "
    "requirement, from its size to what each output reads and its cost on an H100.",
    score="The score says how near a failure came: 0 if no plan was read, 5 to 19 if the graph "
    "does not run, 20 to 92 if it runs, and 100 for a pass.",
    page="tasks.md",
    failure_kinds=FAILURE_KINDS,
)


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
