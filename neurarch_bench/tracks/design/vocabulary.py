"""The layers, actions and words that a family needs, for the short prompt.

They are gathered over many tasks of the family, so they give away no one task's answer.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from ...edits import ACTIONS, apply_actions
from ...layers import kind_named
from .families import LEVELS, families_of
from .generator import Address
from .system_prompt import Vocabulary, wording_of
from .task import Task

_SAMPLED_TASKS = 60
_ALWAYS = ("add_component", "update_params")  # the prompt's example uses them


def vocabulary_for(task: Task) -> Vocabulary:
    """Return what a task's short prompt must explain.

    Outside the built-in families nothing says what an answer needs, so no layer is left out.
    """
    of_task = _used_by([task._replace(reference=None)])
    family = families_of(task.edition).get(task.family)
    if family and family.built_in:
        of_family = _of_family(family.name, task.edition)
        return Vocabulary(*(a | b for a, b in zip(of_task, of_family)))
    layers = frozenset(kind.name for kind in wording_of(task.edition).layers)
    return Vocabulary(layers, frozenset(ACTIONS), of_task.wording)


@cache
def _of_family(name: str, edition: int) -> Vocabulary:
    family = families_of(edition)[name]
    levels = LEVELS if family.has_levels else (None,)
    addresses = (
        Address(family, levels[n % len(levels)], "vocabulary", n, edition)
        for n in range(_SAMPLED_TASKS)
    )
    return _used_by([address.task() for address in addresses])


def _used_by(tasks: Sequence[Task]) -> Vocabulary:
    types: set[str] = set()
    actions = set(_ALWAYS)
    sentences: set[str] = set()
    for task in tasks:
        types.update(component.type for component in task.start.components)
        if task.reference:
            solution = apply_actions(task.start, task.reference).graph
            types.update(component.type for component in solution.components)
            actions.update(action["type"] for action in task.reference)
        sentences.update(re.sub(r"[\d,]*\d", "#", r.state()) for r in task.requirements)
    layers = frozenset(kind.type_name for kind in map(kind_named, types) if kind)
    return Vocabulary(layers, frozenset(actions), frozenset(sentences))
