"""nn.Modules as people write them, with PyTorch's own forward pass as the judge."""

import copy
from collections import Counter
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from support.helpers import cases, cli, save
from torch import nn

from neurarch_bench import Unsupported, trace, verify
from neurarch_bench.interop.torch_export import export_source


def module(forward, **parts):
    net = type("Net", (nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(net, name, part)
    return net


def residual(self, x):
    out = self.norm(self.conv(x))
    out += x
    gate = torch.sigmoid(F.adaptive_avg_pool2d(out, 1))
    return self.fc(F.relu(out * gate, inplace=True).mean([2, 3]))


def lenet(self, x):
    x = F.max_pool2d(F.relu(self.conv(x)), (2, 2))
    return F.log_softmax(self.fc(x.view(-1, 36)), dim=1)


def shuffle(self, x):
    a, b = x.chunk(2, dim=1)
    x = torch.cat((a, self.conv(b)), 1)
    n, c, h, w = x.size()
    return x.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)


def text(self, ids, scale=2.0):
    x = self.embed(ids) * scale + self.places[: ids.size(1)]
    x = x + self.attend(x, x, x, need_weights=False)[0]
    states, _ = self.lstm(self.encoder(x))
    return self.head(states[:, -1, :]), states.max(1).values


def text_model():
    net = module(
        text,
        embed=nn.Embedding(20, 8),
        attend=nn.MultiheadAttention(8, 2, batch_first=True),
        encoder=nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2),
        lstm=nn.LSTM(8, 4, bidirectional=True, batch_first=True),
        head=nn.Linear(8, 20),
    )
    net.register_buffer("places", torch.zeros(50, 8))
    net.head.weight = net.embed.weight
    return net


def both_ways(self, x):
    _, (h, _) = self.lstm(x)
    return torch.cat((h[-2], h[-1]), dim=1), self.gru(x)[1].squeeze(0)


RECURRENT = {
    "lstm": nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True),
    "gru": nn.GRU(4, 5, batch_first=True),
}
IMAGE, ROW = torch.zeros(2, 4, 8, 8), torch.zeros(2, 4)
SOUND = {
    "residual": (
        module(
            residual, conv=nn.Conv2d(4, 4, 3, padding=1), norm=nn.BatchNorm2d(4), fc=nn.Linear(4, 3)
        ),
        IMAGE,
    ),
    "lenet": (module(lenet, conv=nn.Conv2d(4, 4, 3), fc=nn.Linear(36, 3)), IMAGE),
    "shuffle": (module(shuffle, conv=nn.Conv2d(2, 2, 1, bias=False)), IMAGE),
    "text": (text_model(), torch.zeros(2, 5, dtype=torch.long)),
    "final states": (module(both_ways, **RECURRENT), torch.zeros(2, 7, 4)),
    "bare": (nn.Linear(4, 2), ROW),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_module_has_pytorchs_count_and_shapes(name):
    net, x = SOUND[name]
    before = copy.deepcopy(net.state_dict())
    report = verify(trace(net, x))
    assert report.ok and report.params == sum(p.numel() for p in net.parameters())
    assert net.training and all(torch.equal(v, net.state_dict()[k]) for k, v in before.items())
    real = net(x)
    shapes = [[1, *y.shape[1:]] for y in (real if isinstance(real, tuple) else [real])]
    assert list(report.outputs.values()) == shapes


@pytest.mark.parametrize(
    ("name", "attribute", "part", "blamed"),
    [
        ("residual", "conv", nn.Conv2d(5, 4, 3, padding=1), "conv"),
        ("residual", "conv", nn.Conv2d(4, 4, 3), "iadd"),
        ("residual", "norm", nn.BatchNorm1d(4), "norm"),
        ("residual", "fc", nn.Sequential(nn.Linear(4, 9), nn.Linear(8, 3)), "fc.1"),
        ("lenet", "conv", nn.Conv2d(4, 5, 3), "view"),
        ("text", "lstm", nn.LSTM(9, 8, batch_first=True), "lstm"),
    ],
)
def test_a_broken_module_is_blocked_at_its_attribute(name, attribute, part, blamed):
    net, x = copy.deepcopy(SOUND[name])
    setattr(net, attribute, part)
    with pytest.raises((RuntimeError, ValueError)):
        net(x)
    assert [finding.component for finding in verify(trace(net, x)).blockers] == [blamed]


def grow_in_place(self, x):
    small = x.mean(1, keepdim=True)
    small += x
    return small


@pytest.mark.parametrize(
    ("net", "named"),
    [
        (module(lambda self, x: torch.fft.fft(x)), "fft"),
        (module(lambda self, x: x if x.sum() > 0 else -x), "cannot trace"),
        (module(lambda self, x: x * self.w, w=nn.Parameter(torch.ones(8))), "w is a parameter"),
        (module(lambda self, x: self.f(self.f(x)), f=nn.Linear(8, 8)), "shares"),
        (nn.Sequential(nn.InstanceNorm2d(4)), "InstanceNorm2d"),
        (nn.Sequential(nn.LazyLinear(3)), "lazy"),
        (nn.Sequential(nn.LayerNorm(8, elementwise_affine=False)), "options"),
        # These run, though the rules for graphs would block them.
        (module(lambda self, x: x.mean(0)), "batch axis"),
        (module(lambda self, x: x.view(-1, 8)), "view"),
        (module(lambda self, x: x[:, 0] @ x[:, 0, 0].unsqueeze(1).unsqueeze(1).mT), "getattr"),
        # These do not run, though their graphs would.
        (module(lambda self, x: x.transpose(1, 3).view(x.size(0), -1)), "fails in PyTorch"),
        (module(grow_in_place), "iadd"),
        (nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8).double()), "several dtypes"),
    ],
)
def test_what_is_not_modelled_gets_no_verdict(net, named):
    with pytest.raises(Unsupported, match=named):
        trace(net, IMAGE)


