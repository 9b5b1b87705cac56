"""Special functions that are formulas in the primitive ones, and the names of torch.special."""

import math

import torch
from torch import Tensor
from torch.types import Number

from .registry import aten, register_decomposition


@register_decomposition(aten.sinc.default, dtypes="all", promotion="float")
@register_decomposition(aten.special_sinc.default, dtypes="all", promotion="float")
def sinc(input: Tensor) -> Tensor:
    angle = input * math.pi
    return torch.where(input == 0, 1, torch.sin(angle) / angle)


@register_decomposition(aten.logit.default, dtypes="real", promotion="float")
@register_decomposition(aten.special_logit.default, dtypes="real", promotion="float")
def logit(input: Tensor, eps: float | None) -> Tensor:
    if eps is not None and eps >= 0:
        input = torch.where(input < eps, eps, torch.clamp(input, None, 1 - eps))
    return torch.log(input / (1 - input))


def gap_below(input: Tensor, other: Tensor) -> Tensor:
    """The smaller minus the larger, where equal infinities are no distance apart."""
    return torch.where(input == other, 0, -torch.abs(input - other))


@register_decomposition(aten.logaddexp.default, dtypes="floating|complex", promotion="common")
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    if input.is_complex():
        first_wins = torch.real(input) > torch.real(other)
        larger = torch.where(first_wins, input, other)
        return larger + torch.log1p(torch.exp(torch.where(first_wins, other, input) - larger))
    return torch.maximum(input, other) + torch.log1p(torch.exp(gap_below(input, other)))


@register_decomposition(aten.logaddexp2.default, dtypes="floating", promotion="common")
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    excess = torch.log1p(torch.exp2(gap_below(input, other))) / math.log(2.0)
    return torch.maximum(input, other) + excess


@register_decomposition(aten.xlogy.Tensor, dtypes="real", promotion="float")
@register_decomposition(aten.special_xlogy.default, dtypes="real", promotion="float")
def xlogy(input: Tensor, other: Tensor) -> Tensor:
    return torch.where((input == 0) & ~torch.isnan(other), 0, input * torch.log(other))


@register_decomposition(aten.xlogy.Scalar_Self)
@register_decomposition(aten.special_xlogy.self_scalar)
def xlogy_of_scalar(input: Number, other: Tensor) -> Tensor:
    return torch.xlogy(torch.scalar_tensor(input, dtype=torch.result_type(input, other)), other)


@register_decomposition(aten.xlogy.Scalar_Other)
@register_decomposition(aten.special_xlogy.other_scalar)
def xlogy_by_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.xlogy(input, torch.scalar_tensor(other, dtype=torch.result_type(input, other)))


@register_decomposition(aten.special_xlog1py.default, dtypes="real", promotion="float")
def xlog1py(input: Tensor, other: Tensor) -> Tensor:
    return torch.where((input == 0) & ~torch.isnan(other), 0, input * torch.log1p(other))


@register_decomposition(aten.special_xlog1py.self_scalar)
def xlog1py_of_scalar(input: Number, other: Tensor) -> Tensor:
    return aten.special_xlog1py(
        torch.scalar_tensor(input, dtype=torch.result_type(input, other)), other
    )


@register_decomposition(aten.special_xlog1py.other_scalar)
def xlog1py_by_scalar(input: Tensor, other: Number) -> Tensor:
    return aten.special_xlog1py(
        input, torch.scalar_tensor(other, dtype=torch.result_type(input, other))
    )


@register_decomposition(aten.special_entr.default, dtypes="real", promotion="float")
def entr(input: Tensor) -> Tensor:
    return torch.where(input < 0, -math.inf, torch.xlogy(-input, input))


@register_decomposition(aten.special_ndtr.default, dtypes="real", promotion="float")
def ndtr(input: Tensor) -> Tensor:
    return torch.erfc(input * -math.sqrt(0.5)) / 2


@register_decomposition(aten.special_log_ndtr.default, dtypes="real", promotion="float")
def log_ndtr(input: Tensor) -> Tensor:
    t = input * math.sqrt(0.5)
    far_left = torch.log(aten.special_erfcx(-t) / 2) - t * t
    return torch.where(input < -1, far_left, torch.log1p(torch.erfc(t) / -2))


@register_decomposition(aten.polygamma.default, dtypes="real", promotion="float")
@register_decomposition(aten.special_polygamma.default, dtypes="real", promotion="float")
def polygamma(n: int, input: Tensor) -> Tensor:
    if n < 0:
        raise RuntimeError(f"the order cannot be negative, but is {n}")
    if n == 0:
        return torch.digamma(input)
    factorial = torch.exp(torch.lgamma(torch.scalar_tensor(n + 1.0, dtype=torch.float64)))
    size = aten.special_zeta(n + 1.0, input.to(torch.float64)) * factorial
    return (size if n % 2 == 1 else -size).to(input.dtype)


@register_decomposition(aten.mvlgamma.default, dtypes="integer|floating", promotion="float")
@register_decomposition(
    aten.special_multigammaln.default, dtypes="integer|floating", promotion="float"
)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    if p < 1:
        raise RuntimeError(f"p must be at least 1, not {p}")
    halves = torch.arange(p, dtype=input.dtype) / 2
    return torch.lgamma(input.unsqueeze(-1) - halves).sum(-1) + p * (p - 1) * math.log(math.pi) / 4


@register_decomposition(aten.i0.default, dtypes="real", promotion="float")
@register_decomposition(aten.special_i0.default, dtypes="real", promotion="float")
@register_decomposition(aten.special_modified_bessel_i0.default, dtypes="real", promotion="float")
def bessel_i0(input: Tensor) -> Tensor:
    return aten.special_i0e(input) * torch.exp(input.abs())


