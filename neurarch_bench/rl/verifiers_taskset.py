"""The benchmark as a taskset of Prime Intellect's `verifiers`.

Its loader takes only top-level modules, so the wheel also holds this file as
`neurarch_bench_verifiers`.
"""

from collections.abc import Iterator

import verifiers.v1 as vf

from neurarch_bench.rl import dataset, reward
from neurarch_bench.tracks.base import DEFAULT_TRACK, FULL_PROMPT

__all__ = ["NeurarchTaskset"]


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


class NeurarchData(vf.TaskData):
    track: str


class NeurarchTask(vf.Task[NeurarchData]):
    @vf.reward
    async def verdict(self, trace: vf.Trace) -> float:
        result = reward(self.data.id, trace.last_reply, self.data.track)
        trace.record_metrics({"passed": float(result.passed), "score": float(result.score)})
        return result.value


class NeurarchTaskset(vf.Taskset[NeurarchTask, NeurarchConfig]):
    def load(self) -> Iterator[NeurarchTask]:
        own = set(NeurarchConfig.model_fields) - set(vf.TasksetConfig.model_fields)
        for row in dataset(**self.config.model_dump(include=own)):
            system, user = (message["content"] for message in row["prompt"])
            data = NeurarchData(
                id=row["task_id"], track=row["track"], system_prompt=system, prompt=user
            )
            yield NeurarchTask(data, self.config.task)
