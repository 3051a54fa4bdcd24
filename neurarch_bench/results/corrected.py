"""Results of an earlier rubric, with today's verdicts."""

from __future__ import annotations

from typing import Any

from ..common.files import label
from ..common.rows import Row, all_turns
from ..common.sequences import group_by
from ..providers.base import CUT_OFF
from ..runner.episode import Mode
from ..runner.keyless import replay
from ..tracks.base import Track
from .board import make_board
from .document import Result, as_result, only_resaved, read_tasks, require_sound_rows, tasks_hash
from .reading import read_result_json
from .splits import track_of


def reason_to_correct(track: Track[Any], rubric: int, task: Any, row: Row) -> str | None:
    """Return the known fault of that rubric that bears on this row, if any does."""
    replies = [turn["reply"] for turn in all_turns(row)]
    for correction in track.corrections:
        if rubric < correction.rubric and correction.applies(task, replies):
            return correction.reason
    if rubric < track.rubric_version and any(
        turn["pass"] and turn["stop"] == CUT_OFF for turn in all_turns(row)
    ):
        return "a draft in a reply that was cut off passed"
    return None


def as_of_today(result: Result, path: str) -> Result:
    """Grade again the rows that a correction bears on, so that old and new runs rank together."""
    require_sound_rows(result, path)
    track = track_of(result["split"])
    rubric = result["rubricVersion"]
    if rubric == track.rubric_version:
        return result
    mode = Mode.from_json(result["mode"])
    rows = list(result["rows"])
    positions_of = group_by(range(len(rows)), lambda position: rows[position]["taskId"])
    for task in read_tasks(result, label(path)):
        for position in positions_of.get(task.id, ()):
            if reason_to_correct(track, rubric, task, rows[position]):
                rows[position] = replay(track, task, mode, rows[position])
    today = result.copy()
    today["rubricVersion"] = track.rubric_version
    if only_resaved(result):
        today["tasksHash"] = tasks_hash(result)
    if rows != result["rows"]:
        today["rows"] = rows
        today["board"] = make_board(track, rows)
    return today


def read_result(path: str) -> Result:
    """Read and check a result file, and give it today's verdicts."""
    return as_of_today(as_result(read_result_json(path), path), path)
