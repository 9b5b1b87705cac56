"""Finite differences, and integration by the trapezoid rule."""

import torch
from torch import Tensor

from .common import wrap_dim, wrap_dims
from .reductions import listed_dim
from .registry import Number, aten, register_decomposition


def neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Each element along `dim` but the last, and the one that follows it."""
    return aten.slice(input, dim, 0, -1), aten.slice(input, dim, 1, None)


def forward_differences(input: Tensor, dim: int) -> Tensor:
    before, after = neighbours(input, dim)
    return torch.logical_xor(after, before) if input.dtype == torch.bool else after - before


def laid_along(values: Tensor, dim: int, rank: int) -> Tensor:
    """A vector, sized to broadcast along one dimension of a tensor."""
    return values.reshape([values.numel() if d == dim else 1 for d in range(rank)])


@register_decomposition(aten.diff.default)
def diff(input: Tensor, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if input.dim() == 0:
        raise RuntimeError("expected a tensor with at least one dimension")
    if n < 0:
        raise RuntimeError(f"the order must be non-negative, but got {n}")
    along = wrap_dim(dim, input.dim())
    if n == 0:
        return input.clone()
    pieces = [input]
    if prepend is not None:
        pieces.insert(0, prepend)
    if append is not None:
        pieces.append(append)
    result = torch.cat(pieces, along) if len(pieces) > 1 else input
    for _ in range(min(n, max(result.size(along), 1))):
        result = forward_differences(result, along)
    return result


def mean_heights(y: Tensor, dim: int) -> Tensor:
    if y.dtype == torch.bool:
        raise RuntimeError("bool tensors cannot be integrated")
    before, after = neighbours(y, dim)
    return (before + after) / 2


def uneven_areas(y: Tensor, x: Tensor, dim: int) -> Tensor:
    along = wrap_dim(dim, y.dim())
    if x.dtype == torch.bool:
        raise RuntimeError("sample points cannot be bools")
    if x.dim() == 1:
        if x.size(0) != y.size(along):
            raise RuntimeError(f"got {x.size(0)} sample points for {y.size(along)} values")
        return mean_heights(y, along) * laid_along(forward_differences(x, 0), along, y.dim())
    points = x.reshape([1] * max(y.dim() - x.dim(), 0) + x.shape)
    return mean_heights(y, along) * forward_differences(points, along)


@register_decomposition(aten.trapezoid.dx)
def trapezoid_even(y: Tensor, dx: Number, dim: int) -> Tensor:
    return torch.sum(mean_heights(y, dim) * dx, [dim])


@register_decomposition(aten.trapz.dx)
def trapz_even(y: Tensor, dx: float, dim: int) -> Tensor:
    return aten.trapezoid.dx(y, dx=dx, dim=dim)


@register_decomposition(aten.trapezoid.x)
@register_decomposition(aten.trapz.x)
def trapezoid_uneven(y: Tensor, x: Tensor, dim: int) -> Tensor:
    return torch.sum(uneven_areas(y, x, dim), [wrap_dim(dim, y.dim())])


@register_decomposition(aten.cumulative_trapezoid.dx)
def cumulative_trapezoid_even(y: Tensor, dx: Number, dim: int) -> Tensor:
    return torch.cumsum(mean_heights(y, dim) * dx, dim)


@register_decomposition(aten.cumulative_trapezoid.x)
def cumulative_trapezoid_uneven(y: Tensor, x: Tensor, dim: int) -> Tensor:
    return torch.cumsum(uneven_areas(y, x, dim), wrap_dim(dim, y.dim()))


def derivative_along(input: Tensor, steps: Tensor, dim: int, edge_order: int) -> Tensor:
    """The slope of the parabola through each point and its neighbours, by divided differences."""
    count = input.size(dim)
    widths = laid_along(steps, dim, input.dim())
    slopes = forward_differences(input, dim) / widths
    left_slopes, right_slopes = neighbours(slopes, dim)
    left_widths, right_widths = neighbours(widths, dim)
    bends = (right_slopes - left_slopes) / (left_widths + right_widths)
    first = slopes.narrow(dim, 0, 1)
    last = slopes.narrow(dim, count - 2, 1)
    if edge_order == 2:
        first = first - bends.narrow(dim, 0, 1) * widths.narrow(dim, 0, 1)
        last = last + bends.narrow(dim, count - 3, 1) * widths.narrow(dim, count - 2, 1)
    inner = (left_slopes * right_widths + right_slopes * left_widths) / (left_widths + right_widths)
    return torch.cat([first, inner, last], dim)


def gradient_dims(input: Tensor, dim: list[int], spacings: int, edge_order: int) -> list[int]:
    if input.dtype == torch.uint8:
        raise RuntimeError("uint8 tensors are not supported")
    if edge_order != 1 and edge_order != 2:
        raise RuntimeError(f"edge_order must be 1 or 2, but got {edge_order}")
    if spacings != len(dim):
        raise RuntimeError(f"got {spacings} spacings for {len(dim)} dimensions")
    dims = wrap_dims(dim, input.dim())
    for d in dims:
        if input.size(d) <= edge_order:
            raise RuntimeError(f"dimension {d} needs at least edge_order + 1 elements")
    return dims


def one_or_every_dim(input: Tensor, dim: int | None) -> list[int]:
    return [d for d in range(input.dim())] if dim is None else listed_dim(dim)


@register_decomposition(aten.gradient.tensorarray)
def gradient_at_points(
    input: Tensor, spacing: list[Tensor], dim: list[int], edge_order: int
) -> list[Tensor]:
    results: list[Tensor] = []
    for i, d in enumerate(gradient_dims(input, dim, len(spacing), edge_order)):
        points = spacing[i]
        if points.dim() != 1 or points.size(0) != input.size(d):
            raise RuntimeError(f"expected {input.size(d)} coordinates, but got size {points.shape}")
        results.append(derivative_along(input, forward_differences(points, 0), d, edge_order))
    return results


@register_decomposition(aten.gradient.scalarrayarray)
def gradient_at_steps(
    input: Tensor, spacing: list[Number], dim: list[int], edge_order: int
) -> list[Tensor]:
    dtype = torch.result_type(input, 1.0)
    results: list[Tensor] = []
    for i, d in enumerate(gradient_dims(input, dim, len(spacing), edge_order)):
        steps = torch.full([input.size(d) - 1], spacing[i], dtype=dtype)
        results.append(derivative_along(input, steps, d, edge_order))
    return results


@register_decomposition(aten.gradient.tensorarrayint)
def gradient_at_points_along(
    input: Tensor, spacing: list[Tensor], dim: int | None, edge_order: int
) -> list[Tensor]:
    return gradient_at_points(input, spacing, one_or_every_dim(input, dim), edge_order)


@register_decomposition(aten.gradient.scalarrayint)
def gradient_at_steps_along(
    input: Tensor, spacing: list[Number], dim: int | None, edge_order: int
) -> list[Tensor]:
    return gradient_at_steps(input, spacing, one_or_every_dim(input, dim), edge_order)


@register_decomposition(aten.gradient.scalararray)
def gradient_at_step(
    input: Tensor, spacing: Number, dim: list[int], edge_order: int
) -> list[Tensor]:
    return gradient_at_steps(input, [spacing for _ in dim], dim, edge_order)


@register_decomposition(aten.gradient.array)
def gradient_at_unit_step(input: Tensor, dim: list[int], edge_order: int) -> list[Tensor]:
    return aten.gradient.scalararray(input, spacing=1, dim=dim, edge_order=edge_order)


@register_decomposition(aten.gradient.scalarint)
def gradient_at_step_along(
    input: Tensor, spacing: Number | None, dim: int | None, edge_order: int
) -> list[Tensor]:
    if spacing is None:
        return gradient_at_unit_step(input, one_or_every_dim(input, dim), edge_order)
    return gradient_at_step(input, spacing, one_or_every_dim(input, dim), edge_order)
