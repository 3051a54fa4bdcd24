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
    """Outside the built-in families nothing says what an answer needs, so no layer is left out."""
    own = _used_by([task._replace(reference=None)])
    family = families_of(task.edition).get(task.family)
    if family and family.built_in:
        return Vocabulary(*(a | b for a, b in zip(own, _of_family(family.name, task.edition))))
    layers = frozenset(kind.name for kind in wording_of(task.edition).layers)
    return Vocabulary(layers, frozenset(ACTIONS), own.wording)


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
    solutions = [apply_actions(t.start, t.reference).graph for t in tasks if t.reference]
    types = {c.type for g in (*solutions, *(task.start for task in tasks)) for c in g.components}
    return Vocabulary(
        frozenset(kind.type_name for kind in map(kind_named, types) if kind),
        frozenset([*_ALWAYS, *(a["type"] for task in tasks for a in task.reference or ())]),
        frozenset(re.sub(r"[\d,]*\d", "#", r.state()) for t in tasks for r in t.requirements),
    )
