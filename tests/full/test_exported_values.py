"""What exported models compute, against independent references that hold the same weights."""

from collections import namedtuple
from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from support import reference_layers as ref
from support import reference_mixers as mixers
from support.reference_layers import HEADS, HIDDEN, WIDTH, Formula, attention, decoder
from support.torch_graphs import define
from torch import nn

from neurarch_bench import verify
from neurarch_bench.graph import Builder
from neurarch_bench.interop.torch_export import export_source
from neurarch_bench.layers import KINDS

Case = namedtuple("Case", "kind inputs reference params")


def case(kind, inputs, reference, *shared, **params):
    """One layer, its input or inputs, the module or function it must equal, and its parameters."""
    inputs = inputs if isinstance(inputs, list) else [inputs]
    reference = reference if isinstance(reference, nn.Module) else Formula(reference)
    merged = {key: value for group in (*shared, params) for key, value in group.items()}
    return Case(kind, inputs, reference, merged)


def sample(*shape, seed=0):
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))


# The ramp passes every bend of every activation, such as that of relu6 at 6.
RAMP = torch.linspace(-8, 8, 64).reshape(2, 32)
IDS = torch.tensor([[0, 3, 8, 3], [5, 1, 2, 7]])
SEQ, OTHER, THIRD = (sample(7, WIDTH, seed=seed) for seed in range(3))
# Even sizes leave part of a strided window over, so that ceilMode matters.
LINE, IMAGE, VIDEO = sample(4, 10), sample(4, 10, 8), sample(4, 6, 10, 8)

TABLE = {"numEmbeddings": 9, "embeddingDim": 6}
CONV = {"inChannels": 4, "outChannels": 8, "kernelSize": 3}
CONV_OPTIONS = {"stride": 2, "padding": 1, "dilation": 3, "bias": False}
GROUPS = {**CONV_OPTIONS, "groups": 2}
PADDED = {**CONV, **GROUPS, "outputPadding": 1}
DEPTHWISE = {"inChannels": 4, "kernelSize": 3}
POOL = {"kernelSize": 3, "stride": 2, "padding": 1, "ceilMode": True}
RNN = {"inputSize": WIDTH, "hiddenSize": 6}
DEEP = {**RNN, "numLayers": 2, "bidirectional": True, "returnSequences": False}
TORCH_DEEP = {"num_layers": 2, "bidirectional": True, "last": True}
FF = {"embedDim": WIDTH, "ffDim": HIDDEN}
MHA = {"embedDim": WIDTH, "numHeads": HEADS}
GQA = {**MHA, "numKVHeads": 2, "rotary": True}
MLA = {**MHA, "kvLatentDim": 10, "ropeHeadDim": 6}
EXPERTS = {"numExperts": 4, "topK": 2}
MOE = {"embedDim": WIDTH, "hiddenDim": HIDDEN, **EXPERTS}
BLOCK = {**MHA, **FF, "numKVHeads": 2}
# Each of these pairs says one thing, first in a graph's words and then in the reference's.
LOCAL, REF_LOCAL = {"causal": True, "windowSize": 3}, {"causal": True, "window": 3}
BIASED, REF_BIASED = {"bias": True}, {"attention_bias": True, "mlp_bias": True}
SHARED = {"numSharedExperts": 2}
REF_SHARED = {"n_shared_experts": 2, "first_k_dense_replace": 0}
LATENT = {**MLA, "qLatentDim": 12, "headDim": 8, "vHeadDim": 5}
REF_LATENT = {"q_lora_rank": 12, "qk_nope_head_dim": 8, "v_head_dim": 5}
V2, V3 = "deepseek_v2", "deepseek_v3"
STATE = {**MHA, "headDim": 8, "stateSize": 6}
GROUPED, REF_GROUPED = {"numGroups": 2, "convKernel": 3}, {"n_groups": 2, "conv_kernel": 3}
OTHER_BIASES = {"bias": True, "convBias": False}
REF_OTHER_BIASES = {"use_bias": True, "use_conv_bias": False}
HEADED = {**MHA, "numKVHeads": 2, "headDim": 4}
GATED = {**HEADED, "outputGate": True, "qkNorm": "head"}
BLOCK_INDEX = {"topK": 2, "indexHeads": 24, "indexHeadDim": 4, "blockSize": 2}
TOKEN_INDEX = {"topK": 3, "indexHeads": 24, "indexHeadDim": 8, "causal": True}
GIVEN_KEYS = {**HEADED, "headDim": 8, "bias": True, "windowSize": 3, "holdsCache": False}
SCORED, UNGATED = [SEQ, sample(7, 4, seed=4)], {"gated": False, "bias": True, "scaled": True}

