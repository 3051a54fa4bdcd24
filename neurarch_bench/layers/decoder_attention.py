"""Causal attention with the options of recent decoders: gates, sinks, chunks and shared keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import rules
from .attention import VISIBLE
from .base import Attention, Fault, Shape, Takes, construct, register
from .compact_attention import ROTATE, GroupedHeads
from .patterns import Flow, Route, Step, View, Window, band, mix_last, place

DECODER = """
class DecoderAttention(nn.Module):
    def __init__(
        self, dim, heads, kv_heads, head_dim, bias=False, qk_norm="none", gate=False, sinks=False,
        window=None, chunked=False,
    ):
        super().__init__()
        if heads % kv_heads:
            raise ValueError("kv_heads must divide heads")
        q_width, kv_width = heads * head_dim, kv_heads * head_dim
        self.sinks = nn.Parameter(torch.zeros(heads, 1, 1)) if sinks else None
        self.q = nn.Linear(dim, q_width, bias=bias)
        self.gate = nn.Linear(dim, q_width, bias=bias) if gate else None
        self.k = nn.Linear(dim, kv_width, bias=bias)
        self.v = nn.Linear(dim, kv_width, bias=bias)
        self.o = nn.Linear(q_width, dim, bias=bias)
        norm = nn.Identity if qk_norm == "none" else nn.RMSNorm
        self.q_norm = norm((heads, head_dim) if qk_norm == "layer" else head_dim)
        self.k_norm = norm((kv_heads, head_dim) if qk_norm == "layer" else head_dim)
        self.head_dim, self.group = head_dim, heads // kv_heads
        self.window, self.chunked = window, chunked

    def forward(self, x):
        q, k, v = (f(x).unflatten(-1, (-1, self.head_dim)) for f in (self.q, self.k, self.v))
        q, k, v = (each.transpose(1, 2) for each in (self.q_norm(q), self.k_norm(k), v))
        k, v = rotate(k).repeat_interleave(self.group, 1), v.repeat_interleave(self.group, 1)
        scores = rotate(q) @ k.mT / self.head_dim**0.5 + self.mask(x)
        if self.sinks is not None:  # one more score, which has no value
            scores = torch.cat([scores, self.sinks.expand(*scores.shape[:-1], 1)], dim=-1)
        mixed = (scores.softmax(-1)[..., : x.shape[1]] @ v).transpose(1, 2).flatten(2)
        return self.o(mixed if self.gate is None else mixed * self.gate(x).sigmoid())

    def mask(self, x):
        seen = visible(x.shape[1], True, self.window, x.device)
        if self.chunked and self.window:
            chunk = torch.arange(x.shape[1], device=x.device) // self.window
            seen = seen & (chunk[:, None] == chunk)
        return seen.to(x.dtype).log()
"""

_SHARED_KEYS = """
class SharedKVAttention(nn.Module):
    def __init__(self, dim, heads, kv_heads, head_dim, bias=False, window=None):
        super().__init__()
        if heads % kv_heads:
            raise ValueError("kv_heads must divide heads")
        self.q = nn.Linear(dim, heads * head_dim, bias=bias)
        self.q_norm = nn.RMSNorm(head_dim)
        self.o = nn.Linear(heads * head_dim, dim, bias=bias)
        self.kv_shape, self.group, self.window = (kv_heads, head_dim), heads // kv_heads, window

    def forward(self, x, keys, values):
        q = self.q_norm(self.q(x).unflatten(-1, (-1, self.kv_shape[1]))).transpose(1, 2)
        k, v = (each.unflatten(-1, self.kv_shape).transpose(1, 2) for each in (keys, values))
        if not x.shape[1] == k.shape[2] == v.shape[2]:
            raise ValueError("there must be one key and one value for each token")
        k, v = rotate(k).repeat_interleave(self.group, 1), v.repeat_interleave(self.group, 1)
        mask = visible(x.shape[1], True, self.window, x.device)
        mixed = F.scaled_dot_product_attention(rotate(q), k, v, mask)
        return self.o(mixed.transpose(1, 2).flatten(2))
