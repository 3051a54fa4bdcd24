"""Contenders that need no key."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from ...common.editions import bare_id
from ...common.rng import Rng
from .bank import TEST, UNBALANCED, shipped_bank
from .learners import Rater, fit_logistic, fit_tree, fold_of, relative_features
from .questions import LETTERS, Question
from .rules import RULES, favourites

_LEARNERS = {"logistic": fit_logistic, "tree": fit_tree}


@cache
def _fitted(learner: str, set_name: str, fold: int) -> Rater:
    return _LEARNERS[learner]([q for q in shipped_bank().of_set(set_name) if fold_of(q) != fold])


def _ratings(name: str, question: Question) -> list[float]:
    """Return how highly the named policy rates each choice."""
    if name in _LEARNERS:
        training_set = TEST if question.set_name in (TEST, "rotations") else UNBALANCED
        rate = _fitted(name, training_set, fold_of(question))
        return [rate(features) for features in relative_features(question)]
    if name == "reference":
        return [index == question.answer for index in range(len(question.choices))]
    rule = RULES.get(name.removeprefix("rule-"), lambda setup, recipe: 0)
    return [rule(question.setup, recipe) for recipe in question.choices]


def _reply(name: str, sample: int, question: Question, turn: int) -> str:
    # Ties are drawn by the recipes alone, so that a rule answers both halves of a pair alike.
    key = bare_id(question.id) if name == "random" else question.choices
    rng = Rng(f"{name}/{sample}/{key}")
    picked = rng.pick(*favourites(_ratings(name, question)))
    return f"ANSWER: {LETTERS[picked]}"


def policies(sample: int) -> dict[str, Callable[[Question, int], str]]:
    names = ("reference", "random", *(f"rule-{name}" for name in RULES), *_LEARNERS)
    return {name: partial(_reply, name, sample) for name in names} | {"noop": lambda q, turn: ""}