CASES = [
    case("identity", SEQ, nn.Identity()),
    case("linear", SEQ, nn.Linear(WIDTH, 3), inFeatures=WIDTH, outFeatures=3),
    case("linear", LINE, nn.Linear(10, 10, False), inFeatures=10, outFeatures=10, bias=False),
    case("embedding", IDS, nn.Embedding(9, 6), TABLE),
    case("embeddingBag", IDS, nn.EmbeddingBag(9, 6, mode="mean"), TABLE),
    case("embeddingBag", IDS, nn.EmbeddingBag(9, 6, mode="sum"), TABLE, mode="sum"),
    case("embeddingBag", IDS, nn.EmbeddingBag(9, 6, mode="max"), TABLE, mode="max"),
    case("positionalEncoding", SEQ, ref.add_sinusoids, embedDim=WIDTH, maxLen=9),
    case("positionalEncoding", sample(7, 5), ref.add_sinusoids, embedDim=5, maxLen=7),
    case("learnedPositionalEmbedding", SEQ, ref.learned_positions(9), embedDim=WIDTH, maxLen=9),
    case("conv1d", LINE, nn.Conv1d(4, 8, 3, **GROUPS), CONV, GROUPS),
    case("conv2d", IMAGE, nn.Conv2d(4, 8, 3, **GROUPS), CONV, GROUPS),
    case("conv3d", VIDEO, nn.Conv3d(4, 8, 3, **GROUPS), CONV, GROUPS),
    case("conv2d", IMAGE, nn.Conv2d(4, 8, (3, 2)), CONV, kernelSize=[3, 2]),
    case("conv2d", IMAGE, nn.Conv2d(4, 8, 3, padding=1), CONV, padding="same"),
    case("conv2d", IMAGE, nn.Conv2d(4, 8, 3, padding=0), CONV, padding="valid"),
    case("depthwiseConv2d", IMAGE, nn.Conv2d(4, 4, 3, groups=4), DEPTHWISE),
    case("depthwiseConv2d", IMAGE, nn.Conv2d(4, 8, 3, 2, 1, 3, 4, False), CONV, CONV_OPTIONS),
    case("transposeConv1d", LINE, nn.ConvTranspose1d(4, 8, 3, output_padding=1, **GROUPS), PADDED),
    case("transposeConv2d", IMAGE, nn.ConvTranspose2d(4, 8, 3, output_padding=1, **GROUPS), PADDED),
    case("transposeConv2d", IMAGE, nn.ConvTranspose2d(4, 8, 3), CONV),
    case("patchEmbed", IMAGE, ref.patches((3, 2)), inChannels=4, embedDim=6, patchSize=[3, 2]),
    case("seBlock", IMAGE, ref.squeeze_excite(1), channels=4),
    case("seBlock", IMAGE, ref.squeeze_excite(4), channels=4, reduction=1),
    case("maxpool1d", LINE, nn.MaxPool1d(3, 2, 1, 2, ceil_mode=True), POOL, dilation=2),
    case("maxpool2d", IMAGE, nn.MaxPool2d(3, 2, 1, 2, ceil_mode=True), POOL, dilation=2),
    case("maxpool3d", VIDEO, nn.MaxPool3d(3, 2, 1, 2, ceil_mode=True), POOL, dilation=2),
    case("maxpool2d", IMAGE, nn.MaxPool2d((3, 2)), kernelSize=[3, 2]),
    case("avgpool1d", LINE, nn.AvgPool1d(3, 2, 1, ceil_mode=True), POOL),
    case("avgpool2d", IMAGE, nn.AvgPool2d(3, 2, 1, ceil_mode=True), POOL),
    case("avgpool3d", VIDEO, nn.AvgPool3d(3, 2, 1, ceil_mode=True), POOL),
    case("avgpool2d", IMAGE, nn.AvgPool2d((3, 2)), kernelSize=[3, 2]),
    case("adaptiveAvgPool1d", LINE, nn.AdaptiveAvgPool1d(3), outputSize=3),
    case("adaptiveMaxPool1d", LINE, nn.AdaptiveMaxPool1d(3), outputSize=3),
    case("adaptiveAvgPool2d", IMAGE, nn.AdaptiveAvgPool2d((3, 2)), outputSize=[3, 2]),
    case("adaptiveMaxPool2d", IMAGE, nn.AdaptiveMaxPool2d((3, 2)), outputSize=[3, 2]),
    case("globalAvgPool2d", IMAGE, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())),
    case("globalMaxPool2d", IMAGE, nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())),
    case("globalAvgPool1d", SEQ, lambda x: x.sum(1) / 7),
    case("globalAvgPool1d", LINE, lambda x: x.sum(2) / 10, dim=2),
    case("globalMaxPool1d", SEQ, lambda x: x.max(1).values),
    case("globalMaxPool1d", LINE, lambda x: x.max(2).values, dim=2),
    case("mean", IMAGE, lambda x: x.sum(2, keepdim=True) / 10, dim=2, keepDim=True),
    case("sum", IMAGE, lambda x: x.sum(1, keepdim=True), dim=1, keepDim=True),
    case("max", IMAGE, lambda x: x.max(3, keepdim=True).values, dim=-1, keepDim=True),
    case("max", IMAGE, lambda x: x.max(2).values, dim=2),
    case("upsample", IMAGE, nn.Upsample(size=(20, 24)), scaleFactor=[2, 3]),
    case("upsample", LINE, nn.Upsample(20, mode="area"), scaleFactor=2, mode="area"),
    case("upsample", LINE, nn.Upsample(20), scaleFactor=2, mode="nearest-exact"),
    case("upsample", LINE, nn.Upsample(20, mode="linear"), scaleFactor=2, mode="linear"),
    case("upsample", IMAGE, nn.Upsample(None, 2, "bilinear"), scaleFactor=2, mode="bilinear"),
    case("upsample", IMAGE, nn.Upsample(None, 2, "bicubic"), scaleFactor=2, mode="bicubic"),
    case("upsample", VIDEO, nn.Upsample(None, 2, "trilinear"), scaleFactor=2, mode="trilinear"),
    case("pixelShuffle", IMAGE, nn.PixelShuffle(2), upscaleFactor=2),
    case("batchNorm", RAMP, nn.BatchNorm1d(32), numFeatures=32),
    case("batchNorm", IMAGE, nn.BatchNorm2d(4, affine=False), numFeatures=4, affine=False),
    case("batchNorm1d", LINE, nn.BatchNorm1d(4, affine=False), numFeatures=4, affine=False),
    case("batchNorm2d", IMAGE, nn.BatchNorm2d(4, affine=False), numFeatures=4, affine=False),
    case("batchNorm3d", VIDEO, nn.BatchNorm3d(4, affine=False), numFeatures=4, affine=False),
    case("layerNorm", SEQ, nn.LayerNorm(WIDTH), normalizedShape=WIDTH),
    case("layerNorm", LINE, nn.LayerNorm([4, 10], bias=False), normalizedShape=[4, 10], bias=False),
    case("rmsNorm", SEQ, nn.RMSNorm(WIDTH), normalizedShape=WIDTH),
    case("rmsNorm", IMAGE, nn.RMSNorm([10, 8]), normalizedShape=[10, 8]),
    case("groupNorm", IMAGE, nn.GroupNorm(2, 4), numGroups=2, numChannels=4),
    case("relu", RAMP, nn.ReLU()),
    case("relu6", RAMP, nn.ReLU6()),
    case("leakyRelu", RAMP, nn.LeakyReLU()),
    case("elu", RAMP, nn.ELU()),
    case("selu", RAMP, nn.SELU()),
    case("gelu", RAMP, nn.GELU()),
    case("silu", RAMP, nn.SiLU()),
    case("mish", RAMP, nn.Mish()),
    case("tanh", RAMP, nn.Tanh()),
    case("sigmoid", RAMP, nn.Sigmoid()),
    case("softplus", RAMP, nn.Softplus()),
    case("hardSwish", RAMP, nn.Hardswish()),
    case("hardSigmoid", RAMP, nn.Hardsigmoid()),
    case("prelu", IMAGE, nn.PReLU()),
    case("prelu", IMAGE, nn.PReLU(4), numParameters=4),
    case("softmax", IMAGE, nn.Softmax(-1)),
    case("softmax", IMAGE, nn.Softmax(1), dim=1),
    case("logSoftmax", IMAGE, nn.LogSoftmax(2), dim=2),
    case("glu", IMAGE, nn.GLU(1), dim=1),
    case("l2Normalize", IMAGE, lambda x: x / x.norm(dim=2, keepdim=True), dim=2),
    case("dropout", SEQ, nn.Dropout(0.5)),
    case("dropout", SEQ, nn.Dropout(0.2), p=0.2),
    case("add", [SEQ, OTHER, THIRD[:, :1]], lambda a, b, c: a + b + c),
    case("multiply", [SEQ, OTHER, THIRD[:, :1]], lambda a, b, c: a * b * c),
    # A merge of many inputs is exported in another form.
    case("add", [SEQ, OTHER[:, :1]] * 9, lambda a, b, *_: 9 * (a + b)),
    case("multiply", [SEQ, OTHER[:, :1]] * 9, lambda a, b, *_: (a * b) ** 9),
    case("concatenate", [SEQ, OTHER, THIRD], lambda *xs: torch.cat(xs, 1)),
    case("concatenate", [SEQ, OTHER], lambda *xs: torch.cat(xs, 2), dim=-1),
    case("stack", [SEQ, OTHER, THIRD], lambda *xs: torch.stack(xs, 1)),
    case("stack", [SEQ, OTHER], lambda *xs: torch.stack(xs, 3), dim=-1),
    case("matmul", [sample(5, 5), sample(5, 5, seed=1)], torch.bmm),
    case("dotProduct", [SEQ, OTHER], lambda a, b: (a * b).sum(-1, keepdim=True)),
    case("featureInteraction", SEQ, ref.pairwise_dots),
    case("flatten", IMAGE, nn.Flatten()),
    case("flatten", VIDEO, nn.Flatten(2, 3), startDim=2, endDim=3),
    case("reshape", IMAGE, lambda x: x.view(2, 5, 32, 2), shape=[1, 5, -1, 2]),
    case("permute", IMAGE, lambda x: torch.einsum("bchw->bhwc", x), dims=[0, 2, 3, 1]),
    case("transpose", IMAGE, lambda x: torch.einsum("bchw->bwhc", x), dim0=1, dim1=-1),
    case("squeeze", SEQ[:, :1], lambda x: x[:, 0], dim=1),
    case("squeeze", SEQ, nn.Identity(), dim=1),
    case("unsqueeze", SEQ, lambda x: x[:, :, None], dim=2),
    case("select", IMAGE, lambda x: x[:, :, -2], dim=2, index=-2),
    case("slice", IMAGE, lambda x: x[:, :, 1::3], dim=2, start=1, end=99, step=3),
    case("pad", LINE, nn.ConstantPad1d((2, 1), 0), dim=-1, before=2, after=1),
    case("pad", IMAGE, nn.ZeroPad2d((0, 0, 3, 0)), dim=2, before=3),
    case("flip", LINE, lambda x: x[:, [3, 2, 1, 0]], dim=1),
    case("roll", LINE, lambda x: x[:, [3, 0, 1, 2]], dim=1, shift=1),
    case("roll", LINE, lambda x: x[:, [1, 2, 3, 0]], dim=-2, shift=-9),
    case("slice", IMAGE, lambda x: x[:, :3], dim=1, end=3),
    case("slice", IMAGE, lambda x: x[..., 2:-1], dim=-1, start=2, end=-1),
    case("lstm", SEQ, ref.recurrent(nn.LSTM), RNN),
    case("lstm", SEQ, ref.recurrent(nn.LSTM, **TORCH_DEEP), DEEP),
    case("gru", SEQ, ref.recurrent(nn.GRU, **TORCH_DEEP), DEEP),
    case("rnn", SEQ, ref.recurrent(nn.RNN, **TORCH_DEEP), DEEP),
    case("multiHeadAttention", SEQ, ref.self_attention(), MHA),
    case("multiHeadAttention", SEQ, ref.self_attention(causal=True), MHA, causal=True),
    case("multiHeadAttention", SEQ, ref.self_attention(window=3), MHA, windowSize=3),
    case("multiHeadAttention", SEQ, ref.self_attention(False, **REF_LOCAL), MHA, LOCAL, bias=False),
    case("crossAttention", [SEQ, OTHER], ref.cross_attention(WIDTH), MHA),
    case("crossAttention", [SEQ, LINE], ref.cross_attention(10), MHA, kvDim=10),
    case("feedForward", SEQ, ref.feed_forward(), FF),
    case("feedForward", SEQ, ref.feed_forward(bias=False), FF, bias=False),
    case("transformerBlock", SEQ, ref.encoder(4 * WIDTH), MHA),
    case("transformerBlock", SEQ, ref.encoder(HIDDEN, layers=2), MHA, FF, numLayers=2),
    case("groupedQueryAttention", SEQ, attention("llama", rotary=False), MHA, numKVHeads=2),
    case("groupedQueryAttention", SEQ, attention("llama", causal=True), GQA, causal=True),
    case("groupedQueryAttention", SEQ, attention("llama", head_dim=6), GQA, headDim=6),
    case("groupedQueryAttention", SEQ, attention("llama", **REF_BIASED), GQA, BIASED),
    case("groupedQueryAttention", SEQ, attention("qwen2"), GQA, qkvBias=True),
    case("groupedQueryAttention", SEQ, attention("qwen3"), GQA, qkNorm=True),
    case("groupedQueryAttention", SEQ, attention("mistral", **REF_LOCAL), GQA, LOCAL),
    case("mla", SEQ, attention(V2), MLA),
    case("mla", SEQ, attention(V2, **REF_LATENT), LATENT),
    case("mla", SEQ, attention(V3, **REF_LATENT, **REF_LOCAL), LATENT, LOCAL),
    case("swiglu", SEQ, ref.mlp("llama"), FF),
    case("swiglu", SEQ, ref.mlp("llama", **REF_BIASED), FF, BIASED),
    case("geglu", SEQ, ref.gemma_mlp(), FF),
    case("geglu", SEQ, ref.gemma_mlp(bias=True), FF, BIASED),
    case("mixtureOfExperts", SEQ, ref.mlp("mixtral"), MOE),
    case("mixtureOfExperts", SEQ, ref.mlp("mixtral", num_experts_per_tok=1), MOE, topK=1),
    case("mixtureOfExperts", SEQ, ref.mlp(V2, **REF_SHARED), MOE, SHARED),
    case("decoderBlock", SEQ, decoder("llama", num_key_value_heads=HEADS), MHA, FF),
    case("decoderBlock", SEQ, decoder("llama", layers=2), BLOCK, numLayers=2),
    case("decoderBlock", SEQ, decoder("llama", **REF_BIASED), BLOCK, BIASED),
    case("decoderBlock", SEQ, decoder("qwen2"), BLOCK, qkvBias=True),
    case("decoderBlock", SEQ, decoder("qwen3", head_dim=6), BLOCK, qkNorm=True, headDim=6),
    case("decoderBlock", SEQ, decoder("mistral", sliding_window=3), BLOCK, windowSize=3),
    case("decoderBlock", SEQ, decoder("mixtral"), BLOCK, EXPERTS),
    case("decoderBlock", SEQ, decoder(V3, **REF_LATENT), LATENT, FF),
    case("decoderBlock", SEQ, decoder(V2, **REF_SHARED), MLA, FF, EXPERTS, SHARED),
    case("mamba2", SEQ, mixers.mamba(), STATE),
    case("mamba2", SEQ, mixers.mamba(**REF_GROUPED), STATE, GROUPED),
    case("mamba2", SEQ, mixers.mamba(**REF_OTHER_BIASES), STATE, OTHER_BIASES),
    case("stateSpaceBlock", SEQ, mixers.state_space_block("llama", 2), STATE, FF, numLayers=2),
    case("stateSpaceBlock", SEQ, mixers.state_space_block("mixtral"), STATE, FF, EXPERTS),
    case(
        "stateSpaceBlock", SEQ, mixers.state_space_block("llama", **REF_GROUPED), STATE, FF, GROUPED
    ),
    case("gatedDeltaNet", SEQ, mixers.gated_delta_net(), STATE, GROUPED),
    case("decoderAttention", SEQ, mixers.with_sinks(3), HEADED, BIASED, sinks=True, windowSize=3),
    case("decoderAttention", SEQ, mixers.normed_over_all_heads(), HEADED, qkNorm="layer"),
    case("decoderAttention", SEQ, mixers.chunked(3), HEADED, windowSize=3, chunked=True),
    case("decoderAttention", SEQ, mixers.gated(), GATED),
    case("sparseAttention", SEQ, mixers.block_sparse(), GATED, BLOCK_INDEX, BIASED),
    case("sparseMla", SEQ, mixers.sparse_latent(), LATENT, TOKEN_INDEX),
    case("sparseMla", SEQ, mixers.sparse_latent(), LATENT, TOKEN_INDEX, windowSize=9),
    case("sharedKVAttention", [SEQ, OTHER, THIRD], mixers.over_given_keys(8, 3), GIVEN_KEYS),
    case("routedExperts", SCORED, mixers.routed(lambda: ref.mlp("llama")), MOE),
    case("routedExperts", SCORED, mixers.routed(mixers.ungated_expert, True), MOE, UNGATED),
]


