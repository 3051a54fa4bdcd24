"""One self-contained HTML page of some runs.

The page builds itself from JSON, and puts every string in as text. Only the rankings are read when
it opens. A board's attempts, and each task's transcripts, are unpacked when they are first shown.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from ..common.digest import digest
from ..common.rows import Row
from ..common.writing import opens_with
from ..tracks import TRACKS, load_track
from ..tracks.base import SHARED_FAILURE_KINDS, Json, Track
from .leaderboard import by_board, make_one_board, own_tables
from .runs import Run, contender_names
from .splits import track_of
from .transcripts import Transcripts

_SCRIPTS = ("widgets", "routes", "charts", "diagrams", "overview", "board", "task", "main")

is_report = opens_with(rb"<!doctype html>.*<title>neurarch-bench report")


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def make_report(runs: Sequence[Run], docs: str | None = None) -> str:
    """Return the page. `docs` is the address of the docs/ folder, if the page can link to it."""
    groups = by_board(runs)
    boards = [_board(group) for group in groups]
    taken = Counter((board["track"], board["slug"]) for board in boards)
    for board, group in zip(boards, groups):
        if taken[board["track"], board["slug"]] > 1:
            board["slug"] += f"-{digest([board['rubricVersion'], group[0].tasks_hash])[:8]}"
    data = {"docs": docs, "tracks": list(map(_track, TRACKS)), "boards": boards}
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    pieces = {
        "SCRIPT_HASH": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "STYLE": _asset("report.css"),
        "SCRIPT": script,
        "DATA": json.dumps(data).replace("<", "\\u003c"),  # so that nothing can end its element
    }
    # Split once, and not replaced in turn: the data may itself hold a placeholder.
    parts = _asset("report.html").split("%%")
    return "".join(pieces[part] if position % 2 else part for position, part in enumerate(parts))


def _packed(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _track(name: str) -> Json:
    about = load_track(name).about
    kinds = {**about.failure_kinds, **SHARED_FAILURE_KINDS}
    words = {"asks": about.asks, "graded": about.graded, "score": about.score}
    return {"name": name, **words, "page": about.page, "failureKinds": kinds}


def _kind(track: Track[Any], run: Run) -> str:
    """Tell a model from the built-in policies, which are there to give it a scale."""
    if run.model != run.provider or run.settings or run.provider not in track.policies():
        return "model"
    if run.provider == "reference":
        return "key"
    return "cheat" if track.may_decline(run.provider) else "baseline"


def _board(runs: Sequence[Run]) -> Json:
    track = track_of(runs[0].result["split"])
    # A page gets published, so it names files and not where they were.
    runs = [run._replace(name=os.path.basename(run.name)) for run in runs]
    board = make_one_board(runs)
    names = contender_names(runs)
    kinds = {names[run.full_name]: _kind(track, run) for run in runs}
    label = board["title"].partition(" track, ")[2]
    return {
        **{key: value for key, value in board.items() if key != "byRun"},
        "track": track.name,
        "label": label,
        "slug": "-".join(re.findall(r"[a-z0-9]+", label.lower())),
        "kinds": list(kinds.items()),
        "tables": [table._asdict() for table in own_tables(board)],
        **_attempts(track, runs, names),
    }


def _attempts(track: Track[Any], runs: Sequence[Run], names: dict[str, str]) -> Json:
    stored = {raw["id"]: raw for run in runs for raw in run.result["tasks"]}
    rows_of: dict[str, list[tuple[Run, Row]]] = {task_id: [] for task_id in stored}
    for run in runs:
        for row in run.rows:
            rows_of.get(row["taskId"], []).append((run, row))
    ranked = {id(run) for run in runs if run.gap() is None}
    systems: dict[str, int] = {}
    tasks: list[list[Any]] = []
    attempts = []
    details = []
    for task_id, task_rows in rows_of.items():
        task = track.from_json(stored[task_id], f"{runs[0].name}, task {task_id}")
        *system, user = (message.content for message in track.messages(task))
        transcripts = Transcripts(track, task)
        for run, row in task_rows:
            transcripts.add(row, run.name, run.submitter)
            attempts.append([len(tasks), names[run.full_name], *_listed(row), id(run) in ranked])
        detail = {"system": systems.setdefault("\n\n".join(system), len(systems)), "prompt": user}
        details.append(_packed(detail | transcripts.to_json()))
        tasks.append([task.id, task.family, task.level])
    failures = [" ".join(row["failures"]) for task_rows in rows_of.values() for _, row in task_rows]
    index = {"tasks": tasks, "attempts": attempts, "systems": list(systems)}
    return {"index": _packed(index), "failureTexts": _packed(failures), "details": details}


def _listed(row: Row) -> list[Any]:
    return [row["sample"], row["status"], row["score"], row["tokens"], row["failureCategories"]]
