"""A Hugging Face `config.json` as an ordinary graph, with the same weights and the same cache."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any, NamedTuple

from ..common import values
from ..common.errors import BenchError, Unsupported
from ..common.text import fold, join, quote
from ..graph import Builder, Graph
from .hf_defaults import DEFAULTS, EXPERT_COUNTS, SYNONYMS

DEFAULT_CONTEXT = 4096
MAX_LAYERS = 10_000

Params = dict[str, Any]


class Imported(NamedTuple):
    graph: Graph
    context: int
    notes: list[str]


def is_config(raw: object) -> bool:
    keys = {fold(key) for key in raw} if isinstance(raw, dict) else set()
    return "components" not in keys and not keys.isdisjoint(
        ("modeltype", "textconfig", "hiddensize")
    )


class _Config:
    def __init__(self, raw: dict[str, Any]) -> None:
        self._given = {fold(key): value for key, value in raw.items()}
        self.assumed: dict[str, int] = {}
        spelled = self._given.get("modeltype")
        if not isinstance(spelled, str):
            raise BenchError("the config has no model_type, and none is guessed")
        self.type = spelled.strip().lower()
        if self.type not in DEFAULTS:
            raise Unsupported(f"model_type {quote(spelled)} is not supported; {join(DEFAULTS)} are")

    def reads(self, key: str) -> bool:
        return key in DEFAULTS[self.type]

    def optional(self, key: str, read: values.Reader[Any] = values.size) -> Any:
        """None where the key is null, or is one that this type ignores."""
        if not self.reads(key):
            return None
        spellings = (key, *SYNONYMS.get(key, ()))
        written = [self._given[fold(s)] for s in spellings if fold(s) in self._given]
        value = written[0] if written else DEFAULTS[self.type][key]
        if not written and type(value) is int and value > 1:
            self.assumed[key] = value
        try:
            return None if value is None else read(value)
        except values.Invalid as wanted:
            raise BenchError(f"{key} is {quote(value)} but must be {wanted}") from None

    def size_or(self, key: str, otherwise: int) -> int:
        value = self.optional(key) or otherwise
        if fold(key) not in self._given:
            self.assumed[key] = value
        return value

    def size(self, key: str) -> int:
        if (value := self.optional(key)) is None:
            raise BenchError(f"{key} is missing or null but must be a positive whole number")
        return int(value)

    def count(self, key: str) -> int:
        return self.optional(key, values.natural) or 0

    def flag(self, key: str) -> bool:
        return bool(self.optional(key, values.flag))

    def depth(self, key: str) -> int:
        if (layers := self.size(key)) > MAX_LAYERS:
            raise BenchError(f"{key} is {layers:,}; the limit is {MAX_LAYERS:,}")
        return layers


def import_config(raw: dict[str, Any], context: int | None = None) -> Imported:
    notes = []
    if isinstance(inner := raw.get("text_config"), dict):
        raw = {key: raw[key] for key in ("model_type", "tie_word_embeddings") if key in raw} | inner
        notes.append("only the language model in text_config is counted")
    if "quantization_config" in raw:
        notes.append("quantization_config is not read; choose the precision with --weights")
    config = _Config(raw)
    gpt2 = config.type == "gpt2"
    positions = config.size("n_positions" if gpt2 else "max_position_embeddings")
    context = context or min(positions, DEFAULT_CONTEXT)
    if context > positions:
        notes.append(
            f"the context of {context:,} is past the {positions:,} positions of this config"
        )

    vocabulary, width = config.size("vocab_size"), config.size("n_embd" if gpt2 else "hidden_size")
    net = Builder()
    tokens = min(context, positions) if gpt2 else context
    net.source("input_ids", "input", shape=[1, tokens], dtype="int")
    net.add("embed_tokens", "embedding", numEmbeddings=vocabulary, embeddingDim=width)
    if gpt2:
        net.add("positions", "learnedPositionalEmbedding", embedDim=width, maxLen=positions)
        _gpt2_layers(net, config, width)
    else:
        _decoder_layers(net, config, width)
    net.add("norm", "layerNorm" if gpt2 else "rmsNorm", normalizedShape=width)
    tie = {"tiedTo": "embed_tokens"} if config.flag("tie_word_embeddings") else {}
    net.add("lm_head", "linear", inFeatures=width, outFeatures=vocabulary, bias=False, **tie)
    net.add("logits", "output")
    if config.assumed:
        sizes = join(f"{key} {value}" for key, value in config.assumed.items())
        notes.append(f"left out, and so taken from the defaults of {config.type}: {sizes}")
    classes = raw.get("architectures")
    if isinstance(classes, list) and not any(re.search("CausalLM|LMHead", str(c)) for c in classes):
        notes.append(f"it is counted as a causal language model, not as {quote(classes)}")
    return Imported(net.graph()._replace(name=config.type), context, notes)


def _sublayer(
    net: Builder,
    name: str,
    norm: str,
    width: int,
    kind: str,
    params: Params,
    sandwich: bool = False,
) -> None:
    stream = net.last
    net.add(f"{name}_norm", norm, normalizedShape=width)
    net.add(name, kind, embedDim=width, **params)
    if sandwich:
        net.add(f"{name}_post_norm", norm, normalizedShape=width)
    net.add(f"{name}_add", "add", stream, net.last)


def _gpt2_layers(net: Builder, config: _Config, width: int) -> None:
    if config.flag("add_cross_attention"):
        raise Unsupported("gpt2 with add_cross_attention is not supported")
    attention = {"numHeads": config.size("n_head"), "causal": True}
    mlp = {"ffDim": config.optional("n_inner") or 4 * width}
    for index in range(config.depth("n_layer")):
        _sublayer(
            net, f"layer{index}.attention", "layerNorm", width, "multiHeadAttention", attention
        )
        _sublayer(net, f"layer{index}.mlp", "layerNorm", width, "feedForward", mlp)


def _decoder_layers(net: Builder, config: _Config, width: int) -> None:
    """As decoderBlocks where those can say it, and otherwise part by part."""
    depth = config.depth("num_hidden_layers")
    attention = _attention(config, width)
    layers = [
        (attention | ({"windowSize": window} if window else {}), mlp)
        for window, mlp in zip(_windows(config, depth), _feed_forwards(config, depth))
    ]
    gemma = config.type.startswith("gemma")
    if gemma or config.flag("attention_bias") != config.flag("mlp_bias"):
        sandwich = config.type == "gemma2"
        for index, (attention, mlp) in enumerate(layers):
            attention = attention | {"causal": True, "rotary": True}
            kind = "mixtureOfExperts" if "topK" in mlp else "geglu" if gemma else "swiglu"
            _sublayer(
                net,
                f"layer{index}.attention",
                "rmsNorm",
                width,
                "groupedQueryAttention",
                attention,
                sandwich,
            )
            _sublayer(net, f"layer{index}.mlp", "rmsNorm", width, kind, mlp, sandwich)
        return
    first = 0
    for (attention, mlp), run in groupby(layers):
        count = len(list(run))
        name = f"layers{first}-{first + count - 1}" if count > 1 else f"layer{first}"
        net.add(name, "decoderBlock", embedDim=width, numLayers=count, **attention | mlp)
        first += count


def _attention(config: _Config, width: int) -> Params:
    heads = config.size("num_attention_heads")
    if config.reads("kv_lora_rank"):
        if config.flag("attention_bias") or config.flag("mlp_bias"):
            raise Unsupported(f"{config.type} with attention_bias or mlp_bias is not supported")
        query = config.optional("q_lora_rank")
        return {
            "numHeads": heads,
            "kvLatentDim": config.size("kv_lora_rank"),
            "ropeHeadDim": config.size("qk_rope_head_dim"),
            "headDim": config.size("qk_nope_head_dim"),
            "vHeadDim": config.size("v_head_dim"),
        } | ({"qLatentDim": query} if query else {})
    switches = {
        "bias": config.flag("attention_bias"),
        "qkvBias": config.type == "qwen2",
        "qkNorm": config.type.startswith("qwen3"),
    }
    return {
        "numHeads": heads,
        "numKVHeads": config.size_or("num_key_value_heads", heads),
        "headDim": config.optional("head_dim") or width // heads,
    } | {key: True for key, on in switches.items() if on}


def _windows(config: _Config, depth: int) -> list[int | None]:
    if config.reads("use_sliding_window") and not config.flag("use_sliding_window"):
        return [None] * depth
    window = config.optional("sliding_window")
    kinds = values.list_of(values.one_of("sliding_attention", "full_attention"))
    if listed := config.optional("layer_types", kinds):
        if len(listed) != depth:
            raise BenchError(f"layer_types has {len(listed)} entries for {depth} layers")
        return [window if kind == "sliding_attention" else None for kind in listed]
    if config.type == "gemma2":
        return [None if index % 2 else window for index in range(depth)]
    full_layers = config.count("max_window_layers")
    return [window if index >= full_layers else None for index in range(depth)]


def _feed_forwards(config: _Config, depth: int) -> list[Params]:
    dense = {"ffDim": config.size("intermediate_size")} | (
        {"bias": True} if config.flag("mlp_bias") else {}
    )
    experts = sum(map(config.count, EXPERT_COUNTS))  # a type reads one of them at most
    if not experts:
        return [dense] * depth
    if config.optional("moe_layer_freq") not in (None, 1):
        raise Unsupported("a moe_layer_freq other than 1 is not supported")
    shared = config.count("n_shared_experts")
    sparse = {
        "expertDim": config.optional("moe_intermediate_size") or dense["ffDim"],
        "numExperts": experts,
        "topK": config.size("num_experts_per_tok"),
    } | ({"numSharedExperts": shared} if shared else {})
    first, step = config.count("first_k_dense_replace"), config.optional("decoder_sparse_step") or 1
    kept_dense = set(
        config.optional("mlp_only_layers", values.list_of(values.natural, least=0)) or ()
    )
    return [
        sparse if index >= first and (index + 1) % step == 0 and index not in kept_dense else dense
        for index in range(depth)
    ]
