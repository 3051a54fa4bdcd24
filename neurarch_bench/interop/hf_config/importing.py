"""From a config to a graph: the embedding, the type's own stack of layers, and the head."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...common.errors import Unsupported
from ...common.text import fold, join, quote
from ...graph import Graph
from .config import Config, type_of
from .model_types import MODEL_TYPES
from .parts import EMBEDDING, LanguageModelBuilder
from .quantization import Quantization, read_quantization
from .wrappers import language_model

DEFAULT_CONTEXT = 4096


class Imported(NamedTuple):
    """An import gives a graph, the context to serve, notes, and any stored precision."""

    graph: Graph
    context: int
    notes: list[str]
    quantization: Quantization | None


def is_config(raw: object) -> bool:
    """Say whether the data looks like a Hugging Face config, and not a graph."""
    keys = {fold(key) for key in raw} if isinstance(raw, dict) else set()
    return "components" not in keys and not keys.isdisjoint(
        ("modeltype", "textconfig", "hiddensize")
    )


def import_config(raw: dict[str, Any], context: int | None = None) -> Imported:
    """Return the graph of a config's language model, for `context` tokens if given."""
    inner, notes = language_model(raw)
    name = type_of(inner)
    if name not in MODEL_TYPES:
        known = "docs/serving.md lists those that are"
        raise Unsupported(f"model_type {quote(name)} is not supported; {known}")
    config = Config(inner, MODEL_TYPES[name], notes)
    context, tokens = _lengths(config, context)

    vocabulary = config.size("vocab_size")
    builder = LanguageModelBuilder(tokens, config.width, vocabulary)
    config.model_type.stack(builder, config)
    tie = {"tiedTo": EMBEDDING} if config.flag("tie_word_embeddings") else {}
    builder.linear("lm_head", builder.last, builder.width, vocabulary, **tie)
    builder.add("logits", "output")

    if config.assumed:
        sizes = join(f"{key} {value}" for key, value in config.assumed.items())
        notes.append(f"left out, and so taken from the defaults of {name}: {sizes}")
    classes = inner.get("architectures")
    if isinstance(classes, list) and not re.search("CausalLM|LMHead|Generation", str(classes)):
        notes.append(f"it is counted as a causal language model, not as {quote(classes)}")
    quantization = read_quantization(inner | raw, notes)
    return Imported(builder.graph()._replace(name=name), context, notes, quantization)


def _lengths(config: Config, asked: int | None) -> tuple[int, int]:
    """Return the context to serve, and the tokens of the graph's input."""
    in_table = config.optional("n_positions")
    positions = in_table or config.optional("max_position_embeddings")
    context = asked or min(positions or DEFAULT_CONTEXT, DEFAULT_CONTEXT)
    if positions and context > positions:
        past = f"the context of {context:,} is past the {positions:,} positions of this config"
        config.notes.append(past)
    return context, min(context, in_table or context)
