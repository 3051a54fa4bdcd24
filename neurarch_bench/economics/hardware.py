"""GPUs and number formats. docs/serving.md gives the sources of the figures."""

from __future__ import annotations

from typing import NamedTuple

GB = 10**9
TERA = 10**12

BITS = {"fp32": 32, "bf16": 16, "fp16": 16, "fp8": 8, "int8": 8, "int4": 4}


class Gpu(NamedTuple):
    name: str
    memory: int  # bytes
    bandwidth: int  # bytes a second
    flops: int  # a second, dense, at 16 bits
    fp8_flops: int | None
    dollars_per_hour: float

    def peak_flops(self, weights: str) -> int:
        """Integer weights are widened to 16 bits to be multiplied, so only fp8 computes faster."""
        return self.fp8_flops if weights == "fp8" and self.fp8_flops else self.flops


# Tasks are graded on this. Its figures never change: other figures would be another fixture.
H100_FIXTURE = "h100-sxm-v1"
H100 = Gpu("H100 SXM", 80 * GB, 3350 * GB, 989 * TERA, 1979 * TERA, 3.95)

GPUS = {
    "h100": H100,
    "h200": Gpu("H200 SXM", 141 * GB, 4800 * GB, 989 * TERA, 1979 * TERA, 4.54),
    "a100": Gpu("A100 SXM", 80 * GB, 2039 * GB, 312 * TERA, None, 2.50),
    "a10g": Gpu("A10G", 24 * GB, 600 * GB, 70 * TERA, None, 1.006),
    "l4": Gpu("L4", 24 * GB, 300 * GB, 121 * TERA, 242 * TERA, 0.80),
}
