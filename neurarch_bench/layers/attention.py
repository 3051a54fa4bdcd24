"""Attention as nn.MultiheadAttention does it, and what all attention layers share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from ..common import values
from ..common.record import Derived, field
from ..common.text import dims
from . import roles, rules
from .base import (
    SEQUENCE,
    Attention,
    Fault,
    Layer,
    Shape,
    Takes,
    construct,
    must_divide,
    register,
)
from .patterns import Flow, Mix, band, chain, mix_last

EMBED_DIM_SPELLINGS = ("hiddenDim", "dModel")

VISIBLE = '''
def visible(length, causal, window, device):
    """Which keys each query may attend to; None for all of them."""
    if not causal and window is None:
        return None
    position = torch.arange(length, device=device)
    behind = position[:, None] - position
    near = behind.abs() < (window or length)
    return near & (behind >= 0) if causal else near
'''

_SELF_ATTENTION = """
class SelfAttention(nn.Module):
    def __init__(self, dim, heads, bias=True, causal=False, window=None):
        super().__init__()
        self.attention = nn.MultiheadAttention(dim, heads, bias=bias, batch_first=True)
        self.causal, self.window = causal, window

    def forward(self, x):
        mask = visible(x.shape[1], self.causal, self.window, x.device)
        hidden = None if mask is None else ~mask
        return self.attention(x, x, x, attn_mask=hidden, need_weights=False)[0]
"""


class HeadedLayer(Layer):
    """A headed layer splits a sequence's width among attention heads."""

    takes = SEQUENCE
    parts: ClassVar[tuple[roles.Part, ...]] = (roles.ATTENTION,)
    width_key = "embedDim"

    embed_dim: int = field(values.size, aliases=EMBED_DIM_SPELLINGS)
    num_heads: int = field(values.size)

    def faults(self) -> Iterable[Fault]:
        return must_divide("numHeads", self.num_heads, "embedDim", self.embed_dim)

    def attention(self) -> Attention:
        return self._equal_heads(causal=False, window=None)

    def _equal_heads(self, causal: bool, window: int | None) -> Attention:
        head_dim = self.embed_dim // self.num_heads
        return Attention(
            width=self.embed_dim,
            heads=self.num_heads,
            kv_heads=self.num_heads,
            head_dim=head_dim,
            v_head_dim=head_dim,
            kv_values=2 * self.embed_dim,
            decode_flops=4 * self.embed_dim,
            causal=causal,
            window=window,
        )

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        facts = self.attention()
        length = output[1]
        reach = (facts.held(length) - 1) * self.repeats()
        tokens = band(1, length, reach, 0 if facts.causal else reach)
        return chain(mix_last(output, self.embed_dim), tokens, biased=self._biased())

    def _biased(self) -> bool:
        return True

    def matmul_params(self) -> int:
        return 4 * self.embed_dim**2

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        # Every pair of tokens counts, masked or not, as in torch.utils.flop_counter.
        pairs = output[1] * inputs[-1][1] * self.repeats()
        return super().flops(inputs, output) + self.attention().pair_flops() * pairs

    def widths(self) -> tuple[int, ...]:
        facts = self.attention()
        inner = facts.heads * min(facts.head_dim, facts.v_head_dim)
        return self.embed_dim, inner, self.embed_dim


@register
class MultiHeadAttention(HeadedLayer):
    """In multi-head attention, every query head has keys and values of its own."""

    type_name = "multiHeadAttention"
    other_names = ("attention", "selfAttention")
    doc = "nn.MultiheadAttention on itself"
    helpers = (VISIBLE, _SELF_ATTENTION)

    bias: bool = field(values.flag, True)
    causal: bool = field(values.flag, False)
    window_size: int | None = field(values.size, None)

    def attention(self) -> Attention:
        return self._equal_heads(self.causal, self.window_size)

    def _biased(self) -> bool:
        return self.bias

    def params(self) -> int:
        biases = 4 * self.embed_dim if self.bias else 0
        return self.matmul_params() + biases

    def module(self, x: Shape) -> str:
        return construct(
            "SelfAttention",
            self.embed_dim,
            self.num_heads,
            bias=(self.bias, True),
            causal=(self.causal, False),
            window=(self.window_size, None),
        )


@register
class CrossAttention(HeadedLayer):
    """In cross-attention, the first input attends to the second."""

    type_name = "crossAttention"
    doc = "nn.MultiheadAttention with kdim = vdim = kvDim; gives the query's shape"
    takes = Takes("2: query [B,L,D], then context [B,S,kvDim]", 3, 3, 2, 2)

    kv_dim: int = field(values.size, Derived("embedDim", lambda layer: layer.embed_dim))

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        output = super().infer(inputs)
        context = inputs[1]
        if context[-1] != self.kv_dim:
            message = f"kvDim is {self.kv_dim} but its second input is {dims(context)}"
            raise Fault(rules.WIDTH, f"{message}; set kvDim to {context[-1]}", [output])
        return output

    def attention(self) -> Attention:
        return super().attention()._replace(kv_values=0, decode_flops=0)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        query, context = inputs
        routes = [(1, [mix_last(context, self.embed_dim), Mix(1, context[1], query[1])])]
        if context[1] > 1:  # a single key gets all the weight, whatever the query
            routes.append((0, [mix_last(query, self.embed_dim)]))
        return Flow(routes, biased=True)

    def params(self) -> int:
        return self.embed_dim * (2 * self.embed_dim + 2 * self.kv_dim + 4)

    def matmul_params(self) -> int:
        return 2 * self.embed_dim**2  # keys and values are projected per context token

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return super().flops(inputs, output) + 4 * self.embed_dim * self.kv_dim * inputs[1][1]

    def module(self, x: Shape) -> str:
        kv_dim = (self.kv_dim, self.embed_dim)
        return construct(
            "nn.MultiheadAttention",
            self.embed_dim,
            self.num_heads,
            kdim=kv_dim,
            vdim=kv_dim,
            batch_first=(True, False),
        )

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        query, context = args
        return f"{module}({query}, {context}, {context}, need_weights=False)[0]"
