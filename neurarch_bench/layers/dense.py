"""Linear layers, embeddings and position tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import roles, rules
from .base import FEATURES, SEQUENCE, Fault, Layer, Shape, Takes, construct, register
from .patterns import POINTWISE_BIASED, Flow, View, chain, mix_last


@register
class Linear(Layer):
    """A linear layer projects the last axis, and may share an embedding's weight."""

    type_name = "linear"
    doc = "nn.Linear on the last axis; tiedTo names an embedding whose weight it shares"
    takes = FEATURES
    parts = (roles.LINEAR,)
    width_key = "inFeatures"

    in_features: int = field(values.size)
    out_features: int = field(values.size)
    bias: bool = field(values.flag, True)
    tied_to: str | None = field(values.name, None)

    def shape(self, x: Shape) -> Shape:
        return (*x[:-1], self.out_features)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(mix_last(inputs[0], self.out_features), biased=self.bias)

    def params(self) -> int:
        weights = 0 if self.tied_to else self.matmul_params()
        biases = self.out_features if self.bias else 0
        return weights + biases

    def matmul_params(self) -> int:
        return self.in_features * self.out_features

    def widths(self) -> tuple[int, ...]:
        return self.in_features, self.out_features

    def module(self, x: Shape) -> str:
        return construct("nn.Linear", self.in_features, self.out_features, bias=(self.bias, True))


@register
class Embedding(Layer):
    """An embedding looks up a vector for each id."""

    type_name = "embedding"
    doc = "nn.Embedding; appends an axis"
    takes = Takes("[B,...] int")
    dtype = "int"
    parts: ClassVar[tuple[roles.Part, ...]] = (("embedding",),)

    num_embeddings: int = field(values.size, aliases=("vocabSize",))
    embedding_dim: int = field(values.size)

    def shape(self, x: Shape) -> Shape:
        return (*x, self.embedding_dim)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        ids = (*inputs[0], 1)
        return chain(View(inputs[0], ids), mix_last(ids, self.embedding_dim), biased=True)

    def params(self) -> int:
        return self.num_embeddings * self.embedding_dim

    def table_params(self) -> int:
        return self.params()

    def widths(self) -> tuple[int, ...]:
        return self.num_embeddings, self.embedding_dim

    def module(self, x: Shape) -> str:
        return construct("nn.Embedding", self.num_embeddings, self.embedding_dim)


@register
class EmbeddingBag(Embedding):
    """An embedding bag looks up several ids and pools their vectors into one."""

    type_name = "embeddingBag"
    doc = "nn.EmbeddingBag, giving [B,D]; mode is mean, sum or max"
    takes = Takes("[B,N] int", 2, 2)
    parts = (("embedding",), roles.POOLING)

    mode: str = field(values.one_of("mean", "sum", "max"), "mean")

    def shape(self, x: Shape) -> Shape:
        return (1, self.embedding_dim)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(mix_last(inputs[0], self.embedding_dim), biased=True)

    def module(self, x: Shape) -> str:
        sizes = self.num_embeddings, self.embedding_dim
        return construct("nn.EmbeddingBag", *sizes, mode=(self.mode, "mean"))


_SINUSOIDS = """
class SinusoidalPositions(nn.Module):
    def __init__(self, dim, max_len):
        super().__init__()
        self.dim, self.max_len = dim, max_len

    def forward(self, x):
        length = x.shape[1]
        if length > self.max_len or x.shape[2] != self.dim:
            raise ValueError(f"{tuple(x.shape)} does not fit {self.max_len} x {self.dim}")
        feature = torch.arange(self.dim, device=x.device)
        rate = 10000.0 ** (-(feature - feature % 2) / self.dim)
        angle = torch.arange(length, device=x.device)[:, None] * rate
        return x + torch.where(feature % 2 == 0, angle.sin(), angle.cos()).to(x.dtype)
"""

_LEARNED_POSITIONS = """
class LearnedPositions(nn.Module):
    def __init__(self, dim, max_len):
        super().__init__()
        self.table = nn.Embedding(max_len, dim)

    def forward(self, x):
        return x + self.table(torch.arange(x.shape[1], device=x.device)).view(x.shape[1:])
"""


@register
class PositionalEncoding(Layer):
    """A positional encoding adds fixed sinusoids to a sequence."""

    type_name = "positionalEncoding"
    doc = "adds fixed sinusoids; L at most maxLen"
    takes = SEQUENCE
    parts = (("position",),)
    width_key = "embedDim"
    helpers = (_SINUSOIDS,)

    embed_dim: int = field(values.size)
    max_len: int = field(values.size)

    def shape(self, x: Shape) -> Shape:
        if x[1] > self.max_len:
            message = f"maxLen is {self.max_len} but its input {dims(x)} has {x[1]} tokens"
            raise Fault(rules.WIDTH, f"{message}; raise maxLen to {x[1]}", [x])
        return x

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return POINTWISE_BIASED

    def module(self, x: Shape) -> str:
        return construct("SinusoidalPositions", self.embed_dim, self.max_len)


@register
class LearnedPositionalEmbedding(PositionalEncoding):
    """This encoding adds a learned vector for each position."""

    type_name = "learnedPositionalEmbedding"
    doc = "adds a learned maxLen x embedDim table; L at most maxLen"
    helpers = (_LEARNED_POSITIONS,)

    def params(self) -> int:
        return self.max_len * self.embed_dim

    def table_params(self) -> int:
        return self.params()

    def unreachable_params(self, x: Shape) -> int:
        return (self.max_len - x[1]) * self.embed_dim

    def module(self, x: Shape) -> str:
        return construct("LearnedPositions", self.embed_dim, self.max_len)
