"""The counts that serving depends on, gathered from the verifier's per-layer facts."""

from __future__ import annotations

from ..layers import Attention, Experts, RecurrentState
from ..layers.dense import Linear
from ..verifier import Node, Report

_ONE = 1 << 128  # fixed point: unlike pow on floats, it rounds alike on every platform


class Profile:
    """A profile holds a model's counts. Each list pairs a layer's facts with its repeats."""

    def __init__(self, report: Report) -> None:
        """Gather the counts from a report, which must have no blocker."""
        self.params = report.params or 0
        self.attention: list[tuple[Attention, int]] = []
        self.states: list[tuple[RecurrentState, int]] = []
        self.experts: list[tuple[Experts, int]] = []
        self.expert_widths: set[int] = set()
        self.dense_widths: set[int] = set()  # inside the feed-forwards that have no experts
        self.matmul_params = self.width = self._feed_forwards = 0
        self.dense_streamed = self.params  # read at each step, whatever the routing
        for node in report.nodes:
            self._add(node)
        self.head_params = sum(node.layer.matmul_params() for node in _heads(report))

    def _add(self, node: Node) -> None:
        layer, repeats = node.layer, node.layer.repeats()
        self.matmul_params += layer.matmul_params()
        self.dense_streamed -= layer.table_params()
        if isinstance(layer, Linear) and layer.tied_to:
            self.dense_streamed += layer.matmul_params()
        if attention := layer.attention():
            self.attention.append((attention, repeats))
        if state := layer.state():
            self.states.append((state, repeats))
        if attention or state:
            self.width = max(self.width, layer.widths()[-1])
        if experts := layer.experts():
            self.experts.append((experts, repeats))
            self.dense_streamed -= repeats * experts.total * experts.params_each
        if hidden := layer.hidden_width():
            self._feed_forwards += repeats
            if experts:
                self.expert_widths.add(hidden)
            else:
                self.dense_widths.add(hidden)

    @property
    def mixers(self) -> int:
        return sum(layers for _, layers in (*self.attention, *self.states))

    @property
    def exchanges(self) -> int:
        """Return how often GPUs add up their results: after each mixer, and its feed-forward."""
        return self.mixers + min(self.mixers, self._feed_forwards)

    @property
    def expert_params(self) -> int:
        return sum(layers * e.total * e.params_each for e, layers in self.experts)

    @property
    def active_params(self) -> int:
        """Return all parameters but those of the routed experts that one token does not visit."""
        return self.params - sum(n * (e.total - e.top_k) * e.params_each for e, n in self.experts)

    def streamed_params(self, tokens: int) -> int:
        """Return the weights read to process `tokens` at once, if routing is uniform."""
        touched = sum(
            layers * e.total * e.params_each * (_ONE - _power(e.total - e.top_k, e.total, tokens))
            for e, layers in self.experts
        )
        return self.dense_streamed + (touched + _ONE // 2) // _ONE

    def copied_params(self, gpus: int) -> int:
        """Return the weights in the GPUs' further copies of key, value and latent projections."""
        return sum(
            layers * a.width * (a.kv_values + (a.q_latent or 0)) * (_copies(a, gpus) - 1)
            for a, layers in self.attention
        )

    def kv_values(self, context: int, gpus: int = 1) -> int:
        """Return the values cached for one request of `context` tokens, on all GPUs together."""
        return sum(
            layers * a.kv_values * a.held(context) * _copies(a, gpus)
            for a, layers in self.attention
        )

    def kv_values_read(self, context: int, gpus: int = 1) -> int:
        """Return the cached values read for one new token, on all GPUs together."""
        total = 0
        for a, layers in self.attention:
            keys = a.indexer.kv_values if a.indexer else 0
            attended = (a.kv_values - keys + a.borrowed_values) * _seen(a, context)
            total += layers * (attended + keys * a.held(context)) * _copies(a, gpus)
        return total

    @property
    def state_values(self) -> int:
        return sum(layers * state.values for state, layers in self.states)

    def decode_flops(self, context: int) -> int:
        """Return the FLOPs of one new token of one request."""
        flops = 2 * self.matmul_params
        for a, layers in self.attention:
            indexing = a.indexer.flops * a.held(context) if a.indexer else 0
            flops += layers * (a.decode_flops * _seen(a, context) + indexing)
        return flops

    def prefill_flops(self, context: int) -> int:
        """Return the FLOPs of one prompt. Only its last token needs the head."""
        flops = 2 * ((self.matmul_params - self.head_params) * context + self.head_params)
        return flops + self.prefill_attention_flops(context)

    def prefill_attention_flops(self, context: int) -> int:
        flops = 0
        for a, layers in self.attention:
            behind = _pairs(context, min(a.held(context), _most_seen(a, context)), a.chunked)
            pairs = behind if a.causal else 2 * behind - context
            indexing = a.indexer.flops * _pairs(context, a.held(context)) if a.indexer else 0
            flops += layers * (a.pair_flops() * pairs + indexing)
        return flops


def _heads(report: Report) -> list[Node]:
    """Return the linear layers after which no matrix is applied."""
    waiting = [source for n in report.nodes if n.layer.matmul_params() for source in n.inputs]
    inner: set[str] = set()
    while waiting:
        node = waiting.pop()
        if node.name not in inner:
            inner.add(node.name)
            waiting += node.inputs
    return [n for n in report.nodes if isinstance(n.layer, Linear) and n.name not in inner]


def _copies(attention: Attention, gpus: int) -> int:
    """Return the copies of the cache. A GPU holds at least one whole KV head; a latent is one."""
    return gpus if attention.latent else max(1, gpus // attention.kv_heads)


def _most_seen(attention: Attention, context: int) -> int:
    return attention.indexer.top_k if attention.indexer else context


def _seen(attention: Attention, context: int) -> int:
    """Return how many tokens the newest one attends to."""
    held = attention.held(context)
    return (context - 1) % held + 1 if attention.chunked else min(held, _most_seen(attention, held))


def _pairs(context: int, span: int, chunked: bool = False) -> int:
    """Return how many pairs there are of a token and one of the `span` up to it."""
    if not chunked:
        return span * context - span * (span - 1) // 2
    whole, rest = divmod(context, span)
    return whole * _pairs(span, span) + _pairs(rest, rest)


def _power(numerator: int, denominator: int, exponent: int) -> int:
    """Return (numerator / denominator) ** exponent, in fixed point."""
    base = numerator * _ONE // denominator
    result = _ONE
    while exponent:
        if exponent & 1:
            result = result * base // _ONE
        base = base * base // _ONE
        exponent >>= 1
    return result
