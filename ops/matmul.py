"""Matrix products and their relatives, all on one primitive: `wick::matrix_product`."""

import torch
from torch import Tensor
from torch.types import Number

from .common import broadcast_sizes, widened, wrap_dim
from .dtypes import check_same_dtype, dtype_text
from .linalg_common import check_square
from .registry import aten, register_decomposition


def check_factor_rank(name: str, tensor: Tensor, rank: int) -> None:
    if tensor.dim() != rank:
        raise RuntimeError(f"{name} must have {rank} dimensions, but has sizes {tensor.shape}")


def is_exact(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def scale_term(term: Tensor, factor: Number) -> Tensor:
    if factor == 1:
        return term
    # As in PyTorch, an integer term truncates its factor.
    scaled = term * int(factor) if is_exact(term) and isinstance(factor, float) else term * factor
    if not torch.can_cast(scaled.dtype, term.dtype):
        raise RuntimeError(f"a tensor of {dtype_text(term)} cannot be scaled by {factor}")
    return scaled


def check_addend(input: Tensor, sizes: list[int]) -> None:
    if broadcast_sizes(input.shape, sizes) != sizes:
        raise RuntimeError(f"sizes {input.shape} cannot be added to a product of sizes {sizes}")


def add_term(input: Tensor, term: Tensor, beta: Number, alpha: Number) -> Tensor:
    """beta * input + alpha * term, rounded once. A zero beta ignores even a NaN in `input`."""
    check_addend(input, term.shape)
    result = scale_term(widened(term), alpha)
    if beta != 0:
        result = result + scale_term(widened(input), beta)
    return result.to(input.dtype)


def add_product(input: Tensor, left: Tensor, right: Tensor, beta: Number, alpha: Number) -> Tensor:
    check_same_dtype(input, left)
    if beta == 1 and alpha == 1 and input.shape == [right.size(-1)]:
        return torch.ops.wick.matrix_product(left, right, input)
    check_same_dtype(left, right)
    term = torch.ops.wick.matrix_product(widened(left), widened(right))
    return add_term(input, term, beta, alpha)


def check_matrices(left: Tensor, right: Tensor) -> None:
    check_factor_rank("the first factor", left, 2)
    check_factor_rank("the second factor", right, 2)


def check_matrix_batches(left: Tensor, right: Tensor) -> None:
    check_factor_rank("the first factor", left, 3)
    check_factor_rank("the second factor", right, 3)
    if left.size(0) != right.size(0) or left.size(2) != right.size(1):
        raise RuntimeError(f"batches of sizes {left.shape} and {right.shape} cannot be multiplied")


@register_decomposition(aten.mm.default)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    check_matrices(input, mat2)
    return torch.ops.wick.matrix_product(input, mat2)


@register_decomposition(aten.bmm.default)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    check_matrix_batches(input, mat2)
    return torch.ops.wick.matrix_product(input, mat2)


@register_decomposition(aten.mv.default)
def mv(input: Tensor, vec: Tensor) -> Tensor:
    check_factor_rank("the matrix", input, 2)
    check_factor_rank("the vector", vec, 1)
    return torch.matmul(input, vec)


@register_decomposition(aten.dot.default, dtypes="integer|floating|complex")
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    check_same_dtype(input, tensor)
    if input.dim() != 1 or input.shape != tensor.shape:
        raise RuntimeError(f"expected vectors of one length, not {input.shape} and {tensor.shape}")
    return torch.sum(widened(input) * widened(tensor)).to(input.dtype)


@register_decomposition(aten.vdot.default)
def vdot(input: Tensor, other: Tensor) -> Tensor:
    return torch.dot(torch.conj(input), other)


@register_decomposition(aten.matmul.default)
@register_decomposition(aten.linalg_matmul.default)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    if input.dim() == 0 or other.dim() == 0:
        raise RuntimeError(
            f"both factors need a dimension, but have {input.shape} and {other.shape}"
        )
    if input.dim() == 1 and other.dim() == 1:
        return torch.dot(input, other)
    if input.dim() == 1:
        return torch.ops.wick.matrix_product(input.unsqueeze(0), other).squeeze(-2)
    if other.dim() == 1:
        return torch.ops.wick.matrix_product(input, other.unsqueeze(1)).squeeze(-1)
    return torch.ops.wick.matrix_product(input, other)


@register_decomposition(aten.linear.default)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if input.dim() > 0 and weight.dim() == 2 and (bias is None or bias.shape == [weight.size(0)]):
        if input.dim() == 1:
            return torch.ops.wick.matrix_product(input.unsqueeze(0), weight.t(), bias).squeeze(0)
        return torch.ops.wick.matrix_product(input, weight.t(), bias)
    result = torch.matmul(input, weight.t())
    if bias is None:
        return result
    check_same_dtype(result, bias)
    return add_term(bias, result, 1, 1)


@register_decomposition(aten.addmm.default)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, beta: Number = 1, alpha: Number = 1) -> Tensor:
    check_matrices(mat1, mat2)
    return add_product(input, mat1, mat2, beta, alpha)


