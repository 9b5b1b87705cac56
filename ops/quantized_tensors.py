"""PyTorch's quantized tensors, and the operators on them that have no packed weight.

src/subclasses/affine.c holds the levels and their parameters together. Nearly every operator here
dequantizes, computes in float32 and quantizes again, which a plan makes one pass over the levels.
"""

import torch
from torch import Tensor

from .affine import (
    along_axis,
    dynamic_parameters,
    level_by_numbers,
    level_by_tensors,
    level_range,
    real_by_numbers,
    real_by_tensors,
)
from .dtypes import dtype_text
from .registry import Number, aten, register_decomposition

quantized = torch.ops.quantized

# PyTorch's numbers for its quantized dtypes, and for the scheme with one scale.
QINT8 = 12
QUINT8 = 13
QINT32 = 14
PER_TENSOR_AFFINE = 0


def level_dtype(dtype: int) -> int:
    if dtype not in [QINT8, QUINT8, QINT32]:
        name = torch.ops.wick.dtype_name(dtype)
        raise RuntimeError(f"expected quint8, qint8 or qint32, not {name}")
    return torch.int8 if dtype == QINT8 else torch.uint8 if dtype == QUINT8 else torch.int32


def saturated(levels: Tensor, dtype: int) -> Tensor:
    stored = level_dtype(dtype)
    low, high = level_range(stored)
    # float32 cannot hold the highest int32.
    return (levels.double() if dtype == QINT32 else levels).clamp(low, high).to(stored)


def check_quantizable(input: Tensor) -> None:
    if input.dtype in [QINT8, QUINT8, QINT32]:
        raise RuntimeError("the tensor is quantized already")
    if input.dtype != torch.float32:
        raise RuntimeError(f"only float32 can be quantized, not {dtype_text(input)}")


@register_decomposition(aten.quantize_per_tensor.default)
def quantize_per_tensor(input: Tensor, scale: float, zero_point: int, dtype: int) -> Tensor:
    check_quantizable(input)
    levels = saturated(level_by_numbers(input, scale, zero_point), dtype)
    return aten._make_per_tensor_quantized_tensor(levels, scale, zero_point)


@register_decomposition(aten.quantize_per_tensor.tensor_qparams)
def quantize_per_tensor_by_tensors(
    input: Tensor, scale: Tensor, zero_point: Tensor, dtype: int
) -> Tensor:
    return quantize_per_tensor(input, float(scale), int(zero_point), dtype)


@register_decomposition(aten.quantize_per_tensor.tensors)
def quantize_each_tensor(
    tensors: list[Tensor], scales: Tensor, zero_points: Tensor, dtype: int
) -> list[Tensor]:
    return [
        quantize_per_tensor_by_tensors(tensor, scales[i], zero_points[i], dtype)
        for i, tensor in enumerate(tensors)
    ]


def parameters_for(input: Tensor, dtype: int, reduce_range: bool) -> tuple[float, int]:
    low, high = level_range(level_dtype(dtype))
    if reduce_range:
        low, high = low // 2, high // 2
    scale, zero_point = dynamic_parameters(input.min(), input.max(), low, high)
    return float(scale), int(zero_point)


@register_decomposition(aten._choose_qparams_per_tensor.default)
def choose_parameters_per_tensor(input: Tensor, reduce_range: bool) -> tuple[float, int]:
    return parameters_for(input, QUINT8, reduce_range)


@register_decomposition(aten.quantize_per_tensor_dynamic.default)
def quantize_per_tensor_dynamic(input: Tensor, dtype: int, reduce_range: bool) -> Tensor:
    if dtype == torch.float16:
        return input.to(dtype)
    scale, zero_point = parameters_for(input, dtype, reduce_range)
    return quantize_per_tensor(input, scale, zero_point, dtype)


@register_decomposition(aten.quantize_per_channel.default)
def quantize_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: int
) -> Tensor:
    check_quantizable(input)
    scale, zero = along_axis(scales, input, axis).float(), along_axis(zero_points, input, axis)
    if zero.is_floating_point():
        levels = torch.round(input * scale.reciprocal() + zero.float())
    else:
        levels = level_by_tensors(input, scale, zero)
    return aten._make_per_channel_quantized_tensor(
        saturated(levels, dtype), scales, zero_points, axis
    )


