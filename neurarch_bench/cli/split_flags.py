"""The flags that choose tasks, the same in every command."""

from __future__ import annotations

from typing import Any

from ..common.errors import BenchError
from ..results.schema import MAX_TASKS
from ..tracks import TRACKS, load_track
from ..tracks.base import Split, Track
from .parser import Args, Parser, names, whole

_LONGEST_SEED = 100


def add_split_flags(parser: Parser) -> None:
    add = parser.add_argument_group("tasks (the curated ones, unless told otherwise)").add_argument
    several: dict[str, Any] = {"type": names, "action": "extend", "default": []}
    add("--track", default=TRACKS[0], help=f"one of: {', '.join(TRACKS)}")
    add("--generate", type=whole(1, MAX_TASKS), metavar="N", help="N fresh tasks")
    add("--per-family", type=whole(1, 100_000), metavar="N", help="N fresh tasks of each family")
    add("--seed", metavar="S", help="any integer or text (default 0)")
    add("--tier", **several, metavar="T,...", help="generate from these tiers (default all)")
    add("--families", **several, metavar="F,...", help="generate from these families")
    add("--only", **several, metavar="ID,...", help="just these task ids")
    add("--tasks", metavar="FILE", help="tasks from a JSON file")
    add("--curated", action="store_true", help="the curated tasks")


def read_split(args: Args, per_family: int | None = None) -> tuple[Track[Any], Split]:
    """`per_family` is the command's default, where it has one other than the curated tasks."""
    track = load_track(args.track)
    sources = _given(args, "generate", "per_family", "tasks", "curated")
    if len(sources) > 1:
        raise BenchError(f"{sources[0]} and {sources[1]} each choose the tasks; give only one")
    seed = "0" if args.seed is None else args.seed
    if not 0 < len(seed) <= _LONGEST_SEED:
        raise BenchError(f"--seed must be 1 to {_LONGEST_SEED} characters long")
    split = Split(
        track=track.name,
        generate=args.generate,
        seed=seed,
        tiers=tuple(dict.fromkeys(tier.lower() for tier in args.tier)),
        families=tuple(dict.fromkeys(args.families)),
        only=tuple(dict.fromkeys(args.only)),
        tasks_file=args.tasks,
    )
    if per_family := args.per_family or (per_family if not sources and not args.only else None):
        split = split._replace(generate=per_family * len(track.families(split)))
    if split.generate is None and (idle := _given(args, "seed", "tier", "families")):
        raise BenchError(f"{idle[0]} applies to generated tasks; add --generate=N")
    return track, split


def _given(args: Args, *attributes: str) -> list[str]:
    given = (name for name in attributes if getattr(args, name) not in (None, False, []))
    return [f"--{name.replace('_', '-')}" for name in given]
