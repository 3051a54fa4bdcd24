"""What would let a contender do well on a bank without understanding it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isfinite
from statistics import fmean

from ...common.rng import Rng
from .bank import DEMONSTRATIONS, LEARNING, TEST, UNBALANCED, Bank
from .labels import AUDIT_SEEDS, earned_winner
from .minting import FEWEST_BALANCED
from .questions import Question
from .recipes import KINDS
from .rules import MOST_FOR_A_RULE, credits

_TRIPLES = (TEST, UNBALANCED, LEARNING, DEMONSTRATIONS)


def rule_scores(questions: Sequence[Question]) -> dict[str, float]:
    """Return the mean credit that each rule earns on the questions."""
    earned = [credits(q.setup, q.choices, q.answer) for q in questions]
    if not earned:
        return {}
    return {rule: fmean(credit[rule] for credit in earned) for rule in earned[0]}


def faults(bank: Bank) -> Iterator[str]:
    """Yield each way in which a bank is unsound, or could be gamed."""
    for question in bank.questions:
        if earned_winner(question.setup, bank.losses_of(question)) != question.answer:
            yield f"{question.id}: the stored losses do not earn its answer"
        sizes = [recipe.model.params(question.setup) for recipe in question.choices]
        if max(sizes) > 2 * min(sizes):
            yield f"{question.id}: its parameter counts differ by more than a factor of two"
    for name in _TRIPLES:
        yield from _set_faults(name, bank.of_set(name))
    datasets: dict[str, set[str]] = {}
    for question in bank.questions:
        # These two sets are drawn from the same pools, on purpose.
        name = question.set_name.replace(UNBALANCED, TEST)
        datasets.setdefault(name, set()).add(question.setup.key)
    for first, second in combinations(datasets, 2):
        if datasets[first] & datasets[second]:
            yield f"{first} and {second} share a dataset"


def _set_faults(name: str, questions: Sequence[Question]) -> Iterator[str]:
    runs = Counter((q.setup.key, recipe) for q in questions for recipe in q.choices)
    if max(runs.values(), default=1) > 1:
        yield f"{name}: a recipe is asked about twice on one dataset"
    for kind in KINDS:
        of_kind = [question for question in questions if question.family == kind]
        letters = [sum(question.answer == place for question in of_kind) for place in range(3)]
        if max(letters) - min(letters) > 1:
            yield f"{name}, {kind}: A, B and C are right {letters} times"
        if name == TEST and len(of_kind) >= FEWEST_BALANCED:
            for rule, score in rule_scores(of_kind).items():
                if score > MOST_FOR_A_RULE:
                    yield f"{name}, {kind}: {rule} scores {score:.1%}, over {MOST_FOR_A_RULE:.0%}"


def retrain(bank: Bank, count: int) -> Iterator[tuple[Question, bool]]:
    """Retrain a fixed sample on ten seeds that minting never used; yield if each winner holds."""
    from .training import train

    questions = bank.of_set(TEST) or bank.questions
    for question in Rng(f"audit/{bank.seed}").sample(questions, min(count, len(questions))):
        sums = [sum(train(question.setup, r, AUDIT_SEEDS)) for r in question.choices]
        winner = sums.pop(question.answer)
        yield question, isfinite(winner) and not any(rival <= winner for rival in sums)
