"""What the verifier says of a design before anything is trained. It needs no PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...edits import apply_actions
from ...graph import Graph
from ...interop.torch_export import export_source
from ...verifier import Report, verify_with
from ..base import Failure
from ..design.design import Design
from ..design.grading import BLOCKED, NOT_APPLIED, listed
from .budgets import overruns
from .language import offered_layers
from .runs import TrainingJob
from .task import TrainedTask

OVER_BUDGET, NOTHING_TO_TRAIN = "over-budget", "nothing-to-train"


class Screened(NamedTuple):
    """A design that has been checked. It can be trained if it has no failures."""

    report: Report | None  # None if no plan could be read
    failures: tuple[Failure, ...]
    feeds: tuple[int, ...] = ()  # for each input of the graph, which of the problem's it is

    def jobs(self, task: TrainedTask, seeds: Sequence[int]) -> list[TrainingJob]:
        """Return a job that trains the design, for each seed."""
        assert self.report is not None and not self.failures
        source = export_source(self.report)
        return [
            TrainingJob(task.problem.name, task.rule_seed, source, seed, self.feeds)
            for seed in seeds
        ]


def screen_plan(task: TrainedTask, plan: list[Any]) -> Screened:
    """Apply a plan to the starting graph, and check the result."""
    edited = apply_actions(task.start, plan)
    screened = screen_graph(task, edited.graph)
    return screened._replace(failures=(*listed(NOT_APPLIED, edited.errors), *screened.failures))


def screen_graph(task: TrainedTask, graph: Graph) -> Screened:
    """Check that a graph runs, fits the data and is within the budgets."""
    report = verify_with(offered_layers(), graph)
    if not report.ok:
        return Screened(report, tuple(listed(BLOCKED, [item.message for item in report.blockers])))
    design = Design(report, task.start, 0)
    failures = []
    for requirement in (task.inputs, task.outputs):
        if failure := requirement.check(design):
            failures.append(failure)
    for budget, used in overruns(report):
        message = f"It has {used:,} {budget.unit}, and the budget is {budget.limit:,}."
        failures.append(Failure(OVER_BUDGET, message))
    if not report.params:
        failures.append(Failure(NOTHING_TO_TRAIN, "It has no parameter to train."))
    if failures:
        return Screened(report, tuple(failures))
    paired = task.inputs.pair(design) or {}
    nodes = [paired[tensor.name] for tensor in task.problem.inputs]
    return Screened(report, (), tuple(map(nodes.index, report.input_nodes)))
