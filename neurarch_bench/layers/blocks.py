"""Stacks of transformer and state-space layers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeVar

from ..common import values
from ..common.record import Derived, field
from ..common.text import join
from . import roles, rules
from .attention import HeadedLayer
from .base import Attention, Experts, Fault, Layer, Shape, construct, register
from .compact_attention import HEAD_DIM, V_HEAD_DIM, GroupedQueryAttention, Mla
from .feed_forward import MixtureOfExperts, SwiGlu
from .state_space import Mamba2, Stateful

P = TypeVar("P", bound=Layer)


def _stacked(one: str, count: int) -> str:
    """Return the source of `count` copies of a module in a row."""
    if count == 1:
        return one
    body = f"{one}\nfor _ in range({count})".replace("\n", "\n    ")
    return f"nn.Sequential(*[\n    {body}\n])"


def _part(block: Layer, kind: type[P], **fixed: Any) -> P:
    """Build a part of a block, from those of the block's parameters that it has."""
    given = [item.attribute for item in kind.fields.values() if block.given(item)]
    shared = {attribute: getattr(block, attribute) for attribute in given}
    return kind(**(shared | fixed))


def _decoder_layer(x: Shape, width: int, mixer: Layer, feed_forward: Layer) -> str:
    parts = (width, mixer.module(x), feed_forward.module(x))
    return "DecoderLayer(\n" + "".join(f"    {part},\n" for part in parts) + ")"


class _Stack(HeadedLayer):
    """A stack repeats one block of attention and feed-forward `num_layers` times."""

    ff_dim: int
    num_layers: int = field(values.size, 1)

    def repeats(self) -> int:
        return self.num_layers


@register
class TransformerBlock(_Stack):
    """A transformer block is a stack of PyTorch's encoder layers."""

    type_name = "transformerBlock"
    doc = (
        "numLayers of nn.TransformerEncoderLayer: multiHeadAttention, add, layerNorm, linear, "
        "ReLU, linear, add, layerNorm; with biases, not causal"
    )
    parts = (
        *(roles.ATTENTION, roles.RESIDUAL, roles.LAYER_NORM),
        *(roles.LINEAR, roles.RELU, roles.LINEAR, roles.RESIDUAL, roles.LAYER_NORM),
    )

    ff_dim: int = field(values.size, Derived("4*embedDim", lambda block: 4 * block.embed_dim))

    def params(self) -> int:
        return self.matmul_params() + self.num_layers * (9 * self.embed_dim + self.ff_dim)

    def matmul_params(self) -> int:
        return self.num_layers * (super().matmul_params() + 2 * self.embed_dim * self.ff_dim)

    def widths(self) -> tuple[int, ...]:
        return self.embed_dim, self.ff_dim, self.embed_dim

    def module(self, x: Shape) -> str:
        sizes = self.embed_dim, self.num_heads, self.ff_dim
        one = construct("nn.TransformerEncoderLayer", *sizes, batch_first=(True, False))
        return _stacked(one, self.num_layers)


_DECODER_LAYER = """
class DecoderLayer(nn.Module):
    def __init__(self, dim, attention, feed_forward):
        super().__init__()
        self.attention_norm, self.attention = nn.RMSNorm(dim), attention
        self.feed_forward_norm, self.feed_forward = nn.RMSNorm(dim), feed_forward

    def forward(self, x):
        x = x + self.attention(self.attention_norm(x))
        return x + self.feed_forward(self.feed_forward_norm(x))
"""


