"""Contractions: einsum, and the operators that are cases of it.

Each dimension of a factor carries an integer label, and labels that the output lacks are summed
over. A dimension of size 1 broadcasts against any other with its label.
"""

import torch
from torch import Tensor

from .common import product, wrap_dims
from .dtypes import check_same_dtype
from .registry import aten, register_decomposition


def permute_to_labels(tensor: Tensor, labels: list[int], wanted: list[int]) -> Tensor:
    return tensor.permute([labels.index(label) for label in wanted])


def label_sizes(tensor: Tensor, labels: list[int], wanted: list[int]) -> list[int]:
    return [tensor.size(labels.index(label)) for label in wanted]


def take_diagonals(tensor: Tensor, labels: list[int]) -> tuple[Tensor, list[int]]:
    """Leaves one dimension for each label."""
    position = 0
    while position < len(labels):
        label = labels[position]
        first = labels.index(label)
        if first == position:
            position += 1
            continue
        if tensor.size(first) != tensor.size(position):
            raise RuntimeError(
                f"dimensions of {tensor.shape} that share a subscript differ in size"
            )
        tensor = tensor.diagonal(0, first, position)
        labels = labels[:first] + labels[first + 1 : position] + labels[position + 1 :] + [label]
        position = 0
    return tensor, labels


def sum_to_labels(tensor: Tensor, labels: list[int], kept: list[int]) -> tuple[Tensor, list[int]]:
    dims = [d for d in range(len(labels)) if labels[d] not in kept]
    if len(dims) == 0:
        return tensor, labels
    summed = (
        tensor.squeeze(dims) if product([tensor.size(d) for d in dims]) == 1 else tensor.sum(dims)
    )
    return summed, [label for label in labels if label in kept]


def contract_pair(
    a: Tensor, a_labels: list[int], b: Tensor, b_labels: list[int], needed: list[int]
) -> tuple[Tensor, list[int]]:
    """The product of two factors, summed over every label that is not `needed` later."""
    depth: list[int] = []
    for label in [label for label in a_labels if label in b_labels]:
        x, y = a.size(a_labels.index(label)), b.size(b_labels.index(label))
        if x != y and x != 1 and y != 1:
            raise RuntimeError(f"factors of sizes {a.shape} and {b.shape} pair a {x} with a {y}")
        if x == y and x != 1 and label not in needed:
            depth.append(label)
    a, a_labels = sum_to_labels(a, a_labels, needed + depth)
    b, b_labels = sum_to_labels(b, b_labels, needed + depth)

    batch = [label for label in a_labels if label in b_labels and label not in depth]
    rows = [label for label in a_labels if label not in b_labels]
    columns = [label for label in b_labels if label not in a_labels]
    row_sizes, column_sizes = label_sizes(a, a_labels, rows), label_sizes(b, b_labels, columns)
    length = product(label_sizes(a, a_labels, depth))
    left_sizes = label_sizes(a, a_labels, batch) + [product(row_sizes), length]
    right_sizes = label_sizes(b, b_labels, batch) + [length, product(column_sizes)]
    left = permute_to_labels(a, a_labels, batch + rows + depth).reshape(left_sizes)
    right = permute_to_labels(b, b_labels, batch + depth + columns).reshape(right_sizes)
    result = left * right if len(depth) == 0 else torch.matmul(left, right)
    return result.reshape(result.shape[:-2] + row_sizes + column_sizes), batch + rows + columns


def contract_all(
    factors: list[Tensor], labels: list[list[int]], output: list[int], path: list[int]
) -> Tensor:
    """`path` names pairs of factors, each replaced by its product at the end of the list.

    Without one the product is built up from the left.
    """
    if len(path) != 0 and len(path) != 2 * (len(factors) - 1):
        raise RuntimeError(f"the path {path} does not contract {len(factors)} factors")
    pending: list[tuple[Tensor, list[int]]] = []
    for factor, factor_labels in zip(factors, labels):
        if factor.dim() != len(factor_labels):
            raise RuntimeError(f"{len(factor_labels)} subscripts do not fit sizes {factor.shape}")
        pending.append(take_diagonals(factor, factor_labels))

    for step in range(len(factors) - 1):
        pair = [0, 1] if len(path) == 0 else sorted(path[2 * step : 2 * step + 2])
        if pair[0] < 0 or pair[0] == pair[1] or pair[1] >= len(pending):
            raise RuntimeError(f"the path pairs {pair}, with {len(pending)} factors left")
        b, b_labels = pending.pop(pair[1])
        a, a_labels = pending.pop(pair[0])
        needed = output
        for _, later in pending:
            needed = needed + later
        pending.insert(
            0 if len(path) == 0 else len(pending), contract_pair(a, a_labels, b, b_labels, needed)
        )

    result, result_labels = pending[0]
    # Only a lone factor has labels left. They are summed even at size 1, which widens integers.
    dims = [d for d in range(len(result_labels)) if result_labels[d] not in output]
    if len(dims) > 0:
        result = result.sum(dims)
    return permute_to_labels(result, [label for label in result_labels if label in output], output)


