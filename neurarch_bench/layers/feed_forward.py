"""Feed-forward networks: plain, gated, and mixtures of experts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from ..common import values
from ..common.record import field
from ..common.text import dims
from . import roles, rules
from .attention import EMBED_DIM_SPELLINGS
from .base import (
    FEATURES,
    MAX_RANK,
    Experts,
    Fault,
    Layer,
    Shape,
    Takes,
    construct,
    register,
    variant,
)
from .patterns import Flow, Route, chain, mix_last


class _FeedForwardBase(Layer):
    """A feed-forward takes each position to `ff_dim` features and back."""

    takes = FEATURES
    parts = roles.FEED_FORWARD
    width_key = "embedDim"

    embed_dim: int = field(values.size)
    ff_dim: int

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        return chain(mix_last(output, self.embed_dim), biased=getattr(self, "bias", False))

    def widths(self) -> tuple[int, ...]:
        return self.embed_dim, self.ff_dim, self.embed_dim


@register
class FeedForward(_FeedForwardBase):
    """The plain feed-forward has a GELU between two linears."""

    type_name = "feedForward"
    doc = "linear, GELU, linear"

    embed_dim: int = field(values.size, aliases=EMBED_DIM_SPELLINGS)
    ff_dim: int = field(values.size)
    bias: bool = field(values.flag, True)

    def params(self) -> int:
        biases = self.ff_dim + self.embed_dim if self.bias else 0
        return self.matmul_params() + biases

    def matmul_params(self) -> int:
        return 2 * self.embed_dim * self.ff_dim

    def module(self, x: Shape) -> str:
        up = construct("nn.Linear", self.embed_dim, self.ff_dim, bias=(self.bias, True))
        down = construct("nn.Linear", self.ff_dim, self.embed_dim, bias=(self.bias, True))
        return f"nn.Sequential({up}, nn.GELU(), {down})"


_GATED = """
class GatedFeedForward(nn.Module):
    def __init__(self, dim, hidden, activation=F.silu, bias=False):
        super().__init__()
        self.gate = nn.Linear(dim, hidden, bias=bias)
        self.up = nn.Linear(dim, hidden, bias=bias)
        self.down = nn.Linear(hidden, dim, bias=bias)
        self.activation = activation

    def forward(self, x):
        return self.down(self.activation(self.gate(x)) * self.up(x))
"""


@register
class SwiGlu(_FeedForwardBase):
    """A gated feed-forward multiplies its hidden features by an activated gate."""

    type_name = "swiglu"
    doc = "gate, up and down linears"
    activation: ClassVar[str] = "F.silu"
    helpers = (_GATED,)

    ff_dim: int = field(values.size, aliases=("intermediateSize",))
    bias: bool = field(values.flag, False)

    def params(self) -> int:
        biases = 2 * self.ff_dim + self.embed_dim if self.bias else 0
        return self.matmul_params() + biases

    def matmul_params(self) -> int:
        return 3 * self.embed_dim * self.ff_dim

    def module(self, x: Shape) -> str:
        bias = ", bias=True" if self.bias else ""
        return f"GatedFeedForward({self.embed_dim}, {self.ff_dim}, {self.activation}{bias})"


variant(SwiGlu, "geglu", activation="F.gelu")

_MIXTURE = """
class MixtureOfExperts(nn.Module):
    def __init__(self, dim, hidden, experts, top_k, shared=0):
        super().__init__()
        self.router = nn.Linear(dim, experts, bias=False)
        self.experts = nn.ModuleList(GatedFeedForward(dim, hidden) for _ in range(experts))
        self.shared = nn.ModuleList(GatedFeedForward(dim, hidden) for _ in range(shared))
        self.top_k = top_k

    def forward(self, x):
        tokens = x.flatten(0, -2)
        weight, choice = self.router(tokens).softmax(-1).topk(self.top_k)
        mixed = sum((expert(tokens) for expert in self.shared), torch.zeros_like(tokens))
        for number, expert in enumerate(self.experts):
            rows, rank = (choice == number).nonzero(as_tuple=True)
            mixed = mixed.index_add(0, rows, weight[rows, rank, None] * expert(tokens[rows]))
        return mixed.reshape(x.shape)
