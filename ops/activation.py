"""Activation functions. relu, gelu, silu, sigmoid and tanh are primitives."""

import torch
from torch import Generator, Tensor
from torch.types import Number

from .arithmetic import scaled
from .common import wrap_dim
from .dtypes import check_same_dtype
from .registry import aten, register_decomposition


@register_decomposition(aten.hardtanh.default, dtypes="integer|floating")
def hardtanh(input: Tensor, min_val: Number, max_val: Number) -> Tensor:
    if input.is_floating_point():
        return aten.clamp.default(input, min_val, max_val)
    low, high = int(min_val), int(max_val)
    if input.dtype == torch.uint8 and min(low, high) < 0:
        raise RuntimeError(f"uint8 cannot be limited to [{low}, {high}]")
    return aten.clamp.default(input, low, high)


@register_decomposition(aten.relu6.default, dtypes="integer|floating")
def relu6(input: Tensor) -> Tensor:
    return aten.hardtanh(input, 0, 6)


@register_decomposition(aten.hardsigmoid.default, dtypes="floating", promotion="widen")
def hardsigmoid(input: Tensor) -> Tensor:
    return torch.clamp(input + 3, 0, 6) / 6


@register_decomposition(aten.hardswish.default, dtypes="floating", promotion="widen")
def hardswish(input: Tensor) -> Tensor:
    return input * torch.clamp(input + 3, 0, 6) / 6


@register_decomposition(aten.threshold.default, dtypes="integer|floating", promotion="widen")
def threshold(input: Tensor, threshold: Number, value: Number) -> Tensor:
    if input.is_floating_point():
        return torch.where(input <= threshold, value, input)
    return torch.where(input <= int(threshold), int(value), input)


@register_decomposition(aten.hardshrink.default, dtypes="floating")
def hardshrink(input: Tensor, lambd: Number) -> Tensor:
    return torch.where(input.abs() <= lambd, 0, input)


@register_decomposition(aten.softshrink.default, dtypes="floating", promotion="widen")
def softshrink(input: Tensor, lambd: Number) -> Tensor:
    width = float(lambd)
    if not width >= 0:
        raise RuntimeError(f"lambd must be at least 0, not {width}")
    return input - torch.clamp(input, -width, width)


@register_decomposition(aten.leaky_relu.default, dtypes="floating", promotion="widen")
def leaky_relu(input: Tensor, negative_slope: Number) -> Tensor:
    return torch.where(input > 0, input, input * negative_slope)


@register_decomposition(aten._prelu_kernel.default, dtypes="floating")
def prelu_broadcasting(input: Tensor, weight: Tensor) -> Tensor:
    check_same_dtype(input, weight)
    return torch.where(input > 0, input, input * weight)


@register_decomposition(aten.prelu.default)
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    channels = input.size(1) if input.dim() > 1 else 1
    if weight.dim() > 1 or (weight.numel() != 1 and weight.numel() != channels):
        raise RuntimeError(f"{channels} channels need as many weights or one, not {weight.shape}")
    sizes = [weight.numel() if dim == 1 else 1 for dim in range(input.dim())]
    return aten._prelu_kernel(input, weight.reshape(sizes))


@register_decomposition(aten.elu.default, dtypes="floating", promotion="widen")
def elu(input: Tensor, alpha: Number, scale: Number, input_scale: Number) -> Tensor:
    below = torch.expm1(scaled(input, input_scale))
    return scaled(torch.where(input > 0, input, scaled(below, alpha)), scale)


@register_decomposition(aten.selu.default)
def selu(input: Tensor) -> Tensor:
    return aten.elu(input, 1.6732632423543772, 1.0507009873554805)


@register_decomposition(aten.celu.default)
def celu(input: Tensor, alpha: Number) -> Tensor:
    if float(alpha) == 0:
        raise RuntimeError("alpha cannot be 0")
    return aten.elu(input, alpha, 1.0, 1 / float(alpha))


@register_decomposition(aten.softplus.default, dtypes="floating", promotion="widen")
def softplus(input: Tensor, beta: Number, threshold: Number) -> Tensor:
    steep = scaled(input, beta)
    return torch.where(steep > threshold, input, torch.log1p(torch.exp(steep)) / beta)


@register_decomposition(aten.mish.default, dtypes="floating", promotion="widen")
def mish(input: Tensor) -> Tensor:
    # tanh(log(1 + e)) is a ratio of polynomials in e, and is 1 to any precision beyond the clamp.
    e = torch.exp(torch.clamp(input, None, 30))
    numerator = e * (e + 2)
    return input * (numerator / (numerator + 2))


@register_decomposition(aten.log_sigmoid_forward.default, dtypes="floating", promotion="widen")
def log_sigmoid_forward(input: Tensor) -> tuple[Tensor, Tensor]:
    decay = torch.exp(-input.abs())
    return torch.clamp(input, None, 0) - torch.log1p(decay), decay


@register_decomposition(aten.log_sigmoid.default)
def log_sigmoid(input: Tensor) -> Tensor:
    return aten.log_sigmoid_forward(input)[0]


@register_decomposition(aten.glu.default, dtypes="floating", promotion="widen")
def glu(input: Tensor, dim: int) -> Tensor:
    if input.dim() == 0:
        raise RuntimeError("the input needs a dimension to halve")
    size = input.size(wrap_dim(dim, input.dim()))
    if size % 2 != 0:
        raise RuntimeError(f"dimension {dim} has the odd size {size}, so it cannot be halved")
    half = size // 2
    return input.narrow(dim, 0, half) * torch.sigmoid(input.narrow(dim, half, half))


@register_decomposition(
    aten.rrelu_with_noise_functional.default, dtypes="floating", promotion="widen"
)
def rrelu_with_noise_functional(
    input: Tensor,
    noise: Tensor,
    lower: Number,
    upper: Number,
    training: bool,
    generator: Generator | None,
) -> tuple[Tensor, Tensor]:
    low, high = float(lower), float(upper)
    if low > high:
        raise RuntimeError(f"the lower bound {low} is above the upper bound {high}")
    if not training:
        return aten.leaky_relu(input, (low + high) / 2), noise.clone()
    slopes = torch.where(input <= 0, torch.empty_like(input).uniform_(low, high), 1)
    return input * slopes, slopes


@register_decomposition(aten.rrelu_with_noise.default)
def rrelu_with_noise(
    input: Tensor,
    noise: Tensor,
    lower: Number,
    upper: Number,
    training: bool,
    generator: Generator | None,
) -> Tensor:
    result, slopes = aten.rrelu_with_noise_functional(input, noise, lower, upper, training)
    if training:
        noise.copy_(slopes)
    return result


@register_decomposition(aten.rrelu_with_noise_.default)
def rrelu_with_noise_(
    input: Tensor,
    noise: Tensor,
    lower: Number,
    upper: Number,
    training: bool,
    generator: Generator | None,
) -> Tensor:
    return input.copy_(aten.rrelu_with_noise(input, noise, lower, upper, training))


@register_decomposition(aten.rrelu.default)
def rrelu(
    input: Tensor, lower: Number, upper: Number, training: bool, generator: Generator | None
) -> Tensor:
    return aten.rrelu_with_noise(input, torch.empty_like(input), lower, upper, training)
