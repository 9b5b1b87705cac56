"""Making, converting and filling tensors, and drawing random ones."""

import math

import pytest
import torch

aten = torch.ops.aten

DTYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16]
DTYPES += [torch.float32, torch.float64, torch.complex64]


@pytest.mark.parametrize("dtype", [None, *DTYPES])
def test_constants(wick, dtype):
    like = torch.ones(3, 2, dtype=torch.int16).T
    for value in (True, 7, 2.5, 1 + 2j, 300):
        wick.check_op(aten.full.default, [2, 3], value, dtype=dtype)
    wick.check_op(aten.scalar_tensor.default, 3, dtype=dtype)
    wick.check_op(aten.zeros.default, [2, 0], dtype=dtype)
    wick.check_op(aten.ones.default, [], dtype=dtype)
    wick.check_op(aten.full_like.default, like, 2.5, dtype=dtype)
    wick.check_op(aten.ones_like.default, like, dtype=dtype)
    wick.check_op(aten.new_zeros.default, like, [4], dtype=dtype)
    wick.check_op(aten.new_full.default, like, [4], 3, dtype=dtype)
    wick.check_op(aten.eye.m, 2, 4, dtype=dtype)


@pytest.mark.parametrize("dtype", [None, torch.bool, torch.int32, torch.int64, torch.float64])
def test_ranges(wick, dtype):
    for bounds in [
        (0, 10, 3),
        (10, -3, -4),
        (4, 4, 1),
        (0.5, 3.7, 1.2),
        (1, 0, 1),
        (0, 1, 0),
        (0, math.inf, 1),
    ]:
        wick.check_op(aten.arange.start_step, *bounds, dtype=dtype)
    wick.check_op(aten.arange.default, 2.5, dtype=dtype)
    wick.check_op(aten.arange.start, 2**53 + 1, 2**53 + 4, dtype=torch.int64)


@pytest.mark.parametrize("dtype", [None, torch.int32, torch.float64, torch.complex64])
def test_evenly_spaced_points(wick, dtype):
    for steps in (-1, 0, 1, 2, 7):
        wick.check_op(aten.linspace.default, -2.5, 7.7, steps, dtype=dtype)
        wick.check_op(aten.logspace.default, 0.5, 4.7, steps, 3.0, dtype=dtype)
    wick.check_op(aten.linspace.Tensor_Scalar, torch.tensor(1), 9, 5, dtype=dtype)
    wick.check_op(aten.linspace.default, 1j, 2, 4, dtype=dtype)


def test_conversions(wick):
    x = torch.tensor([0, 1, 2.7, 0.1, 100.5])
    for source in DTYPES:
        for target in DTYPES:
            wick.check_op(aten.to.dtype, x.to(source), target, tolerance=(0, 0))
    wick.check_op(aten.copy.default, torch.zeros(2, 5).int(), x)
    wick.check_op(aten.copy_.default, torch.zeros(5, 2).T, x.double())
    wick.check_op(aten.type_as.default, x, x.long())
    wick.check_op(aten.fill_.Tensor, x, torch.tensor(3))
    wick.check_op(aten.zero_.default, x[::2])
    wick.check_op_raises(aten.copy_.default, x, x[:2], words="[2]")
    wick.check_op_raises(aten.fill_.Tensor, x, x, words="no dimensions")
    wick.check_op_raises(aten.zeros.default, [-1], words="-1")
    wick.check_op_raises(
        aten.clone.default, x, memory_format=torch.channels_last, words="4 dimensions"
    )


def test_a_needless_conversion_returns_its_input(wick):
    source = """
    def main(x: Tensor):
        y = x.clone()
        y.to(torch.float32).add_(1)
        y.contiguous().type_as(x).add_(2)
        aten.dropout(y, 0.5, False).add_(4)
        y.to(torch.float32, copy=True).add_(8)
        y.double().add_(16)
        return y, y.contiguous(memory_format=torch.channels_last).stride()
    """
    wick.check_script(source, torch.randn(2, 3, 4, 5))


@pytest.mark.parametrize(
    "draw",
    [
        "torch.rand([3, 700])",
        "torch.rand([9], dtype=torch.float64)",
        "torch.rand([9], dtype=torch.complex64)",
        "torch.randn([5])",
        "torch.randn([32])",
        "torch.randn([37])",
        "torch.randn([37], dtype=torch.float64)",
        "torch.randn([20], dtype=torch.complex64)",
        "torch.randint(-5, 100, [20])",
        "torch.randint(1 << 30, [20])",
        "torch.randint(1 << 40, [20])",
        "torch.randperm(50)",
        "torch.rand_like(torch.empty([4, 3]).t())",
        "torch.empty([9]).uniform_(-2.0, 3.0)",
        "torch.empty([9], dtype=torch.int8).random_()",
        "torch.normal(torch.ones([20]), torch.full([20], 3.0))",
        "torch.bernoulli(torch.rand([40]))",
        "torch.multinomial(torch.rand([3, 9]), 7, True)",
        "torch.poisson(torch.arange(60.0) ** 2 / 40)",
        "torch.binomial(torch.arange(90.0).double() * 2, torch.rand([90]).double())",
        "torch._standard_gamma(torch.arange(40.0) / 8)",
        "torch._sample_dirichlet(torch.rand([5, 4]) * 3)",
    ],
)
def test_a_seed_gives_pytorchs_numbers(wick, draw):
    source = f"""
    def main():
        torch.manual_seed(42)
        first = {draw}
        return first, {draw}
    """
    wick.check_script(source)


@pytest.mark.parametrize(
    "draw, mean, variance",
    [
        ("x.bernoulli_(0.25)", 0.25, 0.1875),
        ("x.exponential_(2.0)", 0.5, 0.25),
        ("x.geometric_(0.8)", 1.25, 0.3125),
        ("x.log_normal_(0.0, 0.5).log()", 0, 0.25),
        ("x.cauchy_().atan()", 0, math.pi**2 / 12),
        ("torch.dropout(x, 0.2, True)", 1, 0.25),
        ("torch.feature_dropout(x, 0.2, True)", 1, 0.25),
        ("torch.alpha_dropout(x.normal_(), 0.3, True)", 0, 1),
        ("torch.rrelu(-x, 0.0, 1.0, True)", -0.5, 1 / 12),
        ("torch.multinomial(x * torch.arange(1, 3), 2)[:, 0].float()", 2 / 3, 2 / 9),
    ],
)
def test_distributions_have_their_moments(wick, draw, mean, variance):
    source = f"""
    def main():
        torch.manual_seed(1)
        x = torch.ones([50000, 2])
        y = {draw}
        return y.mean(), y.var()
    """
    want = torch.tensor(float(mean)), torch.tensor(float(variance))
    wick.expect(wick.write_script(source), want, tolerance=(0, 0.015))


def test_bad_distributions_are_refused(wick):
    x = torch.tensor([0.5, -1.0])
    wick.check_op_raises(aten.dropout.default, x, 1.5, False, words="1.5")
    wick.check_op_raises(aten.bernoulli.default, x, words="from 0 to 1")
    wick.check_op_raises(aten.multinomial.default, x, 1, words="not negative")
    wick.check_op_raises(aten.multinomial.default, x.abs(), 3, words="3 samples")
    wick.check_op_raises(aten.randint.low, 3, 3, [2], words="empty")
