"""The actions and layers of this track. They are data, so no later layer can reach its prompts."""

from __future__ import annotations

import json
import os
from functools import cache

from ...layers.catalog import LayerSet
from ..design.editions import Wording
from ..files import data_folder


@cache
def wording() -> Wording:
    """Return the track's stored wording of the actions and the layers."""
    with open(os.path.join(data_folder("trained"), "language.json"), encoding="utf-8") as file:
        return Wording.from_json(json.load(file))


@cache
def offered_layers() -> LayerSet:
    """Return the layers that a design may use."""
    return LayerSet(wording().layers)
