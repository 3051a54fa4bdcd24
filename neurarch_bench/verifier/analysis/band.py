"""The quick way along one axis, for graphs in which a position reads only a run of its neighbours.

Transformers and recurrent networks are of this kind, so their cost does not grow with the tokens.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...layers.patterns import Mix, Reorder, Step, View, Window
from ..report import Node
from .dependence import Dependence


class Band(NamedTuple):
    """Position t on `axis` reads nothing outside t - behind to t + ahead."""

    axis: int
    behind: int = 0
    ahead: int = 0


def band_between(dependence: Dependence, source: Node, axis: int, target: Node) -> Band | None:
    """Return the band if the axis can be followed. In a plain graph, all of it is read."""
    bands: dict[Node, Band | None] = {source: Band(axis)}
    for node, flow in dependence.flows.items():
        arriving = [
            _follow(_follow(bands[node.inputs[index]], steps), flow.then)
            for index, steps in flow.routes
            if node.inputs[index] in bands
        ]
        if arriving:
            bands[node] = arriving[0] if len(arriving) == 1 else _hull(arriving)
    return bands.get(target)


def _hull(arriving: list[Band | None]) -> Band | None:
    """Return the smallest band that holds them all, if all are known and on one axis."""
    bands = [band for band in arriving if band]
    if len(bands) < len(arriving) or len({band.axis for band in bands}) > 1:
        return None
    return Band(*map(max, zip(*bands)))


def _follow(band: Band | None, steps: Iterable[Step]) -> Band | None:
    for step in steps:
        if band is None:
            break
        band = _step(band, step)
    return band


def _step(band: Band, step: Step) -> Band | None:
    axis, behind, ahead = band
    if isinstance(step, Reorder):
        return Band(step.order.index(axis), behind, ahead)
    if isinstance(step, View):
        carried = step.carry(axis, axis)
        return Band(carried[0], behind, ahead) if carried and len(carried) == 1 else None
    if step.axis != axis:
        return band
    if step.size_in != step.size_out:
        return None
    if isinstance(step, Mix) and step.groups == 1:
        return Band(axis, step.size_in, step.size_in)
    if isinstance(step, Window):
        unstrided = step.step == step.stride == step.spread == 1
        if unstrided and step.first <= 0 <= step.last:
            return Band(axis, behind - step.first, ahead + step.last)
    return None
