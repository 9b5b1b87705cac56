"""Cutting a tensor into a list of views."""

import torch
from torch import Tensor

from .common import check_rank_at_least
from .registry import aten, register_decomposition


@register_decomposition(aten.split_with_sizes.default)
@register_decomposition(aten.split.default)
@register_decomposition(aten.unsafe_split_with_sizes.default)
def split_with_sizes(input: Tensor, split_sizes: list[int], dim: int) -> list[Tensor]:
    size = input.size(dim)
    if sum(split_sizes) != size or any_negative(split_sizes):
        raise RuntimeError(f"cannot split a dimension of size {size} into {split_sizes}")
    pieces: list[Tensor] = []
    start = 0
    for length in split_sizes:
        pieces.append(aten.slice.Tensor(input, dim, start, start + length))
        start += length
    return pieces


def any_negative(values: list[int]) -> bool:
    return len([value for value in values if value < 0]) > 0


@register_decomposition(aten.split.sizes)
def split_by_sizes(input: Tensor, split_size: list[int], dim: int) -> list[Tensor]:
    return input.split_with_sizes(split_size, dim)


@register_decomposition(aten.split.Tensor)
@register_decomposition(aten.unsafe_split.Tensor)
def split(input: Tensor, split_size: int, dim: int) -> list[Tensor]:
    size = input.size(dim)
    if split_size < 0 or (split_size == 0 and size > 0):
        raise RuntimeError(f"cannot split a dimension of size {size} into pieces of {split_size}")
    if split_size >= size:
        return [aten.alias(input)]
    return [
        aten.slice.Tensor(input, dim, start, start + split_size)
        for start in range(0, size, split_size)
    ]


@register_decomposition(aten.chunk.default)
@register_decomposition(aten.unsafe_chunk.default)
def chunk(input: Tensor, chunks: int, dim: int) -> list[Tensor]:
    if chunks <= 0:
        raise RuntimeError(f"the number of chunks must be positive, but is {chunks}")
    size = input.size(dim)
    if size == 0:
        return input.split_with_sizes([0] * chunks, dim)
    return aten.split.Tensor(input, (size - 1) // chunks + 1, dim)


@register_decomposition(aten.unbind.int)
def unbind(input: Tensor, dim: int) -> list[Tensor]:
    return [input.select(dim, index) for index in range(input.size(dim))]


@register_decomposition(aten.tensor_split.sections)
def tensor_split_sections(input: Tensor, sections: int, dim: int) -> list[Tensor]:
    if sections <= 0:
        raise RuntimeError(f"the number of sections must be positive, but is {sections}")
    short, extra = input.size(dim) // sections, input.size(dim) % sections
    return input.split_with_sizes([short + 1] * extra + [short] * (sections - extra), dim)


@register_decomposition(aten.tensor_split.indices)
def tensor_split_indices(input: Tensor, indices: list[int], dim: int) -> list[Tensor]:
    bounds = [0] + indices + [input.size(dim)]
    return [aten.slice.Tensor(input, dim, bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1)]


@register_decomposition(aten.tensor_split.tensor_indices_or_sections)
def tensor_split_tensor(
    input: Tensor, tensor_indices_or_sections: Tensor, dim: int
) -> list[Tensor]:
    cuts = tensor_indices_or_sections
    if cuts.dtype != torch.int64 or cuts.dim() > 1:
        raise RuntimeError("expected the cuts as int64, with at most one dimension")
    if cuts.dim() == 0:
        return aten.tensor_split.sections(input, int(cuts), dim)
    return aten.tensor_split.indices(input, [int(cut) for cut in cuts.unbind(0)], dim)


def split_evenly(input: Tensor, sections: int, dim: int) -> list[Tensor]:
    if sections <= 0 or input.size(dim) % sections != 0:
        raise RuntimeError(f"cannot split size {input.size(dim)} into {sections} equal sections")
    return aten.tensor_split.sections(input, sections, dim)


@register_decomposition(aten.hsplit.int)
def hsplit_sections(input: Tensor, sections: int) -> list[Tensor]:
    return split_evenly(input, sections, 0 if input.dim() == 1 else 1)


@register_decomposition(aten.hsplit.array)
def hsplit_indices(input: Tensor, indices: list[int]) -> list[Tensor]:
    return aten.tensor_split.indices(input, indices, 0 if input.dim() == 1 else 1)


@register_decomposition(aten.vsplit.int)
def vsplit_sections(input: Tensor, sections: int) -> list[Tensor]:
    check_rank_at_least(input, 2)
    return split_evenly(input, sections, 0)


@register_decomposition(aten.vsplit.array)
def vsplit_indices(input: Tensor, indices: list[int]) -> list[Tensor]:
    check_rank_at_least(input, 2)
    return aten.tensor_split.indices(input, indices, 0)


@register_decomposition(aten.dsplit.int)
def dsplit_sections(input: Tensor, sections: int) -> list[Tensor]:
    return split_evenly(input, sections, 2)


@register_decomposition(aten.dsplit.array)
def dsplit_indices(input: Tensor, indices: list[int]) -> list[Tensor]:
    return aten.tensor_split.indices(input, indices, 2)
