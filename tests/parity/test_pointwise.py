"""Elementwise operators, on every kind of dtype and on the values where formulas go wrong."""

import math

import pytest
import torch

aten = torch.ops.aten

EXACT = [torch.bool, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*EXACT, *FLOATS, torch.complex64]
FINITE = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -3.5, 1e-4, 0.3, -0.97, 7.0, -8.25, 21.0, 60.0]


def values(dtype):
    if dtype.is_complex:
        return torch.randn(9, dtype=dtype)
    if dtype.is_floating_point:
        return torch.tensor([*FINITE, math.inf, -math.inf, math.nan], dtype=dtype)
    return torch.tensor([0, 1, 2, 3, -1, -7, 12, 31]).to(dtype)


def overload(name):
    packet, _, variant = name.partition(".")
    return getattr(getattr(aten, packet), variant or "default")


UNARY = """
abs neg positive sign sgn square floor ceil trunc round frac reciprocal sqrt rsqrt deg2rad rad2deg
exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
absolute negative fix arcsin arccos arctan arcsinh arccosh arctanh
bitwise_not logical_not isnan isinf isfinite isposinf isneginf isreal signbit nan_to_num
real imag angle conj_physical resolve_conj
relu relu6 sigmoid hardtanh hardsigmoid hardswish hardshrink softshrink leaky_relu elu selu celu
softplus log_sigmoid log_sigmoid_forward rrelu
erf erfc erfinv lgamma digamma sinc logit special_entr special_expit frexp.Tensor
""".split()


@pytest.mark.parametrize("name", UNARY)
def test_unary(wick, name):
    for dtype in DTYPES:
        wick.check_op(overload(name), values(dtype))


@pytest.mark.parametrize(
    "name", ["gelu", "silu", "mish", "i0", "special_i0e", "special_i1", "special_i1e"]
)
def test_unary_on_finite_values(wick, name):
    for dtype in DTYPES:
        x = values(dtype)
        wick.check_op(overload(name), x[x.isfinite()])


SPECIAL = """
erfcx ndtr ndtri log_ndtr airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0
modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1
scaled_modified_bessel_k0 scaled_modified_bessel_k1
""".split()
# PyTorch's float64 versions of these are good to about 1e-6 only.
SINGLE_PRECISION = {"airy_ai", "bessel_j0", "bessel_j1", "bessel_y1"}


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(wick, name):
    op = overload(f"special_{name}")
    x = torch.cat([values(torch.float64), torch.linspace(-30, 30, 241).double()])
    wick.check_op(op, x.float() if name in SINGLE_PRECISION else x)
    wick.check_op(op, torch.tensor([0, 1, 3]))


BINARY = """
add.Tensor sub.Tensor rsub.Tensor mul.Tensor div.Tensor true_divide.Tensor pow.Tensor_Tensor
float_power.Tensor_Tensor maximum minimum max.other min.other fmax fmin clamp_min.Tensor
clamp_max.Tensor copysign.Tensor atan2 hypot nextafter heaviside logaddexp logaddexp2 xlogy.Tensor
special_xlog1py eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor isclose
logical_and logical_or logical_xor __and__.Tensor __or__.Tensor __xor__.Tensor __lshift__.Tensor
__rshift__.Tensor gcd lcm igamma igammac
""".split()


@pytest.mark.parametrize("name", BINARY)
def test_binary_on_every_pair(wick, name):
    for dtype in DTYPES:
        wick.check_op(overload(name), values(dtype)[:, None], values(dtype))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64, *FLOATS[2:]])
def test_division_with_rounding(wick, dtype):
    x = values(dtype)
    for divisor in (x, x[x != 0]):
        for op in (aten.floor_divide.default, aten.fmod.Tensor, aten.remainder.Tensor):
            wick.check_op(op, x[:, None], divisor)
        for mode in ("floor", "trunc", None, "nearest"):
            wick.check_op(aten.div.Tensor_mode, x[:, None], divisor, rounding_mode=mode)


WITH_SCALAR = """
add.Scalar sub.Scalar rsub.Scalar mul.Scalar div.Scalar eq.Scalar ge.Scalar less.Scalar
remainder.Scalar __and__.Scalar clamp_min clamp_max copysign.Scalar xlogy.Scalar_Other fill.Scalar
add_.Scalar mul_.Scalar
""".split()


