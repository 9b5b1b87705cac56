"""Elementwise arithmetic and rounding, beyond the primitives."""

import math

import torch
from torch import Tensor
from torch.types import Number

from .dtypes import largest_finite, signed_integer_like
from .registry import aten, register_decomposition


@register_decomposition(aten.positive.default)
def positive(input: Tensor) -> Tensor:
    if input.dtype == torch.bool:
        raise RuntimeError("unary + does not take bool")
    return input


@register_decomposition(aten.abs.default)
def complex_magnitude(input: Tensor) -> Tensor:
    """The primitive takes the real dtypes, and leaves the complex ones to this."""
    return torch.hypot(torch.real(input), torch.imag(input)) if input.is_complex() else input.abs()


@register_decomposition(aten.sign.default, dtypes="real")
def sign(input: Tensor) -> Tensor:
    return torch.sgn(input)


@register_decomposition(aten.square.default)
def square(input: Tensor) -> Tensor:
    return torch.pow(input, 2)


@register_decomposition(aten.frac.default, dtypes="floating", promotion="widen")
def frac(input: Tensor) -> Tensor:
    return input - torch.trunc(input)


@register_decomposition(aten.round.decimals, dtypes="floating", promotion="widen")
def round_decimals(input: Tensor, decimals: int) -> Tensor:
    scale = math.pow(10.0, float(abs(decimals))) if abs(decimals) <= 308 else math.inf
    if decimals < 0:
        return torch.round(input / scale) * scale
    return torch.round(input * scale) / scale


@register_decomposition(aten.deg2rad.default, dtypes="real", promotion="float")
def deg2rad(input: Tensor) -> Tensor:
    return input * (math.pi / 180)


@register_decomposition(aten.rad2deg.default, dtypes="real", promotion="float")
def rad2deg(input: Tensor) -> Tensor:
    return input * (180 / math.pi)


@register_decomposition(aten.floor_divide.default)
def floor_divide(input: Tensor, other: Tensor) -> Tensor:
    return torch.div(input, other, rounding_mode="floor")


@register_decomposition(aten.floor_divide.Scalar)
def floor_divide_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.div(input, other, rounding_mode="floor")


def power_in_double(base: Tensor, exponent: Tensor) -> Tensor:
    dtype = torch.complex128 if base.is_complex() or exponent.is_complex() else torch.float64
    return torch.pow(base.to(dtype), exponent.to(dtype))


def double_tensor(number: Number) -> Tensor:
    is_real = isinstance(number, (bool, int, float))
    return torch.scalar_tensor(number, dtype=torch.float64 if is_real else torch.complex128)


@register_decomposition(aten.float_power.Tensor_Tensor)
def float_power(input: Tensor, exponent: Tensor) -> Tensor:
    return power_in_double(input, exponent)


@register_decomposition(aten.float_power.Tensor_Scalar)
def float_power_by_scalar(input: Tensor, exponent: Number) -> Tensor:
    return power_in_double(input, double_tensor(exponent))


@register_decomposition(aten.float_power.Scalar)
def float_power_of_scalar(input: Number, exponent: Tensor) -> Tensor:
    return power_in_double(double_tensor(input), exponent)


@register_decomposition(aten.lcm.default, dtypes="integer")
def lcm(input: Tensor, other: Tensor) -> Tensor:
    divisor = torch.gcd(input, other)
    return torch.abs(torch.div(input, divisor + (divisor == 0), rounding_mode="trunc") * other)


def scaled(input: Tensor, factor: Number) -> Tensor:
    """The factor takes the tensor's dtype, where multiplication would promote the tensor."""
    if input.is_floating_point() and isinstance(factor, (int, float)):
        return input if factor == 1 else input * factor
    return input * torch.scalar_tensor(factor, dtype=input.dtype)


@register_decomposition(aten.addcmul.default, dtypes="integer|floating|complex", promotion="common")
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Number) -> Tensor:
    return input + scaled(tensor1, value) * tensor2


@register_decomposition(aten.addcdiv.default, dtypes="floating|complex", promotion="common")
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: Number) -> Tensor:
    return input + scaled(tensor1, value) / tensor2


