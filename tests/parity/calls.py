"""Tables of operator calls, each of which becomes a test of its own."""

import pytest


def call(op, *args, **kwargs):
    """A row for a test parametrized by `each`. Keywords go to the operator, or the check."""
    return pytest.param(op, args, kwargs, id=str(op).removeprefix("aten."))


def each(*calls):
    return pytest.mark.parametrize("op, args, kwargs", calls)
