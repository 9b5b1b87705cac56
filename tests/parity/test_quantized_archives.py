"""TorchScript archives of quantized and mobile models give what torch.jit.load gives."""

import json
import re
import runpy
from pathlib import Path

import pytest
import torch
from test_torchscript import check, rewrite, save
from torch import Tensor, nn
from torch.ao import quantization
from torch.ao.nn import quantized
from torch.ao.quantization import quantize_fx

pytestmark = pytest.mark.filterwarnings("ignore")

ENGINES = [
    name for name in ("x86", "qnnpack") if name in torch.backends.quantized.supported_engines
]


@pytest.fixture(params=ENGINES)
def engine(request):
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, request.param
    yield request.param
    torch.backends.quantized.engine = before


def check_within_levels(wick, loaded, x, levels=2):
    """Engines break ties in their own ways, and a level that differs may move later ones."""
    values = loaded(x).unique()
    check(wick, loaded, x, tolerance=(0, (levels + 0.1) * values.diff().min().item()))


def planned_kernels(wick):
    done = wick.command("inspect", "module.pt", "inputs.safetensors", "--plan", "--json")
    assert done.returncode == 0, done.stderr
    return [step["kernel"] for step in json.loads(done.stdout)["steps"]]


def calibrated(model, engine, x):
    """Eager-mode static quantization."""
    model = quantization.QuantWrapper(model).eval()
    model.qconfig = quantization.get_default_qconfig(engine)._replace(
        activation=quantization.MinMaxObserver.with_args(reduce_range=engine == "x86")
    )
    for module in model.modules():
        if isinstance(module, nn.modules.conv._ConvTransposeNd):
            module.qconfig = model.qconfig._replace(weight=quantization.default_weight_observer)
    model = quantization.prepare(model)
    model(x)
    return quantization.convert(model)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.pool = nn.MaxPool2d(2)
        self.branch = nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.Hardswish())
        self.add, self.cat = quantized.FloatFunctional(), quantized.FloatFunctional()
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Dropout(), nn.Linear(64, 40)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool(self.stem(x))
        return self.head(self.cat.cat([self.add.add_relu(x, self.branch(x)), x], 1))


@pytest.mark.parametrize("form", ["traced", "scripted", "frozen"])
def test_static_quantization(wick, engine, form):
    x, model = torch.randn(4, 3, 16, 16), Residual().eval()
    quantization.fuse_modules(model.stem, [["0", "1", "2"]], inplace=True)
    model = calibrated(model, engine, x)
    model = torch.jit.trace(model, x) if form == "traced" else torch.jit.script(model)
    check_within_levels(wick, save(wick, torch.jit.freeze(model) if form == "frozen" else model), x)
    kernels = planned_kernels(wick)
    assert kernels.count("integer_product") == 3 and not {"matmul", "convolution"} & set(kernels)


def test_graph_mode_quantization(wick, engine):
    x, model = torch.randn(4, 3, 16, 16), Residual().eval()
    model = quantize_fx.prepare_fx(model, quantization.get_default_qconfig_mapping(engine), (x,))
    model(x)
    check_within_levels(wick, save(wick, quantize_fx.convert_fx(model)), x)
    assert planned_kernels(wick).count("integer_product") == 3


# With VNNI the x86 engine calls oneDNN, whose transposed convolution is far from the float layer's.
@pytest.mark.skipif("x86" not in ENGINES, reason="QNNPACK has no 3-D convolution")
@pytest.mark.parametrize("engine", ["fbgemm"], indirect=True)
@pytest.mark.parametrize(
    "layer, sizes",
    [
        (lambda: nn.Conv1d(4, 6, 3, 2, 2, 2, groups=2, bias=False), (2, 4, 30)),
        (lambda: nn.Conv2d(4, 6, (3, 1), padding=(1, 0), padding_mode="reflect"), (2, 4, 7, 6)),
        (lambda: nn.Conv3d(4, 6, (2, 3, 1), (1, 2, 1), (1, 0, 0)), (2, 4, 4, 6, 3)),
        (lambda: nn.ConvTranspose1d(4, 6, 3, 2, 1, 1), (2, 4, 15)),
        (lambda: nn.ConvTranspose2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 0), 2), (2, 4, 5, 6)),
        (lambda: nn.ConvTranspose3d(4, 6, 2, 2), (1, 4, 2, 3, 4)),
        (
            lambda: nn.Sequential(nn.BatchNorm2d(4), nn.Upsample(scale_factor=2.0)),
            (2, 4, 8, 8),
        ),
    ],
)
def test_each_kind_of_layer(wick, engine, layer, sizes):
    x = torch.randn(sizes)
    check_within_levels(
        wick, save(wick, torch.jit.trace(calibrated(layer(), "x86", x), x)), x, levels=1
    )


def test_dynamic_linear_layers(wick, engine):
    model = nn.Sequential(nn.Linear(24, 20), nn.ReLU())
    config = {nn.Linear: quantization.per_channel_dynamic_qconfig}
    model = quantization.quantize_dynamic(model, config if engine == "x86" else None)
    # QNNPACK ignores reduce_range, which the archive cannot tell.
    tolerance = (1e-4, 1e-5) if engine == "x86" else (0, 0.05)
    check(wick, save(wick, model), torch.randn(2, 5, 24), tolerance=tolerance)
    assert "integer_product" in planned_kernels(wick)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(6, 4, bidirectional=True)
        self.lstm_cell, self.gru_cell = nn.LSTMCell(6, 3), nn.GRUCell(6, 3)

    def forward(self, x: Tensor):
        packed = nn.utils.rnn.pack_padded_sequence(x, torch.tensor([3, 3, 2, 1]))
        steps, last = self.gru(packed)
        return self.lstm(x), steps.data, last, self.lstm_cell(x[0]), self.gru_cell(x[1])


