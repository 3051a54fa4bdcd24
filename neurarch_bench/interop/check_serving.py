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


def serving_of(
    profile: Profile, options: Options, context: int, stored: Quantization | None, notes: list[str]
) -> Json:
    """`context` is the model's own, for when none is asked for."""
    load = workload(options, context, stored, notes)
    if load.experts_only and not profile.experts:
        load = load._replace(experts_only=False)
        notes.append(f"its attention is not quantised, but is counted in {load.weights} too")
    if faults := list(layout_faults(profile, load.tp, load.ep)):
        valid = join((str(tp) for tp, _ in layouts(profile)), "or")
        raise BenchError(f"the model cannot be split so: {faults[0]}. tp can be {valid}")
    engine, plan = options.engine or ENGINES[0], Json()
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
    weights = options.weights or (stored.weights if stored else "bf16")
    experts_only = bool(stored and stored.experts_only and BITS[stored.weights] == BITS[weights])
    if stored and not options.weights:
        notes.append(f"quantization_config gives {weights}; --weights chooses another precision")
    kv = options.kv or ("fp8" if options.asks_of_an_engine and BITS[weights] < 16 else "bf16")
    if kv == "fp8" and not options.kv:
        notes.append("the cache is taken as fp8, as is usual beside narrow weights; see --kv")
    context, output = _lengths(options, context)
    gpu, ep = options.chosen_gpu(GPUS["h100"]), options.ep or 1
    batch, tp = options.batch or 1, options.tp or ep
    return Workload(batch, context, weights, kv, gpu, tp, ep, experts_only, output)


def _lengths(options: Options, own: int) -> tuple[int, int]:
    """Return the context, and how much of it is output: 0 if that was not asked."""
    prompt, output, context = options.input_tokens, options.output_tokens, options.tokens
    if prompt:
        output = context - prompt if context else _USUAL_OUTPUT
        return prompt + output, output
    if output:
        return context or output + max(own - output, _USUAL_OUTPUT), output
    return context or own, 0


def _with_output(load: Workload) -> Workload:
    """A forecast needs an output, and takes a part of the context for it if there is none."""
    output = load.output or max(1, min(_USUAL_OUTPUT, load.context // 4))
    return load._replace(context=max(load.context, output + 1), output=output)


def _plan(traffic: Traffic, options: Options) -> tuple[Workload, Json]:
    """Return the cheapest workload that meets the target, or else the nearest, and the search."""
    target = Target(options.max_tpot or math.inf, options.max_ttft or math.inf)
    load, most = traffic.load, 2 * GPUS_IN_A_NODE
    tried = [(load.tp, load.ep)] if options.tp or options.ep else layouts(traffic.profile, most)
    each = (traffic._replace(load=load._replace(tp=tp, ep=ep)) for tp, ep in tried)
    curves = [own for layout in each if (own := curve(layout, target))]
    best = cheapest(curves, target)
    shown = best or min((own[0] for own in curves), key=target.share_used, default=None)
    search = {
        "maxTpotMs": options.max_tpot,
        "maxTtftMs": options.max_ttft,
        "met": best is not None,
        "tried": [_point(forecast) for own in curves for forecast in own],
    }
    return shown.asked.load if shown else load, search


def _point(forecast: Forecast) -> Json:
    figures, load = forecast.to_json(), forecast.asked.load
    kept = ("tpotMs", "ttftMs", "dollarsPerMillionTokens")
    return {"tp": load.tp, "ep": load.ep, "batch": load.batch, **{k: figures[k] for k in kept}}


def _would_fit(profile: Profile, load: Workload) -> list[Json]:
    """Return the least change of each kind with which one request fits, or else two at once."""
    narrower = [name for name in ("fp8", "int4") if BITS[name] < BITS[load.weights]]
    larger = sorted(GPUS, key=lambda name: GPUS[name].memory)
    kinds: list[list[Json]] = [
        [
            {"tp": tp} | ({"ep": ep} if ep > 1 else {})
            for tp, ep in layouts(profile)
            if tp > load.tp
        ],
        [{"weights": name} for name in narrower],
        [{"gpu": name} for name in larger],
    ]

    def fits(change: Json) -> bool:
        gpu = GPUS[change["gpu"]] if "gpu" in change else load.gpu
        changed: Json = change | {"gpu": gpu, "batch": 1}
        return Serving(profile, load._replace(**changed)).fits

    alone = [change for changes in kinds if (change := next(filter(fits, changes), None))]
    pairs = (more | other for more in kinds[0] for other in (*kinds[1], *kinds[2]))
    return alone or list(islice(filter(fits, pairs), 1))
