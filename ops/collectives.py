"""PyTorch's functional collectives on Wick's own, and the derivatives of those.

What is differentiated is the sum of the ranks' losses, as in PyTorch.
"""

from typing import Any

import torch
from torch import Tensor

from .registry import register_decomposition, register_derivative


@register_derivative(torch.ops.wick.all_reduce.default, "input")
def grad_all_reduce(grad: Tensor, op: str, group: str) -> Tensor:
    return torch.ops.wick.all_reduce(grad, linear_reduction(op), group)


def linear_reduction(op: str) -> str:
    if op != "sum" and op != "avg":
        raise RuntimeError(f"only sum and avg have a derivative across ranks, and not {op}")
    return op


@register_derivative(torch.ops.wick.all_gather.default, "input")
def grad_all_gather(grad: Tensor, dim: int, sizes: list[int], group: str) -> Tensor:
    return torch.ops.wick.reduce_scatter(grad, "sum", dim, sizes, group)


@register_derivative(torch.ops.wick.reduce_scatter.default, "input")
def grad_reduce_scatter(grad: Tensor, op: str, dim: int, sizes: list[int], group: str) -> Tensor:
    if linear_reduction(op) == "avg":
        grad = grad / torch.ops.wick.group_size(group)
    return torch.ops.wick.all_gather(grad, dim, sizes, group)


@register_derivative(torch.ops.wick.all_to_all.default, "input")
def grad_all_to_all(
    grad: Tensor,
    input_sizes: list[int],
    send_sizes: list[int],
    receive_sizes: list[int],
    group: str,
) -> Tensor:
    ranks = torch.ops.wick.group_size(group)
    sent = send_sizes if len(send_sizes) > 0 else [input_sizes[0] // ranks for _ in range(ranks)]
    return torch.ops.wick.all_to_all(grad, receive_sizes, sent, group)


@register_derivative(torch.ops.wick.broadcast.default, "input")
def grad_broadcast(grad: Tensor, source: int, group: str) -> Tensor:
    sizes = [1 if rank == source else 0 for rank in range(torch.ops.wick.group_size(group))]
    # The other ranks get no row, whose sum is zeros.
    return torch.ops.wick.reduce_scatter(grad.unsqueeze(0), "sum", 0, sizes, group).sum(0)


def group_of_size(group_name: Any, group_size: int) -> str:
    group = str(group_name)
    ranks = torch.ops.wick.group_size(group)
    if ranks != group_size:
        raise RuntimeError(
            f"the program was exported for {group_size} ranks, but the group '{group}' has {ranks}"
        )
    return group


@register_decomposition(torch.ops._c10d_functional.all_reduce.default)
def c10d_all_reduce(input: Tensor, reduce_op: str, group_name: Any) -> Tensor:
    return torch.ops.wick.all_reduce(input, reduce_op, str(group_name))


@register_decomposition(torch.ops._c10d_functional.all_reduce_.default)
def c10d_all_reduce_in_place(input: Tensor, reduce_op: str, group_name: Any) -> Tensor:
    return input.copy_(c10d_all_reduce(input, reduce_op, group_name))


@register_decomposition(torch.ops._c10d_functional.all_reduce_coalesced.default)
def c10d_all_reduce_each(inputs: list[Tensor], reduce_op: str, group_name: Any) -> list[Tensor]:
    return [c10d_all_reduce(input, reduce_op, group_name) for input in inputs]


@register_decomposition(torch.ops._c10d_functional.all_reduce_coalesced_.default)
def c10d_all_reduce_each_in_place(
    inputs: list[Tensor], reduce_op: str, group_name: Any
) -> list[Tensor]:
    return [c10d_all_reduce_in_place(input, reduce_op, group_name) for input in inputs]


@register_decomposition(torch.ops._c10d_functional.all_gather_into_tensor.default)
@register_decomposition(torch.ops._c10d_functional_autograd.all_gather_into_tensor.default)
def c10d_all_gather(input: Tensor, group_size: int, group_name: Any) -> Tensor:
    group = group_of_size(group_name, group_size)
    return torch.ops.wick.all_gather(torch.atleast_1d(input), 0, [], group)


@register_decomposition(torch.ops._c10d_functional.all_gather_into_tensor_out.default)
def c10d_all_gather_out(input: Tensor, group_size: int, group_name: Any, *, out: Tensor) -> Tensor:
    return out.copy_(c10d_all_gather(input, group_size, group_name).reshape(out.shape))


@register_decomposition(torch.ops._c10d_functional.all_gather_into_tensor_coalesced.default)
def c10d_all_gather_each(inputs: list[Tensor], group_size: int, group_name: Any) -> list[Tensor]:
    return [c10d_all_gather(input, group_size, group_name) for input in inputs]


@register_decomposition(torch.ops._c10d_functional.reduce_scatter_tensor.default)
@register_decomposition(torch.ops._c10d_functional_autograd.reduce_scatter_tensor.default)
def c10d_reduce_scatter(input: Tensor, reduce_op: str, group_size: int, group_name: Any) -> Tensor:
    group = group_of_size(group_name, group_size)
    return torch.ops.wick.reduce_scatter(input, reduce_op, 0, [], group)


@register_decomposition(torch.ops._c10d_functional.reduce_scatter_tensor_out.default)
def c10d_reduce_scatter_out(
    input: Tensor, reduce_op: str, group_size: int, group_name: Any, *, out: Tensor
) -> Tensor:
    part = c10d_reduce_scatter(input, reduce_op, group_size, group_name)
    return out.copy_(part.reshape(out.shape))


@register_decomposition(torch.ops._c10d_functional.reduce_scatter_tensor_coalesced.default)
def c10d_reduce_scatter_each(
    inputs: list[Tensor], reduce_op: str, group_size: int, group_name: Any
) -> list[Tensor]:
    return [c10d_reduce_scatter(input, reduce_op, group_size, group_name) for input in inputs]


@register_decomposition(torch.ops._c10d_functional.all_to_all_single.default)
@register_decomposition(torch.ops._c10d_functional_autograd.all_to_all_single.default)
def c10d_all_to_all(
    input: Tensor, output_split_sizes: list[int], input_split_sizes: list[int], group_name: Any
) -> Tensor:
    return torch.ops.wick.all_to_all(input, input_split_sizes, output_split_sizes, str(group_name))


@register_decomposition(torch.ops._c10d_functional.broadcast.default)
def c10d_broadcast(input: Tensor, src: int, group_name: Any) -> Tensor:
    return torch.ops.wick.broadcast(input, src, str(group_name))


@register_decomposition(torch.ops._c10d_functional.broadcast_.default)
def c10d_broadcast_in_place(input: Tensor, src: int, group_name: Any) -> Tensor:
    return input.copy_(c10d_broadcast(input, src, group_name))


# A collective has ended by the time that it returns.
@register_decomposition(torch.ops._c10d_functional.wait_tensor.default)
def c10d_wait(tensor: Tensor) -> Tensor:
    return tensor


@register_decomposition(torch.ops._c10d_functional._wrap_tensor_autograd.default)
def c10d_wrap(input: Tensor) -> Tensor:
    return input
