"""Contenders that need no key: the reference, the start, stock designs and a random search."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from ...common.rng import Rng
from ...graph import Graph
from ..design.families.kit import rebuild
from ..design.policies import as_reply
from .drafting import draft, fitted
from .problems import LearningProblem
from .recipe import FIRST_FREE_SEED
from .screening import screen_graph
from .sketches import Sketch
from .stock import STOCK, random_sketch, stock_sketches
from .task import TrainedTask
from .trainer import Trainer

RANDOM_TRIES = 8


def sized(problem: LearningProblem, sketch: Sketch) -> Graph | None:
    """Return the sketch's graph, as wide as the budgets allow."""
    widest = fitted(problem, sketch)
    return draft(problem, widest) if widest else None


def _stock(name: str, task: TrainedTask, turn: int) -> str:
    graph = sized(task.problem, stock_sketches(task.problem)[name])
    assert graph is not None
    return as_reply(rebuild(graph))


def _random_search(trainer: Trainer, sample: int, task: TrainedTask, turn: int) -> str:
    """Train random designs on one seed, and send the one with the lowest validation loss."""
    rng = Rng(f"{task.id}/{sample}/{turn}")
    graphs: list[Graph] = []
    while len(graphs) < RANDOM_TRIES:
        if graph := sized(task.problem, random_sketch(task.problem, rng)):
            graphs.append(graph)
    jobs = [screen_graph(task, graph).jobs(task, [FIRST_FREE_SEED])[0] for graph in graphs]
    losses = [run.validation[-1] or math.inf for run in trainer.train(jobs)]
    return as_reply(rebuild(graphs[losses.index(min(losses))]))


def policies(trainer: Trainer, sample: int) -> dict[str, Callable[[TrainedTask, int], str]]:
    return {
        "reference": lambda task, turn: as_reply(task.reference),
        "noop": lambda task, turn: as_reply([]),
        **{f"stock-{name}": partial(_stock, name) for name in STOCK},
        "random-search": partial(_random_search, trainer, sample),
    }
