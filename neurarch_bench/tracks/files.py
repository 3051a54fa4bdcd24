"""Task files, on any track."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ..common.errors import BenchError
from ..common.files import label, read_json
from ..common.text import quote
from ..common.values import lookup
from .base import T


def data_folder(name: str) -> str:
    """Return the path of a folder of tasks/, in a checkout or in an installed package."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(package, "data", name)
    if os.path.isdir(installed):
        return installed
    return os.path.join(os.path.dirname(package), "tasks", name)


def curated_files(track: str) -> list[str]:
    """Return the paths of a track's curated JSON files, in order of name."""
    folder = data_folder(track)
    names = sorted(os.listdir(folder))
    return [os.path.join(folder, name) for name in names if name.endswith(".json")]


def read_task_file(path: str, parse: Callable[[Any, str], T]) -> list[T]:
    """Read a file that holds one task, a list of them, or {"tasks": [...]}."""
    entries = raw = read_json(path)
    if isinstance(raw, dict):
        entries = lookup(raw, "tasks")
        if entries is None:
            entries = [raw]
    if not isinstance(entries, list) or not entries:
        raise BenchError(f'{label(path)} holds no tasks; write {{"tasks": [...]}}')
    tasks: dict[str, T] = {}
    for index, entry in enumerate(entries):
        place = f"{label(path)}, tasks[{index}]"
        task = parse(entry, place)
        if tasks.setdefault(task.id, task) is not task:
            raise BenchError(f"{place}: an earlier task also has the id {quote(task.id)}")
    return list(tasks.values())
