"""torch.compile(backend="wick") and wick.verify."""

import copy
import warnings

import pytest
import torch

import wick
from wick import _compile


@torch.library.custom_op("test_backend::mystery", mutates_args=())
def mystery(x: torch.Tensor) -> torch.Tensor:
    return x + 1


mystery.register_fake(torch.empty_like)


class Block(torch.nn.Module):
    def __init__(self, middle=torch.tanh):
        super().__init__()
        self.first, self.norm = torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3)
        self.middle = middle

    def forward(self, x):
        return self.middle(self.norm(self.first(x))) * x.shape[0]


@pytest.fixture
def loads(monkeypatch):
    """The models that the backend loads. A fall-back is an error."""
    models = []

    def load(*args, **options):
        models.append(wick.load(*args, **options))
        return models[-1]

    monkeypatch.setattr(_compile, "load", load)
    torch.compiler.reset()
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Wick leaves")
        yield models


@torch.no_grad()
def test_compile_follows_an_enclosing_autocast(loads):
    layer, x = torch.nn.Linear(4, 3), torch.randn(2, 4)
    compiled = torch.compile(layer, backend="wick")
    with torch.autocast("cpu"):
        torch.testing.assert_close(compiled(x), layer(x))
    torch.testing.assert_close(compiled(x), layer(x))
    assert len(loads) == 2


@torch.no_grad()
@pytest.mark.parametrize("freeze", [False, True])
def test_compile_serves_many_sizes_and_sees_new_weights(loads, freeze):
    net = Block().eval()
    compiled = torch.compile(net, backend="wick", dynamic=True, options={"freeze": freeze})
    for x in torch.randn(2, 4), torch.randn(9, 4):
        torch.testing.assert_close(compiled(x), net(x))
    assert len(loads) == 1
    assert sum(port.dtype == "float32" for port in loads[0].inputs) == (1 if freeze else 7)
    net.first.weight.neg_()
    torch.testing.assert_close(compiled(x), net(x))


@torch.no_grad()
def test_compile_writes_buffers_even_when_frozen(loads):
    net, x = Block(), torch.randn(5, 4)
    twin = copy.deepcopy(net)
    compiled = torch.compile(net, backend="wick", options={"freeze": True})
    torch.testing.assert_close(compiled(x), twin(x))
    torch.testing.assert_close(net.state_dict(), twin.state_dict())


def test_compiled_graphs_draw_different_numbers(loads):
    def draw_twice(x):
        first = torch.rand_like(x)
        torch._dynamo.graph_break()
        return first, torch.rand_like(x)

    assert not torch.equal(*torch.compile(draw_twice, backend="wick")(torch.ones(8)))
    assert len(loads) == 2


def test_compile_takes_a_float_that_varies_as_an_input(loads):
    compiled = torch.compile(lambda x, by: x * by, backend="wick", dynamic=True)
    assert [compiled(torch.ones(2), by)[0] for by in (1.5, 2.5, 3.5)] == [1.5, 2.5, 3.5]
    assert len(loads) == 2


def test_compile_runs_both_directions(loads):
    net, x = torch.nn.Linear(4, 3), torch.randn(2, 4)
    compiled = torch.compile(lambda x: net(x).tanh()[1].relu().sum(), backend="wick")
    got = torch.autograd.grad(compiled(x), list(net.parameters()))
    want = torch.autograd.grad(net(x).tanh()[1].relu().sum(), list(net.parameters()))
    torch.testing.assert_close(got, want)
    assert len(loads) == 2


def test_compile_warns_once_and_falls_back(loads):
    compiled, x = torch.compile(lambda x: mystery(x) * 2, backend="wick"), torch.ones(2)
    with pytest.warns(UserWarning, match="test_backend::mystery") as caught:
        assert compiled(x).tolist() == compiled(x).tolist() == [4, 4]
    assert sum("Wick" in str(warning.message) for warning in caught) == 1


def test_verify_agrees_and_changes_nothing():
    program = torch.export.export(Block(), (torch.randn(5, 4),))
    before = copy.deepcopy(program.state_dict)
    assert wick.verify(program) and wick.verify(program, torch.randn(5, 4))
    torch.testing.assert_close(program.state_dict, before)


def test_verify_names_a_missing_operator():
    net = torch.nn.Sequential(Block(mystery)).eval()
    verdict = wick.verify(torch.export.export(net, (torch.randn(2, 4),)))
    assert not verdict and (verdict.node, verdict.module) == ("mystery", "0")


def test_verify_names_the_first_node_that_differs():
    program = torch.export.export(Block(torch.erf).eval(), (torch.randn(2, 4),))
    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.impl("erf", torch.tanh, "CPU")
        verdict = wick.verify(program)
    assert (verdict.agrees, verdict.node, verdict.operator) == (False, "erf", "aten.erf.default")
    assert "an error of" in str(verdict)
