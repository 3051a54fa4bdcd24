"""What `check` may be asked."""

from __future__ import annotations

from typing import Any

from ..common import values
from ..common.errors import BenchError
from ..common.record import Record, field
from ..economics.hardware import BITS, GB, GPUS, TERA, Gpu
from ..economics.parallel import MAX_GPUS
from ..economics.traffic import ENGINES
from ..economics.training import DEFAULT_GPU, Quote
from .inputs import InputSpec

MAX_BATCH = 10**6
MAX_CONTEXT = 10**9
LEAST_AMOUNT, MOST_AMOUNT = 0.001, 10**6
CARD_FORM = "gb=96,tbs=1.8,tflops=500"
_CARD_UNITS = {"gb": GB, "tbs": TERA, "tflops": TERA, "fp8": TERA, "fp4": TERA, "link": GB}


def _up_to(limit: int) -> values.Reader[int]:
    return values.whole_from(1, f"a whole number from 1 to {limit:,}", limit)


def _amount(value: Any) -> float:
    amount = values.number(value)
    if not LEAST_AMOUNT <= amount <= MOST_AMOUNT:
        raise values.Invalid(f"a number from {LEAST_AMOUNT} to {MOST_AMOUNT:,}")
    return float(amount)


def _own_card(spelled: str, price: float) -> Gpu:
    pairs = (pair.lower().replace(" ", "").partition("=") for pair in spelled.split(","))
    try:
        given = {key: round(_amount(float(size)) * _CARD_UNITS[key]) for key, _, size in pairs}
        card = Gpu("card of your own", given["gb"], given["tbs"], given["tflops"], None, price)
    except (KeyError, ValueError, values.Invalid):
        more = "fp8 and fp4 in TFLOP/s, and link in GB/s"
        raise BenchError(f"write a card as {CARD_FORM}; it may also have {more}") from None
    fast = {"fp8_flops": given.get("fp8"), "fp4_flops": given.get("fp4")}
    return card._replace(link=given.get("link", card.link), **fast)  # type: ignore[arg-type]


class Options(Record):
    """These are the options of `check`, on the command line, over HTTP and over MCP."""

    batch: int | None = field(_up_to(MAX_BATCH), None)
    context: int | None = field(_up_to(MAX_CONTEXT), None)
    gpu: str | None = field(values.one_of(*GPUS), None)
    weights: str | None = field(values.one_of(*BITS), None)
    kv: str | None = field(values.one_of(*BITS), None)
    samples: int | None = field(values.size, None)
    epochs: int | None = field(values.size, None)
    input: tuple[str, ...] = field(values.one_or_list_of(values.text), ())
    causal: str | None = field(values.text, None)  # the time axes, as IN:OUT
    reads: str | None = field(values.text, None)  # likewise, or "auto"
    tp: int | None = field(_up_to(MAX_GPUS), None)
    ep: int | None = field(_up_to(MAX_GPUS), None)
    input_tokens: int | None = field(_up_to(MAX_CONTEXT), None)
    output_tokens: int | None = field(_up_to(MAX_CONTEXT), None)
    engine: str | None = field(values.one_of(*ENGINES), None)
    price: float | None = field(_amount, None)  # dollars for an hour of one GPU
    card: str | None = field(values.text, None)
    max_tpot: float | None = field(_amount, None)  # milliseconds
    max_ttft: float | None = field(_amount, None)

    def input_specs(self) -> list[InputSpec]:
        return list(map(InputSpec.parse, self.input))

    def require_sense(self) -> None:
        """Raise if the options contradict each other, or one lacks another that it needs."""
        if self.epochs and not self.samples:
            raise BenchError("a quote needs samples as well as epochs")
        if self.card and (self.gpu or not self.price):
            raise BenchError("a card of your own needs a price, and stands in place of a gpu")
        if self.has_target and self.batch:
            raise BenchError("with a latency target the batch is chosen for you; leave it out")
        given = [tokens for tokens in (self.input_tokens, self.output_tokens) if tokens]
        if self.context and given:
            fits = self.context == sum(given) if len(given) == 2 else self.context > given[0]
            if not fits:
                raise BenchError("the context is the input tokens plus the output tokens")

    def chosen_gpu(self, default: Gpu) -> Gpu:
        """Return the user's own card, the named GPU or the default, at any stated price."""
        if self.card and self.price:
            return _own_card(self.card, self.price)
        gpu = GPUS[self.gpu] if self.gpu else default
        return gpu._replace(dollars_per_hour=self.price or gpu.dollars_per_hour)

    def quote(self, flops: int) -> dict[str, Any]:
        """Return the price of training a model with these forward FLOPs."""
        gpu = self.chosen_gpu(DEFAULT_GPU)
        return Quote(flops, self.samples or 1, self.epochs or 1, gpu).to_json()

    @property
    def tokens(self) -> int | None:
        """Return the context that was asked for, if one was."""
        if self.context:
            return self.context
        if self.input_tokens and self.output_tokens:
            return self.input_tokens + self.output_tokens
        return None

    @property
    def has_target(self) -> bool:
        return bool(self.max_tpot or self.max_ttft)

    @property
    def asks_of_an_engine(self) -> bool:
        return any((self.input_tokens, self.output_tokens, self.engine, self.has_target))

    @property
    def asks_of_serving(self) -> bool:
        sized = any((self.batch, self.context, self.weights, self.kv, self.tp, self.ep))
        hardware = any((self.gpu, self.card, self.price))
        return sized or self.asks_of_an_engine or (hardware and not self.samples)
