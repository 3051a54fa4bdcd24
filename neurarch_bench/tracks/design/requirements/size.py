"""How large a model is, and the floors that keep it real."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from ....common import values
from ....common.record import field
from ....common.text import dims, join, plural
from ....layers.activations import Dropout
from ....layers.recurrent import Recurrent
from ....layers.slicing import Select
from ....layers.terminals import Output
from ....verifier import Node
from ...base import Failure
from ..design import Design
from .base import Bounded, Requirement, named


class Params(Bounded):
    """The number of parameters. Filler does not count toward the minimum."""

    type_name = "params"
    needs_shapes = False

    def state(self) -> str:
        if self.low == self.high:
            return f"The model has {self.range()} parameters, none of them filler."
        filler = " (filler does not count toward the minimum)" if self.low else ""
        return f"The model has {self.range()} parameters{filler}."

    def check(self, design: Design) -> Failure | None:
        total = design.report.params or 0
        found = f"It has {total:,} parameters"
        if self.high is not None and total > self.high:
            return self.fail("over-budget", f"{found}.", self.high / total)
        filler = design.filler(self.low)
        if total - filler < self.low:
            found += f", of which {filler:,} are filler." if filler else "."
            return self.fail("under-budget", found, (total - filler) / self.low)
        return None


class Flops(Bounded):
    """The FLOPs of one sample's forward pass."""

    type_name = "flops"

    def state(self) -> str:
        return (
            f"One sample's forward pass takes {self.range()} FLOPs, counting 2 for each "
            "multiply-add in a matrix product or convolution, and nothing else. A convolution "
            "uses each weight once per output position, padded or not; a transposed one, once "
            "per input position."
        )

    def check(self, design: Design) -> Failure | None:
        flops = design.report.flops or 0
        nearness = self.nearness(flops)
        if nearness is None:
            return None
        category = "under-budget" if flops < self.low else "over-budget"
        return self.fail(category, f"It takes {flops:,} FLOPs.", nearness)


class KvBytes(Bounded):
    """The KV cache per token, at 2 bytes a value."""

    type_name = "kvBytesPerToken"
    needs_shapes = False

    def state(self) -> str:
        return f"The KV cache takes {self.range()} bytes per token, at 2 bytes a value."

    def check(self, design: Design) -> Failure | None:
        used = design.report.kv_bytes_per_token or 0
        nearness = self.nearness(used)
        if nearness is None:
            return None
        found = f"It takes {used:,} bytes per token."
        caches = [(facts.kv_values, node) for node, facts in design.attention.items()]
        if caches:
            each, node = max(caches, key=lambda cache: cache[0] * cache[1].layer.repeats())
            layers = plural(node.layer.repeats(), "layer")
            found += f" The largest share is {named([node.name])}: {layers} of {each:,} values."
        return self.fail("kv-under-floor" if used < self.low else "kv-over-budget", found, nearness)


