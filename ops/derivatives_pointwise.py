"""Derivatives of the elementwise primitives, with PyTorch's choices at kinks, ties and poles."""

import math

import torch
from torch import Tensor

from .derivatives_basic import conjugated, grad_div_scalar, grad_divisor
from .registry import Number, aten, register_derivative


@register_derivative(aten.floor.default, "input")
@register_derivative(aten.ceil.default, "input")
@register_derivative(aten.trunc.default, "input")
@register_derivative(aten.round.default, "input")
@register_derivative(torch.ops.wick.logb.default, "input")
@register_derivative(aten.copysign.Tensor, "other")
@register_derivative(aten.nextafter.default, "other")
def grad_zero(grad: Tensor) -> Tensor:
    return torch.zeros_like(grad)


@register_derivative(aten.reciprocal.default, "input")
def grad_reciprocal(grad: Tensor, result: Tensor) -> Tensor:
    return -grad * conjugated(result * result)


@register_derivative(aten.sqrt.default, "input")
def grad_sqrt(grad: Tensor, result: Tensor) -> Tensor:
    return grad / conjugated(2 * result)


@register_derivative(aten.rsqrt.default, "input")
def grad_rsqrt(grad: Tensor, result: Tensor) -> Tensor:
    return -0.5 * grad * conjugated(result * result * result)


