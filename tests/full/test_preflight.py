"""`check` on nn.Modules that PyTorch itself runs."""

import copy
import csv
import dataclasses
import random
import threading
from pathlib import Path

import pytest
import torch
import transformers
from support.buggy_modules import CASES, attention, causal, decoder, net
from support.helpers import ROOT, cases, cli
from torch import nn

from neurarch_bench import BenchError, Unsupported, check_module, verify
from neurarch_bench.interop.torch_export import export_source

ROW, IMAGE = torch.randn(4, 6), torch.randn(2, 3, 8, 8)


def found(target, flags):
    outcome = cli("check", target, "--json", "--strict", "--input", *flags.split())
    assert outcome.status in (0, 1) and not outcome.json()["skippedProbes"], outcome
    return [(finding["rule"], finding["component"]) for finding in outcome.json()["findings"]]


@pytest.mark.parametrize("name", CASES)
def test_a_silent_bug_is_found_at_its_layer_and_its_twin_is_clean(name):
    _, flags, rule, component = CASES[name]
    assert (rule, component) in found(f"support.buggy_modules:{name}(True)", flags)
    assert found(f"support.buggy_modules:{name}(False)", flags) == []


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("NormSeesTheFuture", "4,3,16 --causal=2:2", ("future-leak", "norm")),
        ("SequenceFirst", "4,10,16", ("batch-leak", "encoder")),
        ("ViewForTranspose", "4,3,12", ("scrambled-axes", "view")),
        ("SoftmaxOfOne", "4,10,6", ("dead-parameters", "score")),
        ("PlainList", "4,6", ("unregistered-parameters", "hidden")),
        ("NormOfOne", "4,6", ("constant-output", "norm")),
    ],
)
def test_the_reported_bugs_are_found(name, flags, expected):
    target = f"{ROOT}/tests/cases/silent_bugs.py:{name}"
    assert found(target, flags) == [expected]
    assert found(f"{target}(bug=False)", flags) == []


def fft_convolution(self, x):
    size = 2 * x.shape[1]
    spectrum = torch.fft.rfft(x, size, dim=1) * torch.fft.rfft(self.taps, size, dim=0)
    return torch.fft.irfft(spectrum, size, dim=1)[:, : x.shape[1]]


def variational(self, x):
    mean, log_spread = self.encoder(x).chunk(2, dim=1)
    return self.decoder(mean + log_spread.exp() * torch.randn_like(mean)), mean, log_spread


def packed(self, x, lengths):
    sequence = nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    return self.gru(sequence)[1]


def sound_modules():
    linear, norm = nn.Linear, nn.BatchNorm1d(8, track_running_stats=False)
    yield nn.Sequential(linear(6, 8), norm, nn.ReLU(), nn.Dropout(), linear(8, 1)), [ROW], None
    yield nn.Sequential(linear(6, 1), nn.ReLU(), linear(1, 1), nn.ReLU(), linear(1, 2)), [ROW], None
    yield nn.Sequential(*(m for _ in range(10) for m in (linear(6, 6), nn.Sigmoid()))), [ROW], None
    yield (
        nn.Sequential(linear(6, 8).requires_grad_(False), linear(8, 2)).bfloat16(),
        [ROW.bfloat16()],
        None,
    )
    yield (
        net(fft_convolution, taps=nn.Parameter(torch.randn(16, 3))),
        [torch.randn(2, 16, 3)],
        "1:1",
    )
    yield net(variational, encoder=linear(6, 4), decoder=linear(2, 6)), [ROW], None
    yield net(lambda self, a, b: self.f(a) @ self.f(b).T, f=linear(6, 3)), [ROW, ROW], None
    yield net(lambda self, x: self.f(x.log()).square().mean(), f=linear(6, 3)), [ROW.abs()], None
    policy = {"mean": linear(6, 2), "spread": nn.Parameter(torch.zeros(2))}
    yield (
        net(lambda s, x: torch.distributions.Normal(s.mean(x), s.spread.exp()), **policy),
        [ROW],
        None,
    )
    gru = nn.GRU(3, 4, batch_first=True)
    yield net(packed, gru=gru), [torch.randn(3, 5, 3), torch.tensor([5, 2, 4])], None
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(5)
    yield nn.TransformerEncoder(layer, 2).eval(), [torch.randn(5, 5, 8), mask], "1:1"
    yield nn.utils.parametrizations.spectral_norm(nn.Conv2d(3, 4, 3)), [IMAGE], None
    yield decoder(attention(causal)), [torch.zeros(1, 30, dtype=torch.long)], "1:1"


