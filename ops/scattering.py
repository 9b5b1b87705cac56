"""Writing elements by index or mask.

Here the in-place operator is the basic one, and the functional one applies it to a copy. So a small
update of a large tensor, such as a KV cache, touches only what it changes.
"""

import math

import torch
from torch import Tensor

from .common import fresh_copy, with_size, wrap_dim
from .gathering import as_optional, check_mask_sizes, clamped_indices, is_mask, without_masks
from .registry import Number, aten, register_decomposition


def lone_mask(input: Tensor, indices: list[Tensor | None], values: Tensor) -> Tensor | None:
    """The subscript as a mask that broadcasts to `input`, if it is just one mask and the values
    are the same wherever that is true. Then the mask's data need not be known to plan the write."""
    found: Tensor | None = None
    for dim, index in enumerate(indices):
        if index is not None:
            trailing = input.dim() - dim - index.dim()
            same = values.numel() == 1 or values.dim() <= trailing
            if found is not None or not is_mask(index) or not same:
                return None
            check_mask_sizes(input, index, dim)
            found = index.view(index.size() + [1] * trailing).to(torch.bool)
    return found


@register_decomposition(aten.index_put_.default)
def index_put_with_masks(
    input: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    mask = lone_mask(input, indices, values)
    if mask is not None and values.dtype == input.dtype:
        value = values.view([]) if values.numel() == 1 else values
        return input.copy_(torch.where(mask, input + value if accumulate else value, input))
    table, positions = without_masks(input, indices)
    aten.index_put_.default(table, positions, values, accumulate)
    return input


@register_decomposition(aten.index_put.default)
@register_decomposition(aten._unsafe_index_put.default)
def index_put(
    input: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    return aten.index_put_.default(input.clone(), indices, values, accumulate)


@register_decomposition(aten.index_put_.hacked_twin)
def index_put_with_tensors_(
    input: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool
) -> Tensor:
    return aten.index_put_.default(input, as_optional(indices), values, accumulate)


@register_decomposition(aten.index_put.hacked_twin)
@register_decomposition(aten._unsafe_index_put.hacked_twin)
def index_put_with_tensors(
    input: Tensor, indices: list[Tensor], values: Tensor, accumulate: bool
) -> Tensor:
    return aten.index_put.default(input, as_optional(indices), values, accumulate)


@register_decomposition(aten._index_put_impl_.default)
def index_put_impl_(
    input: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool, unsafe: bool
) -> Tensor:
    return aten.index_put_.default(input, indices, values, accumulate)


@register_decomposition(aten._index_put_impl.default)
def index_put_impl(
    input: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool, unsafe: bool
) -> Tensor:
    return aten.index_put.default(input, indices, values, accumulate)


@register_decomposition(aten._unsafe_masked_index_put_accumulate.default)
def masked_index_put_accumulate(
    input: Tensor, mask: Tensor, indices: list[Tensor | None], values: Tensor
) -> Tensor:
    if input.numel() == 0:
        return input.clone()
    addends = values.masked_fill(~mask, 0)
    return aten.index_put.default(input, clamped_indices(input, indices), addends, True)


def along(dim: int, index: Tensor) -> list[Tensor | None]:
    """The indices of `x[:, ..., :, index]`, with `index` at `dim`, which is already wrapped."""
    indices: list[Tensor | None] = []
    for _ in range(dim):
        indices.append(None)
    indices.append(index)
    return indices


@register_decomposition(aten.put.default)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    if index.dtype != torch.int64 or index.numel() != source.numel():
        raise IndexError(f"expected {source.numel()} int64 indices, but got sizes {index.shape}")
    result = fresh_copy(input)
    aten.index_put_.default(
        result.flatten(), along(0, index.flatten()), source.flatten(), accumulate
    )
    return result


def combiner_of(reduce: str) -> str:
    """The name that `scatter_reduce` has for one of the two reductions of `scatter`."""
    if reduce != "add" and reduce != "multiply":
        raise RuntimeError(f"reduce must be add or multiply, but is {reduce}")
    return "sum" if reduce == "add" else "prod"


def value_for_each(input: Tensor, index: Tensor, value: Number) -> Tensor:
    return input.new_full([], value).expand(index.size())


@register_decomposition(aten.scatter_.src)
def scatter_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return torch.ops.wick.scatter_(input, dim, index, src, "assign")


@register_decomposition(aten.scatter.src)
def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return aten.scatter_.src(fresh_copy(input), dim, index, src)


@register_decomposition(aten.scatter_.value)
def scatter_value_(input: Tensor, dim: int, index: Tensor, value: Number) -> Tensor:
    return aten.scatter_.src(input, dim, index, value_for_each(input, index, value))


@register_decomposition(aten.scatter.value)
def scatter_value(input: Tensor, dim: int, index: Tensor, value: Number) -> Tensor:
    return aten.scatter_.value(fresh_copy(input), dim, index, value)


@register_decomposition(aten.scatter.reduce)
def scatter_combining(input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str) -> Tensor:
    return torch.ops.wick.scatter_(fresh_copy(input), dim, index, src, combiner_of(reduce))


@register_decomposition(aten.scatter.value_reduce)
def scatter_combining_value(
    input: Tensor, dim: int, index: Tensor, value: Number, reduce: str
) -> Tensor:
    return aten.scatter.reduce(
        input, dim, index, value_for_each(input, index, value), reduce=reduce
    )


@register_decomposition(aten.scatter_add_.default)
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return torch.ops.wick.scatter_(input, dim, index, src, "sum")


@register_decomposition(aten.scatter_add.default)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return fresh_copy(input).scatter_add_(dim, index, src)


@register_decomposition(aten.scatter_reduce.two)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce == "assign":
        raise RuntimeError("reduce must be sum, prod, mean, amin or amax")
    combiner = "sum" if reduce == "mean" else reduce
    result = fresh_copy(input)
    if not include_self:
        if combiner == "sum" or combiner == "prod":
            aten.scatter_.value(result, dim, index, 0 if combiner == "sum" else 1)
        else:
            # Any of the values serves to start a minimum or a maximum of them.
            aten.scatter_.src(result, dim, index, src)
    torch.ops.wick.scatter_(result, dim, index, src, combiner)
    if reduce != "mean":
        return result
    counts = index.new_full(input.size(), int(include_self), dtype=torch.int64)
    counts = counts.scatter_add_(dim, index, value_for_each(counts, index, 1)).clamp(min=1)
    if input.is_floating_point() or input.is_complex():
        return result / counts
    return torch.div(result, counts, rounding_mode="floor").to(input.dtype)


def index_for_each(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """The index of the slice that each element of `source` belongs to."""
    axis = wrap_dim(dim, input.dim())
    sizes = with_size(torch.atleast_1d(input).size(), axis, index.numel())
    if index.dim() > 1 or torch.atleast_1d(source).size() != sizes:
        raise IndexError(
            f"a source of sizes {source.shape} and an index of sizes {index.shape} "
            + f"do not fit dimension {dim} of sizes {input.shape}"
        )
    return index.view(with_size([1] * len(sizes), axis, index.numel())).expand(sizes)


@register_decomposition(aten.index_copy_.default)
def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return aten.scatter_.src(input, dim, index_for_each(input, dim, index, source), source)


@register_decomposition(aten.index_copy.default)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return fresh_copy(input).index_copy_(dim, index, source)


@register_decomposition(aten.index_add_.default)
def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Number) -> Tensor:
    addends = source if alpha == 1 else source * source.new_full([], alpha)
    return input.scatter_add_(dim, index_for_each(input, dim, index, source), addends)


@register_decomposition(aten.index_add.default)
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Number) -> Tensor:
    return fresh_copy(input).index_add_(dim, index, source, alpha=alpha)


@register_decomposition(aten.index_reduce.default)
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce == "sum":
        raise RuntimeError("reduce must be prod, mean, amin or amax")
    each = index_for_each(input, dim, index, source)
    return input.scatter_reduce(dim, each, source, reduce, include_self=include_self)


@register_decomposition(aten.index_fill.int_Tensor)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor) -> Tensor:
    if index.dtype != torch.int64 or index.dim() > 1 or value.dim() != 0:
        raise IndexError("expected a vector of int64 indices and a 0-d value")
    result = input.clone()
    subscript = along(wrap_dim(dim, input.dim()), index)
    aten.index_put_.default(torch.atleast_1d(result), subscript, value.to(input.dtype))
    return result


