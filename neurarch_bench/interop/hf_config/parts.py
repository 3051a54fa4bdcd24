"""The graph under construction, and the mixers and feed-forwards that a stack puts in it."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...graph import Builder

IDS, EMBEDDING = "input_ids", "embed_tokens"


class LanguageModelBuilder(Builder):
    """This builds a language model's graph, which begins with the ids and their embedding."""

    def __init__(self, tokens: int, width: int, vocabulary: int) -> None:
        super().__init__()
        self.tokens, self.width = tokens, width
        self.source(IDS, "input", shape=[1, tokens], dtype="int")
        self.embedding(EMBEDDING, vocabulary, width)

    def embedding(self, name: str, rows: int, width: int) -> str:
        return self.add(name, "embedding", IDS, numEmbeddings=rows, embeddingDim=width)

    def linear(self, name: str, source: str, takes: int, gives: int, **options: Any) -> str:
        sizes = {"inFeatures": takes, "outFeatures": gives, "bias": False}
        return self.add(name, "linear", source, **sizes | options)

    def norm(self, name: str, source: str = "", width: int = 0, kind: str = "rmsNorm") -> str:
        return self.add(name, kind, source or self.last, normalizedShape=width or self.width)

    def features(self, name: str, source: str, *sizes: int) -> str:
        """Reshape each token's features."""
        return self.add(name, "reshape", source, shape=[1, self.tokens, *sizes])


class SingleLayer(NamedTuple):
    """This part is exactly one of our layers."""

    kind: str
    params: dict[str, Any]

    def add_to(self, builder: LanguageModelBuilder, name: str, source: str) -> str:
        return builder.add(name, self.kind, source, embedDim=builder.width, **self.params)


class Mixture(NamedTuple):
    """This part is a mixture of experts that `mixtureOfExperts` cannot express."""

    routed: dict[str, Any]  # the parameters of routedExperts
    shared: SingleLayer | None = None
    shared_gate: bool = False
    latent: int | None = None  # the narrower width in which the routed experts work
    latent_bias: bool = False

    def add_to(self, builder: LanguageModelBuilder, name: str, source: str) -> str:
        experts = self.routed["numExperts"]
        bias = self.routed.get("bias", False)
        scores = builder.linear(f"{name}_router", source, builder.width, experts, bias=bias)
        tokens = source
        inner = self.latent or builder.width
        if self.latent:
            tokens = builder.linear(
                f"{name}_down", source, builder.width, inner, bias=self.latent_bias
            )
        mixed = builder.add(name, "routedExperts", tokens, scores, embedDim=inner, **self.routed)
        if self.latent:
            mixed = builder.linear(f"{name}_up", mixed, inner, builder.width, bias=self.latent_bias)
        if not self.shared:
            return mixed
        shared = self.shared.add_to(builder, f"{name}_shared", source)
        if self.shared_gate:
            builder.linear(f"{name}_shared_gate", source, builder.width, 1)
            gate = builder.add(f"{name}_shared_sigmoid", "sigmoid")
            shared = builder.add(f"{name}_shared_gated", "multiply", shared, gate)
        return builder.add(f"{name}_sum", "add", mixed, shared)


Part = SingleLayer | Mixture


def switched_on(**options: Any) -> dict[str, Any]:
    """Return only the options whose values are true."""
    return {key: value for key, value in options.items() if value}
