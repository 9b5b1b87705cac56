"""Direct methods: the LU, Cholesky and LDL factorizations, and the solutions, inverses and
determinants that come of them. An equation XA = B is solved as its transpose or its adjoint."""

import math

import torch
from torch import Tensor

from .common import check_rank_at_least, product, wrap_dims
from .linalg_common import (
    check_info,
    check_lapack_matrices,
    check_square,
    check_system,
    column_major,
    identities,
    is_vector_batch,
    main_diagonal,
    triangle_of,
)
from .registry import aten, register_decomposition


@register_decomposition(aten.linalg_solve_triangular.default)
def linalg_solve_triangular(
    input: Tensor, B: Tensor, upper: bool, left: bool, unitriangular: bool
) -> Tensor:
    check_system(input, B, left)
    if left:
        return torch.ops.wick.trsm(B, input, upper, unitriangular)
    return torch.ops.wick.trsm(B.mT, input.mT, not upper, unitriangular).mT


@register_decomposition(aten.triangular_solve.default)
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool, transpose: bool, unitriangular: bool
) -> tuple[Tensor, Tensor]:
    check_square(A)
    solution = aten.linalg_solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return solution, column_major(A.expand(solution.shape[:-2] + A.shape[-2:]))


@register_decomposition(aten.linalg_lu_factor_ex.default)
def linalg_lu_factor_ex(
    A: Tensor, pivot: bool, check_errors: bool
) -> tuple[Tensor, Tensor, Tensor]:
    if not pivot:
        raise RuntimeError("LU without pivoting is not supported on the CPU")
    LU, pivots, info = torch.ops.wick.getrf(A)
    if check_errors:
        check_info(info, "linalg.lu_factor")
    return LU, pivots, info


@register_decomposition(aten.linalg_lu_factor.default)
def linalg_lu_factor(A: Tensor, pivot: bool) -> tuple[Tensor, Tensor]:
    LU, pivots, _ = aten.linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)
    return LU, pivots


@register_decomposition(aten._lu_with_info.default)
def lu_with_info(input: Tensor, pivot: bool, check_errors: bool) -> tuple[Tensor, Tensor, Tensor]:
    """As in PyTorch, this never checks."""
    return aten.linalg_lu_factor_ex(input, pivot=pivot)


def check_pivots_fit(pivots: Tensor, factors: Tensor) -> None:
    sizes = factors.shape[:-2] + [min(factors.size(-2), factors.size(-1))]
    if pivots.shape != sizes:
        raise RuntimeError(f"expected pivots of sizes {sizes}, but got {pivots.shape}")


@register_decomposition(aten.lu_unpack.default, dtypes="floating|complex")
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool, unpack_pivots: bool
) -> tuple[Tensor, Tensor, Tensor]:
    check_rank_at_least(LU_data, 2)
    rows, columns = LU_data.size(-2), LU_data.size(-1)
    least = min(rows, columns)
    P, L, U = LU_data.new_empty([0]), LU_data.new_empty([0]), LU_data.new_empty([0])
    if unpack_pivots:
        check_pivots_fit(LU_pivots, LU_data)
        P = torch.ops.wick.laswp(torch.eye(rows), LU_pivots).to(LU_data.dtype).contiguous()
    if unpack_data:
        L = torch.tril(LU_data.narrow(-1, 0, least), -1) + identities(LU_data, rows, least)
        U = torch.triu(LU_data.narrow(-2, 0, least))
    return P, L, U


@register_decomposition(aten.linalg_lu.default)
def linalg_lu(A: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
    LU, pivots, _ = aten.linalg_lu_factor_ex(A, pivot=pivot)
    return aten.lu_unpack(LU, pivots)


@register_decomposition(aten.linalg_lu_solve.default)
def linalg_lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, left: bool, adjoint: bool) -> Tensor:
    check_system(LU, B, left)
    check_pivots_fit(pivots, LU)
    if left:
        return torch.ops.wick.getrs(B, LU, pivots, adjoint)
    return torch.ops.wick.getrs(B.mH, LU, pivots, not adjoint).mH


