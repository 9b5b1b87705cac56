"""Quantization on plain tensors: PT2E's operators, their plans, and weight-only products."""

import json

import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F

aten = torch.ops.aten
ops = torch.ops.quantized_decomposed
INT8 = (-128, 127, torch.int8)
UINT8 = (0, 255, torch.uint8)
CLOSE = (1e-4, 1e-4)


def levels(*sizes, dtype=torch.int8):
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, sizes, dtype=dtype)


def steps(*sizes):
    return torch.rand(sizes) * 0.05 + 0.01


@pytest.mark.parametrize(
    "low, high, dtype", [INT8, (0, 127, torch.uint8), (-999, 999, torch.int32)]
)
def test_per_tensor(wick, low, high, dtype):
    x = torch.cat([torch.randn(50) * 9, torch.arange(-8, 8) / 16, torch.tensor([1e30, -torch.inf])])
    q = levels(3, 7).to(dtype)
    scale, zero = torch.tensor([0.125], dtype=torch.float64), torch.tensor([5])
    bounds = torch.tensor(low), torch.tensor(high)
    for op, data in (ops.quantize_per_tensor, x), (ops.dequantize_per_tensor, q):
        wick.check_op(op.default, data, 0.125, 5, low, high, dtype)
        wick.check_op(op.tensor, data, scale, zero, low, high, dtype)
        wick.check_op(op.tensor2, data, scale, zero, *bounds, dtype)
    wick.check_op(ops.quantize_per_tensor.default, x.bfloat16(), 0.3, 0, low, high, dtype)
    wick.check_op(
        ops.dequantize_per_tensor.default, q, 0.3, 1, low, high, dtype, out_dtype=torch.half
    )


def test_per_channel_token_and_group(wick):
    x, q, zeros = torch.randn(4, 6, 8), levels(4, 6, 8), torch.randint(-9, 9, (6,))
    wick.check_op(ops.quantize_per_channel.default, x, steps(6).double(), zeros, 1, *INT8)
    wick.check_op(ops.dequantize_per_channel.default, q, steps(6), zeros, -2, *INT8)
    wick.check_op(ops.dequantize_per_channel.default, q[:0], steps(8), None, 2, *INT8)
    wick.check_op(ops.fake_quant_per_channel.default, x, steps(6), zeros, 1, -8, 7)
    by_token = steps(4, 6, 1), torch.randint(-9, 9, (4, 6, 1))
    wick.check_op(ops.quantize_per_token.default, x, *by_token, *INT8)
    wick.check_op(ops.dequantize_per_token.default, q, *by_token, *INT8, torch.bfloat16)
    by_group = steps(6, 2), torch.randn(6, 2)
    wick.check_op(ops.quantize_per_channel_group.default, x[0], *by_group, *INT8, 4)
    wick.check_op(ops.dequantize_per_channel_group.default, q[0], *by_group, *INT8, 4, torch.float)
    wick.check_op(
        ops.dequantize_per_channel_group.default, q[0], steps(6, 1), None, *INT8, 32, torch.half
    )
    wick.check_op(ops.convert_element_type.no_fuse, x, torch.float16)


@pytest.mark.parametrize(
    "x",
    [torch.linspace(-1, 3, 24), torch.linspace(2, 5, 24), torch.zeros(24)],
    ids=["mixed", "positive", "zero"],
)
def test_choosing_parameters(wick, x):
    x = x.view(4, 6)
    wick.check_op(ops.choose_qparams.tensor, x, -128, 127, 1e-6, torch.int8)
    wick.check_op(ops.choose_qparams_symmetric.tensor, -x, 0, 255, 1e-6, torch.uint8)
    wick.check_op(ops.choose_qparams_per_token.default, x, torch.int8)
    wick.check_op(ops.choose_qparams_per_token_asymmetric.default, x, torch.int8)
    wick.check_op(aten._choose_qparams_per_tensor.default, x, True, tolerance=(1e-6, 0))


def test_bad_parameters_are_named(wick):
    def fails(op, *args, words):
        wick.expect_failure(wick.operator_words(op, args, {}), words)

    x = torch.randn(2, 6)
    fails(ops.quantize_per_tensor.default, x, 0.1, 0, -129, 127, torch.int8, words="-129 to 127")
    fails(ops.quantize_per_tensor.default, x, 0.1, 0, 0, 9, torch.int64, words="int32, not int64")
    fails(ops.dequantize_per_tensor.default, levels(2), 0.1, 0, *UINT8, words="not the stated")
    fails(ops.quantize_per_channel.default, x, steps(5), levels(5), 1, *INT8, words="axis 1")
    fails(ops.quantize_per_channel_group.default, x, steps(2, 2), x, *INT8, 4, words="groups of 4")