@register_decomposition(aten._addmm_activation.default)
def addmm_activation(
    input: Tensor, mat1: Tensor, mat2: Tensor, beta: Number, alpha: Number, use_gelu: bool
) -> Tensor:
    result = torch.addmm(input, mat1, mat2, beta=beta, alpha=alpha)
    return aten.gelu(result) if use_gelu else torch.relu(result)


@register_decomposition(aten.baddbmm.default)
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, beta: Number, alpha: Number) -> Tensor:
    check_matrix_batches(batch1, batch2)
    return add_product(input, batch1, batch2, beta, alpha)


@register_decomposition(aten.addbmm.default)
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, beta: Number, alpha: Number) -> Tensor:
    check_matrix_batches(batch1, batch2)
    side_by_side = batch1.transpose(0, 1).flatten(1)
    return add_product(input, side_by_side, batch2.flatten(0, 1), beta, alpha)


@register_decomposition(aten.addmv.default)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, beta: Number, alpha: Number) -> Tensor:
    check_same_dtype(input, mat)
    check_same_dtype(mat, vec)
    return add_term(input, torch.mv(widened(mat), widened(vec)), beta, alpha)


@register_decomposition(aten.addr.default, promotion="common")
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, beta: Number, alpha: Number) -> Tensor:
    term = torch.outer(vec1, vec2)
    if is_exact(term) and (isinstance(beta, float) or isinstance(alpha, float)):
        raise RuntimeError(f"{dtype_text(term)} needs whole factors, not {beta} and {alpha}")
    if term.dtype == torch.bool:
        return add_term(input, term, beta != 0, alpha != 0)
    return add_term(input, term, beta, alpha)


def as_result_dtype(factor: Tensor, other: Tensor, dtype: int) -> Tensor:
    """For the overloads that give float32 from narrower factors."""
    check_same_dtype(factor, other)
    if dtype == factor.dtype:
        return factor
    wide = widened(factor)
    if dtype != wide.dtype:
        wanted = torch.ops.wick.dtype_name(dtype)
        raise RuntimeError(f"factors of {dtype_text(factor)} cannot give a product of {wanted}")
    return wide


@register_decomposition(aten.mm.dtype)
def mm_dtype(input: Tensor, mat2: Tensor, out_dtype: int) -> Tensor:
    return torch.mm(as_result_dtype(input, mat2, out_dtype), mat2.to(out_dtype))


@register_decomposition(aten.bmm.dtype)
def bmm_dtype(input: Tensor, mat2: Tensor, out_dtype: int) -> Tensor:
    return torch.bmm(as_result_dtype(input, mat2, out_dtype), mat2.to(out_dtype))


@register_decomposition(aten.addmm.dtype)
def addmm_dtype(
    input: Tensor, mat1: Tensor, mat2: Tensor, out_dtype: int, beta: Number, alpha: Number
) -> Tensor:
    left = as_result_dtype(mat1, mat2, out_dtype)
    return torch.addmm(input.to(out_dtype), left, mat2.to(out_dtype), beta=beta, alpha=alpha)


@register_decomposition(aten.baddbmm.dtype)
def baddbmm_dtype(
    input: Tensor, batch1: Tensor, batch2: Tensor, out_dtype: int, beta: Number, alpha: Number
) -> Tensor:
    left = as_result_dtype(batch1, batch2, out_dtype)
    return torch.baddbmm(input.to(out_dtype), left, batch2.to(out_dtype), beta=beta, alpha=alpha)


@register_decomposition(aten._int_mm.default)
def int_mm(input: Tensor, mat2: Tensor) -> Tensor:
    if (input.dtype != torch.int8 and input.dtype != torch.uint8) or mat2.dtype != torch.int8:
        raise RuntimeError(f"expected int8, not {dtype_text(input)} and {dtype_text(mat2)}")
    return torch.mm(input.to(torch.int32), mat2.to(torch.int32))


