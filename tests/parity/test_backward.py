"""The backward operators of Core ATen."""

import pytest
import torch

aten = torch.ops.aten
ALL = [True, True, True]


def randn(*sizes):
    return torch.randn(sizes, dtype=torch.float64)


@pytest.mark.parametrize(
    "sizes, weight, stride, padding, dilation, transposed, extra, groups",
    [
        ((2, 4, 8, 7), (6, 2, 3, 2), [2, 3], [1, 0], [1, 2], False, [0, 0], 2),
        ((2, 3, 9), (4, 3, 3), [1], [2], [1], False, [0], 1),
        ((1, 2, 4, 5, 4), (2, 1, 2, 2, 3), [1, 2, 1], [0, 1, 1], [1, 1, 1], False, [0, 0, 0], 2),
        ((2, 4, 4, 5), (4, 3, 3, 2), [2, 1], [1, 0], [1, 3], True, [1, 0], 2),
    ],
)
def test_convolution(wick, sizes, weight, stride, padding, dilation, transposed, extra, groups):
    x, w = randn(*sizes), randn(*weight)
    options = (stride, padding, dilation, transposed, extra, groups)
    grad = torch.randn_like(aten.convolution(x, w, None, *options))
    wick.check_op(aten.convolution_backward.default, grad, x, w, [grad.size(1)], *options, ALL)


@pytest.mark.parametrize(
    "sizes, weight, stride, padding",
    [
        ((2, 33, 11, 10), (129, 33, 3, 3), [1, 1], [1, 1]),  # ragged blocks both ways, two bands
        ((3, 3, 41, 37), (16, 3, 7, 7), [2, 2], [3, 3]),  # one block, in several chunks
        ((4, 257, 97), (7, 257, 1), [2], [0]),
        ((1, 32, 16, 12), (128, 32, 3, 3), [1, 1], [1, 1]),  # exactly one block and one band
    ],
)
def test_float32_convolution_across_blocks(wick, sizes, weight, stride, padding):
    # Small integers make every sum exact, in whatever order it is taken.
    x, w = torch.randint(-3, 4, sizes).float(), torch.zeros(weight)
    options = (stride, padding, [1] * len(stride), False, [0] * len(stride), 1)
    grad = torch.randint_like(aten.convolution(x, w, None, *options), -3, 4)
    wick.check_op(aten.convolution_backward.default, grad, x, w, [grad.size(1)], *options, ALL)


@pytest.mark.parametrize(
    "options",
    [
        ([2], [], [0], False, True, None),
        ([3, 2], [2, 3], [1, 1], True, False, None),
        ([3, 3], [2, 2], [1, 0], True, True, None),
        ([3, 3], [1, 1], [1, 1], False, True, 5),
    ],
)
def test_average_pool(wick, options):
    x = randn(2, 3, 8, 7)
    grad = torch.randn_like(aten.avg_pool2d(x, *options))
    wick.check_op(aten.avg_pool2d_backward.default, grad, x, *options)
    wick.check_op_raises(aten.avg_pool2d_backward.default, grad[..., 1:], x, *options)


@pytest.mark.parametrize("sizes", [(1, 1), (3, 5), (11, 7)])
def test_adaptive_average_pool(wick, sizes):
    wick.check_op(aten._adaptive_avg_pool2d_backward.default, randn(2, *sizes), randn(2, 8, 7))


@pytest.mark.parametrize("padding, scaled", [(-1, False), (2, True)])
def test_embedding(wick, padding, scaled):
    indices = torch.tensor([[1, 2, 1], [4, 1, 2]])
    wick.check_op(
        aten.embedding_dense_backward.default, randn(2, 3, 4), indices, 6, padding, scaled
    )


@pytest.mark.parametrize("shape", [[5], [4, 5], [3, 4, 5]])
def test_layer_norm(wick, shape):
    x, grad, weight, bias = randn(3, 4, 5), randn(3, 4, 5), randn(*shape), randn(*shape)
    _, mean, rstd = aten.native_layer_norm(x, shape, weight, bias, 1e-5)
    op = aten.native_layer_norm_backward.default
    wick.check_op(op, grad, x, shape, mean, rstd, weight, bias, ALL)


def test_group_norm(wick):
    x, grad, weight, sizes = randn(2, 6, 2, 5), randn(2, 6, 2, 5), randn(6), (2, 6, 10, 3)
    _, mean, rstd = aten.native_group_norm(x, weight, None, *sizes, 1e-5)
    wick.check_op(aten.native_group_norm_backward.default, grad, x, mean, rstd, weight, *sizes, ALL)
