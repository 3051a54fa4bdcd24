"""Which layers see all tokens, which see a window, and which keep a state."""

from __future__ import annotations

from collections.abc import Callable

from ...common import values
from .config import Config

FULL, SLIDING, CHUNKED = "full_attention", "sliding_attention", "chunked_attention"
LINEAR, INDEXED = "linear_attention", "indexed_attention"
_OLDER_NAMES = {
    "mamba": LINEAR,
    "attention": FULL,
    "deepseek_sparse_attention": INDEXED,
    "qwen_sparse_attention": INDEXED,
}

Pattern = Callable[[Config, int], str]


def named(*allowed: str) -> values.Reader[str]:
    """Return a reader of these layer types, which also takes their older names."""
    read = values.one_of(*allowed)
    return lambda raw: read(_OLDER_NAMES.get(raw, raw) if isinstance(raw, str) else raw)


def layer_types(config: Config) -> list[str]:
    """Return each layer's type, from the config's list or else from its type's pattern."""
    allowed = [FULL, SLIDING, CHUNKED]
    if config.model_type.state_space:
        allowed.append(LINEAR)
    if config.reads("index_topk") or config.reads("indexer_budget"):
        allowed.append(INDEXED)
    if listed := config.per_layer("layer_types", named(*allowed)):
        return listed
    pattern = config.model_type.pattern or _by_window
    return [pattern(config, index) for index in range(config.depth())]


def window_of(config: Config, layer_type: str) -> int | None:
    """Return the window of a type of layer, or None if it has none."""
    if layer_type == CHUNKED:
        return config.count("attention_chunk_size") or None
    return _sliding_window(config) if layer_type == SLIDING else None


def _sliding_window(config: Config) -> int | None:
    has_switch = config.name.startswith("qwen") and config.reads("use_sliding_window")
    if has_switch and not config.flag("use_sliding_window"):
        return None
    return config.count("sliding_window") or None


def _by_window(config: Config, index: int) -> str:
    if _sliding_window(config):
        return SLIDING
    return CHUNKED if config.count("attention_chunk_size") else FULL


def always(layer_type: str) -> Pattern:
    return lambda config, index: layer_type


def full_every(period: int | str, others: str) -> Pattern:
    """Return a pattern in which the last layer of each period is full.

    The period is a number, or the key of one.
    """

    def pattern(config: Config, index: int) -> str:
        length = config.size(period) if isinstance(period, str) else period
        return others if (index + 1) % length else FULL

    return pattern


def full_at_first(config: Config, index: int) -> str:
    """Make the first `max_window_layers` layers full, and the others sliding."""
    return SLIDING if index >= config.count("max_window_layers") else FULL


def alternating_at_first(config: Config, index: int) -> str:
    """Make every other one of the first `max_window_layers` layers sliding."""
    return SLIDING if index % 2 == 0 and index < config.count("max_window_layers") else FULL


def _has_rope(config: Config, index: int) -> bool:
    listed = config.indexes("no_rope_layers") or ()
    if index < len(listed):
        return bool(listed[index])
    return bool((index + 1) % config.size("no_rope_layer_interval"))


def chunked_with_rope(config: Config, index: int) -> str:
    return CHUNKED if _has_rope(config, index) else FULL


def sliding_without_rope(config: Config, index: int) -> str:
    return SLIDING if config.flag("use_sliding_window") and not _has_rope(config, index) else FULL
