"""How a type's mixers and feed-forwards are joined by norms and residual connections."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from ...common import values
from ...common.errors import BenchError, Unsupported
from .config import Config, within_limit
from .feed_forwards import feed_forwards
from .layer_types import FULL, LINEAR, named
from .mixers import attention, mixers, nemotron_mamba, plain_mamba
from .parts import LanguageModelBuilder, Mixture, Part, SingleLayer


def sublayer(
    builder: LanguageModelBuilder,
    name: str,
    part: Part,
    before: str | None = "rmsNorm",
    after: bool = False,
) -> None:
    """Add the part to the residual stream, with a norm of the kind `before`, and one `after`."""
    stream = builder.last
    source = builder.norm(f"{name}_norm", kind=before) if before else stream
    part.add_to(builder, name, source)
    if after:
        builder.norm(f"{name}_post_norm")
    builder.add(f"{name}_add", "add", stream, builder.last)


def layers_of(config: Config) -> list[tuple[Part, Part]]:
    """Return each layer's mixer and feed-forward."""
    return list(zip(mixers(config), feed_forwards(config)))


def pre_norm(builder: LanguageModelBuilder, config: Config) -> None:
    """Add decoderBlocks where those can spell the layers, and the others part by part."""
    first = 0
    for (mixer, mlp), run in groupby(layers_of(config)):
        count = len(list(run))
        if params := _as_decoder_block(mixer, mlp):
            name = f"layers{first}-{first + count - 1}" if count > 1 else f"layer{first}"
            builder.add(name, "decoderBlock", embedDim=builder.width, numLayers=count, **params)
        else:
            for index in range(first, first + count):
                sublayer(builder, f"layer{index}.attention", mixer)
                sublayer(builder, f"layer{index}.mlp", mlp)
        first += count
    builder.norm("norm")


def _as_decoder_block(mixer: Part, mlp: Part) -> dict[str, Any] | None:
    if not isinstance(mixer, SingleLayer) or not isinstance(mlp, SingleLayer):
        return None
    if mixer.kind not in ("groupedQueryAttention", "mla") or mlp.kind == "geglu":
        return None
    if mixer.params.get("bias") != mlp.params.get("bias"):
        return None
    params = mixer.params | mlp.params
    return {key: value for key, value in params.items() if key not in ("causal", "rotary")}


def _normed_after(builder: LanguageModelBuilder, config: Config, before: str | None) -> None:
    for index, (mixer, mlp) in enumerate(layers_of(config)):
        sublayer(builder, f"layer{index}.attention", mixer, before, after=True)
        sublayer(builder, f"layer{index}.mlp", mlp, before, after=True)
    builder.norm("norm")


def post_norm(builder: LanguageModelBuilder, config: Config) -> None:
    """Add layers that have a norm after each part."""
    _normed_after(builder, config, before=None)


def sandwich(builder: LanguageModelBuilder, config: Config) -> None:
    """Add layers that have a norm before and after each part."""
    if config.flag("use_bidirectional_attention"):
        raise Unsupported(f"{config.name} with use_bidirectional_attention is not supported")
    _normed_after(builder, config, before="rmsNorm")


def gpt2(builder: LanguageModelBuilder, config: Config) -> None:
    if config.flag("add_cross_attention"):
        raise Unsupported("gpt2 with add_cross_attention is not supported")
    positions = config.size("n_positions")
    builder.add("positions", "learnedPositionalEmbedding", embedDim=builder.width, maxLen=positions)
    mixer = SingleLayer("multiHeadAttention", {"numHeads": config.size("n_head"), "causal": True})
    mlp = SingleLayer("feedForward", {"ffDim": config.optional("n_inner") or 4 * builder.width})
    for index in range(config.depth("n_layer")):
        sublayer(builder, f"layer{index}.attention", mixer, "layerNorm")
        sublayer(builder, f"layer{index}.mlp", mlp, "layerNorm")
    builder.norm("norm", kind="layerNorm")


def mamba(builder: LanguageModelBuilder, config: Config) -> None:
    for index in range(config.depth()):
        sublayer(builder, f"layer{index}", plain_mamba(config))
    builder.norm("norm")


_LETTERS = {"M": LINEAR, "E": "moe", "*": FULL, "-": "mlp"}


def nemotron(builder: LanguageModelBuilder, config: Config) -> None:
    """Add layers of one part each: a mixer, or else a feed-forward."""
    makers = {
        LINEAR: nemotron_mamba,
        FULL: lambda config: attention(config, FULL),
        "mlp": lambda config: _ungated(config, "intermediate_size"),
        "moe": _latent_experts,
    }
    for index, kind in enumerate(_nemotron_layers(config)):
        sublayer(builder, f"layer{index}", makers[kind](config))
    builder.norm("norm")


def _nemotron_layers(config: Config) -> list[str]:
    listed = config.optional("layer_types", values.list_of(named(*_LETTERS.values())))
    if not listed:
        letters = config.optional("hybrid_override_pattern", values.text)
        if not letters or not set(letters) <= set(_LETTERS):
            raise BenchError(f"hybrid_override_pattern must be made of {' '.join(_LETTERS)}")
        listed = [_LETTERS[letter] for letter in letters]
    within_limit("the pattern", len(listed))
    return list(listed)


def _ungated(config: Config, key: str) -> SingleLayer:
    return SingleLayer("feedForward", {"ffDim": config.size(key), "bias": config.flag("mlp_bias")})


def _latent_experts(config: Config) -> Part:
    routed = {
        "expertDim": config.size("moe_intermediate_size"),
        "numExperts": config.size("n_routed_experts"),
        "topK": config.size("num_experts_per_tok"),
        "gated": False,
    }
    shared = _ungated(config, "moe_shared_expert_intermediate_size")
    latent = config.optional("moe_latent_size")
    return Mixture(routed, shared, latent=latent, latent_bias=config.flag("mlp_bias"))
