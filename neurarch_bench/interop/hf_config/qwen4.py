"""Qwen4: several residual streams, mixed by gates, and tables of hashed n-grams."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count, islice

from ...common.errors import BenchError
from .config import Config
from .parts import LanguageModelBuilder, Part
from .stacks import layers_of

_MAX_NGRAM_ROWS = 10**9
_MAX_NGRAM_HEADS = 1024


def qwen4(builder: LanguageModelBuilder, config: Config) -> None:
    """Add Qwen4's layers, and the final read of its streams."""
    streams = _Streams(builder, config.size("hc_count"), config.size("hc_lowrank"))
    with_ngrams = set(config.indexes("ple_layer_ids") or ())
    primes = _table_sizes(config, len(with_ngrams)) if with_ngrams else iter(())
    builder.add("streams", "upsample", scaleFactor=streams.count)
    for index, (mixer, mlp) in enumerate(layers_of(config)):
        if index + 1 in with_ngrams:
            streams.add_ngrams(f"layer{index}.ngrams", config, primes)
        streams.add_sublayer(f"layer{index}.attention", mixer)
        streams.add_sublayer(f"layer{index}.mlp", mlp)
    streams.read("streams")


def _ngram_heads(config: Config) -> int:
    return (config.size("ngram_size") - 1) * config.size("heads_per_ngram")


def _table_sizes(config: Config, layers: int) -> Iterator[int]:
    """Return the rows of each head's table, which are successive primes."""
    least = config.size("ngram_vocab_size_base")
    if least > _MAX_NGRAM_ROWS or not 0 < layers * _ngram_heads(config) <= _MAX_NGRAM_HEADS:
        limits = f"1 to {_MAX_NGRAM_HEADS:,} heads in all, of up to {_MAX_NGRAM_ROWS:,} rows"
        raise BenchError(f"ple_layer_ids and the ngram keys must give {limits}")
    return filter(_is_prime, count(max(least, 2)))


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


class _Streams:
    """The streams lie side by side in the features, as [width, count]."""

    def __init__(self, builder: LanguageModelBuilder, count: int, rank: int) -> None:
        self.builder, self.count, self.rank = builder, count, rank
        self.width = builder.width * count

    def _apart(self, name: str, source: str) -> str:
        return self.builder.features(name, source, self.builder.width, self.count)

    def read(self, name: str) -> tuple[str, str]:
        """Return the streams normed, and their gated mean."""
        builder = self.builder
        normed = builder.norm(f"{name}_norm", width=self.width)
        builder.linear(f"{name}_mix_down", normed, self.width, self.rank)
        activated = builder.add(f"{name}_mix_silu", "silu")
        builder.linear(f"{name}_mix_up", activated, self.rank, self.width)
        gate = builder.add(f"{name}_mix_sigmoid", "sigmoid")
        builder.add(f"{name}_mix", "multiply", normed, gate)
        self._apart(f"{name}_mix_apart", builder.last)
        return normed, builder.add(f"{name}_mean", "mean", dim=3)

    def _spread(self, name: str, value: str, scores: str) -> str:
        """Return the value once for each stream, times the sigmoid of that stream's score."""
        builder = self.builder
        builder.add(f"{name}_shares", "sigmoid", scores)
        shares = builder.features(f"{name}_shares_row", builder.last, 1, self.count)
        column = builder.features(f"{name}_column", value, builder.width, 1)
        builder.add(f"{name}_spread", "multiply", column, shares)
        return builder.features(f"{name}_flat", builder.last, self.width)

    def add_sublayer(self, name: str, part: Part) -> None:
        builder = self.builder
        streams = builder.last
        normed, mean = self.read(name)
        value = part.add_to(builder, name, mean)
        scores = builder.linear(f"{name}_inject", normed, self.width, self.count)
        builder.add(f"{name}_add", "add", streams, self._spread(name, value, scores))

    def add_ngrams(self, name: str, config: Config, primes: Iterator[int]) -> None:
        """Add a table of n-grams to the streams.

        The graph looks up a token's own id, where the model hashes it with those before.
        """
        builder = self.builder
        streams = builder.last
        heads = _ngram_heads(config)
        width = config.optional("ple_embed_dim") or builder.width
        unit = config.size("make_ngram_vocab_size_divisible_by")
        rows = -(-sum(islice(primes, heads)) // unit) * unit
        builder.embedding(name, rows, width // heads)
        found = builder.add(f"{name}_heads", "upsample", scaleFactor=heads)

        builder.linear(f"{name}_k", found, width, self.width)
        keys = builder.norm(f"{name}_k_norm", width=self.width)
        queries = builder.norm(f"{name}_q_norm", streams, self.width)
        builder.add(f"{name}_match", "multiply", keys, queries)
        self._apart(f"{name}_match_apart", builder.last)
        scores = builder.add(f"{name}_scores", "sum", dim=2)
        gated = self._spread(name, builder.linear(f"{name}_v", found, width, builder.width), scores)

        kernel, dilation = config.size("ple_conv_kernel_size"), config.size("ngram_size")
        channels = dict.fromkeys(("inChannels", "outChannels", "groups"), self.width)
        builder.norm(f"{name}_conv_norm", gated, self.width)
        builder.add(f"{name}_channels", "permute", dims=[0, 2, 1])
        builder.add(f"{name}_pad", "pad", dim=2, before=(kernel - 1) * dilation)
        builder.add(
            f"{name}_conv", "conv1d", kernelSize=kernel, dilation=dilation, bias=False, **channels
        )
        builder.add(f"{name}_tokens", "permute", dims=[0, 2, 1])
        builder.add(f"{name}_add", "add", streams, gated, builder.add(f"{name}_silu", "silu"))
