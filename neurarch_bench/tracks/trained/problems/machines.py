"""Sequences of events that drive a hidden state, and sequences from which to recall."""

from __future__ import annotations

from ....common.rng import Rng
from .base import Draw, Example, Tensor, ids, readings, signed, synthetic


@synthetic(
    "machine",
    [Tensor("commands", (16,), 4)],
    (16, 4),
    "A controller is reset, and is then sent 16 commands, each one of 4. After each it shows one "
    "of 4 lights. Predict each light. The controller has an inner state that cannot be seen.",
    classifies=True,
)
def controller(rule: Rng) -> Draw:
    states = 12
    moves = [ids(rule, states, states) for _ in range(4)]
    lights = rule.sample([state % 4 for state in range(states)], states)

    def draw(rng: Rng) -> Example:
        commands = ids(rng, 4, 16)
        state = 0
        shown = []
        for command in commands:
            state = moves[command][state]
            shown.append(lights[state])
        return Example([commands], shown)

    return draw


@synthetic(
    "machine",
    [Tensor("operations", (16,), 6), Tensor("amounts", (16, 1))],
    (16, 1),
    "A ledger takes 16 operations, each one of 6 kinds and with an amount. Predict the balance "
    "that it shows after each. It also keeps sums that it does not show.",
)
def ledger(rule: Rng) -> Draw:
    operations = rule.sample(range(6), 6)
    rate, share = signed(rule), signed(rule)

    def draw(rng: Rng) -> Example:
        kinds, amounts = ids(rng, 6, 16), readings(rng, 16)
        shown = held = 0.0
        balances = []
        for kind, x in zip(kinds, amounts):
            shown, held = (
                (shown + x, held),
                (shown, held + x),
                (held, shown),
                (rate * shown * x, held),
                (x, share * held),
                (max(shown, held), -held),
            )[operations[kind]]
            balances.append(shown)
        return Example([kinds, amounts], balances)

    return draw


@synthetic(
    "recall",
    [Tensor("keys", (12,), 8), Tensor("values", (12, 1)), Tensor("query", (1,), 8)],
    (1,),
    "A log holds 12 writes in order, each a key and a value. Predict what the store answers to a "
    "query. Keys repeat, the store merges writes in a way of its own, and queries use other ids "
    "than keys do.",
)
def store(rule: Rng) -> Draw:
    main = rule.sample(range(8), 8)
    kept, leak = 0.5 * signed(rule), 0.6 * signed(rule)

    def draw(rng: Rng) -> Example:
        keys = ids(rng, 8, 12)
        values = readings(rng, 12)
        query = rng.between(0, 7)
        held = [0.0] * 8
        for key, value in zip(keys, values):
            held[key] = kept * held[key] + value
        answer = held[main[query]] + leak * abs(held[main[query - 1]])
        return Example([keys, values, [query]], [answer])

    return draw


@synthetic(
    "recall",
    [Tensor("trace", (24, 3))],
    (1,),
    "A trace has 24 steps of a signal and two trigger lines, each of which fires once. Predict "
    "what an instrument reports at the end. It is worked out from the signal near the triggers "
    "and between them.",
)
def triggers(rule: Rng) -> Draw:
    before = -rule.between(1, 4)
    after = rule.between(1, 4)
    beside = rule.pick(-2, -1, 1, 2)
    weight = signed(rule)

    def draw(rng: Rng) -> Example:
        signal = readings(rng, 24)
        first, second = rng.between(4, 19), rng.between(4, 19)
        trace = [x for t in range(24) for x in (signal[t], float(t == first), float(t == second))]
        order = 1 if first < second else -1
        report = signal[first + before] * signal[second + after]
        report += weight * order * signal[first + beside]
        between = signal[min(first, second) : max(first, second) + 1]
        return Example([trace], [report + max(between) - min(between)])

    return draw
