"""The mixers of recent decoders, as transformers has them, with weights in the export's order."""

import torch
import torch.nn.functional as F
from torch import nn
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from support.reference_layers import (
    HEADS,
    HIDDEN,
    WIDTH,
    Formula,
    attention_mask,
    evens_first,
    mlp,
    small_model,
    weights_of,
)

_PLAIN_ROPE = {"rope_type": "default", "rope_theta": 10000.0, "partial_rotary_factor": 1.0}
_EPSILON = torch.finfo(torch.float32).eps
_QWEN = {"rope_parameters": _PLAIN_ROPE, "partial_rotary_factor": 1.0, "rms_norm_eps": _EPSILON}
_DELTA_SIZES = {
    "linear_num_value_heads": HEADS,
    "linear_value_head_dim": 8,
    "linear_key_head_dim": 6,
    "linear_num_key_heads": 2,
    "linear_conv_kernel_dim": 3,
}


def _with_order(formula, order):
    formula.export_weights = lambda self: order(*self.parts)
    return formula


def mamba(**options):
    sizes = {"num_heads": HEADS, "head_dim": 8, "state_size": 6, "n_groups": 1, "chunk_size": 4}
    mixer = small_model("mamba2", **sizes | options).layers[0].mixer

    def order(block):
        own = [block.dt_bias, block.A_log, block.D, block.norm.weight]
        return own + weights_of(nn.ModuleList([block.conv1d, block.in_proj, block.out_proj]))

    return _with_order(Formula(lambda block, x: block(x), mixer), order)


def state_space_block(feed_forward, layers=1, **options):
    def forward(*parts_and_x):
        *parts, x = parts_and_x
        for norm, part in zip(parts[::2], parts[1::2]):
            x = x + part(norm(x))
        return x

    def one():
        return nn.RMSNorm(WIDTH), mamba(**options), nn.RMSNorm(WIDTH), mlp(feed_forward)

    return Formula(forward, *(part for _ in range(layers) for part in one()))


def gated_delta_net():
    model = small_model("qwen3_5_text", **_DELTA_SIZES, layer_types=["linear_attention"])
    return Formula(lambda block, x: block(x), model.layers[0].linear_attn)


def _attending(model, mask, order):
    """The attention of the model's first layer, under a mask that is made from the length."""

    def forward(attend, rope, x):
        positions = torch.arange(x.shape[1]).expand(len(x), -1)
        if "Qwen" in type(rope).__name__:  # its images have three axes of positions
            positions = positions.expand(3, -1, -1)
        angles = rope(x, positions)
        return attend(x, position_embeddings=angles, attention_mask=mask(x))[0]

    formula = Formula(forward, model.layers[0].self_attn, model.rotary_emb)
    return _with_order(formula, lambda attend, rope: order(attend))


def _causal(window=None):
    return lambda x: attention_mask(x.shape[1], True, window).expand(len(x), 1, -1, -1)


def _no_padding(x):
    """A sparse layer makes its own causal mask, from a running count of the real tokens."""
    return torch.arange(x.shape[1] + 1).expand(len(x), -1)


def _projections(attend):
    return weights_of(nn.ModuleList([attend.q_proj, attend.k_proj, attend.v_proj, attend.o_proj]))


def with_sinks(window):
    model = small_model("gpt_oss", rope_parameters=_PLAIN_ROPE, num_local_experts=4)
    return _attending(model, _causal(window), lambda a: [a.sinks[:, None, None], *_projections(a)])


def normed_over_all_heads():
    def order(attend):
        norms = (norm.weight.view(-1, WIDTH // HEADS) for norm in (attend.q_norm, attend.k_norm))
        return [*_projections(attend), *norms]

    return _attending(small_model("olmo2"), _causal(), order)


def chunked(size):
    def mask(x):
        chunk = torch.arange(x.shape[1]) // size
        return _causal()(x).masked_fill(chunk[:, None] != chunk, -torch.inf)

    return _attending(small_model("llama"), mask, _projections)


def _gated_weights(attend):
    """Qwen packs each head's gate after its query, and stores a norm's weight less 1."""

    def half(which):
        packed = attend.q_proj.parameters()
        return [w.unflatten(0, (HEADS, 2, -1))[:, which].flatten(0, 1) for w in packed]

    rest = weights_of(nn.ModuleList([attend.k_proj, attend.v_proj, attend.o_proj]))
    return [*half(0), *half(1), *rest, attend.q_norm.weight + 1, attend.k_norm.weight + 1]


def gated():
    model = small_model("qwen3_5_text", **_QWEN, layer_types=["full_attention"])
    return _attending(model, _causal(), _gated_weights)


def block_sparse():
    index = {"indexer_n_heads": 24, "indexer_head_dim": 4, "indexer_budget": 2}
    keys = {"layer_types": ["indexed_attention"], "indexer_compress_ratio": 2, **index}
    model = small_model("qwen4_text", **_QWEN, **keys, attention_bias=True)

    def order(attend):
        index = attend.indexer
        norms = [index.q_layernorm.weight + 1, index.k_layernorm.weight + 1]
        return [*_gated_weights(attend), *index.index_qk_proj.weight.tensor_split([-4]), *norms]

    return _attending(model, _no_padding, order)


def sparse_latent():
    latent = {"kv_lora_rank": 10, "q_lora_rank": 12, "qk_rope_head_dim": 6, "head_dim": 6}
    heads = {"num_key_value_heads": HEADS, "qk_nope_head_dim": 8, "v_head_dim": 5}
    index = {"index_n_heads": 24, "index_head_dim": 8, "index_topk": 3}
    model = small_model("deepseek_v32", **latent, **heads, **index)

    def order(attend):
        *query_latent, query, kv_down, kv_norm, kv_up, out = list(attend.parameters())[:7]
        query = torch.cat([evens_first(head, 6) for head in query.chunk(HEADS)])
        own = [*query_latent, query, evens_first(kv_down, 6), kv_norm, kv_up, out]
        return own + weights_of(attend.indexer)

    return _attending(model, _no_padding, order)


def over_given_keys(head_dim, window):
    def forward(to_query, norm, out, rope, x, keys, values):
        q, k, v = (t.unflatten(-1, (-1, head_dim)) for t in (to_query(x), keys, values))
        angles = rope(x, torch.arange(x.shape[1])[None])
        q, k = apply_rotary_pos_emb(norm(q).transpose(1, 2), k.transpose(1, 2), *angles)
        mask = attention_mask(x.shape[1], True, window)
        mixed = F.scaled_dot_product_attention(q, k, v.transpose(1, 2), mask, enable_gqa=True)
        return out(mixed.transpose(1, 2).flatten(2))

    inner, rope = HEADS * head_dim, small_model("llama", head_dim=head_dim).rotary_emb
    parts = nn.Linear(WIDTH, inner), nn.RMSNorm(head_dim), nn.Linear(inner, WIDTH)
    return Formula(forward, *parts, rope)


def routed(make_expert, scaled=False):
    """Four experts, of which each token takes the best two."""

    def forward(scales, experts, x, scores):
        share = scores.softmax(-1)
        share = share * (share >= share.sort(-1).values[..., -2:-1])
        share = share * scales[0] if scaled else share
        return sum(share[..., [number]] * expert(x) for number, expert in enumerate(experts))

    scales = nn.ParameterList([torch.ones(4)] if scaled else [])
    return Formula(forward, scales, nn.ModuleList(make_expert() for _ in range(4)))


def ungated_expert():
    return nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, WIDTH))
