"""The wiring: names, connections, cycles, and paths from inputs to outputs."""

from __future__ import annotations

from collections.abc import Iterable

from ..common.text import clip, join, nearest, plural, quote
from ..layers import KINDS, rules
from ..layers.base import MANY
from ..layers.terminals import Input, Output
from .report import Finding, Node, finding

Connections = Iterable[tuple[str, str]]
_IN_A_CHAIN = {kind for kind in KINDS.values() if kind.takes.min_count == 1} - {Output}
_MOST_SUGGESTIONS = 20  # each one searches the names, so many would not be linear
_MOST_SHOWN_OF_A_CYCLE = 6


class Wiring:
    """The wiring links a graph's nodes and puts them in order.

    A node in `unsure` has wiring that another finding already explains, so nothing more is said
    of its inputs.
    """

    def __init__(
        self, nodes: list[Node], connections: Connections, findings: list[Finding]
    ) -> None:
        self.findings = findings
        self.unsure: set[Node] = set()
        self._may_end: set[Node] = set()
        self._duplicates: set[Node] = set()
        self.declared = nodes
        self.by_name = {node.name: node for node in self.declared}
        if len(self.by_name) < len(self.declared):
            self._report_duplicates()
        self._connect(connections)
        self.order = self._sort()
        self._check_paths()

    def _report(self, rule: str, component: str | None, message: str) -> None:
        self.findings.append(finding(rule, component, message))

    def _report_duplicates(self) -> None:
        groups: dict[str, list[Node]] = {}
        for node in self.declared:
            groups.setdefault(node.name, []).append(node)
        for name, nodes in groups.items():
            if len(nodes) > 1:
                message = f"{len(nodes)} components have this name; give each its own"
                self._report(rules.DUPLICATE_NAME, name, message)
                self.unsure.update(nodes)
                self._may_end.update(nodes)
                self._duplicates.update(nodes)

    def _connect(self, connections: Connections) -> None:
        by_name = self.by_name
        meant: dict[str, Node | None] = {}
        for source_name, target_name in connections:
            try:
                source, target = by_name[source_name], by_name[target_name]
            except KeyError:
                self._report_dangling(source_name, target_name, meant)
            else:
                source.consumer_kinds.append(target.kind)
                target.inputs.append(source)

    def _report_dangling(
        self, source_name: str, target_name: str, meant: dict[str, Node | None]
    ) -> None:
        """Report each missing name once, and note in `meant` the node that it may stand for."""
        by_name = self.by_name
        for name in (source_name, target_name):
            if name not in by_name and name not in meant:
                close = nearest(name, by_name) if len(meant) < _MOST_SUGGESTIONS else None
                meant[name] = by_name[close] if close else None
                fix = f"did you mean {clip(close)}?" if close else "add it, or remove this"
                self._report(
                    rules.DANGLING,
                    None,
                    f"the connection from {quote(source_name)} to {quote(target_name)} names "
                    f"{quote(name)}, which is no component; {fix}",
                )
        if source := by_name.get(source_name) or meant[source_name]:
            self._may_end.add(source)
        if target := by_name.get(target_name) or meant[target_name]:
            self.unsure.add(target)

    def _sort(self) -> list[Node]:
        """Put each node after its inputs, keeping the written order where that already holds."""
        done: dict[Node, None] = {}
        for node in self.declared:
            for source in node.inputs:
                if source not in done:
                    self._visit(node, done)
                    break
            else:
                done[node] = None
        return list(done)

    def _visit(self, root: Node, done: dict[Node, None]) -> None:
        """Add a node and all that feeds it to `done`, depth first, and report any cycles."""
        stack = [(root, iter(root.inputs))]
        depth_of = {root: 0}
        loop_start: int | None = None  # from this depth on, the stack lies on a reported cycle
        while stack:
            node, sources = stack[-1]
            source = next(sources, None)
            if source is None:
                stack.pop()
                done[node] = None
                if loop_start is not None:
                    self.unsure.add(node)
                    if len(stack) == loop_start:
                        loop_start = None
            elif source in done:
                continue
            elif source not in depth_of:
                depth_of[source] = len(stack)
                stack.append((source, iter(source.inputs)))
            elif loop_start is None:
                loop_start = depth_of[source]
                others = [member for member, _ in reversed(stack[loop_start + 1 :])]
                self._report_cycle([source, *others])
            else:
                loop_start = min(loop_start, depth_of[source])

    def _report_cycle(self, loop: list[Node]) -> None:
        if not self._duplicates.isdisjoint(loop):
            return  # a repeated name makes a chain look like a loop
        names = [clip(node.name) for node in loop[:_MOST_SHOWN_OF_A_CYCLE]]
        if len(loop) > _MOST_SHOWN_OF_A_CYCLE:
            names.append("...")
        path = " -> ".join([*names, names[0]])
        self._report(rules.CYCLE, loop[0].name, f"{path} is a cycle; remove one of its connections")

    def _check_paths(self) -> None:
        """Report the loose ends. Without cycles, whatever is off every path leads to one."""
        unusual = [
            node
            for node in self.declared
            if not (node.consumer_kinds and len(node.inputs) == 1 and node.kind in _IN_A_CHAIN)
        ]
        kinds = {node.kind for node in unusual}
        # An unknown type may be the missing input or output, misspelt.
        unknown = [node for node in unusual if node.kind is None]
        if Input not in kinds and all(node.inputs for node in unknown):
            self._report(rules.NO_INPUT, None, "the graph has no input; add one, with its shape")
        if Output not in kinds and all(node.consumer_kinds for node in unknown):
            self._report(rules.NO_OUTPUT, None, "the graph has no output; add one at the end")
        for node in unusual:
            if node.kind is None:
                continue
            ends = not node.consumer_kinds and node.kind is not Output and node not in self._may_end
            takes = node.kind.takes
            count_fits = takes.min_count <= len(node.inputs) <= takes.max_count
            if not count_fits and node not in self.unsure:
                self.unsure.add(node)
                if node.inputs:
                    self._report_input_count(node, takes.min_count, takes.max_count)
                elif Input in kinds:
                    fix = "connect it on both sides, or delete it" if ends else "connect its input"
                    self._report(rules.UNREACHABLE, node.name, f"nothing feeds it; {fix}")
                    continue
            if ends and Output in kinds:
                message = "its result reaches no output; connect it onward, or delete it"
                self._report(rules.DEAD_END, node.name, message)

    def _report_input_count(self, node: Node, least: int, most: int) -> None:
        wanted = f"{least} or more inputs" if most == MANY else plural(least, "input")
        sources = join((clip(source.name) for source in node.inputs), limit=4)
        if len(node.inputs) < least:
            fix = "connect another"
        elif most == 1:
            fix = "merge them first with add or concatenate"
        else:
            fix = "disconnect the rest"
        message = f"it takes {wanted} but has {len(node.inputs)} ({sources}); {fix}"
        self._report(rules.INPUT_COUNT, node.name, message)
