"""A drawing of what a network reads: outputs against inputs, or one output's field on an image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from ..common.errors import BenchError
from ..verifier.analysis.field import ReceptiveField
from ..verifier.analysis.leaks import present

_SIDE, _MARGIN = 512, 48
_MOST_ROWS = 128  # of a longer sequence, evenly spaced outputs are drawn
_MOST_RUNS = 40_000
_STYLE = (
    "text{font:13px system-ui,sans-serif;fill:#1c2330}.frame{fill:#f3f5f9;stroke:#8a94a6}"
    ".read{fill:#2f6fde}.later{fill:#b3261e}"
    ".own{fill:none;stroke:#e08600;stroke-width:3;vector-effect:non-scaling-stroke}"
)


def draw_field(field: ReceptiveField) -> str:
    """Return an SVG of a receptive field along one or two axes."""
    source, target = field.reads.source, field.reads.target
    if len(source.axes) == 1:
        columns, rows = source.length, min(target.length, _MOST_ROWS)
        cells = _sequence(field, rows)
        title = "What each output reads. Red is later than the output."
        across, down = f"inputs 0 to {columns - 1:,}", f"outputs 0 to {target.length - 1:,}"
    elif len(source.axes) == 2:
        rows, columns = source.sizes
        cells = _image(field)
        title = f"What output {target.show(field.output)} reads."
        across, down = f"columns 0 to {columns - 1:,}", f"rows 0 to {rows - 1:,}"
    else:
        raise BenchError("a field can be drawn along one or two axes; name them after --reads")
    size = _SIDE + 2 * _MARGIN
    middle = _SIDE // 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{title}" width="{size}" '
        f'height="{size}" viewBox="{-_MARGIN} {-_MARGIN} {size} {size}"><style>{_STYLE}</style>'
        f'<rect x="{-_MARGIN}" y="{-_MARGIN}" width="{size}" height="{size}" fill="#fff"/>'
        f'<text y="-16">{title}</text><rect class="frame" width="{_SIDE}" height="{_SIDE}"/>'
        f'<text x="{middle}" y="{_SIDE + 24}" text-anchor="middle">{across}</text>'
        f'<text transform="translate(-14 {middle}) rotate(-90)" text-anchor="middle">{down}</text>'
        f'<g transform="scale({_SIDE / columns} {_SIDE / rows})" shape-rendering="crispEdges">\n'
        + "\n".join(islice(cells, _MOST_RUNS))
        + "\n</g></svg>"
    )


def _sequence(field: ReceptiveField, rows: int) -> Iterator[str]:
    source, target = field.reads.source, field.reads.target
    for row in range(rows):
        output = row * (target.length - 1) // max(1, rows - 1)
        later = present(output, target.length, source.length) + 1
        field.reads.dependence.work.steps = 0  # the limit is on one row
        for first, end in _runs(field.reads.of(output)):
            if first < later:
                yield _cells("read", row, first, min(end, later))
            if end > later:
                yield _cells("later", row, max(first, later), end)


def _image(field: ReceptiveField) -> Iterator[str]:
    source, target = field.reads.source, field.reads.target
    for row, read in groupby(map(source.indices, field.read), key=lambda index: index[0]):
        for first, end in _runs([column for _, column in read]):
            yield _cells("read", row, first, end)
    if source.sizes == target.sizes:
        row, column = target.indices(field.output)
        yield _cells("own", row, column, column + 1)


def _runs(positions: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each run of consecutive positions."""
    if isinstance(positions, range):
        yield positions.start, positions.stop
        return
    for _, run in groupby(enumerate(positions), key=lambda pair: pair[1] - pair[0]):
        members = [position for _, position in run]
        yield members[0], members[-1] + 1


def _cells(kind: str, row: int, first: int, end: int) -> str:
    return f'<rect class="{kind}" x="{first}" y="{row}" width="{end - first}" height="1"/>'
