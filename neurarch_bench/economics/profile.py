"""The counts that serving depends on, gathered from the verifier's per-layer facts."""

from __future__ import annotations

from ..layers import Attention, Experts
from ..layers.dense import Linear
from ..layers.terminals import Output
from ..verifier import Report

_ONE = 1 << 128  # fixed point: unlike pow on floats, it rounds alike on every platform


class Profile:
    def __init__(self, report: Report) -> None:
        """`report` must have no blocker."""
        self.params = report.params or 0
        self.attention: list[tuple[Attention, int]] = []  # with how many such layers there are
        self.experts: list[tuple[Experts, int]] = []
        self.matmul_params = self.head_params = 0
        self._always_read = self.params
        for node in report.nodes:
            layer = node.layer
            self.matmul_params += layer.matmul_params()
            self._always_read -= layer.table_params()
            if attention := layer.attention():
                self.attention.append((attention, layer.repeats()))
            if experts := layer.experts():
                self.experts.append((experts, layer.repeats()))
                self._always_read -= layer.repeats() * experts.total * experts.params_each
            if isinstance(layer, Linear):
                self._always_read += layer.matmul_params() if layer.tied_to else 0
                if all(kind is Output for kind in node.consumer_kinds):
                    self.head_params += layer.matmul_params()

    @property
    def active_params(self) -> int:
        """All but the routed experts that one token does not visit."""
        return self.params - sum(n * (e.total - e.top_k) * e.params_each for e, n in self.experts)

    def streamed_params(self, tokens: int) -> int:
        """The weights read to process `tokens` at once, if routing is uniform."""
        touched = sum(
            layers * e.total * e.params_each * (_ONE - _power(e.total - e.top_k, e.total, tokens))
            for e, layers in self.experts
        )
        return self._always_read + (touched + _ONE // 2) // _ONE

    def kv_values(self, context: int) -> int:
        """The values cached for one request of `context` tokens."""
        return sum(layers * a.kv_values * a.held(context) for a, layers in self.attention)

    def decode_flops(self, context: int) -> int:
        """For one new token of one request."""
        attending = sum(layers * a.decode_flops * a.held(context) for a, layers in self.attention)
        return 2 * self.matmul_params + attending

    def prefill_flops(self, context: int) -> int:
        """For one prompt. Only its last token needs the head."""
        flops = 2 * ((self.matmul_params - self.head_params) * context + self.head_params)
        for attention, layers in self.attention:
            held = attention.held(context)
            behind = held * context - held * (held - 1) // 2
            pairs = behind if attention.causal else 2 * behind - context
            flops += layers * attention.pair_flops() * pairs
        return flops


def _power(numerator: int, denominator: int, exponent: int) -> int:
    base, result = numerator * _ONE // denominator, _ONE
    while exponent:
        if exponent & 1:
            result = result * base // _ONE
        base, exponent = base * base // _ONE, exponent >> 1
    return result
