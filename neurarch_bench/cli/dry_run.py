"""`run --dry-run`: the calls that a run would make, and what they would cost."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..common.table import Cell, render
from ..providers.base import Provider
from ..providers.prices import BATCH_DISCOUNT, CHARACTERS_PER_TOKEN, price_list
from ..runner.episode import Mode
from ..tracks.base import Track
from .views import dollars

_USUAL_OUTPUT = 5000  # tokens of a reasoning model's reply; only a trial can tell
_COLUMNS = {
    "provider": "provider",
    "model": "model",
    "calls": "first calls",
    "inputTokens": "their input tokens, about",
    "maxCalls": "calls at most",
    "maxTokens": "output limit per call",
    "cost": "cost, about",
    "maxCost": "at the limit",
}


def dry_run(
    track: Track[Any],
    tasks: Sequence[Any],
    mode: Mode,
    contenders: Mapping[str, Provider | None],
    batch: bool,
    style: str,
) -> str:
    """Return a table of each contender's calls, tokens and estimated cost."""
    samples = mode.samples or 1
    characters = sum(len(message.content) for task in tasks for message in track.messages(task))
    calls = len(tasks) * samples
    tokens = round(characters * samples / CHARACTERS_PER_TOKEN)
    turns = mode.turns
    if mode.control:
        turns += mode.turns - 1  # a fresh try beside each turn but the first
    rounds = turns * (mode.tool_calls + 2 if mode.tool_calls else 1)

    def line(label: str, provider: Provider | None) -> list[Any]:
        if provider is None:
            return [label, None, 0, 0, 0, None, 0, 0]
        limit = provider.settings.max_tokens
        cost = most = None
        if price := provider.price:
            share = BATCH_DISCOUNT if batch else 1
            usual = min(_USUAL_OUTPUT, limit or _USUAL_OUTPUT)
            cost = round(share * price.of(tokens, calls * usual), 4)
            most = limit and round(share * rounds * price.of(tokens, calls * limit), 4)
        return [label, provider.model, calls, tokens, calls * rounds, limit, cost, most]

    lines = [line(*pair) for pair in contenders.items()]
    if style == "json":
        return json.dumps([dict(zip(_COLUMNS, cells)) for cells in lines])
    if style == "csv":
        return render(list(_COLUMNS.values()), lines, style)
    shown: list[list[Cell]] = [[*cells[:-2], *map(dollars, cells[-2:])] for cells in lines]
    basis = (
        f"The first cost supposes {_USUAL_OUTPUT:,} output tokens in each first call, and no "
        f"cache. The second is of all calls.\nList prices are of {price_list()['date']}."
    )
    return f"{render(list(_COLUMNS.values()), shown, style)}\n\n{basis}"
