"""The flags that choose tasks, the same in every command."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ..common.editions import EDITIONS, NEWEST
from ..common.errors import BenchError
from ..common.files import label, read_text
from ..common.seeds import SEED_VARIABLE, set_default, unlock
from ..common.text import quote
from ..tracks import OPTIONS, TRACKS, load_track
from ..tracks.base import DEFAULT_TRACK, FULL_PROMPT, Split, Track
from ..tracks.splits import MAX_TASKS, Spelling, SplitRequest, choose_split, names_a_curated_set
from .parser import Args, Parser, names, note, whole

_FLAGS = {"per_family": "per-family", "tiers": "tier", "levels": "level"}
_FIELDS = (*SplitRequest._fields, *OPTIONS)
SPELLING = Spelling("add --generate=N", {name: f"--{_FLAGS.get(name, name)}" for name in _FIELDS})


def add_split_flags(parser: Parser) -> None:
    add = parser.add_argument_group("tasks (the curated ones, unless told otherwise)").add_argument
    several: dict[str, Any] = {"type": names, "action": "extend", "default": []}
    add("--track", type=str.lower, default=TRACKS[0], help=f"one of: {', '.join(TRACKS)}")
    edition = f"of the tasks and prompts (default: that of any id or resumed run, or else {NEWEST})"
    add("--edition", type=whole(EDITIONS[0], NEWEST), metavar="N", help=edition)
    add("--generate", type=whole(1, MAX_TASKS), metavar="N", help="N fresh tasks")
    add("--per-family", type=whole(1, 100_000), metavar="N", help="N fresh tasks of each family")
    add("--seed", metavar="S", help="any integer or text (default 0)")
    add("--tier", **several, metavar="T,...", help="only these tiers, or a track's sets")
    add("--families", **several, metavar="F,...", help="only these families")
    levels = {**several, "type": _levels}
    add(
        "--level",
        **levels,
        metavar="L,...",
        help="1 (the easiest) to 5; in edition 1, only the hard tier has levels",
    )
    add("--only", **several, metavar="ID,...", help="just these task ids")
    add("--tasks", metavar="FILE", help="tasks from a JSON file")
    add("--curated", action="store_true", help="the curated tasks")
    short = "full (the default); on the design track short; on intuition 3-shot or 9-shot"
    add("--prompt", default=FULL_PROMPT, type=str.lower, metavar="P", help=short)
    for name, option in OPTIONS.items():
        job = f"on the {option.track} track: {option.help}"
        add(f"--{name}", type=whole(1, option.most), metavar="N", help=job)
    add_private_flags(add)


def add_private_flags(add: Callable[..., object]) -> None:
    """Add the flags that make a lab's own tasks available."""
    add("--seed-file", metavar="FILE", help=f"holds a private seed (or set {SEED_VARIABLE})")
    add_plugin_flag(add)


def add_plugin_flag(add: Callable[..., object]) -> None:
    plugin = "a Python file of custom families or requirements; it is run"
    add("--plugin", action="append", default=[], metavar="FILE", help=plugin)


def read_private_flags(args: Args, track: Track[Any]) -> tuple[str | None, list[str]]:
    """Load any seed file and plugins. Return the seed's name and the custom families."""
    seed = unlock(read_text(args.seed_file), label(args.seed_file)) if args.seed_file else None
    return seed, [name for path in args.plugin for name in track.load_plugin(path)]


def offer_private_tasks(args: Args) -> str:
    """Load a service's private tasks, and return the seed of requests that name none."""
    seed, _ = read_private_flags(args, load_track(DEFAULT_TRACK))
    return set_default(seed)


def _levels(word: str) -> list[int]:
    return [whole(1, 5)(item) for item in names(word)]


def read_split(args: Args) -> tuple[Track[Any], Split]:
    return choose_split(read_request(args), SPELLING)


def read_request(
    args: Args, per_family: int | None = None, ids_follow: bool = False
) -> SplitRequest:
    """Return the split that the flags ask for.

    `per_family` is the command's default, where it has one other than the curated tasks.

    With `ids_follow`, the command finds task ids elsewhere than in its flags.
    """
    track = load_track(args.track, args.prompt)
    sources = _given(args, "generate", "per_family", "tasks", "curated")
    if len(sources) > 1:
        raise BenchError(f"{sources[0]} and {sources[1]} each choose the tasks; give only one")
    private, custom = read_private_flags(args, track)
    if private and args.seed is not None:
        raise BenchError("--seed and --seed-file each give the seed; give only one")
    if args.seed and (os.path.isfile(args.seed) or "," in args.seed):
        note(f"warning: {quote(args.seed)} is taken as one public seed; a file needs --seed-file")
    if sources or args.only or not track.generates or names_a_curated_set(track, args.tier):
        per_family = args.per_family
    generates = args.generate or per_family
    needs_a_count = private or (custom and not args.tasks)  # a task file may use its requirements
    if needs_a_count and track.generates and not (generates or args.only or ids_follow):
        raise BenchError("--seed-file and --plugin are for generated tasks; add --generate=N")
    return SplitRequest(
        track=track.name,
        prompt=args.prompt,
        edition=args.edition,
        generate=args.generate,
        per_family=per_family,
        seed=private if private and generates else args.seed,
        tiers=tuple(args.tier),
        families=tuple(args.families or (custom if generates and not args.tier else ())),
        levels=tuple(args.level),
        only=tuple(args.only),
        tasks_file=args.tasks,
        options=tuple((name, getattr(args, name)) for name in OPTIONS if getattr(args, name)),
    )


def _given(args: Args, *attributes: str) -> list[str]:
    given = (name for name in attributes if getattr(args, name) not in (None, False, []))
    return [f"--{name.replace('_', '-')}" for name in given]
