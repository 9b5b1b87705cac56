"""Losses over classes. These lie along dimension 1, or along the only dimension of one sample."""

import math

import torch
from torch import Tensor

from .common import widened
from .differences import laid_along
from .losses import reduce_loss
from .registry import Number, aten, register_decomposition


def class_dim(input: Tensor) -> int:
    if input.dim() == 0:
        raise RuntimeError("expected an input with at least one dimension")
    return 0 if input.dim() == 1 else 1


def class_weights(input: Tensor, weight: Tensor | None) -> Tensor:
    classes = input.size(class_dim(input))
    if weight is None:
        return input.new_ones([classes])
    if weight.dim() > 1 or weight.numel() != classes:
        raise RuntimeError(f"expected a weight for all {classes} classes, but got {weight.shape}")
    return weight.reshape([classes])


def class_indices(input: Tensor, target: Tensor) -> Tensor:
    """The targets, with a size of 1 where the input has its classes."""
    if target.dtype != torch.int64 and target.dtype != torch.uint8:
        raise RuntimeError("expected the target's classes to be int64 or uint8")
    dim = class_dim(input)
    one_sample = input.dim() == 1 and target.dim() <= 1 and target.numel() == 1
    if not one_sample and target.shape != input.shape[:dim] + input.shape[dim + 1 :]:
        raise RuntimeError(f"input of size {input.shape} does not match target {target.shape}")
    return target.to(torch.int64).reshape(input.shape[:dim] + [1] + input.shape[dim + 1 :])


def weights_at(weights: Tensor, indices: Tensor) -> Tensor:
    return weights.index_select(0, indices.flatten()).reshape(indices.shape)


def smoothed_nll(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    smoothing: float,
) -> tuple[Tensor, Tensor]:
    """The loss, with a share of each target spread over all classes, and the targets' weight."""
    dim = class_dim(input)
    indices = class_indices(input, target)
    ignored = indices == ignore_index
    indices = indices.masked_fill(ignored, 0)
    weights = class_weights(input, weight)
    chosen = weights_at(weights, indices).masked_fill(ignored, 0)
    losses = -torch.gather(input, dim, indices) * chosen
    if smoothing > 0.0:
        uniform = -torch.mean(input * laid_along(weights, dim, input.dim()), [dim], True)
        losses = losses * (1.0 - smoothing) + uniform * smoothing
    losses = losses.masked_fill(ignored, 0).squeeze(dim)
    total = torch.sum(chosen)
    if reduction == 1:
        return torch.sum(losses) / total, total
    if reduction == 0 and input.dim() > 1:
        return losses, torch.zeros_like(total)
    return reduce_loss(losses, reduction), total


@register_decomposition(aten.nll_loss_forward.default, dtypes="floating", promotion="widen")
@register_decomposition(aten.nll_loss2d_forward.default, dtypes="floating", promotion="widen")
def nll_loss_with_weight(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    return smoothed_nll(input, target, weight, reduction, ignore_index, 0.0)


@register_decomposition(aten.nll_loss.default)
@register_decomposition(aten.nll_loss2d.default)
@register_decomposition(aten.nll_loss_nd.default)
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> Tensor:
    return aten.nll_loss_forward(input, target, weight, reduction, ignore_index)[0]


@register_decomposition(aten.cross_entropy_loss.default, dtypes="floating", promotion="widen")
def cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    label_smoothing: float,
) -> Tensor:
    if label_smoothing > 1.0:
        raise RuntimeError(f"label_smoothing must be between 0 and 1, but got {label_smoothing}")
    dim = class_dim(input)
    logs = torch.log_softmax(input, dim)
    if target.shape != input.shape:
        return smoothed_nll(logs, target, weight, reduction, ignore_index, label_smoothing)[0]
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError("class probabilities must be floating point, and none can be ignored")
    shares = target
    if label_smoothing > 0.0:
        shares = target * (1.0 - label_smoothing) + label_smoothing / max(input.size(dim), 1)
    weights = laid_along(class_weights(input, weight), dim, input.dim())
    return reduce_loss(-torch.sum(logs * shares * weights, [dim]), reduction)


