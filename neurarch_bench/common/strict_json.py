"""JSON that needs no mending, read at the speed of the standard library."""

from __future__ import annotations

import json
import math
from typing import Any

MOST_DIGITS = 100
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)


def strict(text: str) -> Any:
    """`text` as JSON that LooseReader would read the same way. Raises ValueError otherwise."""
    # A hook on every integer is slow, and only a very long one needs it.
    digits = text.encode(errors="replace").translate(_DIGITS_ALIKE)
    try:
        return (_WARY if b"0" * MOST_DIGITS in digits else _PLAIN).decode(text)
    except RecursionError:
        raise ValueError("too deep") from None


def _finite(digits: str) -> int | float:
    if not math.isfinite(value := to_number(digits)):
        raise ValueError(digits)
    return value


_PLAIN = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
_WARY = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, parse_int=_finite)


def to_number(digits: str) -> int | float:
    if len(digits) > MOST_DIGITS:
        return math.inf
    return int(digits) if digits.lstrip("-").replace("_", "").isdigit() else float(digits)