@register_decomposition(aten.dequantize.self)
def dequantize(input: Tensor) -> Tensor:
    if not torch.ops.prim.is_quantized(input):
        return input.to(torch.float32)
    levels = input.int_repr()
    if input.qscheme() == PER_TENSOR_AFFINE:
        return real_by_numbers(levels, input.q_scale(), input.q_zero_point(), torch.float32)
    axis = input.q_per_channel_axis()
    scales = along_axis(input.q_per_channel_scales(), levels, axis)
    zero_points = along_axis(input.q_per_channel_zero_points(), levels, axis)
    return real_by_tensors(levels, scales, zero_points, torch.float32)


@register_decomposition(aten.dequantize.tensor)
def dequantize_tensor(qtensor: Tensor) -> Tensor:
    return dequantize(qtensor)


@register_decomposition(aten.dequantize.tensors)
def dequantize_tensors(tensors: list[Tensor]) -> list[Tensor]:
    return [dequantize(tensor) for tensor in tensors]


@register_decomposition(aten.dequantize.list)
def dequantize_list(qtensors: list[Tensor]) -> list[Tensor]:
    return dequantize_tensors(qtensors)


def requantized(values: Tensor, like: Tensor, scale: float, zero_point: int) -> Tensor:
    return quantize_per_tensor(values, scale, zero_point, like.dtype)


@register_decomposition(quantized.add.default)
def quantized_add(qa: Tensor, qb: Tensor, scale: float, zero_point: int) -> Tensor:
    return requantized(dequantize(qa) + dequantize(qb), qa, scale, zero_point)


@register_decomposition(quantized.add_relu.default)
def quantized_add_relu(qa: Tensor, qb: Tensor, scale: float, zero_point: int) -> Tensor:
    return requantized(torch.relu(dequantize(qa) + dequantize(qb)), qa, scale, zero_point)


@register_decomposition(quantized.mul.default)
def quantized_mul(qa: Tensor, qb: Tensor, scale: float, zero_point: int) -> Tensor:
    return requantized(dequantize(qa) * dequantize(qb), qa, scale, zero_point)


@register_decomposition(quantized.mul_relu.default)
def quantized_mul_relu(qa: Tensor, qb: Tensor, scale: float, zero_point: int) -> Tensor:
    return requantized(torch.relu(dequantize(qa) * dequantize(qb)), qa, scale, zero_point)


@register_decomposition(quantized.matmul.default)
def quantized_matmul(qa: Tensor, qb: Tensor, scale: float, zero_point: int) -> Tensor:
    return requantized(dequantize(qa) @ dequantize(qb), qa, scale, zero_point)


@register_decomposition(quantized.add.Scalar)
@register_decomposition(quantized.add_scalar.default)
def quantized_add_number(qa: Tensor, b: Number) -> Tensor:
    """Moves the zero point. If that leaves the dtype's range, the scale grows to bring it back."""
    scale, levels = qa.q_scale(), qa.int_repr()
    low, high = level_range(levels.dtype)
    moved = qa.q_zero_point() - round(float(b) / scale)
    if low <= moved <= high:
        return aten._make_per_tensor_quantized_tensor(levels, scale, moved)
    wider = scale * (max(high, moved) - min(low, moved)) / (high - low)
    values = real_by_numbers(levels, scale, moved, torch.float32)
    return requantized(values, qa, wider, low if moved < low else high)


@register_decomposition(quantized.mul.Scalar)
@register_decomposition(quantized.mul_scalar.default)
def quantized_mul_number(qa: Tensor, b: Number) -> Tensor:
    """Changes the scale, and for a negative factor mirrors the levels."""
    factor, levels, zero_point = float(b), qa.int_repr(), qa.q_zero_point()
    if factor == 0:
        return aten._make_per_tensor_quantized_tensor(torch.zeros_like(levels), 1.0, 0)
    if factor < 0:
        low, high = level_range(levels.dtype)
        levels, zero_point = ~levels, low + high - zero_point
    return aten._make_per_tensor_quantized_tensor(levels, abs(factor) * qa.q_scale(), zero_point)


