"""Trace torchvision's classification models, and record them as an author of the proposals study.

    pip install torchvision
    python scripts/human_row.py results/proposals-torchvision.json

For each model that imports, it also checks the count against PyTorch's, then breaks one width and
checks that the module is blocked at that layer.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from torch import nn

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from neurarch_bench import Unsupported, trace, verify
from neurarch_bench.cli import main
from neurarch_bench.common.rng import Rng

# Without the auxiliary heads, which only training uses.
OPTIONS = {n: {"aux_logits": False, "init_weights": False} for n in ("googlenet", "inception_v3")}


def break_one_width(model, rng):
    name, old = rng.pick(
        *((n, m) for n, m in model.named_modules() if type(m) in (nn.Linear, nn.Conv2d))
    )
    if type(old) is nn.Linear:
        new = nn.Linear(old.in_features + 1, old.out_features)
    else:
        sizes = old.in_channels + old.groups, old.out_channels, old.kernel_size
        new = nn.Conv2d(*sizes, old.stride, old.padding, groups=old.groups)
    model.set_submodule(name, new)
    return name


def attempt(name, shape):
    """The reply that stands for this model, if it can be judged."""
    # RegNet computes its widths from tensors, which the meta device cannot do.
    with torch.device("cpu" if name.startswith("regnet") else "meta"):
        model = torchvision.models.get_model(name, **OPTIONS.get(name, {})).eval()
    try:
        report = verify(graph := trace(model, shape))
    except Unsupported as reason:
        print(f"{name}: cannot be judged: {reason}")
        return None
    assert report.ok, report
    assert report.params == sum(p.numel() for p in model.parameters()), name
    broken = break_one_width(model, Rng(name))
    assert [f.component for f in verify(trace(model, shape)).blockers] == [broken], (name, broken)
    print(f"{name}: {report.params:,} parameters; broken, it is blocked at {broken}", flush=True)
    return json.dumps({"graphs": [graph.to_json()]}, separators=(",", ":"))


def record(out):
    tasks, replies = [], []
    for name in torchvision.models.list_models(torchvision.models):
        side = 299 if name == "inception_v3" else 224
        sentence = f"Sort {side}x{side} colour photos into 1,000 classes."
        interface = {"input": [1, 3, side, side], "outputs": [1000], "graphs": 1}
        if reply := attempt(name, interface["input"]):
            tasks.append({"id": name, "family": "imagenet", "sentence": sentence, **interface})
            replies.append({"taskId": name, "reply": reply})
    with tempfile.TemporaryDirectory() as folder:
        task_file, reply_file = Path(folder, "torchvision.json"), Path(folder, "replies.json")
        task_file.write_text(json.dumps(tasks))
        reply_file.write_text(json.dumps(replies))
        author = f"--model=human (torchvision {torchvision.__version__.partition('+')[0]})"
        flags = ["--track=proposals", f"--tasks={task_file}", author, "--as=maintainers"]
        return main(["grade", str(reply_file), *flags, f"--out={out}", "--overwrite"])


if __name__ == "__main__":
    sys.exit(record(sys.argv[1]))
