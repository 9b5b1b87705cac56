"""Timeouts, cancellation, Ctrl-C and the memory limit."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch

import wick

ENDLESS = b"""
def main(n: int, loud: bool = False):
    while n > 0:
        n = n % 7 + 1
        if loud:
            print(torch.ones(1).sum().item(), torch.rand(1).item())
    return n
"""


class CountUp(torch.nn.Module):
    def forward(self, count, limit):
        return torch.while_loop(lambda i: i < limit, lambda i: (i + 1,), (count,))[0]


def interrupt_soon():
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()


@pytest.fixture
def sigint():
    """Sets the handler of SIGINT, for one test."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def test_a_timeout_stops_an_exported_loop():
    zero, five = torch.tensor(0), torch.tensor(5)
    program = torch.export.export(CountUp(), (zero, five))
    for eager in (False, True):
        model = wick.load(program, eager=eager)
        model.set_timeout(0.02)
        with pytest.raises(TimeoutError, match="while_loop.*timed out"):
            model(zero, torch.tensor(2**62))
        model.set_timeout(None)
        assert model(zero, five) == 5
    with pytest.raises(wick.ArgumentError, match="-1"):
        model.set_timeout(-1)


def test_cancel_stops_the_calls_of_every_thread_and_no_later_one():
    model = wick.load(ENDLESS)
    with ThreadPoolExecutor(3) as threads:
        calls = [threads.submit(model, 1) for _ in range(3)]
        while wait(calls, timeout=0.01).not_done:
            model.cancel()
    assert [type(call.exception()) for call in calls] == [wick.CancelledError] * 3
    assert model(0) == 0


@pytest.mark.parametrize("loud", [False, True])
def test_ctrl_c_stops_a_call(sigint, loud):
    model = wick.load(ENDLESS)
    model.set_timeout(60)
    sigint(signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as raised:
        interrupt_soon()
        model(1, loud)
    assert raised.value.__context__ is None and model(0) == 0


def test_a_handler_of_ones_own_runs_after_the_call(sigint):
    model, handled_at = wick.load(ENDLESS), []
    model.set_timeout(0.3)
    sigint(lambda *_: handled_at.append(time.monotonic()))
    start = time.monotonic()
    with pytest.raises(TimeoutError):
        interrupt_soon()
        model(1)
    while not handled_at:
        time.sleep(0.01)
    assert handled_at[0] >= start + 0.3


def test_the_memory_limit_counts_results_that_are_kept():
    model = wick.load(b"def main(x: Tensor, n: int):\n    return x.repeat(n)\n")
    one, floats = np.ones(1, np.float32), 1 << 20
    try:
        wick.set_memory_limit(wick.memory_used() + 6 * floats)
        kept = model(one, floats)
        with pytest.raises(MemoryError, match="limit"):
            model(one, floats)
        del kept
        assert model(one, floats).sum() == floats
    finally:
        wick.set_memory_limit(None)
