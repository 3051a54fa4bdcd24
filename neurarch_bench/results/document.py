"""Making, writing and reading a result file."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ..common.errors import BenchError
from ..common.files import label, read_json, write_atomically
from ..common.version import VERSION
from ..runner.episode import Mode, Row
from ..tracks.base import Track
from .board import make_board
from .schema import FORMAT_VERSION, SCHEMA, first_violation
from .splits import prompt_hash

Result = dict[str, Any]


def conditions(
    track: Track[Any], split: dict[str, Any], tasks: Sequence[Any], mode: Mode
) -> dict[str, Any]:
    """What must be the same for two runs to be one experiment."""
    return {
        "split": split,
        "rubricVersion": track.rubric_version,
        "generatorVersion": track.generator_version,
        "promptHash": prompt_hash(track, tasks),
        "mode": mode.to_json(),
    }


def make_result(
    track: Track[Any],
    header: dict[str, Any],
    rows: list[Row],
    tasks: Sequence[Any],
    submitter: str | None,
) -> Result:
    """`header` is the conditions, with each contender's `models` and `settings`."""
    return {
        "formatVersion": FORMAT_VERSION,
        "harnessVersion": VERSION,
        "generatedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "submitter": submitter,
        **header,
        "board": make_board(track, rows),
        "rows": rows,
        "tasks": [stored_task(track, task) for task in tasks],
    }


def stored_task(track: Track[Any], task: Any) -> dict[str, Any]:
    """Without the answer, which grading does not need and a published file should not spread."""
    return {key: value for key, value in track.to_json(task).items() if key != "reference"}


def json_lines(document: dict[str, Any]) -> Iterator[str]:
    """JSON with one entry of each top-level list on a line, which suits both diffs and size."""
    for position, (key, value) in enumerate(document.items()):
        yield f"{',' if position else '{'}\n {json.dumps(key)}: "
        if isinstance(value, list) and value:
            yield from (
                f"{',' if i else '['}\n  {json.dumps(item)}" for i, item in enumerate(value)
            )
            yield "\n ]"
        else:
            yield json.dumps(value)
    yield "\n}\n"


def write_result(path: str, result: Result) -> None:
    write_atomically(path, json_lines(result))


def is_loop(raw: Any) -> bool:
    """Whether `learn` wrote it. Such a file has no rows."""
    return isinstance(raw, dict) and "loopVersion" in raw


def read_result(path: str) -> Result:
    return as_result(read_json(path), path)


def as_result(result: Any, path: str) -> Result:
    version = result.get("formatVersion") if isinstance(result, dict) else None
    if version is None:
        raise BenchError(f"{label(path)} is not a result file: it has no formatVersion")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BenchError(f"{label(path)} has format version {version}; upgrade neurarch-bench")
    if (violation := first_violation(result, SCHEMA, "")) is not None:
        raise BenchError(f"{label(path)}: {violation}")
    return dict(result)


def require_sound_rows(result: Result, path: str) -> Result:
    """For those that trust the rows. `reproduce` instead reports these as differences."""
    for index, row in enumerate(result["rows"]):
        has_control = "control" in row or not result["mode"]["control"]
        if row["status"] != "ERROR" and not (
            row["score"] is not None and row["turns"] and has_control
        ):
            raise BenchError(
                f"{label(path)}: rows[{index}] is scored, but lacks its score or replies"
            )
    return result
