"""Matrix products and contractions agree with PyTorch."""

import pytest
import torch

aten = torch.ops.aten

DTYPES = [torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.int64, torch.complex64]


def sample(*sizes, dtype=torch.float32):
    """Small whole numbers, whose products are exact in any order of summation."""
    values = torch.randint(-3, 4, sizes).to(dtype)
    return values + 1j * torch.randint(-3, 4, sizes) if dtype.is_complex else values


def samples(*shapes, dtype=torch.float32):
    return [sample(*shape, dtype=dtype) for shape in shapes]


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,)],
        [(5,), (2, 5, 3)],
        [(2, 7, 5), (5,)],
        [(2, 7, 5), (5, 19)],
        [(7, 5), (2, 5, 19)],
        [(2, 1, 7, 5), (3, 5, 4)],
        [(1, 1, 7, 5), (1, 5, 4)],
        [(3, 0), (0, 4)],
        [(0, 3, 2), (2, 4)],
        [(), (3,)],
        [(2, 3), (2, 3)],
        [(2, 3, 4), (3, 4, 2)],
    ],
)
def test_matmul_follows_the_rules_of_rank_and_broadcast(wick, shapes):
    wick.check_op(aten.matmul.default, *samples(*shapes))


def test_matmul_reads_any_strides(wick):
    wick.check_op(aten.matmul.default, sample(9, 2, 8).permute(1, 2, 0), sample(18, 40)[::2, ::2])
    wick.check_op(aten.bmm.default, sample(3, 9, 8).mT, sample(9, 1).expand(3, 9, 20))


@pytest.mark.parametrize("dtype", [*DTYPES, torch.bool])
def test_products_take_each_dtype(wick, dtype):
    bias, left, right = samples((9,), (7, 20), (20, 9), dtype=dtype)
    wick.check_op(aten.addmm.default, bias, left, right)
    wick.check_op(aten.addmv.default, bias, right.T, left[0], beta=2, alpha=3)
    wick.check_op(aten.vdot.default, left[0], left[1])


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (aten.addmm.default, [(4, 1), (4, 3), (3, 5)]),
        (aten._addmm_activation.default, [(5,), (4, 3), (3, 5)]),
        (aten.baddbmm.default, [(4, 5), (2, 4, 3), (2, 3, 5)]),
        (aten.addbmm.default, [(), (2, 4, 3), (2, 3, 5)]),
        (aten.addmv.default, [(1,), (4, 3), (3,)]),
        (aten.addr.default, [(4, 3), (4,), (3,)]),
    ],
)
def test_terms_are_scaled_and_a_zero_beta_ignores_nan(wick, op, shapes):
    addend, *factors = samples(*shapes)
    wick.check_op(op, addend, *factors, beta=0.5, alpha=-2)
    wick.check_op(op, addend * torch.nan, *factors, beta=0)
    wick.check_op(op, *samples(*shapes, dtype=torch.int64), beta=2.5, alpha=-1.5)
    wick.check_op_raises(op, sample(7, 7), *factors)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (aten.linear.default, [(2, 3, 5), (4, 5), (4,)]),
        (aten.linear.default, [(5,), (4, 5), (4,)]),
        (aten.linear.default, [(3, 5), (4, 5), (3, 1)]),
        (aten.linear.default, [(3, 5), (5,)]),
        (aten.linear.default, [(3, 0), (4, 0), (4,)]),
        (aten.bilinear.default, [(2, 3, 4), (2, 3, 5), (6, 4, 5), (6,)]),
        (aten.bilinear.default, [(4,), (5,), (6, 4, 5)]),
        (aten.bilinear.default, [(2, 4), (3, 5), (6, 4, 5)]),
        (aten.inner.default, [(2, 3, 4), (5, 4)]),
        (aten.inner.default, [(), (5, 4)]),
        (aten.outer.default, [(3,), (4,)]),
        (aten.kron.default, [(2, 3), (4, 1, 2)]),
        (aten.cross.default, [(2, 3, 3), (1, 3, 3)]),
        (aten.linalg_cross.default, [(2, 3), (2, 3)]),
        (aten.linalg_cross.default, [(2, 4), (2, 4)]),
        (aten.linalg_vecdot.default, [(2, 1, 4), (3, 4)]),
        (aten.dot.default, [(0,), (0,)]),
        (aten.dot.default, [(3,), (1,)]),
        (aten.bmm.default, [(1, 2, 3), (2, 3, 2)]),
    ],
)
def test_relatives_of_the_product(wick, op, shapes):
    wick.check_op(op, *samples(*shapes))


