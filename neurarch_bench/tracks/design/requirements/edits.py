"""What an edit task may and may not change."""

from __future__ import annotations

from ....common import values
from ....common.record import field
from ....common.text import join, plural
from ....edits import ACTIONS
from ....layers.roles import ROLES
from ...base import Failure
from ..design import Design
from .base import Requirement, named, read_role

_CHANGED = "changed-too-much"
_names = values.list_of(values.name, least=0)


class Keep(Requirement):
    """That the named layers, or all, of the start stay, but for the parameters in `except`."""

    type_name = "keep"
    needs_shapes = False

    names: tuple[str, ...] = field(_names, ())
    free: tuple[str, ...] = field(_names, (), key="except")

    def state(self) -> str:
        layers = named(self.names) if self.names else "every layer of the starting graph"
        free = f", except that {join(self.free)} may change" if self.free else ", all unchanged"
        return f"Keep {layers}, with the same type, wiring and parameters{free}."

    def check(self, design: Design) -> Failure | None:
        changes = design.changes
        faults = [(name, "is gone") for name in changes.removed]
        faults += [(name, "is fed differently") for name in changes.rewired]
        for name, keys in changes.reset.items():
            if fixed := [key for key in keys if key not in self.free]:
                faults.append((name, f"has another {join(fixed)}"))
        faults = [fault for fault in faults if not self.names or fault[0] in self.names]
        if not faults:
            return None
        found = join((f"{named([name])} {what}" for name, what in faults), limit=4)
        return self.fail(_CHANGED, f"{found}.", 1 / (1 + len(faults)))


class OnlyAdd(Requirement):
    """That only layers of these roles are added; by default, none."""

    type_name = "onlyAdd"
    needs_shapes = False

    roles: tuple[str, ...] = field(values.list_of(read_role, least=0), ())

    def state(self) -> str:
        allowed = join(ROLES[role].many for role in self.roles)
        return f"Add nothing but {allowed}." if allowed else "Add no layer."

    def check(self, design: Design) -> Failure | None:
        strays = [
            node.name
            for node in design.changes.added
            if not node.layer.parts
            or any(set(part).isdisjoint(self.roles) for part in node.layer.parts)
        ]
        if not strays:
            return None
        return self.fail(_CHANGED, f"It adds {named(strays, limit=4)}.", 1 / (1 + len(strays)))


class MaxChanges(Requirement):
    """How many layers may differ from the start."""

    type_name = "maxChanges"
    needs_shapes = False

    limit: int = field(values.natural, key="max")

    def state(self) -> str:
        return (
            f"At most {plural(self.limit, 'layer')} may differ from the starting graph: each one "
            "added, removed, rewired or given other parameters counts once."
        )

    def check(self, design: Design) -> Failure | None:
        changes = design.changes
        count = changes.total()
        if count <= self.limit:
            return None
        names = dict.fromkeys(
            [*(n.name for n in changes.added), *changes.removed, *changes.reset, *changes.rewired]
        )
        return self.fail(
            _CHANGED, f"{count:,} differ: {named(names, limit=12)}.", self.limit / count
        )


class ForbidActions(Requirement):
    """That these actions are not used. They are skipped, so no later turn can build on one."""

    type_name = "forbidActions"

    actions: tuple[str, ...] = field(values.list_of(values.one_of(*ACTIONS)))

    def state(self) -> str:
        return f"Do not use {join(self.actions, 'or')}."

    def check(self, design: Design) -> Failure | None:
        return None
