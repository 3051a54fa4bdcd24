"""A run described in a file: a JSON object of the command's own flags."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..common.errors import BenchError
from ..common.files import label, read_json
from ..common.text import fold, unknown

_REPEATED = {"--contender", "--header", "--providers", "--plugin"}  # once for each entry of a list


def words_in(path: str, flags: Mapping[str, str], overridden: set[str]) -> list[str]:
    """Return the file as words of a command line. `flags` maps each spelling to its destination."""
    described = read_json(path)
    if not isinstance(described, dict):
        raise BenchError(f'{label(path)} must be a JSON object of flags, as {{"generate": 120}}')
    by_fold = {_plain(flag): flag for flag in flags if flag not in ("--config", "--help", "-h")}
    by_fold |= {"contenders": "--contender", "headers": "--header"}
    words: list[str] = []
    for key, value in described.items():
        flag = by_fold.get(_plain(key))
        if flag is None:
            raise BenchError(f"{label(path)}: {unknown('key', key, [f[2:] for f in flags])}")
        if flags[flag] not in overridden:
            words += _words(flag, value)
    return words


def _plain(name: str) -> str:
    return fold(name).replace("-", "")


def _words(flag: str, value: Any) -> Iterator[str]:
    if value is True:
        yield flag
    elif isinstance(value, list) and flag in _REPEATED:
        yield from (f"{flag}={_text(entry)}" for entry in value)
    elif isinstance(value, list):
        yield f"{flag}={','.join(map(_text, value))}"
    elif value is not False and value is not None:
        yield f"{flag}={_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # as text, 7.0 would be another seed than 7
    return value if isinstance(value, str) else json.dumps(value)
