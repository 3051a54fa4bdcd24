"""Sizes and times, as `check` prints them."""

from __future__ import annotations


def pairs(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name:<15}{value}" for name, value in lines)


def time(ms: float) -> str:
    return f"{ms / 1000:,.2f} s" if ms >= 1000 else f"{ms:.2f} ms" if ms >= 0.1 else f"{ms:.2g} ms"


def scaled(amount: int, unit: str) -> str:
    power = min(5, (len(str(amount)) - 1) // 3)
    return (
        f"{amount / 1000**power:,.2f} {'kMGTP'[power - 1]}{unit}" if power else f"{amount} {unit}"
    )
