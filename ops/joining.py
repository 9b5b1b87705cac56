"""Joining, repeating and reordering.

Most results here are an empty tensor that copies fill slice by slice. The planner turns such a copy
into the store of whichever kernel made its source.
"""

import torch
from torch import Tensor

from .common import (
    check_rank_at_least,
    fresh_copy,
    size_at,
    suggested_format,
    with_size,
    wrap_dim,
    wrap_dims,
)
from .registry import aten, register_decomposition


def joined_dtype(tensors: list[Tensor]) -> int:
    if len(tensors) == 0:
        raise RuntimeError("expected at least one tensor")
    dtype = tensors[0].dtype
    for tensor in tensors:
        if tensor.dtype != dtype:
            dtype = torch.promote_types(dtype, tensor.dtype)
    return dtype


def joined_format(tensors: list[Tensor]) -> int:
    memory_format = suggested_format(tensors[0])
    for tensor in tensors:
        if memory_format != torch.contiguous_format and suggested_format(tensor) != memory_format:
            memory_format = torch.contiguous_format
    return memory_format


def join(pieces: list[Tensor], dim: int, dtype: int, memory_format: int) -> Tensor:
    sizes = with_size(pieces[0].size(), dim, sum([piece.size(dim) for piece in pieces]))
    result = torch.ops.wick.empty_among(pieces, sizes, dtype, memory_format)
    start = 0
    for piece in pieces:
        place = aten.slice.Tensor(result, dim, start, start + piece.size(dim))
        if not aten.is_same_size(place, piece):
            raise RuntimeError(
                f"cannot join sizes {pieces[0].shape} and {piece.shape} along dimension {dim}"
            )
        place.copy_(piece)
        start += piece.size(dim)
    return result


@register_decomposition(aten.cat.default)
@register_decomposition(aten.concat.default)
@register_decomposition(aten.concatenate.default)
def cat(tensors: list[Tensor], dim: int) -> Tensor:
    dtype = joined_dtype(tensors)
    # A tensor of sizes [0] joins with anything, and counts only towards the dtype.
    pieces = [tensor for tensor in tensors if tensor.dim() != 1 or tensor.numel() > 0]
    if len(pieces) == 0:
        return torch.empty([0], dtype=dtype)
    return join(pieces, wrap_dim(dim, pieces[0].dim()), dtype, joined_format(tensors))


@register_decomposition(aten.stack.default)
@register_decomposition(aten._stack.default)
def stack(tensors: list[Tensor], dim: int) -> Tensor:
    for tensor in tensors:
        if not aten.is_same_size(tensor, tensors[0]):
            raise RuntimeError(f"cannot stack sizes {tensors[0].shape} and {tensor.shape}")
    if len(tensors) > 0 and joined_format(tensors) != torch.contiguous_format:
        # PyTorch joins along an old dimension and splits that, which keeps the layout.
        at = wrap_dim(dim, tensors[0].dim() + 1)
        if at < tensors[0].dim():
            return torch.cat(tensors, at).unflatten(at, [len(tensors), tensors[0].size(at)])
    return torch.cat([tensor.unsqueeze(dim) for tensor in tensors], dim)


@register_decomposition(aten.hstack.default)
def hstack(tensors: list[Tensor]) -> Tensor:
    pieces = aten.atleast_1d.Sequence(tensors)
    return torch.cat(pieces, 1 if len(pieces) > 0 and pieces[0].dim() > 1 else 0)


@register_decomposition(aten.vstack.default)
@register_decomposition(aten.row_stack.default)
def vstack(tensors: list[Tensor]) -> Tensor:
    return torch.cat(aten.atleast_2d.Sequence(tensors), 0)


@register_decomposition(aten.dstack.default)
def dstack(tensors: list[Tensor]) -> Tensor:
    return torch.cat(aten.atleast_3d.Sequence(tensors), 2)


