"""What every layer kind declares, and the registry of kinds."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from math import prod
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..common.record import REQUIRED, Derived, Field, Record
from ..common.text import dims, fold
from ..common.values import MAX_NAME_LENGTH, Invalid, Reader
from . import rules
from .patterns import Flow, Mix, Route, View
from .patterns import Shape as Shape
from .roles import LINEAR, Part

L = TypeVar("L", bound="type[Layer]")

MAX_RANK = 16
MANY = 1_000_000  # stands for no limit on the number of inputs
_DIVISOR_SEARCH_RADIUS = 256
_MOST_DIVISORS_SHOWN = 3


class Fault(Exception):
    """A fault says why a layer cannot run.

    `guesses` are the shapes it would give under each likely fix, and `wanted` the input it would
    take. With them the verifier goes on to later faults without reporting echoes of this one.
    """

    def __init__(
        self, rule: str, message: str, guesses: Iterable[Shape] = (), wanted: Shape | None = None
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.message = message
        self.guesses = list(guesses)
        self.wanted = wanted


class Takes(NamedTuple):
    """A layer accepts inputs of these ranks, and this many of them."""

    wording: str
    min_rank: int = 1
    max_rank: int = MAX_RANK
    min_count: int = 1
    max_count: int = 1


ANY = Takes("any")
FEATURES = Takes("[B,...,D]", 2)
SEQUENCE = Takes("[B,L,D]", 3, 3)
CHANNELS = {
    1: Takes("[B,C,L]", 3, 3),
    2: Takes("[B,C,H,W]", 4, 4),
    3: Takes("[B,C,T,H,W]", 5, 5),
}


class Index(NamedTuple):
    """An index chooses the tokens that sparse attention reads."""

    top_k: int
    kv_values: int  # its part of the layer's cache per token; all of it is read at each step
    flops: int  # per cached token


class Attention(NamedTuple):
    """These facts describe an attention layer, whichever kind spells it."""

    width: int
    heads: int
    kv_heads: int
    head_dim: int
    v_head_dim: int
    kv_values: int  # cached per token
    decode_flops: int  # per cached token that one new token attends to
    causal: bool = False
    window: int | None = None
    latent: int | None = None
    rope_dim: int | None = None
    q_latent: int | None = None
    chunked: bool = False  # the window is a fixed chunk, and does not slide
    borrowed_values: int = 0  # read per token from a cache that another layer holds
    indexer: Index | None = None

    def pair_flops(self) -> int:
        """Return the FLOPs of one query with one key, in a pass over a whole sequence."""
        return 2 * self.heads * (self.head_dim + (self.rope_dim or 0) + self.v_head_dim)

    def held(self, context: int) -> int:
        """Return how many of `context` tokens one query sees."""
        return min(context, self.window or context)


class Experts(NamedTuple):
    """A mixture sends each token to `top_k` of `total` experts, and to every shared one."""

    total: int
    top_k: int
    shared: int
    params_each: int


class RecurrentState(NamedTuple):
    """A layer keeps this for each request in place of a cache. It does not grow with context."""

    values: int
    heads: int
    groups: int  # of heads that share their keys


class Layer(Record):
    """A layer kind declares its parameters, shape rule, counts and PyTorch source."""

    type_name: ClassVar[str]
    other_names: ClassVar[tuple[str, ...]] = ()
    doc: ClassVar[str]
    takes: ClassVar[Takes] = ANY
    dtype: ClassVar[str | None] = "float"  # None passes either through
    parts: ClassVar[tuple[Part, ...]] = ()
    # The parameter that must equal the input's size along `width_axis`.
    width_key: ClassVar[str | None] = None
    width_axis: ClassVar[int] = -1
    elementwise: ClassVar[bool] = False  # keeps the shape, whatever its parameters
    commutative: ClassVar[bool] = False
    helpers: ClassVar[tuple[str, ...]] = ()
    offered: ClassVar[bool] = True  # to contenders; the other kinds spell published models
    _width_attribute: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.width_key:
            cls._width_attribute = cls.fields[cls.width_key].attribute

    def faults(self) -> Iterable[Fault]:
        """Return what is wrong with the parameters, whatever the input."""
        return ()

    def infer(self, inputs: Sequence[Shape]) -> Shape:
        """Return the output shape for inputs of an accepted number and rank, or raise Fault."""
        x = inputs[0]
        attribute = self._width_attribute
        if attribute and x[self.width_axis] != getattr(self, attribute):
            raise self._width_fault(x)
        return self.shape(x)

    def shape(self, x: Shape) -> Shape:
        """Return the output shape for a first input of the right width, or raise Fault."""
        return x

    def flow(self, inputs: Sequence[Shape], output: Shape) -> Flow:
        """Return which input values each output value reads. By default it reads them all."""
        size = prod(output)
        routes: list[Route] = [
            (index, [View(x, (1, prod(x))), Mix(1, prod(x), size)])
            for index, x in enumerate(inputs)
        ]
        return Flow(routes, biased=True, then=[View((1, size), output)])

    def discards(self, inputs: Sequence[Shape]) -> str | None:
        """Return why no gradient passes in training, in words that follow its name, or None."""
        return None

    def params(self) -> int:
        """Count the layer's own parameters."""
        return 0

    def matmul_params(self) -> int:
        """Count the weights that one position is multiplied by."""
        return 0

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        """Count the FLOPs of matmuls and convolutions per sample, at 2 for each multiply-add."""
        return 2 * self.matmul_params() * prod(output[:-1])

    def table_params(self) -> int:
        """Count the weights that are looked up by row instead of being read whole."""
        return 0

    def unreachable_params(self, x: Shape) -> int:
        """Count the weights that no input of this shape can touch."""
        return 0

    def erases(self, inputs: Sequence[Shape]) -> bool:
        """Say whether the layer drops much of such inputs, or hides a loss by copying the rest."""
        return False

    def widths(self) -> tuple[int, ...]:
        """Return the input, inner and output widths of a layer that requirements call weighted."""
        return ()

    def repeats(self) -> int:
        """Return how many times `parts`, `attention`, `state` and `experts` occur in a row."""
        return 1

    def attention(self) -> Attention | None:
        return None

    def experts(self) -> Experts | None:
        return None

    def state(self) -> RecurrentState | None:
        return None

    def hidden_width(self) -> int | None:
        """Return the width inside the layer's feed-forward, or inside one expert."""
        return self.widths()[-2] if self.parts.count(LINEAR) == 2 else None

    def gives_axis(self) -> int:
        """Return the axis of the output that holds the last of `widths`."""
        return self.width_axis

    def sources(self) -> tuple[str, ...]:
        """Return the definitions that `module` and `call` refer to."""
        return self.helpers

    def module(self, x: Shape) -> str | None:
        """Return source that builds the nn.Module, or None if `call` is a plain expression."""
        return None

    def call(self, module: str, args: Sequence[str], x: Shape) -> str:
        """Return the forward expression. Here and in `module`, `x` is the first input's shape."""
        return f"{module}({', '.join(args)})"

    def declared_width(self) -> int:
        """Return the value of the parameter that `width_key` names."""
        width: int = getattr(self, self._width_attribute)
        return width

    def _width_fault(self, x: Shape) -> Fault:
        declared = self.declared_width()
        axis = self.width_axis % len(x)
        wanted = replaced(x, axis, declared)
        fixed_inputs = [x, wanted]
        fixes = [f"set {self.width_key} to {x[axis]}"]
        if self.width_axis == -1 and len(x) > 2 and self.takes.min_rank <= 2:
            fixed_inputs.append((1, declared))
            if len(x) == 4:
                fixes = [f"flatten gives {prod(x)}, globalAvgPool2d gives {x[1]}"]
            elif declared == prod(x):
                fixes.append(f"flatten gives {declared}")
        if len(x) == 3 and x[3 - axis] == declared:
            fixed_inputs.append((1, x[2], x[1]))
            fixes.append(f"transposing axes 1 and 2 gives {dims(fixed_inputs[-1])}")
        message = (
            f"{self.width_key} is {declared} but its input is {dims(x)}; {', or '.join(fixes)}"
        )
        guesses = []
        for shape in fixed_inputs:
            try:
                guesses.append(self.shape(shape))
            except Fault:
                continue
        return Fault(rules.WIDTH, message, guesses, wanted)