@pytest.mark.skipif("x86" not in ENGINES, reason="QNNPACK has no float16 weights")
@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16], ids=str)
def test_dynamic_recurrent_layers(wick, dtype):
    kinds = {nn.LSTM, nn.GRU} | ({nn.LSTMCell, nn.GRUCell} if dtype == torch.qint8 else set())
    model, x = quantization.quantize_dynamic(Recurrent(), kinds, dtype), torch.randn(3, 4, 6)
    check(wick, save(wick, torch.jit.trace(model, x)), x)


class Lookups(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows, self.bags = (
            nn.Embedding(10, 8),
            nn.EmbeddingBag(10, 8, mode="sum", include_last_offset=True),
        )

    def forward(self, indices: Tensor):
        return self.rows(indices), self.bags(indices.flatten(), torch.tensor([0, 2, 2, 6]))


@pytest.mark.parametrize("suffix", ["", "_4bit"])
def test_embeddings(wick, suffix):
    model = Lookups()
    model.qconfig = getattr(quantization, f"float_qparams_weight_only_qconfig{suffix}")
    model = quantization.convert(quantization.prepare(model))
    # PyTorch cannot load the 4-bit tables that it saves, nor look up single rows in them.
    model.rows = Lookups().rows if suffix else model.rows
    torch.jit.script(model).save(wick.folder / "module.pt")
    indices = torch.randint(10, (2, 3))
    wick.expect(["module.pt", *wick.write_inputs({"indices": indices})], model(indices))


class Convolution(nn.Module):
    def __init__(self, packed, state):
        super().__init__()
        self.packed, self.state = packed, state

    def forward(self, x: Tensor) -> Tensor:
        levels = torch.quantize_per_tensor(x, 0.05, 64, torch.quint8)
        return torch.ops.quantized.conv2d(levels, self.packed, 0.1, 64).dequantize()


def save_with_state(wick, packed, state):
    """PyTorch writes only version 2. So `state` is saved as the last attribute, and the pickle is
    edited to build the convolution's parameters anew from it."""

    def build_from_state(content):
        key = re.compile(rb"X\x05\0\0\0stateq.(.*)(ubq.\.)$", re.DOTALL)
        start = (
            b"X\x06\0\0\0packedc__torch__.torch.classes.quantized\nConv2dPackedParamsBase\n)\x81"
        )
        edited, count = key.subn(lambda found: start + found[1] + b"b" + found[2], content)
        assert count == 1
        return edited

    save(wick, Convolution(packed, state))
    rewrite(
        wick,
        {"data.pkl": build_from_state, ".py": lambda code: re.sub(rb"  state : .*\n", b"", code)},
    )


def test_every_version_of_convolution_parameters(wick, engine):
    weight = torch.quantize_per_tensor(torch.randn(4, 2, 3, 2), 0.02, 0, torch.qint8)
    bias, lists, x = torch.randn(4), ([2, 1], [1, 0], [1, 2]), torch.randn(2, 4, 6, 7)
    want = Convolution(torch.ops.quantized.conv2d_prepack(weight, bias, *lists, 2), None)(x)
    other = torch.ops.quantized.conv2d_prepack(weight, None, [1, 1], [0, 0], [1, 1], 1)
    as_tensors = [[torch.tensor([number]) for number in numbers] for numbers in lists]
    words = ["module.pt", *wick.write_inputs({"x": x})]
    settings = [2, *sum(lists, []), 0, 0, 2, 0]
    for state in (
        (weight, bias, *as_tensors, torch.tensor([2])),
        (3, settings, (None, weight, bias)),
    ):
        save_with_state(wick, other, state)
        wick.expect(words, want, (0, 0.11))
    for state in (3, settings[1:], (None, weight, bias)), (3, settings, (None,)), ("4", bias):
        save_with_state(wick, other, state)
        wick.expect_failure(words, "its state has an unknown form")


def test_a_model_optimized_for_mobile(wick):
    fixtures, x = Path(__file__).parent.parent / "fixtures", torch.randn(2, 2, 6, 5)
    want = runpy.run_path(str(fixtures / "make_mobile.py"))["model"]()(x)
    wick.expect([str(fixtures / "mobile.pt"), *wick.write_inputs({"input": x})], want, (1e-4, 1e-5))


class Training(nn.Module):
    def forward(self, x: Tensor, scale: Tensor, zero: Tensor):
        leaves = [t.detach().requires_grad_() for t in [x, scale, zero]]
        y = torch._fake_quantize_learnable_per_channel_affine(
            leaves[0], leaves[1], leaves[2], 1, 0, 15, 0.5
        )
        y = y + torch.fake_quantize_per_tensor_affine(leaves[0], 0.1, 3, 0, 15)
        return torch.autograd.grad([(y * x.cos()).sum()], leaves)


def test_fake_quantization_has_pytorchs_gradients(wick):
    scale, zero = torch.tensor([0.05, 0.1, 0.2]), torch.tensor([3.0, 8, 12])
    check(wick, save(wick, Training()), torch.randn(6, 3), scale, zero)
