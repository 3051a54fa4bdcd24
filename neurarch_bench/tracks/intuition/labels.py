"""When one recipe has really beaten another."""

from __future__ import annotations

from collections.abc import Sequence

from .setups import Setup

SEEDS = (*range(10), *range(100, 110))  # ten to earn a label, and ten fresh ones to confirm it
AUDIT_SEEDS = tuple(range(200, 210))
_HALVES = (slice(0, 10), slice(10, 20))
_SEEDS_WON = 9
_LEARNED = 0.9  # of a constant predictor's loss

Losses = Sequence[float]  # by SEEDS; empty if any was not finite


def learns(setup: Setup, losses: Losses) -> bool:
    limit = 10 * _LEARNED * setup.constant_loss
    return len(losses) == len(SEEDS) and all(sum(losses[half]) <= limit for half in _HALVES)


def beats(setup: Setup, winner: Losses, rival: Losses) -> bool:
    margin = 1.05 if setup.classifies else 1.15
    return (
        learns(setup, winner)
        and len(rival) == len(SEEDS)
        and all(
            sum(rival[half]) >= margin * sum(winner[half])
            and sum(ours < theirs for ours, theirs in zip(winner[half], rival[half])) >= _SEEDS_WON
            for half in _HALVES
        )
    )


def earned_winner(setup: Setup, losses: Sequence[Losses]) -> int | None:
    best = min(range(len(losses)), key=lambda index: sum(losses[index]))
    rivals = (rival for index, rival in enumerate(losses) if index != best)
    return best if all(beats(setup, losses[best], rival) for rival in rivals) else None
