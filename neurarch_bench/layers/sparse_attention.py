"""Causal attention over the few tokens that a small index picks."""

from __future__ import annotations

from collections.abc import Sequence

from ..common import values
from ..common.record import field
from .attention import VISIBLE
from .base import Attention, Index, Shape, construct, register
from .compact_attention import LATENT, ROTATE, Mla
from .decoder_attention import DECODER, Gated

_PICK = '''
def pick(scores, allowed, count):
    """0 at each row's best allowed scores, and elsewhere -inf. The gradient goes to the scores."""
    ranked = scores.masked_fill(~allowed, -torch.inf)
    best = torch.topk(ranked, min(count, scores.shape[-1])).indices
    picked = torch.zeros_like(scores, dtype=torch.bool).scatter(-1, best, True) & allowed
    return (scores - scores.detach()).masked_fill(~picked, -torch.inf)
'''

_BLOCK_SPARSE = '''
class SparseAttention(DecoderAttention):
    """Attention over the best blocks of tokens and the unfinished one, as in Qwen4."""

    def __init__(self, dim, heads, kv_heads, head_dim, index_heads, index_dim, block, top_k, **own):
        super().__init__(dim, heads, kv_heads, head_dim, **own)
        self.index_q = nn.Linear(dim, index_heads * index_dim, bias=False)
        self.index_k = nn.Linear(dim, index_dim, bias=False)
        self.index_q_norm, self.index_k_norm = nn.RMSNorm(index_dim), nn.RMSNorm(index_dim)
        self.index_dim, self.block, self.blocks = index_dim, block, -(-top_k // block)

    def mask(self, x):
        length, block = x.shape[1], self.block
        q = self.index_q_norm(self.index_q(x).unflatten(-1, (-1, self.index_dim))).transpose(1, 2)
        k = F.pad(self.index_k(x), (0, 0, 0, -length % block)).unflatten(1, (-1, block)).mean(2)
        k = rotate(self.index_k_norm(k).repeat_interleave(block, 1))[:, None, ::block]
        scores = (rotate(q) @ k.mT).relu().sum(1, keepdim=True)
        position = torch.arange(length, device=x.device)
        finished = (position[:, None] + 1) // block
        picked = pick(scores, position[::block] // block < finished, self.blocks)
        picked = picked.repeat_interleave(block, -1)[..., :length]
        return picked.masked_fill(position // block >= finished, 0) + super().mask(x)
'''

_SPARSE_LATENT = '''
class SparseLatentAttention(LatentAttention):
    """Latent attention over the best tokens, as in DeepSeek-V3.2."""

    def __init__(
        self, dim, heads, kv_latent, rope_dim, head_dim, v_head_dim, q_latent, index_heads,
        index_dim, top_k, **own,
    ):
        super().__init__(dim, heads, kv_latent, rope_dim, head_dim, v_head_dim, q_latent, **own)
        self.index_q = nn.Linear(q_latent, index_heads * index_dim, bias=False)
        self.index_k = nn.Linear(dim, index_dim, bias=False)
        self.index_norm = nn.LayerNorm(index_dim, eps=1e-6)
        self.index_weights = nn.Linear(dim, index_heads, bias=False)
        self.index_dim, self.rope_dim, self.top_k = index_dim, rope_dim, top_k

    def mask(self, x):
        q = self.index_q(self.q[:2](x)).unflatten(-1, (-1, self.index_dim)).transpose(1, 2)
        k = self.index_norm(self.index_k(x))[:, None]
        q, k = (
            torch.cat([rotate(each[..., : self.rope_dim]), each[..., self.rope_dim :]], dim=-1)
            for each in (q, k)
        )
        scores = ((q @ k.mT).relu() * self.index_weights(x).mT[..., None]).sum(1, keepdim=True)
        allowed = super().mask(x)
        if allowed is None:
            allowed = torch.ones_like(scores, dtype=torch.bool)
        return pick(scores, allowed, self.top_k)
'''


@register
class SparseAttention(Gated):
    """This decoder attention reads only the blocks of tokens that its index scores best."""

    type_name = "sparseAttention"
    doc = (
        "decoderAttention over topK earlier tokens, in whole blocks of blockSize, and those of the "
        "unfinished block. An index scores the blocks: linears to indexHeads queries and one key "
        "of indexHeadDim, each with an RMSNorm. It caches one key for each block"
    )
    helpers = (VISIBLE, ROTATE, DECODER, _PICK, _BLOCK_SPARSE)

    top_k: int = field(values.size)
    index_heads: int = field(values.size)
    index_head_dim: int = field(values.size)
    block_size: int = field(values.size, 1)

    def attention(self) -> Attention:
        facts = self._grouped(True, None)
        keys = -(-self.index_head_dim // self.block_size)  # a token's share of its block's key
        index = Index(self.top_k, keys, 2 * self.index_heads * keys)
        return facts._replace(kv_values=facts.kv_values + keys, indexer=index)

    def matmul_params(self) -> int:
        index = self.embed_dim * (self.index_heads + 1) * self.index_head_dim
        return super().matmul_params() + index

    def params(self) -> int:
        return super().params() + 2 * self.index_head_dim

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        length = output[1]
        blocks = -(-length // self.block_size)
        pairs = length * blocks
        return super().flops(inputs, output) + 2 * self.index_heads * self.index_head_dim * pairs

    def module(self, x: Shape) -> str:
        index = self.index_heads, self.index_head_dim, self.block_size, self.top_k
        return construct("SparseAttention", *self._sizes(), *index, **self._options())


@register
class SparseMla(Mla):
    """This latent attention reads only the tokens that its index scores best."""

    type_name = "sparseMla"
    doc = (
        "mla over the topK tokens that an index scores best. The index has linears from qLatentDim "
        "to indexHeads queries of indexHeadDim, and from embedDim to one key, with a LayerNorm, "
        "and to a weight for each head. It caches its key"
    )
    helpers = (VISIBLE, ROTATE, LATENT, _PICK, _SPARSE_LATENT)
    offered = False

    q_latent_dim: int = field(values.size)
    top_k: int = field(values.size)
    index_heads: int = field(values.size)
    index_head_dim: int = field(values.size)

    def attention(self) -> Attention:
        facts = super().attention()
        keys = self.index_head_dim
        index = Index(self.top_k, keys, 2 * self.index_heads * keys)
        return facts._replace(kv_values=facts.kv_values + keys, indexer=index)

    def matmul_params(self) -> int:
        queries = self.q_latent_dim * self.index_heads * self.index_head_dim
        key_and_weights = self.embed_dim * (self.index_head_dim + self.index_heads)
        return super().matmul_params() + queries + key_and_weights

    def params(self) -> int:
        return super().params() + 2 * self.index_head_dim

    def flops(self, inputs: Sequence[Shape], output: Shape) -> int:
        length = output[1]
        scores = self.index_heads * self.index_head_dim * length
        latent_again = self.embed_dim * self.q_latent_dim
        return super().flops(inputs, output) + 2 * length * (scores + latent_again)

    def module(self, x: Shape) -> str:
        return construct(
            "SparseLatentAttention",
            self.embed_dim,
            self.num_heads,
            self.kv_latent_dim,
            self.rope_head_dim,
            self.head_dim,
            self.v_head_dim,
            self.q_latent_dim,
            self.index_heads,
            self.index_head_dim,
            self.top_k,
            causal=(self.causal, False),
            window=(self.window_size, None),
        )
