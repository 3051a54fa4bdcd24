"""Regular expressions from an untrusted reply, matched without backtracking.

`re` cannot be interrupted, and `(a+)+$` stalls it. Here a piece of a pattern maps the set of
positions where it may start to the set where it may end, each set held as the bits of an int.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from ..common.text import quote
from .limits import ActionError, StepBudget

MAX_PATTERN_LENGTH = 2_000
MAX_GROUP_DEPTH = 32
_STEPS_PER_PIECE = 3  # running a piece takes about as long as looking at three characters
_STEPS_PER_PARSED_CHARACTER = 10
_IGNORE_CASE = "(?i)"

Test = Callable[[str], bool]
Piece = Callable[[int], int]

_CLASSES: dict[str, Test] = {
    "d": lambda c: "0" <= c <= "9",
    "w": lambda c: c == "_" or (c.isascii() and c.isalnum()),
    "s": lambda c: c in " \t\n\r\f\v",
}
_GROUP_KIND = re.compile(r"\?(?::|=|!|<=|<!|P?<\w+>)")
_REPEAT = re.compile(r"(?:([*+?])|\{(\d{0,9})(,?)(\d{0,9})\}(?<!\{\}))\??")
_COUNTS_OF_SIGN = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def _repeat_counts(repeat: re.Match[str]) -> tuple[int, int | None]:
    """Return the least and the most times that a repeat allows. None means no limit."""
    sign, low, comma, high = repeat.groups()
    if sign:
        return _COUNTS_OF_SIGN[sign]
    least = int(low or 0)
    if not comma:
        return least, least
    return least, (int(high) if high else None)


class Pattern:
    """A pattern is a parsed regular expression that charges its work to a budget."""

    def __init__(self, source: str, budget: StepBudget) -> None:
        if len(source) > MAX_PATTERN_LENGTH:
            raise ActionError(f"namePattern is longer than {MAX_PATTERN_LENGTH:,} characters")
        budget.spend(_STEPS_PER_PARSED_CHARACTER * len(source))
        self._source, self._budget = source, budget
        self._ignore_case = source.startswith(_IGNORE_CASE)
        self._at = len(_IGNORE_CASE) if self._ignore_case else 0
        self._root = self._alternatives(0)
        if self._at < len(source):
            raise self._error("a ) has no (")

    def finds(self, name: str) -> bool:
        """Say whether the pattern matches anywhere in the name."""
        self._name = name
        self._everywhere = (2 << len(name)) - 1
        self._positions: dict[Test, int] = {}
        return self._root(self._everywhere) != 0

    def _error(self, cause: str) -> ActionError:
        return ActionError(f"namePattern {quote(self._source)} is not usable: {cause}")

    def _peek(self) -> str:
        return self._source[self._at : self._at + 1]

    def _take(self, cause_if_ended: str = "") -> str:
        char = self._peek()
        if not char:
            raise self._error(cause_if_ended)
        self._at += 1
        return char

    def _where(self, test: Test) -> int:
        """Return the positions of the name's characters that pass a test, a bit each."""
        if test not in self._positions:
            self._budget.spend(len(self._name))
            self._positions[test] = sum(1 << i for i, char in enumerate(self._name) if test(char))
        return self._positions[test]

    def _alternatives(self, depth: int) -> Piece:
        if depth > MAX_GROUP_DEPTH:
            raise self._error(f"groups nest more than {MAX_GROUP_DEPTH} deep")
        branches: list[list[Piece]] = [[]]
        while self._peek() not in ("", ")"):
            if self._peek() == "|":
                self._at += 1
                branches.append([])
            else:
                branches[-1].append(self._repeated(self._atom(depth)))
        cost = _STEPS_PER_PIECE * (len(branches) + sum(map(len, branches)))

        def match(starts: int) -> int:
            self._budget.spend(cost)
            ends = 0
            for branch in branches:
                reached = starts
                for piece in branch:
                    reached = piece(reached)
                    if not reached:
                        break
                ends |= reached
            return ends

        return match

    def _repeated(self, piece: Piece) -> Piece:
        found = _REPEAT.match(self._source, self._at)
        if not found:
            return piece
        self._at = found.end()
        least, most = _repeat_counts(found)
        if most is not None and most < least:
            raise self._error("a repeat's minimum is above its maximum")

        def match(starts: int) -> int:
            rounds = len(self._name) + 1  # further rounds could only match nothing
            for _ in range(min(least, rounds)):
                self._budget.spend(_STEPS_PER_PIECE)
                starts = piece(starts)
            ends = fresh = starts
            for _ in range(rounds if most is None else min(most - least, rounds)):
                self._budget.spend(_STEPS_PER_PIECE)
                fresh = piece(fresh) & ~ends
                if not fresh:
                    break
                ends |= fresh
            return ends

        return match

    def _atom(self, depth: int) -> Piece:
        if _REPEAT.match(self._source, self._at):
            raise self._error(f"{self._peek()} has nothing to repeat (for any text, write .*)")
        char = self._take()
        if char == "(":
            return self._group(depth)
        escaped = self._peek() if char == "\\" else ""
        if char in "^$" or escaped in ("A", "Z", "b", "B"):
            self._at += len(escaped)
            return self._anchor(escaped or char)
        if char == "[":
            test = self._set()
        elif char == ".":
            test = "\n".__ne__
        else:
            item = self._escape() if char == "\\" else char
            test = self._cased(item.__eq__) if isinstance(item, str) else item
        return lambda starts: (starts & self._where(test)) << 1

    def _cased(self, test: Test) -> Test:
        if self._ignore_case:
            return lambda c: test(c) or test(c.swapcase())
        return test

    def _anchor(self, kind: str) -> Piece:
        def match(starts: int) -> int:
            if kind in "^A":
                return starts & 1
            if kind in "$Z":
                return starts & (1 << len(self._name))
            word = self._where(_CLASSES["w"])
            edges = word ^ (word << 1)
            return starts & (edges if kind == "b" else ~edges)

        return match

    def _group(self, depth: int) -> Piece:
        found = _GROUP_KIND.match(self._source, self._at)
        kind = found.group() if found else ""
        self._at += len(kind)
        inner = self._alternatives(depth + 1)
        self._take("a ( is never closed")
        if kind not in ("?=", "?!", "?<=", "?<!"):
            return inner

        def lookaround(starts: int) -> int:
            if "<" in kind:
                holds = inner(self._everywhere)
            else:
                self._budget.spend(starts.bit_length())
                bits = (1 << i for i in range(starts.bit_length()))
                holds = sum(bit for bit in bits if starts & bit and inner(bit))
            return starts & (holds if kind.endswith("=") else ~holds)

        return lookaround

    def _escape(self) -> str | Test:
        char = self._take("it ends in a backslash")
        if test := _CLASSES.get(char.lower()):
            return test if char.islower() else lambda c: not test(c)
        if char.isascii() and char.isalnum():
            raise self._error(f"\\{char} is not supported")
        return char

    def _set(self) -> Test:
        def member() -> str | Test:
            char = self._take("a [ is never closed")
            return self._escape() if char == "\\" else char

        negated = self._peek() == "^"
        if negated:
            self._at += 1
        classes: set[Test] = set()
        spans: list[tuple[str, str]] = []
        while self._peek() != "]" or not (classes or spans):
            low = high = member()
            if self._peek() == "-" and not self._source.startswith("-]", self._at):
                self._at += 1
                high = member()
            if isinstance(low, str) and isinstance(high, str) and low <= high:
                spans.append((low, high))
            elif low is high and not isinstance(low, str):
                classes.add(low)
            else:
                raise self._error("a range in [...] is not in order")
        self._at += 1

        def inside(c: str) -> bool:
            self._budget.spend(_STEPS_PER_PIECE + len(spans) + len(classes))
            for low, high in spans:  # as a generator, this would cost more than it is charged
                if low <= c <= high:
                    return True
            return bool(classes) and any(test(c) for test in classes)

        test = self._cased(inside)
        return lambda c: test(c) != negated
