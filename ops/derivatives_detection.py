"""The derivative of torchvision's `roi_align`."""

import torch
from torch import Tensor

from .common import widened
from .registry import register_derivative


def bin_weights(edges: Tensor, size: int, bins: int, sampling_ratio: int, aligned: bool) -> Tensor:
    """Along one axis, each pixel's weight in each bin of each region: [regions, bins, size]."""
    low, length = edges[:, :1, None], edges[:, 1:, None] - edges[:, :1, None]
    width = (length if aligned else length.clamp(min=1)) / bins
    samples = torch.full_like(width, sampling_ratio) if sampling_ratio > 0 else width.ceil()
    step = width / samples
    start = low + torch.arange(bins).unsqueeze(1) * width + step / 2
    # Where the width sets their number, samples are over half a pixel apart, so few lie inside.
    index = torch.arange(sampling_ratio if sampling_ratio > 0 else 2 * (size + 3)).to(edges.dtype)
    if sampling_ratio <= 0:
        index = index + ((-1 - start) / step).floor().clamp(min=0)
    places = start + index * step
    counts = (index < samples) & (places >= -1) & (places <= size)
    places = torch.where(counts, places, 0.0).clamp(0, size - 1)
    share, below = torch.where(counts, 1 / samples, 0.0), places.long()
    weights = edges.new_zeros([edges.size(0), bins, size + 1])
    weights.scatter_add_(2, below, share * (1 - (places - below)))
    return weights.scatter_add_(2, below + 1, share * (places - below))[..., :size]


@register_derivative(torch.ops.torchvision.roi_align.default, "input rois")
def grad_roi_align(
    grad: Tensor,
    input_sizes: list[int],
    rois: Tensor,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> tuple[Tensor, Tensor | None]:
    """As in torchvision, the regions get no gradient."""
    rois = widened(rois.detach())
    edges = rois[:, 1:] * spatial_scale - (0.5 if aligned else 0.0)
    across = bin_weights(edges[:, 0::2], input_sizes[3], grad.size(3), sampling_ratio, aligned)
    down = bin_weights(edges[:, 1::2], input_sizes[2], grad.size(2), sampling_ratio, aligned)
    in_image = rois[:, :1].long() == torch.arange(input_sizes[0])
    down = down.unsqueeze(2) * in_image[:, None, :, None]
    rows = widened(grad) @ across.unsqueeze(1)
    return torch.tensordot(down, rows, [0, 1], [0, 2]).transpose(1, 2), None
