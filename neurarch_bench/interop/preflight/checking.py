"""The steps of a check: a verdict from one pass, and then the probes that the size allows."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ...common.errors import BenchError, Unsupported
from ...common.text import clip, join
from ...layers import rules
from ...verifier import Finding
from ..axes import Axes, time_axes
from ..inputs import InputSpec
from .borrowing import borrowed, is_lazy
from .counting import MOST_REAL_VALUES, Faked, TooLarge
from .crashes import crash_finding
from .examples import made_up_call
from .leaks import batch_leak, future_leak
from .prober import EVAL_HELD, TRAIN_HELD, CannotProbe, Prober
from .report import ModuleReport
from .structure import scrambled_axes, unregistered_parameters
from .survey import FAKE, HOLLOW, MOST_REAL_PARAMS, REAL, Survey
from .tensors import Call
from .waste import constant_or_unused, dead_parameters

MOST_PROBED_FLOPS = 10**11  # in one forward pass of the probes' batch
MOST_PROBED_BYTES = 2 << 30  # of activations, likewise
_MOST_REAL_INPUT_VALUES = MOST_REAL_VALUES // 16


def check_call(module: Any, call: Call, causal: str | None, probe: bool) -> ModuleReport:
    """Check a module on the caller's own arguments."""
    axes = time_axes(causal) if causal else None
    return _report(_surveyed(_ready(module), call, probe), axes, probe)


def check_shapes(
    module: Any, specs: Sequence[InputSpec], causal: str | None, probe: bool
) -> tuple[ModuleReport, Survey]:
    """Check a module on inputs made up from shapes.

    A made-up value must not be what blocks a module, so another is tried before it does.
    """
    axes = time_axes(causal) if causal else None
    module = _ready(module)
    survey = _surveyed(module, made_up_call(module, specs, 1), probe)
    while survey.error:
        typed = _with_ids(specs, survey)
        if typed == specs:
            break
        specs = typed
        survey = _surveyed(module, made_up_call(module, specs, 1), probe)
    if survey.error and any(spec.dtype in ("int", "bool") and not spec.ids for spec in specs):
        other = _surveyed(module, made_up_call(module, specs, 0), probe)
        if not other.error:
            survey = other
    return _report(survey, axes, probe), survey


def _with_ids(specs: Sequence[InputSpec], survey: Survey) -> Sequence[InputSpec]:
    """Mark as ids the first input of no stated type that an embedding took."""
    ordered = sorted(specs, key=lambda spec: spec.name is not None)  # as the call has them
    looked_up = [spec for spec, rows in zip(ordered, survey.table_rows) if rows and not spec.dtype]
    if not looked_up:
        return specs
    return [spec._replace(dtype="int") if spec is looked_up[0] else spec for spec in specs]


def _ready(module: Any) -> Any:
    if not isinstance(module, torch.nn.Module):
        raise BenchError(f"this is a {type(module).__name__}, not an nn.Module")
    module = getattr(module, "_orig_mod", module)  # what torch.compile wrapped
    if any(isinstance(each, torch.nn.modules.lazy.LazyModuleMixin) for each in module.modules()):
        return copy.deepcopy(module)  # its first pass changes it for good
    return module


def _surveyed(module: Any, call: Call, probe: bool, training: bool | None = None) -> Survey:
    """Run one counted pass, on tensors as real as the module's size allows."""
    call.require_fit(module)
    weights = [weight for weight in module.parameters() if not is_lazy(weight)]
    is_large = sum(weight.numel() for weight in weights) > MOST_REAL_PARAMS
    is_large = is_large or sum(x.numel() for x in call.tensors) > _MOST_REAL_INPUT_VALUES
    try:
        if is_large or any(x.is_meta for x in (*weights, *call.tensors)):
            raise TooLarge
        survey = Survey(module, call, HOLLOW, training)
        if survey.error or (probe and _is_small(survey)):
            survey = Survey(module, call, REAL, training)
    except TooLarge:
        survey = Survey(module, call, FAKE, training)
    if training is None and call.batch == 1 and "when training" in str(survey.error):
        return _surveyed(module, call, probe, training=False)
    return survey


