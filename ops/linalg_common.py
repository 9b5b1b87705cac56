"""Checks and small constructions that the linear algebra scripts share."""

import torch
from torch import Tensor

from .common import check_rank_at_least
from .dtypes import dtype_text
from .registry import aten


def check_lapack_matrices(A: Tensor) -> None:
    check_rank_at_least(A, 2)
    if A.dtype not in [torch.float32, torch.float64, torch.complex64, torch.complex128]:
        raise RuntimeError(f"expected float32, float64 or a complex dtype, not {dtype_text(A)}")


def check_square(A: Tensor) -> None:
    if A.dim() < 2 or A.size(-1) != A.size(-2):
        raise RuntimeError(f"expected square matrices, but got sizes {A.shape}")


def check_system(A: Tensor, B: Tensor, left: bool) -> None:
    """That AX = B, or XA = B, has a square A which fits B."""
    check_square(A)
    check_rank_at_least(B, 2)
    if A.size(-1) != B.size(-2 if left else -1):
        equation = "AX = B" if left else "XA = B"
        raise RuntimeError(f"sizes {A.shape} and {B.shape} do not fit the equation {equation}")


def is_vector_batch(A: Tensor, B: Tensor) -> bool:
    """Whether the right-hand side is one vector, or one for each matrix."""
    return B.dim() == 1 or B.shape == A.shape[:-1]


def identities(like: Tensor, rows: int, columns: int) -> Tensor:
    """An identity for each matrix of `like`. They share their memory."""
    return torch.eye(rows, columns, dtype=like.dtype).expand(like.shape[:-2] + [rows, columns])


def main_diagonal(A: Tensor) -> Tensor:
    return A.diagonal(0, -2, -1)


def column_major(A: Tensor) -> Tensor:
    return A.mT.clone(memory_format=torch.contiguous_format).mT


def triangle_of(A: Tensor, upper: bool) -> Tensor:
    """Column-major, with zeros in the other triangle."""
    return torch.tril(A.mT).mT if upper else torch.triu(A.mT).mT


def check_info(info: Tensor, name: str) -> None:
    aten._linalg_check_errors(info, name, is_matrix=info.dim() == 0)
