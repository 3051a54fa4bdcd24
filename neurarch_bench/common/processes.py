"""Workers are plain subprocesses: that needs no fork, and never runs the main module again."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable


def cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def command_to_call(function: Callable[..., None], *arguments: str) -> list[str]:
    """The new process imports this very package, and whatever else this one could."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    module, name = function.__module__, function.__name__
    code = (
        f"import sys; sys.path[:] = {[home, *map(str, sys.path)]!a}; "
        f"from {module} import {name}; {name}(*sys.argv[1:])"
    )
    return [sys.executable, "-c", code, *arguments]
