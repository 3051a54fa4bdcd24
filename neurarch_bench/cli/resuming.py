"""What `run --resume` finds of an earlier try: its edition, its rows and its traces."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..common.editions import EDITIONS
from ..common.errors import BenchError
from ..common.files import read_text
from ..common.rows import Row, all_turns
from ..common.text import to_json
from ..providers.base import Provider
from ..providers.wire import count_at, dig
from ..results.corrected import as_of_today
from ..results.document import Result, as_result
from ..results.splits import edition_in, split_to_json
from ..runner.journal import Header, read_header
from ..tracks.base import Track
from ..tracks.splits import SplitRequest, choose_split
from .parser import Args
from .run_files import RunFiles, is_finished, kept_journals, named_journal, read_stored
from .split_flags import SPELLING


def resumed_edition(args: Args, request: SplitRequest, labels: Collection[str]) -> int | None:
    """Return the edition of the run that --resume would go on with, if there is one."""
    journal = named_journal(args)
    if journal is not None:
        split = (read_header(journal) or {}).get("split")
        if isinstance(split, dict) and edition_in(split) in EDITIONS:
            return edition_in(split)
        return None
    for stored in _other_headers(args):
        for edition in EDITIONS:
            with suppress(BenchError, TypeError):
                _, asked = choose_split(request._replace(edition=edition), SPELLING)
                same_split = stored.get("split") == split_to_json(asked, args.shard)
                if same_split and set(stored.get("models", ())) == set(labels):
                    return edition
    return None


def keep_earlier_defaults(
    args: Args, providers: Mapping[str, Provider], extended: Sequence[Mapping[str, Any]] = ()
) -> None:
    """Go on with the earlier run's token limit and thinking, where those are today's defaults."""
    stored: list[Mapping[str, Any]] = []
    if args.resume:
        journal = named_journal(args)
        stored += [read_header(journal) or {}] if journal else _other_headers(args)
    for label, provider in providers.items():
        headers = (h for h in (*stored, *extended) if dig(h, "models", label) == provider.model)
        settings = dig(next(headers, None), "settings", label)
        if settings is None:
            continue
        provider.settings = provider.settings._replace(thinking=dig(settings, "thinking"))
        limit = count_at(settings, "maxTokens")
        if limit and not provider.limit_was_asked:
            provider.settings = provider.settings._replace(max_tokens=limit)


def _other_headers(args: Args) -> Iterator[Header]:
    result = read_stored(args.out) if args.out else None
    if result:
        yield result
    for path, header in kept_journals().items():
        if not (args.out and is_finished(path)):
            yield header


def earlier_result(files: RunFiles) -> Result | None:
    """Return the result of this same experiment that is at --out, if it is whole."""
    if files.earlier is None or files.out is None:
        return None
    try:
        return as_of_today(as_result(files.earlier, files.out), files.out)
    except BenchError:
        return None


def paid_replies(rows: Iterable[Row], providers: Collection[str]) -> list[str]:
    """Return the text of every reply in the rows of these providers."""
    paid = (row for row in rows if row["provider"] in providers)
    return [turn["reply"] for row in paid for turn in all_turns(row)]


def trace_lines(track: Track[Any], tasks: Sequence[Any], rows: Sequence[Row]) -> Iterator[str]:
    """Yield each row as a line of JSON, with its task's prompt."""
    by_id = {task.id: task for task in tasks}
    for row in rows:
        messages = [message._asdict() for message in track.messages(by_id[row["taskId"]])]
        yield to_json({**row, "messages": messages}) + "\n"


def holds_traces(
    path: str,
    track: Track[Any],
    tasks: Sequence[Any],
    labels: Collection[str],
    is_own: Callable[[list[Row]], bool],
) -> bool:
    """Say whether a file holds traces of these contenders and prompts, with this run's replies."""
    by_id = {task.id: task for task in tasks}
    try:
        lines = [json.loads(line) for line in read_text(path, is_input=False).split("\n") if line]
        for line in lines:
            prompt = [message._asdict() for message in track.messages(by_id[line["taskId"]])]
            if line["provider"] not in labels or line["messages"] != prompt:
                return False
        return is_own(lines)
    except (BenchError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False
