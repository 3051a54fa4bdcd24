"""An nn.Module as a graph, by torch.fx. Only this folder's modules import PyTorch."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from ...common.errors import BenchError, Unsupported, require_torch
from ...common.text import join
from ...graph import Graph
from ..inputs import InputSpec


def trace_with_notes(module: Any, inputs: Sequence[InputSpec]) -> tuple[Graph, list[str]]:
    """Return a module's graph, and notes on what it does not count."""
    require_torch("tracing a module")
    from .importer import import_module

    return import_module(module, inputs)


def _spec_of(example: Any) -> InputSpec:
    if hasattr(example, "is_floating_point"):
        return InputSpec(tuple(example.shape), "float" if example.is_floating_point() else "int")
    return InputSpec(tuple(map(int, example)))


def trace(module: Any, *inputs: Any) -> Graph:
    """Return the graph of an nn.Module, for `verify`. Each input is an example tensor or a shape.

    A broken module gives the graph as far as its first fault. Raises Unsupported for an operation
    that is not modelled. The graph's `notes` say where it computes something else than the module.
    """
    try:
        specs = [_spec_of(example) for example in inputs]
    except (TypeError, ValueError):
        raise BenchError("each input is a tensor, or a shape such as (1, 3, 224, 224)") from None
    graph, notes = trace_with_notes(module, specs)
    floats = {x.dtype for x, spec in zip(inputs, specs) if spec.dtype == "float"}
    if len(floats | {weight.dtype for weight in module.parameters()}) > 1:
        raise Unsupported("an input has another precision than the weights, which is not modelled")
    if graph.notes:
        notes.append(f"the graph differs from the module: {join(graph.notes, limit=3)}")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return graph
