"""Choosing a split, by one set of rules for the command line, Python, HTTP and MCP."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..common.editions import FIRST, NEWEST, OF_THE_FILE, edition_of, edition_of_ids
from ..common.errors import BenchError
from ..common.seeds import name_seed
from . import OPTIONS, load_track
from .base import DEFAULT_TRACK, FULL_PROMPT, Split, Track

MAX_TASKS = 10_000_000


class SplitRequest(NamedTuple):
    """What a caller asked for. Whatever it left out is None or empty."""

    track: str = DEFAULT_TRACK
    prompt: str = FULL_PROMPT
    edition: int | None = None
    generate: int | None = None  # how many fresh tasks
    per_family: int | None = None  # in place of a count
    seed: str | None = None
    tiers: tuple[str, ...] = ()
    families: tuple[str, ...] = ()
    levels: tuple[int, ...] = ()
    only: tuple[str, ...] = ()
    tasks_file: str | None = None
    options: tuple[tuple[str, int], ...] = ()


class Spelling(NamedTuple):
    """How one interface writes a request, for its error messages."""

    to_generate: str  # what a caller must do to get generated tasks
    names: Mapping[str, str] = {}  # for the fields that it spells in its own way

    def of(self, field: str) -> str:
        """Return the name by which this interface knows a field of the request."""
        return self.names.get(field, field)


def choose_split(request: SplitRequest, spelling: Spelling) -> tuple[Track[Any], Split]:
    """Return the track and the split. Nothing that was asked for is ever ignored."""
    track = load_track(request.track, request.prompt)
    _refuse_unused_choices(track, request, spelling)
    generates = request.generate or request.per_family
    split = Split(
        track=track.name,
        generate=request.generate,
        seed=name_seed(request.seed) if generates else "0",
        tiers=tuple(dict.fromkeys(tier.lower() for tier in request.tiers)),
        families=tuple(dict.fromkeys(request.families)),
        levels=tuple(dict.fromkeys(request.levels)),
        only=tuple(dict.fromkeys(request.only)),
        tasks_file=request.tasks_file,
        prompt=request.prompt,
        edition=_edition(request),
        options=request.options,
    )
    split = track.complete_split(split)
    if request.per_family:
        split = split._replace(generate=request.per_family * len(track.families(split)))
    return track, split


def _edition(request: SplitRequest) -> int:
    if request.tasks_file:  # each of its tasks says its own edition, which a request may raise
        latest = max(map(edition_of, request.only), default=FIRST)
        return request.edition or (latest if latest > FIRST else OF_THE_FILE)
    return edition_of_ids(request.only, request.edition) or NEWEST


def _refuse_unused_choices(track: Track[Any], request: SplitRequest, spelling: Spelling) -> None:
    def given(*fields: str) -> list[str]:
        return [spelling.of(f) for f in fields if getattr(request, f) not in (None, ())]

    for name, _ in request.options:
        if OPTIONS[name].track != track.name:
            owner = f"{spelling.of('track')}={OPTIONS[name].track}"
            raise BenchError(f"{spelling.of(name)} is for {owner}")
    if not track.generates:
        if unused := given("generate", "per_family", "seed", "levels"):
            raise BenchError(f"the {track.name} track generates no tasks; drop {unused[0]}")
    elif not given("generate", "per_family"):
        tiers = [] if names_a_curated_set(track, request.tiers) else ["tiers"]
        if unused := given("seed", *tiers, "families", "levels"):
            raise BenchError(f"{unused[0]} applies to generated tasks; {spelling.to_generate}")


def names_a_curated_set(track: Track[Any], tiers: Sequence[str]) -> bool:
    """Say whether the tiers name exactly one of the track's further curated sets."""
    return len(tiers) == 1 and tiers[0].lower() in track.curated_tiers
