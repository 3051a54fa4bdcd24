"""Wording for messages: safe quoting of untrusted text, lists, and spelling suggestions."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable, Sequence
from itertools import islice

_MOST_CANDIDATES = 500
_LIKENESS = 0.66
_COMPARED_CHARS = 64
_QUOTED_ITEMS = 8
_QUOTED_BITS = 128


def fold(name: str) -> str:
    """Return the form in which names such as `in_features` and `inFeatures` are compared."""
    return name.strip().replace("_", "").lower()


def printable(text: str) -> str:
    """Return text on one line, with control characters escaped so it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def well_formed(text: str) -> str:
    """Return the text with U+FFFD for each lone surrogate, which is not Unicode."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def to_json(value: object, indent: int | None = None) -> str:
    """Return ASCII JSON that strict readers such as jq accept, whatever its strings held."""
    text = json.dumps(value, indent=indent)
    if "\\ud" in text:
        mended = well_formed(json.dumps(value, ensure_ascii=False))
        return json.dumps(json.loads(mended), indent=indent)
    return text


def clip(text: str, limit: int = 80) -> str:
    """Return printable text, cut short with "..." if it is longer than `limit`."""
    if len(text) <= limit and text.isprintable():
        return text
    return printable(text if len(text) <= limit else text[: limit - 3] + "...")


def code(name: str) -> str:
    return f"`{clip(name)}`"


def quote(value: object, depth: int = 2) -> str:
    """Return a short JSON-like picture of any value, however large or deep."""
    if isinstance(value, str):
        return f'"{clip(value)}"'
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, (list, tuple)):
        shown = [quote(item, depth - 1) for item in value[:_QUOTED_ITEMS]] if depth else []
        if len(value) > len(shown):
            shown.append("...")
        return "[" + ", ".join(shown) + "]"
    if isinstance(value, int) and value.bit_length() > _QUOTED_BITS:
        return "a huge number"
    if value is None or isinstance(value, (int, float)):
        return json.dumps(value)
    return f"a {type(value).__name__}"


def join(words: Iterable[str], conjunction: str = "and", limit: int | None = None) -> str:
    """Join words as "a, b and c". Those past `limit` are only counted."""
    items = list(words)
    if limit is not None and len(items) > limit:
        items = [*items[:limit], f"{len(items) - limit:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def plural(count: int, noun: str, nouns: str = "") -> str:
    """Return a count with its noun. Give `nouns` if the plural is irregular."""
    if count != 1:
        noun = nouns or noun + "s"
    return f"{count:,} {noun}"


def dims(shape: Sequence[int]) -> str:
    return str(list(shape))


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that `word` most likely misspells, or None."""
    word = fold(word[:_COMPARED_CHARS])
    letters = dict.fromkeys(map(ord, word))
    by_fold = {}
    for candidate in islice(candidates, _MOST_CANDIDATES):
        # The letters that they share bound the likeness, at far less cost than difflib's bound.
        folded = fold(candidate[:_COMPARED_CHARS])
        size = len(folded)
        shared = min(size - len(folded.translate(letters)), len(word))
        if 2 * shared >= _LIKENESS * (size + len(word)):
            by_fold[folded] = candidate
    if not by_fold:
        return None
    close = difflib.get_close_matches(word, by_fold, n=1, cutoff=_LIKENESS)
    return by_fold[close[0]] if close else None


def suggest(word: str, candidates: Iterable[str], otherwise: str = "") -> str:
    """Return a clause to end a message with: the nearest name, else `otherwise`, else nothing."""
    match = nearest(word, candidates)
    if match is not None:
        return f"; did you mean {clip(match)}?"
    return f"; {otherwise}" if otherwise else ""


def unknown(what: str, word: object, choices: Iterable[str]) -> str:
    """Return the message for a word that is none of the choices, with a suggestion."""
    names = list(choices)
    hint = suggest(str(word), names, f"choose from {join(map(clip, names), 'or', limit=30)}")
    return f"unknown {what} {quote(word)}{hint}"