def test_a_batch_of_one_is_not_judged_as_two():
    squeezed = module(lambda self, x: F.softmax(self.fc(x.squeeze()), dim=1), fc=nn.Linear(8, 2))
    assert verify(trace(squeezed, (2, 8, 1, 1))).ok
    with pytest.raises(Unsupported, match="batch of 1"):
        trace(squeezed, (1, 8, 1, 1))


def test_hooks_and_other_precisions_are_not_passed():
    hooked, shifted = (
        module(lambda self, x: self.fc(x - self.mean), fc=nn.Linear(4, 2), mean=0) for _ in "ab"
    )
    hooked.register_forward_pre_hook(lambda net, x: x[0][:, :2])
    shifted.mean = torch.zeros(4).double()
    for net, x in ((hooked, ROW), (shifted, ROW), (nn.Linear(4, 2), ROW.double())):
        with pytest.raises(Unsupported, match=r"hooks|precision"):
            trace(net, x)


def test_an_in_place_method_needs_no_assignment():
    def forward(self, x):
        y = self.a(x)
        y.add_(self.b(x))
        return y

    assert verify(trace(module(forward, a=nn.Linear(4, 2), b=nn.Linear(4, 2)), ROW)).params == 20


def test_parameters_that_reach_no_output_are_named():
    net = module(lambda self, x: self.a(x), a=nn.Linear(4, 2), spare=nn.Linear(1, 1))
    with pytest.warns(UserWarning, match="spare.weight"):
        assert verify(trace(net, (1, 4))).params == 10


def test_exported_graphs_come_back_the_same():
    tally = Counter()
    for case in cases("graphs.jsonl.gz")[:400]:
        if not (report := verify(case)).ok:
            continue
        exec(export_source(report), scope := {})
        kinds = {"int": torch.long, "float": torch.float}
        inputs = [torch.zeros(n.shape, dtype=kinds[n.dtype]) for n in report.input_nodes]
        try:
            again = verify(trace(scope["Model"](), *inputs))
        except Unsupported:
            tally["not judged"] += 1
            continue
        tally["same"] += 1
        assert again.params == report.params
        assert set(map(tuple, again.outputs.values())) == set(map(tuple, report.outputs.values()))
    assert tally["same"] > 80, tally


