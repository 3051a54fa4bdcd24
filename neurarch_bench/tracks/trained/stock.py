"""Designs that take no notice of a problem but its shapes: the start, stock ones, random ones."""

from __future__ import annotations

from ...common.rng import Rng
from .problems import LearningProblem, Tensor
from .sketches import Sketch, parse

ACTIVATIONS = ("relu", "gelu", "silu", "tanh", "mish", "elu", "prelu")
STOCK = ("mlp", "cnn", "gru", "transformer")
NORMS = ("norm", "rms", "batchnorm")


def _is_sequence(tensor: Tensor) -> bool:
    return len(tensor.shape) == 2 or bool(tensor.vocabulary and tensor.shape[0] > 3)


def _features(problem: LearningProblem, place: int, width: int = 4) -> str:
    if problem.inputs[place].vocabulary:
        return f"in:{place} embed:{width}"
    return f"in:{place}"


def as_vector(problem: LearningProblem) -> str:
    """Return the words that join all the inputs into one vector."""
    parts = [f"{_features(problem, place)} flat" for place in range(len(problem.inputs))]
    return parts[0] if len(parts) == 1 else f"cat({' | '.join(parts)})"


def as_sequence(problem: LearningProblem) -> str:
    """Return the words that make a sequence, or an image, of the inputs."""
    if len(problem.inputs[0].shape) == 3:
        return "in:0"
    if not _is_sequence(problem.inputs[0]):
        return f"{as_vector(problem)} tokens"
    parts = [f"{_features(problem, n, 8)} linear:8" for n in range(len(problem.inputs))]
    return _features(problem, 0, 8) if len(parts) == 1 else f"add({' | '.join(parts)})"


def gives_sequence(problem: LearningProblem) -> bool:
    """Say whether the problem has a target at every step."""
    return len(problem.output) == 2


def start_sketch(problem: LearningProblem) -> Sketch:
    """Return the plain network that a task starts from."""
    return parse(f"{as_vector(problem)} linear:32 relu linear:32 relu")


def stock_sketches(problem: LearningProblem) -> dict[str, Sketch]:
    """Return a textbook design of each sort, still to be sized."""
    sequence = as_sequence(problem)
    each_step = gives_sequence(problem)
    conv, kernel = ("causal", 5) if each_step else ("conv", 3)
    convs = f"{conv}:16,{kernel} relu {conv}:16,{kernel} relu"
    is_image = len(problem.inputs[0].shape) == 3
    tokens = f"{sequence} rows" if is_image else sequence
    texts = {
        "mlp": f"{as_vector(problem)} linear:32 gelu linear:32 gelu linear:32 gelu",
        "cnn": f"{sequence} {convs}",
        "gru": f"{tokens} gru:16",
        "transformer": f"{tokens} linear:16 positions block:32 block:32",
    }
    if not each_step:
        texts["cnn"] += " pool flat linear:16 relu"
        texts["gru"] += " final"
        texts["transformer"] += " mean"
    return {name: parse(text) for name, text in texts.items()}


def random_block(rng: Rng, width: int, over_positions: bool, causal: bool) -> str:
    """Return the words of one block. Not every block suits every place."""
    activation = rng.pick(*ACTIVATIONS)
    choices = [f"linear:{width} {activation}", f"{rng.pick('glu', 'gate', 'product')}:{width}"]
    choices.append(f"res({rng.pick('', *NORMS)} {rng.pick(*choices, f'swiglu:{width}')})")
    if over_positions:
        kernel = rng.pick(2, 3, 3, 5, 9)
        dilation = rng.pick(1, 1, 1, 2, 4)
        conv = f"causal:{width},{kernel}" if causal else f"conv:{width},{kernel | 1}"
        kinds = ("gru", "lstm") if causal else ("gru", "lstm", "bigru", "bilstm")
        recurrent = rng.pick(*kinds)
        choices += [
            f"{conv},{dilation} {activation}",
            f"{conv},{dilation} {rng.pick('', *NORMS)} {activation}",
            f"{recurrent}:{width}",
            f"res(attend:{width},{rng.pick(1, 2, 4)},{int(causal)})",
        ]
    return rng.pick(*choices)


def random_readout(rng: Rng) -> str:
    """Return words that reduce a sequence to one vector."""
    attention = f"weigh(linear:{rng.pick(1, 2, 4)} focus | )"
    return rng.pick("mean", "max", "flat", "final", "cat(mean | max)", attention)


def random_sketch(problem: LearningProblem, rng: Rng) -> Sketch:
    """Draw a sketch that suits the problem's shapes."""
    each_step = gives_sequence(problem)
    has_positions = len(problem.inputs[0].shape) > 1 or _is_sequence(problem.inputs[0])

    def blocks(low: int, over_positions: bool) -> list[str]:
        widths = rng.choices((8, 16, 16, 32), rng.between(low, low + 2))
        return [random_block(rng, width, over_positions, each_step) for width in widths]

    if not has_positions:
        words = [as_vector(problem), *blocks(2, False)]
    elif each_step:
        words = [as_sequence(problem), *blocks(2, True)]
    else:
        words = [as_sequence(problem), *blocks(1, True), random_readout(rng), *blocks(0, False)]
    return parse(" ".join(words))
