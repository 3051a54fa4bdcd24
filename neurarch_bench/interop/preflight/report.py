"""What is known of a module after it has run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...verifier import Finding

ADAM_STATES = 2  # for each trained weight


class LayerRow(NamedTuple):
    """A row describes one layer in the report's table."""

    name: str
    type: str
    shape: list[int] | None  # of its first output; None if it never gave one
    params: int  # a shared weight counts at its first layer
    flops: int


class TrainingMemory(NamedTuple):
    """One training step with Adam takes these bytes, in the module's own precision."""

    batch: int
    weights: int
    gradients: int
    activations: int  # what the backward pass keeps

    def to_json(self) -> dict[str, int]:
        optimizer = ADAM_STATES * self.gradients
        parts = {
            "weightBytes": self.weights,
            "gradientBytes": self.gradients,
            "optimizerBytes": optimizer,
            "activationBytes": self.activations,
        }
        return {"batch": self.batch, **parts, "totalBytes": sum(parts.values())}


@dataclass
class ModuleReport:
    """A report gives the verdict on a module. The counts are None where it is blocked."""

    ok: bool
    params: int | None
    flops: int | None  # of the matmuls and convolutions in one sample's forward pass
    memory: TrainingMemory | None
    outputs: dict[str, list[int]]
    layers: list[LayerRow]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the rules of probes that could not run

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"ModuleReport(ok={self.ok}, params={self.params}, findings={self.findings})"

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "params": self.params,
            "flops": self.flops,
            "outputs": self.outputs,
            "findings": [item._asdict() for item in self.findings],
            "notes": list(self.notes),
            "skippedProbes": list(self.skipped),
            "layers": [row._asdict() for row in self.layers],
            "trainingMemory": self.memory.to_json() if self.memory else None,
        }
