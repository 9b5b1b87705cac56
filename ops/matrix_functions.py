"""Functions of whole matrices: the exponential, the square root and the polar form; and
Vandermonde matrices."""

import math

import torch
from torch import Tensor

from .common import check_rank_at_least
from .linalg_common import check_square, identities
from .registry import aten, register_decomposition


def taylor_exponential(A: Tensor) -> Tensor:
    """To degree 19, which is exact in float64 for a norm of at most 1. It is a polynomial in the
    fourth power whose coefficients are cubics, and so takes seven products."""
    square = torch.matmul(A, A)
    powers = [identities(A, A.size(-1), A.size(-1)), A, square, torch.matmul(square, A)]
    fourth = torch.matmul(square, square)
    total = torch.zeros_like(A)
    for degree in range(19, -1, -1):
        total = total + powers[degree % 4] / math.factorial(degree)
        if degree % 4 == 0 and degree > 0:
            total = torch.matmul(total, fourth)
    return total


@register_decomposition(aten.linalg_matrix_exp.default, dtypes="floating|complex")
@register_decomposition(aten.matrix_exp.default, dtypes="floating|complex")
def matrix_exp(input: Tensor) -> Tensor:
    """By scaling and squaring, in double precision since each squaring doubles the error. The
    number of squarings depends on the data."""
    check_square(input)
    if input.numel() == 0 or input.size(-1) == 1:
        return torch.exp(input)
    A = input.to(torch.promote_types(input.dtype, torch.float64))
    norm = aten.linalg_matrix_norm.default(A, 1, [-2, -1], True)
    finite = torch.isfinite(norm)
    squarings = torch.where(finite, torch.clamp_min(torch.ceil(torch.log2(norm)), 0), 0)
    result = taylor_exponential(A * torch.exp2(-squarings))
    for done in range(int(torch.max(squarings))):
        result = torch.where(squarings > done, torch.matmul(result, result), result)
    return torch.where(finite, result, math.nan).to(input.dtype)


def hermitian_from_spectrum(vectors: Tensor, values: Tensor) -> Tensor:
    product = torch.matmul(vectors * values.unsqueeze(-2), vectors.mH)
    return (product + product.mH) / 2


@register_decomposition(aten.linalg_matrix_sqrth.default)
def linalg_matrix_sqrth(input: Tensor) -> Tensor:
    values, vectors = aten.linalg_eigh(input)
    return hermitian_from_spectrum(vectors, torch.sqrt(torch.clamp_min(values, 0)))


@register_decomposition(aten.linalg_polar.default)
def linalg_polar(A: Tensor) -> tuple[Tensor, Tensor]:
    check_rank_at_least(A, 2)
    if A.size(-2) < A.size(-1):
        raise RuntimeError(f"expected no more columns than rows, but got sizes {A.shape}")
    U, S, Vh = aten.linalg_svd(A, False)
    return torch.matmul(U, Vh), hermitian_from_spectrum(Vh.mH, S)


def increasing_powers(x: Tensor, count: int) -> Tensor:
    if count < 0:
        raise RuntimeError(f"N must be non-negative, but got {count}")
    factors = torch.where(torch.arange(count) == 0, torch.ones_like(x[..., None]), x[..., None])
    return torch.cumprod(factors, -1)


@register_decomposition(aten.linalg_vander.default, dtypes="integer|floating|complex")
def linalg_vander(x: Tensor, N: int | None) -> Tensor:
    if x.is_floating_point() and x.element_size() < 4:
        raise RuntimeError("float16 and bfloat16 are not supported")
    x = torch.atleast_1d(x)
    count = x.size(-1) if N is None else N
    if count <= 1:
        raise RuntimeError(f"N must be greater than 1, but got {count}")
    return increasing_powers(x, count)


@register_decomposition(aten.vander.default)
def vander(x: Tensor, N: int | None, increasing: bool) -> Tensor:
    if x.dim() != 1:
        raise RuntimeError(f"expected a vector, but got sizes {x.shape}")
    powers = increasing_powers(x, x.size(0) if N is None else N)
    return powers if increasing else torch.flip(powers, [1])
