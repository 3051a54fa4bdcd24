"""Sizes that every layer of some role must have, read from what it is and not how it is spelled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....common import values
from ....common.record import field
from ....layers import Attention, Experts, Layer
from ....layers.blocks import StateSpaceBlock
from ....layers.convolution import Convolution, PatchEmbed
from ....layers.dense import Embedding
from ....layers.state_space import Stateful
from ....verifier import Node, Report
from ...base import Failure
from ..design import Design
from .base import Bounded, Requirement, named

_NOT_A_MULTIPLE = 0.5  # the nearness of a value that is in range, but not a multiple

Readings = list[tuple[Node, int]]  # of the layers that a sentence is about, in order


class Measure(NamedTuple):
    """A size that a `setting` can bound: how it is worded, and how it is read from a design."""

    sentence: str  # with {} where the range goes
    read: Callable[[Design], Readings]


def _of_weighted(read: Callable[[Layer], Sequence[int]]) -> Callable[[Design], Readings]:
    return lambda design: [(node, value) for node in design.widths for value in read(node.layer)]


def _of_attention(read: Callable[[Attention], Sequence[int]]) -> Callable[[Design], Readings]:
    return lambda design: [(n, value) for n, a in design.attention.items() for value in read(a)]


def _of_experts(read: Callable[[Experts], int]) -> Callable[[Design], Readings]:
    def read_layer(layer: Layer) -> Sequence[int]:
        experts = layer.experts()
        return [read(experts)] if experts else ()

    return _of_weighted(read_layer)


def _of_states(read: Callable[[Stateful], int]) -> Callable[[Design], Readings]:
    return _of_weighted(lambda layer: [read(layer)] if isinstance(layer, Stateful) else ())


def _model_widths(design: Design) -> Readings:
    readings = []
    for node, widths in design.widths.items():
        if node in design.attention:
            readings.append((node, design.attention[node].width))
        elif isinstance(node.layer, (Embedding, StateSpaceBlock)):
            readings.append((node, widths[-1]))
    return readings


def _spans(design: Design) -> Readings:
    return [(node, a.held(node.inputs[-1].shape[1])) for node, a in design.attention.items()]


def _hidden_width(layer: Layer) -> Sequence[int]:
    width = layer.hidden_width()
    return [width] if width else ()


def _active_width(layer: Layer) -> Sequence[int]:
    experts = layer.experts()
    used = experts.top_k + experts.shared if experts else 1
    return [width * used for width in _hidden_width(layer)]


def _kernel(layer: Layer) -> Sequence[int]:
    if isinstance(layer, PatchEmbed):
        return layer.patch_size
    return layer.kernel_size if isinstance(layer, Convolution) else ()


def _padding(layer: Layer) -> Sequence[int]:
    if not isinstance(layer, Convolution):
        return ()
    if layer.padding == "same":
        return [-(-d * (k - 1) // 2) for k, d in zip(layer.kernel_size, layer.dilation)]
    return [0] if isinstance(layer.padding, str) else layer.padding


def _channels(layer: Layer) -> Sequence[int]:
    return layer.widths()[-1:] if isinstance(layer, (Convolution, PatchEmbed)) else ()


MEASURES = {
    "modelWidth": Measure(
        "Every embeddingDim, and the embedDim of every attention layer or block, is {}",
        _model_widths,
    ),
    "heads": Measure(
        "Every attention layer has {} query heads", _of_attention(lambda a: [a.heads])
    ),
    "kvHeads": Measure(
        "Every attention layer has {} KV heads (multi-head and latent attention have one per "
        "query head)",
        _of_attention(lambda a: [a.kv_heads]),
    ),
    "headSize": Measure(
        "In every attention layer the head size (headDim, and vHeadDim if any; by default "
        "embedDim/numHeads) is {}",
        _of_attention(lambda a: [a.head_dim, a.v_head_dim]),
    ),
    "queryWidth": Measure(
        "In every attention layer, the number of query heads times the head size is {}",
        _of_attention(lambda a: [a.heads * min(a.head_dim, a.v_head_dim)]),
    ),
    "ffWidth": Measure(
        "In every feed-forward or block, the hidden width (ffDim, or that of one expert) is {}",
        _of_weighted(_hidden_width),
    ),
    "activeWidth": Measure(
        "In every feed-forward or block, the hidden width that one token uses (ffDim, times the "
        "experts that it visits) is {}",
        _of_weighted(_active_width),
    ),
    "span": Measure(
        "Every attention layer attends over {} tokens (its keys' length, or its window if smaller)",
        _spans,
    ),
    "latent": Measure(
        "In every layer with latent attention, kvLatentDim (and qLatentDim, if given) is {}",
        _of_attention(lambda a: [size for size in (a.latent, a.q_latent) if size]),
    ),
    "ropeSize": Measure(
        "In every layer with latent attention, ropeHeadDim is {}",
        _of_attention(lambda a: [a.rope_dim] if a.rope_dim else []),
    ),
    "stateSize": Measure(
        "In every state-space layer, stateSize is {}", _of_states(lambda layer: layer.state_size)
    ),
    "stateWidth": Measure(
        "In every state-space layer, numHeads x headDim is {}",
        _of_states(lambda layer: layer.inner),
    ),
    "topK": Measure(
        "Every mixture of experts routes a token to {} experts", _of_experts(lambda e: e.top_k)
    ),
    "experts": Measure(
        "Every mixture of experts has {} routed experts", _of_experts(lambda e: e.total)
    ),
    "kernel": Measure("Every convolution's kernelSize is {} on each axis", _of_weighted(_kernel)),
    "padding": Measure("Every convolution's padding is {} on each axis", _of_weighted(_padding)),
    "channels": Measure("Every convolution gives {} channels", _of_weighted(_channels)),
}


class Setting(Bounded):
    """One measure, in every layer that has it."""

    type_name = "setting"

    measure: str = field(values.one_of(*MEASURES))
    multiple_of: int = field(values.size, 1)

    def state(self) -> str:
        multiple = f", and a multiple of {self.multiple_of}" if self.multiple_of > 1 else ""
        return f"{MEASURES[self.measure].sentence.format(self.range())}{multiple}."

    def can_check_outline(self, outline: Report) -> bool:
        return MEASURES[self.measure].read is not _spans

    def check(self, design: Design) -> Failure | None:
        misses = []
        for node, value in MEASURES[self.measure].read(design):
            nearness = self.nearness(value)
            if nearness is not None:
                misses.append((nearness, node.name, value))
            elif value % self.multiple_of:
                misses.append((_NOT_A_MULTIPLE, node.name, value))
        if not misses:
            return None
        nearness, name, value = min(misses, key=lambda miss: miss[0])
        others = len({miss[1] for miss in misses}) - 1
        more = f", and {others} more layers miss too" if others else ""
        return self.fail("wrong-setting", f"{named([name])} has {value:,}{more}.", nearness)


class GlobalAttention(Bounded):
    """How many attention layers have no window shorter than the input."""

    type_name = "globalAttention"

    def state(self) -> str:
        return (
            "The number of attention layers that can reach over the whole input (no shorter "
            f"window; causal is fine) is {self.range()}."
        )

    def check(self, design: Design) -> Failure | None:
        tokens = max(node.shape[1] for node in design.report.input_nodes)
        count = sum(node.layer.repeats() for node, span in _spans(design) if span >= tokens)
        nearness = self.nearness(count)
        return None if nearness is None else self.fail("wrong-setting", f"It is {count}.", nearness)


class AttentionStyle(Requirement):
    """Whether all attention is causal, or latent. A field left out is free."""

    type_name = "attentionStyle"
    needs_shapes = False

    causal: bool | None = field(values.flag, None)
    latent: bool | None = field(values.flag, None)

    def state(self) -> str:
        traits = [
            f"{'is' if wanted else 'is not'} {word}"
            for word, wanted in (("causal", self.causal), ("latent (mla)", self.latent))
            if wanted is not None
        ]
        return f"Every attention layer {' and '.join(traits) or 'is allowed'}."

    def check(self, design: Design) -> Failure | None:
        wrong = [
            node.name
            for node, facts in design.attention.items()
            if self.causal == (not facts.causal) or self.latent == (facts.latent is None)
        ]
        return self.fail("wrong-setting", f"Not so in {named(wrong, limit=4)}.") if wrong else None
