"""Checking that a result file follows from its own stored replies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..common.differences import Reproduction, differences
from ..common.digest import digest
from ..common.errors import BenchError, TasksUnavailable
from ..common.rows import Row, all_turns, is_scored, is_uncounted, row_key
from ..common.sequences import Mapped, group_by
from ..common.text import clip
from ..runner.episode import Mode
from ..runner.keyless import replay
from ..runner.progress import Progress
from ..runner.slow import run_all
from ..tracks.base import Track
from .board import make_board
from .corrected import reason_to_correct
from .document import Result, only_resaved, read_tasks, stored_task, tasks_hash
from .splits import prompt_digests, split_from_json, take_shard, track_of

_ENGLISH = ("failures", "error", "void")  # any release may reword these
_MOST_OVERSIZE = 100  # a split over this many times the size of the stored tasks is not generated
_NOT_RETRAINED = (
    "scores were recomputed from the stored losses, and no more; --retrain checks those"
)


def reproduce(result: Result, place: str, retrain: bool = False) -> Reproduction:
    """Grade a result's replies again, and return how it differs from what is stored."""
    track = track_of(result["split"])
    found = Reproduction([], [], [])
    tasks, as_stored = _check_tasks(track, result, place, found)
    found.differences.extend(_coverage(result))
    prompts, rows = _check_rows(track, result, tasks, found)
    _check_hashes(result, prompts, as_stored, found)
    if track.slow and not retrain:
        found.notes.append(_NOT_RETRAINED)
    elif track.slow and not found.differences:
        found.differences.extend(_measure_again(track, rows, {task.id: task for task in tasks}))
        found.notes.append("every design was trained again")
    stored = {entry["provider"]: entry for entry in result["board"]}
    derived = {entry["provider"]: entry for entry in make_board(track, rows)}
    if len(stored) < len(result["board"]):
        found.differences.append("board: a contender is listed twice")
    if result["rubricVersion"] < track.rubric_version:
        for name in _partly_counted(rows):
            if stored.get(name, {}).get("tokensPerSolve") and name in derived:
                stored[name] = stored[name] | {"tokensPerSolve": None}
                correction = f"board {clip(name)}: tokensPerSolve left out uncounted replies"
                found.corrected.append(correction)
    found.differences.extend(differences(stored, derived, "board"))
    return found


def _partly_counted(rows: list[Row]) -> set[str]:
    return {r["provider"] for r in rows if is_scored(r) and any(map(is_uncounted, r["turns"]))}


def _check_tasks(
    track: Track[Any], result: Result, place: str, found: Reproduction
) -> tuple[Sequence[Any], bool]:
    """Return the tasks to grade against, and whether they could not be generated afresh."""
    try:
        fresh = _made_again(track, result, found.differences)
    except TasksUnavailable as reason:
        found.notes.append(f"its tasks are taken as stored: {reason}")
        return read_tasks(result, place), True
    except BenchError as error:
        found.differences.append(f"split: {error}")
        fresh = []
    if found.differences:
        return read_tasks(result, place), False
    return fresh, False


def _check_hashes(result: Result, prompts: list[str], as_stored: bool, found: Reproduction) -> None:
    derived: dict[str, Any] = {
        "promptHash": digest(prompts),
        "promptHashes": prompts,
        "tasksHash": tasks_hash(result),
    }
    if as_stored and derived["promptHash"] != result["promptHash"] and only_resaved(result):
        found.notes.append("its keys were reordered, so its prompts cannot be hashed again")
        derived = {"promptHash": digest(result["promptHashes"])} if "promptHashes" in result else {}
    for key, value in derived.items():
        found.differences.extend(differences(result.get(key, value), value, key))


def _check_rows(
    track: Track[Any], result: Result, tasks: Sequence[Any], found: Reproduction
) -> tuple[list[str], list[Row]]:
    """Return each prompt's hash, and the rows that the stored totals should follow from.

    It takes one task at a time, so that no more than one is ever in memory.
    """
    stored = result["rows"]
    positions_of = group_by(range(len(stored)), lambda position: stored[position]["taskId"])
    prompts = []
    rows = {}
    for task in tasks:
        prompts += prompt_digests(track, [task])
        for position in positions_of.pop(task.id, ()):
            rows[position] = _check_row(track, result, task, stored[position], found)
    return prompts, [rows[position] for position in sorted(rows)]


