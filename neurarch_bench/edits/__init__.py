"""The edit actions, and applying a plan of them to a graph."""

from .actions import ACTIONS, Edited, action_named, apply_actions

__all__ = ["ACTIONS", "Edited", "action_named", "apply_actions"]