@register_decomposition(aten.lerp.Tensor, dtypes="floating|complex", promotion="common")
def lerp(input: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    # Stepping from the nearer end makes both ends exact.
    distance = end - input
    return torch.where(weight.abs() < 0.5, input + distance * weight, end + distance * (weight - 1))


@register_decomposition(aten.lerp.Scalar, dtypes="floating|complex", promotion="widen")
def lerp_scalar(input: Tensor, end: Tensor, weight: Number) -> Tensor:
    return torch.lerp(input, end, torch.scalar_tensor(weight, dtype=input.dtype))


@register_decomposition(aten.ldexp.Tensor)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    if input.is_floating_point() and not (other.is_floating_point() or other.is_complex()):
        return torch.ops.wick.scalbn(input, other)
    return input * torch.pow(2.0, other)


@register_decomposition(aten.frexp.Tensor, dtypes="floating", promotion="widen")
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    exponent = torch.nan_to_num(torch.ops.wick.logb(input.detach()) + 1, 0.0, 0.0, 0.0)
    return torch.ops.wick.scalbn(input, -exponent), exponent.to(torch.int32)


@register_decomposition(aten.nextafter.default, dtypes="floating")
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    # Floats of one sign are ordered as their bit patterns are.
    dtype = torch.result_type(input, other)
    start, goal = input.to(dtype), other.to(dtype)
    origin = torch.where(start == 0, torch.copysign(start, goal), start)
    bits = aten.view.dtype(origin, signed_integer_like(dtype))
    outward = (start == 0) | ((start < goal) == (start > 0))
    neighbour = aten.view.dtype(torch.where(outward, bits + 1, bits - 1), dtype)
    unordered = torch.isnan(start) | torch.isnan(goal)
    return torch.where(unordered, math.nan, torch.where(start == goal, goal, neighbour))


@register_decomposition(aten.nan_to_num.default)
def nan_to_num(
    input: Tensor, nan: float | None, posinf: float | None, neginf: float | None
) -> Tensor:
    if input.is_complex():
        return torch.view_as_complex(
            torch.nan_to_num(torch.view_as_real(input), nan, posinf, neginf)
        )
    if not input.is_floating_point():
        return input.clone()
    largest = largest_finite(input.dtype)
    result = torch.where(input == math.inf, largest if posinf is None else posinf, input)
    result = torch.where(input == -math.inf, -largest if neginf is None else neginf, result)
    return torch.where(torch.isnan(input), 0.0 if nan is None else nan, result)


@register_decomposition(aten.subtract.Tensor)
def subtract(input: Tensor, other: Tensor, alpha: Number) -> Tensor:
    return torch.sub(input, other, alpha=alpha)


@register_decomposition(aten.subtract.Scalar)
def subtract_scalar(input: Tensor, other: Number, alpha: Number) -> Tensor:
    return aten.sub.Scalar(input, other, alpha)


@register_decomposition(aten.divide.Tensor_mode)
def divide_rounding(input: Tensor, other: Tensor, rounding_mode: str | None) -> Tensor:
    return torch.div(input, other, rounding_mode=rounding_mode)


@register_decomposition(aten.divide.Scalar_mode)
def divide_rounding_scalar(input: Tensor, other: Number, rounding_mode: str | None) -> Tensor:
    return torch.div(input, other, rounding_mode=rounding_mode)


@register_decomposition(aten.divide.Tensor)
@register_decomposition(aten.true_divide.Tensor)
def divide(input: Tensor, other: Tensor) -> Tensor:
    return torch.div(input, other)


@register_decomposition(aten.divide.Scalar)
@register_decomposition(aten.true_divide.Scalar)
def divide_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.div(input, other)


@register_decomposition(aten.multiply.Tensor)
def multiply(input: Tensor, other: Tensor) -> Tensor:
    return torch.mul(input, other)


@register_decomposition(aten.multiply.Scalar)
def multiply_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.mul(input, other)


@register_decomposition(aten.absolute.default)
def absolute(input: Tensor) -> Tensor:
    return torch.abs(input)


@register_decomposition(aten.negative.default)
def negative(input: Tensor) -> Tensor:
    return torch.neg(input)


@register_decomposition(aten.fix.default)
def fix(input: Tensor) -> Tensor:
    return torch.trunc(input)


@register_decomposition(aten.arcsin.default)
def arcsin(input: Tensor) -> Tensor:
    return torch.asin(input)


@register_decomposition(aten.arccos.default)
def arccos(input: Tensor) -> Tensor:
    return torch.acos(input)


@register_decomposition(aten.arctan.default)
def arctan(input: Tensor) -> Tensor:
    return torch.atan(input)


@register_decomposition(aten.arcsinh.default)
def arcsinh(input: Tensor) -> Tensor:
    return torch.asinh(input)


@register_decomposition(aten.arccosh.default)
def arccosh(input: Tensor) -> Tensor:
    return torch.acosh(input)


@register_decomposition(aten.arctanh.default)
def arctanh(input: Tensor) -> Tensor:
    return torch.atanh(input)


@register_decomposition(aten.arctan2.default)
def arctan2(input: Tensor, other: Tensor) -> Tensor:
    return torch.atan2(input, other)