def multiply_groups(left: Tensor, right: Tensor, ends: list[int]) -> Tensor:
    """`ends` cut the rows of a 2-D `left`, the columns of a 2-D `right`, or the depth of both."""
    batched = left if left.dim() == 3 else right
    if len(ends) == 0 or (batched.dim() == 3 and batched.size(0) != len(ends)):
        raise RuntimeError(f"{len(ends)} groups do not fit sizes {left.shape} and {right.shape}")
    bounds = [0] + ends
    if sorted(bounds) != bounds:
        raise RuntimeError(f"the offsets {ends} must rise from zero")
    parts: list[Tensor] = []
    for i in range(len(ends)):
        start, end = bounds[i], bounds[i + 1]
        if right.dim() == 3:
            parts.append(torch.mm(left[start:end], right[i]))
        elif left.dim() == 3:
            parts.append(torch.mm(left[i], right[:, start:end]))
        else:
            parts.append(torch.mm(left[:, start:end], right[start:end]))
    if batched.dim() == 2:
        return torch.stack(parts)
    dim = 0 if right.dim() == 3 else 1
    covered = torch.cat(parts, dim)
    padding = [0, right.size(-1) - covered.size(1), 0, left.size(-2) - covered.size(0)]
    return aten.constant_pad_nd(covered, padding)


@register_decomposition(aten._grouped_mm.default)
def grouped_mm(
    input: Tensor, mat2: Tensor, offs: Tensor | None, bias: Tensor | None, out_dtype: int | None
) -> Tensor:
    if bias is not None or (out_dtype is not None and out_dtype != input.dtype):
        raise RuntimeError("a grouped product takes no bias, and keeps the dtype of its factors")
    if offs is None:
        return torch.bmm(input, mat2)
    if min(input.dim(), mat2.dim()) != 2 or max(input.dim(), mat2.dim()) > 3:
        raise RuntimeError(f"offsets cannot divide factors of sizes {input.shape} and {mat2.shape}")
    check_factor_rank("the offsets", offs, 1)
    return multiply_groups(input, mat2, [int(offs[i]) for i in range(offs.size(0))])


@register_decomposition(torch.ops.transformers.grouped_mm_fallback.default)
def grouped_mm_fallback(input: Tensor, weight: Tensor, offs: Tensor) -> Tensor:
    check_factor_rank("the input", input, 2)
    check_factor_rank("the weight", weight, 3)
    return torch._grouped_mm(input, weight, offs)


@register_decomposition(aten.bilinear.default)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    check_factor_rank("the weight", weight, 3)
    check_same_dtype(input1, input2)
    check_same_dtype(input1, weight)
    batch = input1.shape[:-1]
    if input1.shape != batch + [weight.size(1)] or input2.shape != batch + [weight.size(2)]:
        raise RuntimeError(
            f"inputs {input1.shape} and {input2.shape} do not fit a weight {weight.shape}"
        )
    rows = aten.linear(widened(input2), widened(weight).flatten(0, 1))
    matrices = rows.reshape(batch + weight.shape[:2])
    result = torch.matmul(matrices, widened(input1).unsqueeze(-1)).squeeze(-1)
    if bias is None:
        return result.to(weight.dtype)
    check_same_dtype(weight, bias)
    if bias.shape != weight.shape[:1]:
        raise RuntimeError(f"a bias of sizes {bias.shape} does not fit a weight {weight.shape}")
    return add_term(bias, result, 1, 1)


@register_decomposition(aten.outer.default)
@register_decomposition(aten.ger.default)
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    check_factor_rank("the first vector", input, 1)
    check_factor_rank("the second vector", vec2, 1)
    return input.unsqueeze(1) * vec2


@register_decomposition(aten.inner.default)
def inner(input: Tensor, other: Tensor) -> Tensor:
    if input.dim() == 0 or other.dim() == 0:
        return input * other
    if input.size(-1) != other.size(-1):
        raise RuntimeError(f"the last dimensions of {input.shape} and {other.shape} differ")
    return torch.tensordot(input, other, [-1], [-1])


@register_decomposition(aten.kron.default)
def kron(input: Tensor, other: Tensor) -> Tensor:
    rank = max(input.dim(), other.dim())
    outer_sizes = [1] * (rank - input.dim()) + input.shape
    inner_sizes = [1] * (rank - other.dim()) + other.shape
    left: list[int] = []
    right: list[int] = []
    sizes: list[int] = []
    for blocks, size in zip(outer_sizes, inner_sizes):
        left = left + [blocks, 1]
        right = right + [1, size]
        sizes.append(blocks * size)
    return (input.reshape(left) * other.reshape(right)).reshape(sizes)


