"""Tasks from files: the curated ones, a user's own, and those of the JavaScript harness."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

from ...common.editions import NEWEST, id_in_edition
from ...common.errors import BenchError
from ...common.files import label
from ...common.text import fold, quote, unknown
from ...common.values import lookup
from ...edits import apply_actions
from ...layers import kind_named
from ..files import curated_files, read_task_file
from .editions import layers_of, released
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
    """Return the hand-written tasks that ship with the package."""
    return [task for path in curated_files("design") for task in read_task_file(path, parse_task)]


def read_tasks(path: str) -> list[Task]:
    """Read a task file, in our form or in that of the JavaScript harness."""
    ignored_scores = 0

    def parse(entry: Any, place: str) -> Task:
        nonlocal ignored_scores
        head = lookup(entry, "task") if isinstance(entry, dict) else None
        if isinstance(head, dict):
            constraints = lookup(head, "constraints") or {}
            entry = {
                **{key: lookup(head, key) for key in ("id", "family", "spec")},
                **{key: lookup(entry, key) for key in ("start", "reference")},
                "requirements": _requirements(constraints, place),
            }
            if lookup(constraints, "minscore") is not None:
                ignored_scores += 1
        return _in_first_edition_that_holds(parse_task(entry, place))

    tasks = read_task_file(path, parse)
    if ignored_scores:
        note = "minScore is ignored; a task passes on its stated requirements alone"
        print(f"note: {label(path)}: {note}", file=sys.stderr)
    return tasks


def _in_first_edition_that_holds(task: Task) -> Task:
    """A task that needs a later edition's layer or requirement is a task of that edition."""
    edition = task.edition
    while edition < NEWEST and not _holds(edition, task):
        edition += 1
    return task._replace(id=id_in_edition(task.id, edition))


def _holds(edition: int, task: Task) -> bool:
    """Say whether an edition has every layer, parameter and requirement that a task uses."""
    offered = layers_of(edition)
    solution = apply_actions(task.start, task.reference or []).graph
    for _, spelling, params in (*task.start.components, *solution.components):
        kind = kind_named(spelling)
        if kind and (kind not in offered or offered.known_params(kind, params) != params):
            return False
    return all(r.type_name in released(edition).requirements for r in task.requirements)


def _requirements(constraints: object, place: str) -> list[dict[str, Any]]:
    if not isinstance(constraints, dict):
        raise BenchError(f"{place}: constraints must be an object, not {quote(constraints)}")
    known = {fold(name): name for name in (*_CONSTRAINTS, *_NOT_REQUIREMENTS)}
    requirements = []
    for spelling, value in constraints.items():
        name = known.get(fold(spelling))
        if name is None:
            raise BenchError(f"{place}: {unknown('constraint', spelling, known.values())}")
        if name in _CONSTRAINTS and value not in (None, []):
            type_name, key, others = _CONSTRAINTS[name]
            requirements.append({"type": type_name, key: value, **others})
    return requirements


def as_constraints(task: Task) -> dict[str, Any]:
    """Return the requirements that the JavaScript harness can name, and all of them in words."""
    named = {}
    for requirement in task.requirements:
        raw = requirement.to_json()
        for name, (type_name, key, others) in _CONSTRAINTS.items():
            if raw["type"] == type_name and key in raw and raw.get("any", False) == bool(others):
                named[name] = raw[key]
    return {**named, "requirements": [requirement.state() for requirement in task.requirements]}
