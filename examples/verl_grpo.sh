#!/bin/sh
# GRPO in verl 0.9, on one GPU. Further arguments override these settings.
#
# By default verl cuts prompts and replies to 512 tokens, which is less than any task needs. These
# limits hold every task of the core tier up to level 3. A longer prompt is dropped, and not cut.
set -e
tasks="--tier=core --level=1,2,3 --prompt=short --overwrite"
neurarch-bench dataset $tasks --generate=3000 --seed=train --exclude-seed=7 --out=train.jsonl
neurarch-bench dataset $tasks --generate=300 --seed=7 --out=test.jsonl

python -m verl.trainer.main_ppo \
  algorithm.adv_estimator=grpo \
  data.train_files=train.jsonl \
  data.val_files=test.jsonl \
  data.train_batch_size=32 \
  data.max_prompt_length=6144 \
  data.max_response_length=4096 \
  data.filter_overlong_prompts=True \
  reward.custom_reward_function.path=pkg://neurarch_bench.rl \
  reward.custom_reward_function.name=compute_score \
  actor_rollout_ref.model.path=Qwen/Qwen2.5-0.5B-Instruct \
  actor_rollout_ref.actor.ppo_mini_batch_size=32 \
  actor_rollout_ref.actor.use_dynamic_bsz=True \
  actor_rollout_ref.rollout.name=vllm \
  actor_rollout_ref.rollout.n=8 \
  actor_rollout_ref.rollout.tensor_model_parallel_size=1 \
  actor_rollout_ref.rollout.max_num_batched_tokens=10240 \
  trainer.n_gpus_per_node=1 \
  trainer.logger=console \
  "$@"
