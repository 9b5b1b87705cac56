"""Whether Wick's results are PyTorch's."""

from collections.abc import Callable
from typing import Any

import torch
from torch.testing._comparison import default_tolerances

# How many times PyTorch's own rounding error is allowed.
SLACK = 4


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [tree]


def as_tensor(value: Any) -> Any:
    if isinstance(value, float | complex):
        wide = torch.float64 if isinstance(value, float) else torch.complex128
        return torch.tensor(value, dtype=wide)
    return value


def kind_of(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    return type(value).__name__


def widen(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return tensor.to(torch.complex128)
    return tensor.double() if tensor.is_floating_point() else tensor


def within_rounding(got: Any, want: Any, exact: Any, pointwise: bool) -> torch.Tensor:
    """Which elements are about as near to the float64 result as PyTorch's are."""
    rtol, atol = default_tolerances(want)
    finite = want.isfinite() & exact.isfinite()
    error = torch.maximum(
        (widen(want) - exact).abs(), exact.abs() * torch.finfo(want.dtype).eps / 2
    )
    error = error.where(finite, 0)
    allowed = SLACK * (error if pointwise else error.max()) + atol + rtol * exact.abs()
    return finite & ((widen(got) - exact).abs() <= allowed)


def difference(
    got: Any, want: Any, values: bool, exact: Callable[[], Any], pointwise: bool
) -> str | None:
    """`exact` gives the result in float64, or None. It is called only if that could matter."""
    got, want = as_tensor(got), as_tensor(want)
    if kind_of(got) != kind_of(want):
        return f"is {kind_of(got)}, not {kind_of(want)}"
    if not isinstance(want, torch.Tensor):
        return None if got == want else f"is {got}, not {want}"
    if not values or torch.equal(got, want):
        return None
    rtol, atol = default_tolerances(want)
    is_exact = not (want.is_floating_point() or want.is_complex())
    close = got == want if is_exact else torch.isclose(got, want, rtol, atol, equal_nan=True)
    if close.all():
        return None
    if not is_exact and isinstance(reference := exact(), torch.Tensor):
        if reference.shape == want.shape:
            close |= within_rounding(got, want, widen(reference), pointwise)
    if close.all():
        return None
    wrong = ~close
    first = f"{got[wrong][0].item()} for {want[wrong][0].item()}"
    return f"has {int(wrong.sum())} of {want.numel()} values wrong, such as {first}"
