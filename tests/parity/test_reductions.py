"""Reductions, scans, statistics, norms and finite differences."""

from math import inf, nan

import pytest
import torch
from op_cases import call, each_call, randint, randn

aten = torch.ops.aten

X = randn(3, 4, 5)
INTS = randint(-3, 4, 3, 4, 5, dtype=torch.int16)
COMPLEX = randn(3, 4, dtype=torch.complex64)
SPECIAL = torch.tensor([[1, nan, -2, nan], [-inf, -inf, -inf, -inf], [inf, 0, inf, 3], [nan] * 4])
EMPTY = torch.empty(2, 0, 3)
INPUTS = {
    "float32": X.permute(2, 0, 1),
    "float64": X.double(),
    "float16": X.half(),
    "bfloat16": X.bfloat16(),
    "int16": INTS,
    "uint8": INTS.abs().byte(),
    "bool": INTS > 0,
    "complex": COMPLEX,
    "special": SPECIAL,
    "empty": EMPTY,
    "scalar": torch.tensor(1.5),
}


@pytest.mark.parametrize("kind", INPUTS)
@each_call(
    *(call(op.default) for op in (aten.sum, aten.mean, aten.max, aten.argmin, aten.any, aten.all)),
    *(call(op.default) for op in (aten.count_nonzero, aten.aminmax, aten.var, aten.std_mean)),
    *(call(op.default, 0) for op in (aten.cumsum, aten.cumprod, aten.cummax, aten.cummin)),
    call(aten.sum.dim_IntList, [0], True),
    call(aten.prod.dim_int, 0),
    call(aten.amin.default, [-1]),
    call(aten.max.dim, -1, True),
    call(aten.min.dim, 0),
    call(aten.any.dims, []),
    call(aten.all.dim, -1, True),
    call(aten.nansum.default, [0]),
    call(aten.nanmean.default, [-1]),
    call(aten.logsumexp.default, [-1]),
    call(aten.linalg_vector_norm.default, 2, [-1], True),
)
def test_every_kind_of_input(wick, op, args, kwargs, kind):
    # PyTorch rounds a running half-precision product at each step.
    tolerance = (2e-2, 1e-3) if "float16" in kind and "prod" in str(op) else None
    wick.check_op(op, INPUTS[kind], *args, tolerance=tolerance, **kwargs)


