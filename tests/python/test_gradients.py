"""Gradient and training programs against PyTorch, and the examples that use them."""

import copy
import subprocess
from pathlib import Path

import pytest
import torch
from digits import untrained
from dynamics import potential
from safetensors.torch import load_file
from torch import nn
from torch._higher_order_ops import map as map_over
from torch._higher_order_ops import scan, while_loop
from torch.testing import assert_close

import wick

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(wick.__file__).parents[2]
both_modes = pytest.mark.parametrize("eager", [False, True], ids=["planned", "eager"])


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def example(name, *arguments):
    command = [BUILD / "examples" / name, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def doubled_until_large(x):
    return while_loop(lambda y: y.abs().sum() < 40, lambda y: (y * 2 + y.sin(),), (x.clone(),))[0]


def in_python_until_large(x):
    while x.abs().sum() < 40:
        x = x * 2 + x.sin()
    return x


def scanned(x):
    return scan(lambda s, row: (s.tanh() * row, s + row), x[0].clone(), x)[1]


def own_neighbours(x):
    i, j = (torch.cdist(x, x).detach().triu(1) > 1.5).nonzero().unbind(1)
    return (x[i] - x[j]).norm(dim=1).reciprocal().sum()


def frozen_scale(x):
    with torch.no_grad():
        scale = x.abs().sum()
    return x * scale


def narrowed(x):
    with torch.autocast("cpu", torch.bfloat16):
        return (x.float() @ torch.eye(4)).float()


def written_input(x):
    x[0].mul_(x[1].clone())
    return x.sin()


PROGRAMS = {
    "cond": (lambda x: torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y * y, (x,)), None),
    "map": (lambda x: map_over(lambda row: row.softmax(0) * row, x), None),
    "scan": (scanned, None),
    "while_loop": (doubled_until_large, in_python_until_large),
    "regions": (own_neighbours, None),
    "vmap": (torch.vmap(lambda row: row.cumsum(0) * row.sum()), None),
    "vmap_restrided": (torch.vmap(lambda row: row.sin().view(2, 2).t_() * row[:2]), None),
    "no_grad": (frozen_scale, None),
    "autocast": (narrowed, None),
    "written_input": (written_input, None),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_gradients_pass_through(name):
    function, reference = PROGRAMS[name]
    torch.manual_seed(0)
    x = torch.randn(3, 4, dtype=torch.float64)
    exported = torch.export.export(Function(function), (x.clone(),))
    gradients = [wick.load(exported, eager=eager).gradient() for eager in (False, True)]
    for value in (x, -0.7 * x):
        leaf = value.clone().requires_grad_()
        with torch.compiler.set_stance("force_eager" if reference else "default"):
            result = (reference or function)(leaf.clone())
        result.sum().backward()
        for gradient in gradients:
            assert_close(gradient(value.clone()), ({"x": leaf.grad}, result.detach()))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 4)
        self.convolve = nn.Conv1d(4, 4, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm1d(4)
        self.head = nn.Linear(4, 9, bias=False)
        self.head.weight = self.embed.weight
        self.unused = nn.Parameter(torch.ones(2))
        self.register_buffer("scratch", torch.ones(1), persistent=False)

    def forward(self, ids):
        hidden = self.norm(self.convolve(self.embed(ids).mT)).relu_().mT
        scores = self.head(hidden) * self.scratch
        return nn.functional.cross_entropy(scores.mT, ids), scores


def tied_model():
    torch.manual_seed(0)
    model = Tied()
    return model, torch.export.export(copy.deepcopy(model), (torch.randint(9, (5, 6)),))


def test_cotangents_and_tied_parameters():
    model, exported = tied_model()
    ids, cotangent = torch.randint(9, (5, 6)), torch.randn(5, 6, 9)
    gradient = wick.load(exported).gradient(parameters=True, cotangents=True)
    got, _ = gradient(ids, cotangents=[None, cotangent])
    model(ids)[1].backward(cotangent)
    model.unused.grad = torch.zeros(2)
    want = {name: p.grad for name, p in model.named_parameters(remove_duplicate=False)}
    assert_close(got, want, rtol=1e-4, atol=1e-4)
    with pytest.raises(wick.ArgumentError, match="'ids' is not a floating-point"):
        wick.load(exported).gradient("ids")


@pytest.mark.parametrize("decompose", [False, True])
def test_a_frozen_parameter_is_trained_only_by_name(decompose):
    def load(model):
        with torch.no_grad():
            exported = torch.export.export(model, (x,))
        return wick.load(exported.run_decompositions() if decompose else exported)

    model, x = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 1)), torch.randn(3)
    model[0].requires_grad_(False)
    trainer = load(model).trainer(learning_rate=0.1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        loss = model(x)
        loss.backward()
        optimizer.step()
        assert_close(trainer(x), loss.detach())

    frozen = load(model.requires_grad_(False))
    with pytest.raises(wick.ArgumentError, match="a frozen one must be named"):
        frozen.trainer()
    named = frozen.trainer(parameters=["2.bias"], learning_rate=0.25)
    assert_close(named(x) - named(x), torch.tensor([0.25]))


OPTIMIZERS = {
    "plain": ("sgd", torch.optim.SGD, {}),
    "momentum": ("sgd", torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.01}),
    "nesterov": ("sgd", torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
    "adamw": ("adamw", torch.optim.AdamW, {"weight_decay": 0.1, "betas": (0.8, 0.99)}),
    "no_mean": ("adamw", torch.optim.AdamW, {"weight_decay": 0.0, "betas": (0.0, 0.9)}),
}


@both_modes
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_equals_pytorch_step_for_step(name, eager, tmp_path):
    kind, in_pytorch, settings = OPTIMIZERS[name]
    model, exported = tied_model()
    loaded = wick.load(exported, eager=eager)
    trainer = loaded.trainer(kind, learning_rate=0.05, **settings)
    optimizer = in_pytorch(model.parameters(), lr=0.05, **settings)
    for step in range(6):
        if step == 3:
            optimizer.param_groups[0]["lr"] = 0.01
            trainer.set_state({"optimizer.learning_rate": 0.01})
        ids = torch.randint(9, (5, 6))
        optimizer.zero_grad()
        loss, _ = model(ids)
        loss.backward()
        optimizer.step()
        assert_close(trainer(ids)[0], loss.detach(), rtol=1e-4, atol=1e-5)

    path = tmp_path / "weights.safetensors"
    trainer.save_weights(path)
    assert_close(load_file(path), dict(model.state_dict()), rtol=1e-4, atol=1e-5)
    assert_close(wick.load(exported, weights=path)(ids), model(ids), rtol=1e-4, atol=1e-4)
    assert_close(loaded(ids), tied_model()[0](ids), rtol=1e-4, atol=1e-5)


@both_modes
def test_dropout_masks_the_gradient_as_it_did_the_value(eager):
    x = torch.ones(4000)
    gradient = wick.load(torch.export.export(nn.Dropout(0.25), (x,)), eager=eager).gradient()
    (first, kept), (_, kept_next) = gradient(x), gradient(x)
    assert_close(first["input"], kept)
    assert abs((kept == 0).float().mean() - 0.25) < 0.04 and not torch.equal(kept, kept_next)


def test_molecular_dynamics(tmp_path):
    model = potential.export(tmp_path / "potential.pt2")
    rows = example("dynamics", tmp_path / "potential.pt2").splitlines()[1:]
    _, pairs, kinetic, _, total, _ = torch.tensor([list(map(float, r.split())) for r in rows]).T
    assert pairs[0] == 0 and len(pairs.unique()) > 5
    assert total.std() < 1e-3 * kinetic.std()

    positions = 2 * torch.rand(6, 3, dtype=torch.float64)
    pairs = (1 - torch.eye(6)).nonzero()
    inputs = [positions, pairs, positions.new_zeros(30, 3), positions.new_zeros(3, 3)]
    got, _ = wick.load(tmp_path / "potential.pt2").gradient(["positions", "strain"])(*inputs)
    leaves = [inputs[0].requires_grad_(), inputs[3].requires_grad_()]
    assert_close(tuple(got.values()), torch.autograd.grad(model(*inputs), leaves))


def test_digits_are_learned_in_c(tmp_path):
    archive, weights = tmp_path / "untrained.pt2", tmp_path / "learned.safetensors"
    untrained.export(archive)
    losses = [
        float(line.split()[-1]) for line in example("learn_digits", archive, weights).splitlines()
    ]
    assert losses[-1] < 0.05 < 0.5 < losses[0]
    digits = ROOT / "examples/digits"
    verdict = example("classify_digits", digits / "digits.pt2", digits / "held_out.txt", weights)
    assert "10 of 10 digits are right" in verdict
