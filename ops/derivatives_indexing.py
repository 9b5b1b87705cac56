"""Derivatives of gathers and scatters, each of which is the other."""

import torch
from torch import Tensor

from .common import with_size
from .registry import aten, register_derivative


@register_derivative(aten.index.Tensor, "input")
def grad_index(grad: Tensor, input_sizes: list[int], indices: list[Tensor | None]) -> Tensor:
    return aten.index_put_(grad.new_zeros(input_sizes), indices, grad, True)


@register_derivative(aten.index_put_.default, "input")
def grad_index_put_input(grad: Tensor, indices: list[Tensor | None], accumulate: bool) -> Tensor:
    return grad if accumulate else aten.index_put(grad, indices, grad.new_zeros([]), False)


@register_derivative(aten.index_put_.default, "values")
def grad_index_put_values(grad: Tensor, indices: list[Tensor | None]) -> Tensor:
    return aten.index.Tensor(grad, indices)


@register_derivative(aten.index_select.default, "input")
def grad_index_select(grad: Tensor, input_sizes: list[int], dim: int, index: Tensor) -> Tensor:
    return grad.new_zeros(input_sizes).index_add_(dim, index, grad)


@register_derivative(aten.gather.default, "input")
def grad_gather(grad: Tensor, input_sizes: list[int], dim: int, index: Tensor) -> Tensor:
    return grad.new_zeros(input_sizes).scatter_add_(dim, index, grad)


@register_derivative(aten.embedding.default, "weight")
def grad_embedding(
    grad: Tensor,
    weight_sizes: list[int],
    indices: Tensor,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Tensor:
    return aten.embedding_dense_backward(
        grad, indices, weight_sizes[0], padding_idx, scale_grad_by_freq
    )


def scattered_part(src: Tensor, index: Tensor) -> Tensor:
    """A scatter reads only as much of its source as the index is large."""
    for dim in range(min(src.dim(), index.dim())):
        src = src.narrow(dim, 0, index.size(dim))
    return src.reshape(index.shape)


def padded_to_source(part: Tensor, index: Tensor, sizes: list[int]) -> Tensor:
    if part.shape == sizes:
        return part
    whole = part.new_zeros(sizes)
    if index.numel() > 0:
        scattered_part(whole, index).copy_(part)
    return whole


@register_derivative(torch.ops.wick.scatter_.default, "src")
def grad_scattered(
    grad: Tensor, src_sizes: list[int], dim: int, index: Tensor, reduce: str
) -> Tensor:
    if reduce != "assign" and reduce != "sum":
        raise RuntimeError(f"a scatter with '{reduce}' is differentiable only as scatter_reduce")
    return padded_to_source(grad.gather(dim, index), index, src_sizes)


@register_derivative(torch.ops.wick.scatter_.default, "input")
def grad_scattered_into(grad: Tensor, dim: int, index: Tensor, reduce: str) -> Tensor:
    if reduce != "assign" and reduce != "sum":
        raise RuntimeError(f"a scatter with '{reduce}' is differentiable only as scatter_reduce")
    return grad.scatter(dim, index, 0) if reduce == "assign" else grad


def product_of_others(grad: Tensor, factor: Tensor, nonzero: Tensor, zeros: Tensor) -> Tensor:
    """From the product of a group's nonzero factors, and the number of its zeros."""
    is_zero = factor == 0
    others = nonzero / torch.where(is_zero, 1.0, factor)
    return torch.where(zeros == is_zero.to(zeros.dtype), grad * others, 0.0)


@register_derivative(aten.scatter_reduce.two, "input src")
def grad_scatter_reduce(
    grad: Tensor,
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
    result: Tensor,
) -> tuple[Tensor, Tensor]:
    if index.numel() == 0:
        return grad, torch.zeros_like(src)
    values = scattered_part(src, index)
    takes_part = torch.ones_like(input)
    if not include_self:
        takes_part = takes_part.scatter(dim, index, 0)

    if reduce == "prod":
        start = torch.where(takes_part == 0, 1.0, input)
        zeros = (start == 0).to(grad.dtype).scatter_add(dim, index, (values == 0).to(grad.dtype))
        nonzero = torch.where(start == 0, 1.0, start).scatter_reduce(
            dim, index, torch.where(values == 0, 1.0, values), "prod"
        )
        for_input = product_of_others(grad, start, nonzero, zeros)
        for_values = product_of_others(
            grad.gather(dim, index), values, nonzero.gather(dim, index), zeros.gather(dim, index)
        )
    elif reduce == "sum":
        for_input, for_values = grad, grad.gather(dim, index)
    else:
        # A mean shares the gradient among all, and an extreme among those that reach it.
        own, sent = takes_part, torch.ones_like(values)
        if reduce != "mean":
            own = (input == result).to(grad.dtype)
            sent = (values == result.gather(dim, index)).to(grad.dtype)
        share = grad / own.scatter_add(dim, index, sent)
        for_input, for_values = share * own, share.gather(dim, index) * sent
    return torch.where(takes_part == 0, 0.0, for_input), padded_to_source(
        for_values, index, src.shape
    )


def spread_along(
    grad: Tensor, dim: int, size: int, sources: Tensor, weights: Tensor | None
) -> Tensor:
    """The transpose of wick::resample. Sources of -1 go to an extra place, which is cut off."""
    dim = dim % grad.dim()
    parts = grad.unsqueeze(dim + 1)
    if weights is not None:
        parts = parts * weights.reshape(weights.shape + [1] * (grad.dim() - 1 - dim))
    parts = parts.expand(with_size(parts.shape, dim + 1, sources.size(1))).flatten(dim, dim + 1)
    total = grad.new_zeros(with_size(grad.shape, dim, size + 1))
    return total.index_add_(dim, sources.flatten() + 1, parts.to(grad.dtype)).narrow(dim, 1, size)


@register_derivative(torch.ops.wick.resample.default, "input")
def grad_resample(
    grad: Tensor, input_sizes: list[int], dim: int, sources: Tensor, weights: Tensor | None
) -> Tensor:
    return spread_along(grad, dim, input_sizes[dim], sources, weights)


@register_derivative(torch.ops.wick.resample.default, "weights")
def grad_resample_weights(grad: Tensor, input: Tensor, dim: int, sources: Tensor) -> Tensor:
    taps = input.movedim(dim, -1).index_select(-1, sources.clamp(min=0).flatten())
    products = grad.movedim(dim, -1).unsqueeze(-1) * taps.unflatten(-1, sources.shape)
    return torch.where(sources < 0, 0.0, products)


@register_derivative(aten.index_fill.int_Tensor, "input value")
def grad_index_fill(grad: Tensor, dim: int, index: Tensor) -> tuple[Tensor, Tensor]:
    """A place that is named twice is filled once."""
    filled = torch.zeros_like(grad, dtype=torch.bool).index_fill(dim, index, True)
    return torch.where(filled, 0.0, grad), torch.where(filled, grad, 0.0)