@pytest.mark.parametrize("seed", range(3))
def test_sound_modules_get_no_warning(seed):
    torch.manual_seed(seed)
    for number, (module, inputs, axes) in enumerate(sound_modules()):
        report = check_module(module, *inputs, causal=axes)
        assert report.ok and not report.findings and not report.skipped, (number, report.notes)


def test_the_module_and_the_random_state_are_left_as_they_were():
    def forward(self, x):
        self.seen.append(x)
        self.calls += 1
        self.fc.weight.data *= self.mask
        return self.norm(self.fc(x)) * random.random()

    parts = {"fc": nn.Linear(6, 6), "norm": nn.BatchNorm1d(6), "mask": torch.eye(6)}
    module = net(forward, **parts, seen=[], calls=0, lock=threading.Lock())
    module.fc.eval()
    before, states = copy.deepcopy(module.state_dict()), (torch.get_rng_state(), random.getstate())
    assert check_module(module, ROW).ok
    assert all(torch.equal(value, module.state_dict()[key]) for key, value in before.items())
    assert (module.seen, module.calls, module.training, module.fc.training) == ([], 0, True, False)
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    assert all(p.grad is None for p in module.parameters()) and not module.fc._forward_hooks


@dataclasses.dataclass
class Prediction:
    logits: torch.Tensor
    extras: dict


def test_inputs_and_outputs_may_be_nested_and_shared_weights_count_once():
    def forward(self, batch, *, scale=1.0, keep=None):
        x = self.table(batch["ids"]) * keep[..., None] * scale
        return Prediction(self.head(x), {"pooled": x.sum(1)})

    module = net(forward, table=nn.Embedding(20, 4), head=nn.Linear(4, 20))
    module.head.weight = module.table.weight
    ids = torch.randint(20, (3, 5))
    report = check_module(module, {"ids": ids}, scale=2.0, keep=ids >= 0)
    assert (report.params, report.flops, report.findings) == (100, 2 * 5 * 4 * 20, [])
    assert [(row.name, row.params) for row in report.layers] == [("table", 80), ("head", 20)]
    assert list(report.outputs.values()) == [[1, 5, 20], [1, 4]]
    with pytest.raises(BenchError, match="batch"):
        check_module(module)


def test_training_memory_is_what_autograd_keeps():
    module = nn.Sequential(nn.Linear(600, 100), nn.ReLU(), nn.Linear(100, 10))
    module[2].requires_grad_(False)
    for probe in (True, False):
        memory = check_module(module, torch.randn(8, 600), probe=probe).memory
        assert memory == (8, 4 * 61_110, 4 * 60_100, 4 * 8 * (600 + 100))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("layer", "x", "rule", "words"),
    [
        (lambda: nn.Linear(5, 2), ROW, "input-width-mismatch", "set in_features=6"),
        (lambda: nn.Linear(192, 2), IMAGE, "input-width-mismatch", "flatten it first"),
        (lambda: nn.Conv2d(3, 2, 1), IMAGE.mT.movedim(1, 3), "input-width-mismatch", "move axis 3"),
        (lambda: nn.ConvTranspose2d(4, 2, 1), IMAGE, "input-width-mismatch", "in_channels=3"),
        (lambda: nn.LayerNorm(3), IMAGE, "input-width-mismatch", "move axis 1 to axis 3"),
        (lambda: nn.BatchNorm2d(6), ROW, "input-rank-mismatch", "[4, 6]"),
        (lambda: nn.Conv2d(3, 2, 9), IMAGE, "invalid-output-shape", "pad it"),
        (lambda: nn.Linear(6, 2), ROW.double(), "input-dtype-mismatch", "float64"),
        (lambda: net(lambda _, x: x + x[:, :4]), ROW, "merge-shape-mismatch", "[4, 6] and [4, 4]"),
        (lambda: net(lambda _, x: x @ x), ROW, "merge-shape-mismatch", "transpose the second"),
        (lambda: net(lambda _, x: x.view(4, 5)), ROW, "invalid-output-shape", "6 values a sample"),
        (lambda: net(lambda self, x: self.missing(x)), ROW, "forward-fails", "AttributeError"),
    ],
)
def test_a_crash_names_the_module_the_line_the_shapes_and_the_mend(layer, x, rule, words, device):
    with torch.device(device):
        module = net(lambda self, x: self.block(x), block=nn.Sequential(layer()), w=nn.PReLU())
    (finding,) = check_module(module, x).findings
    assert (finding.rule, finding.component) == (rule, "block.0")
    assert words in finding.message and f"{Path(__file__).name}:" in finding.message


