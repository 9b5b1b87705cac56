"""Tables of operator calls, for tests that hand each to `wick.check_op`."""

import pytest
import torch

generator = torch.Generator().manual_seed(0)


def randn(*sizes, dtype=torch.float32):
    return torch.randn(sizes, dtype=dtype, generator=generator)


def randint(low, high, *sizes, dtype=torch.int64):
    return torch.randint(low, high, sizes, dtype=dtype, generator=generator)


def call(op, *args, **kwargs):
    return pytest.param(op, args, kwargs, id=str(op).removeprefix("aten."))


def each_call(*calls):
    """Parametrizes a test by `op`, `args` and `kwargs`."""
    return pytest.mark.parametrize(("op", "args", "kwargs"), calls)
