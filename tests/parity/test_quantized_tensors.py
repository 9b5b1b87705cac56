"""PyTorch's quantized tensors and packed parameters, in scripts."""

import pytest
import torch

pytestmark = pytest.mark.filterwarnings("ignore")

# `a` and `b` are quantized images, and each row of `c` has a float for each of their channels.
SCRIPT = """
def main(x: Tensor, y: Tensor):
    a = aten.quantize_per_tensor(x, 0.03, {zero}, {dtype})
    b = aten.quantize_per_tensor(y, 0.05, {zero} - 9, {dtype})
    c = y.view(-1, 6)
    results = [{expressions}]
    return [(r.int_repr(), r.q_scale(), r.q_zero_point()) for r in results]
"""
QINT8, QUINT8, QINT32 = 12, 13, 14

EXACT = """
aten.avg_pool2d(a, [2, 2]),
a, a.view(6, -1).t().contiguous(), a.flatten(1)[1:], a.chunk(2, 1)[1].unsqueeze(0),
a.clone().relu_(), aten.hardtanh(a, -0.5, 1.0), torch.cat([a, a], 1), a.flip([2]),
aten.max_pool2d(a, [3, 3], [2, 2], [1, 1]), aten.upsample_nearest2d(a, [7, 9]), a.max(),
aten.pad(a, [1, 2], 'constant', 0.0), aten.pad(a, [1, 1, 1, 1], 'reflect'),
torch.dropout(a, 0.5, False), Q.relu6(a), Q.add_scalar(a, 0.3), Q.mul_scalar(a, -2.0),
Q.mul_scalar(a, 0.0), Q.threshold(a, 0.5, -1.0),
"""
ROUNDED = """
aten.adaptive_avg_pool2d(a, [1, 1]), a.mean([2, 3]), torch.sigmoid(a),
torch.tanh(a), aten.hardsigmoid(a), aten.gelu(a), aten.leaky_relu(a, 0.1),
aten.upsample_bilinear2d(a, [7, 9], False), Q.add(a, b, 0.07, 60), Q.add_relu(a, b, 0.07, 60),
Q.mul(a, b, 0.04, 60), Q.add_scalar(a, 9.0), Q.add_scalar_relu(a, -9.0),
Q.cat([a, b], 1, 0.04, 70), Q.cat_relu([a, b], 0, None, None),
Q.matmul(a, b.transpose(2, 3), 0.1, 64), Q.hardswish(a, 0.02, 30), Q.elu(a, 0.02, 60),
Q.celu(a, 0.02, 60, 0.5), Q.leaky_relu(a, 0.2, False, 0.03, 40), aten.channel_shuffle(a, 2),
Q.sigmoid(a, 0.01, 0), Q.softmax(a, 1, 0.004, 0),
Q.layer_norm(a, [5], y[0, 0, 0], y[0, 0, 1], 1e-5, 0.05, 64),
Q.group_norm(a, 2, None, None, 1e-5, 0.05, 64), Q.instance_norm(a, None, None, 1e-5, 0.05, 64),
Q.batch_norm2d_relu(a, c[0], c[1], c[2], c[3].exp(), 1e-5, 0.05, 64),
"""


def check(wick, expressions, dtype, levels_off):
    listed = expressions.replace("Q.", "torch.ops.quantized.")
    source = SCRIPT.format(zero=120 if dtype == QUINT8 else 4, dtype=dtype, expressions=listed)
    wick.check_script(
        source, torch.randn(2, 6, 4, 5), torch.randn(2, 6, 4, 5), tolerance=(1e-6, levels_off)
    )


@pytest.mark.parametrize("dtype", [QUINT8, QINT8])
def test_operators_that_keep_levels_are_exact(wick, dtype):
    check(wick, EXACT, dtype, 0)


def test_operators_that_round_are_within_a_level(wick):
    check(wick, ROUNDED, QUINT8, 1)


def test_int32_levels(wick):
    check(wick, "a, a.relu(), aten.quantize_per_tensor(x * 1e12, 1.0, 0, 14)", QINT32, 0)


