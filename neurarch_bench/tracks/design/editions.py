"""What each released edition of the design track holds.

The newest edition is the code. Each earlier one is a file in tasks/editions/, so that no later
layer, family or rewording can reach it.
"""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any, NamedTuple

from ...common.editions import NEWEST
from ...layers.catalog import Description, LayerSet, offered_kinds
from ...layers.roles import Role
from ..files import data_folder


class Wording(NamedTuple):
    """Every word of the system prompt, in the pieces that the short prompt chooses among."""

    template: str
    language: str
    rules: dict[str, str]  # each line, under a pattern for the requirements that need it
    terms: dict[str, str]  # likewise
    actions: dict[str, str]
    roles: dict[str, Role]
    layers: list[Description]

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Wording:
        roles = {name: Role(*words) for name, words in raw["roles"].items()}
        layers = [Description(*fields) for fields in raw["layers"]]
        return cls(**raw)._replace(roles=roles, layers=layers)


class ReleasedEdition(NamedTuple):
    """The families, requirements and wording that an earlier edition is frozen to."""

    families: list[str]
    requirements: list[str]
    wording: Wording

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"wording": self.wording._asdict()}


@cache
def released(edition: int) -> ReleasedEdition:
    """Read an earlier edition from its file."""
    with open(os.path.join(data_folder("editions"), f"{edition}.json"), encoding="utf-8") as file:
        raw = json.load(file)
    return ReleasedEdition(raw["families"], raw["requirements"], Wording.from_json(raw["wording"]))


@cache
def layers_of(edition: int) -> LayerSet:
    """Return the layers that an edition offers."""
    return LayerSet(offered_kinds() if edition == NEWEST else released(edition).wording.layers)
