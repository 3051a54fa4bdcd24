"""Core families that build a transformer encoder from a spec."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ....common.rng import Rng
from ..requirements import AttentionStyle, KvBytes, MinWidth, Requirement, Setting
from .kit import Net, around, count, from_scratch, path, setting, size_requirements, stage
from .levels import STANDARD, band_width, by_level, draw_count
from .registry import Problem, family

_TEXTS = ("support tickets", "news stories", "protein sequences", "log lines", "contract clauses")
BLOCK_ROLES = ("attention", "residual", "linear", "nonlinearity", "linear", "residual")


class Encoder(NamedTuple):
    """The sizes of a transformer encoder that labels a text, or each of its tokens."""

    vocabulary: int
    tokens: int
    labels: int
    per_token: bool
    layers: int
    heads: int
    head_dim: int
    ff_dim: int

    @classmethod
    def draw(cls, rng: Rng, heads: int) -> Encoder:
        head_dim = rng.pick(16, 24, 32, 48, 64)
        return cls(
            vocabulary=rng.between(1000, 32000),
            tokens=rng.between(16, 256, 8),
            labels=rng.between(2, 60),
            per_token=rng.chance(0.3),
            layers=rng.between(2, 4),
            heads=heads,
            head_dim=head_dim,
            ff_dim=heads * head_dim * rng.between(4, 9) // 2,
        )

    @property
    def width(self) -> int:
        return self.heads * self.head_dim

    def build(self, add_blocks: Callable[[Net], object]) -> Net:
        net = Net()
        net.input("tokens", self.tokens, vocabulary=self.vocabulary)
        net.add("embed", "embedding", numEmbeddings=self.vocabulary, embeddingDim=self.width)
        net.add("position", "positionalEncoding", embedDim=self.width, maxLen=self.tokens)
        add_blocks(net)
        if not self.per_token:
            net.add("pool", "mean", dim=1)
        net.linear("head", self.width, self.labels)
        if self.per_token:
            net.output(self.tokens, self.labels)
        else:
            net.output(self.labels)
        return net

    def job(self, rng: Rng) -> str:
        """Draw the words that say what the encoder is for."""
        texts = f"{self.tokens}-token {rng.pick(*_TEXTS)}"
        if self.per_token:
            return f"gives every token of {texts} one of {self.labels} tags"
        return f"sorts {texts} into {self.labels} classes"

    def requirements(self, rng: Rng, level: int, net: Net) -> list[Requirement]:
        head = stage("linear") if self.per_token else stage("pooling", "linear")
        return [
            path(stage("embedding", "position"), stage(*BLOCK_ROLES, times=self.layers), head),
            count("attention", self.layers),
            count("embedding", 1),
            count("position", 1),
            path(stage("norm", times=2 * self.layers)),
            setting("modelWidth", self.width),
            setting("heads", self.heads),
            Setting(measure="span", low=self.tokens),
            AttentionStyle(causal=False),
            *size_requirements(rng, level, net.params(), fixed=self.vocabulary * self.width),
            MinWidth(width=self.width // 2),
        ]


def add_block(net: Net, prefix: str, width: int, ff_dim: int, kind: str, **heads: Any) -> str:
    """Add a pre-norm transformer layer, in parts."""
    stream = net.last
    net.add(f"{prefix}norm1", "layerNorm", normalizedShape=width)
    net.add(f"{prefix}attn", kind, embedDim=width, **heads)
    stream = net.add(f"{prefix}add1", "add", stream, net.last)
    net.add(f"{prefix}norm2", "layerNorm", normalizedShape=width)
    net.add(f"{prefix}ffn", "feedForward", embedDim=width, ffDim=ff_dim)
    return net.add(f"{prefix}add2", "add", stream, net.last)


@family("transformer-encoder", "core")
def transformer_encoder(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for a transformer encoder of a given depth, width and number of heads."""
    encoder = Encoder.draw(rng, rng.pick(2, 3, 4, 6, 8))
    layers = draw_count(rng, level, (1, 2), (2, 4), (2, 8), (6, 12), (12, 24))
    encoder = encoder._replace(layers=layers)
    sizes = {
        "embedDim": encoder.width,
        "numHeads": encoder.heads,
        "ffDim": encoder.ff_dim,
        "numLayers": encoder.layers,
    }
    net = encoder.build(lambda net: net.add("blocks", "transformerBlock", **sizes))
    verb = rng.pick("Design", "Build")
    spec = f"{verb} a {layers}-layer transformer encoder that {encoder.job(rng)}."
    requirements = [*encoder.requirements(rng, level, net), setting("headSize", encoder.head_dim)]
    return from_scratch(spec, net, requirements)


@family("gqa-encoder", "core")
def gqa_encoder(rng: Rng, level: int = STANDARD) -> Problem:
    """Ask for an encoder with grouped-query attention, inside a band of KV cache."""
    kv_heads = rng.between(1, 4)
    encoder = Encoder.draw(rng, kv_heads * rng.between(2, 4))
    layers = by_level(level, 1, 2, encoder.layers, encoder.layers + 2, encoder.layers + 4)
    encoder = encoder._replace(layers=layers)

    def add_blocks(net: Net) -> None:
        for i in range(1, encoder.layers + 1):
            heads = {"numHeads": encoder.heads, "numKVHeads": kv_heads}
            add_block(
                net, f"b{i}_", encoder.width, encoder.ff_dim, "groupedQueryAttention", **heads
            )

    net = encoder.build(add_blocks)
    kv_bytes = 4 * kv_heads * encoder.head_dim * encoder.layers
    low, high = around(rng, kv_bytes, kv_bytes * band_width(level, 250) // 1000)
    verb = rng.pick("Design", "Build")
    spec = (
        f"{verb} a {layers}-layer encoder that {encoder.job(rng)}. Memory is "
        "tight, so query heads must share keys and values (grouped-query attention)."
    )
    requirements = [
        *encoder.requirements(rng, level, net),
        setting("headSize", encoder.head_dim),
        Setting(measure="kvHeads", high=encoder.heads // 2),
        KvBytes(low=low, high=high),
    ]
    return from_scratch(spec, net, requirements)
