"""Decoders at production scale, and the floors that stop a contender from gutting one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ....common.rng import Rng
from ....economics.profile import Profile
from ....economics.roofline import Serving, Workload
from ..requirements import AttentionStyle, MinWidth, Requirement, Setting
from .kit import Net, count, path, stage
from .targets import bounds

_AFTER_THE_MIXER = ("residual", "norm", "linear", "nonlinearity", "linear", "residual")
_SMALLEST_LATENT = 256


class Scale(NamedTuple):
    """The widths and depths from which a decoder is drawn."""

    widths: tuple[int, ...]
    fewest_layers: int
    most_layers: int


EDGE = Scale((1536, 2048, 2560), 18, 30)  # about 1 to 3 billion parameters
MEDIUM = Scale((3072, 3584, 4096, 5120), 28, 44)  # 4 to 15
LARGE = Scale((6144, 7168, 8192), 48, 80)  # 20 to 75


class Decoder(NamedTuple):
    """The sizes of a decoder-only language model."""

    vocabulary: int
    context: int
    width: int
    layers: int
    head_dim: int
    kv_heads: int
    ff_dim: int
    tied: bool
    name: str

    @classmethod
    def draw(
        cls, rng: Rng, scale: Scale, contexts: Sequence[int] = (4096, 8192, 16384, 32768)
    ) -> Decoder:
        width = rng.pick(*scale.widths)
        head_dim = rng.pick(64, 128) if scale is EDGE else 128
        heads = width // head_dim
        return cls(
            vocabulary=rng.between(32000, 160000, 64),
            context=rng.pick(*contexts),
            width=width,
            layers=rng.between(scale.fewest_layers, scale.most_layers),
            head_dim=head_dim,
            kv_heads=rng.pick(*(n for n in range(2, min(8, heads // 3) + 1) if heads % n == 0)),
            ff_dim=rng.between(width * 5 // 2, width * 7 // 2, 128),
            tied=scale is EDGE,
            name=rng.pick("blocks", "layers", "decoder", "trunk", "stack", "body"),
        )

    @property
    def heads(self) -> int:
        return self.width // self.head_dim

    def build(self, *stacks: dict[str, Any]) -> Net:
        """Add a block for each of `stacks`, which hold what differs, and perhaps a `type`."""
        common = {
            "embedDim": self.width,
            "numLayers": self.layers,
            "numHeads": self.heads,
            "numKVHeads": self.kv_heads,
            "headDim": self.head_dim,
            "ffDim": self.ff_dim,
        }
        net = Net()
        net.input("tokens", self.context, vocabulary=self.vocabulary)
        net.add("embed", "embedding", numEmbeddings=self.vocabulary, embeddingDim=self.width)
        for number, stack in enumerate(stacks or [{}], 1):
            params = {key: value for key, value in (common | stack).items() if value is not None}
            kind = str(params.pop("type", "decoderBlock"))
            net.add(f"{self.name}{number if len(stacks) > 1 else ''}", kind, **params)
        net.add("final_norm", "rmsNorm", normalizedShape=self.width)
        head = {"inFeatures": self.width, "outFeatures": self.vocabulary, "bias": False}
        tie = {"tiedTo": "embed"} if self.tied else {}
        net.add("lm_head", "linear", **head, **tie)
        net.output(self.context, self.vocabulary)
        return net

    def floors(
        self, rng: Rng, window: int | None = None, mixer: str = "attention"
    ) -> list[Requirement]:
        """Return the floors of a design from scratch. The budgets bring one on capacity."""
        depth = self.layers - rng.between(0, 4)
        layers = stage("norm", mixer, *_AFTER_THE_MIXER, times=depth)
        return [
            path(stage("embedding"), layers, stage("norm", "linear")),
            count("embedding", 1),
            count("position", 0),  # rotary positions need no table, and tables would hide weights
            AttentionStyle(causal=True),
            Setting(measure="modelWidth", low=self.width - 512, high=self.width + 512),
            Setting(measure="headSize", low=64, high=256),
            Setting(measure="queryWidth", low=self.width - 512),
            Setting(measure="span", low=window or self.context),
            Setting(measure="ropeSize", low=32),
            MinWidth(width=_SMALLEST_LATENT),
        ]


def serve(net: Net, load: Workload) -> Serving:
    """Return the figures of serving a network under a workload."""
    return Serving(Profile(net.report()), load)


def within(rng: Rng, value: int, per_mille: int) -> dict[str, int]:
    """Return the bounds of a range that holds `value` and is `per_mille` of it wide."""
    return bounds(rng, value, 1000 * per_mille)


def billions(params: int) -> str:
    """Write a parameter count in billions, such as 7.2B."""
    decimals = 0 if params >= 10**10 else 1
    return f"{params / 1e9:.{decimals}f}B"
