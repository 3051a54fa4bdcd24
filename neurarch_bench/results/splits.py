"""A split as a result file records it: enough to select the same tasks again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..common.digest import digest
from ..common.editions import FIRST, edition_of
from ..common.text import plural
from ..tracks import OPTIONS, load_track
from ..tracks.base import FULL_PROMPT, Split, Track

Shard = tuple[int, int]  # the I-th of N, from 1


def split_to_json(split: Split, shard: Shard | None = None) -> dict[str, Any]:
    """Return only what was set. A task file keeps just its name: the result has its tasks."""
    raw = {
        "track": split.track,
        "edition": split.edition > FIRST and split.edition,  # the first release wrote none
        "generate": split.generate,
        "seed": split.seed if split.generate else None,
        "tiers": sorted(split.tiers),
        "families": sorted(split.families),
        "levels": sorted(split.levels),
        "only": list(split.only),
        "tasksFile": split.tasks_file and re.split(r"[\\/]", split.tasks_file)[-1],
        "prompt": split.prompt != FULL_PROMPT and split.prompt,
        **dict(split.options),
        "shard": shard and list(shard),
    }
    return {key: value for key, value in raw.items() if value}


def with_edition_of(tasks: Sequence[Any], split: Split) -> Split:
    """Return the split in the edition that its task file turned out to be in."""
    return split._replace(edition=edition_of(tasks[0].id)) if split.tasks_file else split


def split_from_json(raw: dict[str, Any]) -> Split:
    return Split(
        track=raw["track"],
        generate=raw.get("generate"),
        seed=raw.get("seed", "0"),
        tiers=tuple(raw.get("tiers", ())),
        families=tuple(raw.get("families", ())),
        levels=tuple(raw.get("levels", ())),
        only=tuple(raw.get("only", ())),
        tasks_file=raw.get("tasksFile"),
        prompt=raw.get("prompt", FULL_PROMPT),
        edition=edition_in(raw),
        options=tuple((name, raw[name]) for name in OPTIONS if name in raw),
    )


def edition_in(raw: dict[str, Any]) -> int:
    """Return the edition of a recorded split."""
    edition: int = raw.get("edition", FIRST)
    return edition


def track_of(raw: dict[str, Any]) -> Track[Any]:
    """Return the track of a recorded split, with its prompt."""
    return load_track(raw["track"], raw.get("prompt", FULL_PROMPT))


def take_shard(tasks: Sequence[Any], shard: Sequence[int] | None) -> Sequence[Any]:
    """Return every N-th task from the I-th, or all the tasks if there is no shard."""
    return tasks[shard[0] - 1 :: shard[1]] if shard else tasks


def describe_split(raw: dict[str, Any]) -> str:
    """Describe a recorded split in one line."""
    if "generate" in raw:
        parts = [f"{raw['generate']:,} generated, seed {raw['seed']}"]
    else:
        parts = [raw.get("tasksFile", "chosen by id" if "only" in raw else "curated")]
    for key in ("tiers", "families", "levels"):
        if key in raw:
            parts.append(f"{key} {'+'.join(map(str, raw[key]))}")
    if "only" in raw:
        parts.append(f"only {plural(len(raw['only']), 'task')}")
    if "prompt" in raw:
        parts.append(f"{raw['prompt']} prompt")
    for name, option in OPTIONS.items():
        if name in raw:
            parts.append(f"{plural(raw[name], option.unit)} each")
    if "shard" in raw:
        parts.append("shard {}/{}".format(*raw["shard"]))
    if "edition" in raw or "tasksFile" not in raw:  # a file's tasks say their own
        parts.insert(0, f"edition {edition_in(raw)}")
    return f"{raw['track']} track, {', '.join(parts)}"


def prompt_digests(track: Track[Any], tasks: Iterable[Any]) -> list[str]:
    """Return a hash for each task, of every word that a contender is first shown."""
    return [digest([task.id, track.messages(task)]) for task in tasks]
