"""Vector and matrix norms, and the distances made of them."""

import math

import torch
from torch import Tensor

from .common import widened, wrap_dim, wrap_dims
from .reductions import check_inexact, in_dtype, reduced_count, reduced_dims
from .registry import Number, aten, register_decomposition
from .statistics import root_flat_at_zero, squared_magnitude


def norm_operand(input: Tensor, dtype: int | None) -> Tensor:
    """The input in `dtype`, which may only widen it."""
    check_inexact(input)
    result = in_dtype(input, dtype)
    same_kind = result.is_complex() == input.is_complex()
    if not same_kind or torch.promote_types(input.dtype, result.dtype) != result.dtype:
        raise RuntimeError("dtype must be of the input's kind, and hold it without narrowing")
    return result


def round_norm(norm: Tensor, input: Tensor) -> Tensor:
    """Only a real input can have been widened."""
    return norm if input.is_complex() else norm.to(input.dtype)


def power_sum(input: Tensor, order: float, dims: list[int], keepdim: bool) -> Tensor:
    if order == 2.0:
        return torch.sum(squared_magnitude(input), dims, keepdim)
    return torch.sum(torch.pow(torch.abs(input), order), dims, keepdim)


def p_norm(input: Tensor, order: float, dims: list[int], keepdim: bool) -> Tensor:
    if order == 2.0:
        return torch.sqrt(power_sum(input, order, dims, keepdim))
    magnitude = torch.abs(input)
    if order == 1.0:
        return torch.sum(magnitude, dims, keepdim)
    if order == 0.0:
        return torch.sum((magnitude != 0).to(magnitude.dtype), dims, keepdim)
    if order == math.inf:
        return torch.amax(magnitude, dims, keepdim)
    if order == -math.inf:
        return torch.amin(magnitude, dims, keepdim)
    return torch.pow(power_sum(input, order, dims, keepdim), 1.0 / order)


@register_decomposition(aten.linalg_vector_norm.default)
def vector_norm(
    input: Tensor, ord: Number, dim: list[int] | None, keepdim: bool, dtype: int | None
) -> Tensor:
    values = norm_operand(input, dtype)
    order = float(ord)
    dims = reduced_dims(values, dim)
    if (order < 0.0 or order == math.inf) and reduced_count(values, dims) == 0:
        raise RuntimeError(f"the norm of order {order} has no identity for an empty dimension")
    return round_norm(p_norm(widened(values), order, dims, keepdim), values)


@register_decomposition(aten.linalg__powsum.default)
def powsum(
    input: Tensor, ord: Number, dim: list[int] | None, keepdim: bool, dtype: int | None
) -> Tensor:
    values = norm_operand(input, dtype)
    total = power_sum(widened(values), float(ord), reduced_dims(values, dim), keepdim)
    return round_norm(total, values)


def matrix_dims(input: Tensor, dim: list[int]) -> list[int]:
    if input.dim() < 2 or len(dim) != 2:
        raise RuntimeError(f"a matrix norm needs two dimensions, not {dim} of size {input.shape}")
    return wrap_dims(dim, input.dim())


def singular_values_at(input: Tensor, dims: list[int]) -> Tensor:
    """They lie along the first of the matrices' dimensions, and the second has size 1."""
    values = aten.linalg_svdvals(torch.movedim(input, dims, [-2, -1]))
    return torch.movedim(values.unsqueeze(-1), [-2, -1], dims)


@register_decomposition(aten.linalg_matrix_norm.default)
def matrix_norm(
    input: Tensor, ord: Number, dim: list[int], keepdim: bool, dtype: int | None
) -> Tensor:
    values = norm_operand(input, dtype)
    dims = matrix_dims(values, dim)
    order = float(ord)
    if abs(order) == 2.0:
        candidates = singular_values_at(values, dims)
    elif abs(order) == 1.0:
        candidates = torch.sum(torch.abs(values), [dims[0]], True)
    elif abs(order) == math.inf:
        candidates = torch.sum(torch.abs(values), [dims[1]], True)
    else:
        raise RuntimeError(f"a matrix norm of order {order} is not supported")
    if order < 0.0:
        return torch.amin(candidates, dims, keepdim)
    if reduced_count(candidates, dims) == 0:
        return torch.sum(candidates, dims, keepdim)
    return torch.amax(candidates, dims, keepdim)


