"""Sorting, selection by rank, and searching. Ties go to the earlier element; NaN is greatest."""

import math

import torch
from torch import Tensor

from .common import size_at
from .registry import Number, aten, register_decomposition


def first_in_order(input: Tensor, dim: int, count: int, descending: bool) -> Tensor:
    """The positions of the first `count` elements along `dim`, once sorted."""
    positions = torch.ops.wick.order(torch.atleast_1d(input), dim, count, descending)
    return positions.view([]) if input.dim() == 0 and count == 1 else positions


@register_decomposition(aten.argsort.default)
def argsort(input: Tensor, dim: int, descending: bool) -> Tensor:
    return first_in_order(input, dim, size_at(input, dim), descending)


@register_decomposition(aten.argsort.stable)
def argsort_stable(input: Tensor, stable: bool, dim: int, descending: bool) -> Tensor:
    return aten.argsort.default(input, dim, descending)


@register_decomposition(aten.sort.default)
def sort(input: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    positions = aten.argsort.default(input, dim, descending)
    values = input.gather(dim, positions)
    if input.is_contiguous():
        return values, positions
    # PyTorch lays both out as the input is.
    indices = torch.empty_like(input, dtype=torch.int64).copy_(positions)
    return torch.empty_like(input).copy_(values), indices


@register_decomposition(aten.sort.stable)
def sort_stable(
    input: Tensor, stable: bool | None, dim: int, descending: bool
) -> tuple[Tensor, Tensor]:
    return aten.sort.default(input, dim, descending)


@register_decomposition(aten.msort.default)
def msort(input: Tensor) -> Tensor:
    return aten.sort.default(input, 0)[0]


@register_decomposition(aten.topk.default, dtypes="integer|floating")
def topk(input: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    positions = first_in_order(input, dim, max(k, 1) if input.dim() == 0 else k, largest)
    return input.gather(dim, positions), positions


def picked(input: Tensor, dim: int, positions: Tensor, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The values at one position of each line along `dim`, and those positions."""
    values = input.gather(dim, positions)
    if keepdim and input.dim() > 0:
        return values, positions.contiguous()
    return values.squeeze(dim), positions.squeeze(dim).contiguous()


def nonempty_size(input: Tensor, dim: int) -> int:
    size = size_at(input, dim)
    if size == 0:
        raise IndexError(f"dimension {dim} of sizes {input.shape} has no element to choose")
    return size


@register_decomposition(aten.kthvalue.default, dtypes="integer|floating")
def kthvalue(input: Tensor, k: int, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    if k < 1 or k > size_at(input, dim):
        raise IndexError(f"k {k} is out of range for size {size_at(input, dim)}")
    positions = torch.atleast_1d(first_in_order(input, dim, k, False))
    return picked(input, dim, positions.narrow(dim, k - 1, 1), keepdim)


def median_along(input: Tensor, dim: int, keepdim: bool, skip_nan: bool) -> tuple[Tensor, Tensor]:
    size = nonempty_size(input, dim)
    numbers = size - input.isnan().sum([dim], True)
    if skip_nan:
        place = (numbers - 1).clamp(min=0) // 2
    else:
        # The first NaN comes just after the numbers.
        place = torch.where(numbers < size, numbers, (size - 1) // 2)
    return picked(input, dim, aten.argsort.default(input, dim).gather(dim, place), keepdim)


@register_decomposition(aten.median.dim, dtypes="integer|floating")
def median_dim(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return median_along(input, dim, keepdim, False)


@register_decomposition(aten.nanmedian.dim, dtypes="integer|floating")
def nanmedian_dim(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return median_along(input, dim, keepdim, True)


def median_of_all(input: Tensor, skip_nan: bool) -> Tensor:
    if input.numel() == 0:
        return torch.full([], math.nan).to(input.dtype)
    return median_along(input.flatten(), 0, False, skip_nan)[0]


@register_decomposition(aten.median.default, dtypes="integer|floating")
def median(input: Tensor) -> Tensor:
    return median_of_all(input, False)


@register_decomposition(aten.nanmedian.default, dtypes="integer|floating")
def nanmedian(input: Tensor) -> Tensor:
    return median_of_all(input, True)


def run_starts(lines: Tensor, dim: int) -> Tensor:
    """Whether each element differs from the one before it along `dim`, or is the first."""
    starts = torch.ones(lines.size(), dtype=torch.bool)
    following = aten.slice.Tensor(lines, dim, 1)
    aten.slice.Tensor(starts, dim, 1).copy_(following != aten.slice.Tensor(lines, dim, 0, -1))
    return starts


@register_decomposition(aten.mode.default)
def mode(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    places = torch.arange(nonempty_size(input, dim))
    values, positions = aten.sort.default(torch.atleast_1d(input).movedim(dim, -1), -1)
    runs = torch.where(run_starts(values, -1), places, 0).cummax(-1)[0]
    # How far each element is into its run peaks first at the end of the first longest run.
    longest = runs.gather(-1, (places - runs).argmax(-1, True))
    keys = runs.scatter(-1, positions, runs)
    order = torch.ops.wick.tie_order(keys)
    last = torch.where(keys.gather(-1, order) == longest, places, 0).amax([-1], True)
    return picked(input, dim, order.gather(-1, last).movedim(-1, dim), keepdim)


def places_among(sorted: Tensor, values: Tensor, out_int32: bool, right: bool) -> Tensor:
    places = torch.ops.wick.search_sorted(sorted, values, right)
    return places.to(torch.int32) if out_int32 else places


@register_decomposition(aten.searchsorted.Tensor)
def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor,
    out_int32: bool,
    right: bool,
    side: str | None,
    sorter: Tensor | None,
) -> Tensor:
    if side is not None and side != "right" and (side != "left" or right):
        raise RuntimeError(f"side must be left or right, and agree with right, but is {side}")
    rows = sorted_sequence
    if sorter is not None:
        if not aten.is_same_size(sorter, rows):
            raise RuntimeError(f"a sorter of sizes {sorter.shape} does not fit sizes {rows.shape}")
        rows = rows.gather(-1, sorter)
    return places_among(rows, input, out_int32, right if side is None else side == "right")


def as_operand_of(other: Tensor, number: Number) -> Tensor:
    """A 0-d tensor of the dtype in which `other` and the number would be compared."""
    return torch.full([], number, dtype=torch.result_type(other, number))


@register_decomposition(aten.searchsorted.Scalar)
def searchsorted_scalar(
    sorted_sequence: Tensor,
    input: Number,
    out_int32: bool,
    right: bool,
    side: str | None,
    sorter: Tensor | None,
) -> Tensor:
    value = as_operand_of(sorted_sequence, input)
    return aten.searchsorted.Tensor(
        sorted_sequence, value, out_int32=out_int32, right=right, side=side, sorter=sorter
    )


@register_decomposition(aten.bucketize.Tensor)
def bucketize(input: Tensor, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    if boundaries.dim() != 1:
        raise RuntimeError(f"the boundaries must be a vector, but have sizes {boundaries.shape}")
    return places_among(boundaries, input, out_int32, right)


@register_decomposition(aten.bucketize.Scalar)
def bucketize_scalar(input: Number, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    value = as_operand_of(boundaries, input)
    return aten.bucketize.Tensor(value, boundaries, out_int32=out_int32, right=right)


@register_decomposition(aten.isin.Tensor_Tensor, dtypes="integer|floating")
def isin(elements: Tensor, test_elements: Tensor, assume_unique: bool, invert: bool) -> Tensor:
    if test_elements.numel() == 0:
        return torch.full(elements.size(), invert, dtype=torch.bool)
    dtype = torch.result_type(elements, test_elements)
    sought = elements.to(dtype)
    known = aten.sort.default(test_elements.to(dtype).flatten())[0]
    # NaN would lead the search astray. It is at the end, where infinity keeps the order.
    keys = known.masked_fill(known.isnan(), math.inf) if known.is_floating_point() else known
    nearest = known.take(places_among(keys, sought, False, False).clamp(max=known.numel() - 1))
    return nearest != sought if invert else nearest == sought


@register_decomposition(aten.isin.Tensor_Scalar, dtypes="integer|floating")
def isin_number(
    elements: Tensor, test_element: Number, assume_unique: bool, invert: bool
) -> Tensor:
    return elements != test_element if invert else elements == test_element


@register_decomposition(aten.isin.Scalar_Tensor, dtypes="integer|floating")
def number_isin(
    element: Number, test_elements: Tensor, assume_unique: bool, invert: bool
) -> Tensor:
    found = (test_elements == element).any()
    return ~found if invert else found


@register_decomposition(aten.argwhere.default)
def argwhere(input: Tensor) -> Tensor:
    return input.nonzero()


@register_decomposition(aten.nonzero_numpy.default)
def nonzero_coordinates(input: Tensor) -> list[Tensor]:
    return torch.atleast_1d(input).nonzero().unbind(1)


@register_decomposition(aten.where.default)
def where_true(condition: Tensor) -> list[Tensor]:
    return aten.nonzero_numpy(condition)