def as_samples(input: Tensor) -> Tensor:
    """[samples, classes], of scores that may be one sample or one number."""
    if input.dim() > 2 or (input.dim() > 0 and input.size(-1) == 0):
        raise RuntimeError(f"expected a non-empty vector or matrix, but got size {input.shape}")
    return input if input.dim() == 2 else input.reshape([1, input.numel()])


@register_decomposition(aten.multi_margin_loss.default, dtypes="floating", promotion="widen")
def multi_margin_loss(
    input: Tensor, target: Tensor, p: Number, margin: Number, weight: Tensor | None, reduction: int
) -> Tensor:
    if float(p) != 1.0 and float(p) != 2.0:
        raise RuntimeError(f"p must be 1 or 2, but got {p}")
    scores = as_samples(input)
    indices = class_indices(scores, target.reshape([1]) if target.dim() == 0 else target)
    shortfalls = torch.clamp_min(scores - torch.gather(scores, 1, indices) + margin, 0)
    others = shortfalls.masked_fill(torch.arange(scores.size(1)) == indices, 0)
    chosen = weights_at(class_weights(scores, weight), indices)
    losses = torch.mean(torch.pow(others, p) * chosen, [1])
    return reduce_loss(losses.reshape(target.shape), reduction)


@register_decomposition(
    aten.multilabel_margin_loss_forward.default, dtypes="floating", promotion="widen"
)
def multilabel_margin_with_targets(
    input: Tensor, target: Tensor, reduction: int
) -> tuple[Tensor, Tensor]:
    scores = as_samples(input)
    labels = as_samples(target)
    if labels.shape != scores.shape:
        raise RuntimeError(f"input of size {input.shape} does not match target {target.shape}")
    classes = scores.size(1)
    in_range = torch.all((labels >= -1) & (labels < classes))
    aten._assert_async.msg(in_range, "a target is out of range")
    # Each sample's labels end at its first -1.
    ended = torch.cumsum(labels < 0, 1) > 0
    named = labels.masked_fill(ended, -1).unsqueeze(2) == torch.arange(classes)
    is_target = torch.any(named, 1)
    wanted = torch.gather(scores, 1, labels.masked_fill(ended, 0))
    shortfalls = torch.clamp_min(1 - wanted.unsqueeze(2) + scores.unsqueeze(1), 0)
    pairs = shortfalls.masked_fill(ended.unsqueeze(2) | is_target.unsqueeze(1), 0)
    losses = (torch.sum(pairs, [1, 2]) / classes).reshape(input.shape[:-1])
    return reduce_loss(losses, reduction), is_target.to(input.dtype).reshape(target.shape)


@register_decomposition(aten.multilabel_margin_loss.default)
def multilabel_margin_loss(input: Tensor, target: Tensor, reduction: int) -> Tensor:
    return aten.multilabel_margin_loss_forward(input, target, reduction)[0]


