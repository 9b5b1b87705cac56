"""The operators of PT2E quantization, and torchao's, which keep levels in plain integer tensors."""

import torch
from torch import Tensor

from .affine import (
    along_axis,
    check_levels,
    for_whole_tensor,
    level_by_numbers,
    level_by_tensors,
    level_range,
    range_with_zero,
    real_by_numbers,
    real_by_tensors,
    real_values,
    token_parameters,
)
from .common import product, widened
from .dtypes import dtype_text
from .registry import Number, register_decomposition

quantized_decomposed = torch.ops.quantized_decomposed
torchao = torch.ops.torchao

# torch.uint1 to torch.uint7, and torch.int1 to torch.int7, whose levels torchao keeps in bytes.
UINT1 = 30
INT1 = 37


def check_level_dtype(input: Tensor, dtype: int) -> None:
    if input.dtype != dtype:
        stated = torch.ops.wick.dtype_name(dtype)
        raise RuntimeError(f"the levels are {dtype_text(input)}, not the stated {stated}")


def real_dtype(out_dtype: int | None) -> int:
    return torch.float32 if out_dtype is None else out_dtype


@register_decomposition(quantized_decomposed.quantize_per_tensor.default)
def levels_per_tensor(
    input: Tensor, scale: float, zero_point: int, quant_min: int, quant_max: int, dtype: int
) -> Tensor:
    check_levels(quant_min, quant_max, dtype)
    levels = level_by_numbers(real_values(input), scale, zero_point)
    return levels.clamp(quant_min, quant_max).to(dtype)