@register_decomposition(aten.linalg_matrix_norm.str_ord)
def named_matrix_norm(
    input: Tensor, ord: str, dim: list[int], keepdim: bool, dtype: int | None
) -> Tensor:
    dims = matrix_dims(input, dim)
    if ord == "fro":
        return aten.linalg_vector_norm(input, 2, dims, keepdim, dtype=dtype)
    if ord == "nuc":
        return torch.sum(singular_values_at(norm_operand(input, dtype), dims), dims, keepdim)
    raise RuntimeError(f"a matrix norm of order {ord} is not supported")


@register_decomposition(aten.linalg_norm.default)
def linalg_norm(
    input: Tensor, ord: Number | None, dim: list[int] | None, keepdim: bool, dtype: int | None
) -> Tensor:
    dims = reduced_dims(input, dim)
    if dim is not None or ord is not None:
        if len(dims) != 1 and len(dims) != 2:
            raise RuntimeError(f"expected a norm over one or two dimensions, not {len(dims)}")
    if ord is None:
        return aten.linalg_vector_norm(input, 2, dims, keepdim, dtype=dtype)
    if len(dims) == 2:
        return aten.linalg_matrix_norm.default(input, ord, dims, keepdim, dtype=dtype)
    return aten.linalg_vector_norm(input, ord, dims, keepdim, dtype=dtype)


@register_decomposition(aten.linalg_norm.ord_str)
def named_linalg_norm(
    input: Tensor, ord: str, dim: list[int] | None, keepdim: bool, dtype: int | None
) -> Tensor:
    dims = reduced_dims(input, dim)
    return aten.linalg_matrix_norm.str_ord(input, ord, dims, keepdim, dtype=dtype)


@register_decomposition(aten.norm.ScalarOpt_dim)
def norm_over(input: Tensor, p: Number | None, dim: list[int], keepdim: bool) -> Tensor:
    if p is None:
        return aten.linalg_vector_norm(input, 2, dim, keepdim)
    return aten.linalg_vector_norm(input, p, dim, keepdim)


@register_decomposition(aten.norm.ScalarOpt_dim_dtype)
def norm_over_as(
    input: Tensor, p: Number | None, dim: list[int], keepdim: bool, dtype: int
) -> Tensor:
    return norm_over(input.to(dtype), p, dim, keepdim)


@register_decomposition(aten.norm.ScalarOpt_dtype)
def norm_of_all_as(input: Tensor, p: Number | None, dtype: int) -> Tensor:
    return norm_over(input.to(dtype), p, reduced_dims(input, None), False)


@register_decomposition(aten.norm.Scalar)
def norm_of_all(input: Tensor, p: Number) -> Tensor:
    return aten.linalg_vector_norm(input, p)