def _is_small(survey: Survey) -> bool:
    copies = 2 if survey.call.batch == 1 else 1
    return (
        survey.how != FAKE
        and copies * survey.flops * survey.call.batch <= MOST_PROBED_FLOPS
        and copies * survey.memory.activations <= MOST_PROBED_BYTES
    )


def _report(survey: Survey, axes: Axes | None, probe: bool) -> ModuleReport:
    guessed = isinstance(survey.counts, Faked) and survey.counts.guessed
    if survey.error:
        blocker = crash_finding(survey)
        if guessed or (survey.how == FAKE and survey.failed_only_as_fake):
            raise Unsupported(f"it needs real values, which it is too large for: {blocker.message}")
        return ModuleReport(False, None, None, None, {}, survey.rows(), [blocker])
    names = ("output" if n == 1 else f"output#{n}" for n in range(1, len(survey.output_shapes) + 1))
    outputs = dict(zip(names, map(survey.per_sample, survey.output_shapes)))
    report = ModuleReport(True, survey.params, survey.flops, survey.memory, outputs, survey.rows())
    if survey.training is False:
        report.notes.append("a batch norm cannot train on a batch of 1, so it ran in eval mode")
    if guessed:
        report.notes.append(
            "its path depends on values, which were taken as 0, so FLOPs may differ"
        )
    if survey.how != HOLLOW:
        report.findings += unregistered_parameters(survey)
        report.findings += scrambled_axes(survey.tape)
    if not probe:
        report.findings.clear()
    elif _is_small(survey):
        with borrowed(survey.module), torch.inference_mode(False), torch.enable_grad():
            _probe(survey, axes, report)
    else:
        skipped = _probed_rules(axes)
        if survey.how == HOLLOW:
            skipped += [rules.UNREGISTERED_PARAMETERS, rules.SCRAMBLED_AXES]
        cause = "it is too large, or on the meta device; check a smaller one of the same design"
        _skip(report, skipped, cause)
    return report


def _probed_rules(axes: Axes | None) -> list[str]:
    always = [rules.BATCH_LEAK, rules.CONSTANT_OUTPUT, rules.UNUSED_INPUT, rules.DEAD_PARAMETERS]
    return [rules.FUTURE_LEAK, *always] if axes else always


def _skip(report: ModuleReport, skipped: list[str], cause: object) -> None:
    report.skipped += skipped
    first_line = str(cause).partition("\n")[0]
    report.notes.append(f"not probed for {join(skipped, 'or')}: {clip(first_line, 300)}")


def _probe(survey: Survey, axes: Axes | None, report: ModuleReport) -> None:
    """Run each probe, and add its findings, or why it was skipped, to the report."""

    def attempt(skipped: list[str], probe: Callable[[], Iterable[Finding]]) -> list[Finding]:
        try:
            found = list(probe())
        except CannotProbe as cause:
            _skip(report, skipped, cause)
            return []
        report.findings += found
        return found

    prober = Prober(survey)
    try:
        _start(prober, survey.call.batch, report)
    except CannotProbe as cause:
        return _skip(report, _probed_rules(axes), f"on other values, {cause}")
    training = TRAIN_HELD
    try:
        prober.run(prober.inputs, training)
    except CannotProbe:  # a detector, say, wants targets to train
        training = EVAL_HELD
    if axes:
        attempt([rules.FUTURE_LEAK], lambda: future_leak(prober, axes))
    if prober.batch > 1:
        attempt([rules.BATCH_LEAK], lambda: batch_leak(prober))
    idle = [rules.CONSTANT_OUTPUT, rules.UNUSED_INPUT]
    found = attempt(idle, lambda: constant_or_unused(prober, training))
    # With a constant output, dead parameters would only report the same fault again.
    if all(item.rule != rules.CONSTANT_OUTPUT for item in found):
        attempt([rules.DEAD_PARAMETERS], lambda: dead_parameters(prober, training))


def _start(prober: Prober, batch: int, report: ModuleReport) -> None:
    try:
        prober.start(max(2, batch))
    except CannotProbe as cause:
        if batch > 1:
            raise
        prober.start(1)
        _skip(report, [rules.BATCH_LEAK], f"it fails on a batch of 2, with {cause}")
