"""Contenders that need no key. They bracket the harness: one passes all, one passes none."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ...common.errors import BenchError
from ...common.text import quote
from .task import Task


def as_reply(actions: list[Any]) -> str:
    return json.dumps({"actions": actions})


def reference(task: Task, turn: int) -> str:
    if task.reference is None:
        raise BenchError(f"task {quote(task.id)} has no reference, so that provider cannot play it")
    return as_reply([] if turn else task.reference)


def noop(task: Task, turn: int) -> str:
    return as_reply([])


POLICIES: dict[str, Callable[[Task, int], str]] = {"reference": reference, "noop": noop}
