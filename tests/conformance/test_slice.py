"""A quick slice of op_db, and proof that the run notices faults."""

import os
import signal

import pytest
import torch

from conformance import checks, gradients, isolation
from conformance.database import ERRORS, Case, all_cases
from conformance.known import KnownFailures
from wick import _torch, autograd

SLICE = """add as_strided bernoulli cat cumsum einsum fft.rfft gather index_put matmul
nn.functional.batch_norm nn.functional.conv1d nn.functional.gelu pow randn resize_ softmax sort
sum to unique_consecutive var_mean where""".split()


@pytest.mark.filterwarnings("ignore")
def test_a_slice_fails_only_as_is_known():
    known = KnownFailures.read()
    dtypes = "float32", "bfloat16", "int64", ERRORS, "grad_ties"
    cases = [case for case in all_cases() if case.entry in SLICE and case.dtype in dtypes]
    assert {case.entry for case in cases} == set(SLICE)
    # Not in a child: PyTorch's autograd refuses to run in the fork of a process that has used it.
    outcomes = {case: isolation.check(case) for case in cases}
    assert not {case: f for case, f in outcomes.items() if bool(f) != known.covers(case)}


def test_each_known_failure_is_a_case():
    assert {case for case in KnownFailures.read() if case.entry != "*"} <= set(all_cases())


def test_composite_operators_reach_wick_whole():
    mode, x = checks.InWick(), torch.ones(2, 2)
    mode.run(lambda: torch.nn.functional.linear(x, x))
    assert mode.calls == [torch.ops.aten.linear.default]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda result, args: result * 1.0001, "values wrong"),
        (lambda result, args: result.double(), "is float64"),
        (lambda result, args: result[None], "is float32[1"),
        (lambda result, args: (args[0].zero_(), result)[1], "result 1 has"),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, spoil, words):
    call = _torch.call
    monkeypatch.setattr(_torch, "call", lambda op, args, kw: spoil(call(op, args, kw), args))
    assert words in checks.check(Case("mm", "float32")).reason


def test_a_missing_gradient_is_found(monkeypatch):
    monkeypatch.setattr(autograd, "gradients", lambda outputs, inputs, _: [None] * len(inputs))
    assert "values wrong" in gradients.check(Case("mm", "grad_float64")).reason


def test_a_missing_error_is_found(monkeypatch):
    monkeypatch.setattr(_torch, "call", lambda op, args, kwargs: args[0])
    assert checks.check(Case("dot", ERRORS)).reason == "no error is raised"


def test_a_crash_is_reported_and_survived():
    def check(case):
        if case.entry == "b":
            os.kill(os.getpid(), signal.SIGKILL)

    cases = [Case(name, "") for name in "abc"]
    outcomes = [failure for _, failure in isolation.check_all(cases, check)]
    assert outcomes == [None, checks.Failure("a crash: SIGKILL"), None]