def exported(net):
    report = verify(net.graph())
    # A misspelt parameter is only a warning, and would leave its option untested.
    assert report.findings == []
    return export_source(report)


def source_of(case):
    net = Builder()
    names = [net.source(f"x{n}", "input", shape=[*x.shape]) for n, x in enumerate(case.inputs)]
    net.add("layer", case.kind, *names, **case.params)
    net.add("out", "output")
    return exported(net)


def build(source):
    return define(source)["Model"]()


@torch.no_grad()
def share_random_weights(model, reference):
    # Norms start at one and many biases at zero, which would hide their being left out.
    torch.manual_seed(0)
    for weight in reference.parameters():
        weight.normal_(std=0.4)
    for name, statistic in reference.named_buffers():
        if "running_" in name:
            statistic.uniform_(0.5, 1.5)
    model.load_state_dict(dict(zip(model.state_dict(), ref.weights_of(reference), strict=True)))


@torch.no_grad()
def run(module, inputs, training):
    # The same seed makes dropout drop the same values on both sides.
    torch.manual_seed(0)
    return module.train(training)(*inputs)


def assert_same_values(source, reference, inputs):
    model, reference = build(source), deepcopy(reference)
    share_random_weights(model, reference)
    for training in (False, True):
        got, expected = run(model, inputs, training), run(reference, inputs, training)
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join([case.kind, *case.params]))
def test_a_layer_computes_what_its_reference_does(case):
    assert_same_values(source_of(case), case.reference, case.inputs)


