"""Memory and time on one GPU. Each time is a floor: no engine is faster, and most are slower.

Bytes and FLOPs are whole numbers and times are fractions, so a verdict is the same everywhere.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from .hardware import BITS, H100, Gpu
from .profile import Profile

if TYPE_CHECKING:
    from fractions import Fraction

TERM_NAMES = {"weights": "reading the weights", "kv": "reading the KV cache", "compute": "compute"}


class Workload(NamedTuple):
    batch: int
    context: int
    weights: str = "bf16"
    kv: str = "bf16"
    gpu: Gpu = H100


def _bytes(values: int, precision: str) -> int:
    return -(-values * BITS[precision] // 8)


def _seconds(amount: int, per_second: int) -> Fraction:
    from fractions import Fraction  # slow to import, and most runs never get here

    return Fraction(amount, per_second)


class Serving:
    def __init__(self, profile: Profile, load: Workload) -> None:
        self.profile, self.load = profile, load
        batch, context, weights, kv, gpu = load
        self.weight_bytes = _bytes(profile.params, weights)
        self.kv_bytes_per_request = _bytes(profile.kv_values(context), kv)
        self.kv_bytes = batch * self.kv_bytes_per_request
        self.memory_bytes = self.weight_bytes + self.kv_bytes
        self.streamed_bytes = _bytes(profile.streamed_params(batch), weights)
        self.step_flops = batch * profile.decode_flops(context)
        self.terms = {  # seconds
            "weights": _seconds(self.streamed_bytes, gpu.bandwidth),
            "kv": _seconds(self.kv_bytes, gpu.bandwidth),
            "compute": _seconds(self.step_flops, gpu.peak_flops(weights)),
        }
        self.decode_floor = max(self.terms["weights"] + self.terms["kv"], self.terms["compute"])

    @property
    def bound(self) -> str:
        if self.decode_floor == self.terms["compute"]:
            return "compute"
        return "weights" if self.terms["weights"] >= self.terms["kv"] else "kv"

    @property
    def prefill_floor(self) -> Fraction:
        batch, context, weights, _, gpu = self.load
        moved = _bytes(self.profile.streamed_params(batch * context), weights) + self.kv_bytes
        flops = batch * self.profile.prefill_flops(context)
        return max(_seconds(moved, gpu.bandwidth), _seconds(flops, gpu.peak_flops(weights)))

    def to_json(self) -> dict[str, Any]:
        """For a model with a KV cache."""
        batch, context, weights, kv, gpu = self.load
        tokens_per_second = float(batch / self.decode_floor)
        return {
            "gpu": gpu.name,
            "batch": batch,
            "context": context,
            "weightPrecision": weights,
            "kvPrecision": kv,
            "weightBytes": self.weight_bytes,
            "kvBytesPerToken": _bytes(self.profile.kv_values(1), kv),
            "kvBytesPerRequest": self.kv_bytes_per_request,
            "memoryBytes": self.memory_bytes,
            "fits": self.memory_bytes <= gpu.memory,
            "maxBatch": max(0, (gpu.memory - self.weight_bytes) // self.kv_bytes_per_request),
            "gpusNeeded": -(-self.memory_bytes // gpu.memory),
            "streamedBytes": self.streamed_bytes,
            "decodeFlops": self.step_flops,
            "decodeTermsMs": {name: float(1000 * time) for name, time in self.terms.items()},
            "decodeFloorMs": float(1000 * self.decode_floor),
            "bound": self.bound,
            "tokensPerSecond": tokens_per_second,
            "prefillFloorMs": float(1000 * self.prefill_floor),
            "dollarsPerMillionTokens": gpu.dollars_per_hour / 3600 * 1e6 / tokens_per_second,
        }
