"""What a model may cost to serve on a node of several H100s."""

from __future__ import annotations

from math import ceil, floor
from typing import TYPE_CHECKING

from ....common import values
from ....common.record import field
from ....economics import node as formula
from ....economics.formula import Symbol
from ....economics.hardware import BITS, H100_FIXTURE
from ....economics.node import SYMBOLS, GpuNode
from ....economics.parallel import layout_faults
from ....economics.profile import Profile
from ...base import Failure
from ..design import Design
from .base import Requirement

if TYPE_CHECKING:
    from fractions import Fraction


def _step_seconds(profile: Profile, node: GpuNode, batch: int) -> Fraction:
    seconds: Fraction = formula.step_seconds(formula.values_of(profile, node, batch), node)
    return seconds


def latency(profile: Profile, node: GpuNode, batch: int) -> int:
    """Return a step's time in microseconds."""
    return ceil(_step_seconds(profile, node, batch) * 10**6)


def full_batch(profile: Profile, node: GpuNode) -> int:
    """Return how many requests fit in the node's memory."""
    fitting: Fraction = formula.batch_that_fits(formula.values_of(profile, node, 1), node)
    return floor(fitting)


def cost(profile: Profile, node: GpuNode) -> int:
    """Return the cents for a billion tokens, with the node's memory full."""
    batch = full_batch(profile, node)
    cents: Fraction = formula.cents_per_billion(_step_seconds(profile, node, batch), batch, node)
    return ceil(cents)


class OnNode(Requirement):
    """A latency and a cost on a node of H100s, by tensor parallelism."""

    type_name = "onNode"
    needs_shapes = False

    gpus: int = field(values.whole_from(1, "a whole number from 1 to 8", 8))
    context: int = field(values.size)
    batch: int = field(values.size)
    max_microseconds: int = field(values.size)
    max_cents: int = field(values.size)
    weights: str = field(values.one_of(*BITS), "bf16")
    kv: str = field(values.one_of(*BITS), "bf16")
    fixture: str = field(values.one_of(H100_FIXTURE), H100_FIXTURE)

    @property
    def node(self) -> GpuNode:
        return GpuNode(self.gpus, self.context, self.weights, self.kv)

    def state(self) -> str:
        node, gpus = self.node, self.gpus
        cents = formula.cents_per_billion(Symbol("T(N)"), Symbol("N"), node)
        return (
            f"It is served by {gpus} H100s at a context of {self.context:,} tokens. {gpus} must "
            "divide every numHeads, the hidden width of every feed-forward and expert, and any "
            f"numGroups above 1; each number of KV heads must divide {gpus} or be a multiple of "
            f"it. A step of B requests takes T(B) = {formula.step_seconds(SYMBOLS, node)} seconds. "
            f"N requests fit, where N = {formula.batch_that_fits(SYMBOLS, node)}, rounded down. "
            f"N is at least {self.batch:,}, and T({self.batch}) is at most "
            f"{self.max_microseconds:,} microseconds. A billion tokens cost {cents} cents, which "
            f"is at most {self.max_cents:,}. {formula.legend(node)}"
        )

    def check(self, design: Design) -> Failure | None:
        profile, node = Profile(design.report), self.node
        if not (profile.kv_values(1) or profile.state_values):
            return self.fail("under-budget", "It has neither a KV cache nor a state.")
        if fault := next(layout_faults(profile, self.gpus), None):
            return self.fail("wrong-setting", f"It cannot be split: {fault}.")
        fitting = max(0, full_batch(profile, node))
        if fitting < self.batch:
            return self.fail("out-of-memory", f"N is {fitting:,}.", fitting / self.batch)
        micros = latency(profile, node, self.batch)
        cents = cost(profile, node)
        nearness = min(self.max_microseconds / micros, self.max_cents / cents)
        if nearness >= 1:
            return None
        found = (
            f"T({self.batch}) is {micros:,} microseconds, N is {fitting:,}, and a billion tokens "
            f"cost {cents:,} cents."
        )
        slow = micros > self.max_microseconds
        return self.fail("too-slow" if slow else "over-budget", found, nearness)