"""


class _Causal(GroupedHeads):
    """These causal kinds spell published models, and are not offered to contenders."""

    offered = False

    bias: bool = field(values.flag, False)

    def _biased(self) -> bool:
        return self.bias

    def _sizes(self) -> tuple[int, ...]:
        return self.embed_dim, self.num_heads, self.num_kv_heads, self.head_dim


class Gated(_Causal):
    """The dense and the sparse decoder attention share this output gate and these norms."""

    qk_norm: str = field(values.one_of("none", "head", "layer"), "none")
    output_gate: bool = field(values.flag, False)

    def matmul_params(self) -> int:
        gate = self.embed_dim * self.num_heads * self.head_dim if self.output_gate else 0
        return super().matmul_params() + gate

    def params(self) -> int:
        heads, kv_heads = self.num_heads, self.num_kv_heads
        biased_heads = heads + 2 * kv_heads
        if self.output_gate:
            biased_heads += heads
        biases = biased_heads * self.head_dim + self.embed_dim if self.bias else 0
        normed_heads = {"none": 0, "head": 2, "layer": heads + kv_heads}[self.qk_norm]
        return self.matmul_params() + biases + normed_heads * self.head_dim

    def _options(self) -> dict[str, tuple[object, object]]:
        return {
            "bias": (self.bias, False),
            "qk_norm": (self.qk_norm, "none"),
            "gate": (self.output_gate, False),
        }


@register
class DecoderAttention(Gated):
    """Decoder attention may have sinks, and a window that slides or is a fixed chunk."""

    type_name = "decoderAttention"
    doc = (
        "causal groupedQueryAttention with rotary positions. qkNorm is none, head (an RMSNorm of "
        "headDim) or layer (one over all heads); outputGate multiplies the heads by a sigmoid of "
        "one more linear; sinks is a learned score for each head; with chunked, a token sees only "
        "its own run of windowSize tokens"
    )
    helpers: ClassVar[tuple[str, ...]] = (VISIBLE, ROTATE, DECODER)

    sinks: bool = field(values.flag, False)
    window_size: int | None = field(values.size, None)
    chunked: bool = field(values.flag, False)

    def attention(self) -> Attention:
        return self._grouped(True, self.window_size)._replace(chunked=self.chunked)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        _, length, width = output
        chunk = self.attention().held(length)
        if not self.chunked or chunk == length:
            return super().flow(inputs, output)
        count = -(-length // chunk)
        padded = (1, count * chunk, width)
        in_chunks = (1, count, chunk, width)
        steps: list[Step] = [
            mix_last(output, width),
            place(1, length, count * chunk, 0),
            View(padded, in_chunks),
            band(2, chunk, chunk, 0),
            View(in_chunks, padded),
            Window(1, count * chunk, length, 0),
        ]
        return Flow([(0, steps)], self.bias, tiled=True)

    def params(self) -> int:
        sinks = self.num_heads if self.sinks else 0
        return super().params() + sinks

    def module(self, x: Shape) -> str:
        return construct(
            "DecoderAttention",
            *self._sizes(),
            **self._options(),
            sinks=(self.sinks, False),
            window=(self.window_size, None),
            chunked=(self.chunked, False),
        )


@register
class SharedKVAttention(_Causal):
    """This attention reads keys and values that other layers made."""

    type_name = "sharedKVAttention"
    doc = (
        "causal attention over keys and values that other layers made, with q and o linears and "
        "an RMSNorm of headDim for q. Of the layers that share them, one has holdsCache"
    )
    takes = Takes("3: [B,L,D], then keys and values [B,L,numKVHeads x headDim]", 3, 3, 3, 3)
    helpers = (VISIBLE, ROTATE, _SHARED_KEYS)

    window_size: int | None = field(values.size, None)
    holds_cache: bool = field(values.flag, True)

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        output = super().infer(inputs)
        wanted = (*output[:2], self.num_kv_heads * self.head_dim)
        for shape in inputs[1:]:
            if shape != wanted:
                message = f"its keys and values must be {dims(wanted)}, but one is {dims(shape)}"
                raise Fault(rules.WIDTH, message, [output])
        return output

    def attention(self) -> Attention:
        facts = self._grouped(True, self.window_size)
        if self.holds_cache:
            return facts
        return facts._replace(kv_values=0, borrowed_values=facts.kv_values)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        length = output[1]
        seen = self.attention().held(length)
        past: list[Step] = [mix_last(inputs[1], self.embed_dim), band(1, length, seen - 1, 0)]
        routes: list[Route] = [(2, past)]
        if seen > 1:  # a single key gets all the weight, and that is all that the first token sees
            later = [Window(1, length, length - 1, 1), place(1, length - 1, length, 1)]
            routes += [(1, [*past, *later]), (0, [mix_last(output, self.embed_dim), *later])]
        return Flow(routes, self.bias, factors=() if self.bias else routes[:1])

    def matmul_params(self) -> int:
        return 2 * self.embed_dim * self.num_heads * self.head_dim

    def params(self) -> int:
        biases = self.num_heads * self.head_dim + self.embed_dim if self.bias else 0
        return self.matmul_params() + biases + self.head_dim

    def module(self, x: Shape) -> str:
        options = {"bias": (self.bias, False), "window": (self.window_size, None)}
        return construct("SharedKVAttention", *self._sizes(), **options)
