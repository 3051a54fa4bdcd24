"""Tensors made up from the shapes on a command line, and other values for a probe to try."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ...common.errors import BenchError
from ...common.text import dims
from ..inputs import InputSpec
from .tensors import Call, Tensor

MOST_INPUT_VALUES = 1 << 28
_DTYPES = {
    "int": torch.long,
    "bool": torch.bool,
    "fp32": torch.float32,
    "fp64": torch.float64,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
}


def made_up_call(module: Any, specs: Sequence[InputSpec], fill: int) -> Call:
    """Return a call with made-up tensors of these shapes.

    Floats take the weights' precision, and lie between 0 and 1. Ids and masks are all `fill`.
    """
    floats = (weight for weight in module.parameters() if weight.is_floating_point())
    like = next(floats, torch.empty(0))
    generator = torch.Generator().manual_seed(0)
    tensors = []
    for spec in specs:
        if torch.Size(spec.shape).numel() > MOST_INPUT_VALUES:
            raise BenchError(f"the input {dims(spec.shape)} is over {MOST_INPUT_VALUES:,} values")
        dtype = _DTYPES.get(spec.dtype or "", like.dtype)
        if dtype.is_floating_point:
            tensor = torch.rand(spec.shape, generator=generator).to(dtype)
        else:
            tensor = torch.full(spec.shape, spec.ids - 1 if spec.ids else fill, dtype=dtype)
        tensors.append(tensor if like.is_meta else tensor.to(like.device))
    pairs = list(zip(specs, tensors))
    keywords = {spec.name: tensor for spec, tensor in pairs if spec.name}
    return Call([tensor for spec, tensor in pairs if not spec.name], keywords, made_up=True)


class InputSampler:
    """A sampler draws other values for one input, which the module should accept too."""

    def __init__(self, name: str, example: Tensor, table_rows: int | None, made_up: bool) -> None:
        self._example, self._table_rows, self._made_up = example, table_rows, made_up
        self._values = example.unique() if example.layout == torch.strided else example
        is_named_mask = "mask" in name.lower() and (made_up or len(self._values) <= 2)
        self.is_mask = example.dtype == torch.bool or is_named_mask

    def draw(self, cautious: bool) -> Tensor:
        """Return new values of the example's shape.

        A cautious draw keeps floats positive, ids at 0 and 1, and a mask the other way round.
        """
        x = self._example
        if self.is_mask:
            return self._mask(cautious)
        if not self._made_up and len(self._values) > 1 and not self._table_rows:
            return x.flatten()[torch.randint(x.numel(), x.shape)]  # they may have a domain
        if x.is_floating_point() or x.is_complex():
            return torch.rand_like(x) if cautious else torch.randn_like(x)
        if self._table_rows:
            return torch.randint_like(x, self._table_rows)
        return torch.randint_like(x, 0, 2) if cautious else torch.randint_like(x, 1, 4)

    def _mask(self, cautious: bool) -> Tensor:
        """Keep the first part of each row, as a padding mask does, in the example's own terms."""
        x = self._example
        length = x.shape[-1] if x.dim() else 1
        kept = torch.randint(1, max(2, length), (*x.shape[:-1], 1))
        is_kept = (torch.arange(length) < kept).view(x.shape).to(x.device)
        if self._made_up or not x.numel():
            keep, drop = (0, 1) if cautious else (1, 0)
        else:
            keep = x.flatten()[0].item()
            others = self._values[self._values != keep]
            drop = others[0].item() if len(others) else int(not keep)
        return torch.where(is_kept, keep, drop).to(x.dtype)
