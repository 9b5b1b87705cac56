"""Models in the child of a fork, as multiprocessing makes."""

import io
import multiprocessing
import os
import threading
from contextlib import redirect_stdout

import numpy as np
import pytest
import torch

import wick

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Total(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1))

    def forward(self, x):
        torch.ops.aten._print("adding")
        return self.total.add_(x) * 1


class Trap(io.StringIO):
    """Keeps another thread that prints in the middle of its call."""

    def __init__(self):
        super().__init__()
        self.entered, self.released = threading.Event(), threading.Event()

    def write(self, text):
        if not self.entered.is_set():
            self.entered.set()
            self.released.wait()


def run_in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def fork_during_a_call(model, argument, work):
    with redirect_stdout(Trap()) as trap:
        caller = threading.Thread(target=model, args=(argument,))
        caller.start()
        trap.entered.wait()
        try:
            run_in_child(work)
        finally:
            trap.released.set()
            caller.join()


def test_a_child_uses_an_inherited_model_and_starts_threads_for_its_own():
    source, x = b"def main(x):\n    print(1)\n    return x @ x\n", np.ones((200, 200), np.float32)
    model = wick.load(source, threads=2)

    def work():
        assert (model(x) == 200).all() and len(os.listdir("/proc/self/task")) == 1
        assert (wick.load(source, threads=2)(x) == 200).all()
        assert len(os.listdir("/proc/self/task")) >= 2

    fork_during_a_call(model, x, work)


def test_state_comes_through_a_fork_unless_a_call_was_changing_it():
    one = np.ones(1, np.float32)
    model = wick.load(torch.export.export(Total(), (torch.ones(1),)))
    model(one)

    def go_on():
        assert model(one) == 2

    def start_again():
        for use in (lambda: model(one), lambda: model.state, model.reset):
            with pytest.raises(wick.Error, match="forked"):
                use()
        assert model.clone()(one) == 1

    run_in_child(go_on)
    fork_during_a_call(model, one, start_again)
    assert model(one) == 3
