"""What the report and `check` show of a design on the systems track."""

from __future__ import annotations

from collections import Counter

from ...common.exhibits import About, Exhibit
from ...common.plots import PLOT_HEIGHT, PLOT_LEFT, PLOT_TOP, PLOT_WIDTH, frame, legend
from ...common.table import Cell, Table, percent
from ...common.text import clip, plural
from ...interop.diagrams import FAULT, Box, diagram
from ...interop.layout import Linked
from .behaviours import Passthrough, Replicate
from .grading import Outcome
from .metrics import WINDOW, Metrics
from .problem import HORIZON, KINDS, SystemProblem

_COLOURS = dict(zip(KINDS, ("#7d8799", "#d9730d", "#d6453d", "#9a63d6", "#17967a", "#2f7fe0")))
_LOSSES_SHOWN = 4  # in each scenario

ABOUT = About(
    asks="Design a system of servers, queues, retries and limits that stays up under stress, "
    "within a monthly budget.",
    graded="A simulator sends requests through the design during spikes, outages and attacks. "
    "It passes if every stated limit holds.",
    score="The score, from 0 to 100, follows the requests that were delivered in time, and falls "
    "with errors and overspending. A pass can score under 100.",
    page="systems.md",
    failure_kinds={
        "delivery": "Too few requests were delivered by their deadline.",
        "stability": "Too few were delivered in the worst stretch of the run.",
        "errors": "Too many requests were done twice, or were an attacker's.",
        "over-budget": "The design costs more than the budget.",
        "too-many-components": "The design has more components than are allowed.",
        "missing-behavior": "A behaviour that the problem requires is missing, or is hardly used.",
        "invalid-canvas": "The design is not a graph that the simulator can run.",
        "runaway": "Copies or retries multiplied past the simulator's limit.",
    },
)


def exhibits(problem: SystemProblem, outcome: Outcome) -> list[Exhibit]:
    """Return the design, its figures, its losses and its delivery over time."""
    note = f"{size_and_cost(problem, outcome)} Marks show where the failed scenarios lost requests."
    return [
        Exhibit("The design", note, diagram=diagram(_boxes(problem, outcome))),
        Exhibit("Each scenario against its limits", table=figures(problem, outcome)),
        Exhibit("Where requests were lost", table=losses(outcome)),
        Exhibit("Delivery over time", svg=plot(outcome.metrics)),
    ]


def size_and_cost(problem: SystemProblem, outcome: Outcome) -> str:
    size = f"{plural(len(outcome.canvas.parts), 'component')} of {problem.max_components}"
    return f"${outcome.cost:,} a month of ${problem.monthly_cost_usd:,}; {size}."


def figures(problem: SystemProblem, outcome: Outcome) -> Table:
    """Return a table of each scenario's metrics beside its limits."""
    rows: list[list[Cell]] = []
    for scenario in problem.scenarios:
        metrics = outcome.metrics[scenario.name]
        row: list[Cell] = [scenario.name]
        for value, limit in [
            (metrics.delivery, scenario.min_delivery),
            (metrics.stability, scenario.min_stability),
            (metrics.errors, scenario.max_errors),
        ]:
            row += [percent(value), f"{limit:.0%}"]
        rows.append([*row, percent(metrics.drops), metrics.p95])
    header = ["delivery", "min", "stability", "min", "errors", "max", "dropped", "p95 ticks"]
    return Table("", ["scenario", *header], rows)


def losses(outcome: Outcome) -> Table:
    """Return a table of the places where each scenario lost the most requests."""
    rows: list[list[Cell]] = [
        [name, clip(component) or None, cause, count]
        for name, metrics in outcome.metrics.items()
        for component, cause, count in metrics.losses[:_LOSSES_SHOWN]
    ]
    header = ["scenario", "lost at", "cause", "requests"]
    return Table("", header, rows, "" if rows else "No request was lost.")


class _Component:
    """A node of the diagram, linked to those that feed it."""

    def __init__(self) -> None:
        self.inputs: list[_Component] = []


def _boxes(problem: SystemProblem, outcome: Outcome) -> dict[Linked, Box]:
    lost: Counter[str] = Counter()
    for name in {breach.subject for breach in outcome.breaches} & outcome.metrics.keys():
        for component, _, count in outcome.metrics[name].losses:
            lost[component] += count
    nodes = {part.id: _Component() for part in outcome.canvas.parts}
    boxes: dict[Linked, Box] = {}
    for part in outcome.canvas.parts:
        for target in part.targets:
            nodes[target].inputs.append(nodes[part.id])
        traits = []
        if part.stage is not None:
            traits.append(problem.roles[part.stage])
        if part.stage is None or not isinstance(part.mode, Passthrough):
            traits.append(part.mode.name)
        detail = " · ".join([*traits, plural(part.units, "unit")])
        mark = ""
        label = f"{len(part.targets)} copies" if isinstance(part.mode, Replicate) else ""
        if lost[part.id]:
            label = f"lost {lost[part.id]:,}"
            mark = FAULT
        boxes[nodes[part.id]] = Box(clip(part.id), clip(detail, 32), label, mark)
    return boxes


def _x(tick: float) -> float:
    return round(PLOT_LEFT + PLOT_WIDTH * tick / HORIZON, 1)


def _y(share: float) -> float:
    return round(PLOT_TOP + PLOT_HEIGHT * (1 - share), 1)


def plot(metrics: dict[str, Metrics]) -> str:
    """Draw delivery over time, a line for each scenario."""
    lines = []
    # A scenario of several stresses takes a colour that none of the others has.
    spare = (colour for kind, colour in _COLOURS.items() if kind not in metrics)
    colours = {name: _COLOURS.get(name) or next(spare) for name in metrics}
    for kind, measured in metrics.items():
        points = " ".join(
            f"{_x((window + 0.5) * WINDOW)},{_y(delivery)}"
            for window, delivery in enumerate(measured.by_window)
        )
        stroke = f'stroke="{colours[kind]}"'
        lines.append(f'<polyline points="{points}" {stroke}><title>{kind}</title></polyline>')
    return frame(
        f"Delivery in each window of {WINDOW} ticks",
        rows=[(_y(share), f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)],
        columns=[(_x(tick), str(tick)) for tick in range(0, HORIZON + 1, 2 * WINDOW)],
        axis="tick of arrival",
        body=[*lines, *legend(colours)],
    )
