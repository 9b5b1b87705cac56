"""wick.autograd, and the derivatives that op_db and the OpInfos do not reach."""

import pytest
import torch
from torch.testing import assert_close

import wick
from wick import autograd

aten = wick.ops.aten


def random(*sizes):
    return torch.rand(sizes, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def test_an_argument_without_a_rule_is_an_error_only_if_its_gradient_is_needed():
    a, x = autograd.leaf(random(3) + 1), autograd.leaf(random(3) + 1)
    y = aten.igamma.default(a, x)
    assert autograd.gradients(y, x, retain_graph=True).shape == (3,)
    with pytest.raises(wick.UnsupportedError, match=r"aten::igamma: .* for 'self'"):
        autograd.gradients(y, [a, x])


def test_recording_can_be_turned_off():
    x = autograd.leaf(random(3))
    with autograd.recording(False):
        unrecorded = aten.exp.default(x)
    assert autograd.gradients(unrecorded, x) is None
    assert_close(torch.from_dlpack(autograd.gradients(aten.exp.default(x), x)), random(3).exp())


@pytest.mark.parametrize("rows", [4, 30], ids=["by differences", "by a product"])
def test_a_zero_distance_has_a_finite_gradient(rows):
    points = (random(rows, 3) * 8).round().requires_grad_()
    x = autograd.leaf(points.detach())
    got = autograd.gradients(aten.cdist.default(x, x), x)
    torch.cdist(points, points).sum().backward()
    assert_close(torch.from_dlpack(got), points.grad)


@pytest.mark.parametrize(("ratio", "aligned"), [(2, True), (0, False), (-1, True)])
def test_the_gradient_of_roi_align_is_its_transpose(ratio, aligned):
    regions = torch.tensor([[1, 1, 2, 9, 7], [0, -30, -9, 40, 8], [1, 3, 3, 3, 3]]).double()

    def align(image):
        return wick.ops.torchvision.roi_align.default(image, regions, 0.5, 2, 3, ratio, aligned)

    x, cotangent = autograd.leaf(random(2, 2, 4, 5)), random(3, 2, 2, 3)
    got = autograd.gradients(align(x), x, cotangent)
    want = [(align(unit.view(x.shape)) * cotangent).sum() for unit in torch.eye(80).double()]
    assert_close(torch.from_dlpack(got).flatten(), torch.stack(want))