def test_every_kind_and_every_parameter_has_a_case():
    kinds = KINDS.keys() - {"input", "output"}
    assert kinds - {case.kind for case in CASES} == set()
    wanted = {(kind, key) for kind in kinds for key in KINDS[kind].fields}
    given = {(case.kind, key) for case in CASES for key in case.params}
    # Tying takes two layers, so it has a test of its own.
    assert wanted - given == {("linear", "tiedTo")}


@pytest.mark.parametrize("kind", ["concatenate", "stack", "matmul", "crossAttention"])
def test_a_merge_takes_its_inputs_in_the_order_of_the_connections(kind):
    merge = next(case for case in CASES if case.kind == kind)
    net = Builder()
    names = [net.source(f"x{n}", "input", shape=[*x.shape]) for n, x in enumerate(merge.inputs)]
    net.add("merge", kind, *reversed(names), **merge.params)
    net.add("out", "output")
    reference = Formula(lambda layer, *inputs: layer(*reversed(inputs)), merge.reference)
    assert_same_values(exported(net), reference, merge.inputs)


def test_a_tied_head_uses_the_weight_of_its_embedding():
    net = Builder()
    net.source("ids", "input", shape=[1, 4])
    net.add("table", "embedding", **TABLE)
    net.add("head", "linear", inFeatures=6, outFeatures=9, tiedTo="table")
    net.add("out", "output")
    model = build(exported(net))
    # Only the embedding is changed, so a head that held a copy would fall behind.
    weight = nn.init.normal_(model.table.weight)
    torch.testing.assert_close(model(IDS), F.linear(weight[IDS], weight, model.head.bias))


