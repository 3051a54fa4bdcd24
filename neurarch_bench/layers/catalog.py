"""The layer kinds as data, for the prompt, for the reference in docs/, and for an edition."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from . import KINDS, MODULES, Layer
from .roles import Role


class Description(NamedTuple):
    """A description holds all that a prompt says of one layer kind."""

    name: str
    parameters: str
    takes: str
    doc: str
    parts: Sequence[Sequence[str]]

    def parameter_keys(self) -> list[str]:
        entries = filter(None, self.parameters.split(", "))
        return [entry.partition("=")[0].rstrip("?") for entry in entries]


class Entry(NamedTuple):
    """An entry lists the kinds that share their parameters and their meaning."""

    names: list[str]
    parameters: str
    takes: str
    doc: str


def describe_kinds() -> list[Description]:
    """Describe every kind, in the order of the prompt."""
    order = {module.__name__: position for position, module in enumerate(MODULES)}
    kinds = sorted(KINDS.values(), key=lambda kind: order.get(kind.__module__, len(order)))
    return [
        Description(kind.type_name, kind.signature(), kind.takes.wording, kind.doc, kind.parts)
        for kind in kinds
    ]


def offered_kinds() -> list[Description]:
    """Describe the kinds that contenders may use."""
    return [kind for kind in describe_kinds() if KINDS[kind.name].offered]


def entries(kinds: Iterable[Description]) -> list[Entry]:
    """Group the kinds that have the same parameters and the same doc."""
    groups: dict[tuple[str, str], list[Description]] = {}
    for kind in kinds:
        groups.setdefault((kind.parameters, kind.doc), []).append(kind)
    return [
        Entry([kind.name for kind in group], parameters, _takes(group), doc)
        for (parameters, doc), group in groups.items()
    ]


def _takes(kinds: list[Description]) -> str:
    return " / ".join(dict.fromkeys(kind.takes for kind in kinds))


def role_lines(roles: Mapping[str, Role], kinds: Sequence[Description]) -> list[str]:
    """Return a line for each role, with the kinds that play it alone or in one of their parts."""
    lines = []
    for role, wording in roles.items():
        players = [kind for kind in kinds if any(role in part for part in kind.parts)]
        alone = ", ".join(kind.name for kind in players if len(kind.parts) == 1)
        inside = ", ".join(kind.name for kind in players if len(kind.parts) > 1)
        caveat = f" ({wording.caveat})" if wording.caveat else ""
        listed = []
        if alone:
            listed.append(alone)
        if inside:
            listed.append(f"inside {inside}")
        if listed:
            lines.append(f"{wording.one}{caveat}: {'; '.join(listed)}")
    return lines


class LayerSet:
    """A layer set holds the kinds and parameters that a prompt offers. In it, no others exist."""

    def __init__(self, kinds: Iterable[Description]) -> None:
        self._keys = {KINDS[kind.name]: kind.parameter_keys() for kind in kinds}

    def __contains__(self, kind: object) -> bool:
        return kind in self._keys

    def known_params(self, kind: type[Layer], params: dict[str, Any]) -> dict[str, Any]:
        """Return `params` without those that the kind has gained since."""
        keys = self._keys[kind]
        if len(keys) == len(kind.fields):
            return params
        known = {}
        for spelling, value in params.items():
            field = kind.field_named(spelling)
            if field is None or field.key in keys:
                known[spelling] = value
        return known
