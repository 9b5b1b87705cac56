"""One step of each optimizer, for one parameter. `step`, from 1, and `rate` are float64 tensors, so
that a plan takes them as they come."""

import torch
from torch import Tensor


def sgd_step(
    parameter: Tensor,
    grad: Tensor,
    moments: list[Tensor],
    step: Tensor,
    rate: Tensor,
    weight_decay: float,
    momentum: float,
    nesterov: bool,
) -> None:
    if weight_decay != 0:
        grad = grad + weight_decay * parameter
    if momentum != 0:
        velocity = moments[0].copy_(momentum * moments[0] + grad)
        grad = grad + momentum * velocity if nesterov else velocity
    parameter.sub_(rate * grad)


def adamw_step(
    parameter: Tensor,
    grad: Tensor,
    moments: list[Tensor],
    step: Tensor,
    rate: Tensor,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None:
    mean = moments[0].copy_(moments[0] + (1 - beta1) * (grad - moments[0]))
    square = moments[1].copy_(beta2 * moments[1] + (1 - beta2) * grad * grad)
    # Both averages start from zero, which biases them low at first.
    spread = square.sqrt() / torch.sqrt(1 - beta2**step) + epsilon
    parameter.copy_(
        parameter * (1 - rate * weight_decay) - rate / (1 - beta1**step) * mean / spread
    )
