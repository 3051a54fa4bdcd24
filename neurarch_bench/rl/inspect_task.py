"""The benchmark as an Inspect task: `inspect eval neurarch_bench/benchmark`."""

from __future__ import annotations

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from neurarch_bench.rl.datasets import Several, choose_tasks
from neurarch_bench.rl.environment import Episode
from neurarch_bench.rl.scoring import scorer_for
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
) -> Task:
    """The curated tasks, or `count` generated ones. With `turns`, failures are fed back."""
    own, split = choose_tasks(count, seed, tiers, families, levels, track, prompt)
    samples = [
        Sample(
            [_MESSAGES[m.role](content=m.content) for m in own.messages(item)],
            id=item.id,
            metadata={"family": item.family},
        )
        for item in own.select(split)
    ]
    return Task(
        MemoryDataset(samples, name=f"neurarch-bench/{track}"),
        solver=with_feedback(track, turns),
        scorer=verifier(track),
        version=own.rubric_version,
    )


@solver
def with_feedback(track: str, turns: int) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode = Episode(scorer_for(str(state.sample_id), track), turns)
        while True:
            state = await generate(state)
            feedback = episode.step(state.output.completion).feedback
            if feedback is None or state.completed:
                return state
            state.messages.append(ChatMessageUser(content=feedback, metadata={"feedback": True}))

    return solve


@scorer(metrics=[accuracy(), stderr()])
def verifier(track: str) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        # From the transcript, so that a log can be scored again, and another solver used.
        own, grade = scorer_for(str(state.sample_id), track), None
        for said, after in zip(state.messages, state.messages[1:]):
            if (after.metadata or {}).get("feedback"):
                grade = own.grade(said.text, grade)
        reward = own.reward(own.grade(state.output.completion, grade))
        return Score(
            value=CORRECT if reward.passed else INCORRECT,
            explanation="\n".join(reward.failures) or "Every requirement holds.",
            metadata={"score": reward.score, "reward": reward.value},
        )

    return score
