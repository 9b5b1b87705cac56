"""Resizing, one dimension at a time.

Each filter is a table: for every output position, the source positions that it reads (-1 for none)
and their weights. Tables depend on sizes alone, so a plan computes them once, and what is left to
run is the wick::resample kernel.
"""

import math

import torch
from torch import Tensor

from .windows import in_image_format


def source_step(size: int, new_size: int, align_corners: bool, scale: float | None) -> float:
    """The distance in the source between neighbouring outputs."""
    if align_corners:
        return (size - 1) / (new_size - 1) if new_size > 1 else 0.0
    if scale is not None and scale > 0.0:
        return 1.0 / scale
    return size / new_size


def cubic_filter(distance: Tensor, sharpness: float) -> Tensor:
    """Keys' cubic, for distances from 0 to 2."""
    near = ((sharpness + 2) * distance - (sharpness + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * sharpness
    return torch.where(distance <= 1, near, far)


def nearest_table(size: int, outputs: Tensor, step: float, exact: bool) -> Tensor:
    place = (outputs + 0.5) * step if exact else outputs * step
    return torch.clamp(place.to(torch.int64), None, size - 1)


def interpolating_table(
    size: int, outputs: Tensor, step: float, cubic: bool, align_corners: bool
) -> tuple[Tensor, Tensor]:
    place = outputs * step if align_corners else (outputs + 0.5) * step - 0.5
    if not cubic:
        place = torch.clamp(place, 0, None)
    left = torch.clamp(place.floor(), None, size - 1)
    taps = torch.arange(-1, 3) if cubic else torch.arange(2)
    distance = (torch.clamp(place - left, 0, 1) - taps).abs()
    weights = cubic_filter(distance, -0.75) if cubic else 1 - distance
    return torch.clamp(left.to(torch.int64) + taps, 0, size - 1), weights


def antialiasing_table(size: int, outputs: Tensor, step: float, mode: str) -> tuple[Tensor, Tensor]:
    """The filter is stretched by the reduction, cut at the edges and normalised."""
    stretch = max(step, 1.0)
    radius = stretch * (1 if mode == "linear_aa" else 2 if mode == "cubic_aa" else 3)
    center = (outputs + 0.5) * step
    first = torch.clamp((center - radius + 0.5).to(torch.int64), 0, None)
    end = torch.clamp((center + radius + 0.5).to(torch.int64), None, size)
    sources = first + torch.arange(min(2 * math.ceil(radius) + 1, size))
    distance = ((sources - center + 0.5) / stretch).abs()
    if mode == "linear_aa":
        weights = torch.clamp(1 - distance, 0, None)
    elif mode == "cubic_aa":
        weights = cubic_filter(torch.clamp(distance, None, 2), -0.5)
    else:
        weights = torch.where(distance < 3, torch.sinc(distance) * torch.sinc(distance / 3), 0.0)
    weights = torch.where(sources < end, weights, 0.0)
    total = weights.sum([1], True)
    return torch.where(sources < end, sources, -1), weights / torch.where(total == 0, 1.0, total)


def resize_dimension(
    input: Tensor, dim: int, new_size: int, mode: str, align_corners: bool, scale: float | None
) -> Tensor:
    size = input.size(dim)
    step = source_step(size, new_size, align_corners, scale)
    outputs = torch.arange(new_size, dtype=input.dtype).unsqueeze(1)
    if mode == "nearest" or mode == "nearest_exact":
        sources = nearest_table(size, outputs, step, mode == "nearest_exact")
        return torch.ops.wick.resample(input, dim, sources, None)
    if mode == "linear" or mode == "cubic":
        sources, weights = interpolating_table(size, outputs, step, mode == "cubic", align_corners)
    else:
        sources, weights = antialiasing_table(size, outputs, step, mode)
    return torch.ops.wick.resample(input, dim, sources, weights)


def heeded_scale(
    input: Tensor, sizes: list[int], d: int, mode: str, scale: float | None
) -> float | None:
    """None where PyTorch goes by the sizes alone, though a scale was given."""
    size = input.size(2 + d)
    if scale is None or (sizes[d] == size and scale == 1.0):
        return None
    if mode == "nearest":
        # Only its kernel for small or channels-last images has this shortcut.
        small = len(sizes) == 2 and sum(sizes) <= 128
        channels_last = len(sizes) > 1 and input.size(1) > 3 and input.stride(1) == 1
        return None if (small or channels_last) and sizes[d] in [size, 2 * size] else scale
    return None if sizes[d] == size and mode != "cubic" and mode != "nearest_exact" else scale


def resize(
    input: Tensor, sizes: list[int], scales: list[float | None], mode: str, align_corners: bool
) -> Tensor:
    dims = len(scales)
    if input.dim() != dims + 2 or len(sizes) != dims:
        raise RuntimeError(
            f"expected a {dims + 2}-d input and {dims} output sizes, not {input.shape} and {sizes}"
        )
    if min(input.shape[1:] + sizes) < 1:
        raise RuntimeError(f"cannot resize {input.shape} to {sizes}: sizes must be positive")
    is_bytes = input.dtype == torch.uint8
    if not is_bytes and not input.is_floating_point():
        raise RuntimeError("the input must be floating-point or uint8")
    scales = [heeded_scale(input, sizes, d, mode, scales[d]) for d in range(dims)]
    resized = [
        d for d in range(dims - 1, -1, -1) if sizes[d] != input.size(2 + d) or scales[d] is not None
    ]
    if len(resized) == 0:
        return input.clone()
    # With enough channels to fill a vector, every pass is vectorised if they are innermost.
    channel_dim = dims + 1 if input.size(1) >= 8 else 1
    result = input.movedim(1, channel_dim).contiguous()
    if input.dtype != torch.float64:
        result = result.to(torch.float32)
    for d in resized:
        dim = 2 + d if channel_dim == 1 else 1 + d
        result = resize_dimension(result, dim, sizes[d], mode, align_corners, scales[d])
        if is_bytes:
            result = torch.clamp((result + 0.5).floor(), 0, 255)
    return in_image_format(result.to(input.dtype).movedim(channel_dim, 1), input)


def resize_by_size_or_factor(
    input: Tensor,
    dims: int,
    output_size: list[int] | None,
    scale_factors: list[float] | None,
    mode: str,
    align_corners: bool,
) -> Tensor:
    scales: list[float | None] = []
    if output_size is not None and scale_factors is None:
        for _ in range(dims):
            scales.append(None)
        return resize(input, output_size, scales, mode, align_corners)
    if scale_factors is None or output_size is not None:
        raise RuntimeError("exactly one of output_size and scale_factors must be given")
    if len(scale_factors) != dims or input.dim() != dims + 2:
        raise RuntimeError(
            f"expected a {dims + 2}-d input and {dims} factors, "
            f"not {input.shape} and {scale_factors}"
        )
    for factor in scale_factors:
        scales.append(factor)
    sizes = [int(input.size(2 + d) * scale_factors[d]) for d in range(dims)]
    return resize(input, sizes, scales, mode, align_corners)
