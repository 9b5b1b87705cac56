"""Derivatives of products, convolution, pooling, softmax, the norms, attention and the FFT."""

import math

import torch
from torch import Tensor

from .attention import attention_scores, shared_heads
from .backward import to_maxima
from .common import expand_ints, product, widened, with_size
from .derivatives_basic import conjugated
from .derivatives_indexing import spread_along
from .fourier import smooth_transform
from .normalization import (
    batch_dims,
    in_groups,
    moments,
    optional_per_channel,
    reciprocal_rms,
    scaled_and_shifted,
    trailing_dims,
)
from .registry import aten, register_derivative


@register_derivative(torch.ops.wick.matrix_product.default, "input")
def grad_left_factor(grad: Tensor, weight: Tensor) -> Tensor:
    return torch.ops.wick.matrix_product(grad, conjugated(weight).mT)


@register_derivative(torch.ops.wick.matrix_product.default, "weight")
def grad_right_factor(grad: Tensor, input: Tensor, weight_sizes: list[int]) -> Tensor:
    if len(weight_sizes) > 2:
        return torch.ops.wick.matrix_product(conjugated(input).mT, grad)
    # One product over all the batches, transposed, as a linear layer stores its weight.
    return torch.mm(grad.flatten(0, -2).t(), conjugated(input).flatten(0, -2)).t()


@register_derivative(torch.ops.wick.matrix_product.default, "bias")
def grad_bias(grad: Tensor) -> Tensor:
    return grad


