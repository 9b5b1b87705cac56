"""References for the functions that the vector kernels approximate, worked out in float64."""

import math

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


@register_decomposition(aten.exp.default)
def exp(input: Tensor) -> Tensor:
    return torch.pow(math.e, input.double()).to(input.dtype)


@register_decomposition(aten.tanh.default)
def tanh(input: Tensor) -> Tensor:
    return (1 - 2 / (torch.exp(2 * input.double()) + 1)).to(input.dtype)


@register_decomposition(aten.erf.default)
def erf(input: Tensor) -> Tensor:
    return (1 - torch.erfc(input.double())).to(input.dtype)


@register_decomposition(aten.sigmoid.default)
def sigmoid(input: Tensor) -> Tensor:
    return (1 / (1 + torch.exp(-input.double()))).to(input.dtype)


@register_decomposition(aten.silu.default)
def silu(input: Tensor) -> Tensor:
    x = input.double()
    return (x / (1 + torch.exp(-x))).to(input.dtype)


@register_decomposition(aten.gelu.default)
def gelu(input: Tensor, approximate: str) -> Tensor:
    x = input.double()
    if approximate == "tanh":
        odd = torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    else:
        odd = torch.erf(x / math.sqrt(2))
    return (x * (1 + odd) / 2).to(input.dtype)
