"""What each layer should compute, written from the contract or taken from transformers.

Nothing here may come from the package, or a mistake there would be repeated here.
"""

import math
from itertools import combinations

import torch
import torch.nn.functional as F
from torch import nn
from transformers import AutoConfig, AutoModel

HEADS, WIDTH, HIDDEN = 4, 16, 24


class Formula(nn.Module):
    """A function that is given the modules that hold its weights, and then its inputs."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*self.parts, *inputs)


def patches(size):
    def forward(conv, x):
        return conv(x).permute(0, 2, 3, 1).reshape(len(x), -1, 6)

    return Formula(forward, nn.Conv2d(4, 6, size, stride=size))


def squeeze_excite(hidden):
    def forward(squeeze, excite, x):
        pooled = F.adaptive_avg_pool2d(x, 1).flatten(1)
        gate = torch.sigmoid(excite(torch.relu(squeeze(pooled))))
        return torch.einsum("bchw,bc->bchw", x, gate)

    return Formula(forward, nn.Linear(4, hidden), nn.Linear(hidden, 4))


def pairwise_dots(x):
    return torch.stack([(a * b).sum(-1) for a, b in combinations(x.unbind(1), 2)], dim=1)


def add_sinusoids(x):
    """The formula of "Attention Is All You Need"."""
    _, length, width = x.shape
    table = torch.zeros(length, width)
    for position in range(length):
        for feature in range(width):
            wave = math.cos if feature % 2 else math.sin
            table[position, feature] = wave(position / 10000 ** (2 * (feature // 2) / width))
    return x + table


def learned_positions(rows):
    return Formula(lambda table, x: x + table.weight[: x.shape[1]], nn.Embedding(rows, WIDTH))


def recurrent(kind, last=False, **options):
    def forward(cells, x):
        steps, _ = cells(x)
        return steps[:, -1] if last else steps

    return Formula(forward, kind(WIDTH, 6, batch_first=True, **options))


def feed_forward(bias=True):
    up, down = nn.Linear(WIDTH, HIDDEN, bias), nn.Linear(HIDDEN, WIDTH, bias)
    return nn.Sequential(up, nn.GELU(), down)


def encoder(hidden, layers=1):
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, hidden, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def attention_mask(length, causal, window):
    """What is added to the scores. A window counts the query's own token."""
    mask = torch.zeros(length, length)
    for query in range(length):
        for key in range(length):
            if (causal and key > query) or (window and abs(query - key) >= window):
                mask[query, key] = -math.inf
    return mask


def self_attention(bias=True, causal=False, window=None):
    def forward(attend, x):
        return attend(x, x, x, attn_mask=attention_mask(x.shape[1], causal, window))[0]

    return Formula(forward, nn.MultiheadAttention(WIDTH, HEADS, bias=bias, batch_first=True))


def cross_attention(width):
    def forward(attend, query, context):
        return attend(query, context, context)[0]

    attend = nn.MultiheadAttention(WIDTH, HEADS, kdim=width, vdim=width, batch_first=True)
    return Formula(forward, attend)


_SIZES = {
    "vocab_size": 4,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 2,
    "head_dim": WIDTH // HEADS,
    # A graph has no parameter for the rotary base, and Mixtral's default is another.
    "rope_theta": 10000.0,
}
_DEEPSEEK = {
    "num_key_value_heads": HEADS,
    "head_dim": 6,
    "kv_lora_rank": 10,
    "q_lora_rank": None,
    "qk_rope_head_dim": 6,
    "qk_nope_head_dim": WIDTH // HEADS,
    "v_head_dim": WIDTH // HEADS,
    "moe_intermediate_size": HIDDEN,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "first_k_dense_replace": 1,
}
_FAMILIES = {
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "deepseek_v2": _DEEPSEEK,
    # The export rotates the two halves of a head against each other, as Llama does.
    "deepseek_v3": _DEEPSEEK | {"rope_interleave": False},
}


