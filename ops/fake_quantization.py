"""Fake quantization, which rounds to the nearest level and stays in floating point.

Gradients pass straight through the rounding, wherever the level is within range.
"""

import torch
from torch import Tensor

from .affine import (
    along_axis,
    dynamic_parameters,
    for_whole_tensor,
    level_by_numbers,
    level_by_tensors,
)
from .common import widened, wrap_dim
from .registry import aten, register_decomposition, register_derivative


def check_fake_levels(input: Tensor, low: int, high: int) -> None:
    if not input.is_floating_point():
        raise RuntimeError("fake quantization takes a floating-point tensor")
    if low > high:
        raise RuntimeError(f"quant_min {low} is above quant_max {high}")


def clamped_levels(levels: Tensor, low: int, high: int) -> tuple[Tensor, Tensor]:
    """The levels, with NaN as the lowest, and which of them were within range."""
    return torch.where(levels >= low, levels.clamp(max=high), low), (levels >= low) & (
        levels <= high
    )


def fake_quantized(
    input: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int
) -> tuple[Tensor, Tensor]:
    check_fake_levels(input, low, high)
    values, step, zero = widened(input), scale.float(), zero_point.float()
    if zero_point.is_floating_point():
        nearest = torch.round(values * step.reciprocal() + zero)
    else:
        nearest = level_by_tensors(values, step, zero)
    levels, inside = clamped_levels(nearest, low, high)
    return ((levels - zero) * step).to(input.dtype), inside


@register_decomposition(aten.fake_quantize_per_tensor_affine_cachemask.default)
def fake_quantize_with_mask(
    input: Tensor, scale: float, zero_point: int, quant_min: int, quant_max: int
) -> tuple[Tensor, Tensor]:
    check_fake_levels(input, quant_min, quant_max)
    if not quant_min <= zero_point <= quant_max:
        raise RuntimeError(f"the zero point {zero_point} is outside {quant_min} to {quant_max}")
    nearest = level_by_numbers(widened(input), scale, zero_point)
    levels, inside = clamped_levels(nearest, quant_min, quant_max)
    return ((levels - zero_point) * scale).to(input.dtype), inside


@register_decomposition(aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams.default)
def fake_quantize_if_enabled(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    fake_quant_enabled: Tensor,
    quant_min: int,
    quant_max: int,
) -> tuple[Tensor, Tensor]:
    result, inside = fake_quantized(
        input, for_whole_tensor(scale), for_whole_tensor(zero_point).long(), quant_min, quant_max
    )
    is_off = for_whole_tensor(fake_quant_enabled) == 0
    return torch.where(is_off, input, result), inside | is_off


