"""The verifier against real PyTorch, in both directions."""

import random
from collections import Counter

import pytest
import torch
from support.helpers import cases, chain, curated, generated, solution
from support.random_graphs import LAYER_KINDS
from support.torch_graphs import BATCH, define, grow, random_inputs
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from neurarch_bench import verify
from neurarch_bench.interop.torch_export import export_source
from neurarch_bench.layers import rules
from neurarch_bench.tracks.design.families import FAMILIES
from neurarch_bench.tracks.design.families.kit import with_params
from neurarch_bench.tracks.design.requirements import Outputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
torch.set_num_threads(1)
MOST_REPEATS = {"numLayers": 2, "numExperts": 8}


def build(report):
    return define(export_source(report))["Model"]().eval()


def forward(model, report, batch=BATCH):
    result = model(*random_inputs(report, batch))
    return result if isinstance(result, tuple) else (result,)


def assert_runs_as_reported(report, batch=BATCH):
    model = build(report)
    outputs = forward(model, report, batch)
    assert [[*out.shape] for out in outputs] == [[batch, *s[1:]] for s in report.outputs.values()]
    assert sum(p.numel() for p in model.parameters()) == report.params
    return model, outputs


def stricter_on_purpose(blocker, node, tensors):
    """Whether the contract refuses this although PyTorch runs it, judged from the real tensors."""
    inputs = [tensors[source.name] for source in node.inputs]
    x, layer = inputs[0], node.layer
    if blocker.rule == rules.BATCH_AXIS:
        keys = ("dim", "dim0", "dim1", "start_dim", "end_dim")
        rank = x.dim() + (layer.type_name in ("stack", "unsqueeze"))
        named = any(getattr(layer, key, None) in (0, -rank) for key in keys)
        return named or len(getattr(layer, "normalized_shape", ())) >= x.dim()
    return {
        rules.RANK: any(
            not layer.takes.min_rank <= t.dim() <= layer.takes.max_rank for t in inputs
        ),
        rules.DTYPE: not x.is_floating_point(),
        rules.OUTPUT_SHAPE: tensors[node.name].numel() == 0,
        rules.MERGE: len({t.dim() for t in inputs}) > 1 or layer.type_name == "dotProduct",
        # The default headDim is embedDim/numHeads, so it has to be whole.
        rules.INDIVISIBLE: "head_dim" not in vars(layer) and "embedDim" in blocker.message,
        # The source of these takes the axis modulo the rank, so it cannot be out of range.
        rules.AXIS: layer.type_name in ("slice", "pad") and not -x.dim() <= layer.dim < x.dim(),
    }.get(blocker.rule, False)


def test_random_graphs_agree_in_both_directions(request):
    tally, exercised = Counter(), set()
    for seed in range(request.config.getoption("--graphs")):
        torch.manual_seed(seed)
        graph, tensors, error = grow(random.Random(seed))
        report = verify(graph)
        where = f"seed {seed}: {graph.components[-2]} gave {error!r}; {report.blockers}"
        if report.ok:
            assert error is None, where
            for node in report.nodes[:-1]:
                assert node.shape[1:] == tensors[node.name].shape[1:], where
            model, outputs = assert_runs_as_reported(report, batch=2)
            if report.params:
                outputs[0].sum().backward()
                assert all(p.grad is not None for p in model.parameters()), where
            exercised.update((c.type, key) for c in graph.components for key in (None, *c.params))
            tally["both run"] += 1
            continue
        first = report.blockers[0]
        node = next(node for node in report.nodes if node.name == first.component)
        if node.name in tensors:
            assert stricter_on_purpose(first, node, tensors), where
        tally["stricter on purpose" if node.name in tensors else "both reject"] += 1
    print(dict(tally))
    every = {(kind.type_name, key) for kind in LAYER_KINDS for key in (None, *kind.fields)}
    assert every - exercised == set()
    assert tally["both reject"] > tally.total() // 10


def test_a_group_norm_learns_on_a_channels_last_input():
    to_channels = ("channels", "permute", {"dims": [0, 3, 1, 2]})
    norm = ("norm", "groupNorm", {"numGroups": 5, "numChannels": 5})
    model, outputs = assert_runs_as_reported(verify(chain([1, 4, 4, 5], to_channels, norm)))
    outputs[0].sum().backward()
    assert model.norm.bias.grad.tolist() == [BATCH * 4 * 4] * 5


def test_labelled_graphs_export_and_run():
    for case in cases("graphs.jsonl.gz"):
        if case["expect"]["ok"]:
            assert_runs_as_reported(verify(case))


