"""Mixers that keep a state of fixed size in place of a KV cache."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..common import values
from ..common.record import field
from . import roles
from .attention import EMBED_DIM_SPELLINGS
from .base import SEQUENCE, Fault, Layer, RecurrentState, Shape, construct, must_divide, register
from .patterns import Flow, band, mix_last

_CAUSAL_CONV = '''
def causal_conv(conv, x):
    """A convolution over the tokens of [batch, tokens, channels], and then a SiLU."""
    return F.silu(conv(F.pad(x.mT, (conv.kernel_size[0] - 1, 0)))).mT
'''

_MAMBA = '''
class Mamba2(nn.Module):
    """The Mamba-2 mixer, one token at a time."""

    def __init__(self, dim, heads, head_dim, state, groups=1, kernel=4, bias=False, conv_bias=True):
        super().__init__()
        if heads % groups:
            raise ValueError("groups must divide heads")
        inner, keys = heads * head_dim, groups * state
        channels = inner + 2 * keys
        self.step_bias = nn.Parameter(torch.full((heads,), -3.0))
        self.log_rate = nn.Parameter(torch.arange(1.0, heads + 1).log())
        self.skip = nn.Parameter(torch.ones(heads))
        self.norm_weight = nn.Parameter(torch.ones(inner))
        self.conv = nn.Conv1d(channels, channels, kernel, groups=channels, bias=conv_bias)
        self.into = nn.Linear(dim, inner + channels + heads, bias=bias)
        self.out = nn.Linear(inner, dim, bias=bias)
        self.heads, self.groups, self.inner, self.keys = heads, groups, inner, keys

    def forward(self, x):
        gate, mixed, step = self.into(x).tensor_split([self.inner, -self.heads], dim=-1)
        v, k, q = causal_conv(self.conv, mixed).split([self.inner, self.keys, self.keys], dim=-1)
        v, share = v.unflatten(-1, (self.heads, -1, 1)), self.heads // self.groups
        k, q = (t.unflatten(-1, (self.groups, 1, -1)).repeat_interleave(share, 2) for t in (k, q))
        step = F.softplus(step + self.step_bias)[..., None, None]
        decay = (-step * self.log_rate.exp()[:, None, None]).exp()
        state, reads = 0, []
        for t in range(x.shape[1]):
            state = decay[:, t] * state + step[:, t] * v[:, t] * k[:, t]
            reads.append(state @ q[:, t].mT)
        y = (torch.stack(reads, 1) + self.skip[:, None, None] * v).flatten(2) * F.silu(gate)
        y = y.unflatten(-1, (self.groups, -1))
        return self.out(F.rms_norm(y, y.shape[-1:]).flatten(2) * self.norm_weight)
'''

_DELTA = '''
class GatedDeltaNet(nn.Module):
    """Linear attention by the gated delta rule, one token at a time."""

    def __init__(self, dim, heads, head_dim, state, groups=1, kernel=4):
        super().__init__()
        if heads % groups:
            raise ValueError("groups must divide heads")
        inner, keys = heads * head_dim, groups * state
        channels = inner + 2 * keys
        self.step_bias = nn.Parameter(torch.full((heads,), -3.0))
        self.log_rate = nn.Parameter(torch.arange(1.0, heads + 1).log())
        self.conv = nn.Conv1d(channels, channels, kernel, groups=channels, bias=False)
        self.norm = nn.RMSNorm(head_dim)
        self.out = nn.Linear(inner, dim, bias=False)
        self.qkv = nn.Linear(dim, channels, bias=False)
        self.gate = nn.Linear(dim, inner, bias=False)
        self.strength = nn.Linear(dim, heads, bias=False)
        self.step = nn.Linear(dim, heads, bias=False)
        self.heads, self.groups, self.keys = heads, groups, keys

    def forward(self, x):
        q, k, v = causal_conv(self.conv, self.qkv(x)).tensor_split([self.keys, 2 * self.keys], -1)
        v, share = v.unflatten(-1, (self.heads, -1, 1)), self.heads // self.groups
        k, q = (t.unflatten(-1, (self.groups, 1, -1)).repeat_interleave(share, 2) for t in (k, q))
        k, q = (t * (t.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for t in (k, q))
        strength = self.strength(x).sigmoid()[..., None, None]
        step = F.softplus(self.step(x) + self.step_bias)
        decay = (-step * self.log_rate.exp()).exp()[..., None, None]
        state, reads = torch.zeros_like(v[:, 0] * k[:, 0]), []
        for t in range(x.shape[1]):
            state = decay[:, t] * state
            state = state + strength[:, t] * (v[:, t] - state @ k[:, t].mT) * k[:, t]
            reads.append(state @ q[:, t].mT / q.shape[-1] ** 0.5)
        y = self.norm(torch.stack(reads, 1)[..., 0]).flatten(2)
        return self.out(y * F.silu(self.gate(x)))
'''


class Stateful(Layer):
    """In a stateful layer, each head keeps a matrix of headDim x stateSize."""

    takes = SEQUENCE
    width_key = "embedDim"

    embed_dim: int = field(values.size, aliases=EMBED_DIM_SPELLINGS)
    num_heads: int = field(values.size)
    head_dim: int = field(values.size)
    state_size: int = field(values.size)
    num_groups: int = field(values.size, 1)
    kernel: int = field(values.size, 4, key="convKernel")

    @property
    def inner(self) -> int:
        return self.num_heads * self.head_dim

    @property
    def _channels(self) -> int:
        return self.inner + 2 * self.num_groups * self.state_size

    def faults(self) -> Iterable[Fault]:
        return must_divide("numGroups", self.num_groups, "numHeads", self.num_heads)

    def state(self) -> RecurrentState:
        held = self.inner * self.state_size + self._channels * (self.kernel - 1)
        return RecurrentState(held, self.num_heads, self.num_groups)

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        features = mix_last(output, self.embed_dim)
        biased = getattr(self, "bias", False)
        past = band(1, output[1], output[1], 0)
        # The gate is made from the token alone, so a token of zeros closes it.
        return Flow([(0, [features, past])], biased, factors=() if biased else [(0, [features])])

    def widths(self) -> tuple[int, ...]:
        return self.embed_dim, self.inner, self.embed_dim

    def matmul_params(self) -> int:
        linears = self.embed_dim * (2 * self.inner + self._channels + self.num_heads)
        return linears + self._channels * self.kernel

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return super().flops(inputs, output) + self._state_read_flops(output) * self.repeats()

    def _state_read_flops(self, output: Shape) -> int:
        return 2 * self.inner * self.state_size * output[1]

    def _construct(self, name: str, **options: tuple[object, object]) -> str:
        sizes = self.embed_dim, self.num_heads, self.head_dim, self.state_size
        shared = {"groups": (self.num_groups, 1), "kernel": (self.kernel, 4)}
        return construct(name, *sizes, **shared, **options)


@register
class Mamba2(Stateful):
    """The Mamba-2 mixer decays its state, and adds to it, at each token."""

    type_name = "mamba2"
    doc = (
        "the causal Mamba-2 mixer; numGroups divides numHeads. With I = numHeads x headDim and C = "
        "I + 2 x numGroups x stateSize: a linear from embedDim to I + C + numHeads, a depthwise "
        "convolution of C channels, 3 more parameters for each head, an RMSNorm of I, and a linear "
        "from I to embedDim. bias is on both linears"
    )
    parts = (roles.STATE_SPACE,)
    helpers = (_CAUSAL_CONV, _MAMBA)

    bias: bool = field(values.flag, False)
    conv_bias: bool = field(values.flag, True)

    def params(self) -> int:
        total = self.matmul_params() + 3 * self.num_heads + self.inner
        if self.bias:
            total += self.inner + self._channels + self.num_heads + self.embed_dim
        if self.conv_bias:
            total += self._channels
        return total

    def module(self, x: Shape) -> str:
        return self._construct("Mamba2", bias=(self.bias, False), conv_bias=(self.conv_bias, True))


@register
class GatedDeltaNet(Stateful):
    """This linear attention updates its state by the gated delta rule."""

    type_name = "gatedDeltaNet"
    doc = (
        "causal linear attention by the gated delta rule, as in Qwen3-Next, with no biases: "
        "numHeads value heads of headDim, and numGroups query and key heads of stateSize"
    )
    parts = (roles.STATE_SPACE,)
    helpers = (_CAUSAL_CONV, _DELTA)
    offered = False

    def matmul_params(self) -> int:
        return super().matmul_params() + self.embed_dim * self.num_heads

    def params(self) -> int:
        return self.matmul_params() + 2 * self.num_heads + self.head_dim

    def _state_read_flops(self, output: Shape) -> int:
        return 2 * super()._state_read_flops(output)  # both the key and the query read it

    def module(self, x: Shape) -> str:
        return self._construct("GatedDeltaNet")
