"""The flags that choose tasks, the same in every command."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ..common.errors import BenchError
from ..common.files import label, read_text
from ..common.seeds import SEED_VARIABLE, name_seed, set_default, unlock
from ..common.text import quote
from ..results.schema import MAX_TASKS
from ..tracks import TRACKS, load_track
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT, MAX_GRAPHS, Split, Track
from .parser import Args, Parser, names, note, whole


def add_split_flags(parser: Parser) -> None:
    add = parser.add_argument_group("tasks (the curated ones, unless told otherwise)").add_argument
    several: dict[str, Any] = {"type": names, "action": "extend", "default": []}
    add("--track", type=str.lower, default=TRACKS[0], help=f"one of: {', '.join(TRACKS)}")
    add("--generate", type=whole(1, MAX_TASKS), metavar="N", help="N fresh tasks")
    add("--per-family", type=whole(1, 100_000), metavar="N", help="N fresh tasks of each family")
    add("--seed", metavar="S", help="any integer or text (default 0)")
    add("--tier", **several, metavar="T,...", help="only these tiers, or a track's sets")
    add("--families", **several, metavar="F,...", help="only these families")
    levels = {**several, "type": _levels}
    add("--level", **levels, metavar="L,...", help="1 to 5; alone, it implies --tier=hard")
    add("--only", **several, metavar="ID,...", help="just these task ids")
    add("--tasks", metavar="FILE", help="tasks from a JSON file")
    add("--curated", action="store_true", help="the curated tasks")
    short = "full (the default); on the design track short; on intuition 3-shot or 9-shot"
    add("--prompt", default=FULL_PROMPT, type=str.lower, metavar="P", help=short)
    graphs = "asked for in each reply, on the proposals track (default 6)"
    add("--graphs", type=whole(1, MAX_GRAPHS), metavar="N", help=graphs)
    add_private_flags(add)


def add_private_flags(add: Callable[..., object]) -> None:
    """The flags that make a lab's own tasks available."""
    add("--seed-file", metavar="FILE", help=f"holds a private seed (or set {SEED_VARIABLE})")
    plugin = "a Python file of custom families; it is run"
    add("--plugin", action="append", default=[], metavar="FILE", help=plugin)


def read_private_flags(args: Args, track: Track[Any]) -> tuple[str | None, list[str]]:
    """The private seed's name, and the custom families."""
    seed = unlock(read_text(args.seed_file), label(args.seed_file)) if args.seed_file else None
    return seed, [name for path in args.plugin for name in track.load_plugin(path)]


def offer_private_tasks(args: Args) -> str:
    """For a service. Returns the seed of requests that name none."""
    return set_default(read_private_flags(args, load_track(DEFAULT_TRACK))[0])


def _levels(word: str) -> list[int]:
    return [whole(1, 5)(item) for item in names(word)]


def read_split(
    args: Args, per_family: int | None = None, ids_follow: bool = False
) -> tuple[Track[Any], Split]:
    """`per_family` is the command's default, where it has one other than the curated tasks.

    With `ids_follow`, the command finds task ids elsewhere than in its flags.
    """
    track = load_track(args.track, args.prompt)
    sources = _given(args, "generate", "per_family", "tasks", "curated")
    if len(sources) > 1:
        raise BenchError(f"{sources[0]} and {sources[1]} each choose the tasks; give only one")
    if not track.generates and (idle := _given(args, "generate", "per_family", "seed", "level")):
        raise BenchError(f"the {track.name} track generates no tasks; drop {idle[0]}")
    if args.graphs and track.name != "proposals":
        raise BenchError("--graphs is for --track=proposals")
    private, custom = read_private_flags(args, track)
    if private and args.seed is not None:
        raise BenchError("--seed and --seed-file each give the seed; give only one")
    generates = args.generate or args.per_family or (per_family and not sources and not args.only)
    if args.seed and (os.path.isfile(args.seed) or "," in args.seed):
        note(f"warning: {quote(args.seed)} is taken as one public seed; a file needs --seed-file")
    split = Split(
        track=track.name,
        generate=args.generate,
        seed=private or (name_seed(args.seed) if generates or args.seed is not None else "0"),
        tiers=tuple(args.tier),
        families=tuple(args.families or ([] if args.tier else custom)),
        levels=tuple(args.level),
        only=tuple(args.only),
        tasks_file=args.tasks,
        prompt=args.prompt,
        graphs=args.graphs,
    ).normal()
    if not track.generates:
        return track, split
    if generates and not args.generate:
        each = args.per_family or per_family or 1
        split = split._replace(generate=each * len(track.families(split)))
    if split.generate is None and (idle := _given(args, "seed", "tier", "families", "level")):
        raise BenchError(f"{idle[0]} applies to generated tasks; add --generate=N")
    if split.generate is None:
        if (private or custom) and not (args.only or ids_follow):
            raise BenchError("--seed-file and --plugin are for generated tasks; add --generate=N")
        split = split._replace(families=())
    return track, split


def _given(args: Args, *attributes: str) -> list[str]:
    given = (name for name in attributes if getattr(args, name) not in (None, False, []))
    return [f"--{name.replace('_', '-')}" for name in given]
