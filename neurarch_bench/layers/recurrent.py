"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..common import values
from ..common.record import field
from .base import SEQUENCE, Layer, Shape, construct, variant
from .patterns import Flow, Route, Step, View, Window, band, mix_last, place


class Recurrent(Layer):
    """An LSTM, a GRU and a plain RNN differ here only in their number of gates."""

    doc = "batch_first; without returnSequences it gives the last step, [B,D]"
    gates: ClassVar[int]
    takes = SEQUENCE
    parts = (("recurrent",),)
    width_key = "inputSize"

    input_size: int = field(values.size)
    hidden_size: int = field(values.size)
    num_layers: int = field(values.size, 1)
    bidirectional: bool = field(values.flag, False)
    return_sequences: bool = field(values.flag, True)

    def _output_width(self) -> int:
        return 2 * self.hidden_size if self.bidirectional else self.hidden_size

    def shape(self, x: Shape) -> Shape:
        leading = x[:2] if self.return_sequences else x[:1]
        return (*leading, self._output_width())

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        x = inputs[0]
        length = x[1]
        hidden, width = self.hidden_size, self._output_width()
        routes: list[Route]
        if not self.bidirectional:
            routes = [(0, [mix_last(x, width), band(1, length, length, 0)])]
        elif self.num_layers > 1:  # the second layer reads both directions of the first
            routes = [(0, [mix_last(x, width), band(1, length, length, length)])]
        else:
            forward = [band(1, length, length, 0), place(2, hidden, width, 0)]
            backward = [band(1, length, 0, length), place(2, hidden, width, hidden)]
            routes = [(0, [mix_last(x, hidden), *steps]) for steps in (forward, backward)]
        last: list[Step] = [Window(1, length, 1, length - 1), View((1, 1, width), output)]
        return Flow(routes, biased=True, then=() if self.return_sequences else last, tiled=True)

    def params(self) -> int:
        return self.matmul_params() + 2 * self.gates * self._output_width() * self.num_layers

    def matmul_params(self) -> int:
        width = self._output_width()
        fan_in = self.input_size + (self.num_layers - 1) * width
        return self.gates * width * (fan_in + self.num_layers * self.hidden_size)

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        return 2 * self.matmul_params() * inputs[0][1]

    def widths(self) -> tuple[int, ...]:
        return self.input_size, self._output_width()

    def repeats(self) -> int:
        return self.num_layers

    def module(self, x: Shape) -> str:
        return construct(
            f"nn.{self.type_name.upper()}",
            self.input_size,
            self.hidden_size,
            num_layers=(self.num_layers, 1),
            batch_first=(True, False),
            bidirectional=(self.bidirectional, False),
        )

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        sequence = f"{module}({args[0]})[0]"
        return sequence if self.return_sequences else f"{sequence}[:, -1]"


variant(Recurrent, "lstm", gates=4)
variant(Recurrent, "gru", gates=3)
variant(Recurrent, "rnn", gates=1)
