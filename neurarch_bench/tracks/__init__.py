"""The tracks, each imported only when it is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..common.errors import BenchError
from ..common.text import unknown
from .base import Track

TRACKS = ("design",)


def load_track(name: str) -> Track[Any]:
    if name not in TRACKS:
        raise BenchError(unknown("track", name, TRACKS))
    track: Track[Any] = import_module(f"{__name__}.{name}.track").TRACK
    return track
