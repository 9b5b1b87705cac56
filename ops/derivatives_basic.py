"""Derivatives of copies, of the four arithmetic operators, and of sums.

Views have none: autograd undoes them from their strides. It also undoes broadcasting and promotion.
"""

from torch import Tensor

from .common import wrap_dims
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


@register_derivative(aten.fill_.Scalar, "input")
@register_derivative(aten.empty_like.default, "input")
def grad_none() -> Tensor | None:
    return None


@register_derivative(aten.view.default, "input")
@register_derivative(aten._unsafe_view.default, "input")
@register_derivative(aten.reshape.default, "input")
def grad_copying_reshape(grad: Tensor, input_sizes: list[int]) -> Tensor:
    return grad.reshape(input_sizes)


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


def with_reduced_dims(reduced: Tensor, sizes: list[int], dim: list[int] | None) -> Tensor:
    """A reduction's result as `keepdim` gives it, whether or not it was."""
    if dim is None or len(dim) == 0:
        return reduced.reshape([1] * len(sizes))
    dims = wrap_dims(dim, len(sizes))
    return reduced.reshape([1 if d in dims else size for d, size in enumerate(sizes)])


@register_derivative(aten.sum.dim_IntList, "input")
def grad_sum(grad: Tensor, input_sizes: list[int], dim: list[int] | None) -> Tensor:
    return with_reduced_dims(grad, input_sizes, dim).expand(input_sizes)


@register_derivative(aten.index_put_.default, "input")
def grad_index_put_input(grad: Tensor, indices: list[Tensor | None], accumulate: bool) -> Tensor:
    return grad if accumulate else aten.index_put(grad, indices, grad.new_zeros([]), False)


@register_derivative(aten.index_put_.default, "values")
def grad_index_put_values(grad: Tensor, indices: list[Tensor | None]) -> Tensor:
    return aten.index.Tensor(grad, indices)


@register_derivative(aten.index.Tensor, "input")
def grad_index(grad: Tensor, input_sizes: list[int], indices: list[Tensor | None]) -> Tensor:
    return aten.index_put_(grad.new_zeros(input_sizes), indices, grad, True)
