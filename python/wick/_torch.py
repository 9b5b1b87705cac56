"""Calls in PyTorch's terms, answered by Wick. Importing this imports PyTorch."""

import functools
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from wick import _wick
from wick._errors import ArgumentError, UnsupportedError

aten = torch.ops.aten
AS_STRIDED = _wick.Operator("aten::as_strided")
DTYPES = {number: getattr(torch, name) for name, number in _wick.DTYPES.items()}


def to_torch(value: Any) -> Any:
    """A call with no tensor among its arguments gives NumPy's arrays."""
    if isinstance(value, np.ndarray | _wick.Tensor):
        return torch.from_dlpack(value)
    return type(value)(map(to_torch, value)) if type(value) in (tuple, list) else value


def with_whole_storage(tensor: Any, made: dict[Any, Any]) -> Any:
    """A wick.Tensor that lies in its storage where `tensor` lies in PyTorch's. Through `made`, the
    twins of one call share what their tensors share."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    storage = tensor.untyped_storage()
    key = storage.data_ptr(), storage.nbytes(), tensor.dtype
    if key not in made:
        count = storage.nbytes() // tensor.element_size()
        made[key] = _wick.Tensor(tensor.detach().as_strided([count], [1], 0))
    twin = AS_STRIDED(made[key], tensor.shape, tensor.stride(), tensor.storage_offset())
    return made.setdefault(id(tensor), twin)


@functools.cache
def find(op: torch._ops.OpOverload) -> tuple[_wick.Operator, bool]:
    """Wick's operator, and whether it can see or change where a tensor lies in its storage."""
    try:
        found = _wick.Operator(op.name())
    except ArgumentError as error:
        raise UnsupportedError(str(error)) from None
    sees_storage = "as_strided" in op.name() or op.overloadpacket is aten.is_set_to
    reshapes = torch.Tag.inplace_view in op.tags or any(a.is_out for a in op._schema.arguments)
    return found, sees_storage or reshapes


def follow(tensor: Any, twin: Any) -> None:
    """Gives a tensor the sizes, strides and memory that its twin in Wick now has."""
    if not isinstance(twin, _wick.Tensor):
        return
    now = torch.from_dlpack(twin)
    if (now.shape, now.stride(), now.data_ptr()) != (
        tensor.shape,
        tensor.stride(),
        tensor.data_ptr(),
    ):
        with torch.no_grad():
            tensor.set_(now)


def call(op: torch._ops.OpOverload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """op(*args, **kwargs), computed by Wick."""
    function, needs_storage = find(op)
    if not needs_storage:
        result = function(*args, **kwargs)
    else:
        make_twin = functools.partial(with_whole_storage, made={})
        twins, keyword_twins = tree_map(make_twin, (args, kwargs))
        result = function(*twins, **keyword_twins)
        pairs = list(zip((*args, *kwargs.values()), (*twins, *keyword_twins.values()), strict=True))
        for tensor, twin in pairs if op._schema.is_mutable else ():
            follow(tensor, twin)
        result = tree_map(lambda x: next((t for t, twin in pairs if twin is x), x), result)
    returns = op._schema.returns
    if len(returns) == 1 and str(returns[0].real_type) == "ScalarType":
        return DTYPES[result]
    return to_torch(result)
