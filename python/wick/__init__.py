"""Runs programs that PyTorch exported, and PyTorch's operators, without PyTorch."""

from wick import autograd
from wick._errors import (
    ArgumentError,
    CancelledError,
    Error,
    FormatError,
    InternalError,
    ScriptError,
    UnsupportedError,
)
from wick._library import Library, load_library, register_derivative
from wick._model import Model, Port, load
from wick._nesting import Record
from wick._operators import ops
from wick._verify import Verdict, verify
from wick._wick import VERSION, Operator, Tensor, memory_used, seed, set_memory_limit

__version__ = VERSION
__all__ = [
    "ArgumentError",
    "CancelledError",
    "Error",
    "FormatError",
    "InternalError",
    "Library",
    "Model",
    "Operator",
    "Port",
    "Record",
    "ScriptError",
    "Tensor",
    "UnsupportedError",
    "Verdict",
    "autograd",
    "load",
    "load_library",
    "memory_used",
    "ops",
    "register_derivative",
    "seed",
    "set_memory_limit",
    "verify",
]
