"""Linear layers and convolutions whose weights are in packed-parameter objects.

Such an object only holds its tensors and settings (src/subclasses/packed.c). The real packing is a
plan's, which also runs a product of dequantized tensors on their levels.
"""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from .affine import dynamically_rounded
from .quantized_tensors import QUINT8, dequantize, quantize_per_tensor, requantized
from .registry import aten, register_decomposition

quantized = torch.ops.quantized
prepacked = torch.ops.prepacked
wick = torch.ops.wick

PackedLinear: TypeAlias = torch.classes.quantized.LinearPackedParamsBase
PackedConv2d: TypeAlias = torch.classes.quantized.Conv2dPackedParamsBase
PackedConv3d: TypeAlias = torch.classes.quantized.Conv3dPackedParamsBase
MobileLinear: TypeAlias = torch.classes.xnnpack.LinearOpContext
MobileConv2d: TypeAlias = torch.classes.xnnpack.Conv2dOpContext
MobileTransposedConv2d: TypeAlias = torch.classes.xnnpack.TransposeConv2dOpContext


@register_decomposition(aten._saturate_weight_to_fp16.default)
def within_half_range(weight: Tensor) -> Tensor:
    largest = torch.finfo(torch.float16).max
    return weight.clamp(-largest, largest)


def rounded_to_half(weight: Tensor) -> Tensor:
    return within_half_range(weight).half().float()


def packed_linear(values: Tensor, packed: Any) -> Tensor:
    weight, bias = wick.packed_tensors(packed)
    return aten.linear(values, dequantize(weight), bias)


@register_decomposition(quantized.linear.default)
def quantized_linear(
    X: Tensor, W_prepack: PackedLinear, Y_scale_i: float, Y_zero_point_i: int
) -> Tensor:
    return requantized(packed_linear(dequantize(X), W_prepack), X, Y_scale_i, Y_zero_point_i)


@register_decomposition(quantized.linear_relu.default)
def quantized_linear_relu(
    X: Tensor, W_prepack: PackedLinear, Y_scale_i: float, Y_zero_point_i: int
) -> Tensor:
    values = torch.relu(packed_linear(dequantize(X), W_prepack))
    return requantized(values, X, Y_scale_i, Y_zero_point_i)


@register_decomposition(quantized.linear_leaky_relu.default)
def quantized_linear_leaky_relu(
    X: Tensor, W_prepack: PackedLinear, Y_scale_i: float, Y_zero_point_i: int, negative_slope: float
) -> Tensor:
    values = aten.leaky_relu(packed_linear(dequantize(X), W_prepack), negative_slope)
    return requantized(values, X, Y_scale_i, Y_zero_point_i)


@register_decomposition(quantized.linear_tanh.default)
def quantized_linear_tanh(
    X: Tensor, W_prepack: PackedLinear, Y_scale_i: float, Y_zero_point_i: int
) -> Tensor:
    values = torch.tanh(packed_linear(dequantize(X), W_prepack))
    return requantized(values, X, Y_scale_i, Y_zero_point_i)


@register_decomposition(quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default)
def linear_of_rounded_input(
    X: Tensor, X_scale: float, X_zero_point: int, W_prepack: PackedLinear
) -> Tensor:
    rounded = dequantize(quantize_per_tensor(X, X_scale, X_zero_point, QUINT8))
    return packed_linear(rounded, W_prepack)


@register_decomposition(quantized.linear_with_input_q_dq_qweight_dq_relu_output_fp32.default)
def linear_of_rounded_input_relu(
    X: Tensor, X_scale: float, X_zero_point: int, W_prepack: PackedLinear
) -> Tensor:
    return torch.relu(linear_of_rounded_input(X, X_scale, X_zero_point, W_prepack))


@register_decomposition(quantized.linear_dynamic.default)
def dynamic_linear(X: Tensor, W_prepack: PackedLinear, reduce_range: bool) -> Tensor:
    weight, bias = wick.packed_tensors(W_prepack)
    if not torch.ops.prim.is_quantized(weight):
        return half_linear_unpacked(X, weight, bias)
    return packed_linear(dynamically_rounded(X, reduce_range), W_prepack)


@register_decomposition(quantized.linear_relu_dynamic.default)
def dynamic_linear_relu(X: Tensor, W_prepack: PackedLinear, reduce_range: bool) -> Tensor:
    return torch.relu(dynamic_linear(X, W_prepack, reduce_range))


