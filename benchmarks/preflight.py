"""What checking a module costs: python benchmarks/preflight.py

It needs the `full` extra.
"""

import resource
import subprocess
import sys
from functools import partial

import torch
import torchinfo
import transformers as hf
from run import ROOT, ratio
from torch import nn

from neurarch_bench import check_module

SEVEN_BILLION = "transformers:LlamaForCausalLM(LlamaConfig())"


def models():
    image, ids = torch.randn(1, 3, 224, 224), torch.randint(1000, (1, 128))
    yield "ResNet-50", hf.ResNetModel(hf.ResNetConfig()), image
    yield "MobileNetV2", hf.MobileNetV2Model(hf.MobileNetV2Config()), image
    yield "ViT-B/16", hf.ViTModel(hf.ViTConfig()), image
    yield "BERT-base", hf.BertModel(hf.BertConfig()), ids
    yield "GPT-2", hf.GPT2Model(hf.GPT2Config(use_cache=False)), ids
    layers = nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)
    yield "a two-layer MLP", nn.Sequential(*layers), torch.randn(1, 784)


def main():
    command = [sys.executable, "-m", "neurarch_bench", "check", SEVEN_BILLION, "--input=1,4096"]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{peak / 2:8.2f}  peak memory of checking a 7B model on 4,096 tokens, over 2 GiB")
    for name, model, x in models():
        ours = partial(check_module, model, x, probe=False)
        theirs = partial(torchinfo.summary, model, input_data=x, verbose=0)
        print(f"{ratio(ours, theirs):8.2f}  {name} without probes, over torchinfo")


if __name__ == "__main__":
    main()