def test_clashing_operands_are_named(wick):
    left = sample(2, 3)
    wick.check_op_raises(aten.mm.default, left, left, words="[2, 3] and [2, 3]")
    wick.check_op_raises(aten.mm.default, left, left.T.double(), words="float32 and float64")
    wick.check_op_raises(aten.dot.default, left[0], left[0].long(), words="float32 and int64")


def test_bytes_multiply_into_int32(wick):
    left, right = (40 * x for x in samples((3, 16), (16, 8), dtype=torch.int8))
    wick.check_op(aten._int_mm.default, left, right)


@pytest.mark.parametrize(
    "shapes", [[(8, 4), (3, 4, 8)], [(3, 4, 4), (4, 8)], [(4, 8), (8, 4)]], ids=str
)
def test_offsets_divide_a_grouped_product(wick, shapes):
    offsets = torch.tensor([4, 4, 8], dtype=torch.int32)
    wick.check_op(aten._grouped_mm.default, *samples(*shapes), offsets)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_experts_take_few_rows_or_many(wick, dtype):
    tokens, experts = samples((48, 72), (5, 40, 72), dtype=dtype)
    offsets = torch.tensor([0, 1, 14, 14, 50], dtype=torch.int32)
    wick.check_op(aten._grouped_mm.default, tokens, experts.mT, offsets)


@pytest.mark.parametrize("offsets", [[-1, 8], [5, 4]], ids=str)
def test_offsets_may_not_fall(wick, offsets):
    arguments = *samples((8, 4), (2, 4, 8)), torch.tensor(offsets, dtype=torch.int32)
    wick.expect_failure(wick.operator_words(aten._grouped_mm.default, arguments, {}), "must rise")


def test_chains_and_powers(wick):
    wick.check_op(aten.linalg_multi_dot.default, samples((3,), (3, 9), (9, 2), (2, 8), (8, 5)))
    wick.check_op(aten.linalg_multi_dot.default, samples((3,), (3,)))
    wick.check_op(aten.linalg_multi_dot.default, samples((2, 3), (3,), (3, 2)))
    for power in (0, 1, 4, 7):
        wick.check_op(aten.linalg_matrix_power.default, sample(2, 3, 3, dtype=torch.int64), power)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 1, 6, 5)]),
        ("bA,Ba", [(2, 3), (4, 5)]),
        ("ii", [(3, 3)]),
        ("ijij->j", [(2, 3, 2, 3)]),
        ("iii->i", [(3, 3, 3)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,...->i", [(2, 3, 4), (4,)]),
        ("i...j", [(2, 3, 4, 5)]),
        ("ij,j->i", [(2, 1), (3,)]),
        ("ab,bc,cd,b->da", [(2, 3), (3, 4), (4, 5), (3,)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
        ("ij->ji", [(2, 3)]),
    ],
)
def test_einsum(wick, equation, shapes):
    wick.check_op(aten.einsum.default, equation, samples(*shapes))


@pytest.mark.parametrize("equation", ["ij->i", "ij->j", "ij->ji", "ij,kj->ik"])
def test_einsum_widens_integers_where_it_sums_one_operand(wick, equation):
    factor = torch.tensor([[3], [4]], dtype=torch.int32)
    wick.check_op(aten.einsum.default, equation, [factor] * len(equation.split(",")))


def test_einsum_follows_a_path(wick):
    factors = samples((2, 3), (3, 4), (4, 5))
    wick.check_op(aten.einsum.default, "ab,bc,cd", factors, path=[2, 1, 0, 1])
    wick.check_op_raises(aten.einsum.default, "ab,bc,cd", factors, path=[0, 1, 0, 2])


@pytest.mark.parametrize(
    "equation", ["ij", "ijk,jk", "i1,jk", "ii,jk", "ij,ik", "ij,jk->z", "ij,jk->ii", "..,jk"]
)
def test_einsum_refuses_a_bad_equation(wick, equation):
    wick.check_op_raises(aten.einsum.default, equation, samples((2, 3), (3, 4)))


def test_other_contractions(wick):
    left, right = samples((2, 3, 4), (4, 5, 2))
    wick.check_op(aten.tensordot.default, left, right, [0, -1], [2, 0])
    wick.check_op(aten.tensordot.default, left, right, [], [])
    wick.check_op_raises(aten.tensordot.default, left, right, [1], [1])
    factors = samples((2, 3), (4, 3, 5), (2, 5))
    wick.check_op(aten._trilinear.default, *factors, [1, 3], [0], [1, 2], [2, 3])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("decompose", [False, True])
def test_a_linear_layer_with_constant_weights(wick, dtype, decompose):
    layer = torch.nn.Linear(70, 37, dtype=dtype)
    wick.check_module(layer, torch.randn(2, 9, 70, dtype=dtype), decompose=decompose)
