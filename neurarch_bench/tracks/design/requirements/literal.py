"""Requirements on spelling and not on role. Task files of the JavaScript harness need them."""

from __future__ import annotations

from typing import Any

from ....common import values
from ....common.record import field
from ....common.text import join, plural, suggest
from ....layers import kind_named, type_spellings
from ...base import Failure
from ..design import Design
from .base import Requirement


def _layer_type(value: Any) -> str:
    kind = kind_named(values.text(value))
    if kind is None:
        raise values.Invalid(f"a known layer type{suggest(value, type_spellings())}")
    return kind.type_name


class ContainsTypes(Requirement):
    """That each of these layer types is present, or with `any` one of them."""

    type_name = "containsTypes"
    needs_shapes = False

    types: tuple[str, ...] = field(values.list_of(_layer_type))
    any_one: bool = field(values.flag, False, key="any")

    def state(self) -> str:
        which = "at least one" if self.any_one else "each"
        return f"The graph has a component of {which} of these types: {', '.join(self.types)}."

    def check(self, design: Design) -> Failure | None:
        present = {node.layer.type_name for node in design.nodes}
        missing = [name for name in self.types if name not in present]
        if not missing or (self.any_one and len(missing) < len(self.types)):
            return None
        nearness = 1 - len(missing) / len(self.types)
        return self.fail("missing-layers", f"It has no {join(missing, 'or')}.", nearness)


class MinComponents(Requirement):
    """The number of components, identities aside."""

    type_name = "minComponents"

    least: int = field(values.natural, key="min")

    def state(self) -> str:
        count = plural(self.least, "component")
        return f"The graph has at least {count}, counting inputs and outputs but not identity."

    def check(self, design: Design) -> Failure | None:
        count = sum(node.layer.type_name != "identity" for node in design.nodes)
        if count >= self.least:
            return None
        # No credit for nearness: any filler would earn it.
        return self.fail("missing-layers", f"It has {count:,}.")


class MaxActions(Requirement):
    """The number of actions in one reply."""

    type_name = "maxActions"

    limit: int = field(values.natural, key="max")

    def state(self) -> str:
        return f"A reply holds at most {plural(self.limit, 'action')}."

    def check(self, design: Design) -> Failure | None:
        count = design.action_count
        if count <= self.limit:
            return None
        return self.fail("too-many-actions", f"It holds {count:,}.", self.limit / count)
