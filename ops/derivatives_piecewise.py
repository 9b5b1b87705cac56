"""Derivatives of elementwise operators whose decompositions would give another slope at a kink, or
NaN from a branch that is not taken."""

import math

import torch
from torch import Tensor

from .common import widened
from .derivatives_basic import conjugated
from .losses import weighted
from .registry import Number, aten, register_derivative


@register_derivative(aten.hardsigmoid.default, "input")
def grad_hardsigmoid(grad: Tensor, input: Tensor) -> Tensor:
    return torch.where((input > -3) & (input < 3), grad / 6, 0.0)


@register_derivative(aten.hardswish.default, "input")
def grad_hardswish(grad: Tensor, input: Tensor) -> Tensor:
    inside = grad * (widened(input) / 3 + 0.5)
    return torch.where(input <= -3, 0.0, torch.where(input < 3, inside, grad))


@register_derivative(aten.softshrink.default, "input")
def grad_softshrink(grad: Tensor, input: Tensor, lambd: Number) -> Tensor:
    return torch.where(input.abs() <= lambd, 0.0, grad)


@register_derivative(aten.elu.default, "input")
def grad_elu(
    grad: Tensor, input: Tensor, alpha: Number, scale: Number, input_scale: Number
) -> Tensor:
    below = torch.exp(widened(input).clamp(max=0) * input_scale) * (alpha * input_scale)
    return grad * (torch.where(input > 0, 1.0, below) * scale)


@register_derivative(aten.softplus.default, "input")
def grad_softplus(grad: Tensor, input: Tensor, beta: Number, threshold: Number) -> Tensor:
    steep = widened(input) * beta
    return torch.where(steep > threshold, grad, grad * torch.sigmoid(steep))


@register_derivative(aten.log_sigmoid_forward.default, "input")
def grad_log_sigmoid(grad: Tensor, input: Tensor) -> Tensor:
    return grad * torch.sigmoid(-widened(input))


@register_derivative(aten.binary_cross_entropy.default, "input target")
def grad_binary_cross_entropy(
    grad: Tensor, input: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> tuple[Tensor, Tensor]:
    p = widened(input)
    grad = weighted(widened(grad) / input.numel() if reduction == 1 else grad, weight)
    return grad * (p - target) / (p * (1 - p)).clamp(min=1e-12), -grad * torch.logit(p)


@register_derivative(aten.logit.default, "input")
@register_derivative(aten.special_logit.default, "input")
def grad_logit(grad: Tensor, input: Tensor, eps: float | None) -> Tensor:
    margin, outside = 0.0, math.nan
    if eps is not None and eps >= 0:
        margin, outside = eps, 0.0
    p = widened(input)
    return torch.where((p >= margin) & (p <= 1 - margin), grad / (p * (1 - p)), outside)


@register_derivative(aten.sinc.default, "input")
@register_derivative(aten.special_sinc.default, "input")
def grad_sinc(grad: Tensor, input: Tensor) -> Tensor:
    x = widened(input)
    away = torch.where(x == 0, 1.0, x)
    slope = (torch.cos(away * math.pi) - torch.sinc(away)) / away
    return grad * conjugated(torch.where(x == 0, x * (-math.pi * math.pi / 3), slope))


@register_derivative(aten.xlogy.Tensor, "input other")
@register_derivative(aten.special_xlogy.default, "input other")
def grad_xlogy(grad: Tensor, input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    base = torch.where((input == 0) & (other <= 0), 1.0, other.to(grad.dtype))
    return torch.xlogy(grad, base), grad * input / other


@register_derivative(aten.special_xlog1py.default, "input other")
def grad_xlog1py(grad: Tensor, input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    excess = torch.where((input == 0) & (other <= -1), 0.0, other.to(grad.dtype))
    return aten.special_xlog1py(grad, excess), grad * input / (other + 1)


@register_derivative(aten.special_entr.default, "input")
def grad_entr(grad: Tensor, input: Tensor) -> Tensor:
    return -grad * (1 + widened(input).log())
