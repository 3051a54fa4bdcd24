"""Tasks from files: the curated ones, a user's own, and those of the JavaScript harness."""

from __future__ import annotations

import os
import sys
from functools import cache
from typing import Any

from ...common.errors import BenchError
from ...common.files import label, read_json
from ...common.text import fold, quote, unknown
from .task import Task, parse_task

# A constraint of the JavaScript harness, as (requirement type, its field, other fields).
_CONSTRAINTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "maxParams": ("params", "max", {}),
    "minParams": ("params", "min", {}),
    "maxKvBytesPerToken": ("kvBytesPerToken", "max", {}),
    "minComponents": ("minComponents", "min", {}),
    "mustContainTypes": ("containsTypes", "types", {}),
    "mustContainTypesAny": ("containsTypes", "types", {"any": True}),
    "maxActions": ("maxActions", "max", {}),
    "forbidActionTypes": ("forbidActions", "actions", {}),
}
_NOT_REQUIREMENTS = ("forbidBlockers", "mustReachOutput", "minScore")


@cache
def curated_tasks() -> list[Task]:
    package = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    folder = os.path.join(package, "data", "design")  # where the wheel keeps tasks/
    if not os.path.isdir(folder):
        folder = os.path.join(os.path.dirname(package), "tasks", "design")
    names = sorted(name for name in os.listdir(folder) if name.endswith(".json"))
    return [task for name in names for task in read_tasks(os.path.join(folder, name))]


def read_tasks(path: str) -> list[Task]:
    """A file holds one task, a list of them, or {"tasks": [...]}."""
    raw = read_json(path)
    entries = _lookup(raw, "tasks", [raw]) if isinstance(raw, dict) else raw
    if not isinstance(entries, list) or not entries:
        raise BenchError(f'{label(path)} holds no tasks; write {{"tasks": [...]}}')
    tasks: dict[str, Task] = {}
    ignored_scores = 0
    for index, entry in enumerate(entries):
        place = f"{label(path)}, tasks[{index}]"
        if isinstance(entry, dict) and isinstance(head := _lookup(entry, "task"), dict):
            constraints = _lookup(head, "constraints") or {}
            entry = {
                **{key: _lookup(head, key) for key in ("id", "family", "spec")},
                **{key: _lookup(entry, key) for key in ("start", "reference")},
                "requirements": _requirements(constraints, place),
            }
            ignored_scores += _lookup(constraints, "minscore") is not None
        task = parse_task(entry, place)
        if tasks.setdefault(task.id, task) is not task:
            raise BenchError(f"{place}: an earlier task also has the id {quote(task.id)}")
    if ignored_scores:
        note = "minScore is ignored; a task passes on its stated requirements alone"
        print(f"note: {label(path)}: {note}", file=sys.stderr)
    return list(tasks.values())


def _lookup(raw: dict[str, Any], key: str, default: Any = None) -> Any:
    return next((value for k, value in raw.items() if fold(k) == key), default)


def _requirements(constraints: object, place: str) -> list[dict[str, Any]]:
    if not isinstance(constraints, dict):
        raise BenchError(f"{place}: constraints must be an object, not {quote(constraints)}")
    known = {fold(name): name for name in (*_CONSTRAINTS, *_NOT_REQUIREMENTS)}
    requirements = []
    for spelling, value in constraints.items():
        if (name := known.get(fold(spelling))) is None:
            raise BenchError(f"{place}: {unknown('constraint', spelling, known.values())}")
        if name in _CONSTRAINTS and value not in (None, []):
            type_name, key, others = _CONSTRAINTS[name]
            requirements.append({"type": type_name, key: value, **others})
    return requirements


def as_constraints(task: Task) -> dict[str, Any]:
    """The requirements that the JavaScript harness has a name for, and all of them in words."""
    named = {
        name: raw[key]
        for raw in (requirement.to_json() for requirement in task.requirements)
        for name, (type_name, key, others) in _CONSTRAINTS.items()
        if raw["type"] == type_name and key in raw and raw.get("any", False) == bool(others)
    }
    return {**named, "requirements": [requirement.state() for requirement in task.requirements]}
