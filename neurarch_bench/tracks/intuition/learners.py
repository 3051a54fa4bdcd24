"""Baselines that are fitted to a bank: logistic regression, and a tree of depth 4."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import mul

from .questions import Question
from .recipes import ACTIVATIONS, METHODS, Recipe
from .rules import distance_from_best_rate
from .setups import Setup

FOLDS = 5
Vector = list[float]
Rater = Callable[[Vector], float]
_STEPS = 150
_LEARNING_RATE = 0.3
_MOMENTUM = 0.8
_RIDGE = 0.01
_DEPTH = 4
_SMALLEST_LEAF = 10


def fold_of(question: Question) -> int:
    """Return a fold by dataset, so that no question is helped by another on the same data."""
    return int(question.setup.key, 16) % FOLDS


def _features(setup: Setup, recipe: Recipe) -> Vector:
    model, optimizer = recipe
    rate = math.log10(optimizer.effective_rate)
    size = math.log2(model.params(setup))
    rows = math.log(setup.rows / 256, 4)
    steps = math.log2(setup.steps / 128)
    return [
        *(
            rate,
            distance_from_best_rate(recipe),
            rate * rows,
            rate * steps,
            rate * setup.classifies,
        ),
        *(size, size * rows, model.depth, math.log2(model.width), 100 * optimizer.decay),
        *(model.norm, model.residual, model.norm * rows, model.residual * rows),
        *(optimizer.method == name for name in METHODS),
        *(model.activation == name for name in ACTIVATIONS),
    ]


def relative_features(question: Question) -> list[Vector]:
    """Return each choice's features, less their mean over the choices."""
    rows = [_features(question.setup, recipe) for recipe in question.choices]
    means = [math.fsum(column) / len(rows) for column in zip(*rows)]
    return [[round(value - mean, 6) for value, mean in zip(row, means)] for row in rows]


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return math.fsum(map(mul, a, b))


def fit_logistic(questions: Sequence[Question]) -> Rater:
    """Fit to the winner's features less each rival's, by gradient descent with momentum."""
    gaps = []
    for question in questions:
        rows = relative_features(question)
        winner = rows.pop(question.answer)
        gaps += [[ours - theirs for ours, theirs in zip(winner, row)] for row in rows]
    columns = list(zip(*gaps))
    weights = velocity = [0.0] * len(columns)
    for _ in range(_STEPS):
        errors = [1 / (1 + math.exp(min(50, _dot(weights, gap)))) for gap in gaps]
        gradients = (_dot(errors, c) / len(gaps) - _RIDGE * w for c, w in zip(columns, weights))
        velocity = [
            _MOMENTUM * v + _LEARNING_RATE * gradient for v, gradient in zip(velocity, gradients)
        ]
        weights = [w + v for w, v in zip(weights, velocity)]
    return lambda features: round(_dot(weights, features), 6)


def fit_tree(questions: Sequence[Question]) -> Rater:
    """Fit a tree that rates a choice by the share of winners in its leaf."""
    cases = [
        (features, index == question.answer)
        for question in questions
        for index, features in enumerate(relative_features(question))
    ]
    return _grow(cases, _DEPTH)


def _grow(cases: list[tuple[Vector, bool]], depth: int) -> Rater:
    total = len(cases)
    wins = sum(won for _, won in cases)
    if not depth:
        return lambda features: wins / total
    best: tuple[float, int, float] | None = None
    for column in range(len(cases[0][0])):
        ordered = sorted((features[column], won) for features, won in cases)
        left = 0
        for count, ((value, won), (following, _)) in enumerate(pairwise(ordered), 1):
            left += won
            if value < following and _SMALLEST_LEAF <= count <= total - _SMALLEST_LEAF:
                # The highest purity is the lowest Gini impurity.
                purity = left**2 / count + (wins - left) ** 2 / (total - count)
                if best is None or purity > best[0]:
                    best = purity, column, (value + following) / 2
    if best is None:
        return lambda features: wins / total
    _, column, threshold = best
    low = _grow([case for case in cases if case[0][column] <= threshold], depth - 1)
    high = _grow([case for case in cases if case[0][column] > threshold], depth - 1)
    return lambda features: high(features) if features[column] > threshold else low(features)
