"""What a model may cost to serve on the H100 fixture."""

from __future__ import annotations

from ....common import values
from ....common.record import field
from ....economics.hardware import BITS, H100, H100_FIXTURE
from ....economics.profile import Profile
from ....economics.roofline import TERM_NAMES, Serving, Workload
from ...base import Failure
from ..design import Design
from .base import Bounded


def _size_of(precision: str) -> str:
    return f"{BITS[precision] / 8:g} {'byte' if BITS[precision] == 8 else 'bytes'} ({precision})"


class ActiveParams(Bounded):
    """The parameters that one token uses."""

    type_name = "activeParams"
    needs_shapes = False

    def state(self) -> str:
        filler = ", and for the minimum less any filler" if self.low else ""
        return (
            f"The model has {self.range()} active parameters: all its parameters, less the "
            f"numExperts - topK routed experts that a token skips in each mixture{filler}."
        )

    def check(self, design: Design) -> Failure | None:
        active = Profile(design.report).active_params
        over = self.high is not None and active > self.high
        filler = 0 if over or not self.low else design.filler(self.low)
        nearness = self.nearness(active - filler)
        if nearness is None:
            return None
        found = f"It has {active:,} active parameters"
        if filler:
            found += f", of which {filler:,} are filler"
        return self.fail("over-budget" if over else "under-budget", f"{found}.", nearness)


class _OnH100(Bounded):
    batch: int = field(values.size)
    context: int = field(values.size)
    weights: str = field(values.one_of(*BITS), "bf16")
    kv: str = field(values.one_of(*BITS), "bf16")
    fixture: str = field(values.one_of(H100_FIXTURE), H100_FIXTURE)

    def _serving(self, design: Design) -> Serving:
        profile = Profile(design.report)
        profile.states = []  # these formulas have no term for them
        return Serving(profile, Workload(self.batch, self.context, self.weights, self.kv))

    def _per_weight(self) -> str:
        return _size_of(self.weights)

    def _kv_formula(self) -> str:
        return (
            f"{self.batch:,} x {_size_of(self.kv)} x the sum over layers of "
            f"(KV values per token x min({self.context:,}, its window if any))"
        )


class Memory(_OnH100):
    """The bytes of weights and KV cache for a batch."""

    type_name = "memory"
    needs_shapes = False

    def state(self) -> str:
        return (
            f"A batch of {self.batch:,} at {self.context:,} tokens each takes {self.range()} "
            f"bytes of GPU memory: {self._per_weight()} x all parameters, plus "
            f"{self._kv_formula()}."
        )

    def check(self, design: Design) -> Failure | None:
        serving = self._serving(design)
        used = serving.memory_bytes
        nearness = self.nearness(used)
        if nearness is None:
            return None
        larger = (
            "weights dominate" if serving.weight_bytes > serving.kv_bytes else "cache dominates"
        )
        found = (
            f"It takes {used:,} bytes: {serving.weight_bytes:,} of weights and "
            f"{serving.kv_bytes:,} of KV cache; the {larger}."
        )
        return self.fail("under-budget" if used < self.low else "out-of-memory", found, nearness)


class DecodeFloor(_OnH100):
    """The floor of one decode step on the H100 fixture, in microseconds."""

    type_name = "decodeFloor"
    needs_shapes = False

    def state(self) -> str:
        bandwidth = H100.bandwidth / 1e12
        peak = H100.peak_flops(self.weights) / 1e12
        return (
            f"On one H100, the floor of a decode step at batch {self.batch:,} and context "
            f"{self.context:,} is {self.range()} microseconds. That floor is "
            f"max((W + K) / {bandwidth:g}e12, F / {peak:g}e12) seconds, rounded up to a whole "
            f"microsecond. W = {self._per_weight()} x the weights read: all but embedding and "
            "position tables, with a tied linear layer counted in "
            "full, and of each mixture's E routed experts only "
            f"E x (1 - (1 - topK/E)^{self.batch}). K = {self._kv_formula()}. F = {self.batch:,} x "
            "(2 x the matrix weights that one token is multiplied by + the sum over layers of "
            f"A x min({self.context:,}, window)), where A is 4 x numHeads x headDim, or for mla "
            "2 x numHeads x (2 x kvLatentDim + ropeHeadDim)."
        )

    def check(self, design: Design) -> Failure | None:
        serving = self._serving(design)
        micros = -(-serving.decode_floor * 10**6 // 1)  # rounded up
        nearness = self.nearness(micros)
        if nearness is None:
            return None
        terms = ", ".join(f"{TERM_NAMES[k]} {round(t * 10**6):,}" for k, t in serving.terms.items())
        bound = TERM_NAMES[serving.bound]
        found = f"The floor is {micros:,} microseconds ({terms}); {bound} dominates."
        return self.fail("under-budget" if micros < self.low else "too-slow", found, nearness)
