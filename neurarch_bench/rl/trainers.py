"""The reward in the calling conventions of TRL and verl. Neither library is imported."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..common.errors import BenchError
from ..tracks.base import DEFAULT_TRACK
from ..tracks.replies import ends_a_thought, ends_in_a_thought
from .chats import text_of
from .scoring import Reward, reward

DATA_SOURCE = "neurarch-bench/"  # then the track


def trl_reward(
    prompts: Sequence[Any] = (),
    completions: Sequence[Any] = (),
    *,
    task_id: Sequence[str] | None = None,
    track: Sequence[str | None] | None = None,
    log_metric: Callable[[str, float], None] | None = None,
    **columns: Any,
) -> list[float]:
    """Return each completion's reward, for `GRPOTrainer(reward_funcs=...)`, and log `pass_rate`."""
    ids = columns.get("taskId") if task_id is None else task_id
    rewards = trl_rewards(prompts, completions, ids, track, log_metric, columns)
    return [item.value for item in rewards]


def trl_rewards(
    prompts: Sequence[Any],
    completions: Sequence[Any],
    ids: Sequence[str] | None,
    track: Sequence[str | None] | None,
    log_metric: Callable[[str, float], None] | None,
    columns: Mapping[str, Any],
) -> list[Reward]:
    """Return the whole Reward of each completion in a TRL batch, and log `pass_rate`."""
    if ids is not None and len(ids) != len(completions):
        raise BenchError(f"there are {len(completions)} completions, but {len(ids)} task ids")
    if ids is None:
        raise BenchError("the dataset needs a task_id column, as `neurarch-bench dataset` writes")
    # Joined datasets fill a column that one of them lacks with None.
    tracks = [DEFAULT_TRACK] * len(ids) if track is None else [t or DEFAULT_TRACK for t in track]
    if len(tracks) != len(ids):
        raise BenchError(f"track must be a column, with an entry for each of {len(ids)} task ids")
    cuts = _cut_off(prompts, completions, log_metric, columns)
    rewards = list(map(reward, ids, completions, tracks, cuts))
    if log_metric and rewards:
        log_metric("pass_rate", sum(item.passed for item in rewards) / len(rewards))
    return rewards


def _cut_off(
    prompts: Sequence[Any], completions: Sequence[Any], log_metric: Any, columns: Mapping[str, Any]
) -> list[bool]:
    """Say of each completion whether it reached the limit, or never left its prompt's thought."""
    limit = columns.get("max_completion_length") or _limit_on_thoughts(log_metric, prompts)
    cuts = [False] * len(completions)
    if limit:
        for index, ids in zip(range(len(cuts)), columns.get("completion_ids", ())):
            cuts[index] = len(ids) >= limit
    for index, (prompt, completion) in enumerate(zip(prompts, completions)):
        if isinstance(prompt, str) and ends_in_a_thought(prompt):
            cuts[index] |= not ends_a_thought(text_of(completion))
    return cuts


def _limit_on_thoughts(log_metric: Any, prompts: Sequence[Any]) -> int | None:
    """Return the trainer's token limit, if its chat template opens a thought."""
    trainer = getattr(log_metric, "__self__", None)  # TRL passes neither in any other way
    tokenizer = getattr(trainer, "processing_class", None)
    if tokenizer is None or not prompts or isinstance(prompts[0], str):
        return None
    options = {"tokenize": False, "add_generation_prompt": True}
    options |= getattr(trainer, "chat_template_kwargs", None) or {}
    opens = ends_in_a_thought(tokenizer.apply_chat_template(prompts[0], **options))
    return getattr(trainer, "max_completion_length", None) if opens else None


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: Mapping[str, Any] | None = None,
    **unused: Any,
) -> dict[str, float]:
    """Grade a reply for verl's `custom_reward_function`. The ground truth is the task's id."""
    ours = isinstance(data_source, str) and data_source.startswith(DATA_SOURCE)
    track = data_source.removeprefix(DATA_SOURCE) if ours else DEFAULT_TRACK
    result = reward(ground_truth, solution_str, track)
    return {"score": result.value, "acc": float(result.passed), "task_score": float(result.score)}
