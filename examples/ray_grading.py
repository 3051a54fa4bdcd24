"""Grade on Ray workers. Tasks are addressed, not stored, so only ids and replies travel.

    pip install ray
    python examples/ray_grading.py replies.jsonl

The file holds lines of {"taskId", "reply"}. Set RAY_ADDRESS to use a cluster.
"""

import json
import sys

import ray

from neurarch_bench.rl import reward

CHUNK = 256  # a grade takes less time than sending one


@ray.remote
def grade_chunk(pairs):
    return [reward(task_id, reply) for task_id, reply in pairs]


def grade_all(pairs):
    chunks = [grade_chunk.remote(pairs[i : i + CHUNK]) for i in range(0, len(pairs), CHUNK)]
    return [result for chunk in ray.get(chunks) for result in chunk]


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8-sig") as file:
        lines = [json.loads(line) for line in file if line.strip()]
    ray.init(include_dashboard=False)
    for line, result in zip(lines, grade_all([(x["taskId"], x["reply"]) for x in lines])):
        print(json.dumps({"taskId": line["taskId"], "reward": result.value, "pass": result.passed}))
