"""Orthogonal methods: QR, singular values and eigenvalues, and the ranks, pseudo-inverses and
least-squares solutions that come of them."""

import math

import torch
from torch import Tensor

from .common import broadcast_sizes, check_rank_at_least
from .dtypes import check_same_dtype
from .linalg_common import (
    check_lapack_matrices,
    check_square,
    column_major,
    identities,
    is_vector_batch,
    main_diagonal,
    triangle_of,
)
from .registry import Number, aten, register_decomposition
from .statistics import squared_magnitude


@register_decomposition(aten.geqrf.default)
def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    return torch.ops.wick.geqrf(input)


def check_reflectors(vectors: Tensor, tau: Tensor) -> None:
    check_rank_at_least(vectors, 2)
    most = min(vectors.size(-2), vectors.size(-1))
    if (
        tau.dim() != vectors.dim() - 1
        or tau.shape[:-1] != vectors.shape[:-2]
        or tau.size(-1) > most
    ):
        raise RuntimeError(f"tau of sizes {tau.shape} does not fit reflectors {vectors.shape}")


@register_decomposition(aten.linalg_householder_product.default)
def linalg_householder_product(input: Tensor, tau: Tensor) -> Tensor:
    check_reflectors(input, tau)
    if input.size(-2) < input.size(-1):
        raise RuntimeError(f"expected no more columns than rows, but got sizes {input.shape}")
    return torch.ops.wick.orgqr(input, tau)


@register_decomposition(aten.orgqr.default)
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    return aten.linalg_householder_product(input, input2)


@register_decomposition(aten.ormqr.default)
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool, transpose: bool) -> Tensor:
    check_reflectors(input, input2)
    if input3.dim() != input.dim() or input3.shape[:-2] != input.shape[:-2]:
        raise RuntimeError(f"sizes {input.shape} and {input3.shape} differ in their batches")
    if input2.size(-1) != min(input.size(-2), input.size(-1)):
        raise RuntimeError(f"tau of sizes {input2.shape} is too short for {input.shape}")
    vectors = input.narrow(-1, 0, input2.size(-1))
    if left:
        return torch.ops.wick.ormqr(input3, vectors, input2, transpose)[0]
    return column_major(torch.ops.wick.ormqr(input3.mH, vectors, input2, not transpose)[0].mH)


