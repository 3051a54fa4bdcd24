"""Stands in for verl.trainer.main_ppo: its config, dataset and reward, without its GPU workers."""

import asyncio
import json
import sys

import torch
from hydra import compose, initialize_config_module
from transformers import AutoTokenizer
from verl import DataProto
from verl.trainer.ppo.reward import load_reward_manager
from verl.utils.dataset.rl_dataset import collate_fn, get_dataset_class

from neurarch_bench.tracks import load_track

# It splits numbers into digits, as Qwen's does, and has a smaller vocabulary.
TOKENIZER = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
TRACK = load_track("design")


def reply_ids(row, policy):
    reply = TRACK.policies()[policy](TRACK.find(row["task_id"]), 0)
    return TOKENIZER(reply, return_tensors="pt")["input_ids"][0]


async def rewards(config, rows, policy):
    manager, seen = load_reward_manager(config, TOKENIZER), set()
    for row in rows:
        ids = reply_ids(row, policy)
        batch = collate_fn([row | {"responses": ids, "attention_mask": torch.ones_like(ids)}])
        seen.add((await manager.run_single(DataProto.from_single_dict(batch)))["reward_score"])
    return sorted(seen)


def main():
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("ppo_trainer", sys.argv[1:])
    files = [config.data.train_files, config.data.val_files]
    sets = [get_dataset_class(config.data)(file, TOKENIZER, config.data) for file in files]
    rows = [own[index] for own in sets for index in range(len(own))]
    prompts = (
        TOKENIZER.apply_chat_template(row["raw_prompt"], add_generation_prompt=True)["input_ids"]
        for row in rows
    )
    seen = {
        "files": files,
        "rows": [len(own) for own in sets],
        "longestPrompt": max(map(len, prompts)),
        "promptLimit": config.actor_rollout_ref.rollout.prompt_length,
        "longestReply": max(len(reply_ids(row, "reference")) for row in rows),
        "replyLimit": config.actor_rollout_ref.rollout.response_length,
        "rewards": {p: asyncio.run(rewards(config, rows[:60], p)) for p in ("reference", "noop")},
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main()