@register_decomposition(quantized.linear_dynamic_fp16_unpacked_weight.default)
def half_linear_unpacked(X: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return aten.linear(X, rounded_to_half(weight), bias)


@register_decomposition(quantized.linear_dynamic_fp16.default)
def half_linear(X: Tensor, W_prepack: PackedLinear) -> Tensor:
    return dynamic_linear(X, W_prepack, False)


@register_decomposition(quantized.linear_relu_dynamic_fp16.default)
def half_linear_relu(X: Tensor, W_prepack: PackedLinear) -> Tensor:
    return dynamic_linear_relu(X, W_prepack, False)


def packed_convolution(values: Tensor, packed: Any, dims: int) -> Tensor:
    weight, bias = wick.packed_tensors(packed)
    stride, padding, dilation, transposed, extra, groups = wick.packed_window(packed)
    filters = dequantize(weight)
    # A one-dimensional convolution is saved as a two-dimensional one, of height 1.
    if dims == 1 and filters.dim() == 4:
        filters = filters.squeeze(2)
    return aten.convolution(
        values, filters, bias, stride[-dims:], padding[-dims:], dilation[-dims:], transposed,
        extra[-dims:], groups,
    )  # fmt: skip


def convolved(qx: Tensor, packed: Any) -> Tensor:
    return packed_convolution(dequantize(qx), packed, qx.dim() - 2)


@register_decomposition(quantized.conv1d.default)
@register_decomposition(quantized.conv2d.new)
@register_decomposition(quantized.conv_transpose1d.default)
@register_decomposition(quantized.conv_transpose2d.default)
def quantized_conv2d(
    qx: Tensor, packed_weight: PackedConv2d, output_scale: float, output_zero_point: int
) -> Tensor:
    return requantized(convolved(qx, packed_weight), qx, output_scale, output_zero_point)


@register_decomposition(quantized.conv3d.new)
@register_decomposition(quantized.conv_transpose3d.default)
def quantized_conv3d(
    qx: Tensor, packed_weight: PackedConv3d, output_scale: float, output_zero_point: int
) -> Tensor:
    return requantized(convolved(qx, packed_weight), qx, output_scale, output_zero_point)


@register_decomposition(quantized.conv1d_relu.default)
@register_decomposition(quantized.conv2d_relu.new)
def quantized_conv2d_relu(
    qx: Tensor, packed_weight: PackedConv2d, output_scale: float, output_zero_point: int
) -> Tensor:
    return requantized(convolved(qx, packed_weight).relu(), qx, output_scale, output_zero_point)


@register_decomposition(quantized.conv3d_relu.new)
def quantized_conv3d_relu(
    qx: Tensor, packed_weight: PackedConv3d, output_scale: float, output_zero_point: int
) -> Tensor:
    return requantized(convolved(qx, packed_weight).relu(), qx, output_scale, output_zero_point)


# Before the packed objects held their settings, each call repeated them. They are ignored.


@register_decomposition(quantized.conv2d.default)
def quantized_conv2d_with_settings(
    qx: Tensor,
    weight: PackedConv2d,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_conv2d(qx, weight, output_scale, output_zero_point)


@register_decomposition(quantized.conv2d_relu.default)
def quantized_conv2d_relu_with_settings(
    qx: Tensor,
    weight: PackedConv2d,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_conv2d_relu(qx, weight, output_scale, output_zero_point)


@register_decomposition(quantized.conv3d.default)
def quantized_conv3d_with_settings(
    qx: Tensor,
    weight: PackedConv3d,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_conv3d(qx, weight, output_scale, output_zero_point)


@register_decomposition(quantized.conv3d_relu.default)
def quantized_conv3d_relu_with_settings(
    qx: Tensor,
    weight: PackedConv3d,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_conv3d_relu(qx, weight, output_scale, output_zero_point)


@register_decomposition(quantized.conv2d_add.default)
def quantized_conv2d_add(
    qx: Tensor,
    qaccum: Tensor,
    packed_weight: PackedConv2d,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    addend = dequantize(qaccum)
    return requantized(convolved(qx, packed_weight) + addend, qx, output_scale, output_zero_point)


@register_decomposition(quantized.conv2d_add_relu.default)
def quantized_conv2d_add_relu(
    qx: Tensor,
    qaccum: Tensor,
    packed_weight: PackedConv2d,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_conv2d_add(qx, qaccum, packed_weight, output_scale, output_zero_point).relu()


@register_decomposition(quantized.conv1d_dynamic.default)
@register_decomposition(quantized.conv2d_dynamic.default)
@register_decomposition(quantized.conv_transpose1d_dynamic.default)
@register_decomposition(quantized.conv_transpose2d_dynamic.default)
def dynamic_conv2d(qx: Tensor, packed_weight: PackedConv2d, reduce_range: bool) -> Tensor:
    return dynamic_convolution(qx, packed_weight, reduce_range)


@register_decomposition(quantized.conv3d_dynamic.default)
@register_decomposition(quantized.conv_transpose3d_dynamic.default)
def dynamic_conv3d(qx: Tensor, packed_weight: PackedConv3d, reduce_range: bool) -> Tensor:
    return dynamic_convolution(qx, packed_weight, reduce_range)


def dynamic_convolution(input: Tensor, packed: Any, reduce_range: bool) -> Tensor:
    """PyTorch rounds the result too, to the levels that it chose for the input."""
    qx = aten.quantize_per_tensor_dynamic(input, QUINT8, reduce_range)
    return dequantize(requantized(convolved(qx, packed), qx, qx.q_scale(), qx.q_zero_point()))


@register_decomposition(quantized.conv1d_unpack.default)
@register_decomposition(quantized.conv_transpose1d_unpack.default)
def unpack_conv1d(packed_weights: PackedConv2d) -> tuple[Tensor, Tensor | None]:
    weight, bias = wick.packed_tensors(packed_weights)
    return weight.squeeze(2) if weight.dim() == 4 else weight, bias


def within_packed_bounds(values: Tensor, packed: Any) -> Tensor:
    low, high = wick.packed_bounds(packed)
    return values if low is None and high is None else torch.clamp(values, low, high)


@register_decomposition(prepacked.linear_clamp_run.default)
def mobile_linear(X: Tensor, W_prepack: MobileLinear) -> Tensor:
    return within_packed_bounds(packed_linear(X, W_prepack), W_prepack)


@register_decomposition(prepacked.conv2d_clamp_run.default)
def mobile_conv2d(X: Tensor, W_prepack: MobileConv2d) -> Tensor:
    return within_packed_bounds(packed_convolution(X, W_prepack, 2), W_prepack)


@register_decomposition(prepacked.conv2d_transpose_clamp_run.default)
def mobile_transposed_conv2d(X: Tensor, W_prepack: MobileTransposedConv2d) -> Tensor:
    return within_packed_bounds(packed_convolution(X, W_prepack, 2), W_prepack)
