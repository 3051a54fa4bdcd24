"""Attention with a smaller KV cache: grouped queries, and latent attention."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from ..common import values
from ..common.record import Derived, field
from .attention import VISIBLE, HeadedLayer
from .base import Attention, Fault, Shape, construct, must_divide, register

HEAD_DIM = Derived("embedDim/numHeads", lambda layer: layer.embed_dim // layer.num_heads)
V_HEAD_DIM = Derived("headDim", lambda layer: layer.head_dim)

ROTATE = '''
def rotate(x):
    """Rotary position embedding on [batch, heads, tokens, dim]. An odd last feature is kept."""
    half = x.shape[-1] // 2
    rate = 10000.0 ** (-torch.arange(half, device=x.device) / max(half, 1))
    angle = torch.arange(x.shape[-2], device=x.device)[:, None] * rate
    cos, sin = angle.cos().to(x.dtype), angle.sin().to(x.dtype)
    a, b, rest = x[..., :half], x[..., half : 2 * half], x[..., 2 * half :]
    return torch.cat([a * cos - b * sin, a * sin + b * cos, rest], dim=-1)
'''

_GROUPED = """
class GroupedQueryAttention(nn.Module):
    def __init__(
        self, dim, heads, kv_heads, head_dim, bias=False, qkv_bias=False, qk_norm=False,
        causal=False, rotary=False, window=None,
    ):
        super().__init__()
        if heads % kv_heads:
            raise ValueError("kv_heads must divide heads")
        self.q = nn.Linear(dim, heads * head_dim, bias=bias or qkv_bias)
        self.k = nn.Linear(dim, kv_heads * head_dim, bias=bias or qkv_bias)
        self.v = nn.Linear(dim, kv_heads * head_dim, bias=bias or qkv_bias)
        self.o = nn.Linear(heads * head_dim, dim, bias=bias)
        self.q_norm = nn.RMSNorm(head_dim) if qk_norm else nn.Identity()
        self.k_norm = nn.RMSNorm(head_dim) if qk_norm else nn.Identity()
        self.head_dim, self.group = head_dim, heads // kv_heads
        self.causal, self.rotary, self.window = causal, rotary, window

    def forward(self, x):
        q, k, v = (
            project(x).unflatten(-1, (-1, self.head_dim)).transpose(1, 2)
            for project in (self.q, self.k, self.v)
        )
        q, k = self.q_norm(q), self.k_norm(k)
        if self.rotary:
            q, k = rotate(q), rotate(k)
        k, v = k.repeat_interleave(self.group, 1), v.repeat_interleave(self.group, 1)
        mask = visible(x.shape[1], self.causal, self.window, x.device)
        return self.o(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2))
