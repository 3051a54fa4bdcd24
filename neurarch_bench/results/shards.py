"""Joining the shards of a run into the result that one process would have written."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from ..common.digest import digest
from ..common.errors import BenchError, TasksUnavailable
from ..common.files import label
from ..common.text import join
from ..tracks.base import Json, Track
from .board import grouped, make_board
from .document import Result, only_resaved, read_tasks, stored_task, tasks_hash
from .splits import edition_in, prompt_digests, track_of

_SHARED = ("split", "submitter", "rubricVersion", "generatorVersion", "mode", "models", "settings")


def run_identity(result: Result) -> dict[str, object]:
    """Return what the shards of one run have in common."""
    split = {**result["split"], "shard": result["split"].get("shard", [0, 0])[1]}
    return {key: split if key == "split" else result.get(key) for key in _SHARED}


def merge_shards(shards: Mapping[str, Result]) -> Result:
    """Join all the shards of a run. `shards` maps each file's path to its result."""
    first_path, first = next(iter(shards.items()))
    by_number: dict[int, Result] = {}
    for path, shard in shards.items():
        if "shard" not in shard["split"]:
            raise BenchError(f"{label(path)} is not a shard: it was run without --shard")
        ours, theirs = run_identity(shard), run_identity(first)
        editions = edition_in(first["split"]), edition_in(shard["split"])
        if editions[0] != editions[1]:
            raise BenchError(
                f"{label(first_path)} is of edition {editions[0]} and {label(path)} of edition "
                f"{editions[1]}; run every shard with --edition={min(editions)}"
            )
        if keys := [key for key in _SHARED if ours[key] != theirs[key]]:
            raise BenchError(f"{label(path)} and {label(first_path)} differ in {join(keys)}")
        number, total = shard["split"]["shard"]
        if by_number.setdefault(number, shard) is not shard:
            raise BenchError(f"{label(path)} is a second file for shard {number}/{total}")
    wanted = range(1, min(total, len(by_number) + 10) + 1)
    if missing := [str(number) for number in wanted if number not in by_number]:
        raise BenchError(f"of {total} shards, no file is given for {join(missing, limit=8)}")

    ordered = [by_number[number] for number in wanted]
    tasks = _interleave(shard["tasks"] for shard in ordered)
    task_order = {task["id"]: index for index, task in enumerate(tasks)}
    provider_order = {name: index for index, name in enumerate(grouped(first["rows"], "provider"))}
    rows = sorted(
        (row for shard in ordered for row in shard["rows"]),
        key=lambda r: (provider_order.get(r["provider"], -1), task_order.get(r["taskId"], -1)),
    )
    track = track_of(first["split"])
    prompts = {
        shard["split"]["shard"][0]: _prompts(track, shard, path) for path, shard in shards.items()
    }
    merged = first.copy()
    merged.pop("promptHashes", None)
    merged["generatedAt"] = max(shard["generatedAt"] for shard in ordered)
    if "extends" in first:
        stages = zip(*(shard.get("extends", ()) for shard in ordered))
        merged["extends"] = list(map(_joined_stage, stages))
    merged["split"] = {key: value for key, value in first["split"].items() if key != "shard"}
    merged["promptHash"] = digest(_interleave(prompts[number] for number in wanted))
    merged["board"] = make_board(track, rows)
    merged["rows"] = rows
    merged["tasks"] = tasks
    merged["tasksHash"] = tasks_hash(merged)
    return merged


def _joined_stage(parts: Sequence[Json]) -> Json:
    turns = {key: sum(part[key] for part in parts) for key in ("turnsKept", "turnsDropped")}
    return parts[0] | turns | {"generatedAt": max(part["generatedAt"] for part in parts)}


def _interleave(parts: Iterable[Sequence[Any]]) -> list[Any]:
    return [item for turn in zip_longest(*parts) for item in turn if item]


def _prompts(track: Track[Any], shard: Result, path: str) -> list[str]:
    """Return the hash of each prompt that the shard's contenders were shown."""
    as_stored = prompt_digests(track, read_tasks(shard, label(path)))
    if digest(as_stored) == shard["promptHash"]:
        return as_stored
    if not only_resaved(shard):
        raise BenchError(f"{label(path)}: its tasks do not give its promptHash; were they edited?")
    if digest(shard.get("promptHashes")) == shard["promptHash"]:
        return shard["promptHashes"]
    # A shard of the first release, whose keys were sorted. Its tasks may still be at hand.
    if "tasksFile" not in shard["split"]:
        with suppress(TasksUnavailable):
            fresh = [track.find(task["id"]) for task in shard["tasks"]]
            if [stored_task(track, task) for task in fresh] != list(shard["tasks"]):
                raise BenchError(f"{label(path)}: its tasks are not those of their ids")
            return prompt_digests(track, fresh)
    return as_stored