def test_per_channel_and_dynamic_parameters(wick):
    source = """
    def main(x: Tensor, scales: Tensor, zeros: Tensor):
        q = aten.quantize_per_channel(x, scales, zeros, 1, 12).unsqueeze(0).clone()
        d = aten.quantize_per_tensor_dynamic(x, 13, True)
        parameters = q.q_per_channel_scales(), q.q_per_channel_zero_points(), q.q_per_channel_axis()
        return q.int_repr(), q.dequantize(), parameters, d.dequantize(), d > 0.5, d.q_zero_point()
    """
    wick.check_script(source, torch.randn(3, 4, 5), torch.rand(4).double() / 9, torch.arange(4))


@pytest.mark.parametrize("bits", ["byte", "4bit", "2bit"])
def test_fused_embedding_tables(wick, bits):
    source = f"""
    def main(weight: Tensor, indices: Tensor, offsets: Tensor, factors: Tensor, mapping: Tensor):
        table = torch.ops.quantized.embedding_bag_{bits}_prepack(weight)
        bags = torch.ops.quantized.embedding_bag_{bits}_rowwise_offsets(
            table, indices, offsets, False, 0, True, factors, mapping, False
        )
        return table, torch.ops.quantized.embedding_bag_{bits}_unpack(table), bags
    """
    indices, mapping = torch.tensor([0, 3, 3, 1, 2]), torch.tensor([2, -1, 0, 1], dtype=torch.int32)
    wick.check_script(
        source, torch.randn(3, 8), indices, torch.tensor([0, 2, 2]), torch.rand(5), mapping
    )


def test_mobile_contexts_clamp_their_layers(wick):
    words = wick.write_script("""
        def main(x: Tensor, w: Tensor, b: Tensor):
            linear = torch.ops.prepacked.linear_clamp_prepack(w[:, 0, 0], b, 0, None)
            conv = torch.ops.prepacked.conv2d_clamp_prepack(w, b, [2, 1], [1, 0], [1, 2], 2, -1, 1)
            up = torch.ops.prepacked.conv2d_transpose_clamp_prepack(
                w, None, [2, 2], [1, 0], [0, 1], [1, 1], 1
            )
            return (
                torch.ops.prepacked.linear_clamp_run(x[..., :3], linear),
                torch.ops.prepacked.conv2d_clamp_run(x, conv),
                torch.ops.prepacked.conv2d_transpose_clamp_run(x, up),
            )
    """)
    x, w, b = torch.randn(2, 4, 6, 7), torch.randn(4, 2, 3, 3), torch.randn(4)
    want = (
        torch.nn.functional.linear(x[..., :3], w[:, 0, 0], b).relu(),
        torch.conv2d(x, w, b, [2, 1], [1, 0], [1, 2], 2).clamp(-1, 1),
        torch.conv_transpose2d(x, w, None, 2, [1, 0], [0, 1]),
    )
    wick.expect(words + wick.write_inputs({"x": x, "w": w, "b": b}), want)


@pytest.mark.parametrize(
    "expression, message",
    [
        ("aten.quantize_per_tensor(x, 0.1, 256, 13)", "zero point 256 is outside"),
        ("x.int_repr()", "not quantized"),
        ("aten.quantize_per_channel(x, x[0], x[0].long(), 1, 12).view(-1)", "per channel"),
        ("aten.quantize_per_channel(x, x[0], x[0].long(), 1, 12).q_scale()", "per channel"),
        ("aten.quantize_per_tensor(x, 0.1, 0, 13).exp()", "QuantizedTensor"),
        ("torch.ops.wick.packed_window(torch.ops.quantized.linear_prepack(x))", "no such"),
    ],
)
def test_misuse_is_named(wick, expression, message):
    words = wick.write_script(f"def main(x: Tensor):\n    return {expression}")
    done = wick.command("run", *words, *wick.write_inputs({"x": torch.ones(2, 3)}))
    assert done.returncode == 1 and message in done.stderr


def test_prelu_agrees_with_the_float_operator(wick):
    """PyTorch's quantized kernel does not: it scales positive values too."""
    words = wick.write_script("""
        def main(x: Tensor, w: Tensor):
            a, b = aten.quantize_per_tensor(x, 1.0, 8, 13), aten.quantize_per_tensor(w, 0.25, 0, 13)
            return torch.ops.quantized.prelu(a, b, 0.25, 100).dequantize()
    """)
    x, w = torch.arange(-6.0, 6).view(2, 3, 2), torch.tensor([0.25, 0.5, 2])
    wick.expect(words + wick.write_inputs({"x": x, "w": w}), torch.prelu(x, w))
