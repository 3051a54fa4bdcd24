"""A crash as a finding: the module, the user's line, the shapes, and the likely fix."""

from __future__ import annotations

import re
import traceback
from itertools import zip_longest
from math import prod
from typing import Any

from torch import nn

from ...common.text import clip, dims, join
from ...layers import rules
from ...verifier import Finding
from ...verifier.report import finding
from .places import users_line
from .survey import Survey
from .tape import TapeEntry
from .tensors import Tensor

Diagnosis = tuple[str, str]  # a rule, and the fault with its fix

# The argument that declares a layer's input width, and the axis that it is of.
_WIDTHS = {
    "in_features": -1,
    "input_size": -1,
    "embed_dim": -1,
    "in_channels": 1,
    "num_features": 1,
    "num_channels": 1,
}
_VIEWS = ("view", "reshape", "unflatten", "view_as", "reshape_as")
_PRODUCTS = ("matmul", "mm", "bmm", "rmatmul")
_DTYPE_ERROR = re.compile(r"dtype|scalar type|Input type|boolean|not implemented for")


def crash_finding(survey: Survey) -> Finding:
    """Return the blocker that explains why the survey's forward pass crashed."""
    error, stack = survey.error, survey.stack
    assert error is not None
    raised, step, given = survey.tape.failure or (None, None, [])
    step = step if raised is error else None
    error_text = str(error).strip().partition("\n")[0]
    module, shapes = stack.entered[-1][1:] if stack.entered else (survey.module, [])
    diagnosis = _diagnose_dtypes(error_text, step, given)
    if not diagnosis and shapes:
        diagnosis = _diagnose_layer(module, shapes[0], error_text, step, given)
    if not diagnosis and step:
        diagnosis = _diagnose_function(step, error_text, given)
    rule, fault = diagnosis or (rules.FORWARD_FAILS, _what_failed(step, shapes))
    line = users_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    where = f"At {clip(line, 200)}: " if line else ""
    component = stack.layer or (step.function if step else type(module).__name__)
    return finding(
        rule, component, f"{fault}. {where}{type(error).__name__}: {clip(error_text, 300)}"
    )


def _what_failed(step: TapeEntry | None, shapes: list[tuple[int, ...]]) -> str:
    name, given = (step.function, step.given) if step else ("its forward", shapes)
    if not given:
        return f"{name} fails"
    return f"{name} fails on {join(map(dims, given), limit=6)}"


def _diagnose_dtypes(
    error_text: str, step: TapeEntry | None, given: list[Tensor]
) -> Diagnosis | None:
    if step is None or not _DTYPE_ERROR.search(error_text):
        return None
    shown = join((f"{str(x.dtype).removeprefix('torch.')} {dims(x.shape)}" for x in given), limit=3)
    fix = "give it ids, with .long()" if "embedding" in step.function else "cast one, with .to()"
    return rules.DTYPE, f"{step.function} is given {shown}; {fix}"


def _diagnose_layer(
    module: Any, x: tuple[int, ...], error_text: str, step: TapeEntry | None, given: list[Tensor]
) -> Diagnosis | None:
    if isinstance(module, (nn.Embedding, nn.EmbeddingBag)) and step and given:
        low, high = int(given[0].min()), int(given[0].max())
        rows = module.num_embeddings
        if low < 0 or high >= rows:
            fault = f"num_embeddings is {rows} but its input {dims(x)} has ids from {low} to {high}"
            fix = "no id may be negative" if low < 0 else f"it needs {high + 1} rows"
            return rules.AXIS, f"{fault}; {fix}"
    if not type(module).forward.__module__.startswith("torch.nn."):
        return None  # its attributes may mean anything
    if (
        re.search(r"[Ee]xpected.* \d-?(D|dimensional)", error_text)
        and "normalized_shape" not in error_text
    ):
        return rules.RANK, f"its input {dims(x)} has {len(x)} axes; add, drop or flatten one"
    if wanted := getattr(module, "normalized_shape", None):
        fault = f"normalized_shape is {dims(wanted)} but its input is {dims(x)}"
        return rules.WIDTH, f"{fault}; {_width_fix('normalized_shape', wanted[-1], x, -1)}"
    for key, axis in _WIDTHS.items():
        width = getattr(module, key, None)
        if width and len(x) > max(axis, 0) and x[axis] != width:
            fault = f"{key} is {width} but its input is {dims(x)}"
            return rules.WIDTH, f"{fault}; {_width_fix(key, width, x, axis)}"
    if hasattr(module, "kernel_size") and re.search("too small|Kernel size", error_text):
        fault = f"its kernel of {module.kernel_size} does not fit its input {dims(x)}"
        return rules.OUTPUT_SHAPE, f"{fault}; pad it, or downsample less before it"
    return None


def _width_fix(key: str, width: int, x: tuple[int, ...], axis: int) -> str:
    direct = f"set {key}={x[axis]}"
    if len(x) > 2 and axis == -1 and prod(x[1:]) == width:
        return "flatten it first"
    if len(x) > 2 and width in x[1:]:
        return f"move axis {x.index(width, 1)} to axis {axis % len(x)}, or {direct}"
    return direct


def _diagnose_function(step: TapeEntry, error_text: str, given: list[Tensor]) -> Diagnosis | None:
    name, shapes = step.function, step.given
    shown = f"{name} is given {join(map(dims, shapes), limit=6)}"
    if name in _VIEWS and "stride" in error_text:
        return rules.OUTPUT_SHAPE, f"{shown}, which is not contiguous; use reshape"
    if name in _VIEWS and shapes:
        x = shapes[0]
        return (
            rules.OUTPUT_SHAPE,
            f"{shown}, with {prod(x[1:]):,} values a sample; take the sizes from its shape",
        )
    if name in _PRODUCTS and len(shapes) == 2 and all(shapes):
        if shapes[0][-1] == shapes[1][-1]:
            fix = "transpose the second"
        else:
            fix = "the inner sizes must agree"
        return rules.MERGE, f"{shown}; {fix}"
    if name in ("cat", "concat", "concatenate", "stack"):
        return rules.MERGE, f"{shown}; crop or pad them, so that the other axes agree"
    if len(shapes) > 1 and re.search("must match|broadcast", error_text):
        pairs = zip_longest(reversed(shapes[0]), reversed(shapes[1]), fillvalue=1)
        from_end = next((n for n, (a, b) in enumerate(pairs, 1) if a != b and b != 1), 1)
        if len(shapes[0]) != len(shapes[1]):
            fix = "add the missing axes"
        else:
            fix = "project, crop or pad one"
        return rules.MERGE, f"{shown}, which differ on axis -{from_end}; {fix}"
    if re.search("out of range|out of bounds|too many indices", error_text):
        return rules.AXIS, f"{shown}, which has no such axis or index"
    return None
