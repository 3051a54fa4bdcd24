"""The graph and its JSON form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from ..common import values
from ..common.errors import GraphError
from ..common.text import quote, suggest
from ..common.values import lookup

MAX_COMPONENTS = 200_000
MAX_CONNECTIONS = 1_000_000

Written = tuple[str, str, dict[str, Any]]  # a name, a type and parameters


class Component(NamedTuple):
    """A component is one layer as it was written, with its type and parameters unchecked."""

    name: str
    type: str
    params: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        raw: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.params:
            raw["params"] = self.params
        return raw


class Graph(NamedTuple):
    """A graph has components, and (from, to) connections in the order of each layer's inputs."""

    components: tuple[Component, ...] = ()
    connections: tuple[tuple[str, str], ...] = ()
    name: str = ""

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes say where the graph computes something other than the module it was traced from."""
        return tuple(getattr(self, "_notes", ()))

    def with_notes(self, notes: Sequence[str]) -> Graph:
        if not notes:
            return self
        noted = _NotedGraph(*self)
        noted._notes = notes
        return noted

    @classmethod
    def from_json(cls, raw: object) -> Graph:
        """Read a graph's JSON value. Raises GraphError where it does not have a graph's form."""
        components, connections = read_parts(raw)
        name = lookup(cast("dict[Any, Any]", raw), "name")
        graph = cls(
            tuple(Component(*fields) for fields in components),
            tuple(connections),
            name if isinstance(name, str) else "",
        )
        notes = cast("dict[Any, Any]", raw).get("notes")
        if not isinstance(notes, list):
            return graph
        return graph.with_notes([note for note in notes if isinstance(note, str)])

    def to_json(self) -> dict[str, Any]:
        raw: dict[str, Any] = {}
        if self.name:
            raw["name"] = self.name
        raw["components"] = [component.to_json() for component in self.components]
        raw["connections"] = [{"from": source, "to": target} for source, target in self.connections]
        if self.notes:
            raw["notes"] = list(self.notes)
        return raw


class _NotedGraph(Graph):
    """This graph keeps its notes outside its fields, since programs may unpack it into three."""

    _notes: Sequence[str] = ()


def read_parts(raw: object) -> tuple[list[Written], list[tuple[str, str]]]:
    """Return the components and connections of a graph's JSON value, as plain tuples."""
    if not isinstance(raw, dict):
        raise GraphError(f"a graph is an object with components, not {quote(raw)}")
    if lookup(raw, "components") is None:
        hint = suggest("components", map(str, raw)).replace("did you mean", "is it misspelt as")
        raise GraphError(f'a graph needs a "components" list{hint}')
    if "edges" in raw and lookup(raw, "connections") is None:
        raise GraphError('a graph lists its edges under "connections", not "edges"')
    name_of_id: dict[str, str] = {}
    components = _components(_entries(raw, "components", MAX_COMPONENTS), name_of_id)
    entries = _entries(raw, "connections", MAX_CONNECTIONS)
    connections = [_connection(entry, position) for position, entry in enumerate(entries)]
    if name_of_id:
        connections = [
            (name_of_id.get(source, source), name_of_id.get(target, target))
            for source, target in connections
        ]
    return components, connections


def _entries(raw: dict[Any, Any], key: str, limit: int) -> list[Any] | tuple[Any, ...]:
    entries = lookup(raw, key)
    if entries is None:
        return ()
    if not isinstance(entries, (list, tuple)):
        raise GraphError(f"{key} must be a list, not {quote(entries)}")
    if len(entries) > limit:
        raise GraphError(f"the graph has {len(entries):,} {key}; the limit is {limit:,}")
    return entries


def _name(value: object, place: str) -> str:
    try:
        return values.name(value)
    except values.Invalid as wanted:
        found = "missing" if value is None else quote(value)
        raise GraphError(f"{place} is {found} but must be {wanted}") from None


def _components(entries: Sequence[Any], name_of_id: dict[str, str]) -> list[Written]:
    """Read the components. The shortcut for the usual spelling saves a quarter of a verdict."""
    components: list[Written] = []
    for raw in entries:
        if type(raw) is dict:
            name, kind, params = raw.get("name"), raw.get("type"), raw.get("params")
            if (
                type(name) is str
                and type(kind) is str
                and 0 < len(name) <= values.MAX_NAME_LENGTH
                and len(raw) == (3 if type(params) is dict else 2)
            ):
                components.append((name, kind, params or {}))
                continue
        components.append(_component(raw, len(components), name_of_id))
    return components


def _component(raw: object, position: int, name_of_id: dict[str, str]) -> Component:
    if not isinstance(raw, dict):
        raise GraphError(f"components[{position}] must be an object, not {quote(raw)}")
    place = f"components[{position}]"
    name, identifier = lookup(raw, "name"), lookup(raw, "id")
    name = _name(identifier if name in (None, "") else name, f"{place}.name")
    if identifier is not None:
        identifier = _name(identifier, f"{place}.id")
        if name_of_id.setdefault(identifier, name) != name:
            raise GraphError(f"{place}.id {quote(identifier)} is also another component's id")
    kind = lookup(raw, "componenttype") or lookup(raw, "type") or ""
    if not isinstance(kind, str):
        raise GraphError(f"{place}.type must be a string, not {quote(kind)}")
    params = lookup(raw, "params")
    if params is not None and not isinstance(params, dict):
        raise GraphError(f"{place}.params must be an object, not {quote(params)}")
    return Component(name, kind, params or {})


def _connection(raw: object, position: int) -> tuple[str, str]:
    if not isinstance(raw, dict):
        raise GraphError(
            f'connections[{position}] must be an object with "from" and "to", not {quote(raw)}'
        )
    source, target = raw.get("from"), raw.get("to")
    if type(source) is str and type(target) is str:
        return source, target
    return (
        _name(lookup(raw, "from", "fromname"), f"connections[{position}].from"),
        _name(lookup(raw, "to", "toname"), f"connections[{position}].to"),
    )
