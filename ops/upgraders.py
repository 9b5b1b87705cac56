"""What operators meant in older TorchScript archives. src/script/serialized.c says in which."""

import torch
from torch import Tensor

from .registry import Number


def is_integral(input: Tensor) -> bool:
    return not input.is_floating_point() and not input.is_complex()


def old_div(input: Tensor, other: Tensor) -> Tensor:
    """Integers were divided as in C."""
    if is_integral(input) and is_integral(other):
        return torch.div(input, other, rounding_mode="trunc")
    return input / other


def old_div_by_number(input: Tensor, other: int) -> Tensor:
    return torch.div(input, other, rounding_mode="trunc" if is_integral(input) else None)


def old_div_(input: Tensor, other: Tensor) -> Tensor:
    return input.copy_(old_div(input, other))


def old_div_by_number_(input: Tensor, other: int) -> Tensor:
    return input.copy_(old_div_by_number(input, other))


def old_full(
    size: list[int],
    fill_value: Number,
    dtype: int | None = None,
    layout: int | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    """The value had no say in the dtype."""
    return torch.full(size, fill_value, dtype=torch.float32 if dtype is None else dtype)


def old_linspace(
    start: Number,
    end: Number,
    steps: int | None = None,
    dtype: int | None = None,
    layout: int | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return torch.linspace(start, end, 100 if steps is None else steps, dtype=dtype)


def old_logspace(
    start: Number,
    end: Number,
    steps: int | None = None,
    base: float = 10.0,
    dtype: int | None = None,
    layout: int | None = None,
    device: str | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return torch.logspace(start, end, 100 if steps is None else steps, base, dtype=dtype)
