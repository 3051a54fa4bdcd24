"""The layer kinds as text, for the prompt and the reference in docs/."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from . import KINDS, MODULES, Layer
from .roles import ROLES


class Entry(NamedTuple):
    """Kinds that share their parameters and their meaning."""

    kinds: list[type[Layer]]
    parameters: str
    takes: str
    doc: str


def ordered_kinds(only: Collection[str] | None = None) -> list[type[Layer]]:
    order = [module.__name__ for module in MODULES]
    kinds = (kind for kind in KINDS.values() if only is None or kind.type_name in only)
    return sorted(kinds, key=lambda kind: order.index(kind.__module__))


def entries(only: Collection[str] | None = None) -> list[Entry]:
    groups: dict[tuple[str, str], list[type[Layer]]] = {}
    for kind in ordered_kinds(only):
        groups.setdefault((kind.signature(), kind.doc), []).append(kind)
    return [
        Entry(kinds, parameters, _takes(kinds), doc) for (parameters, doc), kinds in groups.items()
    ]


def _takes(kinds: list[type[Layer]]) -> str:
    return " / ".join(dict.fromkeys(kind.takes.wording for kind in kinds))


def role_lines(roles: Iterable[str] = ROLES, only: Collection[str] | None = None) -> list[str]:
    """For each role, the kinds that play it, alone or as a part of themselves."""
    lines = []
    for role in roles:
        players = [k for k in ordered_kinds(only) if any(role in part for part in k.parts)]
        alone = ", ".join(kind.type_name for kind in players if len(kind.parts) == 1)
        inside = ", ".join(kind.type_name for kind in players if len(kind.parts) > 1)
        wording = ROLES[role]
        caveat = f" ({wording.caveat})" if wording.caveat else ""
        if listed := "; ".join(filter(None, [alone, inside and f"inside {inside}"])):
            lines.append(f"{wording.one}{caveat}: {listed}")
    return lines
