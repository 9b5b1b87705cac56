"""Views that are made of the primitive ones, and rearrangements that need one copy of a view."""

import torch
from torch import Tensor

from .common import (
    broadcast_sizes,
    check_rank_at_least,
    fresh_copy,
    product,
    suggested_format,
    wrap_dim,
    wrap_dims,
)
from .registry import aten, register_decomposition


@register_decomposition(aten.flatten.using_ints)
def flatten(input: Tensor, start_dim: int, end_dim: int) -> Tensor:
    first = wrap_dim(start_dim, input.dim())
    last = wrap_dim(end_dim, input.dim())
    if first > last:
        raise RuntimeError(f"start_dim {start_dim} comes after end_dim {end_dim}")
    sizes = input.size()
    return input.reshape(sizes[:first] + [product(sizes[first : last + 1])] + sizes[last + 1 :])


@register_decomposition(aten.unflatten.int)
def unflatten(input: Tensor, dim: int, sizes: list[int]) -> Tensor:
    position = wrap_dim(dim, input.dim())
    whole = input.size(position)
    known = product([size for size in sizes if size != -1])
    parts = [whole // known if size == -1 and known > 0 else size for size in sizes]
    unknown = len([size for size in sizes if size < 0])
    if len(sizes) == 0 or unknown > 1 or product(parts) != whole:
        raise RuntimeError(f"cannot unflatten a dimension of size {whole} into {sizes}")
    outer = input.size()
    return input.view(outer[:position] + parts + outer[position + 1 :])


@register_decomposition(aten.ravel.default)
def ravel(input: Tensor) -> Tensor:
    return input.contiguous().view([input.numel()])


@register_decomposition(aten.view_as.default)
@register_decomposition(aten.reshape_as.default)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return input.reshape(other.size())


@register_decomposition(aten._reshape_alias.default)
def reshape_alias(input: Tensor, size: list[int], stride: list[int]) -> Tensor:
    return input.reshape(size)


@register_decomposition(aten.expand_as.default)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return input.expand(other.size())


@register_decomposition(aten.broadcast_to.default)
def broadcast_to(input: Tensor, size: list[int]) -> Tensor:
    return input.expand(size)


@register_decomposition(aten.broadcast_tensors.default)
def broadcast_tensors(tensors: list[Tensor]) -> list[Tensor]:
    sizes: list[int] = []
    for tensor in tensors:
        sizes = broadcast_sizes(sizes, tensor.size())
    return [tensor.expand(sizes) for tensor in tensors]


@register_decomposition(aten.meshgrid.default)
def meshgrid(tensors: list[Tensor]) -> list[Tensor]:
    if len(tensors) == 0:
        raise RuntimeError("expected at least one tensor")
    sizes = [tensor.numel() for tensor in tensors]
    grids: list[Tensor] = []
    for axis, tensor in enumerate(tensors):
        if tensor.dim() > 1 or tensor.dtype != tensors[0].dtype:
            raise RuntimeError("expected tensors of one dtype and at most one dimension")
        grids.append(tensor.view([sizes[axis]] + [1] * (len(sizes) - axis - 1)).expand(sizes))
    return grids


@register_decomposition(aten.meshgrid.indexing)
def meshgrid_indexing(tensors: list[Tensor], indexing: str) -> list[Tensor]:
    if indexing != "ij" and indexing != "xy":
        raise RuntimeError(f"indexing must be ij or xy, but is {indexing}")
    grids = torch.meshgrid(tensors)
    if indexing == "xy" and len(grids) > 1:
        return [grid.transpose(0, 1) for grid in grids]
    return grids


@register_decomposition(aten.atleast_1d.default)
def atleast_1d(input: Tensor) -> Tensor:
    return input.unsqueeze(0) if input.dim() == 0 else input


@register_decomposition(aten.atleast_2d.default)
def atleast_2d(input: Tensor) -> Tensor:
    return input.view([1, input.numel()]) if input.dim() < 2 else input


@register_decomposition(aten.atleast_3d.default)
def atleast_3d(input: Tensor) -> Tensor:
    return torch.atleast_2d(input).unsqueeze(2) if input.dim() < 3 else input


@register_decomposition(aten.atleast_1d.Sequence)
def each_atleast_1d(tensors: list[Tensor]) -> list[Tensor]:
    return [torch.atleast_1d(tensor) for tensor in tensors]


@register_decomposition(aten.atleast_2d.Sequence)
def each_atleast_2d(tensors: list[Tensor]) -> list[Tensor]:
    return [torch.atleast_2d(tensor) for tensor in tensors]


@register_decomposition(aten.atleast_3d.Sequence)
def each_atleast_3d(tensors: list[Tensor]) -> list[Tensor]:
    return [torch.atleast_3d(tensor) for tensor in tensors]


@register_decomposition(aten.narrow.default)
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    size = input.size(dim)
    first = start + size if start < 0 else start
    if first < 0 or length < 0 or length > size - first:
        raise IndexError(f"start {start} and length {length} are out of range for size {size}")
    return aten.slice.Tensor(input, dim, first, first + length)


@register_decomposition(aten.narrow.Tensor)
def narrow_from_tensor(input: Tensor, dim: int, start: Tensor, length: int) -> Tensor:
    if (
        start.dim() != 0
        or start.dtype == torch.bool
        or not torch.can_cast(start.dtype, torch.int64)
    ):
        raise RuntimeError("start must be a 0-d tensor of integers")
    return input.narrow(dim, int(start), length)


@register_decomposition(aten.movedim.intlist)
@register_decomposition(aten.moveaxis.intlist)
def move_dims(input: Tensor, source: list[int], destination: list[int]) -> Tensor:
    if len(source) != len(destination):
        raise RuntimeError(f"source {source} and destination {destination} differ in length")
    moved = wrap_dims(source, input.dim())
    places = wrap_dims(destination, input.dim())
    order = [d for d in range(input.dim()) if d not in moved]
    for place in range(input.dim()):
        for i in range(len(places)):
            if places[i] == place:
                order.insert(place, moved[i])
    return input.permute(order)


@register_decomposition(aten.movedim.int)
@register_decomposition(aten.moveaxis.int)
def move_dim(input: Tensor, source: int, destination: int) -> Tensor:
    return aten.movedim.intlist(input, [source], [destination])


@register_decomposition(aten.swapaxes.default)
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return input.transpose(axis0, axis1)


@register_decomposition(aten.swapaxes_.default)
def swapaxes_(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return input.transpose_(axis0, axis1)


@register_decomposition(aten.swapdims.default)
def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return input.transpose(dim0, dim1)


@register_decomposition(aten.swapdims_.default)
def swapdims_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return input.transpose_(dim0, dim1)


@register_decomposition(aten.numpy_T.default)
@register_decomposition(aten.numpy_T.a)
def reverse_dims(input: Tensor) -> Tensor:
    return input.permute([input.dim() - 1 - d for d in range(input.dim())])


@register_decomposition(aten.mT.default)
@register_decomposition(aten.mT.a)
def transpose_matrices(input: Tensor) -> Tensor:
    return aten.alias(input) if input.dim() == 0 else input.transpose(-2, -1)


@register_decomposition(aten.adjoint.default)
@register_decomposition(aten.mH.default)
@register_decomposition(aten.mH.a)
def adjoint(input: Tensor) -> Tensor:
    return aten.conj(aten.mT.default(input))


@register_decomposition(aten.matrix_H.default)
@register_decomposition(aten.matrix_H.a)
def adjoint_of_matrix(input: Tensor) -> Tensor:
    if input.dim() != 0 and input.dim() != 2:
        raise RuntimeError(f"expected a matrix, but got sizes {input.shape}")
    return aten.adjoint(input)


@register_decomposition(aten.resize.default)
def resized_copy(input: Tensor, size: list[int], memory_format: int | None) -> Tensor:
    return input.clone().resize_(size, memory_format=memory_format)


@register_decomposition(aten.resize_as_.default)
def resize_as_(input: Tensor, the_template: Tensor, memory_format: int | None) -> Tensor:
    if memory_format is not None and memory_format == torch.preserve_format:
        return input.resize_(the_template.size(), memory_format=suggested_format(the_template))
    return input.resize_(the_template.size(), memory_format=memory_format)


@register_decomposition(aten.resize_as.default)
def resize_as(input: Tensor, the_template: Tensor, memory_format: int | None) -> Tensor:
    return input.clone().resize_as_(the_template, memory_format=memory_format)


def shuffled(input: Tensor, parts: list[int], order: list[int], sizes: list[int]) -> Tensor:
    """Splits the last three dimensions into `parts`, reorders those, and joins them as `sizes`."""
    batch = input.size()[:-3]
    source = input.reshape([product(batch)] + parts).permute([0] + [d + 1 for d in order])
    result = torch.ops.wick.empty_among(
        [input], batch + sizes, input.dtype, suggested_format(input)
    )
    result.view(source.size()).copy_(source)
    return result


@register_decomposition(aten.pixel_shuffle.default)
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    check_rank_at_least(input, 3)
    r = upscale_factor
    if r <= 0 or input.size(-3) % (r * r) != 0:
        raise RuntimeError(f"cannot upscale {input.size(-3)} channels by a factor of {r}")
    c, h, w = input.size(-3) // (r * r), input.size(-2), input.size(-1)
    return shuffled(input, [c, r, r, h, w], [0, 3, 1, 4, 2], [c, h * r, w * r])


@register_decomposition(aten.pixel_unshuffle.default)
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    check_rank_at_least(input, 3)
    r = downscale_factor
    if r <= 0 or input.size(-2) % r != 0 or input.size(-1) % r != 0:
        raise RuntimeError(f"cannot downscale sizes {input.shape} by a factor of {r}")
    c, h, w = input.size(-3), input.size(-2) // r, input.size(-1) // r
    return shuffled(input, [c, h, r, w, r], [0, 2, 4, 1, 3], [c * r * r, h, w])


@register_decomposition(aten.channel_shuffle.default)
@register_decomposition(aten.native_channel_shuffle.default)
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    check_rank_at_least(input, 3)
    if groups <= 0 or input.size(1) % groups != 0:
        raise RuntimeError(f"cannot divide {input.size(1)} channels into {groups} groups")
    source = input.unflatten(1, [groups, input.size(1) // groups]).transpose(1, 2)
    result = torch.empty_like(input, memory_format=suggested_format(input))
    result.view(source.size()).copy_(source)
    return result


@register_decomposition(aten._reshape_copy.default)
def reshape_copy(input: Tensor, size: list[int]) -> Tensor:
    return fresh_copy(input).view(size)


@register_decomposition(aten.equal.default)
def equal(input: Tensor, other: Tensor) -> bool:
    return aten.is_same_size(input, other) and bool(torch.eq(input, other).all())


@register_decomposition(aten.slice_inverse.default)
def slice_inverse(
    input: Tensor, src: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    return input.as_strided(src.shape, src.stride(), src.storage_offset())


@register_decomposition(aten.set_.default)
def set_to_nothing(input: Tensor) -> Tensor:
    return aten.set_.source_Tensor(input, input.new_empty([0]))


@register_decomposition(aten.set.default)
def emptied(input: Tensor) -> Tensor:
    return input.new_empty([0])


@register_decomposition(aten.set.source_Tensor)
def replaced_by(input: Tensor, source: Tensor) -> Tensor:
    return aten.set_.source_Tensor(input.new_empty([0]), source.clone())


@register_decomposition(aten._reshape_from_tensor.default)
def reshape_from_tensor(input: Tensor, shape: Tensor) -> Tensor:
    return input.reshape(aten._tensor_to_list(shape))


@register_decomposition(aten._shape_as_tensor.default)
def shape_as_tensor(input: Tensor) -> Tensor:
    return torch.tensor(input.shape, dtype=torch.int64)
