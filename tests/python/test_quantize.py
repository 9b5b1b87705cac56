"""Which weights `quantize` chooses, and how near the results stay."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import wick

WICK = Path(wick.__file__).parents[2] / "wick"
# The error's norm over the result's.
BOUNDS = {"int8": 0.02, "int4": 0.2}


class Language(nn.Module):
    """A tied table, a lone one, each spelling of a linear layer, and weights that must stay."""

    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(100, 64), nn.Embedding(32, 64)
        self.attention = nn.MultiheadAttention(64, 4, batch_first=True)
        self.up = nn.Linear(64, 128)
        self.down = nn.Parameter(torch.randn(128, 64) / 10)
        self.mix = nn.Parameter(torch.randn(64, 64) / 8)
        self.gain = nn.Parameter(torch.rand(6, 64))
        self.tiny = nn.Linear(64, 1)
        self.head = nn.Linear(64, 100, bias=False)
        self.head.weight = self.tokens.weight
        self.register_buffer("memory", torch.eye(64))

    def forward(self, ids):
        x = self.tokens(ids) + self.places(torch.arange(6))
        x = x + self.attention(x, x * 2, x * 3, need_weights=False)[0]
        x = torch.addmm(self.gain[0], self.up(x[0]).relu(), self.down) * self.gain
        x = torch.einsum("ij,kj->ik", x, self.mix) @ self.memory.mul_(1)
        return self.head(x) + self.tiny(x)


class Branching(nn.Module):
    """A trace alone would reach none of its layers."""

    def __init__(self):
        super().__init__()
        self.yes, self.no, self.last = (nn.Linear(32, 32) for _ in range(3))

    def forward(self, x):
        return self.last(torch.cond(x.sum() > 0, self.yes, self.no, (x,)))


def save(model, inputs, path, core=False):
    program = torch.export.export(model.eval(), inputs)
    torch.export.save(program.run_decompositions() if core else program, path)
    return path


def inspect(path, quantize):
    words = [WICK, "inspect", path, "--json", "--quantize", quantize]
    return json.loads(subprocess.run(words, check=True, capture_output=True).stdout)


def formats(summary):
    return {w["name"]: w["quantized"] for w in summary["weights"] if "quantized" in w}


def error(got, want):
    got, want = (torch.as_tensor(x).detach().double() for x in (got, want))
    return float((got - want).norm() / want.norm())


@pytest.fixture(scope="module", params=[False, True], ids=["aten", "core"])
def language(request, tmp_path_factory):
    torch.manual_seed(0)
    model, ids = Language(), torch.randint(100, (1, 6))
    return model, ids, save(model, (ids,), tmp_path_factory.mktemp("q") / "m.pt2", request.param)


@pytest.mark.parametrize("quantize", BOUNDS)
def test_results_stay_near(language, quantize):
    model, ids, path = language
    got = wick.load(path, quantize=quantize)(ids)
    assert 0 < error(got, model(ids)) < BOUNDS[quantize]
    assert error(wick.load(path, quantize=quantize, eager=True)(ids), got) < 5e-3


def test_only_weights_of_products_and_tables_are_chosen(language):
    summary = inspect(language[2], "int4")
    narrow = ["places.weight", "attention.in_proj_weight", "attention.out_proj.weight"]
    narrow += ["up.weight", "down", "mix"]
    tied = dict.fromkeys(["tokens.weight", "head.weight"], "int8")
    assert formats(summary) == dict.fromkeys(narrow, "int4") | tied
    # Float32 takes 202 KB, and a second copy of the tied table would add 7.6 KB.
    assert 50_000 < summary["weight_bytes"] < 56_000


class Peeking(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 64, 64)[1])

    def forward(self, x):
        return x @ self.weight + self.weight.as_strided([64], [1], 64)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:No complete tensor")
def test_a_weight_whose_whole_storage_is_read_stays_as_it_is(tmp_path):
    model, x = Peeking(), torch.randn(3, 64)
    torch.jit.script(model).save(tmp_path / "m.pt")
    for path in [save(model, (x,), tmp_path / "m.pt2", False), tmp_path / "m.pt"]:
        assert error(wick.load(path, quantize="int8")(x), model(x)) < 1e-6


def test_a_quantized_weight_is_not_saved(language, tmp_path):
    with pytest.raises(wick.Error, match="is a QuantizedWeight"):
        wick.load(language[2], quantize="int8").save_weights(tmp_path / "w.safetensors")


def test_every_branch_is_quantized(tmp_path):
    torch.manual_seed(0)
    model, x = Branching(), torch.rand(2, 32)
    path = save(model, (x,), tmp_path / "m.pt2")
    assert set(formats(inspect(path, "int8"))) == {"yes.weight", "no.weight", "last.weight"}
    loaded = wick.load(path, quantize="int8")
    for signed, layer in ((x, model.yes), (-x, model.no)):
        assert 0 < error(loaded(signed), model.last(layer(signed))) < BOUNDS["int8"]


def test_a_transposed_tie_is_held_once(tmp_path):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(64, 32, bias=False)), torch.rand(2, 64)
    model.shared = nn.Parameter(model[0].weight.detach().t())
    model.forward = lambda x: model[0](x) * (x @ model.shared)
    path = save(model, (x,), tmp_path / "m.pt2")
    assert inspect(path, "int8")["weight_bytes"] == 32 * (64 + 4)
    assert error(wick.load(path, quantize="int8")(x), model(x)) < BOUNDS["int8"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_floats_keep_their_dtype(dtype):
    torch.manual_seed(0)
    model, x = nn.Linear(64, 32, dtype=dtype), torch.rand(3, 64, dtype=dtype)
    got = wick.load(torch.export.export(model, (x,)), quantize="int8")(x)
    assert got.dtype == dtype
    assert 0 < error(got, model(x)) < BOUNDS["int8"]


class Loss(nn.Linear):
    def forward(self, x):
        return super().forward(x).square().sum()


def test_gradients_pass_through_to_inputs_and_biases():
    torch.manual_seed(0)
    model, x = Loss(64, 32), torch.rand(3, 64)
    loaded = wick.load(torch.export.export(model, (x,)), quantize="int8")
    want = torch.func.grad(model)(x)
    assert error(loaded.gradient()(x)[0]["x"], want) < BOUNDS["int8"]
    with pytest.raises(wick.ArgumentError, match="'weight' is quantized"):
        loaded.trainer()
    step = loaded.trainer(parameters=["bias"], learning_rate=0.01)
    losses = [float(step(x)) for _ in range(3)]
    assert np.all(np.diff(losses) < 0)


def test_other_names_are_refused(language):
    with pytest.raises(wick.ArgumentError, match="'int3'"):
        wick.load(language[2], quantize="int3")
    done = subprocess.run([WICK, "run", language[2], "--quantize=int3"], capture_output=True)
    assert (done.returncode, b"int8 or int4, not 'int3'" in done.stderr) == (2, True)