def subscript_labels(term: str, covered: int) -> list[int]:
    """A letter's label is its code. The `covered` dimensions of an ellipsis count up to -1."""
    labels: list[int] = []
    position = 0
    while position < len(term):
        if term[position : position + 3] == "...":
            if term.count(".") > 3:
                raise RuntimeError(f"'{term}' has a dot after its ellipsis")
            labels = labels + [d - covered for d in range(covered)]
            position += 3
            continue
        code = ord(term[position])
        if not (ord("a") <= code <= ord("z") or ord("A") <= code <= ord("Z")):
            raise RuntimeError(f"'{term}' has a subscript that is not a letter")
        labels.append(code)
        position += 1
    return labels


def output_labels(sides: list[str], used: list[int], covered: int) -> list[int]:
    if len(sides) == 1:
        once = [label for label in used if label >= 0 and used.count(label) == 1]
        return subscript_labels("...", covered) + sorted(once)
    labels = subscript_labels(sides[1], covered)
    for label in labels:
        if label not in used or labels.count(label) > 1:
            raise RuntimeError(
                f"each subscript of '{sides[1]}' must appear there once, and in an operand"
            )
    return labels


@register_decomposition(aten.einsum.default)
def einsum(equation: str, tensors: list[Tensor], path: list[int] | None) -> Tensor:
    sides = equation.replace(" ", "").split("->")
    terms = sides[0].split(",")
    if len(sides) > 2 or len(terms) != len(tensors):
        raise RuntimeError(f"'{equation}' is not an equation for {len(tensors)} operands")
    labels: list[list[int]] = []
    used: list[int] = []
    widest = 0
    for term, tensor in zip(terms, tensors):
        covered = max(tensor.dim() - (len(term) - 3), 0) if term.find("...") >= 0 else 0
        widest = max(widest, covered)
        labels.append(subscript_labels(term, covered))
        used = used + labels[-1]
    order: list[int] = []
    if path is not None and len(tensors) > 1:
        order = path
    return contract_all(tensors, labels, output_labels(sides, used, widest), order)


@register_decomposition(aten.tensordot.default)
def tensordot(input: Tensor, other: Tensor, dims_self: list[int], dims_other: list[int]) -> Tensor:
    if len(dims_self) != len(dims_other):
        raise RuntimeError(f"the lists of dimensions {dims_self} and {dims_other} differ in length")
    check_same_dtype(input, other)
    rank = input.dim()
    left = [d for d in range(rank)]
    right = [rank + d for d in range(other.dim())]
    summed = wrap_dims(dims_self, rank)
    for mine, theirs in zip(summed, wrap_dims(dims_other, other.dim())):
        right[theirs] = mine
    kept = [label for label in left + right if label not in summed]
    result, _ = contract_pair(input, left, other, right, kept)
    return result.to(input.dtype)


def dims_other_than(dims: list[int], rank: int) -> list[int]:
    absent = wrap_dims(dims, rank)
    return [d for d in range(rank) if d not in absent]


@register_decomposition(aten._trilinear.default, promotion="widen")
def trilinear(
    i1: Tensor,
    i2: Tensor,
    i3: Tensor,
    expand1: list[int],
    expand2: list[int],
    expand3: list[int],
    sumdim: list[int],
    unroll_dim: int,
) -> Tensor:
    rank = i1.dim() + len(expand1)
    labels = [dims_other_than(absent, rank) for absent in [expand1, expand2, expand3]]
    return contract_all([i1, i2, i3], labels, dims_other_than(sumdim, rank), [0, 1, 0, 1])