KINDS: dict[str, type[Layer]] = {}
_BY_SPELLING: dict[str, type[Layer]] = {}


def register(kind: L) -> L:
    """Add a layer kind to the registry, under each of its spellings."""
    KINDS[kind.type_name] = kind
    for spelling in (kind.type_name, *kind.other_names):
        _BY_SPELLING[spelling] = _BY_SPELLING[fold(spelling)] = kind
    return kind


def variant(base: type[Layer], type_name: str, **attributes: Any) -> None:
    """Register a kind that differs from `base` only in class attributes."""
    namespace = {"type_name": type_name, "__module__": base.__module__, **attributes}
    register(type(type_name, (base,), namespace))


def kind_named(spelling: str) -> type[Layer] | None:
    """Return the kind of this name, however it is spelled, or None."""
    if kind := _BY_SPELLING.get(spelling):
        return kind
    return _BY_SPELLING.get(fold(spelling)) if len(spelling) <= MAX_NAME_LENGTH else None


def type_spellings(among: Container[type[Layer]] | None = None) -> list[str]:
    """Return the names and aliases of every kind, or only of those in `among`."""
    kinds = (kind for kind in KINDS.values() if among is None or kind in among)
    return [name for kind in kinds for name in (kind.type_name, *kind.other_names)]


