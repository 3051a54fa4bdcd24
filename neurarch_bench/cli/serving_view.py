"""The `serving` part of the answer of `check`, for people."""

from __future__ import annotations

from typing import Any

from ..common.text import join, plural
from ..economics.roofline import TERM_NAMES
from .units import pairs, scaled, time

Json = dict[str, Any]
Lines = list[tuple[str, str]]


def describe_serving(serving: Json) -> str:
    """Return the memory, the floors and the forecast of serving a model, as text."""
    gpus = f"one {serving['gpu']}" if serving["tp"] == 1 else f"{serving['tp']} x {serving['gpu']}"
    experts = f" (experts in {serving['ep']} groups)" if serving["ep"] > 1 else ""
    title = (
        f"Serving on {gpus}{experts}, batch {serving['batch']:,}, context {serving['context']:,}"
    )
    parts = [_target(serving)] if "target" in serving else []
    if serving["forecast"] is None:
        return "\n\n".join([*parts, f"{title}\n{pairs(_memory(serving))}\n{_no_room(serving)}"])
    floors = _floors(serving) if serving["fits"] else []
    table = pairs([*_memory(serving), *floors])
    return "\n\n".join([*parts, f"{title}\n{table}", _forecast(serving)])


def _target(serving: Json) -> str:
    target = serving["target"]
    limits = (target["maxTpotMs"], "a token"), (target["maxTtftMs"], "to the first token")
    wanted = join(f"{limit:g} ms {what}" for limit, what in limits if limit)
    if not target["met"]:
        nearest = " This comes nearest." if target["tried"] else ""
        return f"No layout meets {wanted}.{nearest}"
    layout = f"{plural(serving['tp'], 'GPU')} at batch {serving['batch']:,}"
    return f"The cheapest way to meet {wanted}: {layout}."


def _memory(serving: Json) -> Lines:
    narrow = " for the experts, and bf16 for the rest" if serving["expertsOnly"] else ""
    weights = scaled(serving["weightBytes"], "B")
    lines = [("weights", f"{weights} in {serving['weightPrecision']}{narrow}")]
    if serving["kvBytesPerToken"]:
        cache = scaled(serving["kvBytesPerRequest"], "B")
        per_token = f"{serving['kvBytesPerToken']:,} bytes per token"
        lines.append(("KV cache", f"{cache} per request in {serving['kvPrecision']} ({per_token})"))
    if serving["stateBytesPerRequest"]:
        lines.append(("state", f"{scaled(serving['stateBytesPerRequest'], 'B')} per request"))
    used = f"{scaled(serving['memoryBytes'], 'B')} of {scaled(serving['capacityBytes'], 'B')}"
    fit = "it fits" if serving["fits"] else _needs(serving["gpusNeeded"], serving["serversNeeded"])
    largest = serving["maxBatch"]
    room = f"the largest batch that fits is {largest:,}" if largest else "no batch fits"
    return [*lines, ("memory", f"{used}: {fit}; {room}")]


def _needs(gpus: int, servers: int | None) -> str:
    if servers is None:
        return "no layout of this GPU holds it"
    split = f", as {servers:,} servers" if servers > 1 else ""
    return f"it needs {plural(gpus, 'GPU')}{split}"


def _no_room(serving: Json) -> str:
    flags = [
        " ".join(f"--{key} {value}" for key, value in fit.items()) for fit in serving["wouldFit"]
    ]
    weights_fit = serving["weightBytes"] < serving["capacityBytes"]
    what = "One request's cache does" if weights_fit else "The weights do"
    advice = f" It would fit with {join(flags, 'or')}." if flags else ""
    return f"{what} not fit, so there is no time to give.{advice}"


def _floors(serving: Json) -> Lines:
    terms = ", ".join(f"{name} {time(ms)}" for name, ms in serving["decodeTermsMs"].items())
    bound = f"bound by {TERM_NAMES[serving['bound']]} ({terms})"
    if serving["stateBytesPerRequest"]:
        term = "cache and state" if serving["kvBytesPerToken"] else "state"
        bound = bound.replace("KV cache", term)
    return [
        ("decode floor", f"{time(serving['decodeFloorMs'])} a step, {bound}"),
        ("prefill floor", f"{time(serving['prefillFloorMs'])} for the batch"),
        ("cost floor", f"${serving['dollarsPerMillionTokens']:,.3f} per million output tokens"),
    ]


def _forecast(serving: Json) -> str:
    forecast = serving["forecast"]
    tokens = f"{forecast['inputTokens']:,} tokens in and {forecast['outputTokens']:,} out"
    title = f"Forecast for {forecast['engine']}, {tokens}"

    def timed(key: str) -> str:
        expected = time(forecast[f"{key}Ms"])
        spread = " to ".join(map(time, forecast[f"{key}RangeMs"]))
        return f"{expected} ({spread})"

    lines = [
        ("per token", timed("tpot")),
        ("first token", timed("ttft")),
        ("throughput", f"{forecast['tokensPerSecond']:,.0f} output tokens a second"),
        ("cost", f"${forecast['dollarsPerMillionTokens']:,.2f} per million output tokens"),
    ]
    remarks = [f"Such ranges hold {forecast['rangeCoverage']:.0%} of measurements."]
    if forecast["runningBatch"] < serving["batch"]:
        held = f"{forecast['runningBatch']:,} of the {serving['batch']:,} requests"
        remarks.insert(0, f"Beside its own reserve, an engine holds {held}; the others queue.")
    if outside := forecast["outsideMeasurements"]:
        remarks.append(f"Trust this one less: nothing was measured for {join(outside, 'or')}.")
    return "\n".join([title, pairs(lines), *remarks])
