"""Sizes and times, as `check` prints them."""

from __future__ import annotations

_PREFIXES = "kMGTP"


def pairs(lines: list[tuple[str, str]]) -> str:
    """Return names and their values as two aligned columns."""
    return "\n".join(f"{name:<15}{value}" for name, value in lines)


def time(ms: float) -> str:
    """Format a number of milliseconds, as seconds if it is large."""
    if ms >= 1000:
        return f"{ms / 1000:,.2f} s"
    if ms >= 0.1:
        return f"{ms:.2f} ms"
    return f"{ms:.2g} ms"


def scaled(amount: int, unit: str) -> str:
    """Format an amount with a decimal prefix, such as "1.50 GB"."""
    power = min(len(_PREFIXES), (len(str(amount)) - 1) // 3)
    if power == 0:
        return f"{amount} {unit}"
    return f"{amount / 1000**power:,.2f} {_PREFIXES[power - 1]}{unit}"
