"""Does the reward teach? A warm start, the same plus GRPO, and a control on shuffled rewards.

    pip install ".[train]"
    python benchmarks/teaching/run.py

A tiny transformer is trained from scratch on level 1, with the short prompt. Each stage is kept in
--work, so a second run goes on where the first stopped. The replies, the curves and the figure are
written beside this file and to docs/, by report.py.

The loops are plain PyTorch, since on a CPU TRL's are ten times slower for a model of this size.
examples/grpo.py uses TRL.
"""

import argparse
import json
from pathlib import Path

import report
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from torch.nn.functional import cross_entropy, pad
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    get_linear_schedule_with_warmup,
    set_seed,
)

from neurarch_bench.rl import dataset, reward

FAMILIES = ["insert-norms", "repair-attention", "trim-to-budget", "grow-into-band"]
TRAINED_LEVEL, HELD_OUT_LEVEL = 1, 2
MAX_REPLY_TOKENS = 48
GROUPS, GROUP = 16, 8  # tasks in a step of GRPO, and replies to each
END, REPLY = "<end>", "<reply>"
CHAT_TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'assistant' %}<reply>{{ m.content }}<end>"
    "{% else %}{{ m.content }}\n\n{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<reply>{% endif %}"
)


def read_flags():
    parser = argparse.ArgumentParser(
        description=__doc__.partition("\n")[0],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--work", type=Path, default=Path("teaching-run"), help="a folder for the models")
    add("--out", type=Path, default=report.HERE, help="a folder for the replies and curves")
    add("--eval-seed", default="held-out", help="never trained on")
    add("--eval-tasks", type=int, default=500, help="at each of the two levels")
    add("--warm-steps", type=int, default=1500, help="of 16 references each")
    add("--steps", type=int, default=400, help="of GRPO")
    add("--lr", type=float, default=2e-4, help="GRPO's learning rate")
    add("--arms", nargs="+", default=list(report.ARMS), choices=report.ARMS, help="to train")
    return parser.parse_args()


def rows(args, count, seed, kind="prompts", level=TRAINED_LEVEL):
    held_out = [] if seed == args.eval_seed else [args.eval_seed]
    choice = {"families": FAMILIES, "levels": level, "prompt": "short"}
    return list(dataset(count, seed, kind=kind, exclude_seeds=held_out, **choice))


def make_tokenizer(chats):
    """Numbers are tokens of their own, and a sentence that recurs merges into one."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Split(Regex(r"\d{1,3}|\D+"), "isolated")
    core.decoder = decoders.Fuse()
    alphabet = [chr(code) for code in (10, *range(32, 127))]
    trainer = trainers.BpeTrainer(
        vocab_size=4000, special_tokens=[END, REPLY], initial_alphabet=alphabet, show_progress=False
    )
    texts = [f"{chat[0]['content']}\n\n{chat[1]['content']}\n\n" for chat in chats]
    core.train_from_iterator([*texts, *(chat[2]["content"] for chat in chats)], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=END, pad_token=END, chat_template=CHAT_TEMPLATE
    )


def warm_start(args):
    chats = [row["messages"] for row in rows(args, 16 * args.warm_steps, "warm", "sft")]
    tokenizer = make_tokenizer(chats[:4000])
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 3}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    model = LlamaForCausalLM(
        LlamaConfig(
            vocab_size=len(tokenizer),
            num_attention_heads=4,
            tie_word_embeddings=True,
            **sizes,
            **ends,
        )
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, betas=(0.9, 0.98))
    schedule = get_linear_schedule_with_warmup(optimizer, args.warm_steps // 20, args.warm_steps)
    for step in range(args.warm_steps):
        loss = reply_loss(model, tokenizer, chats[16 * step : 16 * (step + 1)])
        update(model, optimizer, schedule, loss)
        if step % 100 == 0:
            print(f"warm start, step {step}: loss {loss.item():.3f}", flush=True)
    return model, tokenizer, []


def reply_loss(model, tokenizer, chats):
    """Only the replies' positions go through the head, which on a CPU is most of the cost."""
    texts = tokenizer.apply_chat_template(chats, tokenize=False)
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    ids = batch["input_ids"]
    has_begun = (ids == tokenizer.convert_tokens_to_ids(REPLY)).cumsum(1)[:, :-1]
    in_reply = (has_begun * batch["attention_mask"][:, 1:]).bool()
    hidden = model.model(ids[:, :-1]).last_hidden_state
    return cross_entropy(model.lm_head(hidden[in_reply]), ids[:, 1:][in_reply])


def grpo(args, shuffled):
    """On-policy GRPO, with one update for each batch and no KL term."""
    model, tokenizer = load(args.work / "warm")
    tasks, curve = rows(args, GROUPS * args.steps, "grpo"), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr, weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimizer, args.steps // 20, args.steps)
    for step in range(args.steps):
        own = tasks[GROUPS * step : GROUPS * (step + 1)]
        prompts = encode_prompts(tokenizer, own)
        replies = sample(model, prompts, tokenizer.eos_token_id)
        texts = tokenizer.batch_decode(replies, skip_special_tokens=True)
        graded = [reward(own[n // GROUP]["task_id"], text) for n, text in enumerate(texts)]
        rewards = torch.tensor([item.value for item in graded]).view(GROUPS, GROUP)
        curve.append(sum(item.passed for item in graded) / len(graded))
        if shuffled:  # the same rewards, handed to the wrong replies of each group
            rewards = rewards.gather(1, torch.rand(GROUPS, GROUP).argsort(1))
        advantages = (rewards - rewards.mean(1, True)) / (rewards.std(1, keepdim=True) + 1e-4)
        log_probs = reply_log_probs(model, prompts, replies, tokenizer.eos_token_id)
        update(model, optimizer, schedule, -(advantages.flatten() * log_probs).mean())
        if step % 25 == 24:
            print(f"step {step + 1}: {sum(curve[-25:]) / 25:.1%} of samples pass", flush=True)
    return model, tokenizer, curve


def encode_prompts(tokenizer, tasks):
    chats = [task["prompt"] for task in tasks]
    texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    return tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")


def read_prompts(model, prompts):
    """Read each prompt once for its whole group. Return the cache, the last token and the mask."""
    ids, mask = prompts["input_ids"], prompts["attention_mask"]
    cache = model.model(ids[:, :-1], mask[:, :-1], use_cache=True).past_key_values
    cache.batch_repeat_interleave(GROUP)
    return cache, ids[:, -1:].repeat_interleave(GROUP, 0), mask.repeat_interleave(GROUP, 0)


@torch.no_grad()
def sample(model, prompts, end):
    cache, token, mask = read_prompts(model, prompts)
    tokens, has_ended = [], torch.zeros_like(token, dtype=torch.bool)
    while len(tokens) < MAX_REPLY_TOKENS and not has_ended.all():
        logits = model(token, mask, cache=cache).logits[:, -1]
        token = torch.multinomial(logits.softmax(-1), 1).masked_fill(has_ended, end)
        tokens.append(token)
        has_ended |= token == end
        mask = pad(mask, (0, 1), value=1)
    return torch.cat(tokens, 1)


def reply_log_probs(model, prompts, replies, end):
    cache, last, mask = read_prompts(model, prompts)
    ids = torch.cat([last, replies[:, :-1]], 1)
    mask = pad(mask, (0, replies.shape[1] - 1), value=1)
    hidden = model.model(ids, mask, cache=cache).last_hidden_state
    in_reply = ids != end
    losses = cross_entropy(model.lm_head(hidden[in_reply]), replies[in_reply], reduction="none")
    return -torch.zeros(replies.shape).masked_scatter(in_reply, losses).sum(1)


def update(model, optimizer, schedule, loss):
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()
    schedule.step()


def load(folder):
    return LlamaForCausalLM.from_pretrained(folder), PreTrainedTokenizerFast.from_pretrained(folder)


@torch.no_grad()
def greedy_replies(model, tokenizer, tasks):
    """Yield lines in the form that `neurarch-bench grade` reads."""
    for start in range(0, len(tasks), 50):
        own = tasks[start : start + 50]
        batch = encode_prompts(tokenizer, own)
        options = {"max_new_tokens": 96, "do_sample": False, "use_cache": True}
        ids = model.generate(**batch, **options)[:, batch["input_ids"].shape[1] :]
        for task, reply in zip(own, tokenizer.batch_decode(ids, skip_special_tokens=True)):
            yield {"taskId": task["task_id"], "reply": reply}


def main():
    args = read_flags()
    torch.set_flush_denormal(True)  # sharp softmaxes make many, and each is slow
    args.out.mkdir(parents=True, exist_ok=True)
    train = {
        "warm": lambda: warm_start(args),
        "grpo": lambda: grpo(args, shuffled=False),
        "shuffled": lambda: grpo(args, shuffled=True),
    }
    tasks = [
        task
        for level in (TRAINED_LEVEL, HELD_OUT_LEVEL)
        for task in rows(args, args.eval_tasks, args.eval_seed, level=level)
    ]
    for arm in args.arms:
        folder = args.work / arm
        if not (folder / "curve.json").exists():
            set_seed(0)
            model, tokenizer, curve = train[arm]()
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            (folder / "curve.json").write_text(json.dumps(curve))
        curve = json.loads((folder / "curve.json").read_text())
        report.save(args.out, arm, greedy_replies(*load(folder), tasks), curve)
    report.main(args.out)


if __name__ == "__main__":
    main()
