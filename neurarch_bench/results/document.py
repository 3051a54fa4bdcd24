"""Making, writing and reading a result file."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, cast

from ..common.digest import content_digest, digest
from ..common.editions import FIRST, NEWEST
from ..common.errors import BenchError
from ..common.files import label
from ..common.rows import Row, is_scored
from ..common.sequences import Mapped
from ..common.text import to_json
from ..common.version import VERSION
from ..runner.episode import Mode
from ..tracks.base import Json, Track
from .board import make_board
from .reading import kept_as_text
from .schema import FORMAT_VERSION, SCHEMA, first_violation
from .splits import edition_in, prompt_digests, track_of

# The first edition was graded under rubric 1 and stored no hash of its tasks.
_FIRST_RUBRIC = 1


class Header(TypedDict):
    """A header holds what two runs must share to be one experiment. A journal begins with it."""

    split: Json  # as `split_to_json` writes it
    rubricVersion: int  # rises when a reply could be graded differently
    generatorVersion: int  # the edition, under the name that the first release gave it
    promptHash: str  # of every word that a contender is first shown
    mode: Json  # as `Mode.to_json` writes it
    models: dict[str, str]  # by contender
    settings: dict[str, Json]  # of each contender's requests


class _Result(Header):
    formatVersion: int
    harnessVersion: str
    generatedAt: str
    submitter: str | None
    board: list[Json]  # each contender's totals
    rows: list[Row]
    tasks: Sequence[Json]  # without their references


class Result(_Result, total=False):
    """A result is one file. Its optional hashes let it be checked after its keys are sorted."""

    conditions: str  # how replies that came through `grade` were obtained
    prices: dict[str, dict[str, float]]  # by contender, for a million tokens
    extends: list[Json]  # the earlier stages of a run that was extended
    tasksHash: str  # see `tasks_hash`
    promptHashes: list[str]  # in a shard: each task's part of the whole run's promptHash


def make_header(
    track: Track[Any],
    split: Json,
    tasks: Sequence[Any],
    mode: Mode,
    models: dict[str, str],
    settings: dict[str, Json],
) -> Header:
    return {
        "split": split,
        "rubricVersion": track.rubric_version,
        "generatorVersion": edition_in(split),
        "promptHash": digest(prompt_digests(track, tasks)),
        "mode": mode.to_json(),
        "models": models,
        "settings": settings,
    }


def make_result(
    track: Track[Any], header: Header, rows: list[Row], tasks: Sequence[Any], submitter: str | None
) -> Result:
    required: _Result = {
        "formatVersion": FORMAT_VERSION,
        "harnessVersion": VERSION,
        "generatedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "submitter": submitter,
        **header,
        "board": make_board(track, rows),
        "rows": rows,
        "tasks": kept_as_text(stored_task(track, task) for task in tasks),
    }
    result = cast(Result, required)
    result["tasksHash"] = tasks_hash(result)
    if "shard" in header["split"]:
        result["promptHashes"] = prompt_digests(track, tasks)
    return result


def stored_task(track: Track[Any], task: Any) -> Json:
    """Leave out the answer, which grading does not need and a published file should not spread."""
    return {key: value for key, value in track.to_json(task).items() if key != "reference"}


def read_tasks(result: Result, place: str) -> Sequence[Any]:
    """Return the stored tasks. Each is read when it is asked for, and may raise BenchError then."""
    track = track_of(result["split"])
    stored = result["tasks"]

    def read(index: int) -> Any:
        return track.from_json(stored[index], f"{place}, tasks[{index}]")

    return Mapped(read, range(len(stored)))


def tasks_hash(result: Result) -> str:
    """Tie the tasks to their prompt hash in a way that the order of keys does not change.

    A prompt shows parameters in their stored order, so sorted tasks no longer give its hash.
    """
    return digest([result["promptHash"], *map(content_digest, result["tasks"])])


def only_resaved(result: Result) -> bool:
    """Say whether tasks that no longer give their prompt hash were re-saved, and not edited."""
    if "tasksHash" in result:
        return result["tasksHash"] == tasks_hash(result)
    return result["rubricVersion"] == _FIRST_RUBRIC and list(result) == sorted(result)


def json_lines(document: Mapping[str, Any]) -> Iterator[str]:
    """Yield JSON with one entry of each top-level list on a line, which suits diffs and size."""
    for position, (key, value) in enumerate(document.items()):
        yield f"{',' if position else '{'}\n {to_json(key)}: "
        if isinstance(value, (list, Mapped)) and value:
            yield from (f"{',' if i else '['}\n  {to_json(item)}" for i, item in enumerate(value))
            yield "\n ]"
        else:
            yield to_json([] if isinstance(value, Mapped) else value)
    yield "\n}\n"


def as_result(raw: Any, path: str) -> Result:
    """Return parsed JSON as a result, once its schema and its versions are checked."""
    version = raw.get("formatVersion") if isinstance(raw, dict) else None
    if version is None:
        raise BenchError(f"{label(path)} is not a result file: it has no formatVersion")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BenchError(f"{label(path)} has format version {version}; upgrade neurarch-bench")
    violation = first_violation(raw, SCHEMA, "")
    if violation is not None:
        raise BenchError(f"{label(path)}: {violation}")
    result = cast(Result, raw)
    version = _unknown_version(result)
    if version is not None:
        raise BenchError(
            f"{label(path)} has {version}, which no release up to {VERSION} has written; "
            "if a later one did, upgrade neurarch-bench"
        )
    return result


def _unknown_version(result: Result) -> str | None:
    edition = edition_in(result["split"])
    rubric = result["rubricVersion"]
    track = track_of(result["split"])
    if edition > NEWEST:
        return f"edition {edition}"
    if result["generatorVersion"] != edition:
        return f"generator version {result['generatorVersion']} in edition {edition}"
    if not _FIRST_RUBRIC <= rubric <= track.rubric_version:
        return f"rubric version {rubric}"
    if edition > FIRST and rubric == _FIRST_RUBRIC < track.rubric_version:
        return f"rubric version {rubric} in edition {edition}"
    return None


def require_sound_rows(result: Result, path: str) -> Result:
    """Refuse a scored row that lacks its score or replies.

    This is for readers that trust the rows. `reproduce` instead reports these as differences.
    """
    for index, row in enumerate(result["rows"]):
        has_control = "control" in row or not result["mode"]["control"]
        if is_scored(row) and not (row["score"] is not None and row["turns"] and has_control):
            raise BenchError(
                f"{label(path)}: rows[{index}] is scored, but lacks its score or replies"
            )
    return result
