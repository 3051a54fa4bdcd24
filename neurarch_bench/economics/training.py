"""The price of one training run, from the FLOPs of a forward pass."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..common.text import clip
from ..layers import Layer
from ..verifier import Report
from .hardware import GPUS, Gpu

UTILISATION = 0.35  # of peak FLOP/s
PASSES = 3  # a backward pass costs two forward ones
DEFAULT_GPU = GPUS["a10g"]


class Unpriceable(Exception):
    """A training run cannot be priced, and the message says why."""


def forward_flops(report: Report) -> int:
    """Return the FLOPs of one forward pass, or raise Unpriceable.

    A blocked graph has them too, if every likely mend gives each costly layer the same shapes.
    """
    total = 0
    for node in report.nodes:
        if not node.built:
            raise Unpriceable(f"{clip(node.name)} has no usable type and parameters")
        if not node.layer.matmul_params() and type(node.layer).flops is Layer.flops:
            continue
        *inputs, output = (other.shape or other.likely for other in (*node.inputs, node))
        if not (inputs and all(inputs) and output) or len(inputs[0]) < node.layer.takes.min_rank:
            raise Unpriceable(f"the shapes at {clip(node.name)} depend on how the graph is mended")
        total += node.layer.flops(inputs, output)
    if not total:
        raise Unpriceable("it has no matmul or convolution")
    return total


class Quote(NamedTuple):
    """A quote prices one training run on one GPU."""

    forward_flops: int
    samples: int
    epochs: int
    gpu: Gpu = DEFAULT_GPU

    @property
    def hours(self) -> float:
        work = PASSES * self.forward_flops * self.samples * self.epochs
        return work / (self.gpu.flops * UTILISATION) / 3600

    @property
    def dollars(self) -> float:
        return float(f"{self.hours * self.gpu.dollars_per_hour:.6g}")

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "epochs": self.epochs,
            "forwardFlops": self.forward_flops,
            "gpuHours": float(f"{self.hours:.6g}"),
            "dollars": self.dollars,
            "assumptions": assumptions(self.gpu),
        }


def assumptions(gpu: Gpu = DEFAULT_GPU) -> str:
    """Return the sentence that says how a quote is computed."""
    return (
        f"{PASSES} x forward FLOPs x samples x epochs, on one {gpu.name} at {UTILISATION:.0%} of "
        f"{gpu.flops // 10**12} TFLOP/s and ${gpu.dollars_per_hour:g} an hour; compute only"
    )


def show_dollars(amount: float) -> str:
    """Format dollars to the cent, or to two significant figures below ten cents."""
    if amount >= 0.1:
        return f"${amount:,.2f}"
    return f"${float(f'{amount:.2g}'):.12f}".rstrip("0").rstrip(".")
