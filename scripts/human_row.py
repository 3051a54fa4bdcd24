"""Check published models as `check` does, and write each verdict to benchmarks/zoo.csv.

    pip install torchvision timm transformers
    python scripts/human_row.py [torchvision | timm | transformers | MODEL ...]

It takes every torchvision classifier, a small member of each timm family, and transformers
architectures at small sizes. Each count is held to PyTorch's. Then one width is broken at random,
and the model must be blocked at that layer. With names, it redoes only those lines.
"""

import csv
import sys
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from torch import nn

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from neurarch_bench import Unsupported  # noqa: E402
from neurarch_bench.common.rng import Rng  # noqa: E402
from neurarch_bench.interop.inputs import InputSpec  # noqa: E402
from neurarch_bench.interop.preflight.checking import check_shapes  # noqa: E402
from neurarch_bench.interop.tracing.loading import without_large_weights  # noqa: E402

TABLE = ROOT / "benchmarks" / "zoo.csv"
COLUMNS = ("library", "model", "verdict", "params", "exact", "probed", "blamed", "warnings")
SMALL_FIRST = ("atto", "femto", "pico", "nano", "xxs", "tiny", "_ti", "b0", "_xs", "small", "_s")
SMALL_SIZES = {
    **dict.fromkeys(("hidden_size", "d_model", "embedding_size", "word_embed_proj_dim"), 64),
    **dict.fromkeys(("intermediate_size", "ffn_dim", "d_ff", "moe_intermediate_size"), 96),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim", "shared_expert_intermediate_size"), 96),
    **dict.fromkeys(("num_hidden_layers", "decoder_layers", "num_decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "decoder_attention_heads", "num_key_value_heads"), 4),
    "head_dim": 16,
    "rotary_dim": 8,
    "num_experts": 8,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
}
TEXT = ["input_ids=2,12:int", "attention_mask=2,12:int"]
# For each kind: its Auto class, its inputs, and its model types.
ARCHITECTURES = {
    "AutoModelForCausalLM": (
        TEXT,
        """gpt2 gpt_neox gptj gpt_bigcode codegen opt bloom falcon mpt llama mistral mixtral qwen2
        qwen3 qwen2_moe qwen3_moe gemma gemma2 gemma3_text phi phi3 stablelm starcoder2 olmo olmo2
        olmoe granite granitemoe cohere glm glm4 arcee persimmon helium smollm3 gpt_oss xglm
        biogpt ctrl mamba falcon_mamba""",
    ),
    "AutoModelForMaskedLM": (
        TEXT,
        """bert roberta albert distilbert electra deberta deberta-v2 mpnet convbert roformer
        modernbert ernie megatron-bert data2vec-text""",
    ),
    "AutoModelForSeq2SeqLM": (
        [*TEXT, "decoder_input_ids=2,6:int"],
        "t5 mt5 bart mbart pegasus m2m_100 blenderbot",
    ),
    "AutoModelForImageClassification": (["2,3,224,224"], "vit ijepa beit dinov2 swin resnet"),
    "AutoModel": (["2,4000"], "wav2vec2 hubert"),
}


def torchvision_models():
    for name in torchvision.models.list_models(torchvision.models):
        side = 299 if name == "inception_v3" else 224
        yield name, lambda n=name, s=side: (torchvision.models.get_model(n), [f"1,3,{s},{s}"], None)


def timm_models():
    def build(name):
        model = timm.create_model(name)
        size = ",".join(map(str, model.pretrained_cfg["input_size"]))
        return model, [f"1,{size}"], None

    for family in sorted(timm.list_modules()):
        names = timm.list_models(module=family)
        small = (name for word in SMALL_FIRST for name in names if word in name)
        if name := next(small, None) or next(iter(names), None):
            yield name, lambda name=name: build(name)


def transformers_models():
    def build(auto, kind, inputs):
        usual = transformers.AutoConfig.for_model(kind)
        sizes = {
            usual.attribute_map.get(key, key): size
            for key, size in SMALL_SIZES.items()
            if isinstance(vars(usual).get(usual.attribute_map.get(key, key)), int)
        }
        config = transformers.AutoConfig.for_model(kind, **sizes)
        causal = "1:1" if "Causal" in auto else None
        return getattr(transformers, auto).from_config(config), inputs, causal

    for auto, (inputs, kinds) in ARCHITECTURES.items():
        for kind in kinds.split():
            yield kind, lambda given=(auto, kind, inputs): build(*given)


def break_one_width(model, rng, called):
    """Return the name of a layer that ran, after giving it one more input than it gets."""
    layers = [(n, m) for n, m in model.named_modules() if type(m) in (nn.Linear, nn.Conv2d)]
    name, old = rng.pick(*(each for each in layers if each[0] in called))
    with torch.device(old.weight.device):
        if type(old) is nn.Linear:
            new = nn.Linear(old.in_features + 1, old.out_features)
        else:
            sizes = old.in_channels + old.groups, old.out_channels, old.kernel_size
            new = nn.Conv2d(*sizes, old.stride, old.padding, groups=old.groups)
    model.set_submodule(name, new)
    return name


def judge(name, build):
    torch.manual_seed(0)
    with without_large_weights():
        model, inputs, causal = build()
    specs = list(map(InputSpec.parse, inputs))
    try:
        report, _ = check_shapes(model, specs, causal, probe=True)
    except Unsupported as reason:
        return {"verdict": "not judged", "warnings": str(reason)}
    for said in (*(finding.message for finding in report.findings), *report.notes):
        print(f"    {name}: {said}")
    if not report.ok:
        return {"verdict": "blocked"}
    line = {
        "verdict": "runs",
        "params": report.params,
        "exact": report.params == sum(weight.numel() for weight in model.parameters()),
        "probed": not report.skipped,
        "warnings": "; ".join(f"{item.rule} at {item.component}" for item in report.findings),
    }
    broken = break_one_width(model, Rng(name), {row.name for row in report.layers if row.shape})
    again, _ = check_shapes(model, specs, None, probe=False)
    return line | {"blamed": [finding.component for finding in again.findings] == [broken]}


def main(*chosen):
    with TABLE.open(encoding="utf-8", newline="") as file:
        lines = {(line["library"], line["model"]): line for line in csv.DictReader(file)}
    libraries = (
        (torchvision, torchvision_models),
        (timm, timm_models),
        (transformers, transformers_models),
    )
    for library, models in libraries:
        label = f"{library.__name__} {library.__version__.partition('+')[0]}"
        for name, build in models():
            if chosen and not {library.__name__, name} & set(chosen):
                continue
            lines[label, name] = {"library": label, "model": name, **judge(name, build)}
            print(*lines[label, name].values(), flush=True)
            with TABLE.open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
                writer.writeheader()
                writer.writerows(line for _, line in sorted(lines.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