def cheapest_splits(sizes: list[int]) -> list[int]:
    """For matrices of sizes[i] x sizes[i + 1]: at first * count + last, where to split that run."""
    count = len(sizes) - 1
    costs = [0.0] * (count * count)
    splits = [0] * (count * count)
    for length in range(1, count):
        for first in range(count - length):
            last = first + length
            for split in range(first, last):
                cost = float(sizes[first]) * sizes[split + 1] * sizes[last + 1]
                cost += costs[first * count + split] + costs[(split + 1) * count + last]
                if split == first or cost < costs[first * count + last]:
                    costs[first * count + last] = cost
                    splits[first * count + last] = split
    return splits


def multiply_chain(matrices: list[Tensor]) -> Tensor:
    count = len(matrices)
    for matrix in matrices:
        check_factor_rank("each inner factor", matrix, 2)
    splits = cheapest_splits([matrix.size(0) for matrix in matrices] + [matrices[-1].size(1)])
    # Runs are listed parents first, so in reverse each finds its two halves at their first places.
    runs = [(0, count - 1)]
    for i in range(2 * count - 1):
        first, last = runs[i]
        if first < last:
            runs.append((first, splits[first * count + last]))
            runs.append((splits[first * count + last] + 1, last))
    partial = [matrix for matrix in matrices]
    for first, last in reversed(runs):
        if first < last:
            partial[first] = torch.mm(partial[first], partial[splits[first * count + last] + 1])
    return partial[0]


@register_decomposition(aten.linalg_multi_dot.default)
def linalg_multi_dot(tensors: list[Tensor]) -> Tensor:
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least 2 tensors, but got {len(tensors)}")
    first, last = tensors[0], tensors[-1]
    row = first.unsqueeze(0) if first.dim() == 1 else first
    column = last.unsqueeze(1) if last.dim() == 1 else last
    return multiply_chain([row] + tensors[1:-1] + [column]).view(first.shape[:-1] + last.shape[1:])


@register_decomposition(aten.chain_matmul.default)
def chain_matmul(matrices: list[Tensor]) -> Tensor:
    if len(matrices) == 0:
        raise RuntimeError("expected at least one matrix")
    result = multiply_chain(matrices)
    return result.clone() if len(matrices) == 1 else result


@register_decomposition(aten.linalg_matrix_power.default)
@register_decomposition(aten.matrix_power.default)
def linalg_matrix_power(input: Tensor, n: int) -> Tensor:
    check_square(input)
    if n == 0:
        return torch.eye(input.size(-1), dtype=input.dtype).expand(input.shape).clone()
    square = aten.linalg_inv(input) if n < 0 else input
    result: Tensor | None = None
    remaining = abs(n)
    while remaining > 1:
        if remaining % 2 == 1:
            result = square if result is None else torch.matmul(result, square)
        square = torch.matmul(square, square)
        remaining = remaining // 2
    if result is None:
        return square.clone() if n == 1 else square
    return torch.matmul(result, square)


@register_decomposition(aten.linalg_vecdot.default, dtypes="floating|complex")
def linalg_vecdot(x: Tensor, y: Tensor, dim: int) -> Tensor:
    check_same_dtype(x, y)
    return torch.sum(torch.conj(widened(x)) * widened(y), [dim]).to(x.dtype)


@register_decomposition(aten.linalg_cross.default, dtypes="integer|floating|complex")
def linalg_cross(input: Tensor, other: Tensor, dim: int) -> Tensor:
    check_same_dtype(input, other)
    if input.dim() != other.dim() or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"sizes {input.shape} and {other.shape} need one rank, and 3 at dimension {dim}"
        )
    a, b = widened(input).unbind(dim), widened(other).unbind(dim)
    parts = [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]
    return torch.stack(parts, wrap_dim(dim, input.dim())).to(input.dtype)


@register_decomposition(aten.cross.default)
def cross(input: Tensor, other: Tensor, dim: int | None) -> Tensor:
    if dim is not None:
        return aten.linalg_cross(input, other, dim=dim)
    candidates = [d for d in range(input.dim()) if input.size(d) == 3]
    if len(candidates) == 0:
        raise RuntimeError(f"no dimension of {input.shape} has size 3")
    return aten.linalg_cross(input, other, dim=candidates[0])
