"""What a contender reads of a task. Requirements supply their own words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...common.chat import Message, Tool
from ...graph import Graph
from .task import Task

if TYPE_CHECKING:
    from .system_prompt import Vocabulary

MAX_GRAPH_CHARS = 200_000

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
    """Return the system prompt and the task. With `only`, the system prompt is the short one."""
    from .system_prompt import system_prompt

    lines = [f"{number}. {r.state()}" for number, r in enumerate(task.requirements, 1)]
    requirements = "\n".join(lines) or "None, beyond a graph that runs."
    user = (
        f"# Task\n{task.spec}\n\n# Requirements\n{requirements}\n\n"
        f"# Starting graph\n{show_graph(task.start)}"
    )
    return [Message("system", system_prompt(task.edition, only)), Message("user", user)]


def show_graph(graph: Graph) -> str:
    """Return a graph as JSON, an entry to a line, cut off if it is too long."""
    pieces = []
    length = 0
    for piece in _graph_pieces(graph):  # one at a time: a few edits can make a vast graph
        length += len(piece)
        if length > MAX_GRAPH_CHARS:
            pieces.append("\n(The rest is left out: the graph is too large to show.)")
            break
        pieces.append(piece)
    return "".join(pieces)


def _graph_pieces(graph: Graph) -> Iterator[str]:
    yield '{"components": ['
    for position, component in enumerate(graph.components):
        comma = "," if position else ""
        yield f"{comma}\n{json.dumps(component.to_json())}"
    yield '\n], "connections": ['
    for position, (source, target) in enumerate(graph.connections):
        comma = "," if position else ""
        yield f"{comma}\n{json.dumps({'from': source, 'to': target})}"
    yield "\n]}"
