"""Operators that keep or replace a regular part of a tensor: a slice, a diagonal or a triangle."""

import torch
from torch import Tensor

from .common import check_rank_at_least, fresh_copy, wrap_dims
from .registry import Number, aten, register_decomposition


def replace_region(region: Tensor, src: Tensor) -> None:
    if not aten.is_same_size(region, src):
        raise RuntimeError(f"cannot replace sizes {region.shape} with sizes {src.shape}")
    region.copy_(src)


@register_decomposition(aten.slice_scatter.default)
def slice_scatter(
    input: Tensor, src: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    result = input.clone()
    replace_region(aten.slice.Tensor(result, dim, start, end, step), src)
    return result


@register_decomposition(aten.select_scatter.default)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    result = input.clone()
    replace_region(result.select(dim, index), src)
    return result


@register_decomposition(aten.diagonal_scatter.default)
def diagonal_scatter(input: Tensor, src: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    result = input.clone()
    replace_region(result.diagonal(offset, dim1, dim2), src)
    return result


def extent(sizes: list[int], strides: list[int], offset: int) -> int:
    """How many elements of a storage a view needs."""
    if 0 in sizes or len(sizes) != len(strides):
        return 0
    return offset + 1 + sum([(sizes[d] - 1) * strides[d] for d in range(len(sizes))])


@register_decomposition(aten.as_strided_scatter.default)
def as_strided_scatter(
    input: Tensor, src: Tensor, size: list[int], stride: list[int], storage_offset: int | None
) -> Tensor:
    # The region is given by its place in the storage, so it is the storage that is copied.
    own_offset = input.storage_offset()
    offset = own_offset if storage_offset is None else storage_offset
    length = max(extent(input.size(), input.stride(), own_offset), extent(size, stride, offset))
    storage = input.as_strided([length], [1], 0).clone()
    replace_region(storage.as_strided(size, stride, offset), src)
    return storage.as_strided(input.size(), input.stride(), own_offset)


@register_decomposition(aten.linalg_diagonal.default)
def linalg_diagonal(A: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return A.diagonal(offset, dim1, dim2)


@register_decomposition(aten.diag_embed.default)
def diag_embed(input: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    side = input.size(-1) + abs(offset)
    sizes = input.size()[:-1]
    for dim in sorted(wrap_dims([dim1, dim2], input.dim() + 1)):
        sizes.insert(dim, side)
    result = input.new_zeros(sizes)
    result.diagonal(offset, dim1, dim2).copy_(input)
    return result


@register_decomposition(aten.diag.default)
def diag(input: Tensor, diagonal: int) -> Tensor:
    if input.dim() == 1:
        return input.diag_embed(diagonal)
    if input.dim() != 2:
        raise RuntimeError(f"expected a vector or a matrix, but got sizes {input.shape}")
    return fresh_copy(input.diagonal(diagonal))


@register_decomposition(aten.diagflat.default)
def diagflat(input: Tensor, offset: int) -> Tensor:
    return input.flatten().diag_embed(offset)


@register_decomposition(aten.fill_diagonal_.default)
def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool) -> Tensor:
    check_rank_at_least(input, 2)
    if input.dim() > 2 and input.size() != [input.size(0)] * input.dim():
        raise RuntimeError(f"the sizes {input.shape} must all be equal")
    line = input
    for _ in range(input.dim() - 1):
        line = line.diagonal()
    line.fill_(fill_value)
    if wrap and input.dim() == 2:
        for row in range(input.size(1) + 1, input.size(0), input.size(1) + 1):
            input.diagonal(-row).fill_(fill_value)
    return input


def diagonal_numbers(rows: int, columns: int) -> Tensor:
    """For each element of a matrix, the offset of the diagonal that it lies on."""
    return torch.arange(columns) - torch.arange(rows).unsqueeze(1)


@register_decomposition(aten.tril.default)
def tril(input: Tensor, diagonal: int) -> Tensor:
    check_rank_at_least(input, 2)
    kept = diagonal_numbers(input.size(-2), input.size(-1)) <= diagonal
    return torch.where(kept, input, input.new_zeros([])).contiguous()


@register_decomposition(aten.triu.default)
def triu(input: Tensor, diagonal: int) -> Tensor:
    check_rank_at_least(input, 2)
    kept = diagonal_numbers(input.size(-2), input.size(-1)) >= diagonal
    return torch.where(kept, input, input.new_zeros([])).contiguous()


def lower_triangle_size(rows: int, columns: int, offset: int) -> int:
    """The number of elements on and below a diagonal: a trapezium, and whole rows below it."""
    first = min(max(-offset, 0), rows)
    first_whole = min(max(columns - offset, first), rows)
    trapezium = (first_whole - first) * (first + first_whole + 2 * offset + 1) // 2
    return trapezium + (rows - first_whole) * columns


def coordinates(mask: Tensor, count: int, dtype: int | None) -> Tensor:
    found = mask.nonzero_static(size=count).t().contiguous()
    return found if dtype is None else found.to(dtype)


@register_decomposition(aten.tril_indices.default)
def tril_indices(
    row: int,
    col: int,
    offset: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    count = lower_triangle_size(row, col, offset)
    return coordinates(diagonal_numbers(row, col) <= offset, count, dtype)


@register_decomposition(aten.triu_indices.default)
def triu_indices(
    row: int,
    col: int,
    offset: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    count = row * col - lower_triangle_size(row, col, offset - 1)
    return coordinates(diagonal_numbers(row, col) >= offset, count, dtype)
