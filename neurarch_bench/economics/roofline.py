"""Memory and time on one GPU or several. Each time is a floor: no engine is faster.

Bytes and FLOPs are whole numbers and times are fractions, so a verdict is the same everywhere.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any, NamedTuple

from .hardware import BITS, GPUS_IN_A_NODE, H100, Gpu
from .parallel import layouts
from .profile import Profile

TERM_NAMES = {
    "weights": "reading the weights",
    "kv": "reading the KV cache",
    "compute": "compute",
    "link": "traffic between GPUs",
}
STATE_BYTES = 4  # a value; engines keep a recurrent state in fp32
ACTIVATION_BYTES = 2


class Workload(NamedTuple):
    """A workload is a batch of requests, with the precisions and the GPUs that serve it."""

    batch: int
    context: int
    weights: str = "bf16"
    kv: str = "bf16"
    gpu: Gpu = H100
    tp: int = 1
    ep: int = 1
    experts_only: bool = False  # `weights` is of the routed experts, and the others are bf16
    output: int = 0  # the last tokens of the context, which come one at a time

    @property
    def step_context(self) -> int:
        """Return the context of the mean decode step."""
        return self.context - self.output // 2

    @property
    def dense(self) -> str:
        """Return the precision of the weights outside the routed experts."""
        return "bf16" if self.experts_only else self.weights


def _bytes(values: int, precision: str) -> int:
    return -(-values * BITS[precision] // 8)


def _seconds(amount: int, per_second: int) -> Fraction:
    return Fraction(amount, per_second)


def exchanged_bytes(profile: Profile, tp: int) -> int:
    """Return what all GPUs send for one token, in a ring all-reduce."""
    return profile.exchanges * 2 * (tp - 1) * profile.width * ACTIVATION_BYTES


class Serving:
    """This holds a workload's memory and floors, summed over GPUs that share them evenly."""

    def __init__(self, profile: Profile, load: Workload) -> None:
        self.profile, self.load = profile, load
        batch, context, kv, tp = load.batch, load.context, load.kv, load.tp
        self._copied = profile.copied_params(tp)
        self.weight_bytes = self._weight_bytes(profile.params + self._copied, profile.expert_params)
        self.state_bytes_per_request = STATE_BYTES * profile.state_values
        self.kv_bytes_per_request = _bytes(profile.kv_values(context, tp), kv)
        self.bytes_per_request = self.kv_bytes_per_request + self.state_bytes_per_request
        self.kv_bytes = batch * self.kv_bytes_per_request
        self.memory_bytes = self.weight_bytes + batch * self.bytes_per_request
        self.capacity = tp * load.gpu.memory

        self.streamed_bytes = self._streamed_bytes(batch)
        self.step_flops = batch * profile.decode_flops(load.step_context)
        read = _bytes(profile.kv_values_read(load.step_context, tp), kv)
        read += self.state_bytes_per_request
        self.terms = {  # seconds
            "weights": self._moving(self.streamed_bytes),
            "kv": self._moving(batch * read),
            "compute": self._computing(self.step_flops),
        }
        if tp > 1:
            self.terms["link"] = self._sending(batch)
        reading = self.terms["weights"] + self.terms["kv"]
        self.decode_floor = max(reading, *self.terms.values())

    def _weight_bytes(self, params: int, in_experts: int) -> int:
        bits = (params - in_experts) * BITS[self.load.dense] + in_experts * BITS[self.load.weights]
        return -(-bits // 8)

    def _streamed_bytes(self, tokens: int) -> int:
        streamed = self.profile.streamed_params(tokens)
        return self._weight_bytes(streamed + self._copied, streamed - self.profile.dense_streamed)

    def _moving(self, size: int) -> Fraction:
        return _seconds(size, self.load.tp * self.load.gpu.bandwidth)

    def _computing(self, flops: int) -> Fraction:
        return _seconds(flops, self.load.tp * self.load.gpu.peak_flops(self.load.weights))

    def _sending(self, tokens: int) -> Fraction:
        tp = self.load.tp
        return _seconds(
            tokens * exchanged_bytes(self.profile, tp), tp * self.load.gpu.link_among(tp)
        )

    @property
    def bound(self) -> str:
        """Return the name of the term that limits a decode step."""
        for name in ("compute", "link"):
            if self.decode_floor == self.terms.get(name):
                return name
        return "weights" if self.terms["weights"] >= self.terms["kv"] else "kv"

    @property
    def prefill_floor(self) -> Fraction:
        batch = self.load.batch
        prompt = self.load.context - self.load.output
        tokens = batch * prompt
        cached = self.profile.kv_values(prompt, self.load.tp)
        written = _bytes(cached, self.load.kv) + self.state_bytes_per_request
        moved = self._streamed_bytes(tokens) + batch * written
        flops = batch * self.profile.prefill_flops(prompt)
        return max(self._moving(moved), self._computing(flops), self._sending(tokens))

    @property
    def fits(self) -> bool:
        return self.memory_bytes <= self.capacity

    @property
    def max_batch(self) -> int:
        return max(0, (self.capacity - self.weight_bytes) // self.bytes_per_request)

    def servers_needed(self) -> tuple[int, int] | None:
        """Return how many servers hold the batch on the fewest GPUs, and the GPUs of each.

        One server is preferred while it stays within a node.
        """
        options = []
        for tp, ep in layouts(self.profile):
            server = Serving(self.profile, self.load._replace(tp=tp, ep=ep))
            if server.fits and tp <= GPUS_IN_A_NODE:
                return 1, tp
            if server.max_batch:
                options.append((-(-self.load.batch // server.max_batch), tp))
        return min(options, key=lambda option: option[0] * option[1], default=None)

    def to_json(self) -> dict[str, Any]:
        """Return the figures as JSON. The model must have a KV cache or a state."""
        load = self.load
        tokens_per_second = float(load.batch / self.decode_floor)
        dollars_per_second = load.tp * load.gpu.dollars_per_hour / 3600
        servers, each = self.servers_needed() or (None, -(-self.memory_bytes // load.gpu.memory))
        return {
            "gpu": load.gpu.name,
            "tp": load.tp,
            "ep": load.ep,
            "batch": load.batch,
            "context": load.context,
            "weightPrecision": load.weights,
            "expertsOnly": load.experts_only,
            "kvPrecision": load.kv,
            "weightBytes": self.weight_bytes,
            "kvBytesPerToken": _bytes(self.profile.kv_values(1, load.tp), load.kv),
            "kvBytesPerRequest": self.kv_bytes_per_request,
            "stateBytesPerRequest": self.state_bytes_per_request,
            "memoryBytes": self.memory_bytes,
            "capacityBytes": self.capacity,
            "fits": self.fits,
            "maxBatch": self.max_batch,
            "gpusNeeded": (servers or 1) * each,
            "serversNeeded": servers,
            "streamedBytes": self.streamed_bytes,
            "decodeFlops": self.step_flops,
            "decodeTermsMs": {name: float(1000 * time) for name, time in self.terms.items()},
            "decodeFloorMs": float(1000 * self.decode_floor),
            "bound": self.bound,
            "tokensPerSecond": tokens_per_second,
            "prefillFloorMs": float(1000 * self.prefill_floor),
            "dollarsPerMillionTokens": dollars_per_second * 1e6 / tokens_per_second,
        }
