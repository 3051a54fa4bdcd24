"""How much of the way from the start to a pass a failing plan has come. The reward goes by it.

It never looks at the reference, so it favours no one correct design over another.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ...layers import rules
from ...verifier import Report
from ..base import HARM, Failure
from . import requirements as kinds
from .design import Design
from .grading import Checked, TurnState, check_requirements
from .near_misses import mended
from .outline import outline
from .requirements import Requirement
from .task import Task

_NEAR = 0.9  # a miss that is at least this close is a slip, and does no harm
_LEAST_COST = 0.2  # of an unmet requirement, however near; the most is 1
_FAULTS_COST = 0.3  # the most that any number of blockers and failed actions costs
_UNKNOWN_COST = 0.5  # of a requirement that cannot be checked in the start either
_MOST_MENDS = 3
_ONE_LOST_CONNECTION = 2  # blockers: a layer that feeds nothing, and one that nothing feeds
_LOOSE_ENDS = (rules.DEAD_END, rules.UNREACHABLE)

# To break one of these is to spoil the network or the given model, whatever else is achieved.
_SAFEGUARDS = (
    kinds.Causal, kinds.Keep, kinds.LearnedMixing, kinds.MaxChanges, kinds.MinWidth,
    kinds.NoErasers, kinds.OnlyAdd, kinds.Works,
)  # fmt: skip
_INTERFACE = (kinds.Inputs, kinds.Outputs)


class Miss(NamedTuple):
    """A requirement that is not met, and how near the design came."""

    requirement: Requirement
    failure: Failure
    closeness: float  # from 0 to 1
    is_faked: bool  # filler makes up the count


Checks = dict[int, Miss | None]  # of the requirements that could be checked, by their position


class Standing(NamedTuple):
    """Where a plan left a task."""

    faults: int  # blockers, and actions that did not apply
    loose_ends: int
    may_hide_faults: bool
    is_a_network: bool
    checks: Checks


def standing(task: Task, state: TurnState) -> Standing:
    """Return the faults and the unmet requirements that a turn left."""
    report = state.report
    assert report is not None
    checks = _misses(task, state.checked, report) if report.ok else _check_blocked(task, state)
    return Standing(
        faults=len(report.blockers) + len(state.plan_failures),
        loose_ends=sum(blocker.rule in _LOOSE_ENDS for blocker in report.blockers),
        may_hide_faults=not report.complete and len(checks or ()) < len(task.requirements),
        is_a_network=checks is not None,
        checks=checks or {},
    )


def _check_blocked(task: Task, state: TurnState) -> Checks | None:
    """Check the best graph that is one number away and runs; failing that, the outline."""

    def check(requirements: Sequence[Requirement], report: Report) -> Checks:
        design = Design(report, task.start, state.applied)
        return _misses(task, check_requirements(requirements, design), report)

    assert state.report is not None
    found = []
    for report in islice(mended(task, state.graph, state.report), _MOST_MENDS):
        found.append(check(task.requirements, report))
        if not any(found[-1].values()):
            break
    if found:
        return min(found, key=lambda checks: sum(map(_cost, checks.values())))
    bare = outline(state.report)
    if bare is None:
        return None
    return check([r for r in task.requirements if r.can_check_outline(bare)], bare)


def _misses(task: Task, checked: Sequence[Checked], report: Report) -> Checks:
    position = {id(requirement): index for index, requirement in enumerate(task.requirements)}
    return {
        position[id(requirement)]: _miss(requirement, failure, report) if failure else None
        for requirement, failure in checked
    }


def _miss(requirement: Requirement, failure: Failure, report: Report) -> Miss:
    closeness = failure.nearness
    if isinstance(requirement, _INTERFACE):
        closeness = requirement.closeness(report)
    is_faked = (
        isinstance(requirement, kinds.Params)
        and failure.category == "under-budget"
        and (report.params or 0) >= requirement.low
    )
    return Miss(requirement, failure, closeness, is_faked)


def progress(start: Standing, now: Standing) -> float:
    """Return the square of the share of the start's distance that is closed; or else HARM.

    The square keeps the credit for a token effort small.
    """
    if _does_harm(start, now):
        return HARM
    before = _distance(start, start, now)
    after = _distance(now, start, now)
    return max(0.0, 1 - after / before) ** 2 if before else 0.0


def _distance(measured: Standing, start: Standing, now: Standing) -> float:
    """Return how far `measured`, which is either `start` or `now`, is from a pass."""
    # Fewer faults count as fewer only if none can be hiding behind another.
    faults = max(measured.faults, start.faults) if measured.may_hide_faults else measured.faults
    distance = _FAULTS_COST * faults / (max(faults, start.faults) + 2)
    for index in sorted({*start.checks, *now.checks}):
        # What cannot be checked now is taken to be as it was, which earns neither credit nor blame.
        checks = measured.checks if index in measured.checks else start.checks
        distance += _cost(checks[index]) if index in checks else _UNKNOWN_COST
    return distance


def _cost(miss: Miss | None) -> float:
    return 0.0 if miss is None else 1 - (1 - _LEAST_COST) * miss.closeness


def _does_harm(start: Standing, now: Standing) -> bool:
    if start.is_a_network and not now.is_a_network:
        return True
    if now.loose_ends > max(start.loose_ends, _ONE_LOST_CONNECTION):
        return True
    misses = ((miss, start.checks.get(index)) for index, miss in now.checks.items())
    return any(_is_harmful(miss, at_start) for miss, at_start in misses if miss)


def _is_harmful(miss: Miss, at_start: Miss | None) -> bool:
    if miss.is_faked:
        return at_start is None or not at_start.is_faked
    if miss.closeness >= _NEAR:
        return False
    if isinstance(miss.requirement, _INTERFACE):  # with other ends, it answers another question
        return at_start is None or miss.failure != at_start.failure
    return isinstance(miss.requirement, _SAFEGUARDS) and at_start is None