@register
class DecoderBlock(_Stack):
    """A decoder block is a stack of causal layers, each with a norm before its two parts."""

    type_name = "decoderBlock"
    doc = (
        "numLayers of: rmsNorm, causal attention with rotary positions, add, rmsNorm, "
        "feed-forward, add. The attention is mla if kvLatentDim is given, else "
        "groupedQueryAttention. The feed-forward is mixtureOfExperts with experts ffDim wide if "
        "numExperts is given, else swiglu. Each part takes the parameters that it has, and "
        "ignores the rest"
    )
    parts = (
        *(roles.RMS_NORM, roles.ATTENTION, roles.RESIDUAL),
        *(roles.RMS_NORM, *roles.FEED_FORWARD, roles.RESIDUAL),
    )

    ff_dim: int = field(values.size, aliases=("intermediateSize", "expertDim"))
    num_kv_heads: int = field(values.size, Derived("numHeads", lambda block: block.num_heads))
    head_dim: int = field(values.size, HEAD_DIM)
    bias: bool = field(values.flag, False)
    qkv_bias: bool = field(values.flag, False)
    qk_norm: bool = field(values.flag, False)
    window_size: int | None = field(values.size, None)
    kv_latent_dim: int | None = field(values.size, None)
    rope_head_dim: int | None = field(values.size, None)
    q_latent_dim: int | None = field(values.size, None)
    v_head_dim: int = field(values.size, V_HEAD_DIM)
    num_experts: int | None = field(values.size, None)
    top_k: int | None = field(values.size, None)
    num_shared_experts: int = field(values.natural, 0)

    @cached_property
    def _attention(self) -> HeadedLayer:
        if self.kv_latent_dim:
            return _part(self, Mla, causal=True)
        kv_heads = self.num_kv_heads
        return _part(self, GroupedQueryAttention, num_kv_heads=kv_heads, causal=True, rotary=True)

    @cached_property
    def _feed_forward(self) -> Layer:
        return _part(self, MixtureOfExperts) if self.num_experts else _part(self, SwiGlu)

    def faults(self) -> Iterable[Fault]:
        for part, switch, needed in (
            (self._attention, "kvLatentDim", "ropeHeadDim"),
            (self._feed_forward, "numExperts", "topK"),
        ):
            if self.given(self.fields[switch]) and not self.given(self.fields[needed]):
                yield Fault(rules.MISSING_PARAMS, f"{needed} is required with {switch}")
            else:
                yield from part.faults()
        used = {"ffDim", "numLayers", *self._attention.fields, *self._feed_forward.fields}
        unused = [key for key, item in self.fields.items() if key not in used and self.given(item)]
        if unused:
            parts = f"{self._attention.type_name} and {self._feed_forward.type_name}"
            yield Fault(rules.IGNORED_PARAM, f"its parts, {parts}, do not use {join(unused)}")

    def attention(self) -> Attention:
        return self._attention.attention()

    def _biased(self) -> bool:
        return self._attention._biased() or getattr(self._feed_forward, "bias", False)

    def experts(self) -> Experts | None:
        return self._feed_forward.experts()

    def params(self) -> int:
        one = 2 * self.embed_dim + self._attention.params() + self._feed_forward.params()
        return self.num_layers * one

    def matmul_params(self) -> int:
        one = self._attention.matmul_params() + self._feed_forward.matmul_params()
        return self.num_layers * one

    def widths(self) -> tuple[int, ...]:
        return self.embed_dim, self._attention.widths()[1], self.ff_dim, self.embed_dim

    def sources(self) -> tuple[str, ...]:
        return (*self._attention.sources(), *self._feed_forward.sources(), _DECODER_LAYER)

    def module(self, x: Shape) -> str:
        one = _decoder_layer(x, self.embed_dim, self._attention, self._feed_forward)
        return _stacked(one, self.num_layers)


@register
class StateSpaceBlock(Stateful):
    """A state-space block is a decoder block with a Mamba-2 mixer in place of attention."""

    type_name = "stateSpaceBlock"
    doc = (
        "a decoderBlock with mamba2 in place of attention. Its feed-forward is swiglu, or with "
        "numExperts and topK a mixtureOfExperts"
    )
    parts = (
        *(roles.RMS_NORM, roles.STATE_SPACE, roles.RESIDUAL),
        *(roles.RMS_NORM, *roles.FEED_FORWARD, roles.RESIDUAL),
    )

    ff_dim: int = field(values.size, aliases=("intermediateSize", "expertDim"))
    num_layers: int = field(values.size, 1)
    num_experts: int | None = field(values.size, None)
    top_k: int | None = field(values.size, None)

    @cached_property
    def _feed_forward(self) -> Layer:
        return _part(self, MixtureOfExperts) if self.num_experts else _part(self, SwiGlu)

    @cached_property
    def _parts(self) -> tuple[Layer, Layer]:
        return _part(self, Mamba2), self._feed_forward

    def faults(self) -> Iterable[Fault]:
        yield from super().faults()
        if self.num_experts and not self.top_k:
            yield Fault(rules.MISSING_PARAMS, "topK is required with numExperts")
        elif self.top_k and not self.num_experts:
            yield Fault(rules.IGNORED_PARAM, "without numExperts, it does not use topK")
        else:
            yield from self._feed_forward.faults()

    def repeats(self) -> int:
        return self.num_layers

    def experts(self) -> Experts | None:
        return self._feed_forward.experts()

    def params(self) -> int:
        return self.num_layers * sum(self.embed_dim + part.params() for part in self._parts)

    def matmul_params(self) -> int:
        return self.num_layers * sum(part.matmul_params() for part in self._parts)

    def widths(self) -> tuple[int, ...]:
        return self.embed_dim, self.inner, self.ff_dim, self.embed_dim

    def sources(self) -> tuple[str, ...]:
        mixer, feed_forward = self._parts
        return (*mixer.sources(), *feed_forward.sources(), _DECODER_LAYER)

    def module(self, x: Shape) -> str:
        return _stacked(_decoder_layer(x, self.embed_dim, *self._parts), self.num_layers)
