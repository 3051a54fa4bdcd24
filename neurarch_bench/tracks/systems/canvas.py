"""A design: components, and the connections between them."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, TypeVar

from ...common import values
from ...common.errors import BenchError
from ...common.record import Complaint, Record, field
from ...common.text import clip, fold, join, quote, suggest, unknown
from .behaviours import MODES, Behaviour, Condition, Passthrough, Split
from .problem import SystemProblem

MAX_COMPONENTS, MAX_CONNECTIONS, MAX_UNITS = 100, 400, 16

_NEVER_READ = ("label", "description", "cost", "mode")

R = TypeVar("R", bound=Record)


class _Component(Record):
    """A component as a reply writes it."""

    id: str = field(values.name)
    type: str = field(values.text, "")
    role: str = field(values.text, "")
    units: int = field(values.whole_from(1, f"a whole number from 1 to {MAX_UNITS}", MAX_UNITS), 1)
    behavior: Any = field(lambda value: value, None, aliases=("behaviour",))


class _Connection(Record):
    """A connection as a reply writes it."""

    source: str = field(values.name, key="from")
    target: str = field(values.name, key="to")


class Part(NamedTuple):
    """A checked component, with its stage, its mode and the components that it feeds."""

    id: str
    stage: int | None  # its position among the problem's stages
    units: int
    mode: Behaviour
    targets: list[str]


class SystemCanvas(NamedTuple):
    """A checked design, ready to simulate."""

    parts: list[Part]  # each before all that it feeds
    entries: list[str]

    def cost(self, problem: SystemProblem) -> int:
        """Return the design's cost, in dollars a month."""
        total = 0
        for part in self.parts:
            total += part.mode.price(part.units)
            if part.stage is not None:
                total += part.units * problem.stages[part.stage].price
        return total


def _read(kind: type[R], raw: Any, place: str) -> R:
    """Read one record. Unknown keys, such as a declared cost, are ignored."""
    if not isinstance(raw, dict):
        raise BenchError(f"{place} must be an object, not {quote(raw)}")
    complaints: list[Complaint] = []
    record = kind.read(raw, complaints)
    if record is None:
        first = next(complaint for complaint in complaints if complaint.kind != "ignored")
        raise BenchError(f"{place}: {first.message}")
    return record


def _entries(raw: Any, key: str, kind: type[R], least: int, most: int) -> list[R]:
    entries = (values.lookup(raw, key) or []) if isinstance(raw, dict) else None
    if not isinstance(entries, list) or not least <= len(entries) <= most:
        raise BenchError(f'a canvas needs "{key}", a list of {least} to {most}')
    return [_read(kind, entry, f"{key}[{index}]") for index, entry in enumerate(entries)]


def _mode_name(behavior: dict[str, Any]) -> str:
    name = values.lookup(behavior, "mode") or Passthrough.name
    return fold(name).replace("-", "") if isinstance(name, str) else quote(name)


def _mode(component: _Component, edges: int) -> Behaviour:
    place = clip(component.id)
    raw = component.behavior or {}
    if isinstance(raw, str):
        raw = {"mode": raw}
    if not isinstance(raw, dict):
        raise BenchError(f'{place}: behavior must be an object such as {{"mode": "queue"}}')
    name = _mode_name(raw)
    kind = MODES.get(name)
    if kind is None:
        raise BenchError(f"{place}: {unknown('mode', name, MODES)}")
    mode = _read(kind, raw, place)
    if isinstance(mode, Condition) and edges != 2:
        raise BenchError(f"{place}: a condition needs two out-edges, but it has {edges}")
    if (
        isinstance(mode, Split)
        and mode.weights
        and (len(mode.weights) != edges or not any(mode.weights))
    ):
        raise BenchError(
            f"{place}: weights needs one number for each of its {edges} out-edges, not all 0"
        )
    return mode


def _stages(components: list[_Component], problem: SystemProblem) -> dict[str, int]:
    """Return the position of each component's stage, by the component's id."""
    position = {fold(role): index for index, role in enumerate(problem.roles)}
    bound = {}
    for component in components:
        if component.role:
            if fold(component.role) not in position:
                raise BenchError(
                    f"{clip(component.id)}: {unknown('role', component.role, problem.roles)}"
                )
            bound[component.id] = position[fold(component.role)]
    if bound:
        return bound
    # With no role anywhere, each stage takes the first free component of its type.
    for index, stage in enumerate(problem.stages):
        free = [c.id for c in components if fold(c.type) == stage.type and c.id not in bound]
        if free:
            bound[free[0]] = index
    return bound


def ignored_keys(raw: Any) -> Iterator[str]:
    """Yield a note on each key of a readable canvas that changes nothing and may be misspelt."""
    for entry in values.lookup(raw, "components"):
        component = _read(_Component, entry, "")
        owners: list[tuple[type[Record], Any]] = [(_Component, entry)]
        behavior = component.behavior
        if isinstance(behavior, dict):
            owners.append((MODES[_mode_name(behavior)], behavior))
        for kind, fields in owners:
            for key in fields:
                if not kind.field_named(key) and fold(key) not in _NEVER_READ:
                    hint = suggest(key, kind.fields, f"it takes {join(kind.fields) or 'none'}")
                    yield f"{clip(component.id)}: {quote(key)} is ignored{hint}"


def read_canvas(raw: Any, problem: SystemProblem) -> SystemCanvas:
    """Check a canvas as a reply writes it, and raise BenchError if it is invalid."""
    components = _entries(raw, "components", _Component, 1, MAX_COMPONENTS)
    sources: dict[str, list[str]] = {}
    targets: dict[str, list[str]] = {}
    for component in components:
        if component.id in targets:
            raise BenchError(f"two components have the id {quote(component.id)}")
        sources[component.id], targets[component.id] = [], []
    for index, link in enumerate(_entries(raw, "connections", _Connection, 0, MAX_CONNECTIONS)):
        for end in (link.source, link.target):
            if end not in targets:
                raise BenchError(f"connections[{index}]: {unknown('component', end, targets)}")
        sources[link.target].append(link.source)
        targets[link.source].append(link.target)
    depth: dict[str, int] = {}
    try:
        for name in TopologicalSorter(sources).static_order():
            depth[name] = max((depth[source] + 1 for source in sources[name]), default=0)
    except CycleError as cycle:
        path = " -> ".join(clip(name, 30) for name in cycle.args[1][:8])
        raise BenchError(f"{path} is a cycle; to try again, use the retry mode") from None
    components.sort(key=lambda component: depth[component.id])
    stages = _stages(components, problem)
    parts = [
        Part(c.id, stages.get(c.id), c.units, _mode(c, len(targets[c.id])), targets[c.id])
        for c in components
    ]
    return SystemCanvas(parts, [name for name in sources if not sources[name]])
