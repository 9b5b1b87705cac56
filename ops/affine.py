"""The arithmetic of affine quantization: a real number is (level - zero point) * scale.

The planner knows these spellings, and puts integer kernels in the place of products that lie
between them (src/plan/integer_products.c). Each has a form for numbers and one for tensors.
"""

import torch
from torch import Tensor

from .common import with_size, wrap_dim

# FBGEMM's bound, which keeps the reciprocal of a scale finite in float16.
SMALLEST_DYNAMIC_SCALE = 6.1e-5


def level_range(dtype: int) -> tuple[int, int]:
    if dtype == torch.uint8:
        return 0, 255
    if dtype == torch.int8:
        return -128, 127
    if dtype == torch.int16:
        return -32768, 32767
    if dtype != torch.int32:
        name = torch.ops.wick.dtype_name(dtype)
        raise RuntimeError(f"levels must be uint8, int8, int16 or int32, not {name}")
    return -2147483648, 2147483647


def check_levels(low: int, high: int, dtype: int) -> None:
    least, most = level_range(dtype)
    if low < least or high > most:
        raise RuntimeError(f"the levels {low} to {high} exceed the dtype's, {least} to {most}")


def real_values(input: Tensor) -> Tensor:
    if not input.is_floating_point() or input.dtype == torch.float64:
        raise RuntimeError("only float32, float16 and bfloat16 can be quantized")
    return input.to(torch.float32)


def level_by_numbers(input: Tensor, scale: float, zero_point: int) -> Tensor:
    """The nearest level, still as a float and before any clamping."""
    return torch.round(input * (1.0 / scale)) + zero_point


def level_by_tensors(input: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    return torch.round(input * scale.reciprocal().to(input.dtype)) + zero_point.to(input.dtype)


def real_by_numbers(levels: Tensor, scale: float, zero_point: int, dtype: int) -> Tensor:
    return (levels.to(dtype) - zero_point) * scale


def real_by_tensors(levels: Tensor, scale: Tensor, zero_point: Tensor | None, dtype: int) -> Tensor:
    steps = levels.to(dtype)
    if zero_point is not None:
        steps = steps - zero_point.to(dtype)
    return steps * scale.to(dtype)


def for_whole_tensor(parameter: Tensor) -> Tensor:
    if parameter.numel() != 1:
        raise RuntimeError(f"expected one scale and one zero point, not sizes {parameter.shape}")
    return parameter.reshape([1]).squeeze(0)


def along_axis(parameter: Tensor, input: Tensor, axis: int) -> Tensor:
    """One value for each channel, or one for all, shaped to broadcast against `input`."""
    dim = wrap_dim(axis, input.dim())
    if input.dim() == 0 or parameter.numel() not in [1, input.size(dim)]:
        raise RuntimeError(
            f"parameters of sizes {parameter.shape} do not fit axis {axis} of sizes {input.shape}"
        )
    return parameter.reshape(with_size([1] * input.dim(), dim, parameter.numel()))


def range_with_zero(lowest: Tensor, highest: Tensor) -> tuple[Tensor, Tensor]:
    """Zero must have a level of its own, since padding is made of it."""
    return lowest.clamp(max=0), highest.clamp(min=0)


def dynamic_parameters(
    lowest: Tensor, highest: Tensor, low: int, high: int
) -> tuple[Tensor, Tensor]:
    """The float32 scale and zero point that PyTorch's CPU engines give to a range of values."""
    bottom, top = range_with_zero(lowest.double(), highest.double())
    scale = (top - bottom) / (high - low)
    is_flat = scale.float().reciprocal().isinf()
    zero_point = torch.where(is_flat, low if -low < high else high, low - bottom / scale)
    scale = torch.where(is_flat, 0.1, scale.clamp(min=SMALLEST_DYNAMIC_SCALE))
    return scale.float(), zero_point.clamp(low, high).round().float()


def dynamically_rounded(input: Tensor, reduce_range: bool) -> Tensor:
    """The input after a trip through the 8 bits, or 7, that fit its own range."""
    if input.dtype != torch.float32:
        raise RuntimeError("dynamic quantization takes float32")
    if input.numel() == 0:
        return input
    scale, zero_point = dynamic_parameters(
        input.min(), input.max(), 0, 127 if reduce_range else 255
    )
    levels = level_by_tensors(input, scale, zero_point).clamp(0, 255).to(torch.uint8)
    return real_by_tensors(levels, scale, zero_point, torch.float32)


def token_parameters(input: Tensor, least_scale: float) -> tuple[Tensor, Tensor]:
    """The scale and zero point that spread each row over int8."""
    bottom, top = range_with_zero(input.amin(-1, True), input.amax(-1, True))
    scale = ((top - bottom) / 255).clamp(min=least_scale)
    below, above = bottom / scale, top / scale
    # The two differ by rounding alone, unless the scale was raised.
    zero_point = torch.where(below + above > 1, -128 - below, 127 - above)
    return scale, zero_point.clamp(-128, 127).round()


def split_bytes(packed: Tensor, bits: int) -> Tensor:
    """The fields of each byte, lowest first, in a new last dimension."""
    fields = [(packed >> shift) & ((1 << bits) - 1) for shift in range(0, 8, bits)]
    return torch.stack(fields, -1)
