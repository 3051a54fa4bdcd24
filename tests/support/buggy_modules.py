"""Modules that run and are wrong, as people write them. `bug=False` gives the mended twin."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn

CASES = {}


class Case(NamedTuple):
    build: object
    flags: str
    rule: str
    component: str


def case(flags, rule, component):
    def register(build):
        CASES[build.__name__] = Case(build, flags, rule, component)
        return build

    return register


def net(forward, **parts):
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(module, name, part)
    return module


def attention(masking, split=None, join=None):
    """Two heads, written by hand. Each argument replaces one step."""

    def forward(self, x, mask=None):
        batch, length, width = x.shape
        q, k, v = (
            split(part) if split else part.view(batch, length, 2, -1).transpose(1, 2)
            for part in self.qkv(x).chunk(3, dim=-1)
        )
        y = masking(q @ k.transpose(-2, -1) / math.sqrt(width // 2), mask) @ v
        return self.proj((y if join else y.transpose(1, 2)).reshape(batch, length, width))

    return net(forward, qkv=nn.Linear(16, 48), proj=nn.Linear(16, 16))


def decoder(attend):
    def forward(self, ids):
        x = self.wte(ids) + self.wpe(torch.arange(ids.shape[1]))
        return self.head(x + self.attn(self.norm(x)))

    parts = {"wte": nn.Embedding(50, 16), "wpe": nn.Embedding(64, 16), "norm": nn.LayerNorm(16)}
    return net(forward, **parts, attn=attend, head=nn.Linear(16, 50))


def later(scores, diagonal=1):
    return torch.ones(scores.shape[-2:], dtype=torch.bool).triu(diagonal)


def causal(scores, mask=None):
    return scores.masked_fill(later(scores), -math.inf).softmax(-1)


@case("2,9 --causal", "future-leak", "attn")
def mask_off_by_one(bug):
    return decoder(attention(lambda s, _: s.masked_fill(later(s, 1 + bug), -math.inf).softmax(-1)))


@case("2,40 --causal", "future-leak", "attn")
def mask_after_softmax(bug):
    return decoder(attention((lambda s, _: s.softmax(-1) * ~later(s)) if bug else causal))


@case("2,9 --causal", "future-leak", "attn")
def mask_fills_with_a_tiny_number(bug):
    fill = -1e-9 if bug else -1e9
    return decoder(attention(lambda s, _: s.masked_fill(later(s), fill).softmax(-1)))


@case("2,9 --causal", "future-leak", "attn")
def softmax_over_queries(bug):
    axis = -2 if bug else -1
    return decoder(attention(lambda s, _: s.masked_fill(later(s), -math.inf).softmax(axis)))


@case("2,9,16 --causal", "future-leak", "attn")
def float_mask_of_ones(bug):
    def forward(self, x):
        mask = torch.ones(9, 9).triu(1)
        return self.attn(x, x, x, attn_mask=mask if bug else mask.bool())[0]

    return net(forward, attn=nn.MultiheadAttention(16, 2, batch_first=True))


@case("2,4,50 --causal=2:2", "future-leak", "conv")
def leak_behind_a_zero_gate(bug):
    def forward(self, x):
        return x + self.gate * self.conv(F.pad(x, (1, 1) if bug else (2, 0)))

    return net(forward, conv=nn.Conv1d(4, 4, 3), gate=nn.Parameter(torch.zeros(1)))


@case("2,4,200 --causal=2:2", "future-leak", "norm")
def batch_norm_over_time(bug):
    norm = nn.BatchNorm1d(4) if bug else nn.Identity()
    return net(lambda self, x: self.norm(self.conv(x)), conv=nn.Conv1d(4, 4, 1), norm=norm)


@case("2,9,4 --causal", "future-leak", "gru")
def bidirectional_forecaster(bug):
    gru = nn.GRU(4, 4, batch_first=True, bidirectional=bug)
    return net(lambda self, x: self.gru(x)[0], gru=gru)


@case("2,4,16 --causal=2:2", "future-leak", "down")
def hourglass_without_a_shift(bug):
    def forward(self, x):
        low = self.down(x if bug else F.pad(x, (1, -1)))
        return x + low.repeat_interleave(2, dim=2)

    return net(forward, down=nn.Conv1d(4, 4, 2, stride=2))


@case("1,7,4", "batch-leak", "lstm")
def lstm_without_batch_first(bug):
    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])

    return net(forward, lstm=nn.LSTM(4, 8, batch_first=not bug), head=nn.Linear(8, 2))


@case("4,6", "batch-leak", "act")
def softmax_over_the_batch(bug):
    return net(lambda self, x: self.act(self.fc(x)), fc=nn.Linear(6, 3), act=nn.Softmax(1 - bug))


@case("4,6", "batch-leak", "add")
def column_plus_row(bug):
    def forward(self, x):
        deep = self.deep(x)
        return self.wide(x).squeeze(1) + (deep if bug else deep.squeeze(1))

    return net(forward, wide=nn.Linear(6, 1), deep=nn.Linear(6, 1))


@case("4,6", "batch-leak", "mean")
def dueling_mean_over_all(bug):
    def forward(self, x):
        advantage = self.advantage(x)
        return self.value(x) + advantage - (advantage.mean() if bug else advantage.mean(1, True))

    return net(forward, value=nn.Linear(6, 1), advantage=nn.Linear(6, 3))


@case("4,9,16 --input=mask=4,9:bool", "batch-leak", "attn")
def mask_repeated_in_the_wrong_order(bug):
    def masking(scores, mask):
        flat = mask.repeat(2, 1) if bug else mask.repeat_interleave(2, dim=0)
        return scores.masked_fill(~flat.view(-1, 2, 1, 9), -1e9).softmax(-1)

    return net(lambda self, x, mask: self.attn(x, mask), attn=attention(masking))


@case("3,5,4", "batch-leak", "view")
def final_states_viewed_as_rows(bug):
    def forward(self, x):
        states = self.gru(x)[1]
        return self.head((states if bug else states.transpose(0, 1).contiguous()).view(len(x), -1))

    gru = nn.GRU(4, 8, batch_first=True, bidirectional=True)
    return net(forward, gru=gru, head=nn.Linear(16, 2))


@case("2,9,16 --input=mask=2,9:bool", "unused-input", "mask")
def masked_fill_is_not_kept(bug):
    def masking(scores, mask):
        masked = scores.masked_fill(~mask[:, None, None], -1e9)
        return (scores if bug else masked).softmax(-1)

    return attention(masking)


@case("2,3,8,8 --input=2:int", "unused-input", "step")
def timestep_is_cancelled_by_a_norm(bug):
    def forward(self, x, step):
        h = self.conv(x) + self.time(step)[:, :, None, None]
        return self.norm(h)

    norm = nn.InstanceNorm2d(4) if bug else nn.GroupNorm(1, 4)
    return net(forward, conv=nn.Conv2d(3, 4, 3), time=nn.Embedding(100, 4), norm=norm)


@case("4,6", "constant-output", "relu")
def relu_after_log_softmax(bug):
    def forward(self, x):
        scores = self.fc(x).log_softmax(1)
        return scores.relu() if bug else scores

    return net(forward, fc=nn.Linear(6, 3))


@case("4,5,6", "constant-output", "mean")
def mean_of_a_softmax(bug):
    return net(lambda self, x: self.fc(x).softmax(2).mean(1 + bug), fc=nn.Linear(6, 3))


@case("4,6", "dead-parameters", "second")
def one_layer_called_twice(bug):
    def forward(self, x):
        return (self.first if bug else self.second)(self.first(x).relu())

    return net(forward, first=nn.Linear(6, 6), second=nn.Linear(6, 6))


@case("4,6", "dead-parameters", "encoder")
def quantiser_without_straight_through(bug):
    def forward(self, x):
        z = self.encoder(x)
        return self.decoder(z.round() if bug else z + (z.round() - z).detach())

    encoder = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 8), nn.LayerNorm(8))
    return net(forward, encoder=encoder, decoder=nn.Linear(8, 6))


@case("4,5,6 --input=4,6", "dead-parameters", "query")
def additive_attention_without_tanh(bug):
    def forward(self, states, h):
        energy = self.key(states) + self.query(h)[:, None]
        weights = self.score(energy if bug else energy.tanh()).softmax(1)
        return (weights * states).sum(1) + h

    return net(forward, key=nn.Linear(6, 8), query=nn.Linear(6, 8), score=nn.Linear(8, 1))


@case("8,6", "dead-parameters", "router")
def router_used_only_to_pick(bug):
    def forward(self, x):
        share, chosen = self.router(x).softmax(1).max(1)
        y = torch.zeros_like(x)
        for number in chosen.unique().tolist():
            y[chosen == number] = self.experts[number](x[chosen == number])
        return y if bug else y * share[:, None]

    experts = nn.ModuleList(nn.Linear(6, 6) for _ in range(64))
    return net(forward, router=nn.Linear(6, 64), experts=experts)


@case("4,5,6", "dead-parameters", "places")
def positions_are_not_added(bug):
    def forward(self, x):
        placed = x + self.places
        return self.fc(x if bug else placed)

    return net(forward, places=nn.Parameter(torch.zeros(5, 6)), fc=nn.Linear(6, 2))


@case("4,6", "unregistered-parameters", "heads")
def heads_in_a_dict(bug):
    heads = (dict if bug else nn.ModuleDict)({name: nn.Linear(6, 2) for name in "ab"})
    return net(lambda self, x: {k: head(x) for k, head in self.heads.items()}, heads=heads)


@case("4,6", "unregistered-parameters", "scale")
def arithmetic_on_a_parameter(bug):
    scale = nn.Parameter(torch.ones(6)) * 0.1 if bug else nn.Parameter(torch.ones(6) * 0.1)
    return net(lambda self, x: self.fc(x * self.scale), scale=scale, fc=nn.Linear(6, 2))


@case("4,6", "unregistered-parameters", "block")
def layer_made_in_forward(bug):
    block = net(lambda self, x: nn.Linear(6, 2)(x)) if bug else nn.Linear(6, 2)
    return net(lambda self, x: self.block(self.fc(x)), fc=nn.Linear(6, 6), block=block)


@case("4,6", "unregistered-parameters", "head")
def layer_made_on_first_call(bug):
    def forward(self, x):
        if self.head is None:
            self.head = nn.Linear(x.shape[1], 2)
        return self.head(self.fc(x))

    return net(forward, fc=nn.Linear(6, 6), head=None if bug else nn.LazyLinear(2))


@case("2,9", "scrambled-axes", "attn")
def heads_split_by_a_view(bug):
    return decoder(attention(causal, split=(lambda x: x.reshape(2, 2, 9, 8)) if bug else None))


@case("2,9", "scrambled-axes", "attn")
def heads_joined_without_a_transpose(bug):
    return decoder(attention(causal, join=bug))


@case("2,8,8,3", "scrambled-axes", "reshape")
def channels_last_by_reshape(bug):
    def forward(self, x):
        return self.conv(x.reshape(-1, 3, 8, 8) if bug else x.permute(0, 3, 1, 2))

    return net(forward, conv=nn.Conv2d(3, 4, 3))
