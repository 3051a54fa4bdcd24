"""The tracks, each imported only when it is asked for."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from ..common.errors import BenchError
from ..common.text import unknown
from .base import FULL_PROMPT, Track

TRACKS = ("design", "proposals", "systems", "intuition", "trained")


class Option(NamedTuple):
    """A whole number that only one track's splits have. It is a flag, and a key of a result."""

    track: str
    most: int
    help: str
    unit: str  # what the number counts, as a title words it


OPTIONS = {"graphs": Option("proposals", 50, "asked for in each reply (default 6)", "graph")}
# The key that marks a file that is no result but a track's own, and that track.
OWN_FILES = {"loopVersion": "intuition"}


@cache
def load_track(name: str, prompt: str = FULL_PROMPT) -> Track[Any]:
    """Import the named track, and return it as it asks with this prompt."""
    if name not in TRACKS:
        raise BenchError(unknown("track", name, TRACKS))
    by_prompt: dict[str, Track[Any]] = import_module(f"{__name__}.{name}.track").PROMPTS
    if prompt not in by_prompt:
        raise BenchError(f"on the {name} track, {unknown('prompt', prompt, by_prompt)}")
    return by_prompt[prompt]


def owner_of(raw: object) -> Track[Any] | None:
    """Return the track whose own kind of file this JSON value is, if any."""
    for key, name in OWN_FILES.items():
        if isinstance(raw, dict) and key in raw:
            return load_track(name)
    return None
