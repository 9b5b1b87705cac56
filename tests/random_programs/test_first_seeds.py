"""A few programs of each kind. `make test-random` tries thousands."""

import pytest
import torch

import wick
from random_programs import compare
from random_programs.generate import generate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def check(program, way):
    """What differs, or None if the program is undefined."""
    torch.set_num_threads(1)
    try:
        return compare.report(program, way)
    except compare.Undefined:
        return None


@pytest.mark.parametrize(
    ("way", "count"), [(compare.as_script, 100), (compare.as_gradient, 60), (compare.as_export, 4)]
)
def test_wick_agrees_with_pytorch(way, count):
    reports = [check(generate(seed, way is compare.as_export), way) for seed in range(count)]
    assert not any(reports), "\n".join(filter(None, reports))
    assert reports.count(None) <= count / 2


def test_a_write_that_goes_astray_is_found_and_shrunk(monkeypatch):
    load = wick.load
    monkeypatch.setattr(
        wick, "load", lambda source, **how: load(source.replace(b".neg_()", b".neg()"), **how)
    )
    programs = (generate(seed) for seed in range(500))
    found = next(
        filter(None, (check(p, compare.as_script) for p in programs if "neg_" in p.source()))
    )
    assert "neg_()" in found and "is off by" in found and len(found.splitlines()) < 12