@register_decomposition(quantized.add_relu.Scalar)
@register_decomposition(quantized.add_scalar_relu.default)
def quantized_add_number_relu(qa: Tensor, b: Number) -> Tensor:
    return torch.relu(quantized_add_number(qa, b))


@register_decomposition(quantized.mul_relu.Scalar)
@register_decomposition(quantized.mul_scalar_relu.default)
def quantized_mul_number_relu(qa: Tensor, b: Number) -> Tensor:
    return torch.relu(quantized_mul_number(qa, b))


@register_decomposition(quantized.add.Scalar2)
def quantized_add_to_number(b: Number, qa: Tensor) -> Tensor:
    return quantized_add_number(qa, b)


@register_decomposition(quantized.add_relu.Scalar2)
def quantized_add_to_number_relu(b: Number, qa: Tensor) -> Tensor:
    return quantized_add_number_relu(qa, b)


@register_decomposition(quantized.mul.Scalar2)
def quantized_mul_by_number(b: Number, qa: Tensor) -> Tensor:
    return quantized_mul_number(qa, b)


@register_decomposition(quantized.mul_relu.Scalar2)
def quantized_mul_by_number_relu(b: Number, qa: Tensor) -> Tensor:
    return quantized_mul_number_relu(qa, b)


@register_decomposition(quantized.add_scalar.Tensor)
def quantized_add_item(qa: Tensor, b: Tensor) -> Tensor:
    return quantized_add_number(qa, float(b))


@register_decomposition(quantized.add_scalar_relu.Tensor)
def quantized_add_item_relu(qa: Tensor, b: Tensor) -> Tensor:
    return quantized_add_number_relu(qa, float(b))


@register_decomposition(quantized.mul_scalar.Tensor)
def quantized_mul_item(qa: Tensor, b: Tensor) -> Tensor:
    return quantized_mul_number(qa, float(b))


@register_decomposition(quantized.mul_scalar_relu.Tensor)
def quantized_mul_item_relu(qa: Tensor, b: Tensor) -> Tensor:
    return quantized_mul_number_relu(qa, float(b))


@register_decomposition(quantized.cat.default)
def quantized_cat(
    qx: list[Tensor], dim: int, scale: float | None, zero_point: int | None
) -> Tensor:
    if len(qx) == 0:
        raise RuntimeError("there are no tensors to concatenate")
    step = qx[0].q_scale() if scale is None else scale
    zero = qx[0].q_zero_point() if zero_point is None else zero_point
    parts = [requantized(dequantize(part), qx[0], step, zero).int_repr() for part in qx]
    return aten._make_per_tensor_quantized_tensor(torch.cat(parts, dim), step, zero)


@register_decomposition(quantized.cat_relu.default)
def quantized_cat_relu(
    qx: list[Tensor], dim: int, scale: float | None, zero_point: int | None
) -> Tensor:
    return torch.relu(quantized_cat(qx, dim, scale, zero_point))