@register_decomposition(aten.column_stack.default)
def column_stack(tensors: list[Tensor]) -> Tensor:
    return torch.cat([x.view([x.numel(), 1]) if x.dim() < 2 else x for x in tensors], 1)


@register_decomposition(aten._chunk_cat.default)
def chunk_cat(tensors: list[Tensor], dim: int, num_chunks: int) -> Tensor:
    if len(tensors) == 0 or num_chunks <= 0:
        raise RuntimeError(f"cannot cut {len(tensors)} tensors into {num_chunks} chunks each")
    position = wrap_dim(dim, tensors[0].dim())
    pieces: list[Tensor] = []
    for tensor in tensors:
        if tensor.numel() == 0:
            raise RuntimeError(f"cannot cut an empty tensor, of sizes {tensor.shape}")
        padding = [0, 0] * (tensor.dim() - position - 1) + [0, -tensor.size(position) % num_chunks]
        padded = aten.constant_pad_nd(tensor, padding, 0)
        pieces.append(padded.view(tensor.size()[:position] + [num_chunks, -1]))
    return torch.cat(pieces, position + 1)


@register_decomposition(aten.block_diag.default)
def block_diag(tensors: list[Tensor]) -> Tensor:
    if len(tensors) == 0:
        return torch.empty([1, 0])
    blocks = aten.atleast_2d.Sequence(tensors)
    sizes = [sum([block.size(0) for block in blocks]), sum([block.size(1) for block in blocks])]
    result = torch.ops.wick.empty_among(blocks, sizes, joined_dtype(blocks)).fill_(0)
    row, column = 0, 0
    for block in blocks:
        if block.dim() > 2:
            raise RuntimeError(f"a block has at most two dimensions, but got sizes {block.shape}")
        result.narrow(0, row, block.size(0)).narrow(1, column, block.size(1)).copy_(block)
        row += block.size(0)
        column += block.size(1)
    return result


@register_decomposition(aten.cartesian_prod.default)
def cartesian_prod(tensors: list[Tensor]) -> Tensor:
    for tensor in tensors:
        if tensor.dim() != 1:
            raise RuntimeError(f"expected vectors, but got sizes {tensor.shape}")
    if len(tensors) == 1:
        return tensors[0]
    return torch.stack(aten.meshgrid.default(tensors), -1).flatten(0, -2)


@register_decomposition(aten.combinations.default)
def combinations(input: Tensor, r: int, with_replacement: bool) -> Tensor:
    if input.dim() != 1 or r < 0:
        raise RuntimeError(f"cannot choose {r} elements from sizes {input.shape}")
    if r == 0:
        return input.new_empty([0])
    grids = aten.meshgrid.default([torch.arange(input.size(0)) for _ in range(r)])
    ascending = torch.ones(grids[0].size(), dtype=torch.bool)
    for i in range(1, r):
        ordered = grids[i - 1] <= grids[i] if with_replacement else grids[i - 1] < grids[i]
        ascending = ascending & ordered
    return input.take(ascending.nonzero())


@register_decomposition(aten.repeat.default)
def repeat(input: Tensor, repeats: list[int]) -> Tensor:
    if len(repeats) < input.dim():
        raise RuntimeError(f"the repeats {repeats} are too few for sizes {input.shape}")
    sizes = [1] * (len(repeats) - input.dim()) + input.size()
    once: list[int] = []
    repeated: list[int] = []
    for d in range(len(sizes)):
        if repeats[d] < 0:
            raise RuntimeError(f"the repeats {repeats} must not be negative")
        # Dimensions of size 1 are left out, since doubling the rank might pass its limit.
        if repeats[d] != 1:
            once.append(1)
            repeated.append(repeats[d])
        if sizes[d] != 1:
            once.append(sizes[d])
            repeated.append(sizes[d])
    copies = fresh_copy(input.view(once).expand(repeated))
    return copies.view([repeats[d] * sizes[d] for d in range(len(sizes))])


