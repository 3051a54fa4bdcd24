"""Result files gathered from files and folders, with shards joined and copies dropped."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..common.digest import content_digest
from ..common.errors import BenchError
from ..common.files import label
from ..common.rows import Row, all_turns, is_scored
from ..common.sequences import group_by
from ..tracks import owner_of
from .board import grouped
from .corrected import as_of_today
from .document import Result, as_result, tasks_hash
from .reading import read_result_json
from .shards import merge_shards, run_identity

RESULTS_FOLDER = "results"


class Run(NamedTuple):
    """A run is one contender's part of one result."""

    name: str  # of its file
    result: Result
    provider: str
    rows: list[Row]
    tasks_hash: str  # computed afresh, so that edited tasks never rank beside the real ones
    task_hashes: dict[str, str]  # of each task's content, by its id

    @property
    def model(self) -> str:
        return str(self.result["models"].get(self.provider, self.provider))

    @property
    def settings(self) -> dict[str, Any]:
        return self.result["settings"].get(self.provider, {})

    @property
    def full_name(self) -> str:
        """The full name is the model with all its settings, which together are a contender."""
        return self.name_with(self.settings)

    def name_with(self, keys: Collection[str]) -> str:
        """Return the model's name, followed by its settings under these keys."""
        shown = [_setting(key, self.settings[key]) for key in sorted(keys) if key in self.settings]
        return f"{self.model} ({', '.join(shown)})" if shown else self.model

    @property
    def submitter(self) -> str:
        return self.result["submitter"] or "anonymous"

    def gap(self) -> str | None:
        """Return why the run cannot be ranked, or None if it can."""
        if shard := self.result["split"].get("shard"):
            return f"shard {shard[0]} of {shard[1]}, without all the others"
        if errors := sum(row["status"] == "ERROR" for row in self.rows):
            return f"provider errors in {errors} of {len(self.rows)} rows"
        if {row["taskId"] for row in self.rows} != self.task_hashes.keys():
            return "its rows do not match its tasks"
        if not any(map(is_scored, self.rows)):
            return "all its rows are void"
        return None


def _setting(key: str, value: Any) -> str:
    if isinstance(value, (dict, list)):
        return f"{key} {content_digest(value)[:6]}"
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return text if key == "label" else f"{key} {text}"


def contender_names(runs: Sequence[Run]) -> dict[str, str]:
    """Shorten each full name to the model, and the settings in which its runs differ."""
    differing = {}
    for model, group in group_by(runs, lambda run: run.model).items():
        keys = {key for run in group for key in run.settings}
        differing[model] = {key for key in keys if len({run.name_with([key]) for run in group}) > 1}
    return {run.full_name: run.name_with(differing[run.model]) for run in runs}


def result_paths(paths: Sequence[str]) -> list[str]:
    """Return each file, and the .json files under each folder, by default results/."""
    if not paths and not os.path.isdir(RESULTS_FOLDER):
        raise BenchError(f"there is no {RESULTS_FOLDER}/ folder here; name some result files")
    found = []
    for path in paths or [RESULTS_FOLDER]:
        inside = sorted(
            os.path.join(folder, name).replace(os.sep, "/")
            for folder, _, names in os.walk(path)
            for name in names
            if name.lower().endswith(".json") and not name.startswith(".")
        )
        if os.path.isdir(path) and not inside:
            raise BenchError(f"{label(path)} holds no .json file")
        found += inside or [path]
    return list(dict.fromkeys(found))


def _stage(stage: Mapping[str, Any], result: Result) -> str:
    """Return a hash that identifies one stage of a run that may have been extended."""
    fields = [stage.get(key) for key in ("generatedAt", "samples", "settings")]
    return content_digest([*fields, result["promptHash"], result["models"]])


def load_runs(paths: Sequence[str], keep_text: bool = False) -> list[Run]:
    """Return the distinct runs in some files and folders.

    Without `keep_text` a run has no tasks, replies or messages, so that many fit in memory.
    """
    distinct: dict[str, Run] = {}
    extended: set[str] = set()
    for path, result in _whole_results(paths):
        extended.update(_stage(stage, result) for stage in result.get("extends", ()))
        of_tasks = tasks_hash(result)
        task_hashes = {sys.intern(task["id"]): content_digest(task) for task in result["tasks"]}
        header = result.copy()
        if not keep_text:
            header["tasks"], header["rows"], header["board"] = [], [], []
        for provider, rows in grouped(result["rows"], "provider").items():
            run = Run(path, header, provider, rows, of_tasks, task_hashes)
            # A copy of a lucky run, or one merged again from its shards, is not a second run.
            identity = [run.submitter, run.full_name, of_tasks, result["mode"]]
            distinct.setdefault(content_digest([*identity, *map(content_digest, rows)]), run)
        if not keep_text:
            _drop_text(result["rows"])

    def was_extended(result: Result) -> bool:
        return _stage({**result, "samples": result["mode"]["samples"]}, result) in extended

    # The replies of a run that was extended are in the result that extends it.
    return [run for run in distinct.values() if not was_extended(run.result)]


def _whole_results(paths: Sequence[str]) -> Iterator[tuple[str, Result]]:
    """Yield one result at a time. Shards come last, and are joined where none is missing."""
    sharded: dict[str, dict[str, Result]] = {}
    for path in result_paths(paths):
        raw = read_result_json(path)
        if owner_of(raw):
            continue
        result = as_of_today(as_result(raw, path), path)
        if "shard" in result["split"]:
            sharded.setdefault(content_digest(run_identity(result)), {})[path] = result
        else:
            yield path, result
    for shards in sharded.values():
        numbers, totals = zip(*(result["split"]["shard"] for result in shards.values()))
        if len(set(numbers)) == totals[0]:
            yield " + ".join(shards), merge_shards(shards)
        else:
            yield from shards.items()


def _drop_text(rows: Sequence[Row]) -> None:
    for row in rows:
        row["failures"] = []
        # These recur in every file, and their copies would fill much of the memory.
        row["taskId"] = sys.intern(row["taskId"])
        row["family"] = sys.intern(row["family"])
        row["provider"] = sys.intern(row["provider"])
        for turn in all_turns(row):
            turn["reply"] = turn["reply"][:1]  # the totals need to know only whether it was empty
            turn["failures"] = []
            turn["stop"] = sys.intern(turn["stop"])
            turn.pop("toolCalls", None)
