"""Sorting, selection, searching and counting."""

import torch
from calls import call, each
from torch import inf, nan, tensor

aten = torch.ops.aten
torch.manual_seed(0)

scalar, cube, long = torch.randn(()), torch.randn(4, 5, 6), torch.randn(2, 700)
ties, empty = torch.randint(-2, 3, (6, 9)), torch.empty(0, 3)
special = tensor([[1, nan, -inf, 0.0, -0.0, inf], [nan, 2, nan, 1, 3, 0.5]])
edges = tensor([-1.0, 0.0, 0.0, 0.5, 2.0])


@each(
    call(aten.sort.default, cube.mT, 1),
    call(aten.sort.default, scalar),
    call(aten.sort.default, empty, 0),
    *[
        call(aten.sort.stable, values, stable=True, descending=descending)
        for values in (special, special.half(), ties.to(torch.int8), ties > 0, long)
        for descending in (False, True)
    ],
    call(aten.argsort.stable, ties, stable=True, dim=0),
    call(aten.msort.default, cube),
    call(aten.topk.default, long, 5),
    call(aten.topk.default, cube, 2, 0, False),
    call(aten.topk.default, cube, 0),
    call(aten.topk.default, special[0], 3),
    call(aten.topk.default, scalar, 1),
    call(aten.kthvalue.default, cube, 2, 1, True),
    call(aten.kthvalue.default, scalar, 1),
    call(aten.median.default, cube),
    call(aten.median.default, special),
    call(aten.median.default, empty),
    call(aten.median.dim, ties, 0),
    call(aten.median.dim, special, 1, True),
    call(aten.median.dim, scalar, 0, True),
    call(aten.nanmedian.default, special),
    call(aten.nanmedian.dim, special, 0),
    call(aten.mode.default, ties),
    call(aten.mode.default, ties > 0, 0, True),
    call(aten.mode.default, scalar),
    call(aten.searchsorted.Tensor, edges, special),
    call(aten.searchsorted.Tensor, edges, ties, side="right", out_int32=True),
    call(aten.searchsorted.Tensor, cube[0], cube[1], sorter=cube[0].argsort()),
    call(aten.searchsorted.Tensor, torch.empty(0), cube),
    call(aten.searchsorted.Scalar, tensor([0.1, 0.2]), 0.1, right=True),
    call(aten.bucketize.Tensor, cube.half(), edges),
    call(aten.bucketize.Scalar, 0.5, tensor([0, 1])),
    call(aten.isin.Tensor_Tensor, special, tensor([nan, nan, nan, 1, inf, 0])),
    call(aten.isin.Tensor_Tensor, ties, edges, invert=True),
    call(aten.isin.Tensor_Tensor, ties, empty),
    call(aten.isin.Tensor_Scalar, ties, 1),
    call(aten.isin.Scalar_Tensor, 7, ties, invert=True),
    call(aten.nonzero.default, ties.T),
    call(aten.nonzero.default, scalar),
    call(aten.nonzero.default, empty),
    call(aten.nonzero.default, tensor([0, 1j, 2])),
    call(aten.nonzero_static.default, special, size=13, fill_value=-7),
    call(aten.where.default, scalar > 9),
    call(aten._unique2.default, ties, True, True, True),
    call(aten._unique2.default, ties > 0, True, False, True),
    call(aten._unique2.default, empty, True, True, True),
    call(aten._unique.default, scalar, True, True),
    call(aten.unique_dim.default, ties[:2].abs(), 1, True, True, True),
    call(aten.unique_consecutive.default, ties, True, True),
    call(aten.unique_consecutive.default, ties[:, :1] > 0, True, True, 0),
    call(aten.bincount.default, ties[0].abs().byte(), None, 5),
    call(aten.bincount.default, ties[0].abs(), ties[1]),
    call(aten.histc.default, long, 7),
    call(aten.histc.default, special, 4, 0, 2),
    call(aten.histc.default, scalar, 3),
    call(aten.histogram.bin_ct, long, 6, weight=long.abs(), density=True),
    call(aten.histogram.bins_tensor, ties.float(), edges),
    call(aten.histogramdd.default, cube[..., :2], [3, 2], [-1.0, 1.0, 0.0, 2.0]),
)
def test_results_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each(
    call(aten.sort.default, cube * 1j),
    call(aten.topk.default, cube, 7, words="7"),
    call(aten.kthvalue.default, cube, 0),
    call(aten.median.dim, empty, 0),
    call(aten.searchsorted.Tensor, cube[0], cube[0, :2]),
    call(aten.searchsorted.Tensor, edges, cube, side="left", right=True),
    call(aten.nonzero_static.default, cube, size=-1),
    call(aten.bincount.default, tensor([1, -1]), words="-1"),
    call(aten.bincount.default, edges),
    call(aten.histc.default, special, words="finite"),
)
def test_bad_arguments_are_refused(wick, op, args, kwargs):
    wick.check_op_raises(op, *args, **kwargs)


@each(*[call(aten.mode.default, torch.randint(0, 7, (n, 5)), 0) for n in (16, 17, 100, 3000)])
def test_mode_picks_among_ties_as_pytorch_does(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)
