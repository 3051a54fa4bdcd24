"""Nonlinear systems with delays, and series to forecast."""

from __future__ import annotations

import math

from ....common.rng import Rng
from .base import Draw, Example, Tensor, readings, signed, synthetic, uniform

_LONGEST_DELAY = 8


@synthetic(
    "system",
    [Tensor("feeds", (24, 2))],
    (24, 1),
    "A reactor starts at rest, and is driven by two feeds for 24 steps. Predict its temperature "
    "at each step. The feeds act after delays of several steps, and they affect each other.",
)
def reactor(rule: Rng) -> Draw:
    d = rule.sample(range(1, _LONGEST_DELAY + 1), 5)
    a, b, c = (signed(rule) for _ in range(3))

    def draw(rng: Rng) -> Example:
        feeds = readings(rng, 48)
        rest = [0.0] * _LONGEST_DELAY
        u, v, y = rest + feeds[::2], rest + feeds[1::2], list(rest)
        for t in range(_LONGEST_DELAY, len(u)):
            heat = a * u[t - d[0]] * v[t - d[1]] + 0.5 * b * abs(v[t - d[2]])
            y.append(0.5 * y[-1] + heat + c * math.sin(y[t - d[3]]) * u[t - d[4]])
        return Example([feeds], y[_LONGEST_DELAY:])

    return draw


@synthetic(
    "system",
    [Tensor("signal", (24, 1))],
    (24, 1),
    "Model an effects pedal: from 24 samples of its input, predict 24 samples of its output. It "
    "starts silent. It filters and distorts, its gain follows the recent level, and it has an "
    "echo.",
)
def pedal(rule: Rng) -> Draw:
    tone, colour = signed(rule), signed(rule)
    echo = 1.2 * signed(rule)
    delay = rule.between(4, _LONGEST_DELAY)
    fold = uniform(rule, 2.2, 2.6)
    release = uniform(rule, 0.7, 0.85)

    def draw(rng: Rng) -> Example:
        signal = readings(rng, 24)
        out = [0.0] * delay
        level = last_in = last_shaped = 0.0
        for x in signal:
            level = max(abs(x), release * level)
            shaped = math.sin(fold * (x + tone * last_in) / (0.3 + level) + echo * out[-delay])
            out.append(level * shaped + colour * last_shaped)
            last_in, last_shaped = x, shaped
        return Example([signal], out[delay:])

    return draw


@synthetic(
    "forecast",
    [Tensor("history", (24, 1))],
    (4,),
    "From 24 counts of an insect population, forecast the next 4. Each row is another site, with "
    "its own rate of growth. Crowding acts after a delay, so the counts swing irregularly.",
)
def insects(rule: Rng) -> Draw:
    delay = rule.between(2, 4)
    survival = uniform(rule, 0.3, 0.5)

    def draw(rng: Rng) -> Example:
        growth = uniform(rng, 1.2, 2.6)
        counts = [uniform(rng, 0.3, 1.5) for _ in range(delay + 1)]
        while len(counts) < 36:
            parents = counts[-1 - delay]
            crowding = math.prod([parents] * 6)  # not a power, whose last bit varies by platform
            counts.append(survival * counts[-1] + growth * parents / (1 + crowding))
        return Example([[2 * count - 2.4 for count in counts[-28:-4]]], counts[-4:])

    return draw


@synthetic(
    "forecast",
    [Tensor("history", (24, 1))],
    (4,),
    "From 24 samples of a machine's vibration, forecast the next 4. Each row is another machine. "
    "A few parts vibrate at once, at speeds and strengths that differ from machine to machine.",
)
def vibration(rule: Rng) -> Draw:
    bands = [uniform(rule, 0.2, 0.4), uniform(rule, 1.4, 1.7)]

    def draw(rng: Rng) -> Example:
        parts = [
            (uniform(rng, 0.5, 1.5), low + rng.unit(), uniform(rng, 0, math.tau)) for low in bands
        ]
        series = [
            math.fsum(size * math.sin(speed * t + phase) for size, speed, phase in parts)
            for t in range(28)
        ]
        return Example([series[:24]], series[24:])

    return draw
