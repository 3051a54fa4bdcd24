"""One self-contained HTML page of some runs.

The page builds itself from JSON, and puts every string in as text. Prompts, replies and drawings
are compressed by task and unpacked only when opened, which keeps a large run quick.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from typing import Any

from ..common.rows import Row
from ..common.writing import opens_with
from ..runner.episode import Episode
from ..tracks.base import Track
from .leaderboard import by_board, make_one_board, own_tables
from .runs import Run, contender_names
from .splits import track_of

_LISTED = ("taskId", "family", "sample", "status", "score", "tokens")

is_report = opens_with(rb"<!doctype html>.*<title>neurarch-bench report")


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), "page", name), encoding="utf-8") as file:
        return file.read()


def make_report(runs: Sequence[Run]) -> str:
    data = {"boards": [_board(group) for group in by_board(runs)]}
    script = _asset("widgets.js") + _asset("report.js")
    pieces = {
        "SCRIPT_HASH": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "STYLE": _asset("report.css"),
        "SCRIPT": script,
        "DATA": json.dumps(data).replace("<", "\\u003c"),  # so that nothing can end its element
    }
    # Split once, and not replaced in turn: the data may itself hold a placeholder.
    parts = _asset("report.html").split("%%")
    return "".join(pieces[part] if position % 2 else part for position, part in enumerate(parts))


def _board(runs: Sequence[Run]) -> dict[str, Any]:
    track = track_of(runs[0].result["split"])
    tasks = {raw["id"]: raw for run in runs for raw in run.result["tasks"]}
    rows_of: dict[str, list[tuple[Run, Row]]] = {task_id: [] for task_id in tasks}
    for run in runs:
        for row in run.rows:
            rows_of.get(row["taskId"], []).append((run, row))
    several = len({run.submitter for run in runs}) > 1
    names = contender_names(runs)
    systems: dict[str, int] = {}
    attempts = []
    details: list[str] = []
    for task_id, own in rows_of.items():
        task = track.from_json(tasks[task_id], f"{runs[0].name}, task {task_id}")
        *system, user = (message.content for message in track.messages(task))
        for position, (run, row) in enumerate(own):
            attempts.append(
                {
                    "contender": names[run.full_name] + f" ({run.submitter})" * several,
                    **{key: row.get(key) for key in _LISTED},
                    "categories": row["failureCategories"],
                    "detail": [len(details), position],
                }
            )
        detail = {
            "system": systems.setdefault("\n\n".join(system), len(systems)),
            "prompt": user,
            "attempts": [_attempt(track, task, run, row) for run, row in own],
        }
        details.append(base64.b64encode(zlib.compress(json.dumps(detail).encode())).decode())
    extras = {"attempts": attempts, "details": details, "systems": list(systems)}
    # A page gets published, so it names files and not where they were.
    board = make_one_board([run._replace(name=os.path.basename(run.name)) for run in runs])
    return board | extras | {"tables": [table._asdict() for table in own_tables(board)]}


def _attempt(track: Track[Any], task: Any, run: Run, row: Row) -> dict[str, Any]:
    episode, turns = Episode(track, task), []
    for turn in row["turns"]:
        grade = episode.step(turn["reply"], facts=turn.get("facts", {}))
        shown = {key: turn.get(key) for key in ("reply", "pass", "score", "failures")}
        turns.append(
            shown | {"toolCalls": turn.get("toolCalls", []), "svgs": track.draw(task, grade)}
        )
    why_unscored = row.get("error", row.get("void"))
    return {"run": os.path.basename(run.name), "error": why_unscored, "turns": turns}
