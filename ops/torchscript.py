"""Operators that only TorchScript calls. Every device is the CPU, and autocast is never on."""

import torch
from torch import Tensor

from .common import broadcast_sizes
from .registry import Generator, Number, aten, register_decomposition


@register_decomposition(torch.ops.prim.NumToTensor.Scalar)
def number_to_tensor(a: Number) -> Tensor:
    if isinstance(a, bool):
        return torch.scalar_tensor(a, dtype=torch.bool)
    if isinstance(a, int):
        return torch.scalar_tensor(a, dtype=torch.int64)
    return torch.scalar_tensor(a, dtype=torch.float64 if isinstance(a, float) else torch.complex128)


@register_decomposition(torch.ops.prim.NumToTensor.bool)
def bool_to_tensor(a: bool) -> Tensor:
    return number_to_tensor(a)


@register_decomposition(aten._list_to_tensor.default)
def list_to_tensor(input: list[int]) -> Tensor:
    return torch.tensor(input, dtype=torch.int32)


@register_decomposition(aten._dim_arange.default)
def dim_arange(like: Tensor, dim: int) -> Tensor:
    return torch.arange(like.size(dim))


@register_decomposition(aten._infer_size.default)
@register_decomposition(aten.broadcast_shapes.default)
def infer_size(a: list[int], b: list[int]) -> list[int]:
    return broadcast_sizes(a, b)


@register_decomposition(torch.ops.prim.rangelist.default)
def range_list(n: int) -> list[int]:
    return list(range(n))


@register_decomposition(torch.ops.prim.abs.default)
def builtin_abs(x: Tensor) -> Tensor:
    return x.abs()


@register_decomposition(torch.ops.prim.nbytes.default)
def byte_count(a: Tensor) -> int:
    return a.numel() * a.element_size()


@register_decomposition(aten.eq.Tensor_list)
def lists_equal(a: list[Tensor], b: list[Tensor]) -> bool:
    return len(a) == len(b) and all(bool(x == y) for x, y in zip(a, b, strict=False))


@register_decomposition(aten.ne.Tensor_list)
def lists_differ(a: list[Tensor], b: list[Tensor]) -> bool:
    return not lists_equal(a, b)


@register_decomposition(aten.copy_.int)
def copy_int(input: Tensor, other: int) -> Tensor:
    return input.fill_(other)


@register_decomposition(aten.copy_.float)
def copy_float(input: Tensor, other: float) -> Tensor:
    return input.fill_(other)


@register_decomposition(aten._add_relu.Tensor)
def add_relu(input: Tensor, other: Tensor, alpha: Number) -> Tensor:
    return torch.relu(torch.add(input, other, alpha=alpha))


@register_decomposition(aten._add_relu.Scalar)
def add_number_relu(input: Tensor, other: Number, alpha: Number) -> Tensor:
    return torch.relu(torch.add(input, other, alpha=alpha))


@register_decomposition(aten._pack_sequence.default)
def pack_sequence(
    output: Tensor,
    batch_sizes: Tensor,
    sorted_indices: Tensor | None,
    unsorted_indices: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    return output, batch_sizes, sorted_indices, unsorted_indices


@register_decomposition(aten._nested_tensor_from_mask_left_aligned.default)
def can_be_nested(t: Tensor, mask: Tensor) -> bool:
    """nn.TransformerEncoder asks this before it makes a nested tensor, which Wick cannot."""
    return False


@register_decomposition(aten.to_dense.default)
def to_dense(input: Tensor, dtype: int | None, masked_grad: bool | None) -> Tensor:
    return input if dtype is None else input.to(dtype)


@register_decomposition(aten.to_mkldnn.default)
def to_mkldnn(input: Tensor, dtype: int | None) -> Tensor:
    return to_dense(input, dtype, None).clone()


@register_decomposition(aten._no_grad_zero_.default)
def no_grad_zero(tensor: Tensor) -> Tensor:
    tensor.detach().zero_()
    return tensor


@register_decomposition(aten._no_grad_fill_.default)
def no_grad_fill(tensor: Tensor, val: float) -> Tensor:
    tensor.detach().fill_(val)
    return tensor


@register_decomposition(aten._no_grad_uniform_.default)
def no_grad_uniform(tensor: Tensor, a: float, b: float, generator: Generator | None) -> Tensor:
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


@register_decomposition(aten._no_grad_normal_.default)
def no_grad_normal(tensor: Tensor, mean: float, std: float, generator: Generator | None) -> Tensor:
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


@register_decomposition(aten.warn.default)
def warn(message: str, stacklevel: int) -> None:
    """The library prints nothing of its own."""


@register_decomposition(aten.is_autocast_enabled.default)
@register_decomposition(aten.is_autocast_cpu_enabled.default)
@register_decomposition(aten._get_tracing_state.default)
def never() -> bool:
    return False


@register_decomposition(aten.is_scripting.default)
def is_scripting() -> bool:
    return True


@register_decomposition(aten.get_autocast_dtype.default)
def autocast_dtype(device_type: str) -> int:
    return torch.bfloat16 if device_type == "cpu" else torch.float16


@register_decomposition(aten.device.default)
def device_named(a: str) -> str:
    return a


@register_decomposition(aten.device.with_index)
def device_numbered(type: str, index: int) -> str:
    return f"{type}:{index}"


@register_decomposition(torch.ops.prim.type.default)
def device_type_of(input: str) -> str:
    return input.partition(":")[0]


@register_decomposition(torch.ops.prim.index.default)
def device_index_of(input: str) -> int | None:
    return int(input.partition(":")[2]) if ":" in input else None


@register_decomposition(aten.get_device.default)
def get_device(input: Tensor) -> int:
    return -1
