"""Logical operators, and Python's spellings of the bitwise ones."""

import torch
from torch import Tensor
from torch.types import Number

from .registry import aten, register_decomposition


@register_decomposition(aten.logical_not.default)
def logical_not(input: Tensor) -> Tensor:
    return ~input.to(torch.bool)


@register_decomposition(aten.logical_and.default)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_and(input.to(torch.bool), other.to(torch.bool))


@register_decomposition(aten.logical_or.default)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_or(input.to(torch.bool), other.to(torch.bool))


@register_decomposition(aten.logical_xor.default)
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_xor(input.to(torch.bool), other.to(torch.bool))


@register_decomposition(aten.__and__.Tensor)
def bitwise_and_operator(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_and(input, other)


@register_decomposition(aten.__and__.Scalar)
def bitwise_and_operator_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.bitwise_and(input, other)


@register_decomposition(aten.__or__.Tensor)
def bitwise_or_operator(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_or(input, other)


@register_decomposition(aten.__or__.Scalar)
def bitwise_or_operator_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.bitwise_or(input, other)


@register_decomposition(aten.__xor__.Tensor)
def bitwise_xor_operator(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_xor(input, other)


@register_decomposition(aten.__xor__.Scalar)
def bitwise_xor_operator_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.bitwise_xor(input, other)


@register_decomposition(aten.__lshift__.Tensor)
def bitwise_left_shift_operator(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_left_shift(input, other)


@register_decomposition(aten.__lshift__.Scalar)
def bitwise_left_shift_operator_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.bitwise_left_shift(input, other)


@register_decomposition(aten.__rshift__.Tensor)
def bitwise_right_shift_operator(input: Tensor, other: Tensor) -> Tensor:
    return torch.bitwise_right_shift(input, other)


@register_decomposition(aten.__rshift__.Scalar)
def bitwise_right_shift_operator_scalar(input: Tensor, other: Number) -> Tensor:
    return torch.bitwise_right_shift(input, other)
