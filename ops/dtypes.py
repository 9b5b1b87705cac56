"""Facts about dtypes that elementwise decompositions need."""

import torch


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
