"""The verifier as a reward: in process, for any trainer. docs/training.md shows each in use."""

from .curriculum import Curriculum
from .datasets import dataset
from .environment import Environment, Step
from .scoring import Reward, reward
from .trainers import compute_score, trl_reward

__all__ = [
    "Curriculum",
    "Environment",
    "Reward",
    "Step",
    "compute_score",
    "dataset",
    "reward",
    "trl_reward",
]