@register_decomposition(quantized.batch_norm.default)
@register_decomposition(quantized.batch_norm1d.default)
@register_decomposition(quantized.batch_norm2d.default)
@register_decomposition(quantized.batch_norm3d.default)
def quantized_batch_norm(
    qx: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    var: Tensor,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    values = aten._native_batch_norm_legit_no_training(
        dequantize(qx), weight, bias, mean, var, 0.0, eps
    )[0]
    return requantized(values, qx, output_scale, output_zero_point)


@register_decomposition(quantized.batch_norm_relu.default)
@register_decomposition(quantized.batch_norm1d_relu.default)
@register_decomposition(quantized.batch_norm2d_relu.default)
@register_decomposition(quantized.batch_norm3d_relu.default)
def quantized_batch_norm_relu(
    qx: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    var: Tensor,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return torch.relu(
        quantized_batch_norm(qx, weight, bias, mean, var, eps, output_scale, output_zero_point)
    )


@register_decomposition(aten.quantized_batch_norm.default)
def quantized_batch_norm_in_aten(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    var: Tensor,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    return quantized_batch_norm(
        input, weight, bias, mean, var, eps, output_scale, output_zero_point
    )


@register_decomposition(quantized.layer_norm.default)
def quantized_layer_norm(
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    values = aten.layer_norm(dequantize(input), normalized_shape, weight, bias, eps)
    return requantized(values, input, output_scale, output_zero_point)


@register_decomposition(quantized.group_norm.default)
def quantized_group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    values = aten.group_norm(dequantize(input), num_groups, weight, bias, eps)
    return requantized(values, input, output_scale, output_zero_point)


@register_decomposition(quantized.instance_norm.default)
def quantized_instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    output_scale: float,
    output_zero_point: int,
) -> Tensor:
    channels = input.size(1)
    return quantized_group_norm(input, channels, weight, bias, eps, output_scale, output_zero_point)


@register_decomposition(quantized.hardswish.default)
def quantized_hardswish(input: Tensor, output_scale: float, output_zero_point: int) -> Tensor:
    return requantized(aten.hardswish(dequantize(input)), input, output_scale, output_zero_point)


@register_decomposition(quantized.sigmoid.default)
def quantized_sigmoid(qx: Tensor, output_scale: float, output_zero_point: int) -> Tensor:
    return requantized(torch.sigmoid(dequantize(qx)), qx, output_scale, output_zero_point)


@register_decomposition(quantized.softmax.default)
def quantized_softmax(qx: Tensor, dim: int, output_scale: float, output_zero_point: int) -> Tensor:
    return requantized(torch.softmax(dequantize(qx), dim), qx, output_scale, output_zero_point)


@register_decomposition(quantized.elu.default)
def quantized_elu(
    input: Tensor,
    output_scale: float,
    output_zero_point: int,
    alpha: Number,
    scale: Number,
    input_scale: Number,
) -> Tensor:
    values = aten.elu(dequantize(input), alpha, scale, input_scale)
    return requantized(values, input, output_scale, output_zero_point)


@register_decomposition(quantized.celu.default)
def quantized_celu(
    input: Tensor, output_scale: float, output_zero_point: int, alpha: Number
) -> Tensor:
    return requantized(aten.celu(dequantize(input), alpha), input, output_scale, output_zero_point)


@register_decomposition(quantized.leaky_relu.default)
def quantized_leaky_relu(
    qx: Tensor, negative_slope: Number, inplace: bool, output_scale: float, output_zero_point: int
) -> Tensor:
    """As in PyTorch, `inplace` has no effect."""
    values = aten.leaky_relu(dequantize(qx), negative_slope)
    return requantized(values, qx, output_scale, output_zero_point)


@register_decomposition(quantized.prelu.default)
def quantized_prelu(
    qx: Tensor, weight: Tensor, output_scale: float, output_zero_point: int
) -> Tensor:
    values = aten.prelu(dequantize(qx), dequantize(weight))
    return requantized(values, qx, output_scale, output_zero_point)


@register_decomposition(quantized.dropout.default)
def quantized_dropout(
    input: Tensor, output_scale: float, output_zero_point: int, p: Number, training: bool
) -> Tensor:
    values = torch.dropout(dequantize(input), float(p), training)
    return requantized(values, input, output_scale, output_zero_point)


@register_decomposition(quantized.relu6.default)
def quantized_relu6(qx: Tensor, inplace: bool) -> Tensor:
    """The schema admits no write, so the input stays as it is even with `inplace`."""
    return aten.relu6(qx)


@register_decomposition(quantized.clamp.default)
def quantized_clamp(qx: Tensor, min: Number | None, max: Number | None) -> Tensor:
    return torch.clamp(qx, min, max)


@register_decomposition(quantized.threshold.default)
def quantized_threshold(qx: Tensor, threshold: Number, value: Number) -> Tensor:
    return aten.threshold(qx, threshold, value)


@register_decomposition(quantized.max_pool1d.default)
@register_decomposition(quantized.max_pool2d.default)
def quantized_max_pool(
    qx: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    if len(kernel_size) == 1:
        return aten.max_pool1d(qx, kernel_size, stride, padding, dilation, ceil_mode)
    if len(kernel_size) == 2:
        return aten.max_pool2d(qx, kernel_size, stride, padding, dilation, ceil_mode)
    return aten.max_pool3d(qx, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.quantized_max_pool1d.default)
@register_decomposition(aten.quantized_max_pool2d.default)
@register_decomposition(aten.quantized_max_pool3d.default)
def quantized_max_pool_in_aten(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    return quantized_max_pool(input, kernel_size, stride, padding, dilation, ceil_mode)
