"""What edition 2 asks of every task: a network that works, and not only one that runs.

Families and task files state their own requirements once, for all editions. These are added here.
"""

from __future__ import annotations

from ...common.editions import FIRST
from ...edits import apply_actions
from ...verifier import verify
from .design import Design
from .requirements import (
    AttentionStyle,
    Causal,
    FullResolution,
    Inputs,
    Keep,
    NoErasers,
    Outputs,
    Requirement,
    Works,
)
from .task import Task

_TOKEN_DEPTH = 3  # an embedding, a layer that mixes, and a head


def built_in_task(task: Task) -> Task:
    """Return one of our tasks, with checks of what it computes in place of `noErasers`."""
    if _is_complete(task):
        return task
    kept = [r for r in task.requirements if not isinstance(r, NoErasers)]
    return task._replace(requirements=(*kept, Works(), *_for_tokens(task)))


def custom_task(task: Task) -> Task:
    """Return a user's task with `works` added, unless its own reference would then fail."""
    if _is_complete(task):
        return task
    if task.reference is not None:
        report = verify(apply_actions(task.start, task.reference).graph)
        if report.ok and Works().check(Design(report, task.start, 0)):
            return task
    return task._replace(requirements=(*task.requirements, Works()))


def _is_complete(task: Task) -> bool:
    return task.edition == FIRST or any(isinstance(r, Works) for r in task.requirements)


def _for_tokens(task: Task) -> list[Requirement]:
    """Return the further requirements of a model that gives an output for each token."""
    by_kind = {type(requirement): requirement for requirement in task.requirements}
    inputs, outputs = by_kind[Inputs], by_kind[Outputs]
    assert isinstance(inputs, Inputs) and isinstance(outputs, Outputs)
    source, target = inputs.ports[0], outputs.ports[0]
    if not source.vocabulary or target.shape[:-1] != source.shape:
        return []
    needed: list[Requirement] = []
    has_decoder = any(component.type == "decoderBlock" for component in task.start.components)
    if has_decoder or any(isinstance(r, AttentionStyle) and r.causal for r in task.requirements):
        needed.append(Causal())
    if Keep not in by_kind:
        needed.append(FullResolution(positions=source.shape[1], depth=_TOKEN_DEPTH))
    return needed