"""

LATENT = '''
class LatentAttention(nn.Module):
    """Multi-head latent attention, as in DeepSeek-V2."""

    def __init__(
        self, dim, heads, kv_latent, rope_dim, head_dim, v_head_dim, q_latent=None, causal=False,
        window=None,
    ):
        super().__init__()
        q_width = heads * (head_dim + rope_dim)
        if q_latent is None:
            self.q = nn.Linear(dim, q_width, bias=False)
        else:
            self.q = nn.Sequential(
                nn.Linear(dim, q_latent, bias=False),
                nn.RMSNorm(q_latent),
                nn.Linear(q_latent, q_width, bias=False),
            )
        self.kv_down = nn.Linear(dim, kv_latent + rope_dim, bias=False)
        self.kv_norm = nn.RMSNorm(kv_latent)
        self.kv_up = nn.Linear(kv_latent, heads * (head_dim + v_head_dim), bias=False)
        self.o = nn.Linear(heads * v_head_dim, dim, bias=False)
        self.heads, self.head_dim, self.kv_latent = heads, head_dim, kv_latent
        self.causal, self.window = causal, window

    def forward(self, x):
        q = self.q(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        q, q_rope = q.tensor_split([self.head_dim], dim=-1)
        latent, k_rope = self.kv_down(x).tensor_split([self.kv_latent], dim=-1)
        kv = self.kv_up(self.kv_norm(latent)).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        k, v = kv.tensor_split([self.head_dim], dim=-1)
        q = torch.cat([q, rotate(q_rope)], dim=-1)
        k = torch.cat([k, rotate(k_rope[:, None]).expand(-1, self.heads, -1, -1)], dim=-1)
        mixed = F.scaled_dot_product_attention(q, k, v, self.mask(x))
        return self.o(mixed.transpose(1, 2).flatten(2))

    def mask(self, x):
        return visible(x.shape[1], self.causal, self.window, x.device)
'''


class FreeHeadDim(HeadedLayer):
    """The heads of this attention need not add up to its width."""

    head_dim: int = field(values.size, HEAD_DIM)

    def faults(self) -> Iterable[Fault]:
        return () if self.given(self.fields["headDim"]) else super().faults()


class GroupedHeads(FreeHeadDim):
    """In this attention, several query heads share one head of keys and values."""

    num_kv_heads: int = field(values.size)

    def faults(self) -> Iterable[Fault]:
        yield from super().faults()
        yield from must_divide("numKVHeads", self.num_kv_heads, "numHeads", self.num_heads)

    def _grouped(self, causal: bool, window: int | None) -> Attention:
        heads, kv_heads, head_dim = self.num_heads, self.num_kv_heads, self.head_dim
        return Attention(
            self.embed_dim,
            heads,
            kv_heads,
            head_dim,
            head_dim,
            kv_values=2 * kv_heads * head_dim,
            decode_flops=4 * heads * head_dim,
            causal=causal,
            window=window,
        )

    def matmul_params(self) -> int:
        return 2 * self.embed_dim * self.head_dim * (self.num_heads + self.num_kv_heads)


@register
class GroupedQueryAttention(GroupedHeads):
    """Grouped-query attention caches keys and values once for each group of heads."""

    type_name = "groupedQueryAttention"
    doc = (
        "q, k, v and o linears; numKVHeads divides numHeads; bias is on all four, qkvBias on "
        "three; qkNorm is one RMSNorm of headDim each for q and k"
    )
    helpers = (VISIBLE, ROTATE, _GROUPED)

    causal: bool = field(values.flag, False)
    window_size: int | None = field(values.size, None)
    bias: bool = field(values.flag, False)
    qkv_bias: bool = field(values.flag, False)
    qk_norm: bool = field(values.flag, False)
    rotary: bool = field(values.flag, False)

    def attention(self) -> Attention:
        return self._grouped(self.causal, self.window_size)

    def _biased(self) -> bool:
        return self.bias or self.qkv_bias

    def params(self) -> int:
        qkv_width = (self.num_heads + 2 * self.num_kv_heads) * self.head_dim
        total = self.matmul_params()
        if self.bias or self.qkv_bias:
            total += qkv_width
        if self.bias:
            total += self.embed_dim
        if self.qk_norm:
            total += 2 * self.head_dim
        return total

    def module(self, x: Shape) -> str:
        return construct(
            "GroupedQueryAttention",
            self.embed_dim,
            self.num_heads,
            self.num_kv_heads,
            self.head_dim,
            bias=(self.bias, False),
            qkv_bias=(self.qkv_bias, False),
            qk_norm=(self.qk_norm, False),
            causal=(self.causal, False),
            rotary=(self.rotary, False),
            window=(self.window_size, None),
        )


@register
class Mla(FreeHeadDim):
    """Multi-head latent attention caches one small latent in place of keys and values."""

    type_name = "mla"
    doc = (
        "DeepSeek-V2 latent attention, no biases. Queries: embedDim to numHeads x (headDim + "
        "ropeHeadDim), directly or through qLatentDim. Keys and values: embedDim to kvLatentDim + "
        "ropeHeadDim, then kvLatentDim to numHeads x (headDim + vHeadDim). Output: numHeads x "
        "vHeadDim to embedDim. One RMSNorm on each latent"
    )
    helpers: ClassVar[tuple[str, ...]] = (VISIBLE, ROTATE, LATENT)

    causal: bool = field(values.flag, False)
    window_size: int | None = field(values.size, None)
    kv_latent_dim: int = field(values.size)
    rope_head_dim: int = field(values.size)
    q_latent_dim: int | None = field(values.size, None)
    v_head_dim: int = field(values.size, V_HEAD_DIM)

    def attention(self) -> Attention:
        latent, rope = self.kv_latent_dim, self.rope_head_dim
        return Attention(
            self.embed_dim,
            self.num_heads,
            self.num_heads,
            self.head_dim,
            self.v_head_dim,
            kv_values=latent + rope,
            # Decoding folds the up-projections into q and o, and attends over the latent itself.
            decode_flops=2 * self.num_heads * (2 * latent + rope),
            causal=self.causal,
            window=self.window_size,
            latent=latent,
            rope_dim=rope,
            q_latent=self.q_latent_dim,
        )

    def _biased(self) -> bool:
        return False

    def params(self) -> int:
        return self.matmul_params() + self.kv_latent_dim + (self.q_latent_dim or 0)

    def matmul_params(self) -> int:
        width, heads, latent = self.embed_dim, self.num_heads, self.kv_latent_dim
        q_width = heads * (self.head_dim + self.rope_head_dim)
        query = self.q_latent_dim * (width + q_width) if self.q_latent_dim else width * q_width
        down = width * (latent + self.rope_head_dim)
        up = latent * heads * (self.head_dim + self.v_head_dim)
        return query + down + up + heads * self.v_head_dim * width

    def widths(self) -> tuple[int, ...]:
        width, inner, _ = super().widths()
        return width, min(inner, self.kv_latent_dim, self.q_latent_dim or inner), width

    def module(self, x: Shape) -> str:
        return construct(
            "LatentAttention",
            self.embed_dim,
            self.num_heads,
            self.kv_latent_dim,
            self.rope_head_dim,
            self.head_dim,
            self.v_head_dim,
            q_latent=(self.q_latent_dim, None),
            causal=(self.causal, False),
            window=(self.window_size, None),
        )