@register_derivative(aten.exp2.default, "input")
def grad_exp2(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(result) * math.log(2.0)


@register_derivative(aten.expm1.default, "input")
def grad_expm1(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(result + 1)


@register_derivative(aten.log.default, "input")
def grad_log(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(input)


@register_derivative(aten.log2.default, "input")
def grad_log2(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(input * math.log(2.0))


@register_derivative(aten.log10.default, "input")
def grad_log10(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(input * math.log(10.0))


@register_derivative(aten.log1p.default, "input")
def grad_log1p(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(input + 1)


@register_derivative(aten.sin.default, "input")
def grad_sin(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(input.cos())


@register_derivative(aten.cos.default, "input")
def grad_cos(grad: Tensor, input: Tensor) -> Tensor:
    return -grad * conjugated(input.sin())


@register_derivative(aten.tan.default, "input")
def grad_tan(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(1 + result * result)


@register_derivative(aten.asin.default, "input")
def grad_asin(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(torch.rsqrt(1 - input * input))


@register_derivative(aten.acos.default, "input")
def grad_acos(grad: Tensor, input: Tensor) -> Tensor:
    return -grad * conjugated(torch.rsqrt(1 - input * input))


@register_derivative(aten.atan.default, "input")
def grad_atan(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(1 + input * input)


@register_derivative(aten.sinh.default, "input")
def grad_sinh(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(input.cosh())


@register_derivative(aten.cosh.default, "input")
def grad_cosh(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(input.sinh())


@register_derivative(aten.tanh.default, "input")
def grad_tanh(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(1 - result * result)


@register_derivative(aten.asinh.default, "input")
def grad_asinh(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(torch.rsqrt(input * input + 1))


@register_derivative(aten.acosh.default, "input")
def grad_acosh(grad: Tensor, input: Tensor) -> Tensor:
    if not input.is_complex():
        return grad * torch.rsqrt(input * input - 1)
    return grad * conjugated(torch.rsqrt(input + 1) * torch.rsqrt(input - 1))


@register_derivative(aten.atanh.default, "input")
def grad_atanh(grad: Tensor, input: Tensor) -> Tensor:
    return grad / conjugated(1 - input * input)


@register_derivative(aten.sigmoid.default, "input")
def grad_sigmoid(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(result * (1 - result))


@register_derivative(aten.relu.default, "input")
def grad_relu(grad: Tensor, result: Tensor) -> Tensor:
    return torch.where(result <= 0, 0.0, grad)


@register_derivative(aten.silu.default, "input")
def grad_silu(grad: Tensor, input: Tensor) -> Tensor:
    gate = torch.sigmoid(input)
    return grad * conjugated(gate * (1 + input * (1 - gate)))


@register_derivative(aten.abs.default, "input")
def grad_abs(grad: Tensor, input: Tensor) -> Tensor:
    return grad * torch.sgn(input)


@register_derivative(aten.sgn.default, "input")
def grad_sgn(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    if not input.is_complex():
        return torch.zeros_like(grad)
    across = grad - result * result * grad.conj()
    return torch.where(input == 0, 0.0, across / (2 * input.abs()))


@register_derivative(aten.gelu.default, "input")
def grad_gelu(grad: Tensor, input: Tensor, approximate: str) -> Tensor:
    if approximate == "none":
        density = torch.exp(-0.5 * input * input) / math.sqrt(2 * math.pi)
        return grad * (0.5 + 0.5 * torch.erf(input * math.sqrt(0.5)) + input * density)
    square, steepness = input * input, math.sqrt(2 / math.pi)
    gate = torch.tanh(steepness * input * (1 + 0.044715 * square))
    slope = (1 - gate * gate) * steepness * (1 + 3 * 0.044715 * square)
    return grad * 0.5 * (1 + gate + input * slope)


@register_derivative(aten.erf.default, "input")
def grad_erf(grad: Tensor, input: Tensor) -> Tensor:
    return grad * torch.exp(-input * input) * (2 / math.sqrt(math.pi))


@register_derivative(aten.erfc.default, "input")
def grad_erfc(grad: Tensor, input: Tensor) -> Tensor:
    return -grad_erf(grad, input)


@register_derivative(aten.erfinv.default, "input")
def grad_erfinv(grad: Tensor, result: Tensor) -> Tensor:
    return grad * torch.exp(result * result) * (math.sqrt(math.pi) / 2)


@register_derivative(aten.lgamma.default, "input")
def grad_lgamma(grad: Tensor, input: Tensor) -> Tensor:
    return grad * torch.digamma(input)


@register_derivative(aten.digamma.default, "input")
def grad_digamma(grad: Tensor, input: Tensor) -> Tensor:
    return grad * torch.polygamma(1, input)


@register_derivative(aten.polygamma.default, "input")
@register_derivative(aten.special_polygamma.default, "input")
def grad_polygamma(grad: Tensor, n: int, input: Tensor) -> Tensor:
    return grad * torch.polygamma(n + 1, input)


@register_derivative(aten.special_erfcx.default, "input")
def grad_erfcx(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (2 * input * result - 2 / math.sqrt(math.pi))


@register_derivative(aten.special_ndtri.default, "input")
def grad_ndtri(grad: Tensor, result: Tensor) -> Tensor:
    return grad * math.sqrt(2 * math.pi) * torch.exp(0.5 * result * result)


@register_derivative(aten.special_i0e.default, "input")
def grad_i0e(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * (aten.special_i1e(input) - input.sgn() * result)


@register_derivative(aten.special_i1e.default, "input")
def grad_i1e(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    away = torch.where(input == 0, 1.0, input)
    slope = aten.special_i0e(away) - result * (away.sgn() + 1 / away)
    return grad * torch.where(input == 0, 0.5, slope)


@register_derivative(aten.i0.default, "input")
def grad_i0(grad: Tensor, input: Tensor) -> Tensor:
    return grad * aten.special_i1(input)


@register_derivative(aten.special_i1.default, "input")
def grad_i1(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    away = torch.where(input == 0, 1.0, input)
    return grad * torch.where(input == 0, 0.5, aten.i0(away) - result / away)


@register_derivative(torch.ops.wick.scalbn.default, "input")
def grad_scalbn(grad: Tensor, exponent: Tensor) -> Tensor:
    return torch.ops.wick.scalbn(grad, exponent)


@register_derivative(aten.div.Tensor_mode, "input")
def grad_rounded_dividend(grad: Tensor, other: Tensor, rounding_mode: str | None) -> Tensor:
    return grad / conjugated(other) if rounding_mode is None else torch.zeros_like(grad)


@register_derivative(aten.div.Tensor_mode, "other")
def grad_rounded_divisor(
    grad: Tensor, input: Tensor, other: Tensor, rounding_mode: str | None
) -> Tensor:
    if rounding_mode is None:
        return grad_divisor(grad, input, other)
    return torch.zeros_like(grad)


@register_derivative(aten.div.Scalar_mode, "input")
def grad_rounded_div_scalar(grad: Tensor, other: Number, rounding_mode: str | None) -> Tensor:
    return grad_div_scalar(grad, other) if rounding_mode is None else torch.zeros_like(grad)


@register_derivative(aten.fmod.Tensor, "input")
@register_derivative(aten.fmod.Scalar, "input")
@register_derivative(aten.remainder.Tensor, "input")
@register_derivative(aten.remainder.Scalar, "input")
def grad_reduced_value(grad: Tensor) -> Tensor:
    return grad


@register_derivative(aten.fmod.Tensor, "other")
def grad_fmod_modulus(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * torch.div(input, other, rounding_mode="trunc")


@register_derivative(aten.remainder.Tensor, "other")
def grad_remainder_modulus(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * torch.div(input, other, rounding_mode="floor")


@register_derivative(aten.remainder.Scalar_Tensor, "other")
def grad_modulus_of_scalar(grad: Tensor, input: Number, other: Tensor) -> Tensor:
    return grad_remainder_modulus(grad, torch.full_like(other, input), other)


@register_derivative(aten.pow.Tensor_Scalar, "input")
def grad_power(grad: Tensor, input: Tensor, exponent: Number) -> Tensor:
    if exponent == 0:
        return torch.zeros_like(grad)
    return grad * conjugated(input.pow(exponent - 1) * exponent)


@register_derivative(aten.pow.Tensor_Tensor, "input")
def grad_base(grad: Tensor, input: Tensor, exponent: Tensor) -> Tensor:
    return torch.where(exponent == 0, 0.0, grad * conjugated(exponent * input.pow(exponent - 1)))


@register_derivative(aten.pow.Tensor_Tensor, "exponent")
def grad_exponent(grad: Tensor, input: Tensor, exponent: Tensor, result: Tensor) -> Tensor:
    flat = (input == 0) & (torch.real(exponent) >= 0)
    return grad * torch.where(flat, 0.0, conjugated(result * input.to(result.dtype).log()))


@register_derivative(aten.pow.Scalar, "exponent")
def grad_exponent_of_scalar(
    grad: Tensor, input: Number, exponent: Tensor, result: Tensor
) -> Tensor:
    return grad_exponent(grad, torch.full([], input, dtype=result.dtype), exponent, result)


@register_derivative(aten.copysign.Tensor, "input")
@register_derivative(aten.copysign.Scalar, "input")
def grad_copysign(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * torch.where(input == 0, 0.0, result / input)


@register_derivative(aten.atan2.default, "input other")
def grad_atan2(grad: Tensor, input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    square = input * input + other * other
    scale = grad * torch.where(square == 0, 0.0, 1 / square)
    return scale * other, -scale * input


@register_derivative(aten.hypot.default, "input other")
def grad_hypot(grad: Tensor, input: Tensor, other: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    return grad * (input / result), grad * (other / result)


@register_derivative(aten.igamma.default, "other")
def grad_igamma(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return grad * torch.exp((input - 1) * other.log() - other - torch.lgamma(input))


@register_derivative(aten.igammac.default, "other")
def grad_igammac(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad_igamma(grad, input, other)


@register_derivative(aten.special_zeta.default, "other")
def grad_zeta(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * input * aten.special_zeta(input + 1, other)


@register_derivative(aten.special_zeta.self_scalar, "other")
def grad_zeta_of_scalar(grad: Tensor, input: Number, other: Tensor) -> Tensor:
    return -grad * input * aten.special_zeta(input + 1, other)


@register_derivative(aten.maximum.default, "input other")
@register_derivative(aten.fmax.default, "input other")
def grad_maximum(grad: Tensor, input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Equal operands share the gradient."""
    share = torch.where(input == other, grad / 2, grad)
    return torch.where(input < other, 0.0, share), torch.where(input > other, 0.0, share)


@register_derivative(aten.minimum.default, "input other")
@register_derivative(aten.fmin.default, "input other")
def grad_minimum(grad: Tensor, input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    return grad_maximum(grad, other, input)


@register_derivative(aten.clamp.default, "input")
def grad_clamp(grad: Tensor, input: Tensor, min: Number | None, max: Number | None) -> Tensor:
    """Zero on a bound."""
    if min is not None:
        grad = torch.where(input > min, grad, 0.0)
    return grad if max is None else torch.where(input < max, grad, 0.0)


@register_derivative(aten.clamp.Tensor, "input min max")
def grad_clamp_between(
    grad: Tensor, input: Tensor, min: Tensor | None, max: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """An input on just one bound shares the gradient with it."""
    if max is None:
        assert min is not None
        for_input, for_min = grad_maximum(grad, input, min)
        return for_input, for_min, for_min
    if min is None:
        for_input, for_max = grad_minimum(grad, input, max)
        return for_input, for_max, for_max
    on_min, on_max = (input == min) & (min < max), (input == max) & (min < max)
    share = torch.where(on_min | on_max, grad / 2, grad)
    return (
        torch.where((input < min) | (input > max), 0.0, share),
        torch.where(on_min | ((input < min) & (min <= max)), share, 0.0),
        torch.where(on_max | (input > max) | (max < min), share, 0.0),
    )


@register_derivative(aten.hardtanh.default, "input")
def grad_hardtanh(grad: Tensor, input: Tensor, min_val: Number, max_val: Number) -> Tensor:
    return torch.where((input <= min_val) | (input >= max_val), 0.0, grad)


@register_derivative(aten.where.self, "input")
@register_derivative(aten.where.ScalarOther, "input")
def grad_chosen(grad: Tensor, condition: Tensor) -> Tensor:
    return torch.where(condition, grad, 0.0)


@register_derivative(aten.where.self, "other")
@register_derivative(aten.where.ScalarSelf, "other")
def grad_not_chosen(grad: Tensor, condition: Tensor) -> Tensor:
    return torch.where(condition, 0.0, grad)


@register_derivative(aten.nextafter.default, "input")
def grad_nextafter(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return torch.where(input == other, 0.0, grad)


@register_derivative(aten.special_log_ndtr.default, "input")
def grad_log_ndtr(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return grad * torch.exp(-0.5 * input * input - result) / math.sqrt(2 * math.pi)
