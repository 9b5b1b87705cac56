"""The derivative of the CTC loss. Its forward algorithm starts from impossible states, whose
log-probability of minus infinity would make every inherited gradient NaN."""

import math

import torch
from torch import Tensor

from .class_losses import ctc_likelihoods, ctc_states, padded_labels
from .common import widened
from .registry import aten, register_derivative


def from_later_state(paths: Tensor, steps: int) -> Tensor:
    return aten.constant_pad_nd(paths, [0, steps], -math.inf)[:, steps:]


def ctc_slopes(
    log_probs: Tensor,
    targets: Tensor,
    frames: Tensor,
    lengths: Tensor,
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    """As in PyTorch, each is a class's probability less the share of the paths that take it. The
    first term is not the loss's own, and vanishes in the `log_softmax` that made `log_probs`."""
    labels = padded_labels(targets, lengths, blank)
    likelihoods, arrived = ctc_likelihoods(log_probs, labels, frames, lengths, blank)
    states, no_leap = ctc_states(labels, blank)
    to_end = 2 * lengths.unsqueeze(1) - torch.arange(states.size(1))
    remaining = torch.where((to_end == 0) | (to_end == 1), 0.0, -math.inf).to(log_probs.dtype)
    slopes = log_probs.exp().unbind(0)
    for t in range(log_probs.size(0) - 1, -1, -1):
        is_live = frames.unsqueeze(1) > t
        shares = torch.exp(arrived[t] + remaining - likelihoods.unsqueeze(1))
        slopes[t] = torch.where(is_live, slopes[t].scatter_add(1, states, -shares), 0.0)
        entering = remaining + log_probs[t].gather(1, states)
        leaps = from_later_state(entering.masked_fill(no_leap, -math.inf), 2)
        onward = torch.logsumexp(torch.stack([entering, from_later_state(entering, 1), leaps]), [0])
        remaining = torch.where(is_live, onward, remaining)
    is_ignored = (likelihoods == -math.inf).unsqueeze(1)
    return torch.stack(slopes).masked_fill(is_ignored, 0) if zero_infinity else torch.stack(slopes)


@register_derivative(aten.ctc_loss.Tensor, "log_probs")
def grad_ctc_loss(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Tensor:
    batched = widened(log_probs if log_probs.dim() == 3 else log_probs.unsqueeze(1))
    frames, lengths = input_lengths.flatten(), target_lengths.to(torch.int64).flatten()
    grad = widened(grad).flatten()
    if reduction == 1:
        grad = grad / (lengths.clamp(min=1) * lengths.numel())
    slopes = ctc_slopes(batched, targets, frames, lengths, blank, zero_infinity)
    return (slopes * grad.unsqueeze(1)).reshape(log_probs.shape)


@register_derivative(aten._ctc_loss.default, "log_probs")
def grad_ctc_losses(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    frames, lengths = torch.tensor(input_lengths), torch.tensor(target_lengths)
    return grad_ctc_loss(grad, log_probs, targets, frames, lengths, blank, 0, zero_infinity)