class MinWidth(Requirement):
    """The narrowest that the model may be between its ends."""

    type_name = "minWidth"

    width: int = field(values.size)
    cropping: bool = field(values.flag, False)  # the input may be cut, as a shift needs

    def state(self) -> str:
        takes = "" if self.cropping else " whole (not sliced or pooled)"
        return (
            f"Nothing is narrower than {self.width:,}. That holds for the features or channels "
            "that each weighted layer takes and gives, for its inner widths, and for the features "
            "of each tensor between weighted layers. The ends of each path are exempt: its first "
            f"weighted layer takes the input{takes}, however narrow; and from "
            "its last one on, the model may be as narrow as its output."
        )

    def check(self, design: Design) -> Failure | None:
        # Report the worst place, not the first, or a milder fault upstream would raise the score.
        return min(self._narrow_places(design), key=lambda f: f.nearness, default=None)

    def _narrow_places(self, design: Design) -> Iterator[Failure]:
        depth, axes = design.depth, design.feature_axis
        tail_floors = self._tail_floors(design)
        for node in design.nodes:
            if not depth[node]:
                shrinks = node.inputs and prod(node.shape) < prod(node.inputs[0].shape)
                if shrinks and not self.cropping:
                    yield self._narrow(node, "drops part of the input before any weighted layer", 0)
                continue
            floor = tail_floors.get(node, self.width)
            widths = design.widths.get(node)
            if widths and min(widths) < self.width:
                taken, *inside, given = widths
                checks = [(given, floor), *((width, self.width) for width in inside)]
                if depth[node] > 1:
                    checks.append((taken, self.width))
                for width, least in checks:
                    if width < least:
                        yield self._narrow(node, f"is only {width:,} wide", width / least)
            axis = axes.get(node)
            kept = prod(node.shape) if axis is None else node.shape[axis]
            if kept < floor:
                yield self._narrow(node, f"gives only {dims(node.shape)}", kept / floor)
            if axis and len(node.inputs) > 1 and node.layer.commutative:
                for source in node.inputs:  # one value, broadcast over all the features
                    if depth[source] and source.shape[axis] < floor:
                        yield self._narrow(source, f"gives only {dims(source.shape)}", 1 / floor)

    def _tail_floors(self, design: Design) -> dict[Node, int]:
        """Return the narrowest output ahead of each node, from a path's last weighted layer on."""
        floors: dict[Node, int] = {}
        for node in reversed(design.nodes):
            if design.height[node]:
                continue
            if node.kind is Output:
                floors[node] = min(floors.get(node, self.width), node.shape[-1], *node.shape[1:2])
            for source in node.inputs:
                if not design.height[source]:
                    floors[source] = min(floors.get(source, self.width), floors[node])
        return floors

    def _narrow(self, node: Node, fault: str, nearness: float) -> Failure:
        return self.fail("too-narrow", f"{named([node.name])} {fault}.", nearness)


class NoErasers(Requirement):
    """That no layer throws its input away."""

    type_name = "noErasers"

    def state(self) -> str:
        return (
            "No layer erases data: no slice, no select except after an attention or recurrent "
            "layer, no stride above both 2 and the kernel size, no dropout with p above 0.9, and "
            "no softmax or normalisation over a single value. None hides a loss by copying: no "
            "upsample, no adaptive pool that enlarges, no add that broadcasts, and no tensor that "
            "grows after the last weighted layer."
        )

    def check(self, design: Design) -> Failure | None:
        selecting = any(node.kind is Select for node in design.nodes)
        selects = set(_lossy_selects(design) if selecting else ())
        for node in design.nodes:
            inputs = [source.shape for source in node.inputs]
            in_tail = not design.height[node] and inputs and node not in design.widths
            if node.layer.erases(inputs) or node in selects:
                how = node.layer.discards(inputs) or _how_it_erases(node)
            elif in_tail and prod(node.shape) > max(map(prod, inputs)):
                how = f"grows to {dims(node.shape)} after the last weighted layer"
            else:
                continue
            found = f"{named([node.name])} {how}."
            return self.fail("erases-data", found, rule="No layer erases data, or hides a loss.")
        return None


def _how_it_erases(node: Node) -> str:
    layer, before = node.layer, node.inputs[0].shape
    if isinstance(layer, Dropout):
        return f"is a dropout with p={layer.p:g}, so it discards nearly all of its input"
    if len(node.inputs) > 1:
        return f"adds {join(dims(source.shape) for source in node.inputs)} by broadcasting"
    if before == node.shape:
        return "normalises a single value, so only a constant is left"
    verb = "copies values" if prod(node.shape[2:]) > prod(before[2:]) else "skips values"
    return f"({layer.type_name}) {verb} to make {dims(node.shape)} of {dims(before)}"


def _lossy_selects(design: Design) -> Iterator[Node]:
    """Yield each select that drops positions which nothing has mixed."""
    mixed: set[Node] = set()  # where each position may hold something of all the others
    for node in design.nodes:
        layer = node.layer
        if (
            node in design.attention
            or isinstance(layer, Recurrent)
            or mixed.intersection(node.inputs)
        ):
            mixed.add(node)
        elif isinstance(layer, Select) and node.inputs[0].shape[layer.dim] > 1:
            yield node
