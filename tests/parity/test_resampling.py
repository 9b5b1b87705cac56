"""Resizing and grid sampling."""

import pytest
import torch

aten = torch.ops.aten

SIZES = [9, 7, 6]
NEAREST = [
    (getattr(aten, f"{name}{dims}d"), dims)
    for name in ["upsample_nearest", "_upsample_nearest_exact"]
    for dims in [1, 2, 3]
]
FILTERS = [
    (aten.upsample_linear1d, 1),
    (aten.upsample_bilinear2d, 2),
    (aten.upsample_trilinear3d, 3),
    (aten.upsample_bicubic2d, 2),
    (aten._upsample_bilinear2d_aa, 2),
    (aten._upsample_bicubic2d_aa, 2),
    (aten._upsample_lanczos2d_aa, 2),
]


def check_resizes(wick, op, dims, *align_corners):
    for channels in [3, 9]:
        x = torch.randn(2, channels, *SIZES[:dims])
        wick.check_op(op.default, x, [4, 17, 6][:dims], *align_corners)
        wick.check_op(op.vec, x, None, *align_corners, [1.7, 0.6, 2.0][:dims])
    wick.check_op(op.vec, x, [1, 7, 11][:dims], *align_corners, None)
    wick.check_op(op.vec, x[:0], SIZES[:dims], *align_corners, None)


@pytest.mark.parametrize(("op", "dims"), NEAREST, ids=str)
def test_nearest(wick, op, dims):
    check_resizes(wick, op, dims)


@pytest.mark.parametrize(("op", "dims"), FILTERS, ids=str)
@pytest.mark.parametrize("align_corners", [False, True])
def test_filters(wick, op, dims, align_corners):
    check_resizes(wick, op, dims, align_corners)


@pytest.mark.parametrize(("op", "dims"), NEAREST + FILTERS, ids=str)
def test_scales_that_round_to_whole_ratios(wick, op, dims):
    x = torch.randn(1, 4, *[3] * dims)
    align_corners = [False] if (op, dims) in FILTERS else []
    for image in [x, x.movedim(1, -1).contiguous().movedim(-1, 1)]:
        wick.check_op(op.vec, image, None, *align_corners, [1.3, 2.3, 1.0][:dims])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.uint8])
def test_resizing_dtypes(wick, dtype):
    x = torch.randint(0, 256, [1, 8, 9, 3]).to(dtype).permute(0, 3, 1, 2)
    wick.check_op(aten.upsample_nearest2d.default, x, [13, 5])
    # PyTorch weighs bytes in fixed point, which may round the other way.
    tolerance = (0, 1) if dtype == torch.uint8 else None
    wick.check_op(aten.upsample_bilinear2d.default, x, [16, 18], False, tolerance=tolerance)


def test_resizing_refusals(wick):
    x, op = torch.randn(1, 2, 4, 4), aten.upsample_bilinear2d.vec
    wick.check_op_raises(op, x, None, False, None, words="exactly one")
    wick.check_op_raises(op, x, [2, 2], False, [1.0, 1.0], words="exactly one")
    wick.check_op_raises(op, x, [0, 2], False, None, words="positive")
    wick.check_op_raises(op, x[0], [2, 2], False, None, words="4-d")
    wick.check_op_raises(op, x.long(), [2, 2], False, None, words="floating")


@pytest.mark.parametrize(("dims", "mode"), [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
@pytest.mark.parametrize("padding_mode", [0, 1, 2])
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_sampler(wick, dims, mode, padding_mode, align_corners):
    x = torch.randn(2, 3, *[5, 4, 1][:dims], dtype=torch.float64)
    grid = 2 * torch.randn(2, *[4, 6, 2][:dims], dims, dtype=torch.float64)
    wick.check_op(aten.grid_sampler.default, x, grid, mode, padding_mode, align_corners)


def test_grid_sampler_edges(wick):
    x, grid, op = torch.randn(2, 3, 5, 4), torch.randn(2, 3, 3, 2), aten.grid_sampler_2d.default
    wick.check_op(op, x, grid, 0, 0, False)
    wick.check_op(op, x, grid * 1e30, 0, 1, False)
    wick.check_op(op, x[:0], grid[:0], 0, 0, False)
    wick.check_op_raises(op, x, grid[:1], 0, 0, False, words="does not suit")
    wick.check_op_raises(op, x[:, :, :0], grid, 0, 0, False, words="positive")


@pytest.mark.parametrize("size", [[2, 3, 4, 5], [2, 3, 1, 5], [2, 1, 3, 4, 2]])
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid(wick, size, align_corners):
    theta = torch.randn(2, len(size) - 2, len(size) - 1)
    wick.check_op(aten.affine_grid_generator.default, theta, size, align_corners)
