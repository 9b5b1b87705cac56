"""What the scripts beside this file import, so that they are valid Python for linters and editors.

Wick's compiler knows these names itself, and this file is not embedded in the library.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

aten = torch.ops.aten

Generator: TypeAlias = torch.Generator
# A Number may be complex too. Saying so would make a type checker refuse every float(number).
Number: TypeAlias = bool | int | float


def register_decomposition(
    overload: object, *, dtypes: str = "all", promotion: str = "none"
) -> Callable[[Function], Function]:
    """Marks a function as the implementation of an overload. See docs/script.md."""
    return lambda function: function


def register_derivative(overload: object, parameters: str) -> Callable[[Function], Function]:
    """Marks a function as giving the gradients of the named parameters. See docs/autograd.md."""
    return lambda function: function
