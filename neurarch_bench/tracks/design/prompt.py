"""What a contender reads of a task, and of its grade. Requirements supply their own words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...common.chat import Message, Tool
from ...common.text import dims
from ...graph import Graph
from ..base import Grade
from .grading import State
from .task import Task

if TYPE_CHECKING:
    from .system_prompt import Vocabulary

MAX_GRAPH_CHARS = 200_000
# Stored chats are known for episodes by these words, so they must stay when the rest is reworded.
EDITS_STAY = "Your next actions apply to the current graph"

TOOL = Tool(
    "check_design",
    "Try a plan on the verifier. Returns what fails, the parameter count and the output shapes. "
    "It changes nothing: each call, and your final reply, starts from the same graph. To submit, "
    "end your turn with the whole plan as JSON text.",
    {
        "type": "object",
        "properties": {
            "actions": {
                "type": "array",
                "items": {"type": "object"},
                "description": "The whole plan, as in the final reply.",
            }
        },
        "required": ["actions"],
    },
)


def messages(task: Task, only: Vocabulary | None = None) -> list[Message]:
    from .system_prompt import system_prompt

    lines = [f"{number}. {r.state()}" for number, r in enumerate(task.requirements, 1)]
    requirements = "\n".join(lines) or "None, beyond a graph that runs."
    user = (
        f"# Task\n{task.spec}\n\n# Requirements\n{requirements}\n\n"
        f"# Starting graph\n{show_graph(task.start)}"
    )
    return [Message("system", system_prompt(task.edition, only)), Message("user", user)]


def show_graph(graph: Graph) -> str:
    pieces, length = [], 0
    for piece in _graph_pieces(graph):  # one at a time: a few edits can make a vast graph
        if (length := length + len(piece)) > MAX_GRAPH_CHARS:
            pieces.append("\n(The rest is left out: the graph is too large to show.)")
            break
        pieces.append(piece)
    return "".join(pieces)


def _graph_pieces(graph: Graph) -> Iterator[str]:
    yield '{"components": ['
    for position, component in enumerate(graph.components):
        yield f"{',' * bool(position)}\n{json.dumps(component.to_json())}"
    yield '\n], "connections": ['
    for position, (source, target) in enumerate(graph.connections):
        yield f"{',' * bool(position)}\n{json.dumps({'from': source, 'to': target})}"
    yield "\n]}"


def feedback(grade: Grade) -> str:
    state: State = grade.state
    if state.report is None:
        effect = "Your reply changed nothing."
    else:
        effect = (
            "Your actions have been applied, apart from any reported above. Do not repeat them."
        )
    return (
        f"That did not pass.\n{_failures(grade)}\n\n{effect} {EDITS_STAY}, "
        "shown below. The requirements still hold, and changes are still counted "
        'from the starting graph. Reply with {"actions": [...]}.\n\n'
        f"# Current graph\n{show_graph(state.graph)}"
    )


def tool_answer(grade: Grade) -> str:
    report = grade.state.report
    lines = ["This plan passes." if grade.passed else f"This plan fails.\n{_failures(grade)}"]
    if report is not None and report.ok:
        outputs = ", ".join(map(dims, list(report.outputs.values())[:20]))
        lines.append(f"Parameters: {report.params:,}. Outputs: {outputs}.")
    return "\n".join(lines)


def _failures(grade: Grade) -> str:
    lines = [f"- {failure.message}" for failure in grade.failures]
    if grade.state.report is not None and not grade.state.report.ok:
        lines.append("The requirements are checked once the graph runs.")
    return "\n".join(lines)
