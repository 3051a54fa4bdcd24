"""The benchmark as an Inspect task: `inspect eval neurarch_bench/benchmark`."""

from __future__ import annotations

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from neurarch_bench.rl.datasets import Several, choose_tasks
from neurarch_bench.rl.scoring import reward, scorer_for
from neurarch_bench.runner.episode import Episode
from neurarch_bench.tracks import load_track
from neurarch_bench.tracks.base import DEFAULT_TRACK, FULL_PROMPT

_MESSAGES: dict[str, Any] = {"system": ChatMessageSystem, "user": ChatMessageUser}


@task
def benchmark(
    count: int | None = None,
    seed: int | str | None = None,
    tiers: Several[str] = (),
    families: Several[str] = (),
    levels: Several[int] = (),
    turns: int = 1,
    track: str = DEFAULT_TRACK,
    prompt: str = FULL_PROMPT,
    edition: int | None = None,
    feedback: str | None = None,
) -> Task:
    """Return the curated tasks, or `count` generated ones. With `turns`, failures are fed back."""
    chosen_track, split = choose_tasks(count, seed, tiers, families, levels, track, prompt, edition)
    samples = [
        Sample(
            [
                _MESSAGES[message.role](content=message.content)
                for message in chosen_track.messages(item)
            ],
            id=item.id,
            metadata={"family": item.family},
        )
        for item in chosen_track.select(split)
        if not chosen_track.why_void(item)
    ]
    return Task(
        MemoryDataset(samples, name=f"neurarch-bench/{track}"),
        solver=with_feedback(track, turns, feedback),
        scorer=verifier(track),
        version=chosen_track.rubric_version,
    )


@solver
def with_feedback(track: str, turns: int, level: str | None = None) -> Solver:
    worded = load_track(track).with_feedback(level)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode = Episode(worded, scorer_for(str(state.sample_id), track).task, turns)
        while True:
            state = await generate(state)
            episode.step(state.output.completion)
            feedback = episode.feedback()
            if feedback is None or state.completed:
                return state
            state.messages.append(ChatMessageUser(content=feedback))

    return solve


@scorer(metrics=[accuracy(), stderr()])
def verifier(track: str) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        # From the transcript, so that a log can be scored again, and another solver used.
        chat = [{"role": message.role, "content": message.text} for message in state.messages]
        chat.append({"role": "assistant", "content": state.output.completion})
        result = reward(str(state.sample_id), chat, track)
        return Score(
            value=CORRECT if result.passed else INCORRECT,
            explanation="\n".join(result.failures) or "Every requirement holds.",
            metadata={"score": result.score, "reward": result.value},
        )

    return score