@register_decomposition(aten.index_fill.int_Scalar)
def index_fill_scalar(input: Tensor, dim: int, index: Tensor, value: Number) -> Tensor:
    return aten.index_fill.int_Tensor(input, dim, index, input.new_full([], value))


def segment_bounds(lengths: Tensor | None, offsets: Tensor | None) -> Tensor:
    if offsets is not None:
        return offsets
    if lengths is None:
        raise RuntimeError("expected either lengths or offsets")
    return aten.constant_pad_nd(lengths.cumsum(-1), [1, 0], 0)


@register_decomposition(aten.segment_reduce.default)
def segment_reduce(
    data: Tensor,
    reduce: str,
    lengths: Tensor | None,
    indices: Tensor | None,
    offsets: Tensor | None,
    axis: int,
    unsafe: bool,
    initial: Number | None,
) -> Tensor:
    dim = wrap_dim(axis, data.dim())
    bounds = segment_bounds(lengths, offsets)
    if bounds.dim() != dim + 1 or indices is not None or not data.is_floating_point():
        raise RuntimeError("expected floating-point data, segments along its axis, and no indices")
    size, count, trailing = data.size(dim), bounds.size(-1) - 1, [1] * (data.dim() - dim - 1)
    spans = bounds[..., 1:] - bounds[..., :-1]
    if lengths is not None and not unsafe:
        valid = (spans >= 0).all() & (bounds[..., -1] == size).all()
        aten._assert_async.msg(valid, "the lengths must not be negative, and must cover the axis")
    # Segment i is number i + 1, between two that take what lies before and after them all.
    places = torch.arange(size).expand(data.size()[: dim + 1])
    owners = torch.searchsorted(bounds, places, right=True).view(places.size() + trailing)
    combiner, start = "sum" if reduce == "mean" else reduce, 1.0 if reduce == "prod" else 0.0
    if reduce == "max" or reduce == "amax":
        combiner, start = "amax", -math.inf
    elif reduce == "min" or reduce == "amin":
        combiner, start = "amin", math.inf
    sizes = with_size(data.size(), dim, count + 2)
    totals = data.new_full(sizes, start if initial is None else float(initial))
    totals = totals.scatter_reduce(dim, owners.expand(data.size()), data, combiner)
    result = totals.narrow(dim, 1, count)
    if reduce != "mean":
        return result.contiguous()
    divisors = spans if initial is None else spans.clamp(min=1)
    return result / divisors.view(spans.size() + trailing)