def _check_row(track: Track[Any], result: Result, task: Any, row: Row, found: Reproduction) -> Row:
    today = replay(track, task, Mode.from_json(result["mode"]), row)
    name = _row_name(*row_key(row))
    is_policy = result["models"].get(row["provider"]) == row["provider"]
    if today["status"] == "VOID" and not (is_policy or track.why_void(task)):
        found.differences.append(f"{name}: is void, but only a built-in policy may decline")
    if today["status"] == "ERROR" and is_scored(row):
        found.differences.append(f"{name}: cannot be graded again: {today['error']}")
    changes = list(differences(_verdicts(row), _verdicts(today), f"{name}:"))
    if not changes:
        return row
    if reason := reason_to_correct(track, result["rubricVersion"], task, row):
        found.corrected.append(f"{name}: was {_outcome(row)}, is {_outcome(today)}: {reason}")
        return row
    found.differences.extend(changes)
    return today


def _measure_again(track: Track[Any], rows: list[Row], tasks: dict[str, Any]) -> list[str]:
    def check(row: Row) -> list[str]:
        task = tasks[row["taskId"]]
        name = _row_name(*row_key(row))
        return [
            f"{name}: {difference}"
            for turn in all_turns(row)
            for difference in track.measure_again(task, turn["reply"], turn.get("facts", {}))
        ]

    track.require_extras()
    jobs = [partial(check, row) for row in rows]
    by_row = run_all(jobs, Progress(len(jobs), graded=False), lambda _: "DONE")
    return [difference for row_differences in by_row for difference in row_differences]


def _verdicts(row: Row) -> dict[str, Any]:
    """Return the row without its English."""

    def codes(record: Any) -> dict[str, Any]:
        return {key: value for key, value in record.items() if key not in _ENGLISH}

    kept = codes(row)
    for arm in ("turns", "control"):
        if arm in kept:
            kept[arm] = [codes(turn) for turn in kept[arm]]
    return kept


def _outcome(row: Row) -> str:
    return row["status"] if row["score"] is None else f"{row['status']} ({row['score']})"


def _made_again(track: Track[Any], result: Result, found: list[str]) -> Sequence[Any]:
    """Return the split's tasks in the stored order. How the stored ones differ goes to `found`."""
    split = result["split"]
    stored = result["tasks"]
    if "tasksFile" in split:
        raise TasksUnavailable("it was run on a task file")
    fresh = take_shard(track.select(split_from_json(split)), split.get("shard"))
    if len(fresh) != len(stored):  # the count comes first, since a wrong one could be millions
        found.append(f"tasks: {len(stored)} are stored, which is not the size of the split")
        if len(fresh) > _MOST_OVERSIZE * (len(stored) + 1):
            return []
    if not track.makes_tasks_quickly:
        fresh = list(fresh)
    stored_ids = [task["id"] for task in stored]
    stored_at = {task_id: position for position, task_id in enumerate(stored_ids)}
    fresh_at = {}
    for position, task in enumerate(fresh):
        fresh_at[task.id] = position
        counterpart = {task.id: stored[stored_at[task.id]]} if task.id in stored_at else {}
        found += differences(counterpart, {task.id: stored_task(track, task)}, "tasks")
    strays = dict.fromkeys(task_id for task_id in stored_ids if task_id not in fresh_at)
    found += differences(strays, {}, "tasks")
    return Mapped(lambda task_id: fresh[fresh_at[task_id]], stored_ids)


def _row_name(provider: str, task_id: str, sample: int) -> str:
    name = f"row {clip(provider)} {clip(task_id)}"
    return f"{name} #{sample}" if sample else name


def _coverage(result: Result) -> Iterator[str]:
    """Yield a fault unless each contender has each task's samples once, and no other row."""
    seen = Counter(row_key(row) for row in result["rows"])
    per_task = Counter(key[:2] for key in seen)
    task_ids = [task["id"] for task in result["tasks"]]
    expected = dict.fromkeys(
        (provider, task_id, sample)
        for provider in result["models"]
        for task_id in task_ids
        for sample in range(result["mode"]["samples"] or max(1, per_task[provider, task_id]))
    )
    for key in {**expected, **seen}:
        name = _row_name(*key)
        if key not in expected:
            yield f"{name}: is not part of this run's contenders, tasks and samples"
        elif seen[key] == 0:
            yield f"{name}: is missing"
        elif seen[key] > 1:
            yield f"{name}: appears {seen[key]} times"
