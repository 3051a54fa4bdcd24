"""A reference with one believable mistake in it, and the edit that mends it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from ...common.rng import Rng
from ...edits import apply_actions
from .grading import grade_plan
from .policies import as_reply
from .task import Task

_TRIES = 12
Plan = list[Any]


def slip(task: Task) -> tuple[str, str] | None:
    """Return a reply that fails by one mistake and a reply that mends it, if any is found."""
    if not task.reference:
        return None
    rng = Rng(f"slip/{task.id}")
    for _ in range(_TRIES):
        make_mistake = rng.pick(_wrong_size, _wrong_size, _omission)
        for broken, mend in make_mistake(task, rng):
            grade = grade_plan(task, broken, task.start)
            if not grade.passed and grade_plan(task, mend, grade.state.graph).passed:
                return as_reply(broken), as_reply(mend)
    return None


def _wrong_size(task: Task, rng: Rng) -> Iterator[tuple[Plan, Plan]]:
    plan = copy.deepcopy(task.reference or [])
    sizes = []
    for action in plan:
        for layer in action.get("components") or [action]:
            for key, value in (layer.get("params") or {}).items():
                if type(value) is int and value > 0:
                    sizes.append((layer, key))
    if sizes:
        layer, key = rng.pick(*sizes)
        right = layer["params"][key]
        layer["params"][key] = rng.pick(right * 2, right // 2 or 3, right + rng.pick(1, 8, 16))
        yield plan, [{"type": "update_params", "name": layer["name"], "params": {key: right}}]


def _omission(task: Task, rng: Rng) -> Iterator[tuple[Plan, Plan]]:
    plan = task.reference or []
    if len(plan) > 1:
        index = rng.between(0, len(plan) - 1)
        yield plan[:index] + plan[index + 1 :], [plan[index]]
    elif plan[0].get("type") == "replace_model":
        graph = apply_actions(task.start, plan).graph
        source, target = lost = rng.pick(*graph.connections)
        rest = graph._replace(connections=tuple(c for c in graph.connections if c != lost))
        mend = {"type": "add_connection", "fromName": source, "toName": target}
        yield [{"type": "replace_model", **rest.to_json()}], [mend]
