"""From a traced module to a graph, an operation at a time.

PyTorch runs beside it on meta tensors. A layer is kept only if the two agree on its shape and its
count, and a fault only if PyTorch fails there too. Any disagreement is "cannot be judged".
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ...common.errors import BenchError, Unsupported
from ...common.text import clip, dims, join
from ...graph import Graph
from ...layers.base import MAX_RANK
from ..inputs import InputSpec
from .execution import MetaRun, attribute
from .flow import FaultyLayer, FinalStates, TracedGraph, TracedTensor
from .functions import RULES
from .modules import describe, differences
from .tracer import record

_LIBRARIES = ("torch", "torchvision", "_operator", "builtins", "math")
_ABOUT_A_TENSOR = ("size", "dim", "numel", "getattr")


def import_module(module: Any, inputs: Sequence[InputSpec]) -> tuple[Graph, list[str]]:
    """Return a module's graph, and notes on what it does not count."""
    if not isinstance(module, torch.nn.Module):
        raise BenchError(f"this is a {type(module).__name__}, not an nn.Module")
    if any(not 2 <= len(x.shape) <= MAX_RANK or min(x.shape) < 1 for x in inputs):
        raise BenchError(f"an input has 2 to {MAX_RANK} positive sizes, the batch first")
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        raise Unsupported("it has lazy layers, whose sizes are unknown until it has run")
    if module._forward_pre_hooks or module._forward_hooks:
        raise Unsupported("it has forward hooks, which torch.fx does not see")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        importer = _Importer(module, inputs)
        graph = importer.graph()
    named = graph._replace(name=type(module).__name__)
    return named.with_notes(list(dict.fromkeys(importer.traced_graph.differences))), importer.notes


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list, dict)) and not isinstance(value, TracedTensor):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _operation(node: Any) -> str:
    name = node.target if isinstance(node.target, str) else getattr(node.target, "__name__", "?")
    return str(name).removesuffix("_")


def _part(results: Any, key: Any, used: bool) -> Any:
    """Return one of an operation's several results. Those that are not modelled are None."""
    key = 0 if key == "values" else key
    known = (
        isinstance(results, (tuple, list))
        and type(key) is int
        and -len(results) <= key < len(results)
    )
    if known and (results[key] or not used):
        return results[key]
    if used:
        raise Unsupported("on cell states, attention weights or indices")
    return None


def _acts_in_place(node: Any) -> bool:
    return node.op == "call_method" and bool(node.target.endswith("_"))


def _compare(ours: Any, value: Any, batch: int) -> None:
    """Raise Unsupported unless our shapes are those that PyTorch gave."""
    for traced, tensor in zip(_leaves(ours), _leaves(value)):
        if isinstance(traced, TracedTensor):
            found = tuple(getattr(tensor, "shape", ()))
            alike = isinstance(ours, TracedTensor) == torch.is_tensor(value)
            if not alike or found != (batch, *traced.shape[1:]):
                raise Unsupported(
                    f"gives {dims(found)} on a batch of {batch}, which is not modelled"
                )