def test_fake_quantization(wick):
    x, scales, zeros = torch.randn(3, 5, 4), steps(5), torch.randint(16, (5,), dtype=torch.int32)
    wick.check_op(aten.fake_quantize_per_tensor_affine_cachemask.default, x, 0.1, 3, 0, 15)
    wick.check_op(aten.fake_quantize_per_tensor_affine.default, x.half(), 0.125, 3, 0, 15)
    wick.check_op(aten.fake_quantize_per_tensor_affine.default, x, 0.1, 16, 0, 15)
    wick.check_op(
        aten.fake_quantize_per_tensor_affine.tensor_qparams, x, scales[:1], zeros[:1], 0, 15
    )
    wick.check_op(
        aten.fake_quantize_per_channel_affine_cachemask.default, x, scales, zeros, 1, 0, 15
    )
    wick.check_op(
        aten._fake_quantize_learnable_per_channel_affine.default, x, scales, zeros + 0.3, 1, 0, 15
    )


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("seen", [torch.inf, -0.5])
def test_observers_update_their_state(wick, seen, channels, symmetric):
    on, lowest = torch.tensor([1]), torch.full((channels,), seen)
    state = lowest, -lowest, torch.ones(channels), torch.zeros(channels, dtype=torch.int32)
    settings = 0.1, -128, 127, 0, channels > 1, symmetric
    wick.check_op(
        aten._fused_moving_avg_obs_fq_helper.default, torch.randn(4, 9), on, on, *state, *settings
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("rows", [1, 7])
def test_weight_only_products(wick, rows, dtype):
    x, tolerance = (
        torch.randn(rows, 64, dtype=dtype),
        CLOSE if dtype == torch.float32 else (0.02, 0.02),
    )
    wick.check_op(
        aten._weight_int8pack_mm.default,
        x,
        levels(20, 64),
        steps(20).to(dtype),
        tolerance=tolerance,
    )
    nibbles = torch.randint(16, (80, 64), dtype=torch.int32)
    wick.check_op(aten._convert_weight_to_int4pack_for_cpu.default, nibbles, 1)
    packed, scales = aten._convert_weight_to_int4pack_for_cpu(nibbles, 1), steps(2, 80, 2).to(dtype)
    wick.check_op(
        aten._weight_int4pack_mm_for_cpu.default, x, packed, 32, scales, tolerance=tolerance
    )


@pytest.mark.skipif(torch.backends.kleidiai.is_available(), reason="KleidiAI packs in its own way")
@pytest.mark.parametrize("block, bias", [(64, None), (32, torch.ones(5))])
def test_dynamic_int4_products(wick, block, bias):
    arguments = levels(5, 32, dtype=torch.uint8), steps(5, 64 // block), bias, block, 64, 5
    wick.check_op(aten._dyn_quant_pack_4bit_weight.default, *arguments)
    packed = aten._dyn_quant_pack_4bit_weight(*arguments)
    wick.check_op(
        aten._dyn_quant_matmul_4bit.default,
        torch.randn(3, 64),
        packed,
        block,
        64,
        5,
        tolerance=CLOSE,
    )


def test_torchao_blocks_are_groups(wick):
    x = torch.randn(6, 8)
    words = wick.write_script("""
        def main(x: Tensor):
            s, z = torch.ops.torchao.choose_qparams_affine(
                x, "SYMMETRIC", [1, 4], torch.int8, -8, 7
            )
            q = torch.ops.torchao.quantize_affine(x, [1, 4], s, z, torch.int8, -8, 7)
            return s, q, torch.ops.torchao.dequantize_affine(q, [1, 4], s, z, torch.int8)
    """)
    scales = x.view(6, 2, 4).abs().amax(2) / 7.5
    settings = scales, torch.zeros(6, 2), -8, 7, torch.int8, 4
    q = ops.quantize_per_channel_group(x, *settings)
    want = scales, q, ops.dequantize_per_channel_group(q, *settings, torch.float32)
    wick.expect(words + wick.write_inputs({"x": x}), want)


class Layer(torch.nn.Module):
    """A product as convert_pt2e leaves it. Its scales are powers of two and its sums are small, so
    that float32 is exact, and PyTorch's levels are the only right ones."""

    def __init__(self, product, sizes, *, weight_zero=0, rounding="static", requantizes=True):
        super().__init__()
        self.product, self.rounding, self.requantizes = product, rounding, requantizes
        self.register_buffer("weight", levels(*sizes))
        self.register_buffer("scales", 2.0 ** torch.randint(-10, -8, sizes[:1]))
        self.register_buffer("zeros", torch.full(sizes[:1], weight_zero))
        self.register_buffer("bias", torch.randint(-9, 9, sizes[:1]) / 8)

    def rounded(self, x):
        if self.rounding == "static":
            q = ops.quantize_per_tensor(x, 2**-5, 100, *UINT8)
            return ops.dequantize_per_tensor(q, 2**-5, 100, *UINT8)
        if self.rounding == "dynamic":
            chosen = ops.choose_qparams.tensor(x, -128, 127, 1e-6, torch.int8)
            q = ops.quantize_per_tensor.tensor(x, *chosen, *INT8)
            return ops.dequantize_per_tensor.tensor(q, *chosen, *INT8)
        chosen = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
        q = ops.quantize_per_token(x, *chosen, *INT8)
        return ops.dequantize_per_token(q, *chosen, *INT8, torch.float32)

    def forward(self, x):
        weight = ops.dequantize_per_channel(self.weight, self.scales, self.zeros, 0, *INT8)
        y = self.product(self.rounded(x), weight, self.bias).relu()
        return ops.quantize_per_tensor(y, 2**-4, -7, *INT8) if self.requantizes else y


class ChannelsLast(torch.nn.Module):
    def forward(self, x):
        return x.movedim(1, -1).contiguous()


def planned_steps(wick, *words):
    done = wick.command("inspect", *words, "inputs.safetensors", "--plan", "--json")
    assert done.returncode == 0, done.stderr
    return [json.dumps(step) for step in json.loads(done.stdout)["steps"]]


def convolution(**options):
    return lambda x, weight, bias: getattr(F, f"conv{x.dim() - 2}d")(x, weight, bias, **options)


@pytest.mark.parametrize(
    "product, weight, image, options",
    [
        (F.linear, (21, 40), (2, 9, 40), {}),
        (F.linear, (21, 40), (1, 40), {"weight_zero": 3}),
        (F.linear, (21, 40), (2, 9, 40), {"rounding": "dynamic", "requantizes": False}),
        (F.linear, (21, 40), (2, 9, 40), {"rounding": "token", "requantizes": False}),
        (convolution(padding=1, stride=2), (18, 3, 3, 3), (2, 3, 11, 10), {}),
        (
            convolution(padding=1),
            (8, 3, 3, 3),
            (1, 3, 6, 6),
            {"rounding": "dynamic", "requantizes": False},
        ),
        (convolution(padding=2, dilation=2, groups=2), (10, 3, 3), (2, 6, 15), {"weight_zero": -2}),
        (convolution(padding=1, groups=20), (20, 1, 3, 3), (1, 20, 7, 7), {}),
    ],
)
def test_products_run_on_levels(wick, product, weight, image, options):
    layer = Layer(product, weight, **options)
    model = layer if product is F.linear else torch.nn.Sequential(layer, ChannelsLast())
    wick.check_module(model, torch.randn(image), tolerance=(0, 0) if layer.requantizes else CLOSE)
    (step,) = [step for step in planned_steps(wick, "module.pt2") if "integer_product" in step]
    assert "clamp" in step and ("requantized" in step) == layer.requantizes


def test_levels_pass_from_layer_to_layer_with_nothing_between(wick):
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first = Layer(convolution(padding=1), (8, 4, 3, 3))
            self.register_buffer("weight", levels(5, 8, 1, 1))

        def forward(self, x):
            y = ops.dequantize_per_tensor(self.first(x), 2**-4, -7, *INT8)
            return F.conv2d(y, ops.dequantize_per_tensor(self.weight, 2**-7, 0, *INT8))

    wick.check_module(Block(), torch.randn(1, 4, 6, 6), decompose=True, tolerance=CLOSE)
    on_levels = ["integer_product" in step for step in planned_steps(wick, "module.pt2")]
    assert on_levels[:3] == [False, True, True] and len(on_levels) <= 4


def test_a_weight_that_is_only_widened_stays_narrow(wick):
    class WeightOnly(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", levels(35, 48))
            self.register_buffer("scales", steps(35))

        def forward(self, x):
            return aten._weight_int8pack_mm(x, self.weight, self.scales)

    wick.check_module(WeightOnly(), torch.randn(9, 48), tolerance=CLOSE)
    (step,) = [step for step in planned_steps(wick, "module.pt2") if "matmul" in step]
    assert "int8[48, 35]" in step


def test_an_activation_between_quantizations_is_a_table(wick):
    class Activation(torch.nn.Module):
        def forward(self, x):
            y = F.relu6(ops.dequantize_per_tensor(x, 0.07, -20, *INT8))
            return ops.quantize_per_tensor(y, 0.023, 3, *UINT8)

    wick.check_module(Activation(), levels(7, 301))
    (step,) = planned_steps(wick, "module.pt2")
    assert "byte_table" in step
