"""Derivatives of the factorizations and of solving with them."""

import torch
from torch import Tensor

from .derivatives_basic import conjugated
from .linalg_common import identities, main_diagonal
from .linalg_solving import permutation_sign
from .registry import aten, register_derivative


def under_adjoint(triangle: Tensor, B: Tensor, upper: bool, left: bool) -> Tensor:
    """B divided, on the left or the right, by the adjoint of a triangular matrix."""
    return aten.linalg_solve_triangular(triangle.mH, B, upper=not upper, left=left)


@register_derivative(torch.ops.wick.trsm.default, "B A")
def grad_triangular_solve(
    grad: Tensor, A: Tensor, upper: bool, unit: bool, result: Tensor
) -> tuple[Tensor, Tensor]:
    for_B = torch.ops.wick.trsm(grad, A.mH, not upper, unit)
    for_A = -for_B @ result.mH
    return for_B, for_A.triu(int(unit)) if upper else for_A.tril(-int(unit))


@register_derivative(torch.ops.wick.getrs.default, "B LU")
def grad_lu_solve(
    grad: Tensor, LU: Tensor, pivots: Tensor, adjoint: bool, result: Tensor
) -> tuple[Tensor, Tensor]:
    for_B = torch.ops.wick.getrs(grad, LU, pivots, not adjoint)
    P, L, U = aten.lu_unpack(LU, pivots)
    for_product = -P.mT @ (result @ for_B.mH if adjoint else for_B @ result.mH)
    return for_B, (for_product @ U.mH).tril(-1) + (L.mH @ for_product).triu()


@register_derivative(torch.ops.wick.getrf.default, "A")
def grad_lu(grad: Tensor, result: Tensor, result1: Tensor) -> Tensor:
    """Beyond the leading square, a wide matrix has more of U and a tall one more of L."""
    P, L, U = aten.lu_unpack(result, result1)
    k = L.size(-1)
    square, beside, below = grad[..., :k, :k], grad[..., :k, k:], grad[..., k:, :k]
    L1, U1 = L[..., :k, :], U[..., :k]
    lower = (L1.mH @ square - beside @ U[..., k:].mH).tril(-1)
    upper = (square @ U1.mH - L[..., k:, :].mH @ below).triu()
    inner = under_adjoint(L1, lower + upper, False, True)
    if L.size(-2) > k:
        return P @ under_adjoint(U1, torch.cat([inner, below], -2), True, False)
    parts = [under_adjoint(U1, inner, True, False), under_adjoint(L1, beside, False, True)]
    return P @ torch.cat(parts, -1)


@register_derivative(aten.linalg_inv_ex.default, "A")
def grad_inverse(grad: Tensor, result: Tensor) -> Tensor:
    return -result.mH @ grad @ result.mH


@register_derivative(aten.linalg_det.default, "A")
def grad_det(grad: Tensor, A: Tensor) -> Tensor:
    """The adjugate exists for a singular matrix too, so a zero pivot is nudged, and cancels out."""
    LU, pivots, _ = aten.linalg_lu_factor_ex(A)
    LU = LU + torch.diag_embed(main_diagonal(LU) == 0) * torch.finfo(A.dtype).eps
    determinant = torch.prod(main_diagonal(LU), -1) * permutation_sign(pivots)
    inverse = aten.linalg_lu_solve(LU, pivots, identities(A, A.size(-1), A.size(-1)), adjoint=True)
    return (grad * conjugated(determinant))[..., None, None] * inverse


def mirrored(triangle: Tensor) -> Tensor:
    """The Hermitian matrix that has this lower or upper triangle."""
    return triangle + triangle.mH - torch.diag_embed(torch.real(main_diagonal(triangle)))


@register_derivative(aten.linalg_cholesky_ex.default, "input")
def grad_cholesky(grad: Tensor, result: Tensor, upper: bool) -> Tensor:
    L = result.mH if upper else result
    lower = (L.mH @ (grad.mH if upper else grad)).tril()
    inner = 0.5 * (lower + lower.tril(-1).mH)
    return aten.linalg_solve_triangular(
        L, under_adjoint(L, inner, False, True), upper=False, left=False
    )


def through_gram(half: Tensor, factor: Tensor, upper: bool) -> Tensor:
    """From the gradient of L L'. As in PyTorch, the triangle that is not read gets one too."""
    return factor @ (half + half.mH) if upper else (half + half.mH) @ factor


@register_derivative(aten.cholesky_solve.default, "input input2")
def grad_cholesky_solve(
    grad: Tensor, input2: Tensor, upper: bool, result: Tensor
) -> tuple[Tensor, Tensor]:
    for_input = aten.cholesky_solve(grad, input2, upper)
    return for_input, through_gram(-for_input @ result.mH, input2, upper)


@register_derivative(aten.cholesky_inverse.default, "input")
def grad_cholesky_inverse(grad: Tensor, input: Tensor, upper: bool, result: Tensor) -> Tensor:
    return through_gram(grad_inverse(grad, result), input, upper)


def over_gaps(matrix: Tensor, values: Tensor) -> Tensor:
    """Element (i, j) over values[j] - values[i], and zeros on the diagonal."""
    on_diagonal = torch.eye(values.size(-1), dtype=torch.bool)
    gaps = torch.where(on_diagonal, 1.0, values.unsqueeze(-2) - values.unsqueeze(-1))
    return torch.where(on_diagonal, 0.0, matrix) / gaps


@register_derivative(aten._linalg_eigh.default, "A")
def grad_eigh(
    grad: Tensor,
    grad1: Tensor | None,
    A: Tensor,
    UPLO: str,
    compute_v: bool,
    result: Tensor,
    result1: Tensor,
) -> Tensor:
    V = result1 if compute_v else aten.linalg_eigh(A, UPLO)[1]
    inner = torch.diag_embed(grad).to(V.dtype)
    if grad1 is not None and compute_v:
        turn = V.mH @ grad1
        inner = inner + over_gaps(0.5 * (turn - turn.mH), result)
    return V @ inner @ V.mH


