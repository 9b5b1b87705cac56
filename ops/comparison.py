"""Comparing, classifying and choosing among elements."""

import math

import torch
from torch import Tensor
from torch.types import Number

from .dtypes import check_same_dtype, dtype_text
from .registry import aten, register_decomposition


@register_decomposition(aten.isnan.default)
def isnan(input: Tensor) -> Tensor:
    return input != input


@register_decomposition(aten.isinf.default)
def isinf(input: Tensor) -> Tensor:
    if input.is_complex():
        return torch.isinf(torch.real(input)) | torch.isinf(torch.imag(input))
    return input.abs() == math.inf if input.is_floating_point() else all_false(input)


@register_decomposition(aten.isfinite.default)
def isfinite(input: Tensor) -> Tensor:
    if input.is_complex():
        return torch.isfinite(torch.real(input)) & torch.isfinite(torch.imag(input))
    return input.abs() < math.inf if input.is_floating_point() else ~all_false(input)


@register_decomposition(aten.isposinf.default, dtypes="real")
def isposinf(input: Tensor) -> Tensor:
    return input == math.inf


@register_decomposition(aten.isneginf.default, dtypes="real")
def isneginf(input: Tensor) -> Tensor:
    return input == -math.inf


@register_decomposition(aten.isreal.default)
def isreal(input: Tensor) -> Tensor:
    return torch.imag(input) == 0 if input.is_complex() else ~all_false(input)


def all_false(input: Tensor) -> Tensor:
    return torch.zeros_like(input, dtype=torch.bool)


@register_decomposition(aten.signbit.default, dtypes="real")
def signbit(input: Tensor) -> Tensor:
    return torch.copysign(torch.ones_like(input), input) < 0


@register_decomposition(aten.isclose.default)
def isclose(input: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    check_same_dtype(input, other)
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"tolerances cannot be negative, but rtol is {rtol} and atol is {atol}")
    close = input == other
    if equal_nan:
        close = close | (torch.isnan(input) & torch.isnan(other))
    if rtol == 0 and atol == 0:
        return close
    if not (input.is_floating_point() or input.is_complex()):
        input, other = input.to(torch.float32), other.to(torch.float32)
    error = torch.abs(input - other)
    return close | (torch.isfinite(error) & (error <= torch.abs(other * rtol) + atol))


@register_decomposition(aten.allclose.default)
def allclose(input: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> bool:
    return bool(torch.isclose(input, other, rtol, atol, equal_nan).all())


@register_decomposition(aten.fmax.default, dtypes="real")
def fmax(input: Tensor, other: Tensor) -> Tensor:
    return torch.where((input >= other) | torch.isnan(other), input, other)


@register_decomposition(aten.fmin.default, dtypes="real")
def fmin(input: Tensor, other: Tensor) -> Tensor:
    return torch.where((input <= other) | torch.isnan(other), input, other)


@register_decomposition(aten.heaviside.default, dtypes="real")
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    check_same_dtype(input, values)
    return torch.where(input == 0, values, (input > 0).to(input.dtype))


@register_decomposition(aten.clamp_min.default)
def clamp_min(input: Tensor, min: Number) -> Tensor:
    return aten.clamp.default(input, min, None)


@register_decomposition(aten.clamp_min.Tensor)
def clamp_min_tensor(input: Tensor, min: Tensor) -> Tensor:
    return torch.maximum(input, min)


@register_decomposition(aten.clamp_max.default)
def clamp_max(input: Tensor, max: Number) -> Tensor:
    return aten.clamp.default(input, None, max)


@register_decomposition(aten.clamp_max.Tensor)
def clamp_max_tensor(input: Tensor, max: Tensor) -> Tensor:
    return torch.minimum(input, max)


@register_decomposition(aten.clip.default)
def clip(input: Tensor, min: Number | None, max: Number | None) -> Tensor:
    return aten.clamp.default(input, min, max)


@register_decomposition(aten.clip.Tensor)
def clip_tensor(input: Tensor, min: Tensor | None, max: Tensor | None) -> Tensor:
    return aten.clamp.Tensor(input, min, max)


def check_fill_mask(mask: Tensor) -> None:
    if mask.dtype != torch.bool:
        raise RuntimeError(f"the mask must be bool, not {dtype_text(mask)}")


@register_decomposition(aten.masked_fill.Scalar)
def masked_fill(input: Tensor, mask: Tensor, value: Number) -> Tensor:
    check_fill_mask(mask)
    if torch.result_type(input, value) == input.dtype:
        return torch.where(mask, value, input).contiguous()
    return torch.masked_fill(input, mask, torch.scalar_tensor(value, dtype=input.dtype))


@register_decomposition(aten.masked_fill.Tensor)
def masked_fill_tensor(input: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    check_fill_mask(mask)
    if value.dim() != 0:
        raise RuntimeError(f"the value must have no dimensions, but has sizes {value.shape}")
    if value.is_complex() and not input.is_complex() and input.dtype != torch.bool:
        aten._assert_async.msg(torch.imag(value) == 0, "a real tensor cannot hold a complex value")
    return torch.where(mask, value.to(input.dtype), input).contiguous()


@register_decomposition(aten.max.other)
def max_other(input: Tensor, other: Tensor) -> Tensor:
    return torch.maximum(input, other)


@register_decomposition(aten.min.other)
def min_other(input: Tensor, other: Tensor) -> Tensor:
    return torch.minimum(input, other)


@register_decomposition(aten.greater.Tensor)
def greater(input: Tensor, other: Tensor) -> Tensor:
    return torch.gt(input, other)


@register_decomposition(aten.greater.Scalar)
def greater_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.gt(input, other)


@register_decomposition(aten.greater_equal.Tensor)
def greater_equal(input: Tensor, other: Tensor) -> Tensor:
    return torch.ge(input, other)


@register_decomposition(aten.greater_equal.Scalar)
def greater_equal_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.ge(input, other)


@register_decomposition(aten.less.Tensor)
def less(input: Tensor, other: Tensor) -> Tensor:
    return torch.lt(input, other)


@register_decomposition(aten.less.Scalar)
def less_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.lt(input, other)


@register_decomposition(aten.less_equal.Tensor)
def less_equal(input: Tensor, other: Tensor) -> Tensor:
    return torch.le(input, other)


@register_decomposition(aten.less_equal.Scalar)
def less_equal_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.le(input, other)


@register_decomposition(aten.not_equal.Tensor)
def not_equal(input: Tensor, other: Tensor) -> Tensor:
    return torch.ne(input, other)


@register_decomposition(aten.not_equal.Scalar)
def not_equal_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.ne(input, other)
