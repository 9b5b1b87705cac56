"""New tensors: constants, ranges and identities. Every device is the CPU."""

import math

import torch
from torch import Tensor
from torch.types import Number

from .arithmetic import double_tensor
from .dtypes import is_complex_dtype, is_floating_dtype
from .registry import aten, register_decomposition


def dtype_or(dtype: int | None, absent: int) -> int:
    return absent if dtype is None else dtype


def default_dtype_of(number: Number) -> int:
    if isinstance(number, bool):
        return torch.bool
    if isinstance(number, int):
        return torch.int64
    return torch.float32 if isinstance(number, float) else torch.complex64


@register_decomposition(aten.full.default)
def full(
    size: list[int],
    fill_value: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    dtype = dtype_or(dtype, default_dtype_of(fill_value))
    return torch.empty(size, dtype=dtype, layout=layout).fill_(fill_value)


@register_decomposition(aten.zeros.default)
@register_decomposition(aten._efficientzerotensor.default)
def zeros(
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype, layout=layout).fill_(0)


@register_decomposition(aten.ones.default)
def ones(
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty(size, dtype=dtype, layout=layout).fill_(1)


@register_decomposition(aten.scalar_tensor.default)
def scalar_tensor(
    s: Number, dtype: int | None, layout: int | None, device: str | None, pin_memory: bool | None
) -> Tensor:
    return torch.empty([], dtype=dtype, layout=layout).fill_(s)


@register_decomposition(aten.full_like.default)
def full_like(
    input: Tensor,
    fill_value: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    result = torch.empty_like(input, dtype=dtype, layout=layout, memory_format=memory_format)
    return result.fill_(fill_value)


@register_decomposition(aten.zeros_like.default)
def zeros_like(
    input: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return torch.empty_like(input, dtype=dtype, layout=layout, memory_format=memory_format).fill_(0)


@register_decomposition(aten.ones_like.default)
def ones_like(
    input: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    memory_format: int | None,
) -> Tensor:
    return torch.empty_like(input, dtype=dtype, layout=layout, memory_format=memory_format).fill_(1)


@register_decomposition(torch.ops.wick.empty_among.default)
def empty_among(
    tensors: list[Tensor], size: list[int], dtype: int, memory_format: int | None
) -> Tensor:
    return torch.empty(size, dtype=dtype, memory_format=memory_format)


@register_decomposition(aten.new_empty.default)
def new_empty(
    input: Tensor,
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    if layout is not None and layout != torch.strided:
        raise RuntimeError("only the strided layout is supported")
    return torch.ops.wick.empty_among([input], size, dtype_or(dtype, input.dtype))


@register_decomposition(torch.ops.prims.copy_strided.default)
def copy_strided(a: Tensor, stride: list[int]) -> Tensor:
    return a.new_empty_strided(a.shape, stride).copy_(a)


@register_decomposition(aten.new_empty_strided.default)
def new_empty_strided(
    input: Tensor,
    size: list[int],
    stride: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.empty_strided(size, stride, dtype=dtype_or(dtype, input.dtype), layout=layout)


@register_decomposition(aten.new_full.default)
def new_full(
    input: Tensor,
    size: list[int],
    fill_value: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return input.new_empty(size, dtype=dtype, layout=layout).fill_(fill_value)


@register_decomposition(aten.new_zeros.default)
def new_zeros(
    input: Tensor,
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return input.new_empty(size, dtype=dtype, layout=layout).fill_(0)


@register_decomposition(aten.new_ones.default)
def new_ones(
    input: Tensor,
    size: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return input.new_empty(size, dtype=dtype, layout=layout).fill_(1)


@register_decomposition(aten.empty_permuted.default)
def empty_permuted(
    size: list[int],
    physical_layout: list[int],
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    if sorted(physical_layout) != [dim for dim in range(len(size))]:
        raise RuntimeError(f"{physical_layout} is not an order of {len(size)} dimensions")
    strides = [0] * len(size)
    stride = 1
    for dim in reversed(physical_layout):
        strides[dim] = stride
        stride *= max(size[dim], 1)
    return torch.empty_strided(size, strides, dtype=dtype, layout=layout)


@register_decomposition(aten.eye.m)
def eye_rectangular(
    n: int,
    m: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    on_diagonal = torch.ops.wick.iota(n).unsqueeze(1) == torch.ops.wick.iota(m)
    return on_diagonal.to(dtype_or(dtype, torch.float32))


@register_decomposition(aten.eye.default)
def eye(
    n: int, dtype: int | None, layout: int | None, device: str | None, pin_memory: bool | None
) -> Tensor:
    return torch.eye(n, n, dtype=dtype)


def check_range(start: float, end: float, step: float, dtype: int) -> None:
    if dtype == torch.bool or is_complex_dtype(dtype):
        raise RuntimeError("a range cannot be bool or complex")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"the range from {start} to {end} is not finite")
    if not ((step > 0 and end >= start) or (step < 0 and end <= start)):
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")


def progression(start: Number, step: Number, count: int, dtype: int) -> Tensor:
    index = torch.ops.wick.iota(count)
    if is_floating_dtype(dtype):
        return (index.to(torch.float64) * step + start).to(dtype)
    return (index * int(step) + int(start)).to(dtype)


@register_decomposition(aten.arange.start_step)
def arange_start_step(
    start: Number,
    end: Number,
    step: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    if isinstance(start, int) and isinstance(end, int) and isinstance(step, int):
        check_range(float(start), float(end), float(step), dtype_or(dtype, torch.int64))
        return progression(start, step, -((start - end) // step), dtype_or(dtype, torch.int64))
    check_range(float(start), float(end), float(step), dtype_or(dtype, torch.float32))
    count = math.ceil((float(end) - float(start)) / float(step))
    return progression(start, step, count, dtype_or(dtype, torch.float32))


@register_decomposition(aten.arange.start)
def arange_start(
    start: Number,
    end: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.arange.start_step(start, end, 1, dtype=dtype)


@register_decomposition(aten.arange.default)
def arange(
    end: Number, dtype: int | None, layout: int | None, device: str | None, pin_memory: bool | None
) -> Tensor:
    return aten.arange.start_step(0, end, 1, dtype=dtype)


@register_decomposition(aten.range.step)
def closed_range_step(
    start: Number,
    end: Number,
    step: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    check_range(float(start), float(end), float(step), dtype_or(dtype, torch.float32))
    count = int((float(end) - float(start)) / float(step)) + 1
    return progression(start, step, count, dtype_or(dtype, torch.float32))


@register_decomposition(aten.range.default)
def closed_range(
    start: Number,
    end: Number,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return aten.range.step(start, end, 1, dtype=dtype)


def spacing_dtype(start: Tensor, end: Tensor, dtype: int | None) -> int:
    if start.dim() != 0 or end.dim() != 0:
        raise RuntimeError(f"start and end must be scalars, not {start.shape} and {end.shape}")
    if not (start.is_complex() or end.is_complex()):
        return dtype_or(dtype, torch.float32)
    if not is_complex_dtype(dtype_or(dtype, torch.complex64)):
        raise RuntimeError("complex ends need a complex dtype")
    return dtype_or(dtype, torch.complex64)


def points_between(start: Tensor, end: Tensor, steps: int, dtype: int) -> Tensor:
    """In double precision, after the ends are rounded to `dtype`. Each half is counted from its
    own end, so that both ends are exact."""
    if steps < 0:
        raise RuntimeError(f"the number of steps cannot be negative, but is {steps}")
    wide = torch.complex128 if is_complex_dtype(dtype) else torch.float64
    first, last = start.to(dtype).to(wide), end.to(dtype).to(wide)
    if steps == 1:
        return first.unsqueeze(0).clone()
    step = (last - first) / (steps - 1)
    index = torch.ops.wick.iota(steps)
    return torch.where(index < steps // 2, first + step * index, last - step * (steps - 1 - index))


def spaced_evenly(start: Tensor, end: Tensor, steps: int, dtype: int | None) -> Tensor:
    result_dtype = spacing_dtype(start, end, dtype)
    return points_between(start, end, steps, result_dtype).to(result_dtype)


def spaced_by_ratio(
    start: Tensor, end: Tensor, steps: int, base: float, dtype: int | None
) -> Tensor:
    result_dtype = spacing_dtype(start, end, dtype)
    return torch.pow(base, points_between(start, end, steps, result_dtype)).to(result_dtype)


@register_decomposition(aten.linspace.default)
def linspace(
    start: Number,
    end: Number,
    steps: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_evenly(double_tensor(start), double_tensor(end), steps, dtype)


@register_decomposition(aten.linspace.Tensor_Tensor)
def linspace_tensor_tensor(
    start: Tensor,
    end: Tensor,
    steps: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_evenly(start, end, steps, dtype)


@register_decomposition(aten.linspace.Tensor_Scalar)
def linspace_tensor_scalar(
    start: Tensor,
    end: Number,
    steps: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_evenly(start, double_tensor(end), steps, dtype)


@register_decomposition(aten.linspace.Scalar_Tensor)
def linspace_scalar_tensor(
    start: Number,
    end: Tensor,
    steps: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_evenly(double_tensor(start), end, steps, dtype)


@register_decomposition(aten.logspace.default)
def logspace(
    start: Number,
    end: Number,
    steps: int,
    base: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_by_ratio(double_tensor(start), double_tensor(end), steps, base, dtype)


@register_decomposition(aten.logspace.Tensor_Tensor)
def logspace_tensor_tensor(
    start: Tensor,
    end: Tensor,
    steps: int,
    base: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_by_ratio(start, end, steps, base, dtype)


@register_decomposition(aten.logspace.Tensor_Scalar)
def logspace_tensor_scalar(
    start: Tensor,
    end: Number,
    steps: int,
    base: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_by_ratio(start, double_tensor(end), steps, base, dtype)


@register_decomposition(aten.logspace.Scalar_Tensor)
def logspace_scalar_tensor(
    start: Number,
    end: Tensor,
    steps: int,
    base: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return spaced_by_ratio(double_tensor(start), end, steps, base, dtype)
