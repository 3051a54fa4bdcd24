"""How an action or a whole plan is refused."""

from __future__ import annotations

MAX_ACTIONS = 100_000
MAX_STEPS = 2_000_000


class ActionError(Exception):
    """One action cannot be applied. It has changed nothing."""


class PlanTooCostly(Exception):
    """The plan as a whole asks for too much work."""


class StepBudget:
    """A budget counts steps, not seconds, so a plan gets the same answer on every machine."""

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise PlanTooCostly