def test_an_id_out_of_range_is_a_crash():
    target = "torch.nn:Embedding(100, 4)"
    assert cli("check", target, "--input=2,5:int:100").status == 0
    assert "it needs 101 rows" in cli("check", target, "--input=2,5:int:101").out


def test_counts_and_flops_are_the_verifiers_on_exported_graphs():
    compared = 0
    for case in cases("graphs.jsonl.gz")[:300]:
        # The export of a dotProduct is no matrix product.
        if not (expected := verify(case)).ok or "dotProduct" in str(case):
            continue
        exec(export_source(expected), scope := {})
        kinds = {"int": torch.long, "float": torch.float}
        inputs = [torch.zeros(2, *n.shape[1:], dtype=kinds[n.dtype]) for n in expected.input_nodes]
        report = check_module(scope["Model"](), *inputs, probe=False)
        assert (report.params, report.flops) == (expected.params, expected.flops), case
        assert list(report.outputs.values()) == list(expected.outputs.values())
        compared += 1
    assert compared > 80


def test_a_large_model_is_counted_without_weights_and_says_what_was_skipped():
    target = "transformers:LlamaForCausalLM(LlamaConfig()).bfloat16()"
    outcome = cli("check", target, "--input=1,2048", "--causal", "--strict", "--json")
    assert (outcome.status, outcome.json()["params"]) == (3, 6_738_415_616)
    assert "future-leak" in outcome.json()["skippedProbes"]


def test_what_needs_values_is_not_blocked_for_lack_of_them():
    with torch.device("meta"):
        counted = net(lambda self, x: self.f(x[: 1 + int(x.abs().max() > 1e9)]), f=nn.Linear(6, 2))
        picked = net(lambda self, x: self.f(x[x > 0][0].expand(6)), f=nn.Linear(6, 2))
    assert "depends on values" in check_module(counted, ROW).notes[0]
    with pytest.raises(Unsupported, match="needs real values"):
        check_module(picked, ROW)


def test_a_batch_of_one_does_not_block_a_batch_norm():
    report = check_module(nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4)), ROW[:1])
    assert report.ok and not report.findings and "eval mode" in report.notes[0]


def test_a_transformers_decoder_is_causal_and_an_encoder_is_not():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 50}
    ids = torch.randint(50, (2, 6))
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, intermediate_size=16))
    assert not check_module(llama, input_ids=ids, causal="1:1").findings
    bert = transformers.BertModel(transformers.BertConfig(**sizes))
    (leak,) = check_module(bert, ids, causal="1:1").findings
    assert leak.component == "encoder.layer.0.attention.self"


def test_a_module_is_still_drawn_priced_and_read():
    target = "torch.nn:Sequential(Conv1d(2, 2, 3), Softsign())"
    assert cli("check", target, "--input=1,2,9", "--svg=a.svg").status == 3
    words = ("check", target.replace("Softsign", "ReLU"), "--input=1,2,9", "--json")
    answer = cli(*words, "--svg=a.svg", "--reads", "--samples=1000").json()
    assert answer["reads"]["positions"] == 3 and Path("a.svg").exists()
    assert answer["training"]["forwardFlops"] == 2 * 7 * 2 * 2 * 3


def test_the_docs_give_the_figures_of_the_published_models():
    with open(ROOT / "benchmarks" / "zoo.csv", encoding="utf-8", newline="") as file:
        lines = list(csv.DictReader(file))
    page = (ROOT / "docs" / "preflight.md").read_text(encoding="utf-8")
    for library in {line["library"] for line in lines}:
        own = [line for line in lines if line["library"] == library]
        counts = [len(own), sum(line["verdict"] == "blocked" for line in own)]
        counts += [
            sum(line[key] == "True" for line in own) for key in ("exact", "blamed", "probed")
        ]
        counts.append(sum(bool(line["warnings"]) for line in own))
        assert f"| {library} | {' | '.join(map(str, counts))} |" in page