@register_decomposition(aten.tile.default)
def tile(input: Tensor, dims: list[int]) -> Tensor:
    return input.repeat([1] * max(input.dim() - len(dims), 0) + dims)


@register_decomposition(aten.repeat_interleave.self_int)
def repeat_each(input: Tensor, repeats: int, dim: int | None, output_size: int | None) -> Tensor:
    source = input.flatten() if dim is None else input
    position = 0 if dim is None else wrap_dim(dim, input.dim())
    total = source.size(position) * repeats
    if repeats < 0 or (output_size is not None and output_size != total):
        raise RuntimeError(f"cannot repeat {repeats} times, with output_size {output_size}")
    spread = source.unsqueeze(position + 1)
    copies = fresh_copy(spread.expand(with_size(spread.size(), position + 1, repeats)))
    return copies.flatten(position, position + 1)


@register_decomposition(aten.repeat_interleave.Tensor)
def repeated_indices(repeats: Tensor, output_size: int | None) -> Tensor:
    if repeats.dim() != 1 or (repeats.dtype != torch.int64 and repeats.dtype != torch.int32):
        raise RuntimeError("the repeats must be a vector of int32 or int64")
    aten._assert_async.msg((repeats >= 0).all(), "the repeats must not be negative")
    total = int(repeats.sum()) if output_size is None else output_size
    if output_size is not None:
        aten._assert_async.msg(repeats.sum() == total, "the repeats must add up to output_size")
    indices = torch.searchsorted(repeats.cumsum(0), torch.arange(total), right=True)
    return indices.to(repeats.dtype)


@register_decomposition(aten.repeat_interleave.self_Tensor)
def repeat_each_by_tensor(
    input: Tensor, repeats: Tensor, dim: int | None, output_size: int | None
) -> Tensor:
    source = input.flatten() if dim is None else input
    position = 0 if dim is None else dim
    counts = repeats.expand([source.size(position)])
    indices = aten.repeat_interleave.Tensor(counts, output_size=output_size)
    return source.index_select(position, indices)


def rolled(input: Tensor, shift: int, dim: int) -> Tensor:
    if input.numel() == 0:  # PyTorch does not even check `dim` then
        return input.clone()
    size = input.size(dim)
    cut = -shift % size
    return torch.cat([input.narrow(dim, cut, size - cut), input.narrow(dim, 0, cut)], dim)


@register_decomposition(aten.roll.default)
def roll(input: Tensor, shifts: list[int], dims: list[int]) -> Tensor:
    if len(shifts) != max(len(dims), 1):
        raise RuntimeError(f"the shifts {shifts} do not match the dimensions {dims}")
    if len(dims) == 0:
        return rolled(input.flatten(), shifts[0], 0).view(input.size())
    result = input
    for i in range(len(dims)):
        result = rolled(result, shifts[i], dims[i])
    return result


@register_decomposition(aten.flip.default)
def flip(input: Tensor, dims: list[int]) -> Tensor:
    result = input
    for dim in wrap_dims(dims, input.dim()):
        if size_at(input, dim) > 1:
            result = result.index_select(dim, torch.arange(input.size(dim) - 1, -1, -1))
    return torch.empty_like(input).copy_(result)


@register_decomposition(aten.fliplr.default)
def fliplr(input: Tensor) -> Tensor:
    check_rank_at_least(input, 2)
    return input.flip([1])


@register_decomposition(aten.flipud.default)
def flipud(input: Tensor) -> Tensor:
    check_rank_at_least(input, 1)
    return input.flip([0])


@register_decomposition(aten.rot90.default)
def rot90(input: Tensor, k: int, dims: list[int]) -> Tensor:
    if len(wrap_dims(dims, input.dim())) != 2:
        raise RuntimeError(f"a rotation needs two dimensions, but got {dims}")
    if k % 4 == 0:
        return fresh_copy(input)
    if k % 4 == 2:
        return input.flip(dims)
    return input.flip([dims[1] if k % 4 == 1 else dims[0]]).transpose(dims[0], dims[1])
