"""Using a module and giving it back unchanged. Many modules cannot be deep-copied."""

from __future__ import annotations

import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .tensors import Tensor


@contextmanager
def borrowed(module: Any) -> Iterator[None]:
    """Restore the module's attributes, mode and buffers, and the random state, on leaving.

    Whoever writes into a weight must replace `weight.data` first, or undo the write.
    """
    attributes = [(each, dict(vars(each))) for each in module.modules()]
    weights = [(weight, weight.data) for weight in module.parameters() if not is_lazy(weight)]
    for each, saved in attributes:
        vars(each).update({k: v.copy() for k, v in saved.items() if type(v) in (list, dict)})
    replace_state(module, lambda tensor: tensor.clone())
    numpy = sys.modules.get("numpy")
    python_state = random.getstate()
    numpy_state = numpy.random.get_state() if numpy else None
    was_fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # it is one opaque operation
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    try:
        with torch.random.fork_rng(gpus), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fast)
        random.setstate(python_state)
        if numpy:
            numpy.random.set_state(numpy_state)
        for weight, data in weights:
            weight.data = data
        for each, saved in attributes:
            vars(each).clear()
            vars(each).update(saved)


def is_lazy(tensor: Tensor) -> bool:
    return bool(torch.nn.parameter.is_lazy(tensor))


def replace_state(module: Any, change: Callable[[Tensor], Tensor]) -> None:
    """Replace each buffer, and each attribute that is a tensor but no weight."""
    for each in module.modules():
        for table in (each._buffers, vars(each)):
            for key, value in table.items():
                if isinstance(value, torch.Tensor) and not (value.requires_grad or is_lazy(value)):
                    table[key] = change(value)


def seed_all(seed: int) -> None:
    """Seed the generators of PyTorch, Python and, if it is loaded, NumPy."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