def levels_for_whole_tensor(input: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    return level_by_tensors(
        real_values(input), for_whole_tensor(scale), for_whole_tensor(zero_point)
    )


@register_decomposition(quantized_decomposed.quantize_per_tensor.tensor)
def levels_per_tensor_by_tensors(
    input: Tensor, scale: Tensor, zero_point: Tensor, quant_min: int, quant_max: int, dtype: int
) -> Tensor:
    check_levels(quant_min, quant_max, dtype)
    return levels_for_whole_tensor(input, scale, zero_point).clamp(quant_min, quant_max).to(dtype)


@register_decomposition(quantized_decomposed.quantize_per_tensor.tensor2)
def levels_per_tensor_between_tensors(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: Tensor,
    quant_max: Tensor,
    dtype: int,
) -> Tensor:
    least, most = level_range(dtype)
    low, high = for_whole_tensor(quant_min).double(), for_whole_tensor(quant_max).double()
    torch._assert_async((low >= least) & (high <= most), "the levels exceed the dtype's")
    return levels_for_whole_tensor(input, scale, zero_point).clamp(low, high).to(dtype)


@register_decomposition(quantized_decomposed.dequantize_per_tensor.default)
def reals_per_tensor(
    input: Tensor,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    dtype: int,
    out_dtype: int | None,
) -> Tensor:
    check_level_dtype(input, dtype)
    check_levels(0, 0, dtype)
    return real_by_numbers(input, scale, zero_point, real_dtype(out_dtype))


@register_decomposition(quantized_decomposed.dequantize_per_tensor.tensor)
def reals_per_tensor_by_tensors(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: int,
    out_dtype: int | None,
) -> Tensor:
    check_level_dtype(input, dtype)
    check_levels(0, 0, dtype)
    return reals_as(input, for_whole_tensor(scale), for_whole_tensor(zero_point), out_dtype)


@register_decomposition(quantized_decomposed.dequantize_per_tensor.tensor2)
def reals_per_tensor_between_tensors(
    input: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    quant_min: Tensor,
    quant_max: Tensor,
    dtype: int,
    out_dtype: int | None,
) -> Tensor:
    return reals_per_tensor_by_tensors(input, scale, zero_point, 0, 0, dtype, out_dtype)


def reals_as(levels: Tensor, scale: Tensor, zero_point: Tensor | None, dtype: int | None) -> Tensor:
    result = real_dtype(dtype)
    computed = torch.promote_types(result, torch.float32)
    return real_by_tensors(levels, scale, zero_point, computed).to(result)


@register_decomposition(quantized_decomposed.quantize_per_channel.default)
def levels_per_channel(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: int,
) -> Tensor:
    check_levels(quant_min, quant_max, dtype)
    values = real_values(input).to(torch.promote_types(torch.float32, scales.dtype))
    levels = level_by_tensors(
        values, along_axis(scales, input, axis), along_axis(zero_points, input, axis)
    )
    return levels.clamp(quant_min, quant_max).to(dtype)


@register_decomposition(quantized_decomposed.dequantize_per_channel.default)
def reals_per_channel(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: int,
    out_dtype: int | None,
) -> Tensor:
    check_level_dtype(input, dtype)
    check_levels(quant_min, quant_max, dtype)
    zeros = None if zero_points is None else along_axis(zero_points, input, axis)
    return reals_as(input, along_axis(scales, input, axis), zeros, out_dtype)


def observed_range(input: Tensor, low: int, high: int, dtype: int) -> tuple[Tensor, Tensor]:
    check_levels(0, 0, dtype)
    if low > 0 or high < 0 or low == high:
        raise RuntimeError(f"the levels {low} to {high} must include zero and one other")
    values = real_values(input)
    lowest, highest = values.min().to(input.dtype), values.max().to(input.dtype)
    return range_with_zero(lowest.unsqueeze(0), highest.unsqueeze(0))


@register_decomposition(quantized_decomposed.choose_qparams.tensor)
def choose_affine_parameters(
    input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: int
) -> tuple[Tensor, Tensor]:
    bottom, top = observed_range(input, quant_min, quant_max, dtype)
    scale = ((top - bottom) / (quant_max - quant_min)).float().clamp(min=eps)
    zero_point = (quant_min - torch.round(bottom / scale)).clamp(quant_min, quant_max)
    return scale.double(), zero_point.long()


@register_decomposition(quantized_decomposed.choose_qparams_symmetric.tensor)
def choose_symmetric_parameters(
    input: Tensor, quant_min: int, quant_max: int, eps: float, dtype: int
) -> tuple[Tensor, Tensor]:
    bottom, top = observed_range(input, quant_min, quant_max, dtype)
    scale = (torch.maximum(-bottom, top) / ((quant_max - quant_min) / 2)).float().clamp(min=eps)
    return scale.double(), torch.full([1], 128 if dtype == torch.uint8 else 0, dtype=torch.int64)


@register_decomposition(quantized_decomposed.choose_qparams_per_token.default)
def choose_symmetric_token_parameters(input: Tensor, dtype: int) -> tuple[Tensor, Tensor]:
    if dtype != torch.int8:
        raise RuntimeError(f"tokens are quantized to int8, not {torch.ops.wick.dtype_name(dtype)}")
    reach = input.abs().amax(-1, True)
    scales = (reach.float() if input.dtype == torch.float16 else reach).clamp(min=1e-5) / 127
    return scales, torch.zeros_like(scales)


@register_decomposition(quantized_decomposed.choose_qparams_per_token_asymmetric.default)
@register_decomposition(quantized_decomposed._choose_qparams_per_token_asymmetric_impl.default)
def choose_affine_token_parameters(input: Tensor, dtype: int) -> tuple[Tensor, Tensor]:
    scale, zero_point = token_parameters(input, torch.finfo(torch.float32).eps)
    return scale.double(), zero_point.long()


def shifted_levels(
    input: Tensor, scales: Tensor, zero_points: Tensor, low: int, high: int, dtype: int
) -> Tensor:
    """These forms round after the zero point is added, which may be a fraction."""
    check_levels(low, high, dtype)
    return torch.round(input * scales.reciprocal() + zero_points).clamp(low, high).to(dtype)


@register_decomposition(quantized_decomposed.quantize_per_token.default)
def levels_per_token(
    input: Tensor, scales: Tensor, zero_points: Tensor, quant_min: int, quant_max: int, dtype: int
) -> Tensor:
    tokens = product(input.shape[:-1])
    if scales.numel() != tokens or zero_points.numel() != tokens:
        raise RuntimeError(
            f"scales {scales.shape} and zero points {zero_points.shape} do not fit {tokens} tokens"
        )
    return shifted_levels(input, scales, zero_points, quant_min, quant_max, dtype)


@register_decomposition(quantized_decomposed.dequantize_per_token.default)
def reals_per_token(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: int,
    output_dtype: int,
) -> Tensor:
    return reals_as(input, scales, zero_points, output_dtype)


def groups_as_rows(matrix: Tensor, scales: Tensor, group_size: int) -> Tensor:
    """Each group as a row. A lone group may be shorter than the stated size."""
    if matrix.dim() != 2 or group_size <= 1:
        raise RuntimeError(f"sizes {matrix.shape} are not a matrix in groups of {group_size}")
    length = min(group_size, matrix.size(1)) if scales.size(-1) == 1 else group_size
    if length == 0 or matrix.size(1) % length != 0:
        raise RuntimeError(f"groups of {group_size} do not divide the rows of {matrix.shape}")
    return matrix.reshape([-1, length])


@register_decomposition(quantized_decomposed.quantize_per_channel_group.default)
def levels_per_group(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor,
    quant_min: int,
    quant_max: int,
    dtype: int,
    group_size: int,
) -> Tensor:
    groups = groups_as_rows(input, scales, group_size)
    scales, zero_points = along_axis(scales, groups, 0), along_axis(zero_points, groups, 0)
    levels = shifted_levels(groups, scales, zero_points, quant_min, quant_max, dtype)
    return levels.reshape(input.shape)


@register_decomposition(quantized_decomposed.dequantize_per_channel_group.default)
def reals_per_group(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    quant_min: int,
    quant_max: int,
    dtype: int,
    group_size: int,
    output_dtype: int,
) -> Tensor:
    groups = groups_as_rows(input, scales, group_size)
    zeros = None if zero_points is None else along_axis(zero_points, groups, 0)
    return reals_as(groups, along_axis(scales, groups, 0), zeros, output_dtype).reshape(input.shape)


@register_decomposition(quantized_decomposed.convert_element_type.no_fuse)
def convert_element_type(input: Tensor, dtype: int) -> Tensor:
    return input.to(dtype, copy=True)


def in_blocks(input: Tensor, block_size: list[int]) -> Tensor:
    """Splits each dimension in two: the blocks, and the elements of one."""
    sizes: list[int] = []
    for size, block in zip(input.shape, block_size):
        if block >= 1 and size % block == 0:
            sizes += [size // block, block]
    if len(block_size) != input.dim() or len(sizes) != 2 * input.dim():
        raise RuntimeError(f"blocks of {block_size} do not divide sizes {input.shape}")
    return input.reshape(sizes)


def for_each_block(parameter: Tensor, blocks: Tensor) -> Tensor:
    return parameter.reshape([1 if d % 2 == 1 else blocks.size(d) for d in range(blocks.dim())])


def block_levels(dtype: int, low: Number | None, high: Number | None) -> tuple[int, int, int]:
    """The lowest and highest level, and the dtype that holds them."""
    if UINT1 <= dtype < INT1:
        least, most, stored = 0, (2 << (dtype - UINT1)) - 1, torch.uint8
    elif INT1 <= dtype < INT1 + 7:
        least, most, stored = -(1 << (dtype - INT1)), (1 << (dtype - INT1)) - 1, torch.int8
    else:
        least, most = level_range(dtype)
        stored = dtype
    first, last = least if low is None else int(low), most if high is None else int(high)
    if first < least or last > most:
        raise RuntimeError(f"the levels {first} to {last} exceed the dtype's, {least} to {most}")
    return first, last, stored


@register_decomposition(torchao.quantize_affine.default)
def levels_per_block(
    input: Tensor,
    block_size: list[int],
    scale: Tensor,
    zero_point: Tensor | None,
    output_dtype: int,
    quant_min: Number | None,
    quant_max: Number | None,
) -> Tensor:
    low, high, stored = block_levels(output_dtype, quant_min, quant_max)
    blocks = in_blocks(input, block_size)
    levels = widened(torch.round(blocks * for_each_block(scale, blocks).reciprocal()))
    if zero_point is not None and zero_point.numel() > 0:
        levels = levels + for_each_block(zero_point, blocks)
    return levels.clamp(low, high).to(stored).reshape(input.shape)


@register_decomposition(torchao.dequantize_affine.default)
def reals_per_block(
    input: Tensor,
    block_size: list[int],
    scale: Tensor,
    zero_point: Tensor | None,
    input_dtype: int,
    quant_min: Number | None,
    quant_max: Number | None,
    output_dtype: int,
) -> Tensor:
    check_level_dtype(input, block_levels(input_dtype, quant_min, quant_max)[2])
    blocks = in_blocks(input, block_size)
    zeros = None if zero_point is None else for_each_block(zero_point, blocks)
    return reals_as(blocks, for_each_block(scale, blocks), zeros, output_dtype).reshape(input.shape)


@register_decomposition(torchao.choose_qparams_affine.default)
def choose_block_parameters(
    input: Tensor | None,
    mapping_type: str,
    block_size: list[int],
    target_dtype: int,
    quant_min: Number | None,
    quant_max: Number | None,
    eps: float | None,
    scale_dtype: int | None,
    zero_point_dtype: int | None,
    keepdim: bool,
) -> tuple[Tensor, Tensor]:
    assert input is not None, "the input must be given"
    low, high, _ = block_levels(target_dtype, quant_min, quant_max)
    blocks, within = in_blocks(input, block_size), list(range(1, 2 * input.dim(), 2))
    bottom, top = range_with_zero(blocks.amin(within), blocks.amax(within))
    if mapping_type == "ASYMMETRIC":
        scale = (top - bottom) / (high - low)
    elif mapping_type == "SYMMETRIC":
        scale = torch.maximum(-bottom, top) / ((high - low) / 2)
    elif mapping_type == "SYMMETRIC_NO_CLIPPING_ERR":
        scale = torch.fmax(bottom / low, top / high)
    else:
        raise RuntimeError(f"the mapping type {mapping_type} is unknown")
    scale = scale.clamp(min=torch.finfo(input.dtype).tiny if eps is None else eps)
    if mapping_type == "ASYMMETRIC":
        zero_point = (low - torch.round(bottom / scale)).clamp(low, high).int()
    else:
        zero_point = torch.full_like(scale, int((low + high + 1) / 2))
    sizes = [
        scale.size(d)
        for d in range(input.dim())
        if keepdim or scale.size(d) > 1 or block_size[d] == 1
    ]
    scale = scale.to(input.dtype if scale_dtype is None else scale_dtype)
    zero_point = zero_point if zero_point_dtype is None else zero_point.to(zero_point_dtype)
    return scale.reshape(sizes), zero_point.reshape(sizes)