@register_decomposition(aten.linalg_qr.default)
def linalg_qr(A: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    if mode not in ["reduced", "complete", "r"]:
        raise RuntimeError(f"mode must be reduced, complete or r, but got {mode}")
    factors, tau = aten.geqrf(A)
    rows, columns = A.size(-2), A.size(-1)
    inner = rows if mode == "complete" else min(rows, columns)
    R = triangle_of(factors.narrow(-2, 0, inner), True)
    if mode == "r":
        return A.new_empty([0]), R
    vectors = aten.constant_pad_nd(factors, [0, inner - columns])
    return aten.linalg_householder_product(vectors, tau), R


@register_decomposition(aten._linalg_svd.default)
def optional_svd(
    A: Tensor, full_matrices: bool, compute_uv: bool, driver: str | None
) -> tuple[Tensor, Tensor, Tensor]:
    if driver is not None:
        raise RuntimeError(f"the driver {driver} is for CUDA only")
    if not compute_uv:
        return A.new_empty([0]), torch.ops.wick.gesdd_values(A)[1], A.new_empty([0])
    _, S, U, Vh = torch.ops.wick.gesdd_full(A) if full_matrices else torch.ops.wick.gesdd_reduced(A)
    if A.numel() == 0:
        U.copy_(identities(U, U.size(-2), U.size(-1)))
        Vh.copy_(identities(Vh, Vh.size(-2), Vh.size(-1)))
    return U, S, Vh


@register_decomposition(aten.linalg_svd.default)
def linalg_svd(A: Tensor, full_matrices: bool, driver: str | None) -> tuple[Tensor, Tensor, Tensor]:
    return aten._linalg_svd(A, full_matrices, True, driver=driver)


@register_decomposition(aten.linalg_svdvals.default)
def linalg_svdvals(A: Tensor, driver: str | None) -> Tensor:
    return aten._linalg_svd(A, False, False, driver=driver)[1]


@register_decomposition(aten.svd.default)
def svd(input: Tensor, some: bool, compute_uv: bool) -> tuple[Tensor, Tensor, Tensor]:
    if compute_uv:
        U, S, Vh = aten.linalg_svd(input, not some)
        return U, S, Vh.mH
    S = aten.linalg_svdvals(input)
    batch, rows, columns = input.shape[:-2], input.size(-2), input.size(-1)
    return input.new_zeros(batch + [rows, rows]), S, input.new_zeros(batch + [columns, columns])


@register_decomposition(aten._linalg_eigh.default)
def optional_eigh(A: Tensor, UPLO: str, compute_v: bool) -> tuple[Tensor, Tensor]:
    check_square(A)
    if UPLO not in ["L", "l", "U", "u"]:
        raise RuntimeError(f"UPLO must be L or U, but got {UPLO}")
    upper = UPLO in ["U", "u"]
    # The other triangle may hold anything, even a NaN.
    vectors, values = torch.ops.wick.syevd(triangle_of(A, upper), upper, compute_v)
    return values, vectors if compute_v else A.new_empty([0])


@register_decomposition(aten.linalg_eigh.default)
def linalg_eigh(input: Tensor, UPLO: str) -> tuple[Tensor, Tensor]:
    return aten._linalg_eigh(input, UPLO, True)


@register_decomposition(aten.linalg_eigvalsh.default)
def linalg_eigvalsh(input: Tensor, UPLO: str) -> Tensor:
    return aten._linalg_eigh(input, UPLO, False)[0]


def check_finite_squares(A: Tensor) -> None:
    check_square(A)
    aten._assert_async.msg(torch.all(torch.isfinite(A)), "the input must not hold infs or NaNs")


@register_decomposition(aten.linalg_eig.default)
def linalg_eig(input: Tensor) -> tuple[Tensor, Tensor]:
    check_finite_squares(input)
    _, values, imaginary, vectors = torch.ops.wick.geev_vectors(input)
    if input.is_complex():
        return values, vectors
    # The two columns of a conjugate pair hold the parts of its first vector.
    rows = vectors.mT
    first, second = imaginary.unsqueeze(-1) > 0, imaginary.unsqueeze(-1) < 0
    real = torch.where(second, torch.roll(rows, [1], [-2]), rows)
    imag = torch.where(first, torch.roll(rows, [-1], [-2]), torch.where(second, -rows, 0))
    return torch.complex(values, imaginary), torch.complex(real, imag).mT


@register_decomposition(aten.linalg_eigvals.default)
@register_decomposition(aten._linalg_eigvals.default)
def linalg_eigvals(input: Tensor) -> Tensor:
    check_finite_squares(input)
    _, values, imaginary = torch.ops.wick.geev_values(input)
    return values if input.is_complex() else torch.complex(values, imaginary)


def rounding_level(A: Tensor) -> float:
    """The share of the largest singular value that rounding alone may explain."""
    return torch.finfo(A.dtype).eps * max(A.size(-2), A.size(-1))


def tolerance_tensor(value: float | None) -> Tensor | None:
    if value is None:
        return None
    return torch.full([], value, dtype=torch.float64)


def significant(A: Tensor, values: Tensor, atol: Tensor | None, rtol: Tensor | None) -> Tensor:
    """Which of the singular values of A lie above both tolerances."""
    if atol is None:
        atol = torch.zeros([], dtype=torch.float64)
    if rtol is None:
        rtol = (torch.real(atol) <= 0).to(torch.float64) * rounding_level(A)
    if atol.is_complex() or rtol.is_complex():
        raise RuntimeError("a tolerance must be real")
    if values.size(-1) == 0:
        return values > 0
    relative = rtol.unsqueeze(-1) * torch.amax(values, [-1], True)
    return values > torch.maximum(atol.unsqueeze(-1), relative)


@register_decomposition(aten.linalg_matrix_rank.atol_rtol_tensor)
def matrix_rank(input: Tensor, atol: Tensor | None, rtol: Tensor | None, hermitian: bool) -> Tensor:
    values = torch.abs(aten.linalg_eigvalsh(input)) if hermitian else aten.linalg_svdvals(input)
    return torch.sum(significant(input, values, atol, rtol), [-1])


@register_decomposition(aten.linalg_matrix_rank.atol_rtol_float)
def matrix_rank_by_floats(
    input: Tensor, atol: float | None, rtol: float | None, hermitian: bool
) -> Tensor:
    return matrix_rank(input, tolerance_tensor(atol), tolerance_tensor(rtol), hermitian)


@register_decomposition(aten.linalg_matrix_rank.tol_tensor)
def matrix_rank_above(input: Tensor, tol: Tensor, hermitian: bool) -> Tensor:
    return matrix_rank(input, tol, tolerance_tensor(0.0), hermitian)


@register_decomposition(aten.linalg_matrix_rank.default)
def matrix_rank_above_float(input: Tensor, tol: float, hermitian: bool) -> Tensor:
    return matrix_rank_by_floats(input, tol, 0.0, hermitian)


@register_decomposition(aten.linalg_pinv.atol_rtol_tensor)
def pinv(input: Tensor, atol: Tensor | None, rtol: Tensor | None, hermitian: bool) -> Tensor:
    if hermitian:
        values, U = aten.linalg_eigh(input)
        V = U
    else:
        U, values, Vh = aten.linalg_svd(input, False)
        V = Vh.mH
    kept = significant(input, torch.abs(values), atol, rtol)
    return torch.matmul(V * torch.where(kept, 1 / values, 0).unsqueeze(-2), U.mH)


@register_decomposition(aten.linalg_pinv.atol_rtol_float)
def pinv_by_floats(
    input: Tensor, atol: float | None, rtol: float | None, hermitian: bool
) -> Tensor:
    return aten.linalg_pinv.atol_rtol_tensor(
        input, atol=tolerance_tensor(atol), rtol=tolerance_tensor(rtol), hermitian=hermitian
    )


@register_decomposition(aten.linalg_pinv.rcond_tensor)
def pinv_relative(input: Tensor, rcond: Tensor, hermitian: bool) -> Tensor:
    return aten.linalg_pinv.atol_rtol_tensor(input, rtol=rcond, hermitian=hermitian)


@register_decomposition(aten.linalg_pinv.default)
def pinv_relative_float(input: Tensor, rcond: float, hermitian: bool) -> Tensor:
    return pinv_by_floats(input, None, rcond, hermitian)


@register_decomposition(aten.pinverse.default)
def pinverse(input: Tensor, rcond: float) -> Tensor:
    return pinv_by_floats(input, None, rcond, False)


def full_rank_least_squares(A: Tensor, B: Tensor) -> Tensor:
    tall = A.size(-2) >= A.size(-1)
    Q, R = aten.linalg_qr(A if tall else A.mH)
    aten._assert_async.msg(torch.all(main_diagonal(R) != 0), "the driver gels needs full rank")
    if tall:
        return aten.linalg_solve_triangular(R, torch.matmul(Q.mH, B), upper=True)
    return torch.matmul(Q, aten.linalg_solve_triangular(R.mH, B, upper=False))


def shortest_least_squares(A: Tensor, B: Tensor, rcond: float) -> tuple[Tensor, Tensor, Tensor]:
    """The solution of least norm, the rank and the singular values."""
    U, S, Vh = aten.linalg_svd(A, False)
    kept = significant(A, S, None, tolerance_tensor(rcond))
    weights = torch.where(kept, 1 / S, 0).unsqueeze(-1)
    return torch.matmul(Vh.mH, weights * torch.matmul(U.mH, B)), torch.sum(kept, [-1]), S


@register_decomposition(aten.linalg_lstsq.default)
def linalg_lstsq(
    input: Tensor, b: Tensor, rcond: float | None, driver: str | None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`gels` is solved by QR. The other drivers differ only in which results they fill."""
    check_lapack_matrices(input)
    check_same_dtype(input, b)
    name = "gelsy" if driver is None else driver.lower()
    if name not in ["gels", "gelsy", "gelsd", "gelss"]:
        raise RuntimeError(f"driver must be gels, gelsy, gelsd or gelss, but got {name}")
    vectors = is_vector_batch(input, b)
    B = b.unsqueeze(-1) if vectors else b
    if B.dim() != input.dim() or B.size(-2) != input.size(-2):
        raise RuntimeError(f"sizes {input.shape} and {b.shape} do not fit the equation AX = B")
    A = input.expand(broadcast_sizes(input.shape[:-2], B.shape[:-2]) + input.shape[-2:])

    nothing = torch.real(input).new_empty([0])
    rank, values = torch.empty([0], dtype=torch.int64), nothing
    has_residuals = name != "gelsy" and A.size(-2) > A.size(-1)
    if name == "gels":
        X = full_rank_least_squares(A, B)
    else:
        cutoff = rounding_level(A) if rcond is None else rcond
        X, rank, S = shortest_least_squares(
            A, B, torch.finfo(A.dtype).eps if cutoff < 0 else cutoff
        )
        values = nothing.clone() if name == "gelsy" else S
        has_residuals = has_residuals and bool(torch.all(rank == A.size(-1)))
    residuals = nothing.clone()
    if has_residuals:
        residuals = torch.sum(squared_magnitude(torch.matmul(A, X) - B), [-2])
    return X.squeeze(-1) if vectors else X, residuals, rank, values


def infinite_if_singular(condition: Tensor, info: Tensor) -> Tensor:
    return torch.where((info > 0) | torch.isnan(condition), math.inf, condition)


@register_decomposition(aten.linalg_cond.default)
def linalg_cond(input: Tensor, p: Number | None) -> Tensor:
    check_lapack_matrices(input)
    order = 2.0 if p is None else float(p)
    if abs(order) not in [1.0, 2.0, math.inf]:
        raise RuntimeError(f"a condition number of order {order} is not supported")
    if input.numel() == 0:
        return torch.real(input).new_zeros(input.shape[:-2])
    if abs(order) == 2.0:
        S = aten.linalg_svdvals(input)
        return S[..., 0] / S[..., -1] if order > 0 else S[..., -1] / S[..., 0]
    inverse, info = aten.linalg_inv_ex(input)
    norms = [aten.linalg_matrix_norm.default(matrix, order) for matrix in [input, inverse]]
    return infinite_if_singular(norms[0] * norms[1], info)


@register_decomposition(aten.linalg_cond.p_str)
def named_cond(input: Tensor, p: str) -> Tensor:
    check_lapack_matrices(input)
    check_square(input)
    if p == "nuc":
        S = aten.linalg_svdvals(input)
        return torch.sum(S, [-1]) * torch.sum(1 / S, [-1])
    inverse, info = aten.linalg_inv_ex(input)
    norms = [aten.linalg_matrix_norm.str_ord(matrix, p) for matrix in [input, inverse]]
    return infinite_if_singular(norms[0] * norms[1], info)
