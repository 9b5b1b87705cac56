"""Reductions built on the primitives sum, mean, prod, amax, amin, argmax and argmin."""

import math

import torch
from torch import Tensor

from .common import widened, wrap_dims
from .registry import aten, register_decomposition


def in_dtype(input: Tensor, dtype: int | None) -> Tensor:
    if dtype is None:
        return input
    return input.to(dtype)


def check_inexact(input: Tensor) -> None:
    if not (input.is_floating_point() or input.is_complex()):
        raise RuntimeError("expected a floating point or complex tensor, not integers or bools")


def reduced_dims(input: Tensor, dim: list[int] | None) -> list[int]:
    """The dimensions that `dim` names. An absent or empty list names them all."""
    if dim is not None:
        if len(dim) > 0:
            return wrap_dims(dim, input.dim())
    return [d for d in range(input.dim())]


def reduced_count(input: Tensor, dims: list[int]) -> int:
    """How many elements go into each result."""
    count = 1
    for d in range(input.dim()):
        if d in dims:
            count *= input.size(d)
    return count


def listed_dim(dim: int | None) -> list[int]:
    dims: list[int] = []
    if dim is not None:
        dims.append(dim)
    return dims


@register_decomposition(aten.sum.default)
def sum_of_all(input: Tensor, dtype: int | None) -> Tensor:
    return aten.sum.dim_IntList(input, None, False, dtype=dtype)


@register_decomposition(aten.mean.default)
def mean_of_all(input: Tensor, dtype: int | None) -> Tensor:
    return aten.mean.dim(input, None, False, dtype=dtype)


@register_decomposition(aten.prod.default)
def prod_of_all(input: Tensor, dtype: int | None) -> Tensor:
    return aten.prod.dim_int(input.reshape([input.numel()]), 0, False, dtype=dtype)


@register_decomposition(aten.max.default)
def max_of_all(input: Tensor) -> Tensor:
    return torch.amax(input)


@register_decomposition(aten.min.default)
def min_of_all(input: Tensor) -> Tensor:
    return torch.amin(input)


# Values and indices are reduced apart, so that a plan drops whichever nothing uses.
@register_decomposition(aten.max.dim)
def max_along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return torch.amax(input, [dim], keepdim), torch.argmax(ordered(input), dim, keepdim)


@register_decomposition(aten.min.dim)
def min_along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return torch.amin(input, [dim], keepdim), torch.argmin(ordered(input), dim, keepdim)


def ordered(input: Tensor) -> Tensor:
    """argmax and argmin refuse bools, which max and min take."""
    return input.to(torch.uint8) if input.dtype == torch.bool else input


@register_decomposition(aten.aminmax.default)
def aminmax(input: Tensor, dim: int | None, keepdim: bool) -> tuple[Tensor, Tensor]:
    dims = listed_dim(dim)
    return torch.amin(input, dims, keepdim), torch.amax(input, dims, keepdim)


@register_decomposition(aten._aminmax.default)
def aminmax_of_all(input: Tensor) -> tuple[Tensor, Tensor]:
    return torch.aminmax(input)


@register_decomposition(aten._aminmax.dim)
def aminmax_along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return torch.aminmax(input, dim=dim, keepdim=keepdim)


def quantify(input: Tensor, dim: list[int] | None, keepdim: bool, every: bool) -> Tensor:
    """all() or any(). They alone take an empty list to mean no dimension, and keep uint8."""
    dtype = torch.uint8 if input.dtype == torch.uint8 else torch.bool
    truth = input.to(torch.bool)
    if dim is not None:
        if len(dim) == 0:
            return truth.to(dtype).clone()
    dims = reduced_dims(input, dim)
    if input.numel() == 0:
        return torch.full_like(torch.sum(truth, dims, keepdim), every, dtype=dtype)
    if every:
        return torch.amin(truth, dims, keepdim).to(dtype)
    return torch.amax(truth, dims, keepdim).to(dtype)


