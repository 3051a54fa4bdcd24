"""The FLOPs of one ATen operation: 2 for each multiply-add of a matrix product or convolution."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry

aten = torch.ops.aten


def _attention(query: Any, key: Any, value: Any, *rest: Any) -> int:
    rows = query.numel() // max(1, query.shape[-1])
    return int(2 * rows * key.shape[-2] * (query.shape[-1] + value.shape[-1]))


def _recurrent(x: Any, from_input: Any, from_state: Any, *rest: Any) -> int:
    return int(2 * x.shape[0] * x.shape[1] * (from_input.numel() + from_state.numel()))


# PyTorch's own counter leaves these out. Most are the CPU's kernels.
_MORE: dict[Any, Callable[..., int]] = {
    aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    aten.mkldnn_rnn_layer: _recurrent,
    aten._grouped_mm: lambda a, b, *rest: 2 * a.numel() * b.shape[-1],
    aten._trilinear: lambda a, weight, *rest: 2 * len(a) * weight.numel(),
    aten.mv: lambda matrix, vector: 2 * matrix.numel(),
    aten.addmv: lambda bias, matrix, vector: 2 * matrix.numel(),
    aten.dot: lambda a, b: 2 * a.numel(),
}


def costs_flops(operation: Any) -> bool:
    return operation.overloadpacket in _MORE or operation.overloadpacket in flop_registry


def flops_of(operation: Any, args: Any, keywords: Any, result: Any) -> int:
    """Return the FLOPs of an operation for which `costs_flops` is true."""
    if operation is aten.convolution.default:  # PyTorch's counter takes a tenth of a CNN's check
        x, weight, is_transposed = args[0], args[1], args[6]
        return int(2 * (x if is_transposed else result).numel() * weight.numel() // len(weight))
    kind = operation.overloadpacket
    if kind in _MORE:
        return _MORE[kind](*args)
    return int(flop_registry[kind](*args, **keywords, out_val=result))
