"""JSON as models write it: comments, trailing commas, Python literals and small sums.

Only slips with one possible meaning are mended. Text that ends early is never completed, and
nothing is ever evaluated as code.
"""

from __future__ import annotations

import json
import math
import re
from typing import Any

from .values import MAX_DEPTH

# A step is about a token of JSON, so this is far more than a model can write in one reply.
MAX_STEPS = 600_000
MOST_DIGITS = 100
_STEPS_PER_FAILURE = 10

_GAP = re.compile(r"\s*(?:(?://|#)[^\n]*|/\*(?:.*?\*/|.*))?", re.S)
_CLOSERS = {'"': '"', "'": "'", "\u201c": "\u201d"}
_STRING_STOP = {mark: re.compile(rf"[{mark}{closer}\\\n]") for mark, closer in _CLOSERS.items()}
_HEX = re.compile(r"[0-9a-fA-F]{4}")
_NUMBER = re.compile(r"-?(?:[0-9]+(?:_[0-9]{3})*(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_WORD = re.compile(r"-?[A-Za-z_]\w*")
_OPERATOR = re.compile(r"[ \t]*(\*(?!\*)|/(?![/*])|[-+])")
_LAST_TOKEN = re.compile(r"[\w.+*/-]{0,40}\s*\Z")
_LITERALS = {"true": True, "false": False, "null": None, "none": None}
_NON_FINITE = {"nan", "inf", "infinity"}
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class Unreadable(Exception):
    """No value starts here. `resume` is where a search for the next one may go on."""

    def __init__(self, cause: str, position: int, resume: int, ended: bool) -> None:
        super().__init__(cause)
        self.cause, self.position, self.resume, self.ended = cause, position, resume, ended


class TooManySteps(Exception):
    """The text took a reader more than MAX_STEPS."""


class LooseReader:
    """A reader of values from one text, with one limit of work for them all."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.non_finite = False
        self._open_string: int | None = None
        self._steps_left = MAX_STEPS

    def read_at(self, position: int) -> Any:
        """Return the value that starts there, and leave `position` just after it."""
        self.position = position
        self.non_finite = False
        self._open_string = None
        return self.value()

    def spend(self, steps: int) -> None:
        """Count steps of work, and raise TooManySteps past the limit."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooManySteps

    def value(self, depth: int = 0) -> Any:
        """Read the value at the current position."""
        char = self._next()
        if char in ("{", "[", "(") and depth >= MAX_DEPTH:
            raise self._fail(f"nesting past {MAX_DEPTH} levels")
        if char == "{":
            return self._object(depth + 1)
        if char == "[":
            return self._items("]", depth + 1)
        if char in _CLOSERS:
            return self._string()
        if word := _WORD.match(self.text, self.position):
            return self._literal(word)
        return self._sum(depth)

    def _fail(self, cause: str) -> Unreadable:
        self.spend(_STEPS_PER_FAILURE)
        ended = _LAST_TOKEN.match(self.text, self.position) is not None
        # An unclosed string swallows what follows it, so the search goes on from inside it.
        resume = self.position if self._open_string is None else self._open_string + 1
        return Unreadable(cause, self.position, resume, ended)

    def _next(self) -> str:
        """Skip spaces and comments, and return the next character without consuming it."""
        self.spend(1)
        while gap := _GAP.match(self.text, self.position):
            if gap.end() <= self.position:
                break
            self.spend(1)
            self.position = gap.end()
            if not gap.group().isspace():  # going back over a comment would not be linear
                self._open_string = None
        return self.text[self.position : self.position + 1]

    def _accept(self, char: str) -> bool:
        if self._next() != char:
            return False
        self.position += 1
        self._open_string = None
        return True

    def _object(self, depth: int) -> dict[str, Any]:
        self.position += 1
        members: dict[str, Any] = {}
        while not self._accept("}"):
            if self._next() in _CLOSERS:
                key = self._string()
            elif word := _WORD.match(self.text, self.position):
                key = word.group()
                self.position = word.end()
            else:
                raise self._fail("expected a key or }")
            if not self._accept(":"):
                raise self._fail("expected :")
            members[key] = self.value(depth)
            if not self._accept(",") and self._next() != "}":
                raise self._fail("expected , or }")
        return members

    def _items(self, closer: str, depth: int) -> list[Any]:
        self.position += 1
        items = []
        while not self._accept(closer):
            items.append(self.value(depth))
            if not self._accept(",") and self._next() != closer:
                raise self._fail(f"expected , or {closer}")
        return items

    def _string(self) -> str:
        text = self.text
        mark = text[self.position]
        self._open_string = self.position
        self.position += 1
        pieces = []
        while stop := _STRING_STOP[mark].search(text, self.position):
            pieces.append(text[self.position : stop.start()])
            self.position = stop.end()
            if stop.group() in (mark, _CLOSERS[mark]):
                joined = "".join(pieces).encode("utf-16", "surrogatepass")
                return joined.decode("utf-16", "surrogatepass")  # pairs up \u surrogates
            if stop.group() == "\n":
                raise self._fail("a string is not closed")
            pieces.append(self._escape())
        self.position = len(text)
        raise self._fail("a string is not closed")

    def _escape(self) -> str:
        self.spend(1)
        char = self.text[self.position : self.position + 1]
        self.position += len(char)
        digits = _HEX.match(self.text, self.position) if char == "u" else None
        if digits:
            self.position = digits.end()
            return chr(int(digits.group(), 16))
        if char in _ESCAPES:
            return _ESCAPES[char]
        # An unknown escape, such as a pattern's \d, means itself.
        return char if char in "\"'\\/" else "\\" + char

    def _literal(self, word: re.Match[str]) -> Any:
        spelled = word.group().lower()
        if spelled.lstrip("-") in _NON_FINITE:
            self.non_finite = True
        elif spelled not in _LITERALS:
            raise self._fail("expected a value")
        self.position = word.end()
        return _LITERALS.get(spelled)

    def _sum(self, depth: int) -> Any:
        terms = [self._operand(depth)]
        while sign := _OPERATOR.match(self.text, self.position):
            self.position = sign.end()
            operator = sign.group(1)
            left = terms[-1]
            right = self._operand(depth)
            if not all(type(n) in (int, float) for n in (left, right)):
                raise self._fail("expected a number")
            if operator in "+-":
                terms.append(right if operator == "+" else -right)
            elif operator == "*":
                terms[-1] = self._bounded(left * right)
            elif right == 0:
                terms[-1] = self._bounded(math.inf)
            else:
                terms[-1] = self._bounded(left // right if left % right == 0 else left / right)
        total = terms[0]
        for term in terms[1:]:  # not sum(), whose rounding differs between Python versions
            total = self._bounded(total + term)
        return total

    def _operand(self, depth: int) -> Any:
        self.spend(2)
        if self._next() == "(" and depth < MAX_DEPTH:
            items = self._items(")", depth + 1)
            return items[0] if len(items) == 1 else items  # a bracketed sum, or a tuple
        digits = _NUMBER.match(self.text, self.position)
        if digits is None:
            raise self._fail("expected a value")
        self.position = digits.end()
        return self._bounded(to_number(digits.group()))

    def _bounded(self, number: int | float) -> int | float:
        if abs(number) < (10**MOST_DIGITS if isinstance(number, int) else math.inf):
            return number
        self.non_finite = True
        return 1


def to_number(digits: str) -> int | float:
    """Return the number that digits spell, or infinity if there are too many of them."""
    if len(digits) > MOST_DIGITS:
        return math.inf
    return int(digits) if digits.lstrip("-").replace("_", "").isdigit() else float(digits)


def read_strictly(text: str) -> Any:
    """Return JSON that needs no mending as LooseReader would, and ten times as fast.

    Raises ValueError for any other text.
    """
    try:
        return _STRICT.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _finite(digits: str) -> int | float:
    value = to_number(digits)
    if not math.isfinite(value):
        raise ValueError(digits)
    return value


_STRICT = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, parse_int=_finite)
