"""The graphs that bench/scaling.py times, large enough to meet the planner's shortcuts."""

import numpy as np
import pytest
from torch.utils import _pytree

import wick
from bench.scaling import CASES

NODES = 5000


def results(case, path, eager):
    model = wick.load(path, threads=1, eager=eager)
    model = {"": lambda: model, "grad": model.gradient, "train": model.trainer}[case.purpose]()
    random = np.random.default_rng(0)
    return _pytree.tree_leaves(model(*[random.random((4, 4), np.float32) for _ in model.inputs]))


@pytest.mark.parametrize("name", CASES)
def test_the_plan_of_a_large_graph_gives_what_no_plan_does(name, tmp_path):
    case, path = CASES[name], tmp_path / "graph"
    case.write(NODES, path)
    planned, eager = results(case, path, eager=False), results(case, path, eager=True)
    assert np.any(eager[-1])
    for got, expected in zip(planned, eager, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
