"""Building the module that `FILE.py:Name` or `package.module:name` names. This runs that code."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import re
import sys
import traceback
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ...common.errors import BenchError, require_torch
from ...common.files import label, note_input
from ...common.text import clip, suggest

_TARGET = re.compile(
    r"(?P<where>.+?\.py|[A-Za-z_][\w.]+):(?P<name>[A-Za-z_]\w*)(?P<call>[.(].*)?", re.I | re.S
)


def names_a_module(target: str) -> bool:
    """Say whether the target names Python code, and not a data file."""
    return target.lower().endswith(".py") or (
        bool(_TARGET.fullmatch(target)) and not os.path.exists(target)
    )


def load_module(target: str) -> Any:
    """Build the module that the target names.

    What follows the colon is Python, as in `Net` or `GPT(Config(layers=2)).bfloat16()`.
    """
    found = _TARGET.fullmatch(target)
    if not found:
        raise BenchError(f"name the module in it too, as {label(target)}:Net; the file is imported")
    require_torch("checking a module")
    import torch

    where, name, call = found.groups()
    try:
        with contextlib.redirect_stdout(sys.stderr), without_large_weights():
            source = _import_file(where) if where.lower().endswith(".py") else _import(where)
            if not hasattr(source, name):
                raise BenchError(f"{label(where)} has no {name}{suggest(name, vars(source))}")
            module = eval(name + (call or ""), {"torch": torch}, _Names(source))
            if callable(module) and not isinstance(module, torch.nn.Module):
                module = module()
    except BenchError:
        raise
    except (Exception, SystemExit) as error:
        raise BenchError(f"{label(target)} cannot be built: {_cause(error, where)}") from None
    if not isinstance(module, torch.nn.Module):
        raise BenchError(f"{label(target)} gives a {type(module).__name__}, not an nn.Module")
    return module


class _Names(dict[str, Any]):
    """This mapping gives a module's names, including those that it loads on demand."""

    def __init__(self, source: ModuleType) -> None:
        self._source = source

    def __missing__(self, name: str) -> Any:
        if not hasattr(self._source, name):
            raise KeyError(name)
        return getattr(self._source, name)


@contextlib.contextmanager
def without_large_weights() -> Iterator[None]:
    """Once a model is too large to run for real, make its further weights on the meta device."""
    import torch

    from ..preflight.survey import MOST_REAL_PARAMS

    alive: dict[int, int] = {}  # the size of each weight, by id

    def register(module: Any, name: str, weight: Any) -> Any:
        if type(weight) is not torch.nn.Parameter or weight.is_meta or id(weight) in alive:
            return weight
        if sum(alive.values()) + weight.numel() > MOST_REAL_PARAMS:
            return torch.nn.Parameter(weight.to("meta"), weight.requires_grad)
        alive[id(weight)] = weight.numel()
        weakref.finalize(weight, alive.pop, id(weight))
        return weight

    with torch.nn.modules.module.register_module_parameter_registration_hook(register):
        yield


def _import(name: str) -> ModuleType:
    sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _import_file(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("checked_model", path)
    if not (os.path.isfile(path) and spec and spec.loader):
        raise BenchError(f"cannot read {label(path)}: there is no such file")
    note_input(os.stat(path))
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))  # as when it is run
    source = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(source)
    return source


def _cause(error: BaseException, path: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    in_file = [f for f in frames if os.path.abspath(f.filename) == os.path.abspath(path)]
    cause = f"{type(error).__name__}: {clip(str(error), 300)}"
    if in_file:
        return f"line {in_file[-1].lineno}: {cause}"
    if isinstance(error, TypeError) and "required" in str(error):
        return f"{cause}; give them after the name, as in 'model.py:Net(width=64)'"
    return cause
