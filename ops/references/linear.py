"""References for the kernels of linear maps, each as the sum that defines it."""

import math

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


@register_decomposition(torch.ops.wick.matrix_product.default, promotion="widen")
def matrix_product(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result = (input.unsqueeze(-1) * weight.unsqueeze(-3)).sum(-2, dtype=input.dtype)
    return result if bias is None else result + bias


@register_decomposition(torch.ops.wick.resample.default)
def resample(input: Tensor, dim: int, sources: Tensor, weights: Tensor | None) -> Tensor:
    taps = input.movedim(dim, -1)[..., sources] * (sources >= 0)
    return (taps if weights is None else taps * weights).sum(-1).movedim(-1, dim)


def fourier_sums(input: Tensor, dim: int, bins: int) -> Tensor:
    """Unscaled, and over the whole of `dim`."""
    length = input.size(dim)
    turns = torch.arange(bins).unsqueeze(1) * torch.arange(length) % length
    angles = turns.double() * (-2 * math.pi / length)
    terms = input.movedim(dim, -1).unsqueeze(-2) * torch.complex(angles.cos(), angles.sin())
    return terms.sum(-1).movedim(-1, dim).to(torch.promote_types(input.dtype, torch.complex64))


@register_decomposition(aten.fft_fft.default)
def fft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return fourier_sums(input, dim, input.size(dim))


@register_decomposition(aten.fft_rfft.default)
def rfft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return fourier_sums(input, dim, input.size(dim) // 2 + 1)
