"""A plan's grade. To pass, every action applies, nothing blocks, and every requirement holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...common.errors import ReplyError
from ...edits import apply_actions
from ...graph import Graph
from ...verifier import Report, verify_with
from .. import base
from ..base import Failure, Grade
from . import reply as replies
from .design import Design
from .editions import layers_of
from .requirements import ForbidActions, Inputs, Requirement
from .task import Task

MAX_LISTED = 25  # failures of one category; a reply can cause any number

BLOCKED = "does-not-run"
FORBIDDEN = "forbidden-action"
NOT_APPLIED = "action-error"

_BLOCKED_FLOOR = 5
_RUNS_FLOOR = 20

Checked = tuple[Requirement, Failure | None]


class TurnState(NamedTuple):
    """Where a turn left the graph. No report means that no plan could be read."""

    graph: Graph
    report: Report | None
    applied: int = 0  # actions
    plan_failures: Sequence[Failure] = ()  # of the actions that were not applied
    checked: Sequence[Checked] = ()  # every requirement, once the graph runs


def grade_reply(task: Task, reply: str, graph: Graph) -> Grade:
    """Read the plan in a reply, and grade it as an edit of `graph`."""
    try:
        plan = replies.read_plan(reply)
    except ReplyError as error:
        return Grade(0, (unread_failure(error),), TurnState(graph, None))
    return grade_plan(task, plan, graph)


def unread_failure(error: ReplyError) -> Failure:
    """Return the failure of a reply from which no plan could be read."""
    category = base.CUT_OFF if error.reason == replies.CUT_OFF else base.UNREADABLE
    return Failure(category, f"No plan was read: {error}.")


def grade_plan(task: Task, plan: list[Any], graph: Graph) -> Grade:
    """Apply `plan` to `graph`. What changed is always measured from the task's own start."""
    forbid: list[str] = []
    for requirement in task.requirements:
        if isinstance(requirement, ForbidActions):
            forbid += requirement.actions
    edited = apply_actions(graph, plan, forbid)
    report = verify_with(layers_of(task.edition), edited.graph)
    plan_failures = listed(FORBIDDEN, edited.forbidden) + listed(NOT_APPLIED, edited.errors)
    checked: list[Checked] = []
    if report.ok:
        checked = check_requirements(task.requirements, Design(report, task.start, len(plan)))
        failures = plan_failures + [failure for _, failure in checked if failure]
        score = _score(failures)
    else:
        score = _BLOCKED_FLOOR
        if report.complete:  # fewer blockers earn more only if none can be hiding behind another
            count = len(report.blockers) + len(plan_failures)
            score += (_RUNS_FLOOR - _BLOCKED_FLOOR - 1) // count
        failures = plan_failures + listed(BLOCKED, [finding.message for finding in report.blockers])
    state = TurnState(edited.graph, report, edited.applied, plan_failures, checked)
    return Grade(score, tuple(failures), state)


def check_requirements(requirements: Sequence[Requirement], design: Design) -> list[Checked]:
    """Pair each requirement with its failure, or with None if it holds."""
    for requirement in requirements:
        if isinstance(requirement, Inputs):  # so that the others find a renamed input
            design.input_named.update(requirement.pair(design) or {})
    return [(requirement, requirement.check(design)) for requirement in requirements]


def _score(failures: list[Failure]) -> int:
    """Each failure multiplies the credit by 0.4 to 0.9. What is merely met adds nothing."""
    if not failures:
        return 100
    credit = 100.0 - _RUNS_FLOOR
    for failure in failures:
        credit *= 0.4 + 0.5 * failure.nearness
    return _RUNS_FLOOR + int(credit)


def listed(category: str, messages: list[str]) -> list[Failure]:
    """Return a failure for each of the first messages, and one that counts the rest."""
    shown = messages[:MAX_LISTED]
    if len(messages) > MAX_LISTED:
        shown.append(f"... and {len(messages) - MAX_LISTED:,} more like these")
    return [Failure(category, message) for message in shown]
