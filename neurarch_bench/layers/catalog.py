"""The layer kinds as text, for the prompt and the reference in docs/."""

from __future__ import annotations

from typing import NamedTuple

from . import KINDS, MODULES, Layer
from .roles import ROLES


class Entry(NamedTuple):
    """Kinds that share their parameters and their meaning."""

    kinds: list[type[Layer]]
    parameters: str
    takes: str
    doc: str


def ordered_kinds() -> list[type[Layer]]:
    order = [module.__name__ for module in MODULES]
    return sorted(KINDS.values(), key=lambda kind: order.index(kind.__module__))


def entries() -> list[Entry]:
    groups: dict[tuple[str, str], list[type[Layer]]] = {}
    for kind in ordered_kinds():
        groups.setdefault((kind.signature(), kind.doc), []).append(kind)
    return [
        Entry(kinds, parameters, _takes(kinds), doc) for (parameters, doc), kinds in groups.items()
    ]


def _takes(kinds: list[type[Layer]]) -> str:
    return " / ".join(dict.fromkeys(kind.takes.wording for kind in kinds))


def role_lines() -> list[str]:
    """For each role, the kinds that play it, alone or as a part of themselves."""
    lines = []
    for role, wording in ROLES.items():
        players = [kind for kind in ordered_kinds() if any(role in part for part in kind.parts)]
        alone = ", ".join(kind.type_name for kind in players if len(kind.parts) == 1)
        inside = ", ".join(kind.type_name for kind in players if len(kind.parts) > 1)
        caveat = f" ({wording.caveat})" if wording.caveat else ""
        lines.append(f"{wording.one}{caveat}: {alone}" + (f"; inside {inside}" if inside else ""))
    return lines
