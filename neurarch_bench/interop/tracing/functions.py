"""The layers that each function or tensor method is.

A rule takes the call's own arguments, with every tensor as a `TracedTensor`, and returns a
`TracedTensor`. A call that does not fit a rule's signature is not modelled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

from ...common.errors import Unsupported
from .flow import TracedTensor

Rule = Callable[..., Any]


def _same(x: TracedTensor, *unused: Any, **settings: Any) -> TracedTensor:
    return x


def _to_float(x: TracedTensor) -> TracedTensor:
    if x.ids:
        raise Unsupported("on ids")
    return x


# The graph's layers have no parameter for these settings, and assume these values.
_ASSUMED: dict[str, dict[str, Any]] = {
    "leaky_relu": {"negative_slope": 0.01},
    "elu": {"alpha": 1.0},
    "gelu": {"approximate": "none"},
    "softplus": {"beta": 1.0, "threshold": 20.0},
}


def _note_left_out(x: TracedTensor, given: dict[str, Any], **assumed: Any) -> TracedTensor:
    """Note each setting that is given another value than the graph assumes."""
    for key, usual in assumed.items():
        if given.get(key, usual) != usual:
            x.unlike(f"{key}={given[key]!r} is left out")
    return x


def _activation(type_name: str, x: TracedTensor, *values: Any, **settings: Any) -> TracedTensor:
    assumed = _ASSUMED.get(type_name, {})
    return _note_left_out(x, dict(zip(assumed, values)) | settings, **assumed).then(type_name)


def _dropout(x: TracedTensor, p: float = 0.5, *unused: Any, **settings: Any) -> TracedTensor:
    return x.then("dropout", p=p)


def _wider_dropout(x: TracedTensor, *arguments: Any, **settings: Any) -> TracedTensor:
    return _dropout(
        x.unlike("it drops single values, not channels or samples"), *arguments, **settings
    )


def _along(
    type_name: str, x: TracedTensor, dim: int | None = None, **settings: Any
) -> TracedTensor:
    implicit = 0 if len(x.shape) in (1, 3) else 1  # PyTorch's, where none is given
    return x.then(type_name, dim=implicit if dim is None else dim)


def _normalize(
    x: TracedTensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: Any = None
) -> TracedTensor:
    return _note_left_out(x, {"p": p, "eps": eps}, p=2.0, eps=1e-12).then("l2Normalize", dim=dim)


def _arithmetic(type_name: str, sign: str, a: Any, b: Any) -> TracedTensor:
    tensors = [operand for operand in (a, b) if isinstance(operand, TracedTensor)]
    if len(tensors) == 1:
        return tensors[0].unlike(f"`{sign}` with a number or a buffer is left out")
    if sign in "-/":
        tensors[0].unlike(f"`{sign}` has become {type_name}")
    return tensors[0].then(type_name, tensors[1])


def _join(
    type_name: str, tensors: Sequence[TracedTensor], dim: int = 0, axis: int | None = None
) -> TracedTensor:
    first, *rest = tensors
    dim = dim if axis is None else axis
    if not rest:
        return first.then("unsqueeze", dim=dim) if type_name == "stack" else first
    return first.then(type_name, *rest, dim=dim)


def _listed(arguments: tuple[Any, ...]) -> list[Any]:
    return list(arguments[0] if isinstance(arguments[0], (tuple, list)) else arguments)


def _reshape(x: TracedTensor, *sizes: Any) -> TracedTensor:
    batch, *rest = _listed(sizes)
    if batch not in (x.batch, -1):
        raise Unsupported("with a fixed or changed batch size")
    if (
        batch == -1
        and -1 not in rest
        and 0 < prod(rest) < prod(x.shape)
        and not prod(x.shape) % prod(rest)
    ):
        parts = f"{prod(x.shape):,} values into {prod(x.shape) // prod(rest)} samples"
        raise Unsupported(f"where it cuts each sample of {parts}, which is probably a mistake")
    return x.then("reshape", shape=[1, *rest])


def _flatten(x: TracedTensor, start_dim: int = 0, end_dim: int = -1) -> TracedTensor:
    return x.then("flatten", startDim=start_dim, endDim=end_dim)


def _squeeze(x: TracedTensor, dim: int | None = None) -> TracedTensor:
    if dim is not None:
        return x.then("squeeze", dim=dim)
    for axis in range(len(x.shape) - 1, 0, -1):
        if x.shape[axis] == 1:
            x = x.then("squeeze", dim=axis)
    return x


def _reduce(type_name: str, x: TracedTensor, dim: Any, keepdim: bool = False) -> TracedTensor:
    rank = len(x.shape)
    axes = [axis + rank if axis < 0 else axis for axis in _listed((dim,))]
    for axis in sorted(axes, reverse=True):
        x = x.then(type_name, dim=axis, keepDim=keepdim)
    return x


def _max(x: TracedTensor, dim: int, keepdim: bool = False) -> tuple[TracedTensor, None]:
    return x.then("max", dim=dim, keepDim=keepdim), None  # the indices are not modelled


def _max_pool(
    type_name: str,
    x: TracedTensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> TracedTensor:
    window = {"kernelSize": kernel_size, "stride": stride or kernel_size, "padding": padding}
    return x.then(type_name, **window, dilation=dilation, ceilMode=ceil_mode)


def _avg_pool(
    type_name: str,
    x: TracedTensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> TracedTensor:
    window = {"kernelSize": kernel_size, "stride": stride or kernel_size, "padding": padding}
    _note_left_out(x, {"count_include_pad": count_include_pad}, count_include_pad=True)
    return x.then(type_name, **window, ceilMode=ceil_mode)


def _adaptive(
    type_name: str, x: TracedTensor, output_size: Any, return_indices: bool = False
) -> TracedTensor:
    return x.then(type_name, outputSize=output_size)


def _interpolate(
    x: TracedTensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    **settings: Any,
) -> TracedTensor:
    if scale_factor is None:
        sizes = size if isinstance(size, (tuple, list)) else [size] * len(x.shape[2:])
        scale_factor = [new / old for new, old in zip(sizes, x.shape[2:])]
    switches = {key: bool(value) for key, value in settings.items()}
    _note_left_out(x, switches, align_corners=False, antialias=False)
    return x.then("upsample", scaleFactor=scale_factor, mode=mode)


def _split(x: TracedTensor, sizes: Any, dim: int = 0) -> list[TracedTensor]:
    length = x.shape[dim]
    if isinstance(sizes, int):
        count = -(-length // sizes)  # rounded up
        sizes = [sizes] * count
    parts = []
    start = 0
    for size in sizes:
        parts.append(x.then("slice", dim=dim, start=start, end=start + size))
        start += size
    return parts


def _chunk(x: TracedTensor, chunks: int, dim: int = 0) -> list[TracedTensor]:
    return _split(x, -(-x.shape[dim] // chunks), dim)


def _index(x: TracedTensor, index: Any) -> TracedTensor:
    items = list(index) if isinstance(index, tuple) else [index]
    if Ellipsis in items:
        at = items.index(Ellipsis)
        used = sum(item is not None for item in items) - 1
        items[at : at + 1] = [slice(None)] * (len(x.shape) - used)
    axis = 0
    for item in items:
        if item is None:
            x = x.then("unsqueeze", dim=axis)
        elif type(item) is int:
            x = x.then("select", dim=axis, index=item)
            axis -= 1
        elif not isinstance(item, slice):
            raise Unsupported("with a list or a tensor")
        elif item != slice(None):
            start, end, step = item.indices(x.shape[axis])
            x = x.then("slice", dim=axis, start=start, end=end, step=step if step != 1 else None)
        axis += 1
    return x


def _flip(x: TracedTensor, *axes: Any) -> TracedTensor:
    for axis in _listed(axes):
        x = x.then("flip", dim=axis)
    return x


def _roll(x: TracedTensor, shifts: Any, dims: Any) -> TracedTensor:
    for shift, axis in zip(_listed((shifts,)), _listed((dims,))):
        x = x.then("roll", dim=axis, shift=shift)
    return x


def _pad(
    x: TracedTensor, pad: Any, mode: str = "constant", value: float | None = None
) -> TracedTensor:
    if mode != "constant" or value or min(pad) < 0:
        raise Unsupported("that crops, or pads with anything but zeros")
    for from_end, (before, after) in enumerate(zip(pad[::2], pad[1::2]), 1):
        if before or after:
            x = x.then("pad", dim=-from_end, before=before, after=after)
    return x


def _by_axes(rule: Rule, name: str, type_name: str, most: int) -> dict[str, Rule]:
    return {f"{name}{n}d": partial(rule, f"{type_name}{n}d") for n in range(1, most + 1)}


_ACTIVATIONS = "relu leaky_relu silu relu6 elu selu gelu mish softplus hardswish hardsigmoid"

# Each key is the name of a function or method. An in-place one goes by its plain name.
RULES: dict[str, Rule] = {
    **dict.fromkeys(("contiguous", "clone"), _same),
    "detach": lambda x: x.unlike("it is left out, so gradients pass"),
    "neg": lambda x: x.unlike("the change of sign is left out"),
    "float": _to_float,
    **{name: partial(_activation, name) for name in (*_ACTIVATIONS.split(), "tanh", "sigmoid")},
    "dropout": _dropout,
    **dict.fromkeys(("dropout1d", "dropout2d", "stochastic_depth"), _wider_dropout),
    **{name: partial(_along, name) for name in ("softmax", "log_softmax")},
    "glu": lambda x, dim=-1: x.then("glu", dim=dim),
    "normalize": _normalize,
    **dict.fromkeys(("add", "iadd"), partial(_arithmetic, "add", "+")),
    **dict.fromkeys(("sub", "isub"), partial(_arithmetic, "add", "-")),
    **dict.fromkeys(("mul", "imul"), partial(_arithmetic, "multiply", "*")),
    **dict.fromkeys(("div", "truediv", "itruediv"), partial(_arithmetic, "multiply", "/")),
    **dict.fromkeys(("matmul", "bmm"), lambda a, b: a.then("matmul", b)),
    **dict.fromkeys(("cat", "concat", "concatenate"), partial(_join, "concatenate")),
    "stack": partial(_join, "stack"),
    **dict.fromkeys(("view", "reshape"), _reshape),
    "flatten": _flatten,
    "permute": lambda x, *order: x.then("permute", dims=_listed(order)),
    "transpose": lambda x, dim0, dim1: x.then("transpose", dim0=dim0, dim1=dim1),
    "squeeze": _squeeze,
    "unsqueeze": lambda x, dim: x.then("unsqueeze", dim=dim),
    "select": lambda x, dim, index: x.then("select", dim=dim, index=index),
    "mean": partial(_reduce, "mean"),
    "sum": partial(_reduce, "sum"),
    "amax": partial(_reduce, "max"),
    "max": _max,
    **_by_axes(_max_pool, "max_pool", "maxpool", 3),
    **_by_axes(_avg_pool, "avg_pool", "avgpool", 3),
    **_by_axes(_adaptive, "adaptive_avg_pool", "adaptiveAvgPool", 2),
    **_by_axes(_adaptive, "adaptive_max_pool", "adaptiveMaxPool", 2),
    "interpolate": _interpolate,
    "pixel_shuffle": lambda x, upscale_factor: x.then("pixelShuffle", upscaleFactor=upscale_factor),
    "flip": _flip,
    "roll": _roll,
    "pad": _pad,
    "split": _split,
    "chunk": _chunk,
    "getitem": _index,
}
