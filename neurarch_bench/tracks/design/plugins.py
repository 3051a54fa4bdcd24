"""Custom tasks, from a Python file or from an installed package. Both run the user's code."""

from __future__ import annotations

import os
import sys
import traceback
import types
from functools import cache

from ...common.errors import BenchError
from ...common.files import label, read_text
from .families.registry import custom_families
from .requirements.custom import CUSTOM_REQUIREMENTS

ENTRY_POINT_GROUP = "neurarch_bench.families"


def describe_crash(error: Exception) -> str:
    """Name the error, and the last place in the user's own code that it passed through."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(package)
    ]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def load_file(path: str) -> list[str]:
    """Run a file that registers families or requirements, and return the families' names."""
    source = read_text(path)
    module = f"neurarch_bench_plugin:{os.path.abspath(path)}"
    sys.modules[module] = plugin = types.ModuleType(module)
    plugin.__file__ = path
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(plugin))
    except Exception as error:
        raise BenchError(f"{label(path)} cannot be loaded: {describe_crash(error)}") from None
    names = [f.name for f in custom_families() if f.build.__module__ == module]
    if not names and all(kind.__module__ != module for kind in CUSTOM_REQUIREMENTS.values()):
        hint = 'put @family("name") on a function, or subclass Requirement'
        raise BenchError(f"{label(path)} defines no family; {hint}")
    return names


@cache
def load_installed() -> None:
    """Load the installed plugins. This is slow, so it waits until an unknown name is asked for."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            raise BenchError(f"{entry.value} cannot be loaded: {describe_crash(error)}") from None
