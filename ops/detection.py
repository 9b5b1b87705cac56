"""The custom operators of torchvision that detectors use. `roi_align` is a primitive."""

import torch
from torch import Tensor

from .common import widened
from .registry import aten, register_decomposition


@register_decomposition(torch.ops.torchvision.nms.default)
def non_maximum_suppression(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    if dets.dim() != 2 or scores.shape != dets.shape[:1]:
        raise RuntimeError(f"scores of sizes {scores.shape} do not fit boxes {dets.shape}")
    _, order = torch.sort(scores, stable=True, dim=0, descending=True)
    return order.masked_select(torch.ops.wick.suppress(dets.index_select(0, order), iou_threshold))


def tap_places(size: int, taps: int, stride: int, padding: int, dilation: int) -> Tensor:
    """Along one axis, the pixel that each tap reads for each result: [taps, results]."""
    reach = size + 2 * padding - dilation * (taps - 1)
    if min(size, taps, stride, dilation, reach) < 1 or padding < 0:
        raise RuntimeError(
            f"a window of {taps} taps with stride {stride}, padding {padding} and dilation "
            f"{dilation} does not fit a size of {size}"
        )
    return torch.arange(taps).unsqueeze(1) * dilation + torch.arange(0, reach, stride) - padding


@register_decomposition(torch.ops.torchvision.deform_conv2d.default, dtypes="floating")
def deformable_convolution(
    input: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Tensor:
    """Samples the image where each tap was moved to, and takes those samples as channels."""
    if input.dim() != 4 or weight.dim() != 4:
        raise RuntimeError(f"the input {input.shape} and weight {weight.shape} must both be 4-D")
    batch, channels, height, width = input.shape
    if offset_groups < 1 or channels % offset_groups != 0:
        raise RuntimeError(f"{channels} channels do not divide into {offset_groups} offset groups")
    ys = tap_places(height, weight.size(2), stride_h, pad_h, dilation_h)
    xs = tap_places(width, weight.size(3), stride_w, pad_w, dilation_w)
    taps, plane = weight.size(2) * weight.size(3), [ys.size(1), xs.size(1)]
    if offset.shape != [batch, offset_groups * taps * 2] + plane:
        raise RuntimeError(f"offsets of sizes {offset.shape} do not fit {taps} taps at {plane}")
    if use_mask and mask.shape != [batch, offset_groups * taps] + plane:
        raise RuntimeError(f"a mask of sizes {mask.shape} does not fit offsets {offset.shape}")

    images, pixels = batch * offset_groups, plane[0] * plane[1]
    moves = widened(offset).reshape([images] + weight.shape[2:] + [2] + plane)
    y = moves.select(3, 0) + ys[:, None, :, None]
    x = moves.select(3, 1) + xs[None, :, None, :]
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    parts = widened(input).reshape([images, channels // offset_groups, height, width])
    samples = aten.grid_sampler(parts, grid.reshape([images, taps, pixels, 2]), 0, 0, False)
    if use_mask:
        samples = samples * mask.reshape([images, 1, taps, pixels])
    columns = samples.reshape([batch, channels * taps] + plane)
    flat_weight = widened(weight).flatten(1)[:, :, None, None]
    return torch.conv2d(columns, flat_weight, widened(bias), groups=groups).to(input.dtype)
