"""Checking that a result file follows from its own stored replies."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..common.errors import BenchError, NotAtHand
from ..common.text import clip, quote
from ..runner.episode import Mode, Row
from ..runner.keyless import replay
from ..tracks.base import Track
from .board import make_board
from .document import Result, stored_task
from .splits import REORDERED, prompt_hash, split_from_json, take_shard, track_of


class Reproduction(NamedTuple):
    differences: list[str]
    notes: list[str]  # what could not be checked, and why


def reproduce(result: Result, place: str) -> Reproduction:
    track = track_of(result["split"])
    tasks = [track.from_json(raw, f"{place}, tasks[{i}]") for i, raw in enumerate(result["tasks"])]
    found = Reproduction([], [])
    try:
        fresh = _made_again(track, result, found.differences)
    except NotAtHand as reason:
        found.notes.append(f"its tasks are taken as stored: {reason}")
    except BenchError as error:
        found.differences.append(f"split: {error}")
    else:
        if not found.differences:  # a prompt shows keys in their order, which a re-save may change
            tasks = [fresh[task.id] for task in tasks]
    if (old := result["rubricVersion"]) != track.rubric_version:
        found.notes.append(f"graded under rubric {old}, and re-graded under {track.rubric_version}")
    elif result["promptHash"] != (now := prompt_hash(track, tasks)):
        (difference,) = differences(result["promptHash"], now, "promptHash")
        found.differences.append(difference + f"; {REORDERED}" * bool(found.notes))

    by_id = {task.id: task for task in tasks}
    found.differences.extend(_coverage(result))
    mode, rows = Mode.from_json(result["mode"]), []
    for row in result["rows"]:
        if row["taskId"] in by_id:
            rows.append(replay(track, by_id[row["taskId"]], mode, row))
            found.differences.extend(differences(row, rows[-1], _row_name(row) + ":"))
    stored, derived = (
        {e["provider"]: e for e in b} for b in (result["board"], make_board(track, rows))
    )
    if len(stored) < len(result["board"]):
        found.differences.append("board: a contender is listed twice")
    found.differences.extend(differences(stored, derived, "board"))
    return found


def _made_again(track: Track[Any], result: Result, found: list[str]) -> dict[str, Any]:
    """The split's tasks by id. How the stored ones differ from them is added to `found`."""
    split, stored = result["split"], result["tasks"]
    if "tasksFile" in split:
        raise NotAtHand("it was run on a task file")
    if result["generatorVersion"] != track.generator_version:
        raise NotAtHand(f"they are from generator version {result['generatorVersion']}")
    selected = track.select(split_from_json(split))
    # The count first: a wrong one could be millions.
    if len(take_shard(range(len(selected)), split.get("shard"))) != len(stored):
        found.append(f"tasks: {len(stored)} are stored, which is not the size of the split")
        if len(selected) > 100 * (len(stored) + 1):
            return {}
    fresh = {task.id: task for task in take_shard(selected, split.get("shard"))}
    expected = {task_id: stored_task(track, task) for task_id, task in fresh.items()}
    found += differences({task["id"]: task for task in stored}, expected, "tasks")
    return fresh


def _row_name(row: Row) -> str:
    return f"row {clip(row['provider'])} {clip(row['taskId'])}" + (
        f" #{row['sample']}" * bool(row["sample"])
    )


def _coverage(result: Result) -> Iterator[str]:
    """Every contender has each task's samples, once each, and there is no other row."""
    seen = Counter((row["provider"], row["taskId"], row["sample"]) for row in result["rows"])
    per_task = Counter(key[:2] for key in seen)
    expected = dict.fromkeys(
        (provider, task["id"], sample)
        for provider in result["models"]
        for task in result["tasks"]
        for sample in range(result["mode"]["samples"] or max(1, per_task[provider, task["id"]]))
    )
    for key in {**expected, **seen}:
        name = _row_name(dict(zip(("provider", "taskId", "sample"), key)))
        if key not in expected:
            yield f"{name}: is not part of this run's contenders, tasks and samples"
        elif seen[key] != 1:
            yield f"{name}: {f'appears {seen[key]} times' if seen[key] else 'is missing'}"


def differences(stored: Any, derived: Any, place: str) -> Iterator[str]:
    """Each field in which two JSON values differ."""
    if stored == derived:
        return
    if isinstance(stored, dict) and isinstance(derived, dict):
        for key in {**derived, **stored}:
            inner = f"{place}{' ' if place.endswith(':') else '.'}{clip(key, 160)}"
            if key not in stored:
                yield f"{inner} is missing"
            elif key not in derived:
                yield f"{inner} is stored but does not follow from the run"
            else:
                yield from differences(stored[key], derived[key], inner)
    elif isinstance(stored, list) and isinstance(derived, list) and len(stored) == len(derived):
        for index, pair in enumerate(zip(stored, derived)):
            yield from differences(*pair, f"{place}[{index}]")
    else:
        shown = [quote(v) if isinstance(v, str) else clip(json.dumps(v)) for v in (stored, derived)]
        yield f"{place} is {shown[0]} but recomputes to {shown[1]}"
