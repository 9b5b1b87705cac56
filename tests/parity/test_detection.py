"""torchvision's custom operators."""

import math

import pytest
import torch
import torchvision

ops = torch.ops.torchvision
TOLERANCE = (1e-5, 1e-5)


def boxes(count, dtype=torch.float32):
    """Some reach outside a 16 by 16 image."""
    corners = torch.rand(count, 2, dtype=dtype) * 20 - 4
    return torch.cat([corners, corners + torch.rand(count, 2) * 14], 1)


@pytest.mark.parametrize("count", [0, 1, 300])
def test_suppression(wick, count):
    tied_scores = torch.randint(40, (count,)).float()
    wick.check_op(ops.nms.default, boxes(count), tied_scores, 0.4)
    # On whole pixels, boxes are empty or overlap by just the threshold.
    wick.check_op(ops.nms.default, (boxes(count) / 3).round(), tied_scores, 0.2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("ratio", [-1, 2])
def test_region_alignment(wick, ratio, aligned, dtype):
    odd = torch.tensor([[3, 3, 3, 3], [-300, -200, 150, 90], [40, 40, 50, 50]], dtype=dtype)
    regions = torch.cat([torch.randint(2, (23, 1)), torch.cat([boxes(20, dtype), odd])], 1)
    image = torch.randn(2, 5, 12, 9, dtype=dtype)
    arguments = image, regions, 0.75, 3, 4, ratio, aligned
    wick.check_op(ops.roi_align.default, *arguments, tolerance=TOLERANCE)


def test_bad_regions_neither_hang_nor_read_outside(wick):
    def words(*region):
        arguments = torch.ones(1, 2, 4, 4), torch.tensor([region]), 1.0, 2, 2, -1, True
        return wick.operator_words(ops.roi_align.default, arguments, {})

    for far in (1e30, math.inf, math.nan):
        wick.expect(words(0.0, -far, -far, far, far), torch.zeros(1, 2, 2, 2))
    wick.expect_failure(words(1.0, 0, 0, 2, 2), "image 1 of a batch of 1")


@pytest.mark.parametrize("masked", [False, True])
def test_deformable_convolution(wick, masked):
    layer = torchvision.ops.DeformConv2d(12, 4, (3, 2), (2, 1), (1, 0), (1, 2), groups=2)
    inputs = [torch.randn(2, 12, 7, 8), 2 * torch.randn(2, 3 * 6 * 2, 4, 6)]
    inputs += [torch.rand(2, 3 * 6, 4, 6)] * masked
    wick.check_module(layer, *inputs, tolerance=TOLERANCE)
