"""Readers of single JSON values. Each returns the value in its one normal form, or raises."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .text import fold, join

T = TypeVar("T")
Reader = Callable[[Any], T]

MAX_WHOLE = 2**63 - 1  # PyTorch holds sizes in 64 bits
MAX_NAME_LENGTH = 500
MAX_DEPTH = 64
_MOST_DIGITS = 32  # of a number that is written as a string


class Invalid(ValueError):
    """A value is not what was wanted. The message completes "it must be ..."."""


def number(value: Any) -> int | float:
    """Read a finite number, which may be written as a string."""
    if (
        isinstance(value, str)
        and len(value) <= _MOST_DIGITS
        and value.isascii()
        and "_" not in value
    ):
        try:
            value = int(value) if value.strip().lstrip("-").isdigit() else float(value)
        except ValueError:
            raise Invalid("a number") from None
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) <= MAX_WHOLE:
        return value
    raise Invalid("a number")


def whole_from(low: int, wanted: str, high: int = MAX_WHOLE) -> Reader[int]:
    """Return a reader of whole numbers from `low` to `high`. `wanted` words its error."""

    def read(value: Any) -> int:
        if type(value) is int and low <= value <= high:
            return value
        if type(value) is not int:
            try:
                value = number(value)
            except Invalid:
                raise Invalid(wanted) from None
            if value != int(value):
                raise Invalid(wanted)
        if value > MAX_WHOLE:
            raise Invalid(f"{wanted} below 2^63")
        if not low <= value <= high:
            raise Invalid(wanted)
        return int(value)

    return read


whole = whole_from(-MAX_WHOLE, "a whole number")
natural = whole_from(0, "a whole number, 0 or more")
size = whole_from(1, "a positive whole number")


def probability(value: Any) -> float:
    value = number(value)
    if not 0 <= value <= 1:
        raise Invalid("a number from 0 to 1")
    return float(value)


def flag(value: Any) -> bool:
    """Read true or false, which may be written as a string or as 0 or 1."""
    if type(value) is bool:
        return value
    if isinstance(value, str):
        value = {"true": True, "false": False}.get(fold(value))
    if isinstance(value, int) and value in (0, 1):
        return bool(value)
    raise Invalid("true or false")


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise Invalid("a string")
    return value


def name(value: Any) -> str:
    """Read a name. Whole numbers are taken too, since ids are often written so."""
    if type(value) is int and abs(value) <= MAX_WHOLE:
        return str(value)
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_LENGTH:
        raise Invalid(f"a name of 1 to {MAX_NAME_LENGTH} characters")
    return value


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Invalid("an object")
    return value


def array(value: Any) -> list[Any]:
    if not isinstance(value, (list, tuple)):
        raise Invalid("a list")
    return list(value)


def one_of(*choices: str, **synonyms: str) -> Reader[str]:
    """Return a reader of one of these words, in any letter case or by a synonym."""
    by_fold = {fold(choice): choice for choice in choices} | synonyms

    def read(value: Any) -> str:
        if not isinstance(value, str) or fold(value) not in by_fold:
            raise Invalid(join(choices, "or"))
        return by_fold[fold(value)]

    return read


def list_of(item: Reader[T], least: int = 1, most: int = 10_000) -> Reader[tuple[T, ...]]:
    """Return a reader of a list with `least` to `most` entries."""

    def read(value: Any) -> tuple[T, ...]:
        if not isinstance(value, (list, tuple)) or not least <= len(value) <= most:
            raise Invalid(f"a list of {least} to {most:,} entries")
        try:
            return tuple(map(item, value))
        except Invalid as wanted:
            raise Invalid(f"a list, each entry {wanted}") from None

    return read


def one_or_list_of(item: Reader[T], most: int = 10_000) -> Reader[tuple[T, ...]]:
    """Return a reader of a list, which takes a lone value as a list of one."""
    several = list_of(item, most=most)
    return lambda value: several(value) if isinstance(value, (list, tuple)) else (item(value),)


def words_of(item: Reader[T]) -> Reader[tuple[T, ...]]:
    """Return a reader of a list, one value, or values between commas as on a command line."""
    several = list_of(item, least=0)

    def read(value: Any) -> tuple[T, ...]:
        if isinstance(value, str):
            value = [word.strip() for word in value.split(",") if word.strip()]
        return several(list(value) if isinstance(value, Iterable) else [value])

    return read


def lookup(raw: dict[Any, Any], key: str, *other_spellings: str) -> Any:
    """Return the value under a key in any letter case, or None. Give the keys folded."""
    if key in raw:
        return raw[key]
    wanted = (key, *other_spellings)
    for spelling, value in raw.items():
        if fold(str(spelling)) in wanted:
            return value
    return None


def too_deep(value: object) -> bool:
    """Say whether containers nest past MAX_DEPTH, where recursive code stops being safe."""
    level: list[Any] = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if type(item) is not str and isinstance(item, (dict, list))
        ]
        if not level:
            return False
    return True
