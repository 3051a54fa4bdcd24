"""Choosing questions from trained pools. Questions are left out; no label is ever edited."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, combinations, islice, zip_longest
from typing import NamedTuple

from ...common.rng import Rng
from ...common.seeds import stream_name
from . import bank as sets
from .bank import Bank
from .labels import Losses, beats, earned_winner
from .pools import RecipePool, draw_pools
from .questions import Question
from .recipes import KINDS
from .rules import MOST_FOR_A_RULE, credits

CHOICE_COUNTS = (2, 3, 5, 10)
DEMONSTRATIONS = 9
FEWEST_BALANCED = 30  # of a kind; with fewer, chance alone would break the limit
_SLACK = 0.02  # of a set: how far a rule may run ahead of its pace
_TWINS_PER_FLIP = 3  # before it gives up on finding more

Trained = list[tuple[RecipePool, list[Losses]]]  # one pool, or twins
# Trains an endless series of named jobs, and gives their results in the same order.
Train = Callable[[Iterator[tuple[str, list[RecipePool]]]], Iterator[Trained]]
Triple = tuple[int, ...]


def _thirds(count: int) -> dict[str, int]:
    """Share a count among the three kinds, the first ones taking any remainder."""
    return {kind: (count + 2 - position) // 3 for position, kind in enumerate(KINDS)}


def _interleaved(groups: Sequence[Sequence[Question]]) -> list[Question]:
    """Take from the groups in turn, so that any first few are a fair mix."""
    return [question for turn in zip_longest(*groups) for question in turn if question]


def _numbered(name: str, questions: Sequence[Question]) -> list[Question]:
    return [q._replace(id=f"{name}/{number}") for number, q in enumerate(questions)]


class _Candidate(NamedTuple):
    """Three recipes of a pool that have earned a label."""

    triple: Triple
    questions: tuple[Question, ...]  # one for each of the twins


class _Balance:
    """A balance admits a question only if no rule is then ahead of where it may finish."""

    def __init__(self, wanted: int) -> None:
        self._totals: dict[str, float] = {}
        self._count = 0
        self._slack = _SLACK * wanted if wanted >= FEWEST_BALANCED else math.inf

    def _after(self, q: Question) -> dict[str, float]:
        earned = credits(q.setup, q.choices, q.answer)
        return {rule: self._totals.get(rule, 0) + credit for rule, credit in earned.items()}

    def admit_best(self, candidates: Sequence[_Candidate]) -> _Candidate | None:
        limit = (MOST_FOR_A_RULE - _SLACK) * (self._count + 1) + self._slack - 1e-9
        options = [(self._after(c.questions[0]), c) for c in candidates]
        options = [(totals, c) for totals, c in options if max(totals.values()) <= limit]
        if not options:
            return None
        chance = (self._count + 1) / 3
        self._totals, best = min(
            options,
            key=lambda pair: round(sum(max(0, t - chance) ** 2 for t in pair[0].values()), 6),
        )
        self._count += 1
        return best


def _disjoint(
    candidates: Sequence[_Candidate], choose: Callable[[Sequence[_Candidate]], _Candidate | None]
) -> Iterator[_Candidate]:
    """Yield chosen candidates, of which no two share a recipe."""
    while candidates:
        chosen = choose(candidates)
        if chosen is None:
            return
        yield chosen
        candidates = [c for c in candidates if not set(c.triple) & set(chosen.triple)]


def _first(candidates: Sequence[_Candidate]) -> _Candidate:
    return candidates[0]


class BankBuilder:
    """A builder trains pools, and draws each set of a bank from them."""

    def __init__(self, seed: str, torch: str, train: Train, found: Callable[[str], None]) -> None:
        self.bank = Bank(seed, torch, [], {})
        self._train = train
        self._report = found

    def _rng(self, name: str) -> Rng:
        return Rng(stream_name(self.bank.seed, f"intuition/{self.bank.seed}/{name}"))

    def _pools(self, purpose: str, kinds: Sequence[str], size: int = 9) -> Iterator[Trained]:
        def jobs() -> Iterator[tuple[str, list[RecipePool]]]:
            for number in range(10**9):
                kind = kinds[number % len(kinds)]
                name = f"{purpose}/{kind}/{number}"
                yield name, draw_pools(self._rng(name), kind, size, twins=purpose == sets.PAIRS)

        for trained in self._train(jobs()):
            for pool, losses in trained:
                for recipe, recipe_losses in zip(pool.recipes, losses):
                    self.bank.losses[pool.setup, recipe] = recipe_losses
            yield trained

    def _candidates(self, trained: Trained) -> list[_Candidate]:
        """Return every triple that has earned a label, in random order."""
        first_pool, _ = trained[0]
        rng = self._rng(first_pool.setup.key)
        found = []
        for ordered in combinations(range(len(first_pool.recipes)), 3):
            triple = tuple(rng.sample(ordered, 3))
            questions = []
            for pool, losses in trained:
                winner = earned_winner(pool.setup, [losses[i] for i in triple])
                if winner is not None:
                    choices = tuple(pool.recipes[i] for i in triple)
                    questions.append(Question("", pool.kind, pool.setup, choices, winner))
            if len(questions) == len(trained):
                found.append(_Candidate(triple, tuple(questions)))
        return rng.sample(found, len(found))

    def _lettered(self, name: str, questions: Sequence[Question]) -> list[Question]:
        """Make each letter right equally often, in an order that says nothing."""
        count = len(questions)
        places = self._rng(f"letters/{name}").sample(range(count), count)
        return [q.rotated((q.answer - p) % len(q.choices)) for q, p in zip(questions, places)]

    def _add(self, name: str, by_kind: dict[str, list[Question]]) -> None:
        groups = [self._lettered(f"{name}/{kind}", of_kind) for kind, of_kind in by_kind.items()]
        self.bank.questions.extend(_numbered(name, _interleaved(groups)))

    def triples(self, names: Sequence[str], count: int) -> None:
        """Add sets that are drawn from the same pools. Only the test set is balanced."""
        found: dict[str, dict[str, list[Question]]] = {n: {k: [] for k in KINDS} for n in names}
        for kind, wanted in _thirds(count).items():
            pools = self._pools(names[0], [kind])
            balance = _Balance(wanted)
            while any(len(found[name][kind]) < wanted for name in names):
                candidates = self._candidates(next(pools))
                for name in names:
                    choose = balance.admit_best if name == sets.TEST else _first
                    of_kind = found[name][kind]
                    room = 1 if name == sets.DEMONSTRATIONS else wanted - len(of_kind)
                    of_kind += [c.questions[0] for c in islice(_disjoint(candidates, choose), room)]
                self._report(f"{names[0]}, {kind}: {len(found[names[0]][kind])}/{wanted}")
        for name in names:
            self._add(name, found[name])

    def pairs(self, each: int) -> None:
        """Add up to `each` pairs whose winner flips between twins, and as many that stay."""

        def flips(candidate: _Candidate) -> bool:
            return len({question.answer for question in candidate.questions}) > 1

        counts: Counter[bool] = Counter()
        for trained in islice(self._pools(sets.PAIRS, KINDS), _TWINS_PER_FLIP * each + 2):
            # Those that stay keep pace with those that flip, so both come from like pools.
            candidates = sorted(self._candidates(trained), key=flips, reverse=True)
            for candidate in _disjoint(candidates, _first):
                flipped = flips(candidate)
                limit = each if flipped else min(each, counts[True] + 1)
                if counts[flipped] < limit:
                    name = f"{sets.PAIRS}/{counts.total()}"
                    counts[flipped] += 1
                    for half, question in zip("ab", candidate.questions):
                        self.bank.questions.append(question._replace(id=name + half, flips=flipped))
            self._report(f"pairs: {counts[True]}/{each} flip, {counts[False]}/{each} stay")
            if counts[True] == counts[False] == each:
                break

    def nested(self, count: int) -> None:
        """Add questions that put one winner among more and more rivals."""
        most = max(CHOICE_COUNTS)
        groups = []
        for kind, wanted in _thirds(count).items():
            pools = self._pools(sets.CHOICES, [kind], size=16)
            of_kind: list[Question] = []
            while len(of_kind) < wanted:
                ((pool, losses),) = next(pools)
                rng = self._rng(pool.setup.key)
                size = len(losses)
                for winner in rng.sample(range(size), size):
                    beaten = [
                        recipe
                        for recipe, rival in zip(pool.recipes, losses)
                        if beats(pool.setup, losses[winner], rival)
                    ]
                    if len(beaten) >= most - 1:
                        choices = pool.recipes[winner], *rng.sample(beaten, most - 1)
                        of_kind.append(Question("", kind, pool.setup, choices, 0))
                        break
                self._report(f"choices, {kind}: {len(of_kind)}/{wanted}")
            groups.append(of_kind)
        whole = _numbered(sets.CHOICES, _interleaved(groups))
        by_count = [
            self._lettered(
                f"{k}", [q._replace(id=f"{q.id}k{k}", choices=q.choices[:k]) for q in whole]
            )
            for k in CHOICE_COUNTS
        ]
        self.bank.questions.extend(chain.from_iterable(zip(*by_count)))

    def run(self, count: int, wanted: Collection[str]) -> Bank:
        """Return a bank of the wanted sets, in proportion to a test set of size `count`."""
        if {sets.TEST, sets.UNBALANCED} & set(wanted):
            self.triples([sets.TEST, sets.UNBALANCED], count)
        if sets.LEARNING in wanted:
            self.triples([sets.LEARNING], max(3, count * 4 // 5))
        if sets.DEMONSTRATIONS in wanted:
            self.triples([sets.DEMONSTRATIONS], DEMONSTRATIONS)
        if sets.PAIRS in wanted:
            self.pairs(max(1, count // 10))
        if sets.CHOICES in wanted:
            self.nested(max(1, count // 10))
        return self.bank._replace(
            questions=[q for q in self.bank.questions if q.set_name in wanted]
        )
