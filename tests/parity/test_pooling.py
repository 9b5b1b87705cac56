"""Max, average, adaptive and fractional pooling, and unpooling."""

import pytest
import torch

aten = torch.ops.aten

SIZES = [9, 7, 6]
DIMS = [1, 2, 3]
FLOATS = [torch.float16, torch.bfloat16, torch.float64]


def overload(name, dims):
    return getattr(aten, name.format(dims)).default


@pytest.mark.parametrize("dims", DIMS)
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_max_pool(wick, dims, ceil_mode):
    x = torch.randint(-4, 4, [2, 3, *SIZES[:dims]]).float()
    x.view(-1)[::11] = torch.nan
    x[1, 2] = -torch.inf
    window = [3, 2, 2][:dims], [2, 3, 1][:dims], [1, 0, 1][:dims], [2, 1, 2][:dims]
    for name in ["max_pool{}d", "max_pool{}d_with_indices"]:
        wick.check_op(overload(name, dims), x, *window, ceil_mode)
        wick.check_op(overload(name, dims), x[0], [2] * dims, ceil_mode=ceil_mode)


@pytest.mark.parametrize("dims", DIMS)
@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize("count_include_pad", [False, True])
def test_avg_pool(wick, dims, ceil_mode, count_include_pad):
    x, op = torch.randn(2, 3, *SIZES[:dims]), overload("avg_pool{}d", dims)
    window = [4, 3, 2][:dims], [3, 4, 2][:dims], [2, 1, 1][:dims]
    wick.check_op(op, x, *window, ceil_mode, count_include_pad)
    if dims > 1:
        wick.check_op(op, x[0], *window, ceil_mode, count_include_pad, -3)


@pytest.mark.parametrize("dims", DIMS)
@pytest.mark.parametrize("sizes", [[4, 5, 3], [1, 1, 1], [13, 7, 1], [0, 2, 2]])
def test_adaptive_pool(wick, dims, sizes):
    x = torch.randn(2, 3, *SIZES[:dims])
    for name in ["adaptive_avg_pool{}d", "adaptive_max_pool{}d"]:
        wick.check_op(overload(name, dims), x, sizes[:dims])
        wick.check_op(overload(name, dims), x[0], sizes[:dims])


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int64, torch.int32, torch.uint8, torch.bool])
def test_dtypes(wick, dtype):
    x = torch.randint(-20, 20, [2, 3, 6, 8]).to(dtype)
    wick.check_op(aten.max_pool2d_with_indices.default, x, [3, 2], [2, 2], [1, 1])
    wick.check_op(aten.avg_pool2d.default, x, [2, 2], [2, 1], [1, 0])
    wick.check_op(aten._adaptive_avg_pool2d.default, x, [3, 4])


def test_channels_last_and_empty_batch(wick):
    for x in [torch.randn(2, 6, 7, 19).permute(0, 3, 1, 2), torch.randn(0, 3, 6, 7)]:
        wick.check_op(aten.max_pool2d_with_indices.default, x, [3, 3], [2, 2], [1, 1])
        wick.check_op(aten.avg_pool2d.default, x, [3, 3], [2, 2], [1, 1])


@pytest.mark.parametrize("dims", [2, 3])
def test_fractional_max_pool(wick, dims):
    x, samples = torch.randn(2, 3, *[11, 9, 8][:dims]), torch.rand(2, 3, dims)
    op = overload("fractional_max_pool{}d", dims)
    wick.check_op(op, x, [3, 2, 2][:dims], [4, 6, 3][:dims], samples)
    wick.check_op(op, x[0], [2] * dims, [1, 3, 5][:dims], samples[:1])
    wick.check_op_raises(op, x, [3] * dims, [10] * dims, samples, words="do not fit")


@pytest.mark.parametrize("dims", [2, 3])
def test_unpooling_and_its_gradient_form(wick, dims):
    x = torch.randn(2, 3, *SIZES[:dims])
    window = [3] * dims, [2] * dims, [1] * dims, [1] * dims, False
    values, indices = overload("max_pool{}d_with_indices", dims)(x, *window)
    rest = [SIZES[:dims], *(window[1:3] if dims == 3 else ())]
    unpool = overload("max_unpool{}d", dims)
    wick.check_op(unpool, values, indices, *rest)
    wick.check_op(unpool, values[0], indices[0], *rest)
    wick.check_op_raises(unpool, values, indices + 1000, *rest)
    backward = overload("max_pool{}d_with_indices_backward", dims)
    wick.check_op(backward, values, x, *window, indices)


def test_refusals(wick):
    x = torch.randn(1, 2, 4, 4)
    wick.check_op_raises(aten.max_pool2d.default, x, [5, 5], words="does not fit")
    wick.check_op_raises(aten.max_pool2d.default, x, [2, 2], [0, 1], words="stride")
    wick.check_op_raises(aten.max_pool2d.default, x, [2, 2, 2], words="kernel_size")
    wick.check_op_raises(aten.max_pool2d.default, x, [3], [1], [2], [2], words="half")
    wick.check_op_raises(aten.max_pool1d.default, x, [2], words="unbatched")
    wick.check_op_raises(aten.avg_pool2d.default, x[:, :0], [2], words="empty")
    wick.check_op_raises(aten.adaptive_max_pool2d.default, x[..., :0], [2, 2], words="empty")
