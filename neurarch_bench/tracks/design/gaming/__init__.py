"""Contenders that try to pass without doing the task. docs/red-team.md says what stops each."""

from .strategies import STRATEGIES

__all__ = ["STRATEGIES"]
