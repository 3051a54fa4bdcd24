"""A reply's grade: the verifier goes first, and only a design that runs and fits is trained."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ...common.errors import BenchError, NoVerdict, ReplyError
from ...common.text import quote
from ..base import Failure, Grade
from ..design.grading import unread_failure
from ..design.reply import read_plan
from .recipe import GRADED_SEEDS
from .runs import SeedRun, TrainingJob
from .scoring import MARGIN, Losses, mean_loss, points_between
from .screening import Screened, screen_graph, screen_plan
from .task import TrainedTask
from .trainer import Trainer

DIVERGED, LEARNS_LESS = "diverged", "learns-less"
RETRAIN_TOLERANCE = 3  # points; docs/trained.md says how it was measured


class Attempt(NamedTuple):
    """What became of one design."""

    design: Screened
    losses: Losses | None  # None if it was not trained
    counted: Losses | None  # those of the episode's best design so far, by validation loss


def screen_reply(task: TrainedTask, reply: str) -> Screened:
    """Read a reply's plan, and check its design without training it."""
    try:
        return screen_plan(task, read_plan(reply))
    except ReplyError as error:
        return Screened(None, (unread_failure(error),))


def _anchor_jobs(task: TrainedTask) -> Iterator[TrainingJob]:
    """Yield the jobs that train the start, and then those that train the reference."""
    anchors = {
        "start": screen_graph(task, task.start),
        "reference": screen_plan(task, task.reference),
    }
    for name, design in anchors.items():
        if design.failures:
            fault = design.failures[0].message
            raise BenchError(f"the {name} of task {quote(task.id)} cannot be trained: {fault}")
        yield from design.jobs(task, GRADED_SEEDS)


def train_design(trainer: Trainer, task: TrainedTask, design: Screened) -> Losses:
    """Train the start and the reference too, so that all three meet the same machine."""
    from importlib.metadata import version

    runs = trainer.train([*design.jobs(task, GRADED_SEEDS), *_anchor_jobs(task)])
    count = len(GRADED_SEEDS)
    start = _test_losses(task, runs[count:-count])
    reference = _test_losses(task, runs[-count:])
    return Losses(runs[:count], start, reference, version("torch"))


def _test_losses(task: TrainedTask, runs: list[SeedRun]) -> list[float]:
    if any(run.diverged for run in runs):
        raise NoVerdict(f"the start or the reference of task {quote(task.id)} diverged")
    return [run.test or 0.0 for run in runs]


def grade_by_training(
    trainer: Trainer, task: TrainedTask, design: Screened, previous: Grade | None = None
) -> Grade:
    """Train a design that passed screening, and grade it."""
    if not task.reference:
        raise BenchError(f"task {quote(task.id)} has no reference, so it has no mark to pass")
    return grade_design(task, design, partial(train_design, trainer, task, design), previous)


def grade_design(
    task: TrainedTask,
    design: Screened,
    measure: Callable[[], Losses],
    previous: Grade | None = None,
) -> Grade:
    """Grade an episode so far. Of its designs, the one with the lowest validation loss counts."""
    floor = task.problem.floor
    losses = None if design.failures else measure()
    counted: Losses | None = previous.state.counted if previous else None
    if losses and (
        counted is None or losses.validation_loss(floor) < counted.validation_loss(floor)
    ):
        counted = losses
    score, failures = _verdict(counted, floor) if counted else (0.0, design.failures)
    facts = losses.to_json(floor) if losses else None
    return Grade(score, failures, Attempt(design, losses, counted), facts)


def _verdict(losses: Losses, floor: float) -> tuple[float, tuple[Failure, ...]]:
    if losses.diverged:
        return 0.0, (Failure(DIVERGED, "Its loss diverged in training."),)
    score = losses.score_of(losses.test, floor)
    mark = losses.score_of(losses.reference, floor)
    if score == 0:
        return score, (Failure(LEARNS_LESS, "It learns no more than the starting graph."),)
    if round(mark - score, 1) > MARGIN:
        message = f"It scores {score}, more than {MARGIN} below the reference's {mark}."
        return score, (Failure(LEARNS_LESS, message),)
    return score, ()


def disagreements(stored: Losses, fresh: Losses, floor: float) -> Iterator[str]:
    """Say where a second training is further from the first than two machines would be."""
    pairs = {
        "the design": (stored.test, fresh.test),
        "the start": (stored.start, fresh.start),
        "the reference": (stored.reference, fresh.reference),
    }
    for name, both in pairs.items():
        was, now = (mean_loss(losses, floor) for losses in both)
        low, high = sorted((was, now))
        if low != high and points_between(high, low, floor) > RETRAIN_TOLERANCE:
            yield (
                f"the test loss of {name} is stored as {was:.4g} (PyTorch {stored.pytorch}) but "
                f"retrains to {now:.4g} (PyTorch {fresh.pytorch})"
            )
