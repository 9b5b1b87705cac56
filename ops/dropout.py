"""Dropout. Outside training each operator returns its input."""

import math

import torch
from torch import Tensor

from .random import check_probability
from .registry import aten, register_decomposition


def drops_nothing(input: Tensor, p: float, train: bool) -> bool:
    check_probability(p)
    return not train or p == 0 or input.numel() == 0


def element_mask(input: Tensor, p: float) -> Tensor:
    return torch.ops.wick.coin_flips(input, 1 - p)


def channel_mask(input: Tensor, p: float) -> Tensor:
    if input.dim() < 2:
        raise RuntimeError(f"dropping channels needs 2 dimensions or more, not sizes {input.shape}")
    return torch.rand(input.shape[:2] + [1] * (input.dim() - 2)) >= p


def rescale_kept(input: Tensor, kept: Tensor, p: float) -> Tensor:
    return input * kept if p == 1 else input * kept * (1 / (1 - p))


def saturate_dropped(input: Tensor, kept: Tensor, p: float) -> Tensor:
    """Dropped elements take selu's lowest value; then the mean and variance are restored."""
    if p == 1:
        return input * kept
    depth = 1.7580993408473766
    gain = 1 / math.sqrt((1 - p) * (1 + p * depth * depth))
    return (torch.where(kept, input, -depth) + depth * p) * gain


@register_decomposition(aten.dropout.default)
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(input, p, train):
        return input
    return rescale_kept(input, element_mask(input, p), p)


@register_decomposition(aten.feature_dropout.default)
def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(input, p, train):
        return input
    return rescale_kept(input, channel_mask(input, p), p)


@register_decomposition(aten.alpha_dropout.default)
def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(input, p, train):
        return input
    return saturate_dropped(input, element_mask(input, p), p)


@register_decomposition(aten.feature_alpha_dropout.default)
def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(input, p, train):
        return input
    return saturate_dropped(input, channel_mask(input, p), p)


@register_decomposition(aten.native_dropout.default)
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if drops_nothing(input, p, True if train is None else train):
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    kept = element_mask(input, p)
    return rescale_kept(input, kept, p), kept


@register_decomposition(aten.native_dropout_backward.default)
def native_dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    return grad_output * mask * scale
