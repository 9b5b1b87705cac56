"""Reading elements by index or mask."""

import torch
from torch import Tensor

from .common import broadcast_sizes, with_size, wrap_dim
from .registry import Number, aten, register_decomposition


def is_mask(index: Tensor) -> bool:
    return index.dtype == torch.bool or index.dtype == torch.uint8


def check_mask_sizes(input: Tensor, mask: Tensor, dim: int) -> None:
    if mask.size() != input.size()[dim : dim + mask.dim()]:
        raise IndexError(
            f"a mask of sizes {mask.shape} does not match sizes {input.shape} at dimension {dim}"
        )


def without_masks(
    input: Tensor, indices: list[Tensor | None]
) -> tuple[Tensor, list[Tensor | None]]:
    """The same subscript with integer indices only, and the view of `input` that it applies to."""
    table = input
    result: list[Tensor | None] = []
    for index in indices:
        if index is not None and is_mask(index):
            # A 0-d mask selects from a new dimension of size 1.
            if index.dim() == 0:
                table = table.unsqueeze(len(result))
            mask = torch.atleast_1d(index)
            check_mask_sizes(table, mask, len(result))
            for coordinate in mask.nonzero().unbind(1):
                result.append(coordinate)
        else:
            result.append(index)
    return table, result


def as_optional(indices: list[Tensor]) -> list[Tensor | None]:
    result: list[Tensor | None] = []
    for index in indices:
        result.append(index)
    return result


@register_decomposition(aten.index.Tensor)
@register_decomposition(aten._unsafe_index.Tensor)
def index_with_masks(input: Tensor, indices: list[Tensor | None]) -> Tensor:
    table, positions = without_masks(input, indices)
    return aten.index.Tensor(table, positions)


@register_decomposition(aten.index.Tensor_hacked_twin)
@register_decomposition(aten._unsafe_index.Tensor_hacked_twin)
def index_with_tensors(input: Tensor, indices: list[Tensor]) -> Tensor:
    return aten.index.Tensor(input, as_optional(indices))


