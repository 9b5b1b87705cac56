"""--library, --check-nan, and the graphs of a script, from the command line."""

import importlib.util

import pytest
import safetensors.torch
import torch

LIBRARY = """
import torch
from torch import Tensor
from torch._library.effects import EffectType


@torch.library.custom_op("parity::gate", mutates_args=())
def gate(x: Tensor, *, scale: float = 2.0) -> tuple[Tensor, Tensor]:
    return x * torch.sigmoid(x * scale), x.sum()


@gate.register_fake
def _(x, *, scale=2.0):
    return torch.empty_like(x), x.new_empty([])


@torch.library.custom_op("parity::decay", mutates_args={"state"})
def decay(state: Tensor, x: Tensor) -> Tensor:
    state.mul_(0.5)
    return state + x


@decay.register_fake
def _(state, x):
    return torch.empty_like(x)


@torch.library.custom_op("parity::note", mutates_args=())
def note(x: Tensor, label: str) -> Tensor:
    print(label)
    return x.clone()


@note.register_fake
def _(x, label):
    return torch.empty_like(x)


note.register_effect(EffectType.ORDERED)
"""


class Model(torch.nn.Module):
    def forward(self, x):
        gated, total = torch.ops.parity.gate(x, scale=3.0)
        torch.ops.parity.note(x, "first")
        state = gated.clone()
        moved = torch.ops.parity.decay(state[1:], x[1:])
        torch.ops.parity.note(torch.ones(1), "second")
        return state, moved, total


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A file that PyTorch has imported too."""
    path = tmp_path_factory.mktemp("library") / "parity_ops.py"
    path.write_text(LIBRARY)
    spec = importlib.util.spec_from_file_location("parity_ops", path)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
    return path


@pytest.mark.parametrize("functional", [False, True])
def test_an_archive_runs_with_the_file_that_pytorch_imported(wick, library, functional):
    x = torch.randn(3, 4)
    program = torch.export.export(Model(), (x,))
    if functional:
        program = program.run_decompositions({})
        assert "auto_functionalized" in str(program.graph)
    torch.export.save(program, wick.folder / "model.pt2")
    for printed in wick.expect(["model.pt2", "--library", library], Model()(x)):
        assert printed.split() == ["first", "second"]
    wick.expect_failure(["model.pt2"], "parity::gate")


def test_a_script_operator_is_fused_and_differentiated(wick, library):
    x = torch.randn(5, requires_grad=True)
    words = wick.write_script("def main(x): return torch.ops.parity.gate(x)[0]")
    words += [*wick.write_inputs({"x": x.detach()}), "--library", library]
    assert "\n1 steps" in wick.command("inspect", "--plan", *words).stdout

    def gradient(*more):
        done = wick.command("grad", *words, *more, "-o", "grad.safetensors")
        assert done.returncode == 0, done.stderr
        return safetensors.torch.load_file(wick.folder / "grad.safetensors")["grad_x"]

    (x * torch.sigmoid(2 * x)).sum().backward()
    torch.testing.assert_close(gradient(), x.grad)
    (wick.folder / "rule.py").write_text(
        "from wick import register_derivative\n"
        "@register_derivative(torch.ops.parity.gate.default, 'x')\n"
        "def rule(grad: Tensor, x: Tensor, scale: float) -> Tensor: return grad * x * scale\n"
    )
    torch.testing.assert_close(gradient("--library", "rule.py"), 2 * x.detach())


def test_check_nan_names_the_first_operator_and_its_line(wick):
    words = wick.write_script("def main(x):\n    y = torch.empty_like(x)\n    return x.log().exp()")
    for value, status in ((1.0, 0), (-1.0, 1)):
        done = wick.command(
            "run", *words, *wick.write_inputs({"x": torch.tensor([value])}), "--check-nan"
        )
        assert done.returncode == status, done.stderr
    assert "aten::log produced a NaN" in done.stderr and "x.log().exp()" in done.stderr


def test_inspect_shows_a_function_before_and_after_the_passes(wick):
    words = wick.write_script("def main(x):\n    unused = x.cos()\n    return x.sin()")
    before, after = wick.command("inspect", *words, "--graph").stdout.split("# after the passes")
    assert "aten::cos" in before and "aten::cos" not in after and "aten::sin" in after
