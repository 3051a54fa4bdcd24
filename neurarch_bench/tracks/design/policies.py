"""Contenders that need no key. They bracket the harness: one passes all, one passes none."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...common.errors import BenchError
from ...common.text import quote
from .task import Task

Policy = Callable[[Task, int], str | None]
_encode = json.JSONEncoder(check_circular=False).encode


def as_reply(actions: list[Any]) -> str:
    return _encode({"actions": actions})


def reference(task: Task, turn: int) -> str:
    """Play the task's reference on the first turn, and nothing after it."""
    if task.reference is None:
        raise BenchError(f"task {quote(task.id)} has no reference, so that provider cannot play it")
    return as_reply([] if turn else task.reference)


def noop(task: Task, turn: int) -> str:
    """Play an empty plan."""
    return as_reply([])


class _Policies(Mapping[str, Policy]):
    """The gaming policies are many, so they are loaded only if one may be meant."""

    _PLAIN = {"reference": reference, "noop": noop}

    def _all(self) -> dict[str, Policy]:
        from .gaming import STRATEGIES

        return {**self._PLAIN, **STRATEGIES}

    def __getitem__(self, name: str) -> Policy:
        if name.startswith("game-"):
            return self._all()[name]
        return self._PLAIN[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())


POLICIES = _Policies()