def test_flops_match_the_flop_counter():
    compared = Counter()
    torch.backends.mha.set_fastpath_enabled(False)  # the counter cannot see into fused kernels
    for seed in range(2500):
        report = verify(grow(random.Random(seed))[0])
        if not report.ok or not report.flops:
            continue
        model = build(report)
        with (
            sdpa_kernel(SDPBackend.MATH),
            torch.backends.mkldnn.flags(enabled=False),
            FlopCounterMode(display=False) as counter,
        ):
            forward(model, report)
        # PyTorch does a dot product over one value as a plain multiplication.
        skipped = sum(
            n.flops() for n in report.nodes if n.type == "dotProduct" and n.inputs[0].shape[-1] == 1
        )
        assert counter.get_total_flops() == BATCH * (report.flops - skipped), f"seed {seed}"
        compared.update(node.type for node in report.nodes if node.flops())
    assert len(compared) >= 24


def spec_shapes(task):
    outputs = next(r for r in task.requirements if isinstance(r, Outputs))
    return sorted(port.shape[1:] for port in outputs.ports)


@pytest.mark.parametrize("task", curated(), ids=lambda task: task.id)
def test_curated_references_run_and_learn(task):
    model, outputs = assert_runs_as_reported(verify(solution(task)))
    assert sorted(out.shape[1:] for out in outputs) == spec_shapes(task)
    (outputs[0] * torch.randn_like(outputs[0])).sum().backward()
    assert all(p.grad.abs().sum() > 0 for p in model.parameters() if p.dim() > 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_generated_references_run(family, monkeypatch):
    """Those too large for memory run on the meta device, which checks shapes but holds no data."""
    nonzero = torch.Tensor.nonzero

    def every_token(mask, **options):  # routing cannot look at its choices there
        if not mask.is_meta:
            return nonzero(mask, **options)
        return torch.arange(len(mask)), torch.arange(len(mask))

    monkeypatch.setattr(torch.Tensor, "nonzero", every_token)
    for task in generated(20, families=(family,)):
        graph = solution(task)
        params = verify(graph).params
        if params > 10**9:  # identical layers and experts add only time, so few of each are run
            graph = graph._replace(components=tuple(map(with_few_repeats, graph.components)))
        report, shapes = verify(graph), spec_shapes(task)
        if any(node.layer.state() for node in report.nodes):  # it runs a token at a time
            assert [report.output_nodes[0].shape[1:]] == shapes
            graph = with_params(graph, {"tokens": {"shape": [1, 3]}})
            report, shapes = verify(graph), [(3, shapes[0][-1])]
        with (
            torch.device("meta" if report.flops > 3 * 10**9 or params > 10**8 else "cpu"),
            torch.no_grad(),
        ):
            _, outputs = assert_runs_as_reported(report, batch=2)
        assert sorted(out.shape[1:] for out in outputs) == shapes


def with_few_repeats(component):
    params = component.params
    few = {key: min(params[key], most) for key, most in MOST_REPEATS.items() if key in params}
    return component._replace(params=params | few)


def test_any_name_exports_safely():
    # Once it has built a model, transformers leaves smart_apply on nn.Module itself.
    names = [
        *(n for n in dir(torch.nn.Module()) if n != "smart_apply"),
        "self",
        "F",
        "nn",
        "torch",
        "class",
        "1st",
        "é",
        "a b",
        "a_b",
    ]
    names += [
        'x"); import os; os._exit(9) #',
        "a\nraise SystemExit",
        "__class__",
        "Model",
        "rotate",
    ]
    layers = [(name, "prelu", {}) for name in dict.fromkeys(names)]
    report = verify(chain([1, 4], *layers))
    assert_runs_as_reported(report)
    assert "import os" not in export_source(report)


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("multiHeadAttention", {"causal": True}),
        ("groupedQueryAttention", {"numKVHeads": 1, "causal": True}),
        ("mla", {"kvLatentDim": 4, "ropeHeadDim": 2, "causal": True}),
        ("decoderBlock", {"ffDim": 4}),
    ],
)
def test_attention_sees_exactly_its_window_of_the_past(kind, params):
    sizes = {"embedDim": 8, "numHeads": 2, "windowSize": 3}
    x = torch.randn(2, 8, 8, requires_grad=True)
    build(verify(chain([1, 8, 8], ("a", kind, sizes | params))))(x)[0, 5].sum().backward()
    assert x.grad.abs().sum(-1).nonzero().tolist() == [[0, 3], [0, 4], [0, 5]]


def test_a_token_reaches_only_its_experts_and_the_router_learns():
    sizes = {"embedDim": 8, "hiddenDim": 4, "numExperts": 6, "topK": 2}
    model = build(verify(chain([1, 8], ("moe", "mixtureOfExperts", sizes))))
    model(torch.randn(2, 8))[0].sum().backward()
    assert sum(bool(expert.up.weight.grad.any()) for expert in model.moe.experts) == 2
    assert model.moe.router.weight.grad.any()
