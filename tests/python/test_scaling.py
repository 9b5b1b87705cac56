"""Loading and planning grow linearly. bench/scaling.py measures the same graphs, far larger."""

import time

import numpy as np
import pytest

import wick
from bench.scaling import CASES

FEW, MANY = 500, 5000


def cpu_seconds(case, path):
    start = time.thread_time()
    model = wick.load(path, threads=1)
    model = {"": lambda: model, "grad": model.gradient, "train": model.trainer}[case.purpose]()
    model(*[np.zeros((4, 4), np.float32)] * len(model.inputs))
    return time.thread_time() - start


@pytest.mark.parametrize("name", CASES)
def test_a_node_of_a_large_graph_costs_little_more_than_one_of_a_small_graph(name, tmp_path):
    case = CASES[name]
    paths = {nodes: tmp_path / str(nodes) for nodes in (FEW, MANY)}
    for nodes, path in paths.items():
        case.write(nodes, path)
    for_few = min(cpu_seconds(case, paths[FEW]) for _ in range(2)) / FEW
    # A busy machine makes times longer and never shorter, so one try in three will do.
    assert any(cpu_seconds(case, paths[MANY]) / MANY < 2.5 * for_few for _ in range(3))
