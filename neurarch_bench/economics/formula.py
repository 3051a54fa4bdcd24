"""Arithmetic that is exact on numbers, and gives its own text on symbols."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

_SUM, _PRODUCT, _ATOM = range(3)  # how tightly each binds


class Symbol:
    """A symbol is a formula's text. Arithmetic on it gives the text of the result."""

    def __init__(self, text: str, binding: int = _ATOM) -> None:
        self.text, self.binding = text, binding

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Any) -> Symbol:
        return Symbol(f"{self} + {_text(other, _SUM)}", _SUM)

    def __radd__(self, other: Any) -> Symbol:
        return Symbol(f"{_text(other, _SUM)} + {self}", _SUM)

    def __rsub__(self, other: Any) -> Symbol:
        return Symbol(f"{_text(other, _SUM)} - {_text(self, _PRODUCT)}", _SUM)

    def __mul__(self, other: Any) -> Symbol:
        return Symbol(f"{_text(self, _PRODUCT)} x {_text(other, _PRODUCT)}", _PRODUCT)

    def __rmul__(self, other: Any) -> Symbol:
        return self if other == 1 else Symbol(_text(other, _PRODUCT)) * self


def _text(value: Any, least_binding: int) -> str:
    if isinstance(value, Symbol):
        return value.text if value.binding >= least_binding else f"({value})"
    if value >= 10**9 and value % 10**9 == 0:
        return f"{value // 10**9}e9"
    return str(value) if value == int(value) else f"{float(value):f}".rstrip("0")


def divide(top: Any, bottom: Any) -> Any:
    """Return an exact fraction of numbers, or the text of a division of symbols."""
    if isinstance(top, Symbol) or isinstance(bottom, Symbol):
        return Symbol(f"{_text(top, _PRODUCT)} / {_text(bottom, _ATOM)}", _PRODUCT)
    return Fraction(top, bottom)


def larger(first: Any, second: Any) -> Any:
    """Return the larger number, or the text of a maximum of symbols."""
    return Symbol(f"max({first}, {second})") if isinstance(first, Symbol) else max(first, second)
