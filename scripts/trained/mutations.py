"""Random changes to a sketch. Many give one that does not run, which the search then skips."""

from neurarch_bench.tracks.trained import stock
from neurarch_bench.tracks.trained.sketches import SIZED, Step, parse

ALIKE = [
    (*stock.ACTIVATIONS, "softplus", "square", "sigmoid", "leakyRelu", "hardSwish"),
    (*stock.NORMS, "l2Normalize"),
    ("linear", "glu", "gate", "product", "swiglu"),
    ("gru", "lstm", "rnn", "bigru", "bilstm"),
    ("mean", "sum", "max", "flat", "final"),
    ("add", "mul", "cat"),
    ("conv", "down"),
]


def insert_small(steps, at, rng, context):
    word = rng.pick(
        *stock.NORMS, *stock.NORMS, *stock.ACTIVATIONS, "dropout:10", "positions", "depthwise:3"
    )
    return (*steps[:at], *parse(word), *steps[at:])


def insert_block(steps, at, rng, context):
    block = stock.random_block(rng, context.width(rng), rng.chance(0.4), context.causal)
    return (*steps[:at], *parse(block), *steps[at:])


def delete(steps, at, rng, context):
    return (*steps[:at], *steps[at + rng.pick(1, 1, 2) :])


def repeat(steps, at, rng, context):
    end = at + rng.pick(1, 1, 2, 3)
    return (*steps[:end], *steps[at:])


def swap(steps, at, rng, context):
    for step in steps[at : at + 1]:
        if step.name in ALIKE[4] and rng.chance():
            return (*steps[:at], *parse(stock.random_readout(rng)), *steps[at + 1 :])
        for group in ALIKE:
            if step.name in group:
                return (*steps[:at], step._replace(name=rng.pick(*group)), *steps[at + 1 :])
    return steps


def renumber(steps, at, rng, context):
    for step in steps[at : at + 1]:
        if step.numbers and step.name != "in":
            numbers = list(step.numbers)
            which = rng.between(0, len(numbers) - 1) if rng.chance() else 0
            if which == 0 and step.name in (*SIZED, "dropout", "recent"):
                numbers[0] = max(1, round(numbers[0] * rng.pick(0.4, 0.6, 0.75, 1.4, 1.7, 2.5)))
            else:
                numbers[which] = max(1, numbers[which] + rng.pick(-2, -1, 1, 2, 4))
            return (*steps[:at], step._replace(numbers=tuple(numbers)), *steps[at + 1 :])
    return steps


def add_branch(steps, at, rng, context):
    end = at + rng.pick(1, 1, 2, 3)
    span, linear = steps[at:end], parse(f"linear:{context.width(rng)}")
    joined = rng.pick(
        Step("res", (), (span,)),
        Step("res", (), (span,)),
        Step("cat", (), (span, ())),
        Step("mul", (), (span, linear)),
        Step("add", (), (span, linear)),
        Step("mul", (), (span, span)),
    )
    return (*steps[:at], joined, *steps[end:]) if span else steps


def keep_one_branch(steps, at, rng, context):
    for step in steps[at : at + 1]:
        if step.branches:
            return (*steps[:at], *rng.pick(*step.branches), *steps[at + 1 :])
    return steps


def cross(steps, at, rng, context):
    other = context.other
    return (*steps[:at], *other[rng.between(0, len(other) - 1) :])


CHANGES = (
    *[insert_small] * 3, *[renumber] * 4, *[swap] * 4, *[delete] * 2, *[add_branch] * 2,
    insert_block, repeat, keep_one_branch, cross,
)  # fmt: skip


class Context:
    """What a change may draw on: the problem, the whole sketch, and another good one."""

    def __init__(self, problem, sketch, other):
        self.causal, self.other = stock.gives_sequence(problem), other
        self._widths = [s.numbers[0] for s in every_step(sketch) if s.name in SIZED] or [16]

    def width(self, rng):
        return max(4, rng.pick(*self._widths))


def every_step(steps):
    for step in steps:
        yield step
        for branch in step.branches:
            yield from every_step(branch)


def mutated(steps, rng, context):
    """Return the sketch with one change, at any depth."""
    sizes = [len(list(every_step([step]))) for step in steps]
    at = rng.pick(*(n for n, size in enumerate([*sizes, 1]) for _ in range(size)))
    if at < len(steps) and steps[at].branches and not rng.chance(1 / sizes[at]):
        branches = list(steps[at].branches)
        which = rng.between(0, len(branches) - 1)
        branches[which] = mutated(branches[which], rng, context)
        return (*steps[:at], steps[at]._replace(branches=tuple(branches)), *steps[at + 1 :])
    return rng.pick(*CHANGES)(steps, at, rng, context)
