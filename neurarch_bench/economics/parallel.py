"""Which ways of splitting a model over GPUs an engine accepts."""

from __future__ import annotations

from collections.abc import Iterator

from .profile import Profile

MAX_GPUS = 64


def layout_faults(profile: Profile, tp: int, ep: int = 1) -> Iterator[str]:
    """Yield each reason why an engine would refuse this layout.

    `tp` GPUs share each layer. In `ep` groups of them, each group holds whole experts.
    """
    if tp % ep:
        yield f"ep {ep} must divide tp {tp}, the number of GPUs"
        return
    if ep > 1 and not profile.experts:
        yield "it has no experts for ep to split"
    heads = {a.heads for a, _ in profile.attention} | {s.heads for s, _ in profile.states}
    kv_heads = {a.kv_heads for a, _ in profile.attention if not a.latent}
    groups = {state.groups for state, _ in profile.states} - {1}
    for name, parts, sizes, what in (
        ("tp", tp, heads, "{} heads"),
        ("tp", tp, groups, "{} state groups"),
        ("tp", tp, profile.dense_widths, "feed-forward width of {}"),
        ("ep", ep, {experts.total for experts, _ in profile.experts}, "{} experts"),
        ("tp / ep", tp // ep, profile.expert_widths, "expert width of {}"),
    ):
        for size in sorted(size for size in sizes if size % parts):
            yield f"{name} {parts} does not divide its {what.format(size)}"
    for size in sorted(size for size in kv_heads if size % tp and tp % size):
        yield f"tp {tp} neither divides its {size} KV heads nor is a multiple of them"


def layouts(profile: Profile, most: int = MAX_GPUS) -> Iterator[tuple[int, int]]:
    """Yield each valid tp, with the least ep that it needs."""
    for tp in range(1, most + 1):
        valid = (ep for ep in range(1, tp + 1) if not any(layout_faults(profile, tp, ep)))
        if ep := next(valid, None):
            yield tp, ep