def test_inputs_and_outputs_are_in_the_order_of_the_components():
    # Neither the names nor the depths are in that order, so no other order passes.
    net = Builder()
    net.source("z", "input", shape=[1, 7, WIDTH])
    net.source("a", "input", shape=[1, 7, WIDTH])
    net.add("bent", "tanh", "z")
    net.add("residual", "add", "bent", "a")
    net.add("deep", "output", "residual")
    net.add("bare", "output", "a")
    net.add("branch", "output", "bent")
    reference = Formula(lambda z, a: (z.tanh() + a, a, z.tanh()))
    assert_same_values(exported(net), reference, [SEQ, OTHER])


def test_rotation_leaves_an_odd_last_feature_alone():
    # Transformers has no odd rotary size, so the even size that it does have is the reference.
    latent = next(case for case in CASES if case.kind == "mla")
    rotate = define(source_of(latent))["rotate"]
    x = sample(HEADS, 7, 5)
    torch.testing.assert_close(rotate(x), torch.cat([rotate(x[..., :4]), x[..., 4:]], dim=-1))


FAULTS = {
    "relu as tanh": ("relu", "F.relu(", "torch.tanh("),
    "no rotation": ("decoderBlock", "def rotate(x):", "def rotate(x):\n    return x"),
    "no latent rotation": ("mla", "def rotate(x):", "def rotate(x):\n    return x"),
    "no attention residual": ("decoderBlock", "x + self.attention(", "self.attention("),
    "no feed-forward residual": ("decoderBlock", "x + self.feed_forward(", "self.feed_forward("),
}


@pytest.mark.parametrize(("kind", "right", "wrong"), FAULTS.values(), ids=list(FAULTS))
def test_a_planted_fault_is_caught(kind, right, wrong):
    victim = next(case for case in CASES if case.kind == kind)
    source = source_of(victim)
    faulty = source.replace(right, wrong)
    assert faulty != source
    with pytest.raises(AssertionError, match="not close"):
        assert_same_values(faulty, victim.reference, victim.inputs)
