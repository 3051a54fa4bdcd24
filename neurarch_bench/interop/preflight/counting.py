"""The dispatch modes that count a forward pass: on real tensors, hollowed, or on fake ones."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from .flops import aten, costs_flops, flops_of
from .places import ModuleStack
from .tensors import Tensor, storage_of, tensors_in

MOST_REAL_VALUES = 1 << 26  # in one tensor
_LOOKUPS = (aten.embedding, aten._embedding_bag, aten._embedding_bag_forward_only)
_PRODUCTS = (aten.mm, aten.addmm, aten.bmm, aten.convolution)
_LEAST_HOLLOWED = 20_000  # values in a product's arguments; below this it is quicker to compute


class TooLarge(BaseException):
    """Real tensors would take too much memory. The user's code must not catch this."""


class Counting(TorchDispatchMode):
    """This mode runs each operation as it is, and notes what it costs."""

    def __init__(self, stack: ModuleStack, weights: list[Tensor]) -> None:
        super().__init__()
        self._stack = stack
        self._weights = set(map(storage_of, weights))
        self._overwritten: list[tuple[Tensor, Tensor]] = []
        self.flops: Counter[str] = Counter()  # by layer
        self.table_rows: dict[int, int] = {}  # by the storage of the ids that were looked up
        self.attends = False
        self.exact = True  # every value was really computed

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes seconds

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        keywords = kwargs or {}
        kind = operation.overloadpacket
        if operation._schema.is_mutable:
            self._keep_weights(tensors_in(args[:1]))
        if kind in _LOOKUPS:
            self.table_rows[storage_of(args[1])] = len(args[0])
        result = self._compute(operation, args, keywords)
        if costs_flops(operation):
            self.flops[self._stack.layer] += flops_of(operation, args, keywords, result)
            self.attends = self.attends or "bmm" in str(kind) or "attention" in str(kind)
        return result

    def _compute(self, operation: Any, args: Any, keywords: Any) -> Any:
        return operation(*args, **keywords)

    def _keep_weights(self, targets: list[Tensor]) -> None:
        weights = (target for target in targets if storage_of(target) in self._weights)
        self._overwritten += [(weight.data, weight.clone()) for weight in weights]

    def undo_writes(self) -> None:
        """Restore each weight that the forward pass wrote into, as some do to mask it."""
        for weight, before in reversed(self._overwritten):
            weight.copy_(before)


class ZeroProducts(Counting):
    """This mode gives zeros for large products, which are most of the work. All else is run."""

    def _compute(self, operation: Any, args: Any, keywords: Any) -> Any:
        shape = _product_shape(operation, args) if operation.overloadpacket in _PRODUCTS else None
        if not shape:
            return operation(*args, **keywords)
        if shape.numel() > MOST_REAL_VALUES:
            raise TooLarge
        self.exact = False
        return args[0].new_zeros(shape)


def _product_shape(operation: Any, args: Any) -> Any:
    """Return the result's shape, or None if only the real kernel can tell that it would run."""
    tensors = tensors_in(args)
    if sum(x.numel() for x in tensors) < _LEAST_HOLLOWED:
        return None
    if len({(x.dtype, x.device, x.layout) for x in tensors}) > 1:
        return None
    if operation.overloadpacket is aten.convolution:
        is_transposed = args[6]
        if is_transposed or not (args[0].is_contiguous() and args[1].is_contiguous()):
            return None
        with suppress(RuntimeError):  # an empty batch is checked as any other is
            return torch.Size([len(args[0]), *operation(args[0][:0], *args[1:]).shape[1:]])
        return None
    *bias, a, b = tensors
    fits = a.dim() == b.dim() > 1 and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    if fits and all(x.shape == b.shape[-1:] for x in bias):
        return torch.Size([*a.shape[:-1], b.shape[-1]])
    return None


def _may_hide_a_fault(operation: Any, args: Any) -> bool:
    """Say whether a fake product may miss a wrong type, or a transposed convolution's channels."""
    if operation.overloadpacket not in _PRODUCTS:
        return False
    is_transposed = operation.overloadpacket is aten.convolution and args[6]
    if is_transposed and args[0].shape[1] != args[1].shape[0]:
        return True
    return len({x.dtype for x in tensors_in(args)}) > 1


class Faked(Counting):
    """This mode counts above a FakeTensorMode. What fails there is decided on real zeros."""

    def __init__(self, stack: ModuleStack, fakes: Any) -> None:
        super().__init__(stack, [])
        self._fakes = fakes
        self.exact = False
        self.guessed = False  # a value or a size was taken from zeros

    def _compute(self, operation: Any, args: Any, keywords: Any) -> Any:
        from torch._subclasses import fake_tensor

        try:
            if not _may_hide_a_fault(operation, args):
                return operation(*args, **keywords)
        except (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException):
            self.guessed = True
        except Exception:
            pass
        with _disable_current_modes():
            args, keywords = tree_map_only(torch.Tensor, self._zeros_like, (args, keywords))
            result = operation(*args, **keywords)
        return tree_map_only(torch.Tensor, self._fakes.from_tensor, result)

    def _zeros_like(self, fake: Tensor) -> Tensor:
        # A large tensor is left as the system gives it: zeros that take no memory until written.
        real = torch.empty_strided(fake.shape, fake.stride(), dtype=fake.dtype)
        if fake.numel() <= MOST_REAL_VALUES:
            real.untyped_storage().fill_(0)
        return real