class _PerAxis(Field):
    """This field takes one number or one per spatial axis, and gives one for each of `axes`."""

    words: tuple[str, ...] = ()

    def bind(self, owner: Any) -> tuple[Reader[Any], Any]:
        axes, item, words = owner.axes, self.read, self.words

        def read(value: Any) -> Shape | str:
            if isinstance(value, (list, tuple)):
                if len(value) != axes:
                    raise Invalid(f"one number, or a list of {axes}")
                return tuple(map(item, value))
            if words and isinstance(value, str) and fold(value) in words:
                return fold(value)
            sizes: Shape = (item(value),) * axes
            return sizes

        if isinstance(self.default, int):
            return read, (self.default,) * axes
        return read, self.default


def per_axis(
    item: Reader[int], default: int | Derived = REQUIRED, words: tuple[str, ...] = ()
) -> Any:
    """Declare a parameter that has a size for each spatial axis, or is one of `words`."""
    declared = _PerAxis(item, default)
    declared.words = words
    return declared


def axis_of(key: str, dim: int, x: Shape, extra: int = 0) -> int:
    """Return `dim` counted from the front, among the axes of `x` and `extra` new ones."""
    rank = len(x) + extra
    if dim and -rank < dim < rank:
        return dim % rank
    choices = f"use 1 to {rank - 1}" if rank > 1 else "only the batch axis is left"
    if not -rank <= dim < rank:
        raise Fault(rules.AXIS, f"{key} is {dim} but its input is {dims(x)}; {choices}")
    raise Fault(rules.BATCH_AXIS, f"{key} {dim} is the batch axis of {dims(x)}; {choices}")


def replaced(x: Shape, axis: int, *sizes: int) -> Shape:
    """Return the shape with `sizes` in place of one axis. With no sizes, the axis is dropped."""
    return x[:axis] + sizes + x[axis + 1 :]


def must_divide(key: str, divisor: int, whole_key: str, whole: int) -> list[Fault]:
    """Return a fault that suggests nearby divisors, unless `divisor` divides `whole`."""
    if whole % divisor == 0:
        return []
    low = max(1, divisor - _DIVISOR_SEARCH_RADIUS)
    high = min(whole, divisor + _DIVISOR_SEARCH_RADIUS)
    divisors = [n for n in range(low, high + 1) if whole % n == 0]
    divisors.sort(key=lambda n: abs(n - divisor))
    nearest = sorted(divisors[:_MOST_DIVISORS_SHOWN])
    message = f"{key} is {divisor} but must divide {whole_key} {whole}"
    if nearest:
        message += f"; nearby values that do: {', '.join(map(str, nearest))}"
    return [Fault(rules.INDIVISIBLE, message)]


def construct(name: str, *args: object, **options: tuple[object, object]) -> str:
    """Return the source of a call. An option is (value, default), and is left out if equal."""
    shown = [_literal(arg) for arg in args]
    for key, (value, default) in options.items():
        if _literal(value) != _literal(default):
            shown.append(f"{key}={_literal(value)}")
    return f"{name}({', '.join(shown)})"


def _literal(value: object) -> str:
    if isinstance(value, tuple) and len(set(value)) == 1:
        value = value[0]
    return repr(value).replace("'", '"')
