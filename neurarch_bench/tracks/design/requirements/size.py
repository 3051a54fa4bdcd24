"""How large a model is, and the floor that keeps it real."""

from __future__ import annotations

from math import prod

from ....common import values
from ....common.record import field
from ....common.text import dims, plural
from ....layers.terminals import Output
from ....verifier import Node
from ...base import Failure
from ..design import Design
from .base import Bounded, Requirement, named


class Params(Bounded):
    type_name = "params"

    def state(self) -> str:
        text = f"The model has {self.range()} parameters."
        if self.low:
            text += (
                " Filler does not count toward the minimum: position-table rows that no token "
                "reaches, and whatever layers that are not weighted hold beyond a quarter of it."
            )
        return text

    def check(self, design: Design) -> Failure | None:
        total = design.report.params or 0
        found = f"It has {total:,} parameters"
        if self.high is not None and total > self.high:
            return self.fail("over-budget", f"{found}.", self.high / total)
        light = [n for n in design.nodes if n not in design.widths and n.layer.params()]
        held = sum(node.layer.params() for node in light)
        reached = held - sum(node.layer.unreachable_params(node.shape) for node in light)
        filler = held - min(reached, self.low // 4)
        if total - filler < self.low:
            found += f", of which {filler:,} are filler." if filler else "."
            return self.fail("under-budget", found, (total - filler) / self.low)
        return None


class KvBytes(Bounded):
    type_name = "kvBytesPerToken"

    def state(self) -> str:
        return f"The KV cache takes {self.range()} bytes per token."

    def check(self, design: Design) -> Failure | None:
        used = design.report.kv_bytes_per_token or 0
        if (nearness := self.nearness(used)) is None:
            return None
        found = f"It takes {used:,} bytes per token."
        caches = [(f.kv_values, n) for n in design.nodes if (f := n.layer.attention())]
        if caches:
            each, node = max(caches, key=lambda cache: cache[0] * cache[1].layer.repeats())
            layers = plural(node.layer.repeats(), "layer")
            found += f" The largest share is {named([node.name])}: {layers} of {each:,} values."
        return self.fail("kv-under-floor" if used < self.low else "kv-over-budget", found, nearness)


class MinWidth(Requirement):
    type_name = "minWidth"

    width: int = field(values.size)

    def state(self) -> str:
        return (
            f"Nothing is narrower than {self.width:,}: each weighted layer takes, holds inside and "
            f"gives at least {self.width:,} features or channels, and each tensor between weighted "
            "layers keeps at least that many. Two exceptions: the first weighted layer after an "
            "input takes that input whole (not sliced or pooled), however narrow; and from the "
            "last one on, the model may be as narrow as its output."
        )

    def check(self, design: Design) -> Failure | None:
        depth, height = design.depth, design.height
        tail_floor: dict[Node, int] = {}
        for node in reversed(design.nodes):
            floors = [tail_floor.get(consumer, self.width) for consumer in node.consumers]
            if node.kind is Output:
                floors.append(min(node.shape[-1], *node.shape[1:2]))
            if not height[node]:
                tail_floor[node] = min(self.width, *floors)
        for node in design.nodes:
            floor = tail_floor.get(node, self.width)
            if widths := design.widths.get(node):
                taken, *inside, given = widths
                checks = [(given, floor), *((width, self.width) for width in inside)]
                if depth[node] > 1:
                    checks.append((taken, self.width))
                for width, least in checks:
                    if width < least:
                        return self._narrow(node, f"is only {width:,} wide", width / least)
            held = prod(node.shape)
            if not depth[node] and node.inputs and held < prod(node.inputs[0].shape):
                return self._narrow(node, "drops part of the input before any weighted layer", 0)
            kept = design.features(node) or held
            if depth[node] and kept < floor:
                return self._narrow(node, f"gives only {dims(node.shape)}", kept / floor)
            if (axis := design.feature_axis.get(node)) and node.layer.commutative:
                for source in node.inputs:  # one value, broadcast over all the features
                    if depth[source] and source.shape[axis] < floor:
                        return self._narrow(source, f"gives only {dims(source.shape)}", 1 / floor)
        return None

    def _narrow(self, node: Node, fault: str, nearness: float) -> Failure:
        return self.fail("too-narrow", f"{named([node.name])} {fault}.", nearness)
