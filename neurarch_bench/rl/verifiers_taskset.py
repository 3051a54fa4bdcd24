"""The benchmark as a taskset and an environment of Prime Intellect's `verifiers`.

Its loader takes only top-level modules, so the wheel also holds this file as
`neurarch_bench_verifiers`.
"""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import verifiers.v1 as vf
from pydantic import Field

from neurarch_bench.rl import Environment, dataset, reward
from neurarch_bench.rl.scoring import scorer_for
from neurarch_bench.runner.episode import MAX_TURNS, NO_CALLS_LEFT, Episode
from neurarch_bench.tracks.base import DEFAULT_TRACK, FULL_PROMPT
from neurarch_bench.tracks.design.prompt import TOOL

__all__ = ["NeurarchEnv", "NeurarchTaskset"]


class NeurarchData(vf.TaskData):
    track: str


class NeurarchState(vf.State):
    replies: list[str] = []  # of the earlier turns, whose edits stay
    calls: int = 0  # of the tool, in this turn


class NeurarchTaskConfig(vf.TaskConfig):
    turns: Annotated[int, Field(ge=1, le=MAX_TURNS)] = 1
    """Tries at each task, each after the verifier's feedback."""
    tools: Annotated[int, Field(ge=0)] = 0
    """Calls of the verifier that the model may make in a turn."""
    feedback: str | None = None
    """How much a failure tells: symptom, place or mend."""


class VerifierToolConfig(vf.ToolsetConfig):
    calls: int
    feedback: str | None


class VerifierTool(vf.Toolset[VerifierToolConfig, NeurarchState]):
    TOOL_PREFIX = None

    async def setup_task(self, task: NeurarchData) -> None:
        self._scorer = scorer_for(task.id, task.track)

    @vf.tool
    def check_design(self, actions: list[dict[str, Any]]) -> str:
        self.state.calls += 1
        if self.state.calls > self.config.calls:
            return NO_CALLS_LEFT
        episode = Episode(self._scorer.track.with_feedback(self.config.feedback), self._scorer.task)
        for reply in self.state.replies:
            episode.step(reply)
        plan = json.dumps({"actions": actions})
        return episode.track.use_tool(episode.task, plan, episode.grade)

    check_design.__doc__ = TOOL.description


class NeurarchTask(vf.Task[NeurarchData, NeurarchState, NeurarchTaskConfig]):
    @classmethod
    def toolsets(cls, config: NeurarchTaskConfig) -> list[vf.Toolset]:
        settings = VerifierToolConfig(calls=config.tools, feedback=config.feedback)
        return [VerifierTool(settings)] if config.tools else []

    @vf.reward
    async def verdict(self, trace: vf.Trace) -> float:
        chat = [message.model_dump() for message in trace.messages]
        reply = chat if trace.assistant_messages else trace.last_reply  # of another harness
        result = reward(self.data.id, reply, self.data.track, trace.is_truncated)
        trace.record_metrics({"passed": float(result.passed), "score": float(result.score)})
        return result.value


class NeurarchConfig(vf.TasksetConfig):
    count: int | None = 1000
    seed: int | str | None = None
    tiers: list[str] = []
    families: list[str] = []
    levels: list[int] = []
    exclude_seeds: list[int | str] = []
    track: str = DEFAULT_TRACK
    prompt: str = FULL_PROMPT
    edition: int | None = None
    task: NeurarchTaskConfig = NeurarchTaskConfig()


class NeurarchTaskset(vf.Taskset[NeurarchTask, NeurarchConfig]):
    def load(self) -> Iterator[NeurarchTask]:
        if self.config.task.tools and self.config.track != DEFAULT_TRACK:
            raise ValueError(f"only the {DEFAULT_TRACK} track offers its tool here")
        added_fields = set(NeurarchConfig.model_fields) - set(vf.TasksetConfig.model_fields)
        for row in dataset(**self.config.model_dump(include=added_fields)):
            system, user = (message["content"] for message in row["prompt"])
            data = NeurarchData(
                id=row["task_id"], track=row["track"], system_prompt=system, prompt=user
            )
            yield NeurarchTask(data, self.config.task)


class NeurarchEnvConfig(vf.EnvConfig):
    # The default is a shell agent in a remote sandbox. A reply is never executed, so a plain chat
    # on this machine is enough.
    agent: vf.AgentConfig = vf.AgentConfig(harness={"id": "null"}, runtime={"type": "subprocess"})


class NeurarchEnv(vf.Env[NeurarchEnvConfig]):
    async def run(self, task: NeurarchTask, agents: vf.Agents) -> None:
        episode = Environment(
            task.config.turns, track=task.data.track, feedback=task.config.feedback
        )
        episode.reset(task.data.id)
        async with agents.agent.interaction(task) as chat:
            segment = await chat.turn()
            while not segment.terminated:
                step = episode.step(segment.last_reply)
                if step.done:
                    break
                chat.trace.state.replies.append(segment.last_reply)
                chat.trace.state.calls = 0
                segment = await chat.turn(step.feedback)


if __name__ == "__main__":
    VerifierTool.run()
