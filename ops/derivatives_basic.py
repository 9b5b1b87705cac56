"""Derivatives of copies and of the four arithmetic operators.

Views have none: autograd undoes them from their strides. It also undoes broadcasting and promotion.
"""

import torch
from torch import Tensor

from .registry import Number, aten, register_derivative


@register_derivative(aten.clone.default, "input")
@register_derivative(aten.contiguous.default, "input")
@register_derivative(aten._to_copy.default, "input")
@register_derivative(aten.copy_.default, "src")
@register_derivative(aten.fill_.Tensor, "value")
@register_derivative(aten.add.Tensor, "input")
@register_derivative(aten.add.Scalar, "input")
@register_derivative(aten.sub.Tensor, "input")
@register_derivative(aten.sub.Scalar, "input")
@register_derivative(aten.rsub.Tensor, "other")
def grad_unchanged(grad: Tensor) -> Tensor:
    return grad


@register_derivative(aten.copy_.default, "input")
@register_derivative(aten.fill_.Tensor, "input")
@register_derivative(aten.fill_.Scalar, "input")
@register_derivative(aten.uniform_.default, "input")
@register_derivative(aten.normal_.default, "input")
@register_derivative(aten.uniform.default, "input")
@register_derivative(aten.normal_functional.default, "input")
@register_derivative(aten.linalg_pinv.atol_rtol_tensor, "atol")
@register_derivative(aten.linalg_pinv.atol_rtol_tensor, "rtol")
def grad_none() -> Tensor | None:
    return None


@register_derivative(aten.view.default, "input")
@register_derivative(aten._unsafe_view.default, "input")
@register_derivative(aten.reshape.default, "input")
def grad_copying_reshape(grad: Tensor, input_sizes: list[int]) -> Tensor:
    return grad.reshape(input_sizes)


@register_derivative(aten.view_as_complex.default, "input")
def grad_copying_view_as_complex(grad: Tensor) -> Tensor:
    return torch.view_as_real(grad)


def conjugated(x: Tensor) -> Tensor:
    return x.conj() if x.is_complex() else x


def times_conjugate(grad: Tensor, factor: Number) -> Tensor:
    return conjugated(conjugated(grad) * factor)


@register_derivative(aten.add.Tensor, "other")
def grad_addend(grad: Tensor, alpha: Number) -> Tensor:
    return grad if alpha == 1 else times_conjugate(grad, alpha)


@register_derivative(aten.sub.Tensor, "other")
@register_derivative(aten.rsub.Tensor, "input")
@register_derivative(aten.rsub.Scalar, "input")
def grad_subtrahend(grad: Tensor, alpha: Number) -> Tensor:
    return -grad_addend(grad, alpha)


@register_derivative(aten.neg.default, "input")
def grad_neg(grad: Tensor) -> Tensor:
    return -grad


@register_derivative(aten.mul.Tensor, "input")
def grad_mul_input(grad: Tensor, other: Tensor) -> Tensor:
    return grad * conjugated(other)


@register_derivative(aten.mul.Tensor, "other")
def grad_mul_other(grad: Tensor, input: Tensor) -> Tensor:
    return grad * conjugated(input)


@register_derivative(aten.mul.Scalar, "input")
def grad_mul_scalar(grad: Tensor, other: Number) -> Tensor:
    return times_conjugate(grad, other)


@register_derivative(aten.div.Tensor, "input")
def grad_dividend(grad: Tensor, other: Tensor) -> Tensor:
    return grad / conjugated(other)


@register_derivative(aten.div.Tensor, "other")
def grad_divisor(grad: Tensor, input: Tensor, other: Tensor) -> Tensor:
    return -grad * conjugated(input / other / other)


@register_derivative(aten.div.Scalar, "input")
def grad_div_scalar(grad: Tensor, other: Number) -> Tensor:
    return conjugated(conjugated(grad) / other)


@register_derivative(aten.exp.default, "input")
def grad_exp(grad: Tensor, result: Tensor) -> Tensor:
    return grad * conjugated(result)