@register_decomposition(aten.fake_quantize_per_channel_affine_cachemask.default)
def fake_quantize_channels_with_mask(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> tuple[Tensor, Tensor]:
    scale, zero_point = along_axis(scale, input, axis), along_axis(zero_point, input, axis)
    return fake_quantized(input, scale, zero_point, quant_min, quant_max)


@register_derivative(aten.fake_quantize_per_tensor_affine_cachemask.default, "input")
@register_derivative(
    aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams.default, "input"
)
@register_derivative(aten.fake_quantize_per_channel_affine_cachemask.default, "input")
def grad_fake_quantize(grad: Tensor, result1: Tensor) -> Tensor:
    return grad * result1


@register_decomposition(aten.fake_quantize_per_tensor_affine_cachemask_backward.default)
@register_decomposition(aten.fake_quantize_per_channel_affine_cachemask_backward.default)
def fake_quantize_backward(grad: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool or mask.numel() != grad.numel():
        raise RuntimeError(f"the mask must be bool and fit sizes {grad.shape}")
    return grad * mask


@register_decomposition(aten.fake_quantize_per_tensor_affine.default)
def fake_quantize(
    input: Tensor, scale: float, zero_point: int, quant_min: int, quant_max: int
) -> Tensor:
    return aten.fake_quantize_per_tensor_affine_cachemask(
        input, scale, zero_point, quant_min, quant_max
    )[0]


@register_decomposition(aten.fake_quantize_per_tensor_affine.tensor_qparams)
def fake_quantize_by_tensors(
    input: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int
) -> Tensor:
    return aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams(
        input, scale.detach(), zero_point.detach(), torch.ones([1]), quant_min, quant_max
    )[0]


@register_decomposition(aten.fake_quantize_per_channel_affine.default)
def fake_quantize_channels(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    return aten.fake_quantize_per_channel_affine_cachemask(
        input, scale.detach(), zero_point.detach(), axis, quant_min, quant_max
    )[0]


@register_decomposition(torch.ops.quantized_decomposed.fake_quant_per_channel.default)
def fake_quantize_channels_decomposed(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    return fake_quantize_channels(input, scales, zero_points.int(), axis, quant_min, quant_max)


def carrying_gradient(value: Tensor, source: Tensor, factor: float) -> Tensor:
    """`value`, whose gradient goes to `source`, times `factor`."""
    return value.detach() + (source - source.detach()) * factor


def learnably_quantized(
    input: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int, factor: float
) -> Tensor:
    """Learned step size quantization: the scale and the zero point have gradients too."""
    check_fake_levels(input, low, high)
    step = carrying_gradient(scale, scale, factor)
    zero = carrying_gradient(zero_point.round().clamp(low, high), zero_point, factor)
    levels, inside = clamped_levels(level_by_tensors(widened(input), step, zero), low, high)
    unrounded = torch.where(inside, torch.where(inside, input, 0.0) / step + zero, 0.0)
    return ((carrying_gradient(levels, unrounded, 1.0) - zero) * step).to(input.dtype)


@register_decomposition(aten._fake_quantize_learnable_per_tensor_affine.default)
def fake_quantize_learnable(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: int,
    quant_max: int,
    grad_factor: float,
) -> Tensor:
    scale, zero_point = for_whole_tensor(scale), for_whole_tensor(zero_point)
    return learnably_quantized(input, scale, zero_point, quant_min, quant_max, grad_factor)


@register_decomposition(aten._fake_quantize_learnable_per_channel_affine.default)
def fake_quantize_channels_learnable(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
    grad_factor: float,
) -> Tensor:
    scale, zero_point = along_axis(scale, input, axis), along_axis(zero_point, input, axis)
    return learnably_quantized(input, scale, zero_point, quant_min, quant_max, grad_factor)


def track_extreme(average: Tensor, seen: Tensor, observer_on: Tensor, rate: float) -> None:
    """An infinite average has seen nothing yet."""
    latest = seen.reshape(average.shape)
    moved = torch.where(average.isinf(), latest, average + rate * (latest - average))
    average.copy_(torch.where(for_whole_tensor(observer_on) != 0, moved, average))


def observer_parameters(
    lowest: Tensor, highest: Tensor, low: int, high: int, symmetric: bool
) -> tuple[Tensor, Tensor]:
    scale, zero_point = dynamic_parameters(lowest, highest, low, high)
    if not symmetric:
        return scale, zero_point
    half = max((high - low) // 2, 1)
    reach = torch.maximum(lowest / -(half + 1), highest / half)
    even_scale = dynamic_parameters(reach * -(half + 1), reach * half, low, high)[0]
    straddles = (lowest < 0) & (highest > 0)
    middle = float(round((low + high) / 2))
    return torch.where(straddles, even_scale, scale), torch.where(straddles, middle, zero_point)


@register_decomposition(aten._fused_moving_avg_obs_fq_helper.default)
def observe_and_fake_quantize_with_mask(
    input: Tensor,
    observer_on: Tensor,
    fake_quant_on: Tensor,
    running_min: Tensor,
    running_max: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    averaging_const: float,
    quant_min: int,
    quant_max: int,
    ch_axis: int,
    per_row_fake_quant: bool,
    symmetric_quant: bool,
) -> tuple[Tensor, Tensor]:
    axis = wrap_dim(ch_axis, input.dim()) if per_row_fake_quant else 0
    channels = input.size(axis) if per_row_fake_quant else 1
    if running_min.numel() != channels or scale.numel() != channels:
        raise RuntimeError(
            f"the observer has sizes {running_min.shape} for {channels} channels; "
            "run the model once before saving it"
        )
    rows = input.detach().movedim(axis, 0).reshape([channels, -1])
    track_extreme(running_min, rows.amin(1), observer_on, averaging_const)
    track_extreme(running_max, rows.amax(1), observer_on, averaging_const)
    is_off = for_whole_tensor(fake_quant_on) == 0
    step, zero = observer_parameters(
        running_min, running_max, quant_min, quant_max, symmetric_quant
    )
    scale.copy_(torch.where(is_off, scale, step))
    zero_point.copy_(torch.where(is_off, zero_point, zero))
    result, inside = aten.fake_quantize_per_channel_affine_cachemask(
        input, scale.clone(), zero_point.clone(), axis, quant_min, quant_max
    )
    return torch.where(is_off, input, result), inside | is_off


@register_decomposition(aten._fused_moving_avg_obs_fq_helper_functional.default)
def observe_and_fake_quantize_functional(
    input: Tensor,
    observer_on: Tensor,
    fake_quant_on: Tensor,
    running_min: Tensor,
    running_max: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    averaging_const: float,
    quant_min: int,
    quant_max: int,
    ch_axis: int,
    per_row_fake_quant: bool,
    symmetric_quant: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    low, high, step, zero = (
        running_min.clone(),
        running_max.clone(),
        scale.clone(),
        zero_point.clone(),
    )
    result, inside = observe_and_fake_quantize_with_mask(
        input, observer_on, fake_quant_on, low, high, step, zero, averaging_const,
        quant_min, quant_max, ch_axis, per_row_fake_quant, symmetric_quant,
    )  # fmt: skip
    return result, inside, low, high, step, zero


@register_decomposition(aten.fused_moving_avg_obs_fake_quant.default)
def observe_and_fake_quantize(
    input: Tensor,
    observer_on: Tensor,
    fake_quant_on: Tensor,
    running_min: Tensor,
    running_max: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    averaging_const: float,
    quant_min: int,
    quant_max: int,
    ch_axis: int,
    per_row_fake_quant: bool,
    symmetric_quant: bool,
) -> Tensor:
    if input.numel() == 0:
        return input.clone()
    return observe_and_fake_quantize_with_mask(
        input, observer_on, fake_quant_on, running_min, running_max, scale, zero_point,
        averaging_const, quant_min, quant_max, ch_axis, per_row_fake_quant, symmetric_quant,
    )[0]  # fmt: skip
