"""Sampling an image at the places that a grid names, and making such grids.

A grid's last dimension lists coordinates from -1 to 1, innermost first: x, y, z. The
interpolation_mode is 0 for linear, 1 for nearest and 2 for cubic; the padding_mode is 0 for zeros,
1 for the border and 2 for reflection.
"""

import torch
from torch import Tensor

from .registry import aten, register_decomposition
from .resampling import cubic_filter


def pad_coordinate(place: Tensor, size: int, padding_mode: int, align_corners: bool) -> Tensor:
    """Brings a place into the image, unless the padding is zeros."""
    if padding_mode == 0:
        return place
    if padding_mode == 2 and size > 1:
        edge = 0.0 if align_corners else -0.5
        span = size - 1 if align_corners else size
        phase = torch.fmod((place - edge).abs(), 2 * span)
        place = torch.minimum(phase, 2 * span - phase) + edge
    return torch.clamp(torch.where(place.isnan(), 0.0, place), 0, size - 1)


def grid_taps(
    coordinate: Tensor, size: int, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> tuple[list[Tensor], list[Tensor]]:
    """The whole positions along one dimension that each sample reads, and their weights."""
    if align_corners:
        place = (coordinate + 1) * ((size - 1) / 2)
    else:
        place = (coordinate + 1) * (size / 2) - 0.5
    if interpolation_mode == 2:
        left = place.floor()
        return (
            [pad_coordinate(left + tap, size, padding_mode, align_corners) for tap in range(-1, 3)],
            [cubic_filter((place - left - tap).abs(), -0.75) for tap in range(-1, 3)],
        )
    place = pad_coordinate(place, size, padding_mode, align_corners)
    if interpolation_mode == 1:
        return [place.round()], [torch.ones_like(place)]
    left = place.floor()
    return [left, left + 1], [1 - (place - left), place - left]


def check_grid(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int) -> None:
    dims = input.dim() - 2
    if grid.dim() != input.dim() or grid.size(0) != input.size(0) or grid.size(-1) != dims:
        raise RuntimeError(f"a grid of {grid.shape} does not suit an input of {input.shape}")
    if grid.dtype != input.dtype:
        raise RuntimeError("the input and the grid must have the same dtype")
    if min(input.shape[2:]) == 0:
        raise RuntimeError(f"the input's spatial sizes must be positive, not {input.shape[2:]}")
    if not 0 <= interpolation_mode <= (2 if dims == 2 else 1):
        raise RuntimeError(f"no interpolation_mode {interpolation_mode} in {dims} dimensions")
    if not 0 <= padding_mode <= 2:
        raise RuntimeError(f"no padding_mode {padding_mode}")


@register_decomposition(aten.grid_sampler.default, dtypes="floating", promotion="widen")
def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    if input.dim() != 4 and input.dim() != 5:
        raise RuntimeError(f"expected a 4-d or 5-d input, but its sizes are {input.shape}")
    check_grid(input, grid, interpolation_mode, padding_mode)
    dims = input.dim() - 2
    points = grid.flatten(1, dims)
    # Each corner has a row of `pixels`, a weight, and whether it lies in the image.
    rows = [torch.arange(input.size(0)).unsqueeze(1)]
    weights = [points.new_ones([1, 1])]
    inside = [torch.ones([1, 1], dtype=torch.bool)]
    for d in range(dims):
        size = input.size(2 + d)
        places, shares = grid_taps(
            points.select(2, dims - 1 - d), size, interpolation_mode, padding_mode, align_corners
        )
        fits = [(place >= 0) & (place <= size - 1) for place in places]
        taps = len(places)
        steps = [torch.where(fits[i], places[i], 0.0).to(torch.int64) for i in range(taps)]
        corners = len(rows) * taps
        rows = [rows[i // taps] * size + steps[i % taps] for i in range(corners)]
        weights = [weights[i // taps] * shares[i % taps] for i in range(corners)]
        inside = [inside[i // taps] & fits[i % taps] for i in range(corners)]

    pixels = input.movedim(1, -1).flatten(0, dims).contiguous()
    total = pixels.new_zeros([1, 1])
    for i in range(len(rows)):
        corner = pixels.index_select(0, rows[i].flatten())
        corner = torch.where(inside[i].flatten().unsqueeze(1), corner, 0.0)
        total = total + corner * weights[i].flatten().unsqueeze(1)
    return total.reshape(grid.shape[:-1] + [input.size(1)]).movedim(-1, 1).contiguous()


@register_decomposition(aten.grid_sampler_2d.default)
@register_decomposition(aten._grid_sampler_2d_cpu_fallback.default)
def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    if input.dim() != 4:
        raise RuntimeError(f"expected a 4-d input, but its sizes are {input.shape}")
    return aten.grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


@register_decomposition(aten.grid_sampler_3d.default)
def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    if input.dim() != 5:
        raise RuntimeError(f"expected a 5-d input, but its sizes are {input.shape}")
    return aten.grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


@register_decomposition(aten.affine_grid_generator.default, dtypes="floating", promotion="widen")
def affine_grid_generator(theta: Tensor, size: list[int], align_corners: bool) -> Tensor:
    dims = len(size) - 2
    if (dims != 2 and dims != 3) or theta.shape != [size[0], dims, dims + 1]:
        raise RuntimeError(f"a theta of {theta.shape} does not suit the size {size}")
    columns = theta.reshape([size[0]] + [1] * dims + [dims, dims + 1])
    grid = columns.select(-1, dims)
    for d in range(dims):
        count = size[2 + d]
        span = max(count - 1, 1) if align_corners else count
        coordinate = (2 * torch.arange(count, dtype=theta.dtype) - (count - 1)) / span
        coordinate = coordinate.reshape([count] + [1] * (dims - d))
        grid = grid + coordinate * columns.select(-1, dims - 1 - d)
    return grid.contiguous()
