"""Changes of dtype, and functional copies. Every device is the CPU."""

import torch
from torch import Tensor
from torch.types import Number

from .registry import aten, register_decomposition


def convert(input: Tensor, dtype: int, copy: bool, memory_format: int | None) -> Tensor:
    if copy or dtype != input.dtype:
        return aten._to_copy(input, dtype=dtype, memory_format=memory_format)
    if memory_format is None or memory_format == torch.preserve_format:
        return input
    return input.contiguous(memory_format=memory_format)


@register_decomposition(aten.to.dtype)
def to_dtype(
    input: Tensor, dtype: int, non_blocking: bool, copy: bool, memory_format: int | None
) -> Tensor:
    return convert(input, dtype, copy, memory_format)


@register_decomposition(aten.to.device)
def to_device(
    input: Tensor,
    device: str,
    dtype: int,
    non_blocking: bool,
    copy: bool,
    memory_format: int | None,
) -> Tensor:
    return convert(input, dtype, copy, memory_format)


@register_decomposition(aten.to.other)
def to_other(
    input: Tensor, other: Tensor, non_blocking: bool, copy: bool, memory_format: int | None
) -> Tensor:
    return convert(input, other.dtype, copy, memory_format)


@register_decomposition(aten.to.dtype_layout)
def to_dtype_layout(
    input: Tensor,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
    non_blocking: bool,
    copy: bool,
    memory_format: int | None,
) -> Tensor:
    if layout is not None and layout != torch.strided:
        raise RuntimeError(f"only strided tensors are supported, not layout {layout}")
    return convert(input, input.dtype if dtype is None else dtype, copy, memory_format)


@register_decomposition(aten.to.prim_Device)
def to_optional_device(
    input: Tensor, device: str | None, dtype: int | None, non_blocking: bool, copy: bool
) -> Tensor:
    return convert(input, input.dtype if dtype is None else dtype, copy, None)


@register_decomposition(aten.to.prim_dtype)
def to_optional_dtype(input: Tensor, dtype: int | None, non_blocking: bool, copy: bool) -> Tensor:
    return convert(input, input.dtype if dtype is None else dtype, copy, None)


@register_decomposition(aten.to.prim_other)
def to_itself(input: Tensor, non_blocking: bool, copy: bool) -> Tensor:
    return convert(input, input.dtype, copy, None)


@register_decomposition(aten.type_as.default)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    return convert(input, other.dtype, False, None)


@register_decomposition(aten.cpu.default)
@register_decomposition(aten.cuda.default)
@register_decomposition(aten.lift.default)
@register_decomposition(aten.lift_fresh.default)
def already_in_place(input: Tensor) -> Tensor:
    return input


@register_decomposition(aten.pin_memory.default)
def pin_memory(input: Tensor, device: str | None) -> Tensor:
    return input


@register_decomposition(aten.lift_fresh_copy.default)
def lift_fresh_copy(input: Tensor) -> Tensor:
    return input.clone(memory_format=torch.contiguous_format)


@register_decomposition(aten.copy.default)
def functional_copy(input: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    return torch.empty_like(input).copy_(src)


@register_decomposition(aten.fill.Scalar)
def fill(input: Tensor, value: Number) -> Tensor:
    return torch.empty_like(input).fill_(value)


@register_decomposition(aten.fill.Tensor)
def fill_tensor(input: Tensor, value: Tensor) -> Tensor:
    return torch.empty_like(input).fill_(value)


@register_decomposition(aten.zero.default)
def zero(input: Tensor) -> Tensor:
    return torch.empty_like(input).fill_(0)


@register_decomposition(aten.zero_.default)
def zero_in_place(input: Tensor) -> Tensor:
    return input.fill_(0)
