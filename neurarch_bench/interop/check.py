"""The answer of `check`, the same on the command line, over HTTP and over MCP."""

from __future__ import annotations

from typing import Any

from ..common import values
from ..common.errors import BenchError, Unsupported
from ..common.record import Record, field
from ..economics.hardware import BITS, GPUS
from ..economics.profile import Profile
from ..economics.roofline import Serving, Workload
from ..verifier import Report, verify
from .models import Model, read_model

MAX_BATCH = 10**6
MAX_CONTEXT = 10**9

Answer = dict[str, Any]


def _up_to(limit: int) -> values.Reader[int]:
    return values.whole_from(1, f"a whole number from 1 to {limit:,}", limit)


class Options(Record):
    batch: int | None = field(_up_to(MAX_BATCH), None)
    context: int | None = field(_up_to(MAX_CONTEXT), None)
    gpu: str | None = field(values.one_of(*GPUS), None)
    weights: str | None = field(values.one_of(*BITS), None)
    kv: str | None = field(values.one_of(*BITS), None)


def no_verdict(error: BenchError) -> Answer:
    empty: Answer = {"params": None, "kvBytesPerToken": None, "outputs": {}, "findings": []}
    return {"ok": None, **empty, "error": str(error)}


def check(raw: Any, place: str, options: Options) -> tuple[Answer, Report | None]:
    try:
        model = read_model(raw, place, options.context)
    except Unsupported as error:
        return no_verdict(error), None
    return judge(model, options)


def judge(model: Model, options: Options) -> tuple[Answer, Report | None]:
    report = verify(model.graph)
    answer = {"name": model.graph.name, **report.to_json(), "notes": list(model.notes)}
    answer["layers"] = [
        {
            "name": node.name,
            "type": node.kind.type_name if node.kind else node.type,
            "shape": list(node.shape) or None,
            "params": node.layer.params() if node.built else None,
        }
        for node in report.nodes
    ]
    if report.ok:
        _add_serving(answer, report, model, options)
    return answer, report


def _add_serving(answer: Answer, report: Report, model: Model, options: Options) -> None:
    profile = Profile(report)
    answer["activeParams"] = profile.active_params
    asked = any((options.batch, options.context, options.gpu, options.weights, options.kv))
    if not report.kv_bytes_per_token:
        answer["notes"] += ["it has no KV cache, so there is no decode step to cost"] * asked
    elif asked or any(attention.causal for attention, _ in profile.attention):
        tokens = max(node.shape[1] for node in report.nodes if node.layer.attention())
        load = Workload(
            options.batch or 1,
            options.context or model.context or tokens,
            options.weights or "bf16",
            options.kv or "bf16",
            GPUS[options.gpu or "h100"],
        )
        answer["serving"] = Serving(profile, load).to_json()
