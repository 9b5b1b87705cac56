"""Reading and writing elements by index or mask."""

import torch
from calls import call, each
from torch import tensor

aten = torch.ops.aten
torch.manual_seed(0)

scalar, vector, matrix, cube = (torch.randn(s) for s in [(), (5,), (3, 4), (2, 3, 4)])
rows, columns, none = tensor([[2], [-3]]), tensor([3, 0, 3]), tensor([], dtype=torch.int64)
places, table = torch.randint(0, 3, (5, 3)), torch.randn(6, 4)
words, offsets = tensor([1, 5, 2, 2, 0, 4]), tensor([0, 2, 2, 5])
REDUCTIONS = ("sum", "prod", "mean", "amin", "amax")


def numbers(dtype, *sizes):
    return torch.randint(0, 4, sizes).to(dtype)


@each(
    call(aten.index.Tensor, cube, [None, rows, columns]),
    call(aten.index.Tensor, cube, [tensor([[1], [0]]), None, columns.int()]),
    call(aten.index.Tensor, cube.mT, [tensor(1)]),
    call(aten.index.Tensor, cube, [None, matrix > 0]),
    call(aten.index.Tensor, cube, [tensor([False, True]), None, columns]),
    call(aten.index.Tensor, cube, [None, none]),
    call(aten.index.Tensor, cube.to(torch.complex128), [None, None, columns]),
    call(aten.index_select.default, cube.half(), -1, columns),
    call(aten.index_select.default, matrix, 1, tensor(2)),
    call(aten.index_select.default, scalar, 0, tensor([0])),
    call(aten.embedding.default, table.bfloat16(), places.int()),
    call(aten.gather.default, matrix, 0, places),
    call(aten.gather.default, scalar, 0, tensor([0, 0])),
    call(aten.gather.default, matrix, 1, none),
    call(aten.take.default, cube.mT, rows),
    call(aten.take_along_dim.default, matrix, tensor([[3, 1]]), 1),
    call(aten.take_along_dim.default, matrix, places),
    call(aten.masked_select.default, matrix, cube > 0),
    call(aten.masked_scatter.default, cube, matrix > 0, torch.randn(5, 5)),
    call(aten._unsafe_masked_index.default, vector, tensor([True, False]), [tensor([1, 9])], 7),
    call(aten.one_hot.default, places),
    call(aten.one_hot.default, tensor(1), 4),
    call(aten.embedding_renorm_.default, table, words, 1.5, 2.0),
    call(aten.index_put.default, cube, [None, rows, columns[:2]], scalar),
    call(aten.index_put.default, matrix.T, [columns], torch.randn(3, 3), True),
    call(aten.index_put_.default, matrix.T, [columns], torch.randn(3, 3)),
    call(aten.index_put_.default, cube, [None, matrix > 0], scalar, True),
    call(aten.index_put_.default, cube, [cube[..., 0] > 0], vector[:4]),
    call(aten.index_put_.default, vector, [tensor([True, False] * 2 + [True])], vector[:3] + 1),
    call(aten.put.default, matrix.T, tensor([[-1, 2], [2, 5]]), vector[:4], True),
    call(aten.scatter.src, matrix, 0, places, table),
    call(aten.scatter_.value, matrix.T, 1, places[:4, :2], 2),
    call(aten.scatter.value, scalar, 0, tensor(0), 3.5),
    call(aten.scatter.value_reduce, matrix, 0, places, 2.0, reduce="multiply"),
    call(aten.scatter_add.default, matrix, 0, none, table),
    *[
        call(aten.scatter_reduce.two, matrix, 0, places, table, reduce, include_self=include_self)
        for reduce in REDUCTIONS
        for include_self in (False, True)
    ],
    *[
        call(aten.scatter_reduce.two, numbers(dtype, 3, 4), 0, places, numbers(dtype, 5, 3), reduce)
        for dtype in (torch.uint8, torch.int32, torch.int64, torch.float16)
        for reduce in REDUCTIONS
    ],
    call(aten.scatter_add.default, matrix > 0, 0, places, table > 0),
    call(aten.scatter.reduce, matrix * 1j, 0, places, table + 1j, reduce="multiply"),
    call(aten.scatter_reduce.two, matrix, 0, places, table.log(), "amin"),
    call(aten.index_copy_.default, cube, 2, columns[:2], cube[..., :2] * 2),
    call(aten.index_copy.default, scalar, 0, tensor([0]), scalar + 1),
    call(aten.index_add.default, cube, -1, columns.int(), cube[..., 1:], alpha=-2),
    call(aten.index_add_.default, matrix > 0, 1, columns, matrix[:, 1:] > 0),
    call(aten.index_reduce.default, matrix, 1, columns, matrix[:, 1:], "mean", include_self=False),
    call(aten.index_fill.int_Scalar, cube, 1, tensor([-1, 0]), 4),
    call(aten.index_fill_.int_Tensor, scalar, 0, tensor(0), tensor(2)),
    *[
        call(aten.segment_reduce.default, table, reduce, lengths=tensor([2, 0, 4]), initial=initial)
        for reduce in ("sum", "mean", "max", "min", "prod")
        for initial in (None, 0.5)
    ],
)
def test_results_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each(
    call(aten.index.Tensor, matrix, [tensor([3])], words="index 3 is out of range for size 3"),
    call(aten.index.Tensor, matrix, [tensor([1.0])], words="float32"),
    call(aten.index.Tensor, matrix, [tensor([True, False])], words="mask"),
    call(aten.index.Tensor, matrix, [tensor([0, 1]), columns]),
    call(aten.index.Tensor, vector, [columns, columns], words="too many"),
    call(aten.index_select.default, matrix, 0, tensor([-1]), words="-1"),
    call(aten.gather.default, matrix, 1, places, words="[5, 3]"),
    call(aten.take.default, torch.empty(0), tensor([0])),
    call(aten.masked_scatter.default, vector, tensor(True), vector[:2], words="too few"),
    call(aten.one_hot.default, places, 2, words="out of range"),
    call(aten.index_put.default, matrix, [tensor([0])], vector),
    call(aten.index_put.default, matrix, [tensor([0])], scalar.double(), words="float64"),
    call(aten.scatter.src, matrix, 0, places, matrix),
    call(aten.scatter_.value, vector[:1].expand(3), 0, tensor([0]), 1),
    call(aten.index_add.default, matrix, 0, tensor([0]), matrix),
    call(aten.index_copy.default, matrix, 1, tensor([4]), matrix[:, :1], words="out of range"),
    call(aten.embedding_bag.default, table, words, tensor([1, 2]), words="offsets"),
)
def test_bad_arguments_are_refused(wick, op, args, kwargs):
    wick.check_op_raises(op, *args, **kwargs)


