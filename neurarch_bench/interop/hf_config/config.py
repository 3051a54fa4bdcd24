"""A config's values, read as its model type reads them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...common import values
from ...common.errors import BenchError
from ...common.text import fold, quote
from .parts import LanguageModelBuilder, Part

MAX_LAYERS = 10_000
EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts")

# transformers also takes these spellings of a key.
_SYNONYMS = {
    **dict.fromkeys(EXPERT_COUNTS, EXPERT_COUNTS),
    "n_embd": ("hidden_size",),
    "n_layer": ("num_hidden_layers",),
    "n_head": ("num_attention_heads",),
    "n_positions": ("max_position_embeddings",),
    "layer_types": ("layers_block_type",),
    "n_groups": ("mamba_n_groups",),
    "conv_kernel": ("mamba_d_conv",),
    "use_conv_bias": ("mamba_conv_bias",),
}
# transformers sizes its cache by these, whatever the type.
_READ_BY_ALL = dict.fromkeys(("layer_types", "sliding_window", "attention_chunk_size"))


class ModelType(NamedTuple):
    """A model type says which keys a config has, and how they become layers."""

    defaults: Mapping[str, Any]  # the keys that it reads, and what it assumes of one left out
    # This adds all between the embedding and the head.
    stack: Callable[[LanguageModelBuilder, Config], None]
    attention: Mapping[str, Any] = {}  # the options that its attention always has
    pattern: Callable[[Config, int], str] | None = None  # a layer's type, without layer_types
    state_space: Callable[[Config], Part] | None = None  # what it means by linear_attention
    experts: Mapping[str, Any] = {}  # the options that its mixtures always have


def type_of(raw: Mapping[str, Any]) -> str:
    """Return the config's `model_type`, as `MODEL_TYPES` spells it."""
    given = {fold(key): value for key, value in raw.items()}
    spelled = given.get("modeltype")
    if not isinstance(spelled, str):
        raise BenchError("the config has no model_type, and none is guessed")
    name = spelled.strip().lower()
    return "ministral" if name == "mistral" and "layertypes" in given else name


class Config:
    """A config reads checked values, and remembers which sizes came from defaults."""

    def __init__(self, raw: Mapping[str, Any], model_type: ModelType, notes: list[str]) -> None:
        self._given = {fold(key): value for key, value in raw.items()}
        self._defaults = _READ_BY_ALL | dict(model_type.defaults)
        self.name, self.model_type, self.notes = type_of(raw), model_type, notes
        self.assumed: dict[str, int] = {}

    @property
    def width(self) -> int:
        return self.size("n_embd" if self.reads("n_embd") else "hidden_size")

    def reads(self, key: str) -> bool:
        """Say whether this model type uses the key."""
        return key in self._defaults

    def optional(self, key: str, read: values.Reader[Any] = values.size) -> Any:
        """Return the key's value, or None if it is null or this type ignores it."""
        if not self.reads(key):
            return None
        spellings = (key, *_SYNONYMS.get(key, ()))
        written = [self._given[fold(s)] for s in spellings if fold(s) in self._given]
        value = written[0] if written else self._defaults[key]
        if not written and type(value) is int and value > 1:
            self.assumed[key] = value
        try:
            return None if value is None else read(value)
        except values.Invalid as wanted:
            raise BenchError(f"{key} is {quote(value)} but must be {wanted}") from None

    def size_or(self, key: str, otherwise: int) -> int:
        """Return the key's size, or `otherwise` if it has none."""
        value = self.optional(key) or otherwise
        if fold(key) not in self._given:
            self.assumed[key] = value
        return value

    def size(self, key: str) -> int:
        """Return a positive whole number that the config must have."""
        value = self.optional(key)
        if value is None:
            raise BenchError(f"{key} is missing or null but must be a positive whole number")
        return int(value)

    def count(self, key: str) -> int:
        """Return a whole number, or 0 if the key has none."""
        return self.optional(key, values.natural) or 0

    def flag(self, key: str) -> bool:
        return bool(self.optional(key, values.flag))

    def indexes(self, key: str) -> list[int] | None:
        listed = self.optional(key, values.list_of(values.natural, least=0))
        return None if listed is None else list(listed)

    def depth(self, key: str = "num_hidden_layers") -> int:
        return within_limit(key, self.size(key))

    def per_layer(self, key: str, read: values.Reader[Any]) -> list[Any] | None:
        """Return a list that has an entry for each layer, or None if there is none."""
        listed = self.optional(key, values.list_of(read, least=0))
        if listed and len(listed) != self.depth():
            raise BenchError(f"{key} has {len(listed)} entries for {self.depth()} layers")
        return list(listed) if listed else None


def within_limit(key: str, layers: int) -> int:
    """Return the number of layers, or raise if there are too many."""
    if layers > MAX_LAYERS:
        raise BenchError(f"{key} gives {layers:,} layers; the limit is {MAX_LAYERS:,}")
    return layers
