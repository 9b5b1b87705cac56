"""Softmax and its relatives. A kernel serves float32 and narrower; these are its reference."""

import math

import torch
from torch import Tensor

from .common import widened
from .reductions import in_dtype
from .registry import aten, register_decomposition


def below_peak(input: Tensor, dim: int) -> Tensor:
    """The input less its largest value along `dim`, so that its exponentials cannot overflow."""
    values = widened(input).contiguous()
    if values.numel() == 0:
        return values
    return values - torch.amax(values, [dim], True)


@register_decomposition(aten.softmax.int)
def softmax(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    values = in_dtype(input, dtype)
    powers = torch.exp(below_peak(values, dim))
    return (powers / torch.sum(powers, [dim], True)).to(values.dtype)


@register_decomposition(aten.log_softmax.int)
def log_softmax(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    values = in_dtype(input, dtype)
    shifted = below_peak(values, dim)
    return (shifted - torch.log(torch.sum(torch.exp(shifted), [dim], True))).to(values.dtype)


@register_decomposition(aten._safe_softmax.default)
def safe_softmax(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    values = in_dtype(input, dtype)
    return torch.softmax(values, dim).masked_fill(torch.all(values == -math.inf, dim, True), 0)


@register_decomposition(aten._softmax.default)
def softmax_core(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return torch.softmax(widened(input) if half_to_float else input, dim)


@register_decomposition(aten._log_softmax.default)
def log_softmax_core(input: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return torch.log_softmax(widened(input) if half_to_float else input, dim)


@register_decomposition(aten.special_softmax.default)
def special_softmax(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    return aten.softmax.int(input, dim, dtype)


@register_decomposition(aten.special_log_softmax.default)
def special_log_softmax(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    return aten.log_softmax.int(input, dim, dtype)


def mask_over_heads(mask: Tensor, mask_type: int | None) -> Tensor:
    """Sizes a mask for scores [batch, heads, queries, keys]. Type 1 is padding, [batch, keys]."""
    if mask_type is not None:
        if mask_type == 1 and mask.dim() == 2:
            return mask.unsqueeze(1).unsqueeze(1)
    return mask


@register_decomposition(aten._masked_softmax.default)
def masked_softmax(input: Tensor, mask: Tensor, dim: int | None, mask_type: int | None) -> Tensor:
    hidden = mask_over_heads(mask, mask_type) if input.dim() == 4 else mask
    return torch.softmax(input.masked_fill(hidden, -math.inf), -1 if dim is None else dim)


@register_decomposition(aten._softmax_backward_data.default, dtypes="floating")
def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: int) -> Tensor:
    weighted = widened(grad_output) * widened(output)
    return (weighted - widened(output) * torch.sum(weighted, [dim], True)).to(input_dtype)


@register_decomposition(aten._log_softmax_backward_data.default, dtypes="floating")
def log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: int) -> Tensor:
    grad = widened(grad_output)
    return (grad - torch.exp(widened(output)) * torch.sum(grad, [dim], True)).to(input_dtype)
