"""The `serving` part of the answer of `check`, for people."""

from __future__ import annotations

from typing import Any

from ..common.text import join, plural
from ..economics.roofline import TERM_NAMES
from .units import pairs, scaled, time

Json = dict[str, Any]
Lines = list[tuple[str, str]]


def describe_serving(s: Json) -> str:
    gpus = f"one {s['gpu']}" if s["tp"] == 1 else f"{s['tp']} x {s['gpu']}"
    experts = f" (experts in {s['ep']} groups)" if s["ep"] > 1 else ""
    title = f"Serving on {gpus}{experts}, batch {s['batch']:,}, context {s['context']:,}"
    parts = [_target(s)] if "target" in s else []
    if s["forecast"] is None:
        return "\n\n".join([*parts, f"{title}\n{pairs(_memory(s))}\n{_no_room(s)}"])
    floors = _floors(s) if s["fits"] else []
    return "\n\n".join([*parts, f"{title}\n{pairs([*_memory(s), *floors])}", _forecast(s)])


def _target(s: Json) -> str:
    target = s["target"]
    limits = (target["maxTpotMs"], "a token"), (target["maxTtftMs"], "to the first token")
    wanted = join(f"{limit:g} ms {what}" for limit, what in limits if limit)
    if not target["met"]:
        return f"No layout meets {wanted}.{' This comes nearest.' * bool(target['tried'])}"
    layout = f"{plural(s['tp'], 'GPU')} at batch {s['batch']:,}"
    return f"The cheapest way to meet {wanted}: {layout}."


def _memory(s: Json) -> Lines:
    narrow = " for the experts, and bf16 for the rest" * s["expertsOnly"]
    lines = [("weights", f"{scaled(s['weightBytes'], 'B')} in {s['weightPrecision']}{narrow}")]
    if s["kvBytesPerToken"]:
        per_request = f"{scaled(s['kvBytesPerRequest'], 'B')} per request in {s['kvPrecision']}"
        lines.append(("KV cache", f"{per_request} ({s['kvBytesPerToken']:,} bytes per token)"))
    if s["stateBytesPerRequest"]:
        lines.append(("state", f"{scaled(s['stateBytesPerRequest'], 'B')} per request"))
    used = f"{scaled(s['memoryBytes'], 'B')} of {scaled(s['capacityBytes'], 'B')}"
    fit = "it fits" if s["fits"] else _needs(s["gpusNeeded"], s["serversNeeded"])
    room = f"the largest batch that fits is {s['maxBatch']:,}" if s["maxBatch"] else "no batch fits"
    return [*lines, ("memory", f"{used}: {fit}; {room}")]


def _needs(gpus: int, servers: int | None) -> str:
    if servers is None:
        return "no layout of this GPU holds it"
    return f"it needs {plural(gpus, 'GPU')}" + f", as {servers:,} servers" * (servers > 1)


def _no_room(s: Json) -> str:
    flags = [" ".join(f"--{key} {value}" for key, value in each.items()) for each in s["wouldFit"]]
    weights_fit = s["weightBytes"] < s["capacityBytes"]
    what = "One request's cache does" if weights_fit else "The weights do"
    mend = f" It would fit with {join(flags, 'or')}." if flags else ""
    return f"{what} not fit, so there is no time to give.{mend}"


def _floors(s: Json) -> Lines:
    terms = ", ".join(f"{name} {time(ms)}" for name, ms in s["decodeTermsMs"].items())
    bound = f"bound by {TERM_NAMES[s['bound']]} ({terms})"
    if s["stateBytesPerRequest"]:
        bound = bound.replace("KV cache", "cache and state" if s["kvBytesPerToken"] else "state")
    return [
        ("decode floor", f"{time(s['decodeFloorMs'])} a step, {bound}"),
        ("prefill floor", f"{time(s['prefillFloorMs'])} for the batch"),
        ("cost floor", f"${s['dollarsPerMillionTokens']:,.3f} per million output tokens"),
    ]


def _forecast(s: Json) -> str:
    f = s["forecast"]
    title = (
        f"Forecast for {f['engine']}, {f['inputTokens']:,} tokens in and {f['outputTokens']:,} out"
    )

    def timed(key: str) -> str:
        return f"{time(f[f'{key}Ms'])} ({' to '.join(map(time, f[f'{key}RangeMs']))})"

    lines = [
        ("per token", timed("tpot")),
        ("first token", timed("ttft")),
        ("throughput", f"{f['tokensPerSecond']:,.0f} output tokens a second"),
        ("cost", f"${f['dollarsPerMillionTokens']:,.2f} per million output tokens"),
    ]
    remarks = [f"Such ranges hold {f['rangeCoverage']:.0%} of measurements."]
    if f["runningBatch"] < s["batch"]:
        held = f"{f['runningBatch']:,} of the {s['batch']:,} requests"
        remarks.insert(0, f"Beside its own reserve, an engine holds {held}; the others queue.")
    if outside := f["outsideMeasurements"]:
        remarks.append(f"Trust this one less: nothing was measured for {join(outside, 'or')}.")
    return "\n".join([title, pairs(lines), *remarks])
