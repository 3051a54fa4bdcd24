"""A steady batch of requests on one server, and the physical terms of its time.

Each term is in seconds, at a first guess of its constant. The calibration scales it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from .hardware import BITS
from .profile import Profile
from .roofline import Serving, Workload, exchanged_bytes

ENGINES = ("vllm", "sglang", "trtllm")
_USABLE_MEMORY = 0.92
_RESERVED_BYTES = 2 * 10**9  # on each GPU, for activations and the engine

Terms = dict[str, float]


class Traffic(NamedTuple):
    """Traffic is a steady workload of one model on one engine."""

    profile: Profile
    load: Workload  # its context is the prompt and the output together
    engine: str

    @property
    def prompt(self) -> int:
        return self.load.context - self.load.output

    def running_batch(self) -> int:
        """Return how many requests the engine holds at once; the others queue. It may be 0."""
        if not Serving(self.profile, self.load._replace(batch=1)).fits:
            return 0
        return min(self.load.batch, max(1, self.room()))

    def room(self) -> int:
        """Return how many requests fit beside the engine's usual reserve."""
        # Requests are at different stages, so the engine admits more than could all finish.
        context = self.load.context - self.load.output // 4
        typical = Serving(self.profile, self.load._replace(context=context))
        usable = _USABLE_MEMORY * typical.capacity - self.load.tp * _RESERVED_BYTES
        return max(0, int((usable - typical.weight_bytes) // typical.bytes_per_request))

    def _matmul_seconds(self) -> tuple[float, float]:
        """Return one token's time in the dense matrices but for the head, and in the experts."""
        profile, load = self.profile, self.load
        routed = sum(layers * e.top_k * e.params_each for e, layers in profile.experts)
        dense = profile.matmul_params - profile.head_params - routed
        return (
            2 * dense / (load.tp * load.gpu.peak_flops(load.dense)),
            2 * routed / (load.tp * load.gpu.peak_flops(load.weights)),
        )

    def _link_seconds(self) -> float:
        tp = self.load.tp
        return exchanged_bytes(self.profile, tp) / (tp * self.load.gpu.link_among(tp))

    def step_terms(self) -> Terms:
        """Return the terms of one decode step of the whole batch."""
        profile, load, batch = self.profile, self.load, self.load.batch
        bandwidth = load.tp * load.gpu.bandwidth
        head = profile.head_params
        # Quantised checkpoints keep the head at 16 bits.
        dense = profile.dense_streamed + profile.copied_params(load.tp) - head
        dense_bytes = dense * BITS[load.dense] / 8 + head * max(2, BITS[load.dense] / 8)
        touched = profile.streamed_params(batch) - profile.dense_streamed
        other_flops = profile.decode_flops(load.step_context) - 2 * (profile.matmul_params - head)
        compute = sum(self._matmul_seconds()) + other_flops / (load.tp * load.gpu.flops)
        mixtures = sum(layers for _, layers in profile.experts)
        plain = sum(layers for a, layers in profile.attention if not (a.latent or a.indexer))
        return {
            "weights": 1.1 * dense_bytes / bandwidth,
            "experts": touched * BITS[load.weights] / 8 / bandwidth,
            "cache": float(Serving(profile, load).terms["kv"]),
            "compute": batch * compute,
            "link": batch * self._link_seconds(),
            "requests": 10e-6 * batch + 2e-6 * math.sqrt(batch) * profile.mixers,
            "launches": 300e-6 + 40e-6 * profile.mixers + 10e-6 * (profile.mixers - plain),
            "routing": mixtures * (25e-6 + 3e-6 * math.log2(load.ep)),
            "waits": 4e-6 * profile.mixers * math.log2(load.tp),
        }

    def prefill_terms(self) -> Terms:
        """Return the terms of reading one prompt."""
        profile, gpu, tokens = self.profile, self.load.gpu, self.prompt
        dense, routed = self._matmul_seconds()
        copies = 20 * profile.mixers + 4 * sum(n * e.top_k for e, n in profile.experts)
        attending = profile.prefill_attention_flops(tokens) / (self.load.tp * gpu.flops)
        return {
            "prefillDense": 1.3 * tokens * dense,
            "prefillExperts": 2.5 * tokens * routed,
            "prefillAttention": 2.5 * attending,
            "prefillLink": tokens * self._link_seconds(),
            "prefillActivations": tokens * profile.width * copies / gpu.bandwidth,  # on every GPU
            "prefillLaunches": 100e-6 * profile.mixers,
        }

    def token_terms(self) -> Terms:
        """Return a step's terms, and those of the other requests' prompts that it waits for."""
        prompts = (self.load.batch - 1) / self.load.output
        prefill = {name: prompts * seconds for name, seconds in self.prefill_terms().items()}
        return self.step_terms() | prefill

    def first_token_terms(self, step: float, prefill: float, turn: float, queued: int) -> Terms:
        """Return the terms of the first token, given the times of a step, a prompt and a reply."""
        batch = self.load.batch
        return {
            "ownPrompt": prefill,
            "promptsAhead": 0.05 * (batch - 1) * prefill,
            "stepsAhead": 2 * step,
            "admission": 10e-3 + 0.5e-3 * self.profile.mixers,
            "requests": 0.5e-3 * batch,
            "queue": queued / batch * turn,
        }
