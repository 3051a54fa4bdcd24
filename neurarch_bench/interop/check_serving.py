"""The `serving` part of the answer of `check`: floors, a forecast, and the cheapest layout."""

from __future__ import annotations

import math
from itertools import islice
from typing import Any

from ..common.errors import BenchError
from ..common.text import join
from ..economics.forecast import Forecast
from ..economics.hardware import BITS, GPUS, GPUS_IN_A_NODE
from ..economics.parallel import layout_faults, layouts
from ..economics.planning import Target, cheapest, curve
from ..economics.profile import Profile
from ..economics.roofline import Serving, Workload
from ..economics.traffic import ENGINES, Traffic
from .hf_config.quantization import Quantization
from .options import Options

Json = dict[str, Any]
_USUAL_OUTPUT = 1024  # tokens
_MOST_PLANNED_GPUS = 2 * GPUS_IN_A_NODE


def serving_of(
    profile: Profile, options: Options, context: int, stored: Quantization | None, notes: list[str]
) -> Json:
    """Return the `serving` part. `context` is the model's own, for when none is asked for."""
    load = workload(options, context, stored, notes)
    if load.experts_only and not profile.experts:
        load = load._replace(experts_only=False)
        notes.append(f"its attention is not quantised, but is counted in {load.weights} too")
    if faults := list(layout_faults(profile, load.tp, load.ep)):
        valid = join((str(tp) for tp, _ in layouts(profile)), "or")
        raise BenchError(f"the model cannot be split so: {faults[0]}. tp can be {valid}")
    engine = options.engine or ENGINES[0]
    plan: Json = {}
    if options.has_target:
        load, plan["target"] = _plan(Traffic(profile, _with_output(load), engine), options)
    serving = Serving(profile, load).to_json()
    traffic = Traffic(profile, _with_output(load), engine)
    if traffic.running_batch():
        return serving | {"forecast": Forecast(traffic).to_json()} | plan
    return serving | {"forecast": None, "wouldFit": _would_fit(profile, load)} | plan


def workload(
    options: Options, context: int, stored: Quantization | None, notes: list[str]
) -> Workload:
    """Return the workload that the options ask for, and note each precision that is assumed."""
    weights = options.weights or (stored.weights if stored else "bf16")
    experts_only = bool(stored and stored.experts_only and BITS[stored.weights] == BITS[weights])
    if stored and not options.weights:
        notes.append(f"quantization_config gives {weights}; --weights chooses another precision")
    kv = options.kv or ("fp8" if options.asks_of_an_engine and BITS[weights] < 16 else "bf16")
    if kv == "fp8" and not options.kv:
        notes.append("the cache is taken as fp8, as is usual beside narrow weights; see --kv")
    context, output = _lengths(options, context)
    gpu = options.chosen_gpu(GPUS["h100"])
    batch = options.batch or 1
    ep = options.ep or 1
    tp = options.tp or ep
    return Workload(batch, context, weights, kv, gpu, tp, ep, experts_only, output)


def _lengths(options: Options, model_context: int) -> tuple[int, int]:
    """Return the context, and how much of it is output: 0 if that was not asked."""
    prompt, output, context = options.input_tokens, options.output_tokens, options.tokens
    if prompt:
        output = context - prompt if context else _USUAL_OUTPUT
        return prompt + output, output
    if output:
        return context or output + max(model_context - output, _USUAL_OUTPUT), output
    return context or model_context, 0


def _with_output(load: Workload) -> Workload:
    """Give the workload an output, which a forecast needs, from its context if it has none."""
    output = load.output or max(1, min(_USUAL_OUTPUT, load.context // 4))
    return load._replace(context=max(load.context, output + 1), output=output)


def _plan(traffic: Traffic, options: Options) -> tuple[Workload, Json]:
    """Return the cheapest workload that meets the target, or else the nearest, and the search."""
    target = Target(options.max_tpot or math.inf, options.max_ttft or math.inf)
    load = traffic.load
    if options.tp or options.ep:
        tried = [(load.tp, load.ep)]
    else:
        tried = list(layouts(traffic.profile, _MOST_PLANNED_GPUS))
    curves = []
    for tp, ep in tried:
        layout = traffic._replace(load=load._replace(tp=tp, ep=ep))
        if forecasts := curve(layout, target):
            curves.append(forecasts)
    best = cheapest(curves, target)
    shown = best or min((forecasts[0] for forecasts in curves), key=target.share_used, default=None)
    search = {
        "maxTpotMs": options.max_tpot,
        "maxTtftMs": options.max_ttft,
        "met": best is not None,
        "tried": [_point(forecast) for forecasts in curves for forecast in forecasts],
    }
    return shown.asked.load if shown else load, search


def _point(forecast: Forecast) -> Json:
    figures, load = forecast.to_json(), forecast.asked.load
    kept = ("tpotMs", "ttftMs", "dollarsPerMillionTokens")
    return {"tp": load.tp, "ep": load.ep, "batch": load.batch, **{k: figures[k] for k in kept}}


def _would_fit(profile: Profile, load: Workload) -> list[Json]:
    """Return the least change of each kind with which one request fits, or else two at once."""
    more_gpus: list[Json] = []
    for tp, ep in layouts(profile):
        if tp > load.tp:
            more_gpus.append({"tp": tp, "ep": ep} if ep > 1 else {"tp": tp})
    narrower: list[Json] = [
        {"weights": name} for name in ("fp8", "int4") if BITS[name] < BITS[load.weights]
    ]
    by_memory = sorted(GPUS, key=lambda name: GPUS[name].memory)
    other_gpus: list[Json] = [{"gpu": name} for name in by_memory]

    def fits(change: Json) -> bool:
        gpu = GPUS[change["gpu"]] if "gpu" in change else load.gpu
        changed: Json = change | {"gpu": gpu, "batch": 1}
        return Serving(profile, load._replace(**changed)).fits

    alone = []
    for changes in (more_gpus, narrower, other_gpus):
        if least := next(filter(fits, changes), None):
            alone.append(least)
    pairs = (more | other for more in more_gpus for other in (*narrower, *other_gpus))
    return alone or list(islice(filter(fits, pairs), 1))
