"""When one recipe has really beaten another."""

from __future__ import annotations

from collections.abc import Sequence

from .setups import Setup

SEEDS = (*range(10), *range(100, 110))  # ten to earn a label, and ten fresh ones to confirm it
AUDIT_SEEDS = tuple(range(200, 210))
_HALVES = (slice(0, 10), slice(10, 20))
_SEEDS_WON = 9
_CLASSIFICATION_MARGIN, _REGRESSION_MARGIN = 1.05, 1.15  # a rival's loss over the winner's
_LEARNED = 0.9  # of a constant predictor's loss

Losses = Sequence[float]  # by SEEDS; empty if any was not finite


def learns(setup: Setup, losses: Losses) -> bool:
    """Say whether the losses clearly beat a constant predictor's, on both halves of SEEDS."""
    limit = 10 * _LEARNED * setup.constant_loss
    return len(losses) == len(SEEDS) and all(sum(losses[half]) <= limit for half in _HALVES)


def beats(setup: Setup, winner: Losses, rival: Losses) -> bool:
    """Say whether `winner` leads by a margin, and on nearly every seed, in both halves."""
    if not learns(setup, winner) or len(rival) != len(SEEDS):
        return False
    margin = _CLASSIFICATION_MARGIN if setup.classifies else _REGRESSION_MARGIN
    for half in _HALVES:
        leads = sum(rival[half]) >= margin * sum(winner[half])
        seeds_won = sum(ours < theirs for ours, theirs in zip(winner[half], rival[half]))
        if not leads or seeds_won < _SEEDS_WON:
            return False
    return True


def earned_winner(setup: Setup, losses: Sequence[Losses]) -> int | None:
    """Return the index of the recipe that beats every other, or None if none does."""
    best = min(range(len(losses)), key=lambda index: sum(losses[index]))
    rivals = (rival for index, rival in enumerate(losses) if index != best)
    return best if all(beats(setup, losses[best], rival) for rival in rivals) else None
