"""References for the kernels that reduce, scan, sort and search: by slices, and by counting."""

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


def reduced_dims(input: Tensor, dims: list[int] | None) -> list[int]:
    """From the last, so that dropping one leaves the others in their places."""
    every = list(range(input.dim()))
    if dims is None or len(dims) == 0:
        return list(reversed(every))
    return [d for d in reversed(every) if d in dims or d - input.dim() in dims]


@register_decomposition(aten.sum.dim_IntList)
def sum_of_slices(input: Tensor, dim: list[int] | None, keepdim: bool, dtype: int | None) -> Tensor:
    result = input.clone()
    for d in reduced_dims(input, dim):
        total = result.new_zeros(result.shape[:d] + result.shape[d + 1 :])
        for part in result.unbind(d):
            total = total + part
        result = total.unsqueeze(d) if keepdim else total
    return result


@register_decomposition(aten.amax.default)
def maximum_of_slices(input: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    result = input.clone()
    for d in reduced_dims(input, dim):
        highest = result.select(d, 0)
        for part in result.unbind(d):
            highest = torch.maximum(highest, part)
        result = highest.unsqueeze(d) if keepdim else highest
    return result


@register_decomposition(aten.cumsum.default)
def running_sum(input: Tensor, dim: int, dtype: int | None) -> Tensor:
    if input.dim() == 0 or input.size(dim) == 0:
        return input.clone()
    totals = [input.select(dim, 0)]
    for part in input.unbind(dim)[1:]:
        totals.append(totals[-1] + part)
    return torch.stack(totals, dim)


@register_decomposition(torch.ops.wick.order.default)
def order_by_counting(input: Tensor, dim: int, count: int, descending: bool) -> Tensor:
    """An element's rank is the number of those that come before it. No element is NaN."""
    lines = input.movedim(dim, -1)
    own, other = lines.unsqueeze(-1), lines.unsqueeze(-2)
    places = torch.arange(lines.size(-1))
    beaten = other > own if descending else other < own
    ranks = (beaten | ((other == own) & (places < places.unsqueeze(1)))).sum(-1)
    chosen = ranks.unsqueeze(-2) == torch.arange(count).unsqueeze(1)
    return (chosen * places).sum(-1).movedim(-1, dim)


@register_decomposition(torch.ops.wick.search_sorted.default)
def search_by_counting(sorted: Tensor, values: Tensor, right: bool) -> Tensor:
    row, sought = sorted.unsqueeze(-2), values.unsqueeze(-1)
    return (row <= sought if right else row < sought).sum(-1)
