"""Where the replies of a dataset come from: references, or a result file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..results.board import grouped, scored
from ..results.document import Result, read_tasks
from ..tracks.base import Track


class Attempts(NamedTuple):
    """This pairs a task with the episodes that were played on it."""

    task: Any
    episodes: Iterable[tuple[str, ...]]  # the replies of each, not yet graded


def from_references(
    track: Track[Any], tasks: Iterable[Any], with_slips: bool
) -> Iterator[Attempts]:
    """Yield each task with its reference, and if asked with a mistake and its repair."""

    def episodes(task: Any) -> Iterator[tuple[str, ...]]:
        yield (track.policies()["reference"](task, 0) or "",)
        slip = track.slip(task) if with_slips else None
        if slip:
            yield slip

    return (Attempts(task, episodes(task)) for task in tasks)


def from_result(result: Result, place: str) -> Iterator[Attempts]:
    """Yield each task of a result with its scored episodes. A control try is one episode."""
    rows_of = grouped(scored(result["rows"]), "taskId")
    for task in read_tasks(result, place):
        episodes = []
        for row in rows_of.get(task.id, ()):
            episodes.append(tuple(turn["reply"] for turn in row["turns"]))
            episodes += [(turn["reply"],) for turn in row.get("control", ())]
        yield Attempts(task, episodes)
