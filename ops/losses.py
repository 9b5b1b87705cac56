"""Losses that compare values element by element, or embeddings by their distance."""

import math

import torch
from torch import Tensor

from .registry import aten, register_decomposition


def reduce_loss(losses: Tensor, reduction: int) -> Tensor:
    """`reduction` is 0 for none, 1 for the mean and 2 for the sum."""
    if reduction == 0:
        return losses
    if reduction == 1:
        return torch.mean(losses)
    if reduction == 2:
        return torch.sum(losses)
    raise RuntimeError(f"reduction must be 0 (none), 1 (mean) or 2 (sum), but got {reduction}")


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses
    return losses * weight


@register_decomposition(aten.mse_loss.default, dtypes="floating")
def mse_loss(input: Tensor, target: Tensor, reduction: int) -> Tensor:
    """Not widened: PyTorch rounds a half-precision difference before it squares it."""
    return reduce_loss(torch.square(input - target), reduction)


@register_decomposition(aten.l1_loss.default, promotion="common")
def l1_loss(input: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduce_loss(torch.abs(input - target), reduction)


@register_decomposition(aten.smooth_l1_loss.default, dtypes="floating", promotion="common")
def smooth_l1_loss(input: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    if beta < 0.0:
        raise RuntimeError(f"beta must be non-negative, but got {beta}")
    error = torch.abs(input - target)
    if beta == 0.0:
        return reduce_loss(error, reduction)
    losses = torch.where(error < beta, error * error / (2 * beta), error - beta / 2)
    return reduce_loss(losses, reduction)


@register_decomposition(aten.huber_loss.default, dtypes="floating", promotion="common")
def huber_loss(input: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    if delta <= 0.0:
        raise RuntimeError(f"delta must be positive, but got {delta}")
    error = torch.abs(input - target)
    losses = torch.where(error < delta, error * error / 2, (error - delta / 2) * delta)
    return reduce_loss(losses, reduction)


@register_decomposition(aten.binary_cross_entropy.default, dtypes="floating", promotion="widen")
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    for values in [input, target]:
        in_range = torch.all((values >= 0) & (values <= 1))
        aten._assert_async.msg(
            in_range, "all elements of input and target should be between 0 and 1"
        )
    # The logarithms stop at -100, so that a certain but wrong answer has a finite loss.
    log_yes = torch.clamp_min(torch.log(input), -100)
    log_no = torch.clamp_min(torch.log1p(-input), -100)
    return reduce_loss(weighted((target - 1) * log_no - target * log_yes, weight), reduction)


@register_decomposition(
    aten.binary_cross_entropy_with_logits.default, dtypes="floating", promotion="widen"
)
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: int
) -> Tensor:
    # Since log(1 - sigmoid(x)) is log(sigmoid(x)) - x, one logarithm serves both classes.
    log_yes = aten.log_sigmoid(input)
    if pos_weight is not None:
        log_yes = log_yes * (1 + (pos_weight - 1) * target)
    return reduce_loss(weighted((1 - target) * input - log_yes, weight), reduction)


@register_decomposition(aten.kl_div.default, dtypes="floating", promotion="common")
def kl_div(input: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    if log_target:
        return reduce_loss(torch.exp(target) * (target - input), reduction)
    return reduce_loss(torch.xlogy(target, target) - target * input, reduction)


@register_decomposition(aten.poisson_nll_loss.default, promotion="float")
def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    if log_input:
        losses = torch.exp(input) - target * input
    else:
        losses = input - target * torch.log(input + eps)
    if full:
        stirling = target * (torch.log(target) - 1) + torch.log(2 * math.pi * target) / 2
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return reduce_loss(losses, reduction)


@register_decomposition(aten.soft_margin_loss.default, dtypes="floating", promotion="widen")
def soft_margin_loss(input: Tensor, target: Tensor, reduction: int) -> Tensor:
    return reduce_loss(torch.log1p(torch.exp(-input * target)), reduction)


@register_decomposition(aten.margin_ranking_loss.default, promotion="float")
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: int
) -> Tensor:
    if input1.dim() != input2.dim() or input1.dim() != target.dim():
        raise RuntimeError(
            f"expected tensors of one rank, but got {input1.shape}, {input2.shape}, {target.shape}"
        )
    return reduce_loss(torch.clamp_min(margin - target * (input1 - input2), 0), reduction)


@register_decomposition(aten.hinge_embedding_loss.default, promotion="widen")
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float, reduction: int) -> Tensor:
    # A target that is neither 1 nor -1 pays both terms.
    apart = torch.where(target != 1, torch.clamp_min(margin - input, 0), 0)
    return reduce_loss(apart + torch.where(target != -1, input, 0), reduction)


@register_decomposition(aten.cosine_embedding_loss.default, promotion="widen")
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float, reduction: int
) -> Tensor:
    if target.dim() > 1 or input1.dim() != target.dim() + 1 or input2.dim() != input1.dim():
        raise RuntimeError(
            f"expected a target for each row, got {input1.shape}, {input2.shape}, {target.shape}"
        )
    squares1 = torch.sum(input1 * input1, [-1]) + 1e-12
    squares2 = torch.sum(input2 * input2, [-1]) + 1e-12
    cosine = torch.sum(input1 * input2, [-1]) / torch.sqrt(squares1 * squares2)
    apart = torch.where(target == -1, torch.clamp_min(cosine - margin, 0), 0)
    return reduce_loss(torch.where(target == 1, 1 - cosine, apart), reduction)


@register_decomposition(aten.triplet_margin_loss.default, promotion="float")
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float,
    p: float,
    eps: float,
    swap: bool,
    reduction: int,
) -> Tensor:
    if anchor.dim() != positive.dim() or anchor.dim() != negative.dim():
        raise RuntimeError(
            f"expected tensors of one rank, got {anchor.shape}, {positive.shape}, {negative.shape}"
        )
    near = aten.pairwise_distance(anchor, positive, p, eps)
    far = aten.pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = torch.minimum(far, aten.pairwise_distance(positive, negative, p, eps))
    return reduce_loss(torch.clamp_min(margin + near - far, 0), reduction)