@register_decomposition(aten.lu_solve.default)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return aten.linalg_lu_solve(LU_data, LU_pivots, input)


@register_decomposition(aten._linalg_solve_ex.default)
def solve_with_factors(
    A: Tensor, B: Tensor, left: bool, check_errors: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    check_square(A)
    vectors = is_vector_batch(A, B)
    if vectors and not left:
        raise RuntimeError("with left=False, B must hold matrices and not vectors")
    LU, pivots, info = aten.linalg_lu_factor_ex(A)
    if check_errors:
        check_info(info, "linalg.solve")
    solution = aten.linalg_lu_solve(LU, pivots, B.unsqueeze(-1) if vectors else B, left=left)
    return solution.squeeze(-1) if vectors else solution, LU, pivots, info


@register_decomposition(aten.linalg_solve_ex.default)
def linalg_solve_ex(A: Tensor, B: Tensor, left: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    solution, _, _, info = aten._linalg_solve_ex(A, B, left=left, check_errors=check_errors)
    return solution, info


@register_decomposition(aten.linalg_solve.default)
def linalg_solve(A: Tensor, B: Tensor, left: bool) -> Tensor:
    return aten.linalg_solve_ex(A, B, left=left, check_errors=True)[0]


@register_decomposition(aten.linalg_inv_ex.default)
def linalg_inv_ex(A: Tensor, check_errors: bool) -> tuple[Tensor, Tensor]:
    check_square(A)
    LU, pivots, info = aten.linalg_lu_factor_ex(A)
    if check_errors:
        check_info(info, "linalg.inv")
    return aten.linalg_lu_solve(LU, pivots, identities(A, A.size(-1), A.size(-1))), info


@register_decomposition(aten.linalg_inv.default)
def linalg_inv(A: Tensor) -> Tensor:
    return aten.linalg_inv_ex(A, check_errors=True)[0]


@register_decomposition(aten.inverse.default)
def matrix_inverse(input: Tensor) -> Tensor:
    return aten.linalg_inv(input)


def as_square_matrix(input: Tensor, row_dims: int) -> Tensor:
    rows, columns = product(input.shape[:row_dims]), product(input.shape[row_dims:])
    if rows != columns:
        raise RuntimeError(
            f"sizes {input.shape}, split after {row_dims}, give {rows} rows but {columns} columns"
        )
    return input.reshape([rows, columns])


@register_decomposition(aten.linalg_tensorinv.default)
def linalg_tensorinv(input: Tensor, ind: int) -> Tensor:
    if ind <= 0:
        raise RuntimeError(f"ind must be positive, but got {ind}")
    inverse = aten.linalg_inv(as_square_matrix(input, ind))
    return inverse.reshape(input.shape[ind:] + input.shape[:ind])


@register_decomposition(aten.linalg_tensorsolve.default)
def linalg_tensorsolve(input: Tensor, other: Tensor, dims: list[int] | None) -> Tensor:
    if dims is not None:
        last = wrap_dims(dims, input.dim())
        input = input.permute([d for d in range(input.dim()) if d not in last] + last)
    solution = aten.linalg_solve(as_square_matrix(input, other.dim()), other.flatten())
    return solution.reshape(input.shape[other.dim() :])


def permutation_sign(pivots: Tensor) -> Tensor:
    swaps = torch.sum(pivots != torch.arange(1, pivots.size(-1) + 1), [-1])
    return 1 - 2 * (swaps % 2)


@register_decomposition(aten._linalg_det.default)
def det_with_factors(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    check_square(A)
    LU, pivots, _ = aten.linalg_lu_factor_ex(A)
    return torch.prod(main_diagonal(LU), -1) * permutation_sign(pivots), LU, pivots


@register_decomposition(aten.linalg_det.default)
def linalg_det(A: Tensor) -> Tensor:
    return aten._linalg_det(A)[0]


@register_decomposition(aten.det.default)
def det(input: Tensor) -> Tensor:
    return aten.linalg_det(input)


@register_decomposition(aten._linalg_slogdet.default)
def slogdet_with_factors(A: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    check_square(A)
    LU, pivots, _ = aten.linalg_lu_factor_ex(A)
    factors = main_diagonal(LU)
    sign = torch.prod(torch.sgn(factors), -1) * permutation_sign(pivots)
    return sign, torch.sum(torch.log(torch.abs(factors)), [-1]), LU, pivots


@register_decomposition(aten.linalg_slogdet.default)
def linalg_slogdet(A: Tensor) -> tuple[Tensor, Tensor]:
    sign, magnitude, _, _ = aten._linalg_slogdet(A)
    return sign, magnitude


@register_decomposition(aten.slogdet.default)
def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    return aten.linalg_slogdet(input)


@register_decomposition(aten.logdet.default)
def logdet(input: Tensor) -> Tensor:
    sign, magnitude = aten.linalg_slogdet(input)
    if input.is_complex():
        return torch.log(sign) + magnitude
    return torch.where(sign < 0, math.nan, magnitude)


@register_decomposition(aten.linalg_cholesky_ex.default)
def linalg_cholesky_ex(input: Tensor, upper: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    check_square(input)
    factor, info = torch.ops.wick.potrf(input, upper)
    factor = triangle_of(factor, upper)
    # OpenBLAS lets a NaN pass for positive, and it then fills the rest of the diagonal.
    invalid = torch.sum(torch.isnan(main_diagonal(factor)), [-1], dtype=torch.int32)
    info = torch.where((info == 0) & (invalid > 0), input.size(-1) + 1 - invalid, info)
    if check_errors:
        check_info(info, "linalg.cholesky")
    return factor, info


@register_decomposition(aten.linalg_cholesky.default)
def linalg_cholesky(input: Tensor, upper: bool) -> Tensor:
    return aten.linalg_cholesky_ex(input, upper=upper, check_errors=True)[0]


@register_decomposition(aten.cholesky_solve.default)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool) -> Tensor:
    check_square(input2)
    lower = input2.mH if upper else input2
    halfway = aten.linalg_solve_triangular(lower, input, upper=False)
    return aten.linalg_solve_triangular(lower.mH, halfway, upper=True)


@register_decomposition(aten.cholesky_inverse.default)
def cholesky_inverse(input: Tensor, upper: bool) -> Tensor:
    check_square(input)
    check_lapack_matrices(input)
    aten._assert_async.msg(
        torch.all(main_diagonal(input) != 0), "the Cholesky factor has a zero on its diagonal"
    )
    return aten.cholesky_solve(identities(input, input.size(-1), input.size(-1)), input, upper)


@register_decomposition(aten.linalg_ldl_factor_ex.default)
def linalg_ldl_factor_ex(
    input: Tensor, hermitian: bool, check_errors: bool
) -> tuple[Tensor, Tensor, Tensor]:
    check_square(input)
    LD, pivots, info = torch.ops.wick.hetrf(input) if hermitian else torch.ops.wick.sytrf(input)
    if check_errors:
        check_info(info, "linalg.ldl_factor")
    return triangle_of(LD, False), pivots, info


@register_decomposition(aten.linalg_ldl_factor.default)
def linalg_ldl_factor(input: Tensor, hermitian: bool) -> tuple[Tensor, Tensor]:
    LD, pivots, _ = aten.linalg_ldl_factor_ex(input, hermitian=hermitian, check_errors=True)
    return LD, pivots


@register_decomposition(aten.linalg_ldl_solve.default)
def linalg_ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, hermitian: bool) -> Tensor:
    check_system(LD, B, True)
    check_pivots_fit(pivots, LD)
    if pivots.dtype == torch.int64:
        pivots = torch.clamp(pivots, -2147483647, 2147483647).to(torch.int32)
    return torch.ops.wick.hetrs(B, LD, pivots) if hermitian else torch.ops.wick.sytrs(B, LD, pivots)