def encoder(**settings):
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings)


@pytest.mark.parametrize(
    ("net", "noted"),
    [
        (module(lambda self, x: x - x.tanh()), "`-` has become add"),
        (module(lambda self, x: x / x.sigmoid()), "`/` has become multiply"),
        (module(lambda self, x: 1 - x.tanh()), "with a number"),
        (module(lambda self, x: -x.tanh()), "sign"),
        (module(lambda self, x: F.leaky_relu(x, 0.2)), "negative_slope=0.2"),
        (module(lambda self, x: F.gelu(x, approximate="tanh")), "approximate"),
        (module(lambda self, x: F.normalize(x, p=1)), "p=1"),
        (module(lambda self, x: F.interpolate(x, None, 2, "linear", True)), "align_corners"),
        (module(lambda self, x: F.avg_pool1d(x, 3, 1, 1, False, False)), "count_include_pad"),
        (encoder(norm_first=True), "norm_first=True"),
        (nn.TransformerEncoder(encoder(activation="gelu"), 2), "activation=gelu"),
        (encoder(layer_norm_eps=0.5), "layer_norm_eps"),
        (nn.Conv1d(4, 4, 3, padding=1, padding_mode="circular"), "padding_mode=circular"),
        (nn.LayerNorm(8, eps=0.5), "eps=0.5"),
        (nn.ELU(0.3), "alpha=0.3"),
        (nn.RNN(8, 8, nonlinearity="relu", batch_first=True), "nonlinearity=relu"),
        (module(lambda self, x: x + x.tanh() * F.leaky_relu(x)), None),
        (nn.TransformerEncoder(encoder(), 2), None),
        (nn.Sequential(nn.Conv1d(4, 6, 3, 2, 1), nn.BatchNorm1d(6), nn.ReLU(True)), None),
        (nn.Sequential(nn.MaxPool1d(2), nn.Upsample(scale_factor=2), nn.RMSNorm(8)), None),
        (nn.LSTM(8, 8, 2, batch_first=True), None),
    ],
)
@pytest.mark.filterwarnings("ignore:the graph differs")
def test_a_trace_computes_the_same_or_export_says_that_it_does_not(net, noted):
    x = torch.randn(2, 4, 8)
    graph = trace(net.eval(), x)
    exported = cli("export", save("traced.json", graph.to_json()))
    exec(exported.out, scope := {})
    again = scope["Model"]().eval()
    for ours, theirs in zip(again.parameters(), net.parameters(), strict=True):
        ours.data = theirs.data
    ours, theirs = (y[0] if isinstance(y, tuple) else y for y in (again(x), net(x)))
    assert torch.allclose(ours, theirs, atol=1e-5) == (noted is None) == (not graph.notes)
    assert noted is None or (noted in exported.out and noted in exported.err)


def test_export_takes_a_module():
    exported = cli("export", "torch.nn:Sequential(Linear(4, 2), ELU(0.5))", "--input=1,4")
    assert "nn.Linear(4, 2)" in exported.out and "# - 1: alpha=0.5" in exported.out


def test_the_command_imports_a_file():
    Path("model.py").write_text(
        "from torch import nn\nprint('hello')\n"
        "def net(): return nn.Sequential(nn.Flatten(), nn.Linear(12, 2))\n"
        "class Needy(nn.Module):\n    def __init__(self, width): ...\n"
        "def crash(): return 1 / 0\n"
    )
    assert cli("check", "model.py:net", "--input", "1,3,2,2", "--json").json()["params"] == 26
    assert cli("check", "model.py:net", "--input=1x3x2x3").status == 1
    for target, words in {
        "model.py": "model.py:Net",
        "model.py:Net": "did you mean net",
        "model.py:Needy": "give them after the name",
        "model.py:crash": "line 6: ZeroDivisionError",
        "nowhere.py:net": "no such file",
    }.items():
        failed = cli("check", target, "--input=1,4")
        assert failed.status == 2 and words in failed.err
    assert "takes 1 input" in cli("check", "model.py:net", "--input=1,4", "--input=1,4").err
