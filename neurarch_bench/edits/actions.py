"""Each edit action: its fields, its line in the prompt, and its effect."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

from ..common import values
from ..common.errors import GraphError
from ..common.record import Complaint, Record, field
from ..common.text import fold, quote, unknown
from ..graph import Graph
from ..graph.model import read_parts
from ..layers import kind_named
from ..layers.dense import Embedding
from .canvas import Canvas, CanvasItem
from .limits import MAX_ACTIONS, MAX_STEPS, ActionError, PlanTooCostly
from .pattern import Pattern

ACTIONS: dict[str, type[Action]] = {}
_BY_FOLD: dict[str, type[Action]] = {}
_STEPS_PER_PARAM = 4
_STEPS_PER_SCALED_VALUE = 32
_CHARACTERS_PER_STEP = 32


class Action(Record):
    """An action is one edit of a graph. Each subclass registers itself in `ACTIONS`."""

    type_name: ClassVar[str]
    doc: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        ACTIONS[cls.type_name] = _BY_FOLD[fold(cls.type_name)] = cls

    def apply(self, canvas: Canvas) -> None:
        raise NotImplementedError


def action_named(spelling: object) -> type[Action] | None:
    """Return the action of this name, however it is spelled, or None."""
    if not isinstance(spelling, str):
        return None
    return ACTIONS.get(spelling) or _BY_FOLD.get(fold(spelling))


def _canonical(item: CanvasItem, spelling: str) -> str:
    """Return the one key that all spellings of a parameter share."""
    kind = kind_named(item.type)
    declared = kind.field_named(spelling) if kind else None
    return declared.key if declared else fold(str(spelling))


def _pay_for_params(canvas: Canvas, item: CanvasItem) -> None:
    lengths = sum(map(len, map(str, item.params)))
    canvas.budget.spend(_STEPS_PER_PARAM * (1 + len(item.params)) + lengths // _CHARACTERS_PER_STEP)


def _keys_for(canvas: Canvas, item: CanvasItem, spelling: str) -> list[str]:
    """Return the keys under which `item` holds a parameter."""
    _pay_for_params(canvas, item)
    wanted = _canonical(item, spelling)
    return [key for key in item.params if _canonical(item, key) == wanted]


def _matching(canvas: Canvas, source: str | None) -> list[CanvasItem]:
    """Return the items whose names match a regular expression, or all if there is none."""
    if source is None:
        return list(canvas.items)
    pattern = Pattern(source, canvas.budget)
    return [item for item in canvas.items if pattern.finds(item.name)]


class AddComponent(Action):
    """This action adds a layer, unconnected or spliced in after another."""

    type_name = "add_component"
    doc = (
        "with afterName, the new layer is fed by that layer and takes over all its outgoing "
        "connections; without, it is added unconnected"
    )

    component_type: str = field(values.name)
    name: str = field(values.name)
    params: dict[str, Any] | None = field(values.mapping, None)
    after_name: str | None = field(values.name, None)

    def apply(self, canvas: Canvas) -> None:
        after = None if self.after_name is None else canvas[self.after_name]
        canvas.add(CanvasItem(self.name, self.component_type, self.params or {}), after)


class DeleteComponent(Action):
    """This action removes a layer, and joins its inputs to its consumers."""

    type_name = "delete_component"
    doc = "its inputs are joined to its consumers, in its place"

    name: str = field(values.name)

    def apply(self, canvas: Canvas) -> None:
        canvas.delete(canvas[self.name])


class DeleteComponentsMatching(Action):
    """This action removes every layer whose name matches a pattern."""

    type_name = "delete_components_matching"
    doc = "delete_component for each name in which the regular expression finds a match"

    name_pattern: str = field(values.text)

    def apply(self, canvas: Canvas) -> None:
        for item in _matching(canvas, self.name_pattern):
            canvas.delete(item)


class UpdateParams(Action):
    """This action sets or removes parameters of one layer."""

    type_name = "update_params"
    doc = "merges params into the layer's own; null removes one"

    name: str = field(values.name)
    params: dict[str, Any] = field(values.mapping)

    def apply(self, canvas: Canvas) -> None:
        item = canvas[self.name]
        _pay_for_params(canvas, item)
        merged = {}
        for params in (item.params, self.params):
            for key, value in params.items():
                merged[_canonical(item, key)] = (key, value)
        item.params = {key: value for key, value in merged.values() if value is not None}


class ScaleParams(Action):
    """This action multiplies one parameter by a factor, in many layers at once."""

    type_name = "scale_params"
    doc = (
        "multiplies that parameter in every layer that gives it (and whose name matches), "
        "rounding to a whole number, halves up"
    )

    param_key: str = field(values.name)
    factor: float = field(values.number)
    name_pattern: str | None = field(values.text, None)
    min_value: int = field(values.whole, 1)

    def apply(self, canvas: Canvas) -> None:
        if self.factor <= 0:
            raise ActionError(f"factor is {quote(self.factor)} but must be above 0")
        # Use the factor as written: 0.35 x 10 is 3.5, which the nearest float falls short of.
        factor = Fraction(str(self.factor))

        def scaled(value: Any) -> Any:
            canvas.budget.spend(_STEPS_PER_SCALED_VALUE)
            try:
                exact = Fraction(str(values.number(value))) * factor
            except values.Invalid:
                return value
            return max(self.min_value, (2 * exact + 1) // 2)

        for item in _matching(canvas, self.name_pattern):
            changed = {}
            for key in _keys_for(canvas, item, self.param_key):
                old = item.params[key]
                is_list = isinstance(old, (list, tuple))
                changed[key] = [scaled(n) for n in old] if is_list else scaled(old)
            item.params = item.params | changed


class AddConnection(Action):
    """This action feeds one layer from another."""

    type_name = "add_connection"
    doc = "becomes the last input of toName; changes nothing if it exists"

    from_name: str = field(values.name, aliases=("from",))
    to_name: str = field(values.name, aliases=("to",))

    def apply(self, canvas: Canvas) -> None:
        canvas.connect(canvas[self.from_name], canvas[self.to_name])


class DeleteConnection(AddConnection):
    """This action removes the connection from one layer to another."""

    type_name = "delete_connection"
    doc = "changes nothing if the two are not connected"

    def apply(self, canvas: Canvas) -> None:
        canvas.disconnect(canvas[self.from_name], canvas[self.to_name])


class RenameComponent(Action):
    """This action renames a layer, in connections and weight ties too."""

    type_name = "rename_component"
    doc = "connections and tiedTo follow the new name"

    name: str = field(values.name)
    new_name: str = field(values.name)

    def apply(self, canvas: Canvas) -> None:
        item = canvas[self.name]
        canvas.rename(item, self.new_name)
        kind = kind_named(item.type)
        if kind and issubclass(kind, Embedding):
            for other in canvas.items:
                keys = _keys_for(canvas, other, "tiedTo")
                ties = [key for key in keys if other.params[key] == self.name]
                other.params = other.params | dict.fromkeys(ties, self.new_name)


class ReplaceModel(Action):
    """This action replaces the whole graph."""

    type_name = "replace_model"
    doc = "replaces the whole graph, inputs and outputs included; both lists as in a graph"

    components: list[Any] = field(values.array)
    connections: list[Any] = field(values.array)

    def apply(self, canvas: Canvas) -> None:
        try:
            canvas.load(*read_parts(vars(self)))
        except GraphError as error:
            raise ActionError(str(error)) from None


class ClearCanvas(Action):
    """This action removes every component."""

    type_name = "clear_canvas"
    doc = "removes every component, inputs and outputs included"

    def apply(self, canvas: Canvas) -> None:
        canvas.load((), ())


class Edited(NamedTuple):
    """A plan gives an edited graph, and a message for each action that was skipped."""

    graph: Graph
    errors: list[str]
    forbidden: list[str]
    applied: int = 0


def apply_actions(graph: Graph, actions: Sequence[Any], forbid: Collection[str] = ()) -> Edited:
    """Apply actions in order. One that fails, or is forbidden, is skipped and reported."""
    if len(actions) > MAX_ACTIONS:
        return Edited(graph, [f"the plan has over {MAX_ACTIONS:,} actions; none was applied"], [])
    try:
        canvas = Canvas(graph)
    except ActionError as error:
        raise GraphError(f"the graph cannot be edited: {error}") from None
    errors: list[str] = []
    forbidden: list[str] = []
    for position, raw in enumerate(actions, 1):
        kind = None
        try:
            kind = _kind_of(raw)
            if kind.type_name in forbid:
                forbidden.append(f"action {position} ({kind.type_name}) is not allowed here")
            else:
                _read(kind, raw).apply(canvas)
        except ActionError as error:
            named = f" ({kind.type_name})" if kind else ""
            errors.append(f"action {position}{named}: {error}")
        except PlanTooCostly:
            cause = f"the plan needs over {MAX_STEPS:,} steps, so none of it was applied"
            return Edited(graph, [f"action {position}: {cause}; simplify it"], [])
    applied = len(actions) - len(errors) - len(forbidden)
    return Edited(canvas.finish(), errors, forbidden, applied)


def _kind_of(raw: object) -> type[Action]:
    if not isinstance(raw, dict):
        raise ActionError(f"an action is an object, not {quote(raw)}")
    spelling = raw.get("type")
    if kind := action_named(spelling):
        return kind
    if isinstance(spelling, str):
        raise ActionError(unknown("action type", spelling, ACTIONS))
    raise ActionError('it needs a "type" that names the action')


def _read(kind: type[Action], raw: dict[str, Any]) -> Action:
    complaints: list[Complaint] = []
    fields = dict(raw)
    del fields["type"]
    action = kind.read(fields, complaints)
    if action is None:
        messages = [complaint.message for complaint in complaints if complaint.kind != "ignored"]
        raise ActionError("; ".join(messages))
    return action
