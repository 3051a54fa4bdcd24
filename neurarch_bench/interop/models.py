"""A model from a file, whichever kind of file it is."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from ..common.errors import BenchError
from ..common.files import label
from ..graph import Graph
from .hf_config import import_config, is_config


class Model(NamedTuple):
    graph: Graph
    notes: list[str]
    context: int | None = None  # set for a config, whose graph was built for that many tokens


def model_file(path: str) -> str:
    """A folder stands for the config.json in it."""
    if not os.path.isdir(path):
        return path
    if not os.path.isfile(inside := os.path.join(path, "config.json")):
        raise BenchError(f"{label(path)} is a folder with no config.json")
    return inside


def read_model(raw: Any, place: str, context: int | None = None) -> Model:
    if isinstance(raw, dict) and "components" not in raw and is_config(raw.get("config")):
        raw = raw["config"]  # as the Hub's API, and lists of models, wrap it
    try:
        if not is_config(raw):
            return Model(Graph.from_json(raw), [])
        graph, context, notes = import_config(raw, context)
    except BenchError as error:
        raise type(error)(f"{place}: {error}") from None
    return Model(graph, notes, context)
