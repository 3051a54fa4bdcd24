"""What a real engine would show: the time per token, to the first token, and the cost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .calibration import COVERAGE, Calibration, Fit, shipped, sizes, traits
from .roofline import Serving
from .traffic import Terms, Traffic


class Forecast:
    """A forecast predicts an engine's latency and cost for some traffic. Times are in seconds."""

    def __init__(self, asked: Traffic, calibration: Calibration | None = None) -> None:
        """Forecast traffic of which at least one request fits."""
        self.asked = asked
        self._calibration = calibration or shipped()
        self.batch = asked.running_batch()
        self.running = asked._replace(load=asked.load._replace(batch=self.batch))
        self.terms = self._calibration.token.scale(self.running.token_terms(), asked)
        floors = Serving(asked.profile, self.running.load)
        self._least_tpot = float(floors.decode_floor)
        self._least_ttft = float(floors.prefill_floor) / self.batch
        self.tpot = max(sum(self.terms.values()), self._least_tpot)

    def first_token_terms(self) -> Terms:
        """Return the terms of the time to the first token, before they are scaled."""
        running = self.running
        fit = self._calibration.token
        prefill = fit.scale(running.prefill_terms(), running)
        step = sum(seconds for name, seconds in self.terms.items() if name not in prefill)
        reply = self.tpot * running.load.output
        queued = self.asked.load.batch - self.batch
        return running.first_token_terms(step, sum(prefill.values()), reply, queued)

    @property
    def ttft(self) -> float:
        terms = self._calibration.first_token.scale(self.first_token_terms(), self.asked)
        return max(sum(terms.values()), self._least_ttft)

    @property
    def tokens_per_second(self) -> float:
        """Return output tokens a second. Each request spends some time before its first."""
        output = self.asked.load.output
        return self.asked.load.batch * output / (self.ttft + output * self.tpot)

    @property
    def dollars_per_million(self) -> float:
        load = self.asked.load
        return load.tp * load.gpu.dollars_per_hour / 3600 * 1e6 / self.tokens_per_second

    def outside(self) -> Iterator[str]:
        """Yield each way in which the question is unlike those that were measured."""
        known = self._calibration.token.logs
        if unknown := next((trait for trait in traits(self.asked) if trait not in known), None):
            yield unknown
        for name, size in sizes(self.asked).items():
            least, most = self._calibration.measured[name]
            if size < least:
                yield f"{name} below {least:,}"
            elif size > most:
                yield f"{name} above {most:,}"
        if not self.asked.room():
            yield "GPUs so full that the engine has no reserve"
        if any(attention.indexer for attention, _ in self.asked.profile.attention):
            yield "sparse attention"

    def to_json(self) -> dict[str, Any]:
        ttft = self.ttft
        return {
            "engine": self.asked.engine,
            "inputTokens": self.asked.prompt,
            "outputTokens": self.asked.load.output,
            "runningBatch": self.batch,
            "tpotMs": _ms(self.tpot),
            "tpotRangeMs": _range(self.tpot, self._calibration.token, self._least_tpot),
            "ttftMs": _ms(ttft),
            "ttftRangeMs": _range(ttft, self._calibration.first_token, self._least_ttft),
            "rangeCoverage": COVERAGE,
            "tpotTermsMs": {name: _ms(seconds) for name, seconds in self.terms.items()},
            "tokensPerSecond": _rounded(self.tokens_per_second),
            "dollarsPerMillionTokens": _rounded(self.dollars_per_million),
            "outsideMeasurements": list(self.outside()),
        }


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")


def _ms(seconds: float) -> float:
    return _rounded(1000 * seconds)


def _range(seconds: float, fit: Fit, floor: float) -> list[float]:
    return [_ms(max(floor, seconds * end)) for end in fit.spread]
