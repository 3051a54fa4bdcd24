"""What a contender reads. Layers, actions and requirements each supply their own words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache

from ...common.chat import Message, Tool
from ...common.text import dims
from ...edits import ACTIONS
from ...graph import Graph
from ...layers import catalog
from ..base import Grade
from .grading import State
from .task import Task

MAX_GRAPH_CHARS = 200_000

_SYSTEM = """\
You design neural networks by editing a graph of layers. A program applies your edits and checks \
the result. You pass if every action applies, the graph would run in PyTorch, and every listed \
requirement holds. Nothing else is graded.

# Reply
End your reply with one JSON object, {{"actions": [...]}}. If there are several, the last counts. \
Actions apply in order, and only the final graph is checked. \
An example of the form:
{{"actions": [{{"type": "add_component", "componentType": "relu", "name": "act", "afterName": \
"fc"}}, {{"type": "update_params", "name": "fc", "params": {{"outFeatures": 64}}}}]}}

# Actions
Each is an object with "type" and these fields. `x?` is optional and `x=1` has a default.
{actions}

# Graphs
- A graph is {{"components": [{{"name", "type", "params"}}], "connections": [{{"from", "to"}}]}}. \
A layer's inputs are in the order of the connections.
- Axis 0 is the batch: any size from 2 up, written as 1. \
No layer may reduce, move, merge, index or normalise it.
- Nothing is pooled, flattened, summed or cast implicitly. A layer takes exactly one input \
unless its line says otherwise. No axis may become empty.
- Every component lies on a path from an input to an output. Names are unique. There are no cycles.
- Embeddings take only int, layers marked "int too" take either, and all others take only float.
- Parameters are counted exactly as PyTorch counts them: biases and norm weights \
included, a tied weight once.
- KV cache, at 2 bytes a value, summed over all layers: per token each holds 2 x embedDim values \
for multiHeadAttention and transformerBlock, 2 x numKVHeads x headDim for groupedQueryAttention, \
kvLatentDim + ropeHeadDim for mla, and none for crossAttention. A window caps how many tokens are \
held, not the bytes per token.

# Layers
type (parameters) input: meaning. B is the batch, L tokens, D width, C channels. A spatial size is \
one number or a list of one per axis; so are stride, dilation and both paddings. \
Unlike a pool, a convolution may be padded by over half its kernel. \
A negative dim counts from the end.
{layers}

# Words in requirements
Ranges include both ends. Requirements speak of roles, and a block counts as its parts, numLayers \
times over; a feed-forward of any kind counts as a linear layer, a nonlinearity and a linear layer.
{roles}
- a weighted layer: a linear, convolution, embedding, recurrent, attention or feed-forward layer, \
or a block. Norms, position encodings, prelu and seBlock are not.
- its inner widths: ffDim or an expert's width, numHeads x head size, and any latent. Not a \
router, one head, or the keys and values of grouped queries.
- filler: position-table rows that no token reaches; and, of the parameters outside weighted \
layers, any beyond a quarter of the required minimum.
- On a path, each step needs a layer (or part of a block) of its own, and further layers of any \
kind may come before, between or after the steps.
- Changes are found by comparing the final graph with the starting one, whatever actions led \
there. Layers are matched by name, so keep the names; a renamed layer is matched by its place if \
that is beyond doubt. Inserting or removing layers on a connection, a whole residual block too, \
does not rewire its neighbours. A parameter that may change may also be added or removed."""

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


@cache
def system_prompt() -> str:
    def layer_line(entry: catalog.Entry) -> str:
        names = ", ".join(kind.type_name for kind in entry.kinds)
        return f"- {names} ({entry.parameters}) {entry.takes}: {entry.doc}"

    return _SYSTEM.format(
        actions="\n".join(f"- {name} ({a.signature()}): {a.doc}" for name, a in ACTIONS.items()),
        layers="\n".join(map(layer_line, catalog.entries())),
        roles="\n".join(f"- {line}" for line in catalog.role_lines()),
    )


def messages(task: Task) -> list[Message]:
    lines = [f"{number}. {r.state()}" for number, r in enumerate(task.requirements, 1)]
    requirements = "\n".join(lines) or "None, beyond a graph that runs."
    user = (
        f"# Task\n{task.spec}\n\n# Requirements\n{requirements}\n\n"
        f"# Starting graph\n{show_graph(task.start)}"
    )
    return [Message("system", system_prompt()), Message("user", user)]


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
        f"That did not pass.\n{_failures(grade)}\n\n{effect} Your next actions apply to the "
        "current graph, shown below. The requirements still hold, and changes are still counted "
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