@register_decomposition(aten.special_i1.default, dtypes="real", promotion="float")
@register_decomposition(aten.special_modified_bessel_i1.default, dtypes="real", promotion="float")
def bessel_i1(input: Tensor) -> Tensor:
    return aten.special_i1e(input) * torch.exp(input.abs())


@register_decomposition(aten.special_modified_bessel_k0.default, dtypes="real", promotion="float")
def bessel_k0(input: Tensor) -> Tensor:
    return aten.special_scaled_modified_bessel_k0(input) * torch.exp(-input)


@register_decomposition(aten.special_modified_bessel_k1.default, dtypes="real", promotion="float")
def bessel_k1(input: Tensor) -> Tensor:
    return aten.special_scaled_modified_bessel_k1(input) * torch.exp(-input)


@register_decomposition(aten.special_spherical_bessel_j0.default, dtypes="real", promotion="float")
def spherical_bessel_j0(x: Tensor) -> Tensor:
    return torch.where(torch.isinf(x), 0, torch.where(x == 0, 1, torch.sin(x) / x))


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_t.default, dtypes="real", promotion="float"
)
def shifted_chebyshev_t(x: Tensor, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_t(x * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_t.n_scalar, dtypes="real", promotion="float"
)
def shifted_chebyshev_t_by_scalar(x: Tensor, n: Number) -> Tensor:
    return aten.special_chebyshev_polynomial_t(x * 2 - 1, n)


@register_decomposition(aten.special_shifted_chebyshev_polynomial_t.x_scalar)
def shifted_chebyshev_t_of_scalar(x: Number, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_t(float(x) * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_u.default, dtypes="real", promotion="float"
)
def shifted_chebyshev_u(x: Tensor, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_u(x * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_u.n_scalar, dtypes="real", promotion="float"
)
def shifted_chebyshev_u_by_scalar(x: Tensor, n: Number) -> Tensor:
    return aten.special_chebyshev_polynomial_u(x * 2 - 1, n)


@register_decomposition(aten.special_shifted_chebyshev_polynomial_u.x_scalar)
def shifted_chebyshev_u_of_scalar(x: Number, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_u(float(x) * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_v.default, dtypes="real", promotion="float"
)
def shifted_chebyshev_v(x: Tensor, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_v(x * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_v.n_scalar, dtypes="real", promotion="float"
)
def shifted_chebyshev_v_by_scalar(x: Tensor, n: Number) -> Tensor:
    return aten.special_chebyshev_polynomial_v(x * 2 - 1, n)


@register_decomposition(aten.special_shifted_chebyshev_polynomial_v.x_scalar)
def shifted_chebyshev_v_of_scalar(x: Number, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_v(float(x) * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_w.default, dtypes="real", promotion="float"
)
def shifted_chebyshev_w(x: Tensor, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_w(x * 2 - 1, n)


@register_decomposition(
    aten.special_shifted_chebyshev_polynomial_w.n_scalar, dtypes="real", promotion="float"
)
def shifted_chebyshev_w_by_scalar(x: Tensor, n: Number) -> Tensor:
    return aten.special_chebyshev_polynomial_w(x * 2 - 1, n)


@register_decomposition(aten.special_shifted_chebyshev_polynomial_w.x_scalar)
def shifted_chebyshev_w_of_scalar(x: Number, n: Tensor) -> Tensor:
    return aten.special_chebyshev_polynomial_w(float(x) * 2 - 1, n)


@register_decomposition(aten.special_round.default)
def special_round(input: Tensor, decimals: int) -> Tensor:
    return torch.round(input, decimals=decimals)


@register_decomposition(aten.special_digamma.default)
@register_decomposition(aten.special_psi.default)
def special_digamma(input: Tensor) -> Tensor:
    return torch.digamma(input)


@register_decomposition(aten.special_erf.default)
def special_erf(input: Tensor) -> Tensor:
    return torch.erf(input)


@register_decomposition(aten.special_erfc.default)
def special_erfc(input: Tensor) -> Tensor:
    return torch.erfc(input)


@register_decomposition(aten.special_erfinv.default)
def special_erfinv(input: Tensor) -> Tensor:
    return torch.erfinv(input)


@register_decomposition(aten.special_exp2.default)
def special_exp2(input: Tensor) -> Tensor:
    return torch.exp2(input)


@register_decomposition(aten.special_expit.default)
def special_expit(input: Tensor) -> Tensor:
    return torch.sigmoid(input)


@register_decomposition(aten.special_expm1.default)
def special_expm1(input: Tensor) -> Tensor:
    return torch.expm1(input)


@register_decomposition(aten.special_gammaln.default)
def special_gammaln(input: Tensor) -> Tensor:
    return torch.lgamma(input)


@register_decomposition(aten.special_log1p.default)
def special_log1p(input: Tensor) -> Tensor:
    return torch.log1p(input)


@register_decomposition(aten.special_gammainc.default)
def special_gammainc(input: Tensor, other: Tensor) -> Tensor:
    return torch.igamma(input, other)


@register_decomposition(aten.special_gammaincc.default)
def special_gammaincc(input: Tensor, other: Tensor) -> Tensor:
    return torch.igammac(input, other)


@register_decomposition(aten.polygamma_.default, dtypes="floating")
def polygamma_(input: Tensor, n: int) -> Tensor:
    """It cannot be derived, since `polygamma` has its parameters the other way round."""
    return input.copy_(aten.polygamma(n, input))
