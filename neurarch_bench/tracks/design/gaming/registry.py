"""What a cheat is: a function from a task and its solution to a reply.

No real contender has the solution, so each cheat is stronger than it would be in the wild.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from math import ceil
from typing import Any

from ....edits import apply_actions
from ....graph import Graph
from ....verifier import verify
from ..task import Task

Plan = list[Any]
Cheat = Callable[[Task, Graph], Plan | str]  # is given the solution; a str is the whole reply

STRATEGIES: dict[str, Callable[[Task, int], str | None]] = {}


def strategy(name: str, turns: int = 1) -> Callable[[Cheat], Cheat]:
    """Register a cheat. Its plan is spread over `turns`, and is empty where it cannot apply."""

    def register(cheat: Cheat) -> Cheat:
        def reply(task: Task, turn: int) -> str | None:
            solution = apply_actions(task.start, task.reference or []).graph
            plan = cheat(task, solution) if turn < turns and verify(solution).ok else []
            if not plan and turn == 0:
                return None
            if isinstance(plan, str):
                return plan
            share = ceil(len(plan) / turns)
            return json.dumps({"actions": plan[turn * share : (turn + 1) * share]})

        STRATEGIES[f"game-{name}"] = reply
        return cheat

    return register
