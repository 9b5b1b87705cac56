"""Arithmetic on dimensions, sizes and dtypes, shared by the decompositions."""

import torch
from torch import Tensor

from .registry import aten


def wrap_dim(dim: int, rank: int) -> int:
    """Brings `dim` from [-rank, rank) into [0, rank). A rank of 0 counts as 1."""
    count = max(rank, 1)
    if dim < -count or dim >= count:
        raise IndexError(f"dimension {dim} is out of range for a tensor of {rank} dimensions")
    return dim + count if dim < 0 else dim


def wrap_dims(dims: list[int], rank: int) -> list[int]:
    """Wraps each dimension, and refuses one that is named twice."""
    wrapped: list[int] = []
    for dim in dims:
        position = wrap_dim(dim, rank)
        if position in wrapped:
            raise RuntimeError(f"dimension {position} appears more than once in {dims}")
        wrapped.append(position)
    return wrapped


def product(sizes: list[int]) -> int:
    result = 1
    for size in sizes:
        result *= size
    return result


def expand_ints(values: list[int], count: int) -> list[int]:
    """A setting for each of `count` dimensions, given as one for all or one for each."""
    if len(values) == 1:
        return values * count
    if len(values) != count:
        raise RuntimeError(f"expected 1 or {count} values, but got {values}")
    return values


def broadcast_sizes(a: list[int], b: list[int]) -> list[int]:
    rank = max(len(a), len(b))
    left = [1] * (rank - len(a)) + a
    right = [1] * (rank - len(b)) + b
    sizes: list[int] = []
    for d in range(rank):
        x, y = left[d], right[d]
        if x != y and x != 1 and y != 1:
            raise RuntimeError(f"sizes {a} and {b} do not broadcast")
        sizes.append(y if x == 1 else x)
    return sizes


def with_size(sizes: list[int], dim: int, size: int) -> list[int]:
    """`sizes` with another size at `dim`, which is already wrapped."""
    return sizes[:dim] + [size] + sizes[dim + 1 :]


def size_at(input: Tensor, dim: int) -> int:
    """The size of a dimension, where a 0-d tensor counts as having one of size 1."""
    position = wrap_dim(dim, input.dim())
    return input.size(position) if input.dim() > 0 else 1


def suggested_format(input: Tensor) -> int:
    """The memory format that PyTorch gives a result which follows the layout of `input`."""
    if aten.is_strides_like_format(input, torch.channels_last):
        return torch.channels_last
    if aten.is_strides_like_format(input, torch.channels_last_3d):
        return torch.channels_last_3d
    return torch.contiguous_format


def fresh_copy(input: Tensor) -> Tensor:
    """A row-major copy that shares nothing with `input`."""
    return input.clone(memory_format=torch.contiguous_format)


def check_rank_at_least(input: Tensor, rank: int) -> None:
    if input.dim() < rank:
        raise RuntimeError(f"expected at least {rank} dimensions, but got sizes {input.shape}")


def widened(input: Tensor) -> Tensor:
    """The tensor in the dtype that its arithmetic is done in."""
    if input.dtype == torch.float16 or input.dtype == torch.bfloat16:
        return input.to(torch.float32)
    return input