def clamped_indices(input: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    result: list[Tensor | None] = []
    for dim, index in enumerate(indices):
        if index is None:
            result.append(None)
        else:
            result.append(index.clamp(-input.size(dim), input.size(dim) - 1))
    return result


@register_decomposition(aten._unsafe_masked_index.default)
def masked_index(input: Tensor, mask: Tensor, indices: list[Tensor | None], fill: Number) -> Tensor:
    # An empty input is stood in for by one that every clamped index can reach.
    table = input
    if input.numel() == 0:
        sizes = input.size()
        for dim, index in enumerate(indices):
            if index is not None:
                sizes[dim] = max(sizes[dim], 1)
        table = input.new_full(sizes, fill)
    return aten.index.Tensor(table, clamped_indices(table, indices)).masked_fill(~mask, fill)


@register_decomposition(aten.take.default)
def take(input: Tensor, index: Tensor) -> Tensor:
    if index.dtype != torch.int64:
        raise RuntimeError("the index must be int64")
    return aten.index.Tensor(input.flatten(), as_optional([index]))


@register_decomposition(aten.take_along_dim.default)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        return input.take(indices.flatten())
    if input.dim() != indices.dim():
        raise RuntimeError(f"indices of sizes {indices.shape} do not suit sizes {input.shape}")
    if input.dim() == 0:
        return input.gather(dim, indices)
    axis = wrap_dim(dim, input.dim())
    sizes = broadcast_sizes(with_size(input.size(), axis, 1), indices.size())
    table = input.expand(with_size(sizes, axis, input.size(axis)))
    return table.gather(
        axis, torch.where(indices < 0, indices + input.size(axis), indices).expand(sizes)
    )


def check_is_bool(mask: Tensor) -> None:
    if mask.dtype != torch.bool:
        raise RuntimeError("the mask must be a tensor of bool")


@register_decomposition(aten.masked_select.default)
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    check_is_bool(mask)
    sizes = broadcast_sizes(input.size(), mask.size())
    positions = mask.expand(sizes).flatten().nonzero().squeeze(1)
    return input.expand(sizes).flatten().index_select(0, positions)


@register_decomposition(aten.masked_scatter.default)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    check_is_bool(mask)
    if source.dtype != input.dtype:
        raise RuntimeError("the source must have the dtype of the input")
    sizes = broadcast_sizes(input.size(), mask.size())
    chosen = mask.expand(sizes)
    aten._assert_async.msg(chosen.sum() <= source.numel(), "the source has too few elements")
    if source.numel() == 0:
        return input.expand(sizes).clone()
    positions = (chosen.flatten().cumsum(0) - 1).clamp(0, source.numel() - 1)
    return torch.where(chosen, source.flatten().index_select(0, positions).view(sizes), input)


@register_decomposition(aten.one_hot.default)
def one_hot(input: Tensor, num_classes: int) -> Tensor:
    if input.dtype != torch.int64:
        raise RuntimeError("the classes must be int64")
    if num_classes < 0 and input.numel() == 0:
        raise RuntimeError("cannot infer the number of classes from an empty tensor")
    count = int(input.max()) + 1 if num_classes == -1 else num_classes
    result = input.new_zeros(input.size() + [count])
    return aten.scatter_.value(result, -1, input.unsqueeze(-1), 1)


def reduce_bags(rows: Tensor, bags: Tensor, sizes: Tensor, mode: int) -> Tensor:
    """Combines the rows of each bag, by sum (0), mean (1) or maximum (2). Empty bags give zero."""
    result = rows.new_zeros([sizes.size(0), rows.size(1)])
    if mode == 2:
        return result.index_reduce(0, bags, rows, "amax", include_self=False)
    result.index_add_(0, bags, rows)
    return result / sizes.clamp(min=1).unsqueeze(1) if mode == 1 else result


def winning_indices(rows: Tensor, bags: Tensor, indices: Tensor, maxima: Tensor) -> Tensor:
    """For each bag and column, the index of the first row that holds the maximum."""
    count = rows.size(0)
    places = torch.where(rows == maxima.index_select(0, bags), torch.arange(count)[:, None], count)
    first = places.new_full(maxima.size(), count).index_reduce(0, bags, places, "amin")
    return aten.constant_pad_nd(indices, [0, 1], 0).take(first)


@register_decomposition(aten._embedding_bag.default)
def bag_embeddings(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    count = offsets.numel() - int(include_last_offset)
    if indices.dim() != 1 or offsets.dim() != 1 or count < 0 or offsets.is_floating_point():
        raise RuntimeError(f"bad indices or offsets, of sizes {indices.shape} and {offsets.shape}")
    if mode < 0 or mode > 2 or (mode != 0 and per_sample_weights is not None):
        raise RuntimeError(f"mode {mode} is unknown, or does not take per_sample_weights")
    if not weight.is_floating_point():
        raise RuntimeError("the weight must be floating point")
    if offsets.numel() > 0:
        valid = (offsets[0] == 0) & (offsets[-1] <= indices.numel())
        aten._assert_async.msg(
            valid & (offsets[1:] >= offsets[:-1]).all(),
            "the offsets must ascend from 0 to no more than the number of indices",
        )
    rows = aten.embedding(weight, indices).to(torch.promote_types(weight.dtype, torch.float32))
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.view([indices.numel(), 1])
    owners = torch.searchsorted(offsets, torch.arange(indices.numel()), right=True) - 1
    # Padding, and whatever lies in no bag, goes to one extra bag that is then dropped.
    bags = torch.where((indices == padding_idx) | (owners < 0), count, owners)
    sizes = bags.new_zeros([count + 1]).index_add_(0, bags, torch.ones_like(bags))
    result = reduce_bags(rows, bags, sizes, mode)
    # PyTorch counts no sizes for a sum, and its quick sum records no owners either.
    if mode == 0:
        sizes = torch.zeros_like(sizes)
        if padding_idx < 0 and weight.dtype != torch.float64 and weight.stride(1) == 1:
            owners = owners[:0]
    winners = winning_indices(rows, bags, indices, result) if mode == 2 else sizes.clone()
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    combined = result[:count].to(weight.dtype)
    return combined, owners.to(dtype), sizes[:count].to(dtype), winners[:count].to(dtype)


@register_decomposition(aten._embedding_bag_forward_only.default)
def bag_embeddings_for_inference(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    result, owners, sizes, winners = aten._embedding_bag(
        weight,
        indices,
        offsets,
        False,
        mode,
        False,
        per_sample_weights,
        include_last_offset,
        padding_idx,
    )
    if mode == 0:
        return result, owners, sizes.new_zeros(offsets.shape), sizes.new_zeros(offsets.shape)
    return result, owners, sizes, winners


@register_decomposition(aten.embedding_bag.padding_idx)
def embedding_bag_with_padding(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    padding = -1
    if padding_idx is not None:
        if padding_idx < -weight.size(0) or padding_idx >= weight.size(0):
            raise IndexError(f"padding_idx {padding_idx} is out of range for size {weight.size(0)}")
        padding = padding_idx % weight.size(0)
    return aten._embedding_bag_forward_only(
        weight,
        indices,
        offsets,
        False,
        mode,
        False,
        per_sample_weights,
        include_last_offset,
        padding,
    )


@register_decomposition(aten.embedding_bag.default)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return aten._embedding_bag_forward_only(
        weight, indices, offsets, False, mode, False, per_sample_weights, include_last_offset
    )


@register_decomposition(aten.embedding_renorm_.default)
def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    if input.dim() != 2 or is_mask(indices):
        raise RuntimeError(f"expected a matrix and integer indices, but got sizes {input.shape}")
    subscript = as_optional([indices.flatten()])
    rows = aten.index.Tensor(input, subscript)
    norms = aten.linalg_vector_norm(rows, norm_type, [1], True)
    shrunk = torch.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return aten.index_put_.default(input, subscript, shrunk)


@register_decomposition(aten.embedding_renorm.default)
def embedding_renorm(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    return aten.embedding_renorm_(input.clone(), indices, max_norm, norm_type)
