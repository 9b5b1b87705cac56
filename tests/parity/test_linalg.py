"""Linear algebra. Singular vectors and eigenvectors are unique only up to a phase, which differs
between LAPACKs, so they are checked through what they multiply to."""

import pytest
import torch
from calls import call, each
from torch import inf, nan, tensor

aten = torch.ops.aten
torch.manual_seed(0)


def randn(*sizes, dtype=torch.float64):
    return torch.randn(sizes, dtype=dtype)


def calls_in(dtype):
    square, tall, wide = (randn(2, *s, dtype=dtype) for s in [(4, 4), (5, 3), (3, 5)])
    sides = randn(3, 1, 4, 2, dtype=dtype)
    positive, low_rank = square @ square.mH + torch.eye(4), tall[..., :2] @ wide[:, :2, :3]
    lu, ldl = aten.linalg_lu_factor(square), aten.linalg_ldl_factor(square + square.mT)
    reflectors = aten.geqrf(tall)
    return [
        call(aten.linalg_solve.default, square, sides),
        call(aten.linalg_solve_ex.default, square, square[..., 0]),
        call(aten.linalg_solve.default, square, sides.mT, left=False),
        call(aten.linalg_solve_triangular.default, square, sides.mT, upper=True, left=False),
        call(aten.triangular_solve.default, sides, square, False, True, True),
        call(aten.linalg_lu_solve.default, *lu, sides.mT, left=False, adjoint=True),
        call(aten.linalg_lu.default, tall),
        call(aten.linalg_lu_factor_ex.default, wide),
        call(aten.linalg_inv.default, square),
        call(aten.linalg_matrix_power.default, square, -3),
        call(aten.linalg_det.default, square),
        call(aten.linalg_slogdet.default, square),
        call(aten.logdet.default, square),
        call(aten.linalg_cholesky.default, positive, upper=True),
        call(aten.cholesky_solve.default, sides, square.tril()),
        call(aten.cholesky_inverse.default, aten.linalg_cholesky(positive).mH, True),
        call(aten.linalg_ldl_factor.default, square + square.mH, hermitian=True),
        call(aten.linalg_ldl_solve.default, *ldl, sides[0]),
        call(aten.linalg_qr.default, tall, "complete"),
        call(aten.linalg_qr.default, wide),
        call(aten.ormqr.default, *reflectors, wide, False, True),
        call(aten.orgqr.default, reflectors[0], reflectors[1][:, :2]),
        call(aten.linalg_eigvalsh.default, square, "U"),
        call(aten.linalg_pinv.atol_rtol_float, low_rank),
        call(aten.linalg_pinv.default, square + square.mH, 0.2, True),
        call(aten.linalg_matrix_rank.atol_rtol_tensor, low_rank, atol=tensor([[1e-3], [50.0]])),
        call(aten.linalg_lstsq.default, tall, wide.mT, driver="gelsd"),
        call(aten.linalg_lstsq.default, low_rank, tall[..., 0], driver="gelss"),
        call(aten.linalg_lstsq.default, wide, wide[..., :2], driver="gels"),
        call(aten.linalg_lstsq.default, tall, wide.mT),
        call(aten.linalg_cond.default, square, inf),
        call(aten.linalg_cond.p_str, square, "nuc"),
        call(aten.linalg_matrix_norm.default, sides, -2, [3, 0], True),
        call(aten.nuclear_norm.dim, tall, [0, 2]),
        call(aten.linalg_matrix_exp.default, square * tensor([0.01, 9]).view(2, 1, 1)),
        call(aten.linalg_matrix_sqrth.default, positive),
        call(aten.linalg_polar.default, tall),
        call(aten.linalg_tensorinv.default, square[0].view(4, 2, 2), 1),
        call(aten.linalg_tensorsolve.default, square[0].view(2, 4, 2), square[1, 0], [0, 2]),
        call(aten.linalg_vander.default, tall, N=4),
    ]


empty, singular = randn(2, 0, 3), tensor([[1.0, 2], [2, 4]])


@each(
    *calls_in(torch.float64),
    *calls_in(torch.complex128),
    call(aten.linalg_svd.default, empty),
    call(aten.linalg_qr.default, empty.mT, "complete"),
    call(aten.linalg_lu.default, empty),
    call(aten.linalg_pinv.atol_rtol_float, empty),
    call(aten.linalg_det.default, empty[..., :0]),
    call(aten.linalg_eig.default, randn(0, 3, 3)),
    call(aten.linalg_slogdet.default, singular),
    call(aten.linalg_cond.default, singular, 1),
    call(aten.linalg_cholesky_ex.default, tensor([[4.0, 0], [nan, 1]])),
    call(aten.linalg_eigvalsh.default, tensor([[1.0, nan], [2, 1]])),
    call(aten.linalg_svdvals.default, tensor([[1.0, inf], [2, 1]])),
    call(aten.linalg_matrix_exp.default, tensor([[1.0, inf], [2, 1]])),
    call(aten.vander.default, tensor([1, 2, 3], dtype=torch.int32), 4),
)
def test_results_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("imaginary", ["", " + 1j * x.flip([0])"], ids=["real", "complex"])
def test_factors_multiply_back(wick, dtype, imaginary):
    """At a size for which LAPACK works in blocks, and so uses its workspace."""
    source = f"""
        def main(x: Tensor):
            tall = x{imaginary}
            square = tall[:, :70]
            U, S, Vh = aten.linalg_svd(tall, False)
            whole = aten.linalg_svd(tall.mT)[2]
            values, vectors = aten.linalg_eigh(square)
            roots, modes = aten.linalg_eig(square)
            Q, R = aten.linalg_qr(tall)
            return (
                U * S[:, None] @ Vh,
                whole @ whole.mH,
                vectors * values[:, None] @ vectors.mH,
                square.to(modes.dtype) @ modes - modes * roots[:, None],
                aten.linalg_eigvals(square).sum(-1),
                Q @ R,
            )
    """
    error = 4000 * torch.finfo(dtype).eps
    wick.check_script(source, randn(2, 150, 70, dtype=dtype), tolerance=(0, error))


@each(
    call(aten.linalg_inv.default, singular.expand(2, 2, 2), words="element 0: the matrix is sing"),
    call(aten.linalg_solve.default, singular, singular, words="singular"),
    call(aten.linalg_cholesky.default, -singular, words="not positive-definite"),
    call(aten.linalg_svdvals.default, singular * nan, words="non-finite"),
    call(aten.linalg_eig.default, singular * inf, words="infs or NaNs"),
    call(aten.linalg_det.default, singular.half(), words="float16"),
    call(aten.linalg_det.default, randn(2, 3), words="square"),
    call(aten.linalg_solve.default, singular + 1, randn(2, 2), words="float64"),
    call(aten.linalg_lu_solve.default, singular, tensor([1, 3]).int(), singular, words="pivot 3"),
    call(aten.linalg_qr.default, singular, "raw", words="raw"),
    call(aten.cholesky_inverse.default, singular * 0, words="zero"),
)
def test_bad_arguments_are_refused(wick, op, args, kwargs):
    wick.check_op_raises(op, *args, **kwargs)
