"""What in a run's rows may make its figures mislead."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..common.rows import Row, is_uncounted
from ..common.text import clip, join, plural
from ..providers.base import CUT_OFF, DONE, REFUSAL
from ..results.board import grouped, scored
from . import parser
from .parser import note

_WARNING_SHARE = 0.05
_TASKS_TO_TELL = 5  # fewer prompts may be equally long by chance


def warn_of(rows: Sequence[Row], limits: Mapping[str, int | None] | None = None) -> None:
    """Warn of what may mislead. `limits` are the contenders' limits on output tokens."""
    for provider, provider_rows in grouped(rows, "provider").items():
        graded = scored(provider_rows)
        of_server = _of_server(graded, (limits or {}).get(provider))
        for warning in (*_of_replies(graded), *of_server, *_of_totals(provider_rows)):
            note(f"warning: {provider}: {warning}")


def exit_status(rows: Sequence[Row]) -> int:
    """Return the exit status of a run, and say how to resume it if it is incomplete."""
    if any(row["status"] == "ERROR" for row in rows):
        note("The run is incomplete. Add --resume to the same command to redo only those rows.")
        return parser.INCOMPLETE
    return parser.DONE


def _of_replies(rows: Sequence[Row]) -> Iterator[str]:
    turns = [turn for row in rows for turn in row["turns"]]
    threshold = _WARNING_SHARE * len(turns)
    cut = sum(turn["stop"] == CUT_OFF for turn in turns)
    if cut > threshold:
        yield (
            f"{cut} of {len(turns)} replies were cut off at the token limit, which may be too low; "
            "raise --max-tokens, with --extend to redo only those, or the server's context"
        )
    empty = sum(turn["stop"] == DONE and not turn["reply"] for turn in turns)
    if empty > threshold:
        yield f"{empty} of {len(turns)} replies are empty; is the answer being sent as reasoning?"
    firsts = {row["taskId"]: row["turns"][0] for row in rows if "usage" in row["turns"][0]}
    sizes = {turn["usage"]["input"] for turn in firsts.values()}
    if len(firsts) >= _TASKS_TO_TELL and len(sizes) == 1 and 0 not in sizes:
        yield f"every prompt was counted as {sizes.pop():,} tokens; the server may be cutting them"


def _of_server(rows: Sequence[Row], limit: int | None) -> Iterator[str]:
    turns = [turn for row in rows for turn in row["turns"]]
    refused = Counter(
        t.get("refusalCategory", "no category") for t in turns if t["stop"] == REFUSAL
    )
    if refused:
        kinds = ", ".join(f"{category} {count}" for category, count in refused.most_common(5))
        yield f"{refused.total()} of {len(turns)} were refused, and count as failures: {kinds}"
    counted = [turn for turn in turns if "usage" in turn]
    missing = sum(map(is_uncounted, turns))
    if missing and (counted or any("model" in turn for turn in turns)):
        yield f"{missing} of {len(turns)} replies came without usage, so its totals are unknown"
    single = [turn["usage"]["output"] for turn in counted if "toolCalls" not in turn]
    over = sum(tokens > limit for tokens in single) if limit else 0
    if over:
        yield f"{over} replies ran past {limit:,} tokens; this server's limit leaves reasoning out"
    models = sorted({turn["model"] for turn in turns if "model" in turn})
    if len(models) > 1:
        yield f"its score mixes the served models {join(map(clip, models), limit=5)}"


def _of_totals(rows: Sequence[Row]) -> Iterator[str]:
    if void := [row for row in rows if row["status"] == "VOID"]:
        reason = f"{void[0]['taskId']}: {void[0].get('void')}"
        yield f"{plural(len(void), 'row')} void and in no score, such as {reason}"
    if errors := [row for row in rows if row["status"] == "ERROR"]:
        cause = errors[0].get("error")
        yield f"{plural(len(errors), 'row')} not scored, the first because of: {cause}"
        if failing := sum(bool(row["turns"]) for row in errors):
            yield f"{failing:,} of those had failed a turn, so the pass rate is likely too high"
    elif len(set(map(len, grouped(rows, "taskId").values()))) > 1:
        yield "tasks have unequal numbers of replies; the rate and score count each task once"
