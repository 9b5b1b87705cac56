"""Distinct values, and how often values occur."""

import torch
from torch import Tensor

from .common import product
from .registry import Number, aten, register_decomposition
from .sorting import run_starts


def runs(slices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the runs of equal slices along dimension 0: where each starts, which run each slice is in,
    and the length of each."""
    count = slices.size(0)
    starts = run_starts(slices.reshape([count, product(slices.size()[1:])]), 0).any(1)
    firsts = starts.nonzero().squeeze(1)
    bounds = aten.constant_pad_nd(firsts, [0, 1], count)
    return firsts, starts.cumsum(0) - 1, bounds[1:] - firsts


def distinct(input: Tensor, dim: int, sort: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct slices along `dim`, which of them each slice is, and how often each occurs.
    Unless they are sorted first, only neighbours are compared."""
    count = input.size(dim)
    if count > 0 and input.numel() == 0:
        raise RuntimeError(f"the slices of sizes {input.shape} along dimension {dim} are empty")
    slices = input.movedim(dim, 0)
    order = torch.arange(count)
    if sort and count > 0:
        # Stable sorts, from the last element of a slice to its first, leave them in lexical order.
        for column in reversed(slices.reshape([count, -1]).unbind(1)):
            order = order.index_select(0, aten.argsort.default(column.index_select(0, order)))
    firsts, members, counts = runs(slices.index_select(0, order))
    inverse = torch.zeros_like(members).scatter_(0, order, members)
    return input.index_select(dim, order.index_select(0, firsts)), inverse, counts


def if_asked(result: Tensor, asked: bool) -> Tensor:
    return result if asked else result.new_empty([0])


def distinct_values(
    input: Tensor, sort: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    values, inverse, counts = distinct(input.flatten(), 0, sort)
    places = if_asked(inverse.view(input.size()), return_inverse)
    return values, places, if_asked(counts, return_counts)


@register_decomposition(aten._unique2.default)
def unique(
    input: Tensor, sorted: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    return distinct_values(input, True, return_inverse, return_counts)


@register_decomposition(aten._unique.default)
def unique_without_counts(
    input: Tensor, sorted: bool, return_inverse: bool
) -> tuple[Tensor, Tensor]:
    values, inverse, _ = distinct_values(input, True, return_inverse, False)
    return values, inverse


@register_decomposition(aten.unique_dim.default)
def unique_dim(
    input: Tensor, dim: int, sorted: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    return distinct(input, dim, True)


@register_decomposition(aten.unique_dim_consecutive.default)
def unique_dim_consecutive(
    input: Tensor, dim: int, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, Tensor, Tensor]:
    return distinct(input, dim, False)


@register_decomposition(aten.unique_consecutive.default)
def unique_consecutive(
    input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    if dim is None or (dim == 0 and input.dim() == 1):
        return distinct_values(input, False, return_inverse, return_counts)
    return distinct(input, dim, False)


@register_decomposition(aten.bincount.default)
def bincount(input: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    if input.dim() != 1 or minlength < 0:
        raise RuntimeError(f"cannot count sizes {input.shape} into at least {minlength} bins")
    if input.numel() == 0:
        return torch.zeros([minlength], dtype=torch.int64)
    if input.is_floating_point() or input.is_complex() or input.dtype == torch.bool:
        raise RuntimeError("the input must hold integers")
    bins = input.to(torch.int64)
    addends = torch.ones_like(bins)
    if weights is not None:
        addends = weights if weights.dtype == torch.float32 else weights.to(torch.float64)
    return addends.new_zeros([max(int(bins.max()) + 1, minlength)]).index_add_(0, bins, addends)


def outer_edges(values: Tensor, limits: list[float], margin: float) -> tuple[Tensor, Tensor]:
    """The ends of a histogram: `limits` if there are any, or else the values' own. Ends that
    coincide are moved apart by `margin` each."""
    if len(limits) == 0 and values.numel() > 0:
        low, high = values.min().to(torch.float64), values.max().to(torch.float64)
    else:
        ends = limits if len(limits) > 0 else [0.0, 1.0]
        low = torch.full([], ends[0], dtype=torch.float64)
        high = torch.full([], ends[1], dtype=torch.float64)
    ordered = low.isfinite() & high.isfinite() & (low <= high)
    aten._assert_async.msg(ordered, "the range of a histogram must be finite and ascending")
    spread = (low == high) * margin
    return low - spread, high + spread


def tally(cells: Tensor, inside: Tensor, addends: Tensor, count: int) -> Tensor:
    """Sums the addends by cell. Those that lie outside go to an extra cell, which is dropped."""
    totals = addends.new_zeros([count + 1])
    return totals.index_add_(0, torch.where(inside, cells, count), addends)[:count]


@register_decomposition(aten.histc.default, dtypes="floating", promotion="widen")
def histc(input: Tensor, bins: int, min: Number, max: Number) -> Tensor:
    if bins <= 0:
        raise RuntimeError(f"the number of bins must be positive, but is {bins}")
    values = input.flatten()
    limits = [float(min), float(max)]
    low, high = outer_edges(
        values, limits[:0] if min == max and values.numel() > 0 else limits, 1.0
    )
    low, high = low.to(values.dtype), high.to(values.dtype)
    cells = ((values - low) * bins / (high - low)).to(torch.int64).clamp(0, bins - 1)
    inside = (values >= low) & (values <= high)
    return tally(cells, inside, torch.ones_like(cells), bins).to(values.dtype)


def points_of(input: Tensor, dimensions: int) -> Tensor:
    if input.dim() < 2 or input.size(-1) != dimensions or not input.is_floating_point():
        raise RuntimeError(f"expected points of {dimensions} floats, but got sizes {input.shape}")
    return input.flatten(0, -2)


@register_decomposition(aten._histogramdd_bin_edges.default)
def even_edges(
    input: Tensor, bins: list[int], range: list[float] | None, weight: Tensor | None, density: bool
) -> list[Tensor]:
    limits: list[float] = []
    if range is not None:
        if len(range) != 2 * len(bins):
            raise RuntimeError(f"the range {range} is not a pair for each of the bins {bins}")
        limits = range
    edges: list[Tensor] = []
    for d, values in enumerate(points_of(input, len(bins)).unbind(1)):
        low, high = outer_edges(values, limits[2 * d : 2 * d + 2], 0.5)
        edges.append(aten.linspace.Tensor_Tensor(low, high, bins[d] + 1, dtype=input.dtype))
    return edges


@register_decomposition(aten._histogramdd_from_bin_tensors.default)
def histogram_between(
    input: Tensor, bins: list[Tensor], weight: Tensor | None, density: bool
) -> Tensor:
    points = points_of(input, len(bins))
    addends = points.new_ones([points.size(0)]) if weight is None else weight.flatten()
    cells = torch.zeros([points.size(0)], dtype=torch.int64)
    inside = torch.ones([points.size(0)], dtype=torch.bool)
    volumes = points.new_ones([])
    for d, edges in enumerate(bins):
        if edges.dim() != 1 or edges.numel() < 2 or edges.dtype != input.dtype:
            raise RuntimeError("expected a vector of two edges or more, with the input's dtype")
        count, values = edges.numel() - 1, points.select(1, d)
        # The last bin includes its right edge.
        cells = cells * count + (torch.bucketize(values, edges, right=True) - 1).clamp(0, count - 1)
        inside = inside & (values >= edges[0]) & (values <= edges[-1])
        volumes = volumes.unsqueeze(-1) * (edges[1:] - edges[:-1])
    totals = tally(cells, inside, addends, volumes.numel()).view(volumes.size())
    return totals / totals.sum() / volumes if density else totals


@register_decomposition(aten._histogramdd_from_bin_cts.default)
def histogram_of_even_bins(
    input: Tensor, bins: list[int], range: list[float] | None, weight: Tensor | None, density: bool
) -> Tensor:
    return aten.histogramdd.default(input, bins, range, weight, density)[0]


@register_decomposition(aten.histogramdd.TensorList_bins)
def histogramdd_with_edges(
    input: Tensor,
    bins: list[Tensor],
    range: list[float] | None,
    weight: Tensor | None,
    density: bool,
) -> tuple[Tensor, list[Tensor]]:
    return aten._histogramdd_from_bin_tensors(input, bins, weight=weight, density=density), bins


@register_decomposition(aten.histogramdd.default)
def histogramdd(
    input: Tensor, bins: list[int], range: list[float] | None, weight: Tensor | None, density: bool
) -> tuple[Tensor, list[Tensor]]:
    edges = aten._histogramdd_bin_edges(input, bins, range=range)
    return aten.histogramdd.TensorList_bins(input, edges, None, weight, density)


@register_decomposition(aten.histogramdd.int_bins)
def histogramdd_of_one_count(
    input: Tensor, bins: int, range: list[float] | None, weight: Tensor | None, density: bool
) -> tuple[Tensor, list[Tensor]]:
    return aten.histogramdd.default(input, [bins] * input.size(-1), range, weight, density)


@register_decomposition(aten.histogram.bin_ct)
def histogram(
    input: Tensor, bins: int, range: list[float] | None, weight: Tensor | None, density: bool
) -> tuple[Tensor, Tensor]:
    points = input.reshape([input.numel(), 1])
    totals, edges = aten.histogramdd.default(points, [bins], range, weight, density)
    return totals, edges[0]


@register_decomposition(aten.histogram.bins_tensor)
def histogram_with_edges(
    input: Tensor, bins: Tensor, weight: Tensor | None, density: bool
) -> tuple[Tensor, Tensor]:
    points = input.reshape([input.numel(), 1])
    totals = aten._histogramdd_from_bin_tensors(points, [bins], weight=weight, density=density)
    return totals, bins.clone()