@register_decomposition(aten.frobenius_norm.dim)
def frobenius_norm(input: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    if len(dim) > 2:
        raise RuntimeError(f"expected at most two dimensions, but got {dim}")
    return aten.linalg_vector_norm(input, 2, dim, keepdim)


@register_decomposition(aten.nuclear_norm.dim)
def nuclear_norm_over(input: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    return aten.linalg_matrix_norm.str_ord(input, "nuc", dim, keepdim)


@register_decomposition(aten.nuclear_norm.default)
def nuclear_norm(input: Tensor, keepdim: bool) -> Tensor:
    return aten.linalg_norm.ord_str(input, "nuc", None, keepdim)


def slice_norms(input: Tensor, order: float, dim: int) -> Tensor:
    """The norm of each slice across `dim`, sized to broadcast against the input."""
    kept = wrap_dim(dim, input.dim())
    # The added dimension keeps the list from being empty, which would mean all dimensions.
    dims = [d for d in range(input.dim() + 1) if d != kept]
    return aten.linalg_vector_norm(input.unsqueeze(-1), order, dims, True).squeeze(-1)


@register_decomposition(aten.norm_except_dim.default)
def norm_except_dim(v: Tensor, pow: int, dim: int) -> Tensor:
    if dim == -1:
        return aten.linalg_vector_norm(v, pow)
    return slice_norms(v, float(pow), dim)


@register_decomposition(aten.renorm.default, dtypes="floating|complex", promotion="widen")
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number) -> Tensor:
    order = float(p)
    limit = float(maxnorm)
    if order <= 0.0 or limit < 0.0:
        raise RuntimeError(f"expected p > 0 and maxnorm >= 0, but got {order} and {limit}")
    if input.dim() < 2:
        raise RuntimeError(f"expected at least two dimensions, but got size {input.shape}")
    norms = slice_norms(input, order, dim)
    return (input * torch.where(norms > limit, limit / (norms + 1e-7), 1.0)).contiguous()


@register_decomposition(aten.dist.default, dtypes="floating|complex", promotion="common")
def dist(input: Tensor, other: Tensor, p: Number) -> Tensor:
    return aten.linalg_vector_norm(input - other, p)


@register_decomposition(aten.pairwise_distance.default, promotion="float")
def pairwise_distance(x1: Tensor, x2: Tensor, p: float, eps: float, keepdim: bool) -> Tensor:
    return aten.linalg_vector_norm(x1 - x2 + eps, p, [-1], keepdim)


@register_decomposition(aten.cosine_similarity.default, dtypes="floating", promotion="common")
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int, eps: float) -> Tensor:
    if eps < 0.0:
        raise RuntimeError(f"eps must be non-negative, but got {eps}")
    both = torch.broadcast_tensors([x1, x2])
    # Each is scaled first, since the product of two norms may overflow.
    units = [x / torch.clamp_min(aten.linalg_vector_norm(x, 2, [dim], True), eps) for x in both]
    return torch.sum(units[0] * units[1], [dim])


def row_distances(differences: Tensor, p: float) -> Tensor:
    if p < 0.0:
        raise RuntimeError(f"p must be non-negative, but got {p}")
    if differences.size(-1) == 0:
        return torch.sum(differences, [-1])
    return aten.linalg_vector_norm(differences, p, [-1])


@register_decomposition(aten._euclidean_dist.default, dtypes="floating", promotion="widen")
def euclidean_distances(x1: Tensor, x2: Tensor) -> Tensor:
    """By a matrix product, which is fast but loses digits for rows that lie close together."""
    squares = torch.sum(x1 * x1, [-1], True) + torch.sum(x2 * x2, [-1]).unsqueeze(-2)
    return root_flat_at_zero(
        torch.clamp_min(squares - 2 * torch.matmul(x1, x2.transpose(-1, -2)), 0)
    )


@register_decomposition(aten.cdist.default, dtypes="floating", promotion="widen")
@register_decomposition(aten._cdist_forward.default, dtypes="floating", promotion="widen")
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    if x1.dim() < 2 or x2.dim() < 2 or x1.size(-1) != x2.size(-1):
        raise RuntimeError(f"expected matrices of one width, but got {x1.shape} and {x2.shape}")
    # The modes choose a matrix product: for more than 25 rows, always, and never.
    mode = 0
    if compute_mode is not None:
        mode = compute_mode
    if mode < 0 or mode > 2:
        raise RuntimeError(f"compute_mode must be 0, 1 or 2, but got {mode}")
    if p == 2.0 and (mode == 1 or (mode == 0 and max(x1.size(-2), x2.size(-2)) > 25)):
        return aten._euclidean_dist(x1, x2)
    return row_distances(x1.unsqueeze(-2) - x2.unsqueeze(-3), p)


@register_decomposition(aten.pdist.default, dtypes="floating", promotion="widen")
@register_decomposition(aten._pdist_forward.default, dtypes="floating", promotion="widen")
def pdist(input: Tensor, p: float) -> Tensor:
    if input.dim() != 2:
        raise RuntimeError(f"expected a matrix, but got size {input.shape}")
    pairs = torch.triu_indices(input.size(0), input.size(0), 1)
    return row_distances(input.index_select(0, pairs[0]) - input.index_select(0, pairs[1]), p)