def test_bags_of_embeddings_match(wick):
    # PyTorch's other three results are left unset or empty where its backward pass has no use.
    source = """
        def main(table: Tensor, words: Tensor, offsets: Tensor, weights: Tensor):
            bags = [aten.embedding_bag(table, words, offsets, False, 0, False, weights)[0]]
            for mode in range(3):
                bags.append(aten.embedding_bag(table, words, offsets, False, mode)[0])
                padded = aten.embedding_bag(
                    table, words[:5], offsets, False, mode, False, None, True, 2
                )
                bags.append(padded[0])
            return bags, aten.embedding_bag(table, words, offsets, False, 2)[3]
    """
    wick.check_script(source, table, words, offsets, torch.randn(6))


@each(
    *[
        call(
            op,
            table.to(dtype),
            tensor([1, 2, 4, 2, 0]),
            tensor([0, 2, 2, 5]),
            False,
            mode,
            False,
            None,
            last,
            padding,
        )
        for op in (aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
        for dtype, mode, last, padding in [
            (torch.float32, 0, True, -1),
            (torch.float32, 0, False, 2),
            (torch.float64, 0, False, -1),
            (torch.float32, 1, True, 2),
            (torch.float32, 2, False, -1),
        ]
    ]
)
def test_embedding_bags_report_their_members(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


def test_some_operators_refuse_an_out_that_others_take(wick):
    index = tensor([2, 0])
    wick.check_op(aten.add.out, vector, vector, out=vector.double())
    wick.check_op_raises(aten.take.out, vector, index, out=vector.double(), words="must be float32")
    script = wick.write_script("def main(x: Tensor): return torch.cat([x, x], out=x[:2])")
    wick.expect_failure(script + wick.write_inputs({"x": vector}), "shares memory")
