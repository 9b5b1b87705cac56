"""The custom operators behind `linear_cross_entropy` with options. They take the batch in chunks,
so that the logits of all of it never exist at once."""

import torch
from torch import Tensor

from .registry import aten, register_decomposition


def chunks_of(input: Tensor, target: Tensor, size: int) -> tuple[list[Tensor], list[Tensor]]:
    if input.dim() != 2 or target.shape[:1] != input.shape[:1] or size < 1:
        raise RuntimeError(f"cannot take chunks of {size} from {input.shape} and {target.shape}")
    return input.split(size), target.split(size)


def class_masses(
    logits: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> Tensor:
    """How much each class of each sample counts towards the loss."""
    masses = target
    if not target.is_floating_point():
        labels = target.unsqueeze(1)
        masses = (labels == torch.arange(logits.size(1))) & (labels != ignore_index)
    return masses.to(logits.dtype) if weight is None else masses * weight


@register_decomposition(
    torch.ops.torch_nn._linear_cross_entropy_batch_chunked_no_reduction.default,
    dtypes="floating",
    promotion="widen",
)
def chunked_cross_entropies(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    linear_bias: Tensor | None,
    weight: Tensor | None,
    ignore_index: int,
    batch_chunk_size: int,
    acc_policy: str,
    acc_dtype: int,
) -> Tensor:
    inputs, targets = chunks_of(input, target, batch_chunk_size)
    losses: list[Tensor] = []
    for rows, labels in zip(inputs, targets):
        logits = aten.linear(rows, linear_weight, linear_bias)
        losses.append(aten.cross_entropy_loss(logits, labels, weight, 0, ignore_index))
    return torch.cat(losses)


@register_decomposition(
    torch.ops.torch_nn._linear_cross_entropy_batch_chunked.default,
    dtypes="floating",
    promotion="widen",
)
def chunked_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    linear_bias: Tensor | None,
    weight: Tensor | None,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
    batch_chunk_size: int,
    acc_policy: str,
    acc_dtype: int,
    allow_retain_graph: bool,
    compute_input_grad: bool,
    compute_linear_weight_grad: bool,
    compute_linear_bias_grad: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss, and its gradients for the input, the weight and the bias."""
    if reduction not in ["mean", "sum"] or label_smoothing > 0:
        raise RuntimeError(
            f"expected mean or sum, unsmoothed, not {reduction} and {label_smoothing}"
        )
    inputs, targets = chunks_of(input, target, batch_chunk_size)
    loss, count = input.new_zeros([]), input.new_zeros([])
    input_grads: list[Tensor] = []
    weight_grad = input.new_zeros(linear_weight.shape if compute_linear_weight_grad else [0, 0])
    bias_grad = input.new_zeros(linear_weight.shape[:1] if compute_linear_bias_grad else [0])
    for rows, labels in zip(inputs, targets):
        logits = aten.linear(rows, linear_weight, linear_bias)
        loss = loss + aten.cross_entropy_loss(logits, labels, weight, 2, ignore_index)
        masses = class_masses(logits, labels, weight, ignore_index)
        count = count + rows.size(0) if target.is_floating_point() else count + torch.sum(masses)
        slopes = torch.softmax(logits, 1) * torch.sum(masses, [1], True) - masses
        if compute_input_grad:
            input_grads.append(torch.matmul(slopes, linear_weight))
        if compute_linear_weight_grad:
            weight_grad = torch.addmm(weight_grad, slopes.mT, rows)
        if compute_linear_bias_grad:
            bias_grad = bias_grad + torch.sum(slopes, [0])
    input_grad = torch.cat(input_grads) if compute_input_grad else input.new_empty([0, 0])
    if reduction == "sum":
        return loss, input_grad, weight_grad, bias_grad
    return loss / count, input_grad / count, weight_grad / count, bias_grad / count
