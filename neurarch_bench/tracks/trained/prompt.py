"""What a contender reads of a task, and of an experiment. It never sees a test loss."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from ...common.chat import Message
from ...verifier import Report
from ..design import prompt as design_prompt
from ..design.system_prompt import fill_template
from . import recipe
from .budgets import BUDGETS
from .language import wording
from .problems import LearningProblem, row_count, rows_of
from .problems.base import NOISE, RELABELLED, in_rows
from .runs import SeedRun
from .scoring import MARGIN, POINTS_PER_TENFOLD, mean_loss
from .screening import Screened
from .task import TrainedTask

_EXAMPLE_ROWS = 4

TOOL = design_prompt.TOOL._replace(
    name="train_design",
    description="Train a plan's graph on one seed, which is not a graded one. Returns what fails, "
    "or the training and validation curves. It changes nothing: each call, and your final reply, "
    "starts from the starting graph. To submit, end your turn with the whole plan as JSON text.",
)


@cache
def system_prompt() -> str:
    budgets = "\n".join(
        f"- At most {budget.limit:,} {budget.unit}{budget.how}." for budget in BUDGETS
    )
    return f"""\
{fill_template(wording())}

# Budgets
{budgets}

# Training
{recipe.WORDING} It is trained {len(recipe.GRADED_SEEDS)} times, with other seeds.

# Score
A run's excess is its loss on test rows, less the floor of the data. A design's excess is the \
geometric mean of its runs'. The score is {POINTS_PER_TENFOLD} x log10(the starting graph's excess \
/ your design's excess), kept within 0 and 100. So ten times less excess scores \
{POINTS_PER_TENFOLD}. A plan scores 0 if an action does not apply, the graph does not run, it \
breaks a requirement or a budget, or a run diverges. You pass with a score above 0 that is at \
most {MARGIN} points below that of a reference design, which a search found within the same \
budgets."""


def messages(task: TrainedTask) -> list[Message]:
    problem = task.problem
    user = f"""\
# Task
{problem.description}

# Data
{_data(problem)}
The first training rows, without the batch axis:
{_examples(task)}

# Requirements
1. {task.inputs.state()}
2. {task.outputs.state()}

# Starting graph
{design_prompt.show_graph(task.start)}"""
    return [Message("system", system_prompt()), Message("user", user)]


def _data(problem: LearningProblem) -> str:
    rows = f"There are {row_count(problem, 'train'):,} training rows."
    if not problem.classifies:
        return (
            f"{rows} The loss is the mean squared error. The target has a mean near 0 and a "
            f"variance near 1. It follows from the inputs, but for noise with a standard deviation "
            f"of {NOISE}, so the floor is {problem.floor}."
        )
    loss = "The loss is cross-entropy: the last axis of the output holds a logit for each class."
    if problem.rule is None:
        return f"{rows} {loss} The data is real, so its floor is unknown, and is taken as 0."
    return (
        f"{rows} {loss} The label follows from the inputs, but {RELABELLED:.0%} of labels are "
        f"drawn again at random, so the floor is {problem.floor}."
    )


def _examples(task: TrainedTask) -> str:
    problem = task.problem
    target_shape = problem.output
    if problem.classifies:
        target_shape = problem.output[:-1] or (1,)  # a label has no axis of classes
    lines = []
    for inputs, target in rows_of(problem, task.rule_seed, "train", _EXAMPLE_ROWS):
        row = {t.name: _nested(flat, t.shape) for t, flat in zip(problem.inputs, inputs)}
        row["target"] = _nested(target, target_shape)
        lines.append(json.dumps(row, separators=(",", ":")))
    return "\n".join(lines)


def _nested(flat: Sequence[float], shape: Sequence[int]) -> Any:
    """Return flat values, rounded, as nested lists of this shape."""
    nested: Sequence[Any] = [round(value, 2) for value in flat]
    for size in reversed(shape[1:]):
        nested = in_rows(nested, size)
    return nested


def usage(report: Report) -> str:
    """Say how much of each budget a graph uses."""
    return ", ".join(f"{budget.used(report):,} {budget.unit}" for budget in BUDGETS)


def experiment(problem: LearningProblem, design: Screened, runs: Sequence[SeedRun]) -> str:
    """Say why a design was not trained, or else how its training went."""
    if design.report is None or design.failures:
        faults = "\n".join(f"- {failure.message}" for failure in design.failures)
        return f"That design was not trained.\n{faults}"

    def curve(of_runs: Sequence[Sequence[float | None]]) -> str:
        means = (mean_loss(losses, 0.0) for losses in zip(*of_runs))
        return ", ".join(f"{loss:.4g}" for loss in means).replace("inf", "diverged")

    return (
        f"That design has {usage(design.report)}. The floor is {problem.floor}.\n"
        f"After each {recipe.STEPS // recipe.CURVE_POINTS} steps:\n"
        f"- training loss, over those steps: {curve([run.training for run in runs])}\n"
        f"- validation loss: {curve([run.validation for run in runs])}"
    )


def feedback(problem: LearningProblem, design: Screened, runs: Sequence[SeedRun]) -> str:
    return (
        f"{experiment(problem, design, runs)}\n\n"
        "Try another design. Of all that you send, the one with the lowest validation loss is "
        'scored. Each plan applies to the starting graph. Reply with {"actions": [...]}.'
    )
