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


def qwen4(net: LanguageModelBuilder, config: Config) -> None:
    streams = _Streams(net, config.size("hc_count"), config.size("hc_lowrank"))
    with_ngrams = set(config.indexes("ple_layer_ids") or ())
    primes = _table_sizes(config, len(with_ngrams)) if with_ngrams else iter(())
    net.add("streams", "upsample", scaleFactor=streams.count)
    for index, (mixer, mlp) in enumerate(layers_of(config)):
        if index + 1 in with_ngrams:
            streams.add_ngrams(f"layer{index}.ngrams", config, primes)
        streams.add_sublayer(f"layer{index}.attention", mixer)
        streams.add_sublayer(f"layer{index}.mlp", mlp)
    streams.read("streams")


def _ngram_heads(config: Config) -> int:
    return (config.size("ngram_size") - 1) * config.size("heads_per_ngram")


def _table_sizes(config: Config, layers: int) -> Iterator[int]:
    """Each head's table has the next prime number of rows."""
    least = config.size("ngram_vocab_size_base")
    if least > _MAX_NGRAM_ROWS or not 0 < layers * _ngram_heads(config) <= _MAX_NGRAM_HEADS:
        limits = f"1 to {_MAX_NGRAM_HEADS:,} heads in all, of up to {_MAX_NGRAM_ROWS:,} rows"
        raise BenchError(f"ple_layer_ids and the ngram keys must give {limits}")
    return (n for n in count(max(least, 2)) if all(n % d for d in range(2, math.isqrt(n) + 1)))


class _Streams:
    """The streams lie side by side in the features, as [width, count]."""

    def __init__(self, net: LanguageModelBuilder, count: int, rank: int) -> None:
        self.net, self.count, self.rank, self.width = net, count, rank, net.width * count

    def _apart(self, name: str, source: str) -> str:
        return self.net.features(name, source, self.net.width, self.count)

    def read(self, name: str) -> tuple[str, str]:
        """Return the streams normed, and their gated mean."""
        net = self.net
        normed = net.norm(f"{name}_norm", width=self.width)
        net.linear(f"{name}_mix_down", normed, self.width, self.rank)
        net.linear(f"{name}_mix_up", net.add(f"{name}_mix_silu", "silu"), self.rank, self.width)
        net.add(f"{name}_mix", "multiply", normed, net.add(f"{name}_mix_sigmoid", "sigmoid"))
        self._apart(f"{name}_mix_apart", net.last)
        return normed, net.add(f"{name}_mean", "mean", dim=3)

    def _spread(self, name: str, value: str, scores: str) -> str:
        """Return the value once for each stream, times the sigmoid of that stream's score."""
        net = self.net
        net.add(f"{name}_shares", "sigmoid", scores)
        shares = net.features(f"{name}_shares_row", net.last, 1, self.count)
        column = net.features(f"{name}_column", value, net.width, 1)
        net.add(f"{name}_spread", "multiply", column, shares)
        return net.features(f"{name}_flat", net.last, self.width)

    def add_sublayer(self, name: str, part: Part) -> None:
        net, streams = self.net, self.net.last
        normed, mean = self.read(name)
        value = part.add_to(net, name, mean)
        scores = net.linear(f"{name}_inject", normed, self.width, self.count)
        net.add(f"{name}_add", "add", streams, self._spread(name, value, scores))

    def add_ngrams(self, name: str, config: Config, primes: Iterator[int]) -> None:
        """The graph looks up a token's own id, where the model hashes it with those before."""
        net, streams, heads = self.net, self.net.last, _ngram_heads(config)
        width = config.optional("ple_embed_dim") or net.width
        unit = config.size("make_ngram_vocab_size_divisible_by")
        rows = -(-sum(islice(primes, heads)) // unit) * unit
        net.embedding(name, rows, width // heads)
        found = net.add(f"{name}_heads", "upsample", scaleFactor=heads)

        net.linear(f"{name}_k", found, width, self.width)
        keys = net.norm(f"{name}_k_norm", width=self.width)
        net.add(f"{name}_match", "multiply", keys, net.norm(f"{name}_q_norm", streams, self.width))
        self._apart(f"{name}_match_apart", net.last)
        scores = net.add(f"{name}_scores", "sum", dim=2)
        gated = self._spread(name, net.linear(f"{name}_v", found, width, net.width), scores)

        kernel, dilation = config.size("ple_conv_kernel_size"), config.size("ngram_size")
        channels = dict.fromkeys(("inChannels", "outChannels", "groups"), self.width)
        net.norm(f"{name}_conv_norm", gated, self.width)
        net.add(f"{name}_channels", "permute", dims=[0, 2, 1])
        net.add(f"{name}_pad", "pad", dim=2, before=(kernel - 1) * dilation)
        net.add(
            f"{name}_conv", "conv1d", kernelSize=kernel, dilation=dilation, bias=False, **channels
        )
        net.add(f"{name}_tokens", "permute", dims=[0, 2, 1])
        net.add(f"{name}_add", "add", streams, gated, net.add(f"{name}_silu", "silu"))
