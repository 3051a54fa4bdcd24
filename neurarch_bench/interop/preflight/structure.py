"""Faults that show in the record of one forward pass, with no need of its values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ...common.text import dims, plural
from ...layers import rules
from ...verifier import Finding
from ...verifier.report import finding
from .survey import Survey
from .tape import Tape, TapeEntry, trained_leaves
from .tensors import Tensor

_RESHAPES = ("view", "reshape", "view_as", "reshape_as")
_PASSING = ("contiguous", "chunk", "split", "getitem", "dropout", "to", "clone")
_ATTENTION = ("matmul", "bmm", "einsum", "scaled_dot_product_attention")
_DEEPEST_HOLDER = 3  # lists, dicts and objects, one inside another


def scrambled_axes(tape: Tape) -> Iterator[Finding]:
    """Yield a finding for each line whose reshape mixes up axes."""
    lines = set()
    for step in tape.steps:
        is_new = step.function in _RESHAPES and step.from_input and step.line not in lines
        if is_new and (fault := _scrambling(step)):
            lines.add(step.line)
            reshaped = f"{step} turns {dims(step.given[0])} into {dims(step.shape)}"
            yield finding(rules.SCRAMBLED_AXES, step.component, f"{reshaped}, {fault}")


def _scrambling(step: TapeEntry) -> str | None:
    before, after = ([size for size in shape if size > 1] for shape in (step.given[0], step.shape))
    if before != after and sorted(before) == sorted(after):
        return (
            "the same sizes in another order, which scrambles the axes and does not swap them; "
            "use transpose or permute"
        )
    producer = step.sources[0]
    while producer.function in _PASSING and producer.sources:
        producer = producer.sources[0]
    if producer.function == "linear" and _folds_heads(step.shape, step.given[0]):
        return "which mixes positions with heads; split the last axis, and then transpose"
    if producer.function in _ATTENTION and _folds_heads(step.given[0], step.shape):
        return "which mixes positions with heads; transpose before it"
    return None


def _folds_heads(split: tuple[int, ...], joined: tuple[int, ...]) -> bool:
    """Say whether they are [B, H, T, D] and [B, T, H x D], where no plain split is meant."""
    if len(split) != 4:
        return False
    batch, heads, length, width = split
    return (
        joined == (batch, length, heads * width)
        and heads != length
        and min(heads, length, width) > 1
    )


def unregistered_parameters(survey: Survey) -> Iterator[Finding]:
    """Yield a finding for weights that `forward` uses but `parameters()` does not list."""
    holders = dict(_held_weights(survey.module))
    made_late = {
        id(weight): name.rpartition(".")[0] or name for name, weight in survey.listed_after.items()
    }
    last_uses = {id(w): (w, step) for step in survey.tape.steps for w in step.weights}
    found: dict[str, list[tuple[Tensor, TapeEntry]]] = {}
    for key, (weight, step) in last_uses.items():
        is_a_weight = key in holders or isinstance(weight, torch.nn.Parameter)
        if is_a_weight and key not in survey.registered:
            name = holders.get(key) or made_late.get(key) or step.component
            found.setdefault(name, []).append((weight, step))
    for name, uses in found.items():
        if name in holders.values():
            fix = "hold them in an nn.ModuleList or nn.ModuleDict, or as a plain nn.Parameter"
        else:
            fix = "make the layer once, in __init__, as an attribute"
        weights = plural(sum(weight.numel() for weight, _ in uses), "weight")
        fault = f"{uses[0][1]} uses {weights} that parameters() does not list"
        message = f"{fault}, so no optimizer trains them; {fix}"
        yield finding(rules.UNREGISTERED_PARAMETERS, name, message)


def _held_weights(module: Any) -> Iterator[tuple[int, str]]:
    """Yield the id of each weight under a plain attribute, with that attribute's path."""
    usual = vars(torch.nn.Module()).keys()
    for path, each in module.named_modules():
        for key, value in vars(each).items():
            if key in usual:
                continue
            for weight in _weights_in(value, _DEEPEST_HOLDER):
                yield id(weight), f"{path}.{key}".lstrip(".")


def _weights_in(value: Any, depth: int) -> Iterator[Tensor]:
    if isinstance(value, torch.nn.Module):
        yield from value.parameters()
    elif isinstance(value, torch.Tensor):
        yield from trained_leaves(value)
    elif depth and isinstance(value, (list, tuple, set, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _weights_in(item, depth - 1)
    elif depth and not callable(value) and hasattr(value, "__dict__"):
        yield from _weights_in(vars(value), depth - 1)