@pytest.mark.parametrize("name", WITH_SCALAR)
def test_scalars_promote_by_category(wick, name):
    for dtype in (torch.uint8, torch.int32, torch.float16, torch.float64):
        for scalar in (True, 3, 0.3):
            wick.check_op(overload(name), values(dtype), scalar)


def test_tensors_promote_by_rank_and_category(wick):
    for first in DTYPES[:-1]:
        for second in DTYPES[:-1]:
            wick.check_op(aten.add.Tensor, values(first)[:8], values(second)[:8])
            wick.check_op(aten.mul.Tensor, values(first), values(second)[3])


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 2.0, 1.7, 5])
def test_powers(wick, exponent):
    for dtype in (torch.int32, torch.float32, torch.float64):
        wick.check_op(aten.pow.Tensor_Scalar, values(dtype), exponent)
        wick.check_op(aten.pow.Scalar, exponent, values(dtype))
    wick.check_op(aten.pow.Tensor_Scalar, values(torch.complex128), exponent)


def test_half_precision_rounds_once(wick):
    large = torch.tensor([20000.0, 1000.0], dtype=torch.float16)
    wick.check_op(aten.hardswish.default, large)
    wick.check_op(aten.mul.Scalar, large, 1e-8, tolerance=(0, 0))
    wick.check_op(aten.div.Scalar, large, 1e6, tolerance=(0, 0))
    wick.check_op(aten.eq.Scalar, torch.tensor([0.1], dtype=torch.float16), 0.1)


@pytest.mark.parametrize("alpha", [2, 0.5, True, 1j])
def test_alpha_must_suit_the_result(wick, alpha):
    for dtype in (torch.bool, torch.int32, torch.float32, torch.complex64):
        wick.check_op(aten.add.Tensor, values(dtype), values(dtype).flip(0), alpha=alpha)
        wick.check_op(aten.rsub.Tensor, values(dtype), values(dtype).flip(0), alpha=alpha)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.bfloat16, torch.float32])
def test_choosing(wick, dtype):
    x = values(dtype)
    mask = torch.rand(3, len(x)) < 0.5
    for low, high in [
        (1, 3),
        (0.5, None),
        (None, 2),
        (3, 1),
        (None, None),
        (math.nan, 1),
        (0, 300),
    ]:
        wick.check_op(aten.clamp.default, x, low, high)
    wick.check_op(aten.clamp.Tensor, x, x[:, None], torch.tensor(2.5))
    wick.check_op(aten.hardtanh.default, x, -0.5, 2.5)
    wick.check_op(aten.threshold.default, x, 1.5, 9.5)
    wick.check_op(aten.where.self, mask, x, x.flip(0).double())
    wick.check_op(aten.where.ScalarOther, mask, x, 0.5)
    wick.check_op(aten.where.ScalarSelf, mask, 300, x)
    wick.check_op(aten.where.Scalar, mask, 1, 2)
    wick.check_op(aten.masked_fill.Scalar, x, mask, 2.5)
    wick.check_op(aten.masked_fill.Tensor, x, mask, torch.tensor(4.0))
    wick.check_op(aten.masked_fill_.Scalar, x, mask[0], 1)
    wick.check_op(aten.masked_fill_.Scalar, x, mask, 1)


def test_operators_with_parameters(wick):
    x, y, z = torch.randn(3, 2, 4, 6) * 3
    wick.check_op(aten.gelu.default, x, approximate="tanh")
    wick.check_op(aten.elu.default, x, 0.5, 2, 1.5)
    wick.check_op(aten.celu.default, x, 0.5)
    wick.check_op(aten.softplus.default, x, 2, 3)
    wick.check_op(aten.leaky_relu_.default, x, 2)
    wick.check_op(aten.glu.default, x, 1)
    wick.check_op(aten.prelu.default, x, torch.randn(4))
    wick.check_op(aten.prelu.default, x[0, 0, 0], torch.randn(1))
    wick.check_op(aten.addcmul.default, x, y, z[0], value=0.5)
    wick.check_op(aten.addcmul.default, x.int(), y.int(), z.int(), value=2.5)
    wick.check_op(aten.addcdiv.default, x, y, z, value=-2)
    wick.check_op(aten.lerp.Scalar, x, y, 0.8)
    wick.check_op(aten.lerp.Tensor, x, y, z[0])
    wick.check_op(aten.logit.default, x, 0.1)
    wick.check_op(aten.round.decimals, x, decimals=2)
    wick.check_op(aten.round.decimals, x * 100, decimals=-1)
    wick.check_op(aten.nan_to_num.default, values(torch.float32), 1.0, 2.0, 3.0)
    wick.check_op(
        aten.isclose.default, values(torch.float32)[:, None], values(torch.float32), 0.5, 0.1, True
    )
    wick.check_op(aten.allclose.default, x, x + 1e-3, 0.0, 1e-2)
    wick.check_op(aten.ldexp.Tensor, x, y)
    wick.check_op(aten.ldexp.Tensor, x * 1e-30, (y * 20).long())
    wick.check_op(aten.mvlgamma.default, x.abs() + 2, 3)
    wick.check_op(aten.complex.default, x, y[0])
    wick.check_op(aten.polar.default, x.abs(), y)
    for order in range(5):
        wick.check_op(aten.polygamma.default, order, x.double())
    wick.check_op(
        aten.special_zeta.default, values(torch.float64)[:15, None], values(torch.float64)[:15]
    )


