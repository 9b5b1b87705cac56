"""Facts about dtypes that decompositions share."""

import torch
from torch import Tensor


def dtype_text(tensor: Tensor) -> str:
    return torch.ops.wick.dtype_name(tensor.dtype)


def check_same_dtype(a: Tensor, b: Tensor) -> None:
    if a.dtype != b.dtype:
        raise RuntimeError(f"expected one dtype, not {dtype_text(a)} and {dtype_text(b)}")


def is_floating_dtype(dtype: int) -> bool:
    return dtype in [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def is_complex_dtype(dtype: int) -> bool:
    return dtype in [torch.complex64, torch.complex128]


def largest_finite(dtype: int) -> float:
    if dtype == torch.float16:
        return 65504.0
    if dtype == torch.bfloat16:
        return 3.3895313892515355e38
    return 3.4028234663852886e38 if dtype == torch.float32 else 1.7976931348623157e308


def signed_integer_like(dtype: int) -> int:
    """The integer dtype with as many bits as this floating one."""
    if dtype == torch.float64:
        return torch.int64
    return torch.int32 if dtype == torch.float32 else torch.int16
