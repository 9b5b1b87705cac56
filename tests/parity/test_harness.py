"""The harness carries every kind of argument, and notices a difference."""

import pytest
import torch
from torch.export import Dim

aten = torch.ops.aten


def test_operator_arguments_of_every_kind_arrive(wick):
    x = torch.randn(3, 4)
    wick.check_op(aten.sym_stride.int, x.T, 1)
    wick.check_op(aten.add.Tensor, x[1:, ::2], x[0, :2].expand(2, 2), alpha=2)
    wick.check_op(aten.clamp.default, x.bfloat16(), None, float("inf"))
    wick.check_op(aten.mul.Scalar, torch.randn(2, 3, dtype=torch.complex128).T, 1 - 2j)
    wick.check_op(aten.index.Tensor, x, [None, torch.tensor([3, 0])])
    wick.check_op(aten.zeros.default, [], dtype=torch.int8, device=torch.device("cpu"))
    wick.check_op(aten.add_.Tensor, x.T, x.T)
    wick.check_op_raises(aten.mm.default, x, x)


def test_a_difference_fails_the_check(wick):
    words = wick.write_script("def main():\n    return torch.ones(2)\n")
    wick.expect(words, torch.ones(2))
    for wrong in (torch.zeros(2), torch.ones(1), torch.ones(2).double(), (torch.ones(2), 1)):
        with pytest.raises(AssertionError):
            wick.expect(words, wrong)
    with pytest.raises(AssertionError):
        wick.expect_failure(words)


@pytest.mark.parametrize("decompose", [False, True])
def test_a_module_runs_at_other_sizes(wick, decompose):
    model = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.GELU())
    wick.check_module(
        model,
        torch.randn(3, 4),
        dynamic_shapes=({0: Dim("batch")},),
        decompose=decompose,
        also=[(torch.randn(7, 4),)],
    )