class _Importer:
    """An importer converts each fx node to layers, and checks them against PyTorch."""

    def __init__(self, module: Any, inputs: Sequence[InputSpec]) -> None:
        self.root, self.fx_graph = record(module, len(inputs))
        self.inputs = list(inputs)
        # A batch of 1 hides some faults and causes others, so beside it a batch of 2 is tried.
        stated = max([1, *(x.shape[0] for x in inputs)])
        self.runs = [MetaRun(self.root, batch) for batch in dict.fromkeys((max(2, stated), stated))]
        self.traced_graph = TracedGraph(self.runs[0].batch)
        self.values = self.runs[0].values
        self.converted: dict[Any, Any] = {}  # our result for each fx node that comes from an input
        self.owners: dict[int, str] = {}  # of each weight that is counted
        self.notes: list[str] = []
        self.dtype, *others = {p.dtype for p in module.parameters()} or [torch.float32]
        if others:
            raise Unsupported("its parameters have several dtypes, which is not modelled")

    def graph(self) -> Graph:
        *nodes, end = self.fx_graph.nodes
        for node in nodes:
            try:
                self._take(node)
            except FaultyLayer:
                return self.traced_graph.graph([self.traced_graph.builder.last])
            except Unsupported as reason:
                raise Unsupported(f"{self._describe(node)} {reason}") from None
        given = _leaves([self.converted.get(source) for source in end.all_input_nodes])
        results = [traced.name for traced in given if isinstance(traced, TracedTensor)]
        if not results:
            raise Unsupported("its forward returns no tensor that comes from an input")
        graph = self.traced_graph.graph(results)
        self._note_unused({component.name for component in graph.components})
        return graph

    def _note_unused(self, kept: set[str]) -> None:
        unused = {
            name: weight
            for name, weight in self.root.named_parameters()
            if self.owners.get(id(weight)) not in kept
        }
        if unused:
            count = sum(p.numel() for p in unused.values())
            names = join(unused, limit=3)
            self.notes.append(f"{count:,} parameters reach no output and are not counted: {names}")

    def _label(self, node: Any) -> str:
        if node.op in ("call_module", "get_attr", "placeholder"):
            return str(node.target)
        scopes = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        return ".".join([*scopes[-1:], _operation(node)])

    def _describe(self, node: Any) -> str:
        if node.op == "call_module":
            return f"{clip(node.target)} ({type(attribute(self.root, node.target)).__name__})"
        return clip(self._label(node))

    def _take(self, node: Any) -> None:
        self.traced_graph.label = self._label(node)
        if node.op == "placeholder":
            return self._take_input(node)
        if any(source not in self.values for source in node.all_input_nodes):
            return None  # fx's own check that an argument kept its default
        if node.op == "get_attr" and isinstance(
            attribute(self.root, node.target), torch.nn.Parameter
        ):
            raise Unsupported("is a parameter outside any layer, which is not modelled")
        results = [run.attempt(node) for run in self.runs]
        try:
            ours = self._convert(node, results[0])
        except FaultyLayer as fault:
            if all(run.real_failure(node) for run in self.runs):
                raise
            raise Unsupported(f"is not modelled {fault}") from None
        except Unsupported as reason:
            self.runs[0].require_success(node, results[0])
            raise Unsupported(f"is not modelled {reason}".strip()) from None
        for run, value in zip(self.runs, results):
            run.require_success(node, value)
            _compare(ours, value, run.batch)
            run.values[node] = value
        if ours is not None:
            self.converted[node] = ours
        if _acts_in_place(node) and isinstance(ours, TracedTensor):
            self.converted[node.args[0]] = ours

    def _take_input(self, node: Any) -> None:
        if not self.inputs:
            return
        shape, dtype, *_ = self.inputs.pop(0)
        dtype = dtype or ("int" if self._feeds_an_embedding(node) else "float")
        self.converted[node] = self.traced_graph.source(shape, dtype)
        kind = torch.long if dtype == "int" else self.dtype
        for run in self.runs:
            run.values[node] = torch.empty((run.batch, *shape[1:]), dtype=kind, device="meta")

    def _feeds_an_embedding(self, node: Any) -> bool:
        users = [attribute(self.root, u.target) for u in node.users if u.op == "call_module"]
        return any(isinstance(user, (torch.nn.Embedding, torch.nn.EmbeddingBag)) for user in users)

    def _convert(self, node: Any, value: Any) -> Any:
        """Return our result: a TracedTensor, several, or None for a size or a constant."""
        if node.op != "call_module" and not any(n in self.converted for n in node.all_input_nodes):
            return None
        args, kwargs = torch.fx.node.map_arg(
            (node.args, node.kwargs), lambda source: self.converted.get(source, self.values[source])
        )
        if node.op == "call_module":
            dtypes = {
                getattr(self.values[source], "dtype", None) for source in node.all_input_nodes
            }
            if any(dtype and dtype.is_floating_point for dtype in dtypes - {self.dtype}):
                raise Unsupported("on floats of another precision than its weights")
            return self._convert_module(attribute(self.root, node.target), args, kwargs)
        name = _operation(node)
        if name in _ABOUT_A_TENSOR and not torch.is_tensor(value):
            return None
        if args and isinstance(args[0], FinalStates):
            return args[0].take(name, *args[1:])
        if name in ("getitem", "getattr") and not isinstance(args[0], TracedTensor):
            return _part(args[0], args[1], used=bool(node.users))
        library = (getattr(node.target, "__module__", None) or "torch").partition(".")[0]
        if name not in RULES or library not in _LIBRARIES:
            raise Unsupported("")
        try:
            return RULES[name](*args, **kwargs)
        except (TypeError, AttributeError, LookupError, ArithmeticError, ValueError):
            raise Unsupported("with these arguments") from None

    def _convert_module(self, module: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        attends = isinstance(module, torch.nn.MultiheadAttention)
        tensors = [
            x for x in _leaves([args, kwargs]) if isinstance(x, (TracedTensor, torch.Tensor))
        ]
        if not all(isinstance(x, TracedTensor) for x in tensors):
            raise Unsupported("on a tensor that does not come from an input")
        expected = 3 if attends else 1
        if len(tensors) != expected or (attends and tensors[1] is not tensors[2]):
            raise Unsupported("with these arguments")
        inputs = list({x.name: x for x in tensors}.values())
        type_name, params = describe(module, len(inputs))
        weights = list(module.parameters())
        if type_name == "linear":
            owner = self.owners.get(id(weights[0]))
            if self._is_embedding(owner):
                params["tiedTo"] = owner
                weights = weights[1:]
        if any(id(weight) in self.owners for weight in weights):
            raise Unsupported("with weights that another call shares")
        traced = self.traced_graph.add(type_name, inputs, params)
        if self.traced_graph.params[traced.name] != sum(weight.numel() for weight in weights):
            raise Unsupported("with these options")
        for difference in differences(module, type_name):
            traced.unlike(difference)
        self.owners.update((id(weight), traced.name) for weight in weights)
        if isinstance(module, torch.nn.RNNBase):
            directions = 2 if module.bidirectional else 1
            states = FinalStates(traced, directions, module.num_layers)
            if isinstance(module, torch.nn.LSTM):
                return traced, (states, None)
            return traced, states
        return (traced, None) if attends else traced

    def _is_embedding(self, name: str | None) -> bool:
        components = self.traced_graph.builder.components
        return any(each.name == name and each.type == "embedding" for each in components)
