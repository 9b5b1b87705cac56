"""The slow paths of the extension module, which calls these by name."""

import numbers
import sys
from typing import Any

import numpy as np

from wick._errors import BY_STATUS, InternalError, UnsupportedError
from wick._wick import DTYPES, MAX_RANK

MEMORY_FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")
STRIDED = 0


def exception(details: tuple[int, bytes]) -> Exception:
    status, message = details
    return BY_STATUS.get(status, InternalError)(message.decode(errors="replace"))


def dtype_number(name: str) -> int:
    if name not in DTYPES:
        raise UnsupportedError(f"Wick has no dtype {name}")
    return DTYPES[name]


def adapt_torch(torch: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor) and (value.is_conj() or value.is_neg()):
        return value.resolve_conj().resolve_neg()
    if isinstance(value, torch.Tensor):
        return value.detach().__dlpack__(max_version=(1, 0))
    name = str(value).removeprefix("torch.")
    if isinstance(value, torch.dtype):
        return dtype_number(name)
    if isinstance(value, torch.memory_format):
        return MEMORY_FORMATS.index(name)
    if isinstance(value, torch.device) and value.type == "cpu":
        return "cpu"
    if value is torch.strided:
        return STRIDED
    if isinstance(value, torch.device | torch.layout):
        raise UnsupportedError(f"Wick has only strided tensors on the CPU, not {name} ones")
    return value


def adapt(value: Any) -> Any:
    """The value in a form that the extension reads, or else unchanged."""
    if isinstance(value, np.ndarray):
        dtype_number(value.dtype.name)
        if value.ndim > MAX_RANK:
            raise UnsupportedError(f"a tensor has at most {MAX_RANK} dimensions, not {value.ndim}")
        return np.array(value, dtype=value.dtype.newbyteorder("="))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.dtype) or isinstance(value, type) and issubclass(value, np.generic):
        return dtype_number(np.dtype(value).name)
    torch = sys.modules.get("torch")
    if torch and (isinstance(value, torch.Tensor) or type(value).__module__ == "torch"):
        return adapt_torch(torch, value)
    if hasattr(value, "__dlpack__"):
        return value.__dlpack__(max_version=(1, 0))
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else value
