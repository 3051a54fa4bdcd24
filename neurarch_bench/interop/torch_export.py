"""A graph as standalone PyTorch source."""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence
from textwrap import indent

from ..common.text import clip, dims
from ..layers.dense import Linear
from ..layers.terminals import Input
from ..verifier import Node, Report

_HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn"
# The source itself uses these names, or they are attributes of nn.Module.
_RESERVED = """
    self torch nn F pairwise_dots T_destination add_module apply bfloat16 buffers call_super_init
    children compile cpu cuda double dump_patches eval extra_repr float forward get_buffer
    get_extra_state get_parameter get_submodule half ipu load_state_dict modules mtia parameters
    requires_grad set_extra_state set_submodule share_memory state_dict to to_empty train training
    type xpu zero_grad
"""
_RESERVED_PREFIXES = ("named_", "register_")


def export_source(report: Report, differences: Sequence[str] = ()) -> str:
    """Return source that defines `Model`, for a graph without blockers.

    A component's name reaches the source only as an identifier made of ASCII letters and digits.
    """
    names = _identifiers(report.nodes)
    helpers: dict[str, None] = {}
    build = ["super().__init__()"]
    forward = []
    for node in report.nodes:
        layer, name = node.layer, names[node.name]
        if isinstance(layer, Input):
            continue
        helpers.update(dict.fromkeys(layer.sources()))
        shape = node.inputs[0].shape
        module = layer.module(shape)
        if module is not None:
            build.append(f"self.{name} = {module}")
        call = layer.call(f"self.{name}", [names[source.name] for source in node.inputs], shape)
        forward.append(f"{name} = {call}  # {_shape_text(node)}")
    for node in report.nodes:
        if isinstance(node.layer, Linear) and node.layer.tied_to:
            build.append(
                f"self.{names[node.name]}.weight = self.{names[node.layer.tied_to]}.weight"
            )
    inputs = [names[node.name] for node in report.input_nodes]
    notes = [
        f"# {names[node.name]}: {node.dtype} {_shape_text(node)}" for node in report.input_nodes
    ]
    forward = [*notes, *forward, "return " + ", ".join(names[n.name] for n in report.output_nodes)]
    model = (
        "class Model(nn.Module):\n"
        f"    def __init__(self):\n{_body(build)}\n\n"
        f"    def forward(self, {', '.join(inputs)}):\n{_body(forward)}"
    )
    warning = [f"# - {clip(text, 300)}\n" for text in differences]
    if warning:
        # Two lines first, since Python reads an encoding from a comment in either of them.
        warning.insert(0, "# This differs from the module that it was traced from:\n#\n")
    return (
        "".join(warning)
        + "\n\n\n".join([_HEADER, *(helper.strip() for helper in helpers), model])
        + "\n"
    )


def _body(lines: list[str]) -> str:
    return indent("\n".join(lines), " " * 8)


def _shape_text(node: Node) -> str:
    return "[B" + dims(node.shape)[2:]


def _identifiers(nodes: list[Node]) -> dict[str, str]:
    """Map each node's name to a Python identifier that is safe and unique."""
    taken = {*_RESERVED.split(), *keyword.kwlist}
    last_suffix: dict[str, int] = {}
    names = {}
    for node in nodes:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", node.name).strip("_")[:60]
        if not stem[:1].isalpha() or stem.startswith(_RESERVED_PREFIXES):
            stem = f"layer_{stem}".rstrip("_")
        name = stem
        while name in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        taken.add(name)
        names[node.name] = name
    return names
