"""References for the kernels that follow or make indices, with comparisons in their place."""

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


def along(vector: Tensor, dim: int, rank: int) -> Tensor:
    sizes = [1] * rank
    sizes[dim] = vector.numel()
    return vector.reshape(sizes)


@register_decomposition(torch.ops.wick.iota.default)
def iota(count: int) -> Tensor:
    return torch.ones([count], dtype=torch.int64).cumsum(0) - 1


@register_decomposition(aten.index_select.default)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    wanted = along(index, dim, input.dim())
    result = input.narrow(dim, 0, 1)
    for i in range(input.size(dim)):
        result = torch.where(wanted == i, input.narrow(dim, i, 1), result)
    return result


@register_decomposition(aten.scatter_add.default)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """For an index and a source that have the input's sizes, except along `dim`."""
    places = along(torch.arange(input.size(dim)), dim, input.dim())
    result = input.clone()
    for i in range(index.size(dim)):
        result = result + src.narrow(dim, i, 1) * (index.narrow(dim, i, 1) == places)
    return result


@register_decomposition(aten.nonzero_static.default)
def nonzero_static(input: Tensor, size: int, fill_value: int) -> Tensor:
    seen = (input != 0).flatten().cumsum(0)
    places = (seen <= torch.arange(size).unsqueeze(1)).sum(1)
    missing = places == input.numel()
    columns: list[Tensor] = []
    for length in reversed(input.shape):
        columns.insert(0, (places % length).masked_fill(missing, fill_value))
        places = places // length
    return torch.stack(columns, 1)