"""


class _Routed(_FeedForwardBase):
    """A routed layer sends each token to `top_k` of its experts."""

    ff_dim: int = field(values.size, key="hiddenDim", aliases=("expertDim",))
    num_experts: int = field(values.size)
    top_k: int = field(values.size)

    def faults(self) -> Iterable[Fault]:
        if self.top_k > self.num_experts:
            message = f"topK is {self.top_k} but may be at most numExperts {self.num_experts}"
            yield Fault(rules.INVALID_PARAM, message)


@register
class MixtureOfExperts(_Routed):
    """A mixture of experts holds its own router, and may have shared experts."""

    type_name = "mixtureOfExperts"
    doc = (
        "an unbiased router over numExperts swiglu experts of width hiddenDim; each token uses "
        "topK of them and every shared expert"
    )
    helpers = (_GATED, _MIXTURE)

    num_shared_experts: int = field(values.natural, 0)

    def experts(self) -> Experts:
        each = 3 * self.embed_dim * self.ff_dim
        return Experts(self.num_experts, self.top_k, self.num_shared_experts, each)

    def _params_with_routed(self, routed: int) -> int:
        router = self.embed_dim * self.num_experts
        return router + (routed + self.num_shared_experts) * self.experts().params_each

    def params(self) -> int:
        return self._params_with_routed(self.num_experts)

    def matmul_params(self) -> int:
        return self._params_with_routed(self.top_k)

    def module(self, x: Shape) -> str:
        sizes = self.embed_dim, self.ff_dim, self.num_experts, self.top_k
        return construct("MixtureOfExperts", *sizes, shared=(self.num_shared_experts, 0))


_ROUTED = """
class RoutedExperts(nn.Module):
    def __init__(self, dim, hidden, experts, top_k, gated=True, bias=False, scaled=False):
        super().__init__()
        self.scales = nn.Parameter(torch.ones(experts)) if scaled else None
        self.experts = nn.ModuleList(
            GatedFeedForward(dim, hidden, bias=bias) if gated
            else nn.Sequential(
                nn.Linear(dim, hidden, bias), nn.GELU(), nn.Linear(hidden, dim, bias)
            )
            for _ in range(experts)
        )
        self.top_k = top_k

    def forward(self, x, scores):
        if scores.shape != (*x.shape[:-1], len(self.experts)):
            raise ValueError("there must be one score for each token and expert")
        tokens = x.flatten(0, -2)
        weight, choice = scores.flatten(0, -2).softmax(-1).topk(self.top_k)
        if self.scales is not None:
            weight = weight * self.scales[choice]
        mixed = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, rank = (choice == number).nonzero(as_tuple=True)
            mixed = mixed.index_add(0, rows, weight[rows, rank, None] * expert(tokens[rows]))
        return mixed.reshape(x.shape)
"""


@register
class RoutedExperts(_Routed):
    """These experts take the router's scores as a second input."""

    type_name = "routedExperts"
    doc = (
        "the routed experts of a mixture whose router is made of other layers. Each is a swiglu, "
        "or without gated a feedForward; scaled adds a learned factor for each"
    )
    takes = Takes("2: [B,...,D], then the router's scores [B,...,numExperts]", 2, MAX_RANK, 2, 2)
    helpers = (_GATED, _ROUTED)
    offered = False

    gated: bool = field(values.flag, True)
    bias: bool = field(values.flag, False)
    scaled: bool = field(values.flag, False)

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        output = super().infer(inputs)
        wanted = (*output[:-1], self.num_experts)
        if inputs[1] != wanted:
            message = f"its scores must be {dims(wanted)}, but are {dims(inputs[1])}"
            raise Fault(rules.WIDTH, message, [output])
        return output

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        routes: list[Route] = [(i, [mix_last(x, self.embed_dim)]) for i, x in enumerate(inputs)]
        used = routes if self.num_experts > 1 else routes[:1]  # a softmax over one score is 1
        return Flow(used, self.bias, factors=() if self.bias else routes[:1])

    def _expert(self) -> Layer:
        kind = SwiGlu if self.gated else FeedForward
        return kind(embed_dim=self.embed_dim, ff_dim=self.ff_dim, bias=self.bias)

    def experts(self) -> Experts:
        return Experts(self.num_experts, self.top_k, 0, self._expert().params())

    def params(self) -> int:
        scales = self.num_experts if self.scaled else 0
        return self.num_experts * self._expert().params() + scales

    def matmul_params(self) -> int:
        return self.top_k * self._expert().matmul_params()

    def module(self, x: Shape) -> str:
        return construct(
            "RoutedExperts",
            self.embed_dim,
            self.ff_dim,
            self.num_experts,
            self.top_k,
            gated=(self.gated, True),
            bias=(self.bias, False),
            scaled=(self.scaled, False),
        )