@register_derivative(aten.convolution.default, "input weight")
def grad_convolution(
    grad: Tensor,
    input: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> tuple[Tensor, Tensor]:
    for_input, for_weight, _ = aten.convolution_backward(
        grad,
        conjugated(input),
        conjugated(weight),
        None,
        stride,
        padding,
        dilation,
        transposed,
        output_padding,
        groups,
        [True, True, False],
    )
    return for_input, for_weight


@register_derivative(aten.convolution.default, "bias")
def grad_channel_bias(grad: Tensor) -> Tensor:
    return grad.sum(batch_dims(grad))


@register_derivative(torch.ops.wick.max_pool.default, "input")
def grad_max_pool(
    grad: Tensor,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    return torch.ops.wick.max_pool_gradient(
        input, kernel_size, stride, padding, dilation, ceil_mode, grad
    )


@register_derivative(torch.ops.wick.adaptive_max_pool.default, "input")
def grad_adaptive_max_pool(grad: Tensor, input: Tensor, output_size: list[int]) -> Tensor:
    return to_maxima(grad, input, torch.ops.wick.adaptive_max_pool_indices(input, output_size))


def to_windows(
    grad: Tensor, dim: int, size: int, starts: Tensor, ends: Tensor, width: int
) -> Tensor:
    """Adds each gradient to the places of its window that lie inside the input."""
    places = starts.unsqueeze(1) + torch.arange(width)
    inside = (places >= 0) & (places < ends.clamp(max=size).unsqueeze(1))
    return spread_along(grad, dim, size, torch.where(inside, places, -1), None)


def over_lengths(grad: Tensor, dim: int, lengths: Tensor) -> Tensor:
    return grad / lengths.view(with_size([1] * grad.dim(), dim, lengths.numel()))


@register_derivative(torch.ops.wick.avg_pool.default, "input")
def grad_avg_pool(
    grad: Tensor,
    input_sizes: list[int],
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    dims = grad.dim() - 2
    window, padding = expand_ints(kernel_size, dims), expand_ints(padding, dims)
    stride = expand_ints(stride, dims) if len(stride) > 0 else window
    for d, size in enumerate(input_sizes[2:]):
        starts = torch.arange(grad.size(2 + d)) * stride[d] - padding[d]
        ends = starts + window[d]
        if divisor is None:
            margin = padding[d] if count_include_pad else 0
            grad = over_lengths(
                grad, 2 + d, ends.clamp(max=size + margin) - starts.clamp(min=-margin)
            )
        grad = to_windows(grad, 2 + d, size, starts, ends, window[d])
    return grad if divisor is None else grad / divisor


@register_derivative(torch.ops.wick.adaptive_avg_pool.default, "input")
def grad_adaptive_avg_pool(grad: Tensor, input_sizes: list[int]) -> Tensor:
    for dim in range(2, grad.dim()):
        size, count = input_sizes[dim], max(grad.size(dim), 1)
        steps = torch.arange(grad.size(dim)) * size
        starts, ends = steps // count, (steps + size + count - 1) // count
        grad = to_windows(
            over_lengths(grad, dim, ends - starts), dim, size, starts, ends, size // count + 2
        )
    return grad


@register_derivative(aten.softmax.int, "input")
@register_derivative(aten._safe_softmax.default, "input")
def grad_softmax(grad: Tensor, result: Tensor, dim: int) -> Tensor:
    return result * (grad - (widened(grad) * result).sum([dim], True))


@register_derivative(aten.log_softmax.int, "input")
def grad_log_softmax(grad: Tensor, result: Tensor, dim: int) -> Tensor:
    return grad - widened(result).exp() * widened(grad).sum([dim], True)


def through_normalization(
    grad: Tensor, normalized: Tensor, scale: Tensor, dims: list[int]
) -> Tensor:
    """Back through (x - mean) * scale, where the mean and the scale are those of x over `dims`."""
    return scale * (
        grad - grad.mean(dims, True) - normalized * (grad * normalized).mean(dims, True)
    )


@register_derivative(aten.layer_norm.default, "input weight bias")
def grad_layer_norm(
    grad: Tensor, input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    dims = trailing_dims(input, len(normalized_shape))
    mean, scale = moments(widened(input), dims, eps)
    normalized = (input - mean) * scale
    inner = grad if weight is None else grad * weight
    return through_normalization(inner, normalized, scale, dims), grad * normalized, grad


@register_derivative(aten.rms_norm.default, "input weight")
def grad_rms_norm(
    grad: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None,
    eps: float | None,
) -> tuple[Tensor, Tensor]:
    dims = trailing_dims(input, len(normalized_shape))
    scale = conjugated(reciprocal_rms(input, normalized_shape, eps))
    normalized = conjugated(input) * scale
    inner = grad if weight is None else grad * conjugated(weight)
    return scale * (inner - normalized * (inner * normalized).mean(dims, True)), grad * normalized


@register_derivative(aten.group_norm.default, "input weight bias")
def grad_group_norm(
    grad: Tensor, input: Tensor, num_groups: int, weight: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    grouped = in_groups(widened(input), num_groups)
    dims = list(range(2, grouped.dim()))
    mean, scale = moments(grouped, dims, eps)
    normalized = (grouped - mean) * scale
    factor = optional_per_channel(weight, input)
    inner = in_groups(grad if factor is None else grad * factor, num_groups)
    return (
        through_normalization(inner, normalized, scale, dims).reshape(input.shape),
        grad_channel_bias(grad * normalized.reshape(input.shape)),
        grad_channel_bias(grad),
    )


@register_derivative(aten._native_batch_norm_legit.no_stats, "input weight bias")
def grad_batch_norm(
    grad: Tensor, input: Tensor, weight: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    dims, count = batch_dims(input), max(input.size(0) * product(input.shape[2:]), 1)
    mean, rstd = moments(input, dims, eps)
    centered, grad = input - mean, widened(grad)
    for_bias = grad.sum(dims, True)
    for_weight = (centered * grad).sum(dims, True) * rstd
    scale = scaled_and_shifted(rstd, optional_per_channel(weight, input), None)
    for_input = (centered * (for_weight * rstd / -count) + grad - for_bias / count) * scale
    return for_input, for_weight.flatten(), for_bias.flatten()


def over_shared_heads(grad: Tensor, shared: Tensor, enable_gqa: bool) -> Tensor:
    if not enable_gqa or grad.size(-3) == shared.size(-3):
        return grad
    return grad.unflatten(-3, [shared.size(-3), -1]).sum([-3])


@register_derivative(torch.ops.wick.fft.default, "input")
def grad_fft(grad: Tensor, input_sizes: list[int], dim: int, inverse: bool, scale: float) -> Tensor:
    """The transform of a real input leaves out its upper bins, whose gradients are zeros."""
    missing = input_sizes[dim] - grad.size(dim)
    if missing > 0:
        grad = torch.cat(
            [grad, grad.new_zeros(with_size(grad.shape, dim % grad.dim(), missing))], dim
        )
    return smooth_transform(grad, dim, not inverse, scale)


@register_derivative(aten.scaled_dot_product_attention.default, "query key value attn_mask")
def grad_attention(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The weights are made again rather than saved, as they grow with the square of the length."""
    factor = 1.0 / math.sqrt(max(query.size(-1), 1)) if scale is None else scale
    grad = widened(grad)
    scores = attention_scores(query, key, attn_mask, is_causal, scale, enable_gqa)
    weights = aten._safe_softmax(scores, -1)
    for_scores = grad_softmax(grad @ shared_heads(value, query, enable_gqa).mT, weights, -1)
    return (
        for_scores @ shared_heads(key, query, enable_gqa) * factor,
        over_shared_heads(for_scores.mT @ widened(query) * factor, key, enable_gqa),
        over_shared_heads(weights.mT @ grad, value, enable_gqa),
        for_scores,
    )