def padded_labels(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """[batch, labels], with blanks after each sample's end. A vector holds samples end to end."""
    longest = targets.size(-1)
    positions = torch.arange(longest)
    rows = targets
    if targets.dim() == 1:
        aten._assert_async.msg(
            torch.sum(lengths) == longest, "target_lengths must sum to the targets"
        )
        starts = torch.cumsum(lengths, 0) - lengths
        rows = weights_at(targets, torch.clamp_max(starts.unsqueeze(1) + positions, longest - 1))
    in_range = torch.all((lengths >= 0) & (lengths <= longest))
    aten._assert_async.msg(in_range, "target_lengths must lie within the targets")
    return rows.to(torch.int64).masked_fill(positions >= lengths.unsqueeze(1), blank)


def shifted_states(states: Tensor, steps: int, fill: float) -> Tensor:
    return aten.constant_pad_nd(states, [steps, 0], fill)[:, : states.size(1)]


def ctc_states(labels: Tensor, blank: int) -> tuple[Tensor, Tensor]:
    """The labels with a blank on either side of each, and the states that no path may leap to: it
    may step over a blank only between different labels."""
    interleaved = torch.stack([torch.full_like(labels, blank), labels], 2).flatten(1)
    states = aten.constant_pad_nd(interleaved, [0, 1], blank)
    return states, states == shifted_states(states, 2, float(blank))


def ctc_likelihoods(
    log_probs: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor, blank: int
) -> tuple[Tensor, list[Tensor]]:
    """The forward algorithm. It also returns the states' log-probabilities at each frame."""
    in_range = torch.all((frames >= 0) & (frames <= log_probs.size(0)))
    aten._assert_async.msg(in_range, "input_lengths must lie within log_probs")
    states, no_leap = ctc_states(labels, blank)
    start = torch.where(torch.arange(states.size(1)) == 0, 0.0, -math.inf)
    paths = start.to(log_probs.dtype).expand(states.shape)
    history: list[Tensor] = []
    for t in range(log_probs.size(0)):
        leaps = shifted_states(paths, 2, -math.inf).masked_fill(no_leap, -math.inf)
        arrivals = torch.stack([paths, shifted_states(paths, 1, -math.inf), leaps])
        advanced = torch.logsumexp(arrivals, [0]) + torch.gather(log_probs[t], 1, states)
        paths = torch.where(frames.unsqueeze(1) > t, advanced, paths)
        history.append(paths)
    final_blank = 2 * lengths.unsqueeze(1)
    final_label = torch.gather(shifted_states(paths, 1, -math.inf), 1, final_blank)
    return torch.logaddexp(torch.gather(paths, 1, final_blank), final_label).squeeze(1), history


@register_decomposition(aten.ctc_loss.Tensor)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Tensor:
    batched = widened(log_probs if log_probs.dim() == 3 else log_probs.unsqueeze(1))
    frames = input_lengths.reshape([batched.size(1)])
    lengths = target_lengths.to(torch.int64).reshape([batched.size(1)])
    labels = padded_labels(targets, lengths, blank)
    losses = -ctc_likelihoods(batched, labels, frames, lengths, blank)[0]
    if zero_infinity:
        losses = losses.masked_fill(losses == math.inf, 0)
    if reduction == 1:
        losses = losses / torch.clamp_min(lengths, 1)
    return reduce_loss(losses.reshape(log_probs.shape[1:-1]), reduction).to(log_probs.dtype)


@register_decomposition(aten.ctc_loss.IntList)
def ctc_loss_of_lists(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    reduction: int,
    zero_infinity: bool,
) -> Tensor:
    frames, lengths = torch.tensor(input_lengths), torch.tensor(target_lengths)
    return aten.ctc_loss.Tensor(
        log_probs, targets, frames, lengths, blank, reduction, zero_infinity
    )


@register_decomposition(aten._ctc_loss.default)
def ctc_loss_and_history(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    zero_infinity: bool,
) -> tuple[Tensor, Tensor]:
    """`zero_infinity` concerns only the gradient."""
    if log_probs.dim() != 3 or [len(input_lengths), len(target_lengths)] != [log_probs.size(1)] * 2:
        raise RuntimeError(f"expected [frames, batch, classes] and lengths, not {log_probs.shape}")
    frames, lengths = torch.tensor(input_lengths), torch.tensor(target_lengths)
    labels = padded_labels(targets, lengths, blank)[:, : max(target_lengths)]
    likelihoods, history = ctc_likelihoods(log_probs, labels, frames, lengths, blank)
    return -likelihoods, torch.stack(history, 1)


@register_decomposition(aten._ctc_loss.Tensor)
def ctc_loss_and_history_of_tensors(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    zero_infinity: bool,
) -> tuple[Tensor, Tensor]:
    frames, lengths = aten._tensor_to_list(input_lengths), aten._tensor_to_list(target_lengths)
    return aten._ctc_loss.default(log_probs, targets, frames, lengths, blank, zero_infinity)
