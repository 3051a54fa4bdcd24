"""nn.Modules as people write them, with PyTorch's own forward pass as the judge."""

import copy
from collections import Counter
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from support.helpers import cases, cli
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
        "model.py:Needy": "without arguments",
        "model.py:crash": "line 6: ZeroDivisionError",
        "nowhere.py:net": "no such file",
    }.items():
        failed = cli("check", target, "--input=1,4")
        assert failed.status == 2 and words in failed.err
    assert "takes 1 input" in cli("check", "model.py:net", "--input=1,4", "--input=1,4").err
