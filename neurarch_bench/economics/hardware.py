"""GPUs and number formats. docs/serving.md gives the sources of the figures."""

from __future__ import annotations

from typing import NamedTuple

GB = 10**9
TERA = 10**12

BITS = {"fp32": 32, "bf16": 16, "fp16": 16, "fp8": 8, "int8": 8, "int4": 4, "fp4": 4}
GPUS_IN_A_NODE = 8
_PCIE = 32 * GB


class Gpu(NamedTuple):
    """A GPU has this memory, these speeds and this price."""

    name: str
    memory: int  # bytes
    bandwidth: int  # bytes a second
    flops: int  # a second, dense, at 16 bits
    fp8_flops: int | None
    dollars_per_hour: float
    fp4_flops: int | None = None
    link: int = _PCIE  # bytes a second, one way, to the others of its node
    network: int = 25 * GB  # likewise, to other nodes

    def peak_flops(self, weights: str) -> int:
        """Return the peak FLOP/s. Weights that the GPU cannot multiply are widened to 16 bits."""
        return {"fp8": self.fp8_flops, "fp4": self.fp4_flops}.get(weights) or self.flops

    def link_among(self, gpus: int) -> int:
        """Return the bytes a second of the slowest link among this many GPUs."""
        return self.link if gpus <= GPUS_IN_A_NODE else min(self.link, self.network)


# Tasks are graded on this. Its figures never change: other figures would be another fixture.
H100_FIXTURE = "h100-sxm-v1"
H100 = Gpu("H100 SXM", 80 * GB, 3350 * GB, 989 * TERA, 1979 * TERA, 3.95, None, 450 * GB, 50 * GB)

_MB = 10**6
GPUS = {
    "h100": H100._replace(memory=85_500 * _MB),
    "h200": H100._replace(
        name="H200 SXM", memory=150_800 * _MB, bandwidth=4800 * GB, dollars_per_hour=4.54
    ),
    "b200": Gpu(
        "B200", 192_300 * _MB, 7700 * GB, 2250 * TERA, 4500 * TERA, 6.25, 9000 * TERA, 900 * GB,
        100 * GB,
    ),
    "a100": Gpu("A100 SXM", 85_500 * _MB, 2039 * GB, 312 * TERA, None, 2.50, link=300 * GB),
    "l40s": Gpu("L40S", 48_300 * _MB, 864 * GB, 362 * TERA, 733 * TERA, 1.95, network=50 * GB),
    "a10g": Gpu("A10G", 24 * GB, 600 * GB, 70 * TERA, None, 1.006),
    "l4": Gpu("L4", 24 * GB, 300 * GB, 121 * TERA, 242 * TERA, 0.80),
}  # fmt: skip
