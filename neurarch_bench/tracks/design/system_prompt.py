"""The system prompt: all of the language, or only the part that a family of tasks uses."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ...common.editions import NEWEST
from ...edits import ACTIONS
from ...layers import catalog
from ...layers.roles import ROLES
from ...verifier.analysis.lines import MAX_STEPS
from .editions import Wording, released
from .requirements.working import MAX_DROPOUT


class Vocabulary(NamedTuple):
    """What a prompt has to explain."""

    layers: frozenset[str]
    actions: frozenset[str]
    wording: frozenset[str]  # the requirements' sentences, without their numbers

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, text) for text in (*self.wording, *self.layers))


_TEMPLATE = """\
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

{language}

# Words in requirements
Ranges include both ends. Requirements speak of roles, and a block counts as its parts, numLayers \
times over; a feed-forward of any kind counts as a linear layer, a nonlinearity and a linear layer.
{terms}"""

_LANGUAGE = """\
# Graphs
- A graph is {{"components": [{{"name", "type", "params"}}], "connections": [{{"from", "to"}}]}}. \
A layer's inputs are in the order of the connections.
- Axis 0 is the batch: any size from 2 up, written as 1. \
No layer may reduce, move, merge, index or normalise it.
- Nothing is pooled, flattened, summed or cast implicitly. A layer takes exactly one input \
unless its line says otherwise. No axis may become empty.
- Every component lies on a path from an input to an output. Names are unique. There are no cycles.
{rules}
# Layers
type (parameters) input: meaning. B is the batch, L tokens, D width, C channels. A spatial size is \
one number or a list of one per axis; so are stride, dilation and both paddings. \
Unlike a pool, a convolution may be padded by over half its kernel. \
A negative dim counts from the end.
{layers}"""

# Each line, under a pattern for the requirements and layers that need it.
_RULES = {
    "mbedding": 'Embeddings take only int, layers marked "int too" take either, and all others '
    "take only float.",
    r"[\d#] (active )?parameters|weights|bytes": "Parameters are counted exactly as PyTorch counts "
    "them: biases and norm weights included, a tied weight once.",
    "KV|cache": "KV cache, at 2 bytes a value, summed over all layers: per token each holds 2 x "
    "embedDim values for multiHeadAttention and transformerBlock, 2 x numKVHeads x headDim for "
    "groupedQueryAttention, kvLatentDim + ropeHeadDim for mla, and none for crossAttention or "
    "mamba2. A window caps how many tokens are held, not the bytes per token.",
}
_TERMS = {
    "weighted|filler|residual": "a weighted layer: a linear, convolution, embedding, recurrent, "
    "state-space, attention or feed-forward layer, or a block. Norms, position encodings, prelu "
    "and seBlock are not.",
    "inner width": "its inner widths: ffDim or an expert's width, numHeads x head size, and any "
    "latent. Not a router, one head, or the keys and values of grouped queries.",
    "filler": "filler: position-table rows that no token reaches; and, of the parameters outside "
    "weighted layers, any beyond a quarter of the required minimum.",
    "reads|depends on": "reads, depends on, can change: through any chain of layers, at "
    "general weights, as in training but without dropout. So a batch norm or a group norm "
    "mixes all positions, and so does a softmax, mean or norm over their axis. Padding is "
    f"known to be 0. Following a graph may take {MAX_STEPS:,} steps, a few for each position "
    "along an axis that a layer moves or mixes. Usual designs need under a tenth of that; one "
    "that needs more than all of it fails.",
    "is dead": "dead: a layer that gives a constant (as a softmax over one value does) or changes "
    "no output; a weighted layer that takes a constant feature, or gives one that changes no "
    f"output; attention over one token; a dropout with p above {MAX_DROPOUT}; an activation after "
    "a logSoftmax, with no weighted layer or norm between.",
    "these steps": "On a path, each step needs a layer (or part of a block) of its own, and "
    "further layers of any kind may come before, between or after the steps.",
    "starting graph|Add no": "Changes are found by comparing the final graph with the starting "
    "one, whatever actions led there. Layers are matched by name, so keep the names; a renamed "
    "layer is matched by its place if that is beyond doubt. Inserting or removing layers on a "
    "connection, a whole residual block too, does not rewire its neighbours. A parameter that may "
    "change may also be added or removed.",
}


def _needed(lines: dict[str, str], only: Vocabulary | None) -> list[str]:
    return [line for pattern, line in lines.items() if not only or only.mentions(pattern)]


def wording_of(edition: int) -> Wording:
    """Return the pieces of an edition's system prompt."""
    if edition != NEWEST:
        return released(edition).wording
    actions = {name: f"({action.signature()}): {action.doc}" for name, action in ACTIONS.items()}
    return Wording(_TEMPLATE, _LANGUAGE, _RULES, _TERMS, actions, ROLES, catalog.offered_kinds())


def _layers(wording: Wording, only: Vocabulary | None) -> list[catalog.Description]:
    return [kind for kind in wording.layers if not only or kind.name in only.layers]


def language(edition: int, only: Vocabulary | None = None) -> str:
    """Return the part of the prompt that says what a graph is, and lists the layers."""
    return _language(wording_of(edition), only)


def _language(wording: Wording, only: Vocabulary | None) -> str:
    lines = [
        f"- {', '.join(entry.names)} ({entry.parameters}) {entry.takes}: {entry.doc}"
        for entry in catalog.entries(_layers(wording, only))
    ]
    rules = "".join(f"- {line}\n" for line in _needed(wording.rules, only))
    return wording.language.format(rules=rules, layers="\n".join(lines))


@lru_cache(maxsize=256)
def system_prompt(edition: int, only: Vocabulary | None = None) -> str:
    """Return an edition's system prompt, or the part of it that `only` needs."""
    return fill_template(wording_of(edition), only)


def fill_template(wording: Wording, only: Vocabulary | None = None) -> str:
    """Put the pieces of a wording together as a system prompt."""
    actions = [
        f"- {name} {line}"
        for name, line in wording.actions.items()
        if not only or name in only.actions
    ]
    roles = {
        role: words
        for role, words in wording.roles.items()
        if not only or only.mentions(rf"\b({words.one.partition(' ')[2]}|{words.many})\b")
    }
    terms = [*catalog.role_lines(roles, _layers(wording, only)), *_needed(wording.terms, only)]
    return wording.template.format(
        actions="\n".join(actions),
        language=_language(wording, only),
        terms="\n".join(f"- {term}" for term in terms),
    )
