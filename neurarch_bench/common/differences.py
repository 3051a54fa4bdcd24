"""Where what was stored differs from what it recomputes to."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from .text import clip, quote

_LONGEST_KEY = 160


class Reproduction(NamedTuple):
    """What recomputing a stored result found."""

    differences: list[str]
    notes: list[str]  # what could not be checked, and why
    corrected: list[str]  # verdicts that were right under their rubric, and are not today's


def differences(stored: Any, derived: Any, place: str) -> Iterator[str]:
    """Yield each field in which two JSON values differ."""
    if stored == derived:
        return
    if isinstance(stored, dict) and isinstance(derived, dict):
        separator = " " if place.endswith(":") else "."
        for key in {**derived, **stored}:
            inner = f"{place}{separator}{clip(key, _LONGEST_KEY)}"
            if key not in stored:
                yield f"{inner} is missing"
            elif key not in derived:
                yield f"{inner} is stored but does not follow from the run"
            else:
                yield from differences(stored[key], derived[key], inner)
    elif isinstance(stored, list) and isinstance(derived, list) and len(stored) == len(derived):
        for index, pair in enumerate(zip(stored, derived)):
            yield from differences(*pair, f"{place}[{index}]")
    else:
        yield f"{place} is {_show(stored)} but recomputes to {_show(derived)}"


def _show(value: Any) -> str:
    return quote(value) if isinstance(value, str) else clip(json.dumps(value))
