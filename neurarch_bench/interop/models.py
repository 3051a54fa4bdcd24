"""A model from a file, whichever kind of file it is."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..common.errors import BenchError, Unsupported
from ..common.files import label
from ..common.text import clip, join
from ..common.values import lookup
from ..graph import Graph
from ..layers import kind_named
from .editor import Conversion, is_editor_file
from .hf_config import import_config, is_config
from .hf_config.quantization import Quantization
from .inputs import InputSpec, set_inputs

_HUB_NAME = re.compile(r"[\w.-]+/[\w-][\w.-]*(?<!\.json)(?<!\.jsonl)(?<!\.py)")


class LoadedModel(NamedTuple):
    """A loaded model is a graph, with notes on how it was read."""

    graph: Graph
    notes: list[str]
    context: int | None = None  # set for a config, whose graph was built for that many tokens
    quantization: Quantization | None = None


def model_file(path: str) -> str:
    """Return the file that a path names. A folder stands for the config.json in it."""
    if _HUB_NAME.fullmatch(path) and not os.path.exists(path):
        raise BenchError(f"there is no file {label(path)}; for a Hub model, save its config.json")
    if not os.path.isdir(path):
        return path
    inside = os.path.join(path, "config.json")
    if not os.path.isfile(inside):
        raise BenchError(f"{label(path)} is a folder with no config.json")
    return inside


def unwrapped(raw: Any) -> Any:
    """Return the config under the key `config`, where the Hub's API and model lists hold it."""
    wraps = isinstance(raw, dict) and "components" not in raw and is_config(raw.get("config"))
    return raw["config"] if wraps else raw


def read_model(
    raw: Any, place: str, context: int | None = None, inputs: Sequence[InputSpec] = ()
) -> LoadedModel:
    """Read a graph, an editor file or a config. Errors begin with `place`."""
    raw = unwrapped(raw)
    try:
        if not is_config(raw):
            return _read_graph(raw, inputs)
        if inputs:
            raise BenchError("a config has its own input; to change its length use --context")
        graph, context, notes, quantization = import_config(raw, context)
    except BenchError as error:
        raise type(error)(f"{place}: {error}") from None
    return LoadedModel(graph, notes, context, quantization)


def _read_graph(raw: Any, inputs: Sequence[InputSpec]) -> LoadedModel:
    conversion = Conversion(raw, bool(inputs)) if is_editor_file(raw) else None
    graph = conversion.graph if conversion else Graph.from_json(raw)
    if inputs:
        set_inputs(graph, inputs)
    if conversion:
        conversion.fill_widths()
    return LoadedModel(graph, conversion.notes() if conversion else list(_misplaced(raw, graph)))


def _misplaced(raw: Any, graph: Graph) -> Iterator[str]:
    """Yield a note for each component that has parameters outside "params"."""
    for entry, (name, spelling, _) in zip(lookup(raw, "components"), graph.components):
        kind = kind_named(spelling)
        keys = list(filter(kind.field_named, entry)) if kind else []
        if keys:
            yield f'{clip(name)}: {join(map(clip, keys))} went unread; move that into "params"'


def trace_module(module: Any, inputs: Sequence[InputSpec]) -> LoadedModel:
    """Return the graph of an nn.Module. What the module prints goes to stderr."""
    from .tracing import trace_with_notes

    if not all(spec.suits_a_graph for spec in inputs):
        raise Unsupported("a graph has no keyword, bool or one-axis input, and no precision")
    with contextlib.redirect_stdout(sys.stderr):
        return LoadedModel(*trace_with_notes(module, inputs))


def build_module(target: str, inputs: Sequence[InputSpec]) -> Any:
    """Import the user's code, and return the module that the target names."""
    from .tracing.loading import load_module

    if not inputs and ":" in target:
        raise BenchError("a module does not state its input; add one, as --input 1,3,224,224")
    return load_module(target)
