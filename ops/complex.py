"""Complex numbers, through their parts. A conjugate is computed at once, never left pending."""

import math

import torch
from torch import Tensor

from .dtypes import check_same_dtype, dtype_text
from .registry import aten, register_decomposition


@register_decomposition(aten.complex.default, dtypes="floating")
def complex_from_parts(real: Tensor, imag: Tensor) -> Tensor:
    check_same_dtype(real, imag)
    if real.element_size() < 4:
        raise RuntimeError(f"the parts must be float32 or float64, not {dtype_text(real)}")
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors([real, imag]), -1))


@register_decomposition(aten.polar.default, dtypes="floating")
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    check_same_dtype(abs, angle)
    return torch.complex(abs * torch.cos(angle), abs * torch.sin(angle))


@register_decomposition(aten.real.default)
def real_part(input: Tensor) -> Tensor:
    return torch.view_as_real(input).select(-1, 0) if input.is_complex() else input


@register_decomposition(aten.imag.default, dtypes="complex")
def imaginary_part(input: Tensor) -> Tensor:
    return torch.view_as_real(input).select(-1, 1)


@register_decomposition(aten.angle.default, dtypes="all", promotion="float")
def angle(input: Tensor) -> Tensor:
    if input.is_complex():
        return torch.atan2(torch.imag(input), torch.real(input))
    return torch.where(input < 0, math.pi, torch.where(torch.isnan(input), input, 0))


@register_decomposition(aten._conj_physical.default)
def fresh_conjugate(input: Tensor) -> Tensor:
    result = input.clone()
    if input.is_complex():
        torch.imag(result).copy_(-torch.imag(input))
    return result


@register_decomposition(aten.conj.default)
@register_decomposition(aten._conj.default)
@register_decomposition(aten.conj_physical.default)
def conjugate(input: Tensor) -> Tensor:
    return aten._conj_physical(input) if input.is_complex() else input


@register_decomposition(aten.resolve_conj.default)
@register_decomposition(aten.resolve_neg.default)
def resolve_pending_signs(input: Tensor) -> Tensor:
    return input