@each_call(
    call(aten.sum.default, X * 3, dtype=torch.int32),
    call(aten.sum.dim_IntList, INTS, [], dtype=torch.float16),
    call(aten.sum.dim_IntList, X, [1, -2]),
    call(aten.sum.dim_IntList, X[:1].expand(4, 4, 5), [0, 2]),
    call(aten.mean.dim, INTS, [0, 2], dtype=torch.float64),
    call(aten.prod.default, X[0]),
    call(aten.prod.default, EMPTY),
    call(aten.argmax.default, X, None, True),
    call(aten.argmax.default, EMPTY, 1),
    call(aten.aminmax.default, X, dim=1, keepdim=True),
    call(aten.cumsum.default, X * 3, 1, dtype=torch.int8),
    call(aten.logcumsumexp.default, SPECIAL, 1),
    call(aten.logcumsumexp.default, X.half(), 0),
    call(aten.logsumexp.default, EMPTY, [1]),
    call(aten.count_nonzero.dim_IntList, INTS, [0, 2]),
    call(aten.trace.default, INTS[0]),
    call(aten.sum_to_size.default, X, [4, 1]),
    call(aten.sum_to_size.default, X, [2, 1]),
)
def test_reduction_arguments(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each_call(
    call(aten.var.correction, X),
    call(aten.var.correction, X, [], correction=0, keepdim=True),
    call(aten.var.correction, X, [0, -1], correction=1.5),
    call(aten.var.correction, X, [0], correction=7),
    call(aten.var.correction, X.double() + 1e6, [1], correction=-2),
    call(aten.var.default, X, False),
    call(aten.std.dim, X.half() * 300, [1], True, True),
    call(aten.var_mean.correction, COMPLEX, [1]),
    call(aten.cov.default, X[0]),
    call(aten.cov.default, COMPLEX, correction=0),
    call(aten.cov.default, X[0], fweights=randint(1, 4, 5), aweights=randn(5).abs()),
    call(aten.cov.default, X[0], aweights=-torch.ones(5)),
    call(aten.corrcoef.default, X[0]),
    call(aten.corrcoef.default, X[0, 0]),
    *(
        call(aten.quantile.default, X, torch.tensor([0, 0.3, 0.5, 1]), 1, True, interpolation=how)
        for how in ("linear", "lower", "higher", "midpoint", "nearest", "cubic")
    ),
    call(aten.quantile.scalar, X, 0.4),
    call(aten.quantile.scalar, X, 1.5),
    call(aten.quantile.scalar, SPECIAL, 0.4, 1),
    call(aten.nanquantile.scalar, SPECIAL, 0.4, 1),
)
def test_statistics(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each_call(
    *(call(aten.linalg_vector_norm.default, X, p, [0, 2]) for p in (0, 1, 3, -1.5, inf, -inf)),
    *(call(aten.linalg_matrix_norm.default, X, p, [2, 0], True) for p in (1, -1, inf, -inf, 3)),
    call(aten.linalg_vector_norm.default, X.half(), dtype=torch.float32),
    call(aten.linalg_vector_norm.default, X, dtype=torch.float16),
    call(aten.linalg_vector_norm.default, EMPTY, inf, [1]),
    call(aten.linalg_vector_norm.default, SPECIAL, 0, [1]),
    call(aten.linalg_matrix_norm.str_ord, COMPLEX),
    call(aten.linalg_norm.default, X),
    call(aten.linalg_norm.default, X, 1),
    call(aten.linalg_norm.default, X[0], 1),
    call(aten.linalg_norm.ord_str, X, "fro", [0, 1]),
    call(aten.norm.Scalar, X, 3),
    call(aten.norm.ScalarOpt_dim_dtype, X, None, [1], True, dtype=torch.float64),
    call(aten.norm_except_dim.default, X, 2, 1),
    call(aten.renorm.default, X, 2, 1, 3.5),
    call(aten.dist.default, X, X[0], 1.5),
    call(aten.pairwise_distance.default, X, X[0], 1.0),
    call(aten.cosine_similarity.default, X, X[:, :1], 1),
    call(aten.cosine_similarity.default, X * 1e-10, X, -1),
    call(aten.cdist.default, X, randn(6, 5), 0.5),
    call(aten.cdist.default, randn(30, 5), randn(6, 5)),
    call(aten.pdist.default, X[0], inf),
)
def test_norms_and_distances(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each_call(
    call(aten.diff.default, X, 2, 1, X[:, :1], X),
    call(aten.diff.default, INTS > 0, 9),
    call(aten.trapezoid.dx, INTS, dx=0.5, dim=0),
    call(aten.trapezoid.dx, EMPTY, dim=1),
    call(aten.trapezoid.x, X, randn(4), dim=1),
    call(aten.cumulative_trapezoid.x, X, X[0]),
    call(aten.cumulative_trapezoid.dx, X, dx=3),
    call(aten.gradient.scalarint, X, edge_order=2),
    call(aten.gradient.scalarrayarray, INTS, spacing=[2, 0.5], dim=[2, 0]),
    call(
        aten.gradient.tensorarray, X, spacing=[torch.tensor([0, 1, 3, 3.5])], dim=[1], edge_order=2
    ),
)
def test_differences(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each_call(
    call(aten.cov.default, torch.randn(2, 3), aweights=torch.rand(3, dtype=torch.float64)),
    call(aten.sum_to_size.default, torch.tensor(True), []),
    call(aten.rms_norm.default, torch.randn(2, 3, dtype=torch.complex64), [3]),
)
def test_unusual_dtypes_promote_as_in_pytorch(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)
