"""Derivatives of reductions and scans."""

import math

import torch
from torch import Tensor

from .common import product, widened, wrap_dims
from .derivatives_basic import conjugated
from .registry import Number, aten, register_derivative


def with_reduced_dims(reduced: Tensor, sizes: list[int], dim: list[int] | None) -> Tensor:
    """A reduction's result as `keepdim` gives it, whether or not it was."""
    if dim is None or len(dim) == 0:
        return reduced.reshape([1] * len(sizes))
    dims = wrap_dims(dim, len(sizes))
    return reduced.reshape([1 if d in dims else size for d, size in enumerate(sizes)])


@register_derivative(aten.sum.dim_IntList, "input")
def grad_sum(grad: Tensor, input_sizes: list[int], dim: list[int] | None) -> Tensor:
    return with_reduced_dims(grad, input_sizes, dim).expand(input_sizes)


@register_derivative(aten.mean.dim, "input")
def grad_mean(grad: Tensor, input_sizes: list[int], dim: list[int] | None) -> Tensor:
    return grad_sum(grad / (product(input_sizes) // max(grad.numel(), 1)), input_sizes, dim)


@register_derivative(aten.amax.default, "input")
@register_derivative(aten.amin.default, "input")
def grad_extreme(grad: Tensor, input: Tensor, result: Tensor, dim: list[int]) -> Tensor:
    """Ties share the gradient."""
    reached = input == with_reduced_dims(result, input.shape, dim)
    return with_reduced_dims(grad, input.shape, dim) / reached.sum(dim, True) * reached


@register_derivative(aten.max.default, "input")
@register_derivative(aten.min.default, "input")
@register_derivative(aten.median.default, "input")
@register_derivative(aten.nanmedian.default, "input")
def grad_chosen_value(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    reached = (input == result) | (input.isnan() & result.isnan())
    return torch.where(reached, grad / reached.sum(), 0.0)


@register_derivative(aten.max.dim, "input")
@register_derivative(aten.min.dim, "input")
def grad_indexed_extreme(grad: Tensor, input_sizes: list[int], result1: Tensor, dim: int) -> Tensor:
    index = with_reduced_dims(result1, input_sizes, [dim])
    return grad.new_zeros(input_sizes).scatter_(dim, index, grad.reshape(index.shape))


@register_derivative(aten.cummax.default, "input")
@register_derivative(aten.cummin.default, "input")
def grad_running_extreme(grad: Tensor, result1: Tensor, dim: int) -> Tensor:
    return torch.zeros_like(grad).scatter_add_(dim, result1, grad)


def product_before(input: Tensor, dim: int) -> Tensor:
    shifted = torch.cat([torch.ones_like(input.narrow(dim, 0, 1)), input], dim)
    return shifted.narrow(dim, 0, input.size(dim)).cumprod(dim)


@register_derivative(aten.prod.dim_int, "input")
def grad_prod(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    """The product of the others, with no division, since a factor may be zero."""
    grad = with_reduced_dims(grad, input.shape, [dim])
    if input.dim() == 0 or input.numel() == 0:
        return grad.expand(input.shape)
    others = product_before(input, dim) * product_before(input.flip(dim), dim).flip(dim)
    return grad * conjugated(others)


@register_derivative(aten.cumsum.default, "input")
def grad_cumsum(grad: Tensor, dim: int) -> Tensor:
    return grad.flip(dim).cumsum(dim).flip(dim)


@register_derivative(aten.cumprod.default, "input")
def grad_cumprod(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    """Solves after[i] = grad[i] + input[i + 1] * after[i + 1] by doubling, with no division."""
    if input.dim() == 0 or input.numel() == 0:
        return grad
    x = conjugated(input).movedim(dim, -1)
    after = grad.movedim(dim, -1)
    factor = aten.constant_pad_nd(x, [-1, 1])
    step = 1
    while step < x.size(-1):
        after = after + factor * aten.constant_pad_nd(after, [-step, step])
        factor = factor * aten.constant_pad_nd(factor, [-step, step])
        step *= 2
    return (product_before(x, -1) * after).movedim(-1, dim)


def weighted_tail(weights: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """The sum over j >= i of weights[j] * exp(input[i] - result[j]), for positive weights."""
    positive = weights > 0
    logs = torch.where(positive, torch.where(positive, weights, 1.0).log() - result, -math.inf)
    return torch.exp(input + logs.flip(dim).logcumsumexp(dim).flip(dim))


@register_derivative(aten.logcumsumexp.default, "input")
def grad_logcumsumexp(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    if input.is_complex():
        logs = grad.conj().log() - result
        return torch.exp(input + logs.flip(dim).logcumsumexp(dim).flip(dim)).conj()
    # The offset keeps both logarithms away from zero, where they could not be differentiated.
    offset = widened(grad).detach().abs()
    offset = offset + torch.where(offset.sum() == 0, 1.0, offset.mean())
    return weighted_tail(offset + grad, input, result, dim) - weighted_tail(
        offset, input, result, dim
    )


@register_derivative(aten.logsumexp.default, "input")
def grad_logsumexp(grad: Tensor, input: Tensor, result: Tensor, dim: list[int]) -> Tensor:
    weights = torch.exp(input - with_reduced_dims(result, input.shape, dim))
    return with_reduced_dims(grad, input.shape, dim) * conjugated(weights)


@register_derivative(aten.linalg_vector_norm.default, "input")
def grad_vector_norm(
    grad: Tensor, input: Tensor, result: Tensor, ord: Number, dim: list[int] | None
) -> Tensor:
    """Zero where the norm has a kink."""
    grad, norm = (
        with_reduced_dims(grad, input.shape, dim),
        with_reduced_dims(result, input.shape, dim),
    )
    order = float(ord)
    if order == 0:
        return torch.zeros_like(input)
    if order == 1:
        return grad * input.sgn()
    if math.isinf(order):
        reached = (input.abs() == norm) | input.isnan()
        return input.sgn() * reached * (grad / reached.sum(dim, True))
    norm = torch.where(norm == 0, math.inf, norm)
    if order == 2:
        return input * (grad / norm)
    slope = torch.where(input == 0, 1.0, input.abs() / norm).pow(order - 1)
    return torch.where(norm.isinf(), 0.0, input.sgn() * slope * grad)
