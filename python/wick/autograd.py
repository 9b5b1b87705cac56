"""Gradients of calls of wick.ops. Only a wick.Tensor can carry a history, and a call returns those
if its first tensor is one. Outputs, inputs and their gradients are a tensor or a list of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wick import _wick

__all__ = ["gradients", "leaf", "recording", "tangents"]


def leaf(array: Any) -> _wick.Tensor:
    """A tensor over the array's elements that requires a gradient."""
    return _wick.leaf(_wick.Tensor(array))


@contextmanager
def recording(enabled: bool) -> Iterator[None]:
    """`with recording(False)` is torch.no_grad."""
    before = _wick.set_grad_enabled(enabled)
    try:
        yield
    finally:
        _wick.set_grad_enabled(before)


def gradients(
    outputs: Any,
    inputs: Any,
    cotangents: Any = None,
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> Any:
    """As torch.autograd.grad, with None for an input that the outputs do not depend on."""
    return _wick.differentiate(outputs, inputs, cotangents, False, retain_graph, create_graph)


def tangents(outputs: Any, inputs: Any, directions: Any) -> Any:
    """Forward mode: how the outputs change as the inputs move along the directions."""
    return _wick.differentiate(outputs, inputs, directions, True, True, False)
