"""What becomes of each graph in a reply."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from ...common.editions import edition_of
from ...common.errors import GraphError
from ...common.loose_json import Unreadable
from ...common.text import dims, join, plural
from ...economics.training import Quote, Unpriceable, forward_flops
from ...graph import Graph
from ...verifier import Report, verify_with
from ..base import CUT_OFF, UNREADABLE, Failure, Grade, Json
from ..design.editions import layers_of
from ..replies import objects_with, without_thinking
from .fingerprint import fingerprint
from .generator import can_produce
from .sentences import Sentence

FITS, BLOCKED, WRONG_INTERFACE, MALFORMED = "fits", "blocked", "wrong-interface", "malformed"
_MOST_NAMED = 3  # blockers of one graph, in a failure


def _read_graphs(reply: str, most: int) -> list[Json | Unreadable]:
    """Return the first graphs of the reply's last list that has any."""
    # The list is entered and not read whole, so that one broken graph does not lose the others.
    lists = re.split(r"""\bgraphs["'\u201d]?\s*:\s*\[""", without_thinking(reply), flags=re.I)
    for text in reversed(lists):
        if found := list(islice(objects_with("components", text), most)):
            return found
    return []


def grade_reply(task: Sentence, reply: str) -> Grade:
    """Grade a reply by the share of the graphs asked for that run, fit and are distinct."""
    found = _read_graphs(reply, task.graphs)
    failures: list[Failure] = []
    if found and isinstance(found[-1], Unreadable) and found[-1].ended:
        failures.append(Failure(CUT_OFF, f"The reply ends in the middle of graph {len(found)}."))
        found.pop()
    reports: dict[int, Report] = {}  # by the graph's number
    facts = []
    seen = set()
    for number, raw in enumerate(found, 1):
        try:
            if isinstance(raw, Unreadable):
                raise GraphError(f"it is not JSON ({raw.cause})")
            graph = Graph.from_json(raw)
        except GraphError as error:
            failures.append(Failure("malformed-graph", f"Graph {number}: {error}"))
            facts.append({"outcome": MALFORMED})
            continue
        report = reports[number] = verify_with(layers_of(edition_of(task.id)), graph)
        fact, failure = _judge(task, report)
        if failure is None:
            design = _design_key(fact, report)
            if design in seen:
                failure = Failure("repeated-graph", "it has the layers and sizes of an earlier one")
            seen.add(design)
        facts.append(fact)
        if failure:
            failures.append(failure._replace(message=f"Graph {number}: {failure.message}"))
    if not found and not failures:
        failures.append(Failure(UNREADABLE, 'No graph was read; write {"graphs": [...]}.'))
    elif found and len(found) < task.graphs:
        message = f"The reply holds {plural(len(found), 'graph')}, not {task.graphs}."
        failures.append(Failure("too-few-graphs", message))
    score = 100 * len(seen) // task.graphs
    return Grade(score, tuple(failures), reports, {"asked": task.graphs, "graphs": facts})


def _design_key(fact: Json, report: Report) -> tuple[Any, ...]:
    """Return a key that ignores names, identity layers and defaults that are written out."""
    settings = (
        repr([getattr(node.layer, item.attribute) for item in node.layer.fields.values()])
        for node in report.nodes
        if node.inputs and node.layer.fields
    )
    return fact["structure"], *[node.shape for node in report.input_nodes], *sorted(settings)


def _judge(task: Sentence, report: Report) -> tuple[Json, Failure | None]:
    if not report.ok:
        rules = sorted({finding.rule for finding in report.blockers})
        messages = join((f.message for f in report.blockers), limit=_MOST_NAMED)
        fact = {"outcome": BLOCKED, "rules": rules, "dollars": _price(task, report)}
        return fact, Failure("does-not-run", messages)
    structure = fingerprint(report)
    mismatch = _wrong_input(task, report) or _wrong_output(task, report)
    fact = {
        "outcome": WRONG_INTERFACE if mismatch else FITS,
        "structure": structure,
        "novel": not can_produce(report, structure),
    }
    return fact, Failure(WRONG_INTERFACE, mismatch) if mismatch else None


def _wrong_input(task: Sentence, report: Report) -> str | None:
    given = [(node.dtype or task.dtype, node.shape) for node in report.input_nodes]
    if task.input is None or given == [(task.dtype, task.input)]:
        return None
    shown = join((f"{dtype} {dims(shape)}" for dtype, shape in given), limit=4)
    return f"it takes {shown}, but the sentence needs one input, {task.dtype} {dims(task.input)}"


def _wrong_output(task: Sentence, report: Report) -> str | None:
    allowed = [[1, width] for width in task.outputs or ()]
    given = list(report.outputs.values())
    if not allowed or (len(given) == 1 and given[0] in allowed):
        return None
    shown = join(map(dims, given), limit=4)
    wanted = join(map(dims, allowed), "or")
    return f"it gives {shown}, but the sentence needs one output, {wanted}"


def _price(task: Sentence, report: Report) -> float | None:
    """Return the dollars for one training run, or None if the graph is unpriceable."""
    if task.samples is None:
        return None
    # A graph for some other input is no run on this workload.
    if task.input is not None and task.input not in [node.shape for node in report.input_nodes]:
        return None
    try:
        return Quote(forward_flops(report), task.samples, task.epochs).dollars
    except Unpriceable:
        return None
