"""One design trained on one seed. The only module of this track that needs PyTorch."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F

from . import recipe
from .problems import PROBLEMS, LearningProblem, rows_of
from .runs import SeedRun, TrainingJob

_PARTS = ("train", "validation", "test")
_ROWS_AT_ONCE = 256


@lru_cache(maxsize=64)
def _tensors(problem: LearningProblem, rule_seed: str, part: str) -> tuple[list[Any], Any]:
    rows = rows_of(problem, rule_seed, part)
    inputs = []
    for place, tensor in enumerate(problem.inputs):
        dtype = torch.long if tensor.vocabulary else torch.float32
        flat = torch.tensor([row.inputs[place] for row in rows], dtype=dtype)
        inputs.append(flat.view(-1, *tensor.shape))
    dtype = torch.long if problem.classifies else torch.float32
    return inputs, torch.tensor([row.target for row in rows], dtype=dtype)


def _loss(problem: LearningProblem, output: Any, target: Any, smoothing: float = 0.0) -> Any:
    if not problem.classifies:
        return F.mse_loss(output.flatten(1), target)
    return F.cross_entropy(output.flatten(0, -2), target.flatten(), label_smoothing=smoothing)


def _expected_loss(model: Any, problem: LearningProblem, inputs: list[Any], target: Any) -> float:
    """Return the loss on exact targets, as it would be on average under the data's noise."""
    model.eval()
    with torch.no_grad():
        pieces = zip(*(x.split(_ROWS_AT_ONCE) for x in inputs))
        output = torch.cat([model(*piece) for piece in pieces])
    model.train()
    loss = float(_loss(problem, output, target, problem.relabelled))
    return loss if problem.classifies else loss + problem.floor


def _learning_rate(step: int) -> float:
    if step < recipe.WARMUP_STEPS:
        return recipe.LEARNING_RATE * (step + 1) / recipe.WARMUP_STEPS
    progress = (step - recipe.WARMUP_STEPS) / (recipe.STEPS - recipe.WARMUP_STEPS)
    return recipe.LEARNING_RATE * (1 + math.cos(math.pi * progress)) / 2


def train(job: TrainingJob) -> SeedRun:
    """Train one design on one seed by the recipe, and return its losses."""
    torch.set_num_threads(1)  # so that a result does not depend on the machine's cores
    torch.set_flush_denormal(True)  # else a saturated layer can slow a step tenfold
    problem = PROBLEMS[job.problem]
    parts = [_tensors(problem, job.rule_seed, part) for part in _PARTS]
    feeds = job.feeds or range(len(problem.inputs))
    (inputs, target), validation, test = (([xs[n] for n in feeds], y) for xs, y in parts)
    scope: dict[str, Any] = {}
    exec(job.source, scope)  # our own export of a verified graph
    torch.manual_seed(job.seed)
    model = scope["Model"]()
    weights = list(model.parameters())
    optimizer = torch.optim.AdamW(weights, weight_decay=recipe.WEIGHT_DECAY, fused=True)

    order = torch.Generator().manual_seed(job.seed)
    size = (recipe.CURVE_POINTS, recipe.STEPS // recipe.CURVE_POINTS, recipe.BATCH)
    training_curve, validation_curve = [], []
    step = 0
    for batches in torch.randint(len(target), size, generator=order):
        total = 0.0
        for rows in batches:
            loss = _loss(problem, model(*(x[rows] for x in inputs)), target[rows])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, recipe.MAX_GRADIENT_NORM, foreach=True)
            optimizer.param_groups[0]["lr"] = _learning_rate(step)
            optimizer.step()
            total += loss.item()
            step += 1
        training_curve.append(total / len(batches))
        validation_curve.append(_expected_loss(model, problem, *validation))
    return SeedRun.of(training_curve, validation_curve, _expected_loss(model, problem, *test))