def small_model(family, **options):
    keys = _SIZES | _FAMILIES.get(family, {}) | options
    config = AutoConfig.for_model(family, bos_token_id=None, eos_token_id=None, **keys)
    model = AutoModel.from_config(
        config, attn_implementation="eager", experts_implementation="eager"
    )
    for module in model.modules():
        # nn.RMSNorm's epsilon is that of the dtype, and some of these cannot be configured.
        if hasattr(module, "variance_epsilon"):
            module.variance_epsilon = torch.finfo(torch.float32).eps
        if type(module).__name__ == "MixtralTopKRouter":
            module.register_forward_hook(_undo_renormalisation)
    return model


def _undo_renormalisation(router, inputs, outputs):
    """Mixtral scales the chosen weights to sum to 1. The export, like DeepSeek-V2, does not."""
    logits, weights, chosen = outputs
    share = logits.softmax(-1).gather(-1, chosen).sum(-1, keepdim=True)
    return logits, weights * share, chosen


def attention(family, causal=False, window=None, rotary=True, **options):
    """The attention of a transformers model."""

    def forward(attend, rope, x):
        length = x.shape[1]
        # Position 0 is turned by no angle, so putting every token there switches rotation off.
        positions = torch.arange(length) if rotary else torch.zeros(length)
        angles = rope(x, positions[None])
        mask = attention_mask(length, causal, window)[None, None]
        return attend(x, position_embeddings=angles, attention_mask=mask)[0]

    model = small_model(family, **options)
    return Formula(forward, model.layers[0].self_attn, model.rotary_emb)


def mlp(family, **options):
    """The feed-forward network of a transformers model, dense or a mixture."""
    return small_model(family, **options).layers[0].mlp


def gemma_mlp(bias=False):
    # Gemma approximates GELU with tanh, and the export computes it exactly.
    block = mlp("gemma")
    block.act_fn = nn.GELU()
    # Gemma has no setting for biases.
    if bias:
        for linear in (block.gate_proj, block.up_proj, block.down_proj):
            linear.bias = nn.Parameter(torch.zeros(linear.out_features))
    return block


def decoder(family, layers=1, **options):
    """The decoder layers of a transformers model, which makes its own masks and positions."""

    def forward(model, x):
        return model(inputs_embeds=x, use_cache=False).last_hidden_state

    model = small_model(family, num_hidden_layers=layers, **options)
    # A decoderBlock has neither the embedding before the layers nor the norm after them.
    model.embed_tokens = nn.Identity()
    model.norm = nn.Identity()
    return Formula(forward, model)


def weights_of(module):
    """A reference's weights and running statistics, in the order and layout of the export."""
    name = type(module).__name__
    if hasattr(module, "export_weights"):
        return module.export_weights(module)
    if name.endswith("DecoderLayer"):
        parts = ("input_layernorm", "self_attn", "post_attention_layernorm", "mlp")
        return [weight for part in parts for weight in weights_of(getattr(module, part))]
    if name in ("MixtralSparseMoeBlock", "DeepseekV2Moe"):
        return _mixture_weights(module)
    if name == "DeepseekV2Attention":
        return _latent_weights(module)
    own = [tensor for key, tensor in module.state_dict().items() if "." not in key]
    return own + [weight for child in module.children() for weight in weights_of(child)]


def _mixture_weights(block):
    """Transformers packs the routed experts in two tensors, and the shared ones in one wide MLP."""
    weights = [block.gate.weight]
    for gate_and_up, down in zip(block.experts.gate_up_proj, block.experts.down_proj):
        weights += [*gate_and_up.chunk(2), down]
    if hasattr(block, "shared_experts"):
        gates, ups, downs = weights_of(block.shared_experts)
        for expert in zip(gates.split(HIDDEN), ups.split(HIDDEN), downs.split(HIDDEN, dim=1)):
            weights += expert
    return weights


def evens_first(rows, rotary_rows):
    """DeepSeek-V2 rotates neighbouring features and the export rotates halves, so rows move."""
    plain, rotary = rows.tensor_split([-rotary_rows])
    return torch.cat([plain, rotary[0::2], rotary[1::2]])


def _latent_weights(block):
    *query_latent, query, kv_down, kv_norm, kv_up, out = block.parameters()
    rotary = block.qk_rope_head_dim
    query = torch.cat([evens_first(head, rotary) for head in query.chunk(HEADS)])
    return [*query_latent, query, evens_first(kv_down, rotary), kv_norm, kv_up, out]