@register_derivative(aten.linalg_eig.default, "input")
def grad_eig(grad: Tensor, grad1: Tensor | None, result: Tensor, result1: Tensor) -> Tensor:
    V = result1
    inner = torch.diag_embed(grad)
    if grad1 is not None:
        turn = V.mH @ grad1
        # The vectors have unit length, so no gradient can stretch them.
        turn = turn - V.mH @ (V * torch.real(main_diagonal(turn)).unsqueeze(-2))
        inner = inner + over_gaps(turn, result.conj())
    return aten.linalg_solve(V.mH, inner @ V.mH)


@register_derivative(aten.linalg_eigvals.default, "input")
@register_derivative(aten._linalg_eigvals.default, "input")
def grad_eigvals(grad: Tensor, input: Tensor) -> Tensor:
    values, vectors = aten.linalg_eig(input)
    return grad_eig(grad, None, values, vectors)


@register_derivative(aten._linalg_svd.default, "A")
def grad_svd(
    grad: Tensor | None,
    grad1: Tensor,
    grad2: Tensor | None,
    A: Tensor,
    compute_uv: bool,
    result: Tensor,
    result1: Tensor,
    result2: Tensor,
) -> Tensor:
    """The extra vectors of full matrices are not unique, and their gradients are ignored."""
    U, S, Vh = (result, result1, result2) if compute_uv else aten.linalg_svd(A, False)
    k = S.size(-1)
    U, Vh = U[..., :k], Vh[..., :k, :]
    total = U @ (grad1.unsqueeze(-1) * Vh)
    if not compute_uv or (grad is None and grad2 is None):
        return total
    for_U = torch.zeros_like(U) if grad is None else grad[..., :k]
    for_Vh = torch.zeros_like(Vh) if grad2 is None else grad2[..., :k, :]
    left, right = U.mH @ for_U, Vh @ for_Vh.mH
    by_column, by_row = S.unsqueeze(-2), S.unsqueeze(-1)
    inner = over_gaps((left - left.mH) * by_column + by_row * (right - right.mH), S * S)
    if A.is_complex():
        inner = inner + torch.diag_embed(main_diagonal(left - left.mH) / (2 * S))
    total = total + U @ inner @ Vh
    if A.size(-2) > k:
        total = total + ((for_U - U @ left) / by_column) @ Vh
    if A.size(-1) > k:
        total = total + U @ ((for_Vh - right.mH @ Vh) / by_row)
    return total


@register_derivative(aten.linalg_pinv.atol_rtol_tensor, "input")
def grad_pinv(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    """At constant rank, which holds where the singular values' own gradients would not."""
    outside_range = grad.mH - input @ (result @ grad.mH)
    outside_rows = grad.mH - (grad.mH @ result) @ input
    return (
        grad_inverse(grad, result)
        + outside_range @ (result @ result.mH)
        + (result.mH @ result) @ outside_rows
    )


@register_derivative(aten.linalg_qr.default, "A")
def grad_qr(grad: Tensor, grad1: Tensor, mode: str, result: Tensor, result1: Tensor) -> Tensor:
    Q, R, k = result, result1, result1.size(-2)
    if mode == "r" or k > R.size(-1):
        raise RuntimeError(f"mode '{mode}' has no derivative for these sizes; use 'reduced'")
    # The columns of a wide matrix beyond its leading square are Q times those of R.
    for_Q = grad + Q @ R[..., k:] @ grad1[..., k:].mH
    turn = mirrored((grad1[..., :k] @ R[..., :k].mH - Q.mH @ for_Q).triu())
    leading = under_adjoint(R[..., :k], for_Q + Q @ turn, True, False)
    return torch.cat([leading, Q @ grad1[..., k:]], -1)


@register_derivative(torch.ops.wick.ormqr.default, "C A tau")
def grad_reflections(
    grad: Tensor, C: Tensor, A: Tensor, tau: Tensor, adjoint: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Applies the reflectors I - tau v v' to C one by one, and goes back through them."""
    count = tau.size(-1)
    vectors = A.tril(-1) + identities(A, A.size(-2), A.size(-1))
    scales = (conjugated(tau) if adjoint else tau).unsqueeze(-2)
    order = [i if adjoint else count - 1 - i for i in range(count)]
    inputs: list[Tensor] = []
    for i in order:
        v = vectors[..., i : i + 1]
        inputs.append(C)
        C = C - scales[..., i : i + 1] * v @ (v.mH @ C)

    for_vectors, for_scales = torch.zeros_like(vectors), torch.zeros_like(scales)
    for i in reversed(order):
        v, scale, before = vectors[..., i : i + 1], scales[..., i : i + 1], inputs.pop()
        along, pulled = v.mH @ before, v.mH @ grad
        for_scales[..., i : i + 1] = -pulled @ along.mH
        for_vectors[..., i : i + 1] = (
            -conjugated(scale) * grad @ along.mH - scale * before @ pulled.mH
        )
        grad = grad - conjugated(scale) * v @ pulled
    for_tau = for_scales.squeeze(-2)
    return grad, for_vectors.tril(-1), conjugated(for_tau) if adjoint else for_tau


@register_derivative(torch.ops.wick.orgqr.default, "A tau")
def grad_householder_product(grad: Tensor, A: Tensor, tau: Tensor) -> tuple[Tensor, Tensor]:
    _, for_A, for_tau = grad_reflections(grad, identities(A, A.size(-2), A.size(-1)), A, tau, False)
    return for_A, for_tau
