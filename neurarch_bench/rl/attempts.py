"""Where the replies of a dataset come from: references, or a result file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..results.board import grouped, scored
from ..results.document import Result, read_tasks
from ..tracks.base import Track


class Attempts(NamedTuple):
    task: Any
    episodes: Iterable[tuple[str, ...]]  # the replies of each, not yet graded


def from_references(
    track: Track[Any], tasks: Iterable[Any], with_slips: bool
) -> Iterator[Attempts]:
    def episodes(task: Any) -> Iterator[tuple[str, ...]]:
        yield (track.policies()["reference"](task, 0) or "",)
        if with_slips and (slip := track.slip(task)):
            yield slip

    return (Attempts(task, episodes(task)) for task in tasks)


def from_result(result: Result, place: str) -> Iterator[Attempts]:
    rows_of = grouped(scored(result["rows"]), "taskId")
    for task in read_tasks(result, place):
        episodes = []
        for row in rows_of.get(task.id, ()):
            episodes.append(tuple(turn["reply"] for turn in row["turns"]))
            episodes += [(turn["reply"],) for turn in row.get("control", ())]
        yield Attempts(task, episodes)
