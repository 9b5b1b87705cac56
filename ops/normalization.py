"""Normalization layers.

Kernels serve layer_norm, rms_norm and group_norm in float32 and narrower, after checking their
arguments; the functions here are their reference. The forms that also return statistics compute
them apart from the result, so that a plan drops them when nothing uses them.
"""

import torch
from torch import Tensor

from .common import product, widened
from .registry import aten, register_decomposition


def trailing_dims(input: Tensor, count: int) -> list[int]:
    return [d for d in range(input.dim() - count, input.dim())]


def batch_dims(input: Tensor) -> list[int]:
    """All but that of the channels."""
    return [d for d in range(input.dim()) if d != 1]


def moments(input: Tensor, dims: list[int], eps: float) -> tuple[Tensor, Tensor]:
    """The mean and the reciprocal of the standard deviation, widened and with `dims` kept."""
    variance, mean = torch.var_mean(widened(input), dims, correction=0, keepdim=True)
    return mean, torch.rsqrt(variance + eps)


def scaled_and_shifted(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    result = input
    if weight is not None:
        result = result * weight
    if bias is not None:
        result = result + bias
    return result


def statistics_dtype(input: Tensor, first: Tensor | None, second: Tensor | None) -> int:
    """That of the parameters, which may be float32 beside a narrower input."""
    if first is not None:
        return first.dtype
    if second is not None:
        return second.dtype
    return input.dtype


def per_channel(values: Tensor, input: Tensor) -> Tensor:
    return values.reshape([input.size(1)] + [1] * (input.dim() - 2))


def optional_per_channel(values: Tensor | None, input: Tensor) -> Tensor | None:
    if values is None:
        return None
    return per_channel(values, input)


@register_decomposition(aten.layer_norm.default)
def layer_norm(
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    cudnn_enable: bool,
) -> Tensor:
    mean, rstd = moments(input, trailing_dims(input, len(normalized_shape)), eps)
    return scaled_and_shifted((input.contiguous() - mean) * rstd, weight, bias).to(input.dtype)


@register_decomposition(aten.native_layer_norm.default)
def native_layer_norm(
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    result = aten.layer_norm(input, normalized_shape, weight, bias, eps)
    mean, rstd = moments(input, trailing_dims(input, len(normalized_shape)), eps)
    if product(normalized_shape) == 0:
        mean = torch.zeros_like(mean)
    dtype = statistics_dtype(input, weight, bias)
    return result, mean.to(dtype), rstd.to(dtype)


def reciprocal_rms(input: Tensor, normalized_shape: list[int], eps: float | None) -> Tensor:
    """As in PyTorch, a complex number is squared as it is, and not by its magnitude."""
    values = widened(input)
    squares, epsilon = values * values, torch.finfo(values.dtype).eps
    if eps is not None:
        epsilon = eps
    dims = trailing_dims(input, len(normalized_shape))
    return torch.rsqrt(torch.mean(squares, dims, True) + epsilon)


@register_decomposition(aten.rms_norm.default)
def rms_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None
) -> Tensor:
    scaled = input * reciprocal_rms(input, normalized_shape, eps)
    return scaled_and_shifted(scaled, weight, None).to(input.dtype)


@register_decomposition(aten._fused_rms_norm.default)
def fused_rms_norm(
    input: Tensor, normalized_shape: list[int], weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    result = aten.rms_norm(input, normalized_shape, weight, eps)
    return result, reciprocal_rms(input, normalized_shape, eps)


def in_groups(input: Tensor, groups: int) -> Tensor:
    """[batch, groups, channels of a group, positions]."""
    return input.reshape([input.size(0), groups, input.size(1) // groups, product(input.shape[2:])])


@register_decomposition(aten.group_norm.default)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    grouped = in_groups(input, num_groups)
    mean, rstd = moments(grouped, [2, 3], eps)
    result = scaled_and_shifted(
        ((grouped - mean) * rstd).reshape(input.shape),
        optional_per_channel(weight, input),
        optional_per_channel(bias, input),
    )
    return result.to(input.dtype)


@register_decomposition(aten.native_group_norm.default)
def native_group_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if input.dim() < 2 or [N, C, HxW] != input.shape[:2] + [product(input.shape[2:])]:
        raise RuntimeError(f"size {input.shape} does not match N={N}, C={C} and HxW={HxW}")
    result = aten.group_norm(input, group, weight, bias, eps)
    mean, rstd = moments(in_groups(input, group), [2, 3], eps)
    dtype = statistics_dtype(input, weight, bias)
    return result, mean.reshape([N, group]).to(dtype), rstd.reshape([N, group]).to(dtype)


def check_channel_values(values: Tensor | None, name: str, input: Tensor) -> None:
    if values is not None:
        if values.numel() != input.size(1):
            raise RuntimeError(
                f"{name} should contain {input.size(1)} elements, not {values.numel()}"
            )
        if values.dtype != input.dtype and values.dtype != widened(input).dtype:
            raise RuntimeError(f"{name} must have the input's dtype, or float32 for a narrower one")


def check_channel_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
) -> None:
    if input.dim() < 2 or not input.is_floating_point():
        raise RuntimeError(f"expected floating point [batch, channels, ...], got {input.shape}")
    check_channel_values(weight, "weight", input)
    check_channel_values(bias, "bias", input)
    check_channel_values(running_mean, "running_mean", input)
    check_channel_values(running_var, "running_var", input)


def blend_into(running: Tensor | None, latest: Tensor, momentum: float) -> None:
    if running is not None:
        running.copy_(
            widened(running) * (1.0 - momentum) + latest.reshape(running.shape) * momentum
        )


def unbiased(variance: Tensor, count: int) -> Tensor:
    return variance * count / (count - 1)


def batch_norm_inference(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, var: Tensor, eps: float
) -> Tensor:
    """One multiplication and one addition by constants, which a plan folds into a convolution."""
    scale = torch.rsqrt(widened(var) + eps)
    if weight is not None:
        scale = scale * weight
    shift = -mean * scale
    if bias is not None:
        shift = shift + bias
    result = widened(input) * per_channel(scale, input) + per_channel(shift, input)
    return result.to(input.dtype)


@register_decomposition(aten.native_batch_norm.default)
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    check_channel_norm(input, weight, bias, running_mean, running_var)
    dtype = statistics_dtype(input, weight, running_mean)
    if not training:
        if running_mean is not None and running_var is not None:
            result = batch_norm_inference(input, weight, bias, running_mean, running_var, eps)
            return result, torch.empty([0], dtype=dtype), torch.empty([0], dtype=dtype)
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    if input.numel() > 0 and (running_mean is not None or running_var is not None):
        variance, mean = torch.var_mean(
            widened(input.detach()), batch_dims(input), correction=0, keepdim=True
        )
        blend_into(running_mean, mean, momentum)
        blend_into(running_var, unbiased(variance, input.numel() // input.size(1)), momentum)
    # That form has the derivative. A plan computes the statistics once for both.
    result, mean, rstd = aten._native_batch_norm_legit.no_stats(
        input, weight, bias, True, momentum, eps
    )
    return result, mean.to(dtype), rstd.to(dtype)


@register_decomposition(aten.batch_norm.default)
def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    if input.numel() == 0:
        return input.clone()
    return aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps
    )[0]


@register_decomposition(aten._native_batch_norm_legit.default)
def batch_norm_legit(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    return aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps
    )


@register_decomposition(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    check_channel_norm(input, weight, bias, None, None)
    if not training:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    mean, rstd = moments(input, batch_dims(input), eps)
    scale = scaled_and_shifted(rstd, optional_per_channel(weight, input), None)
    result = scaled_and_shifted(input - mean, scale, optional_per_channel(bias, input))
    dtype = statistics_dtype(input, weight, None)
    return result.to(input.dtype), mean.flatten().to(dtype), rstd.flatten().to(dtype)


@register_decomposition(aten._native_batch_norm_legit_no_training.default)
def batch_norm_without_training(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    return aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, False, momentum, eps
    )


@register_decomposition(aten._native_batch_norm_legit_functional.default)
def batch_norm_functional(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    next_mean = running_mean.clone()
    next_var = running_var.clone()
    result, mean, rstd = aten.native_batch_norm(
        input, weight, bias, next_mean, next_var, training, momentum, eps
    )
    return result, mean, rstd, next_mean, next_var


def no_reserve() -> Tensor:
    """The workspace that only cuDNN fills."""
    return torch.empty([0], dtype=torch.uint8)


@register_decomposition(aten._batch_norm_impl_index.default)
def batch_norm_impl_index(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int]:
    result, mean, rstd = aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps
    )
    return result, mean, rstd, no_reserve(), 0


@register_decomposition(aten._batch_norm_with_update.default)
def batch_norm_with_update(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    result, mean, rstd = aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, True, momentum, eps
    )
    return result, mean, rstd, no_reserve()


@register_decomposition(aten._batch_norm_with_update_functional.default)
def batch_norm_with_update_functional(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    result, mean, rstd, next_mean, next_var = batch_norm_functional(
        input, weight, bias, running_mean, running_var, True, momentum, eps
    )
    return result, mean, rstd, no_reserve(), next_mean, next_var


@register_decomposition(aten._batch_norm_no_update.default)
def batch_norm_no_update(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    result, mean, rstd = aten.native_batch_norm(
        input, weight, bias, running_mean, running_var, False, momentum, eps
    )
    return result, mean, rstd, no_reserve()


@register_decomposition(aten.instance_norm.default)
def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    if not use_input_stats:
        return aten.batch_norm(
            input, weight, bias, running_mean, running_var, False, momentum, eps, False
        ).contiguous()
    check_channel_norm(input, weight, bias, running_mean, running_var)
    if input.numel() == 0:
        return input.clone()
    if running_mean is not None or running_var is not None:
        variance, mean = torch.var_mean(widened(in_groups(input, input.size(1))), [2, 3])
        blend_into(running_mean, torch.mean(mean, [0]), momentum)
        blend_into(running_var, torch.mean(variance, [0]), momentum)
    return aten.group_norm(input, input.size(1), weight, bias, eps).contiguous()


@register_decomposition(aten._weight_norm_interface.default, dtypes="floating")
def weight_norm_with_norms(v: Tensor, g: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    norms = aten.norm_except_dim(widened(v), 2, dim)
    return (v * (g / norms)).to(v.dtype), norms


@register_decomposition(aten._weight_norm.default, dtypes="floating")
def weight_norm(v: Tensor, g: Tensor, dim: int) -> Tensor:
    return weight_norm_with_norms(v, g, dim)[0]