@register_decomposition(aten.any.dims)
def any_over(input: Tensor, dim: list[int] | None, keepdim: bool) -> Tensor:
    return quantify(input, dim, keepdim, False)


@register_decomposition(aten.any.dim)
def any_along(input: Tensor, dim: int, keepdim: bool) -> Tensor:
    return quantify(input, [dim], keepdim, False)


@register_decomposition(aten.any.default)
@register_decomposition(aten._is_any_true.default)
def any_of_all(input: Tensor) -> Tensor:
    return quantify(input, None, False, False)


@register_decomposition(aten.all.dims)
def all_over(input: Tensor, dim: list[int] | None, keepdim: bool) -> Tensor:
    return quantify(input, dim, keepdim, True)


@register_decomposition(aten.all.dim)
def all_along(input: Tensor, dim: int, keepdim: bool) -> Tensor:
    return quantify(input, [dim], keepdim, True)


@register_decomposition(aten.all.default)
@register_decomposition(aten._is_all_true.default)
def all_of_all(input: Tensor) -> Tensor:
    return quantify(input, None, False, True)


@register_decomposition(aten.count_nonzero.dim_IntList)
def count_nonzero_over(input: Tensor, dim: list[int]) -> Tensor:
    return torch.sum(input.to(torch.bool), dim)


@register_decomposition(aten.count_nonzero.default)
def count_nonzero(input: Tensor, dim: int | None) -> Tensor:
    return count_nonzero_over(input, listed_dim(dim))


@register_decomposition(aten.nansum.default, dtypes="real")
def nansum(input: Tensor, dim: list[int] | None, keepdim: bool, dtype: int | None) -> Tensor:
    numbers = input.masked_fill(torch.isnan(input), 0)
    return aten.sum.dim_IntList(numbers, dim, keepdim, dtype=dtype)


@register_decomposition(aten.nanmean.default, dtypes="floating")
def nanmean(input: Tensor, dim: list[int] | None, keepdim: bool, dtype: int | None) -> Tensor:
    values = in_dtype(input, dtype)
    check_inexact(values)
    count = aten.sum.dim_IntList(torch.logical_not(torch.isnan(values)), dim, keepdim)
    return (torch.nansum(widened(values), dim, keepdim) / count).to(values.dtype)


@register_decomposition(aten.logsumexp.default, promotion="float")
@register_decomposition(aten.special_logsumexp.default, promotion="float")
def logsumexp(input: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    if input.numel() == 0:
        return torch.log(torch.sum(input, dim, keepdim))
    peak = torch.amax(torch.real(input) if input.is_complex() else input, dim, True)
    # Subtracting an infinite peak from itself would give NaN.
    shift = peak.masked_fill(torch.abs(peak) == math.inf, 0)
    total = torch.sum(torch.exp(input - shift), dim, keepdim)
    return torch.log(total) + shift.reshape(total.shape)


@register_decomposition(aten._logcumsumexp.default)
def logcumsumexp_alias(input: Tensor, dim: int) -> Tensor:
    return torch.logcumsumexp(input, dim)


@register_decomposition(aten.trace.default)
def trace(input: Tensor) -> Tensor:
    if input.dim() != 2:
        raise RuntimeError(f"expected a matrix, but got a tensor with {input.dim()} dimensions")
    return torch.sum(torch.diagonal(input))


@register_decomposition(aten.sum_to_size.default)
def sum_to_size(input: Tensor, size: list[int]) -> Tensor:
    leading = input.dim() - len(size)
    fits = leading >= 0
    dims = [d for d in range(leading)]
    for d in range(len(size)):
        if fits and size[d] != input.size(leading + d):
            fits = size[d] == 1
            dims.append(leading + d)
    if not fits:
        raise RuntimeError(f"size {size} is not expandable to size {input.shape}")
    if len(dims) == 0 and len(size) > 0:
        return input
    return torch.sum(input, dims, True).reshape(size)
