"""The tracks, each imported only when it is asked for."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from ..common.errors import BenchError
from ..common.text import unknown
from .base import FULL_PROMPT, Track

TRACKS = ("design", "proposals", "systems", "intuition")


@cache
def load_track(name: str, prompt: str = FULL_PROMPT) -> Track[Any]:
    if name not in TRACKS:
        raise BenchError(unknown("track", name, TRACKS))
    by_prompt: dict[str, Track[Any]] = import_module(f"{__name__}.{name}.track").PROMPTS
    if prompt not in by_prompt:
        raise BenchError(f"on the {name} track, {unknown('prompt', prompt, by_prompt)}")
    return by_prompt[prompt]