POLYNOMIALS = [
    *(f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
    *("hermite_polynomial_h", "hermite_polynomial_he"),
    *("laguerre_polynomial_l", "legendre_polynomial_p"),
]


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_orthogonal_polynomials(wick, name):
    x, packet = torch.tensor(FINITE[:12], dtype=torch.float64), getattr(aten, f"special_{name}")
    degrees = torch.tensor([-2, 0, 1, 2, 3.7, 8, 9, 12], dtype=torch.float64)
    wick.check_op(packet.default, x[:, None], degrees)
    wick.check_op(packet.n_scalar, x, 4)
    wick.check_op(packet.x_scalar, 0.3, degrees)


def test_results_have_pytorchs_strides(wick):
    source = """
    def main(x: Tensor, y: Tensor):
        a, b = x.permute(2, 0, 1), y.permute(2, 0, 1).contiguous()
        column = a[:, :1, :1]
        results = [a + b, b + a, column * a, a[::2].exp(), a > 0, a.double(), a[:, 1:].clone()]
        results += [torch.where(b > 0, a, a), a.masked_fill(a > 0, 1), torch.zeros_like(a)]
        results += [column.expand(5, 3, 4) + 1, aten.hardswish(a), torch.fmax(a, a)]
        return [list(result.stride()) for result in results]
    """
    wick.check_script(source, torch.randn(3, 4, 5), torch.randn(3, 4, 5))


def test_a_scalar_input_is_not_built_in(wick):
    source = """
    def main(x: Tensor, scale: float, count: int):
        return (x * scale + count).clamp(max=scale), x**scale, torch.full([2], count), x < scale
    """
    wick.check_script(source, torch.rand(5), 2.0, 3)


def test_a_quotient_by_a_scalar_is_truncated_before_it_is_rounded(wick):
    x, divisor = torch.full([2], 1.765625, dtype=torch.bfloat16), -0.1767578125
    for other in (divisor, torch.full_like(x, divisor)):
        wick.check_op(aten.div.Tensor_mode, x, other, rounding_mode="trunc")


def test_empty_tensors_pass_through(wick):
    empty = torch.empty(0, 3)
    wick.check_op(aten.add.Tensor, empty, torch.ones(3))
    wick.check_op(aten.div.Tensor_mode, empty.int(), torch.zeros(3).int(), rounding_mode="floor")
    wick.check_op(aten.softplus.default, empty)


def test_bad_arguments_name_their_cause(wick):
    x = torch.randn(2, 3)
    wick.check_op_raises(aten.add.Tensor, x, torch.randn(2), words="[2, 3]")
    wick.check_op_raises(aten.add_.Tensor, x.int(), x, words="float32")
    wick.check_op_raises(aten.gelu.default, x, approximate="fast", words="'fast'")
    wick.check_op_raises(aten.glu.default, x, words="odd size 3")
    wick.check_op_raises(aten.prelu.default, x, torch.randn(2), words="3 channels")
    wick.check_op_raises(aten.where.self, x, x, x, words="must be bool")
    wick.check_op_raises(aten.masked_fill.Scalar, x, x, 0, words="must be bool")
    wick.check_op_raises(aten.softshrink.default, x, -1, words="-1")
    wick.check_op_raises(aten.polygamma.default, -1, x, words="negative")
    wick.check_op_raises(aten.complex.default, x, x.double(), words="float32 and float64")
