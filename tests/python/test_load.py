"""wick.load, and calls of what it gives."""

import collections
import dataclasses
import gc
import re
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch.utils import _pytree

import wick

ROOT = Path(__file__).resolve().parents[2]
ACCUMULATOR = ROOT / "tests/fixtures/accumulator.pt2"

Pair = collections.namedtuple("Pair", "low high")
_pytree._register_namedtuple(Pair, serialized_type_name="test_load.Pair")


@dataclasses.dataclass
class Scaled:
    value: torch.Tensor
    pair: Pair


torch.export.register_dataclass(Scaled, serialized_type_name="test_load.Scaled")


class Nested(torch.nn.Module):
    def forward(self, pair, scaled, factor, *, extra):
        value = scaled.value * factor + extra["rows"][1]
        return [Scaled(value, Pair(pair.high, pair.low + scaled.pair.low)), {"none": None}]


def script(source, **options):
    return wick.load(f"import torch\nfrom torch import Tensor\n{source}".encode(), **options)


def batch():
    return {"rows": np.ones((2, 3), np.float32), "picks": np.array([1])}


def address(array):
    return array.__array_interface__["data"][0]


@pytest.fixture(scope="module")
def nested():
    a, b, c, d, e, f, g = torch.randn(7, 2).clone().unbind()
    args, kwargs = (Pair(a, b), Scaled(c, Pair(d, e)), 3), {"extra": {"rows": [f, g]}}
    return torch.export.export(Nested(), args, kwargs), args, kwargs


def test_a_program_gives_the_original_classes(nested):
    program, args, kwargs = nested
    got, want = wick.load(program)(*args, **kwargs), Nested()(*args, **kwargs)
    assert _pytree.tree_structure(got) == _pytree.tree_structure(want)
    torch.testing.assert_close(_pytree.tree_leaves(got), _pytree.tree_leaves(want))


def test_a_result_needs_no_registered_class():
    span = collections.namedtuple("span", "least most")

    class Span(torch.nn.Module):
        def forward(self, x):
            return span(x.min(), x.max())

    result = wick.load(torch.export.export(Span(), (torch.ones(2),)))(np.float32([3, 1]))
    assert type(result) is span and result == (1, 3)


def test_an_archive_gives_stand_ins_for_classes(nested, tmp_path):
    program, (pair, scaled, _), kwargs = nested
    torch.export.save(program, tmp_path / "nested.pt2")
    model = wick.load(tmp_path / "nested.pt2")
    record, rest = model(scaled=scaled, pair=tuple(pair), **kwargs)
    low, high = record.pair
    assert isinstance(record, wick.Record) and rest == {"none": None}
    assert record["pair"].high is high and low.data_ptr() == pair.high.data_ptr()
    torch.testing.assert_close(record.value, scaled.value * 3 + kwargs["extra"]["rows"][1])


def test_calls_that_do_not_fit_are_refused(nested):
    program, (pair, scaled, _), kwargs = nested
    model = wick.load(program)
    for error, words, args, keywords in [
        (
            wick.ArgumentError,
            "factor is 4, but the export fixed it as 3",
            (pair, scaled, 4),
            kwargs,
        ),
        (TypeError, "'extra' is missing", (pair, scaled), {}),
        (TypeError, "no argument 'other'", (pair, scaled), {"other": 1}),
        (TypeError, "'pair' is given twice", (pair,), {"pair": pair}),
        (TypeError, "pair must have 2 items, not 1", (pair[:1], scaled), kwargs),
        (TypeError, "extra must have the keys", (pair, scaled), {"extra": {"row": 1}}),
        (TypeError, "cannot be a str", (("a", "b"), scaled), kwargs),
        (wick.ArgumentError, "float32, not float64", ((pair.low.double(),) * 2, scaled), kwargs),
    ]:
        with pytest.raises(error, match=words):
            model(*args, **keywords)


@pytest.mark.parametrize("eager", [False, True])
def test_state_ports_and_extra_files(eager):
    model = wick.load(ACCUMULATOR.read_bytes(), eager=eager, threads=1)
    assert model.extra_files == {"labels.txt": b"cat dog"}
    assert [port.path for port in model.inputs] == ["batch.rows", "batch.picks", "step"]
    assert isinstance(model.inputs[0].shape[0], str) and model.inputs[0].shape[1] == 3
    total = model.state["total"]
    assert model(batch(), 5)["picked"] == 35 and total.tolist() == [15, 25, 35]
    assert model.clone()(batch(), np.int32(2))["picked"] == 32
    model.set_state({"tail": torch.tensor([1.0, 2.0])})
    assert total.tolist() == [15, 1, 2]
    with pytest.raises(wick.ArgumentError, match="no state"):
        model.set_state({"gain": total})
    model.reset()
    del model
    assert total.tolist() == [10, 20, 30]


class Reshaping(torch.nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change = change
        self.register_buffer("kept", torch.arange(4.0).reshape(2, 2))

    def forward(self, x):
        self.change(self.kept, x)
        return self.kept + x


@pytest.mark.parametrize(
    "change",
    [lambda kept, x: kept.t_(), lambda kept, x: kept.unsqueeze_(0), lambda kept, x: kept.set_(x)],
)
def test_state_that_a_run_would_reshape_or_move_is_refused(change, tmp_path):
    x, path = torch.ones(2, 2), tmp_path / "model.pt2"
    torch.export.save(torch.export.export(Reshaping(change), (x,)), path)
    for model in [wick.load(path), wick.load(path, eager=True), wick.load(path).gradient()]:
        with pytest.raises(wick.Error, match=r"'kept' in place|cannot change its storage"):
            model(x)
        assert model.state["kept"].tolist() == [[0, 1], [2, 3]]


def test_state_may_be_reshaped_for_a_while(tmp_path):
    x, path = torch.ones(2, 2), tmp_path / "model.pt2"
    module = Reshaping(lambda kept, x: kept.t_()[0].add_(x[0]) + kept.t_())
    torch.export.save(torch.export.export(module, (x,)), path)
    model, expected = wick.load(path), torch.export.load(path).module()
    for _ in range(2):
        torch.testing.assert_close(model(x), expected(x))


def test_weights_and_entries_are_chosen(tmp_path):
    save_file({"gain": np.float32([7, 8, 9])}, tmp_path / "w.safetensors")
    model = wick.load(ACCUMULATOR, weights=tmp_path / "w.safetensors", copy=True)
    assert model(batch(), 2)["scaled"][0].tolist() == [7, 8, 9]
    source = """
def one(x: Tensor) -> list[Tensor]:
    return [x + 1]
def two(x: Tensor, by: float = 2.0) -> tuple[float, tuple[Tensor, str]]:
    return by, (x * by, "ok")
"""
    assert script(source, entry="one")(np.array(1.0)) == [2]
    assert script(source, entry="two")(np.array(4.0)) == (2.0, (8, "ok"))
    assert script(source, entry="two")(by=3, x=np.array(4.0)) == (3.0, (12, "ok"))


def test_errors_become_exceptions(tmp_path):
    with pytest.raises(FileNotFoundError):
        wick.load(tmp_path / "absent.pt2")
    with pytest.raises(wick.FormatError):
        wick.load(ACCUMULATOR.read_bytes()[:999])
    with pytest.raises(wick.ScriptError, match="nothing"):
        script("def f(x: Tensor) -> Tensor:\n    return nothing")
    with pytest.raises(TypeError, match="not Linear"):
        wick.load(torch.nn.Linear(1, 1))
    model = script("def f(n: int) -> int:\n    assert n > 0, 'too small'\n    return n")
    with pytest.raises(wick.Error, match="too small"):
        model(0)
    assert model(1) == 1


def test_prints_reach_python(capsys):
    assert script("def f(n: int) -> None:\n    print('n is', n)")(3) is None
    assert capsys.readouterr().out == "n is 3\n"


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize("body", ["x + 1", "x + 1 if bool(x.sum() >= 0) else x"])
def test_results_outlive_later_calls_and_the_model(body, eager):
    model = script(f"def f(x: Tensor) -> Tensor:\n    return {body}", eager=eager)
    history = [np.zeros(100_000, np.float32)]
    for _ in range(6):
        history.append(model(history[-1]))
    del model
    assert [set(x.tolist()) for x in history] == [{step} for step in range(7)]


def test_the_memory_of_dropped_results_is_used_again():
    model, x = script("def f(x: Tensor) -> Tensor:\n    return x + 1"), np.zeros(9)
    addresses, spoilers = set(), []
    for _ in range(20):
        result = model(x)
        addresses.add(address(result))
        spoilers.append(wick.ops.aten.clone.default(x))
    assert len(addresses) == 2


def test_a_constant_result_is_a_copy():
    model = script("def f(x: Tensor) -> Tensor:\n    return torch.arange(3)")
    model(np.zeros(1))[:] = 9
    assert model(np.zeros(1)).tolist() == [0, 1, 2]


def test_a_view_of_an_input_keeps_it_alive():
    x = np.arange(6.0)
    alive, start = weakref.ref(x), address(x)
    view = script("def f(x: Tensor) -> Tensor:\n    return x[2:]")(x)
    del x
    gc.collect()
    assert alive() is not None and address(view) == start + 16
    del view
    assert alive() is None


def test_strided_inputs_are_written_where_they_lie():
    model = script("def f(x: Tensor) -> Tensor:\n    return x.mul_(2) + 1")
    x = torch.ones(4, 6, dtype=torch.bfloat16)
    result = model(x[1:, ::2].T)
    assert result.dtype == torch.bfloat16 and result.tolist() == [[3] * 3] * 3
    assert x.tolist() == [[1] * 6] + [[2, 1] * 3] * 3
    for unwritable in np.frombuffer(bytes(8)), np.ones(3)[::-1]:
        with pytest.raises(wick.ArgumentError, match="input 'x'.*read-only"):
            model(unwritable)


def test_threads_share_a_model():
    model = script("def f(x: Tensor) -> Tensor:\n    return x @ x", threads=2)

    def work(k):
        return all((model(np.full((64, 64), k, np.float32)) == 64 * k * k).all() for _ in range(50))

    stateful = wick.load(ACCUMULATOR)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))
        totals = pool.map(lambda _: stateful(batch(), 2)["picked"].item(), range(400))
    assert sorted(totals) == list(range(32, 832, 2))


def test_a_call_releases_the_gil():
    source = """
def f(flags: Tensor) -> bool:
    flags[0] = 1
    for _ in range(1000000):
        if bool(flags[1]):
            return True
    return False
"""
    flags = np.zeros(2, np.int64)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    threading.Thread(target=answer, daemon=True).start()
    assert script(source, eager=True)(flags)


def test_neither_a_call_nor_the_command_imports_pytorch():
    code = f"""
import sys, numpy as np, wick, wick.__main__
wick.load({str(ACCUMULATOR)!r})(dict(rows=np.ones((1, 3), "f4")[::-1], picks=np.array([0])), 2)
assert "torch" not in sys.modules
sys.argv[1:] = ["--version"]
wick.__main__.main()
"""
    folder = Path(wick.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    assert output == f"wick {wick.__version__}\n"


def test_the_samples_of_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.S)
    assert samples
    exec("\n".join(samples), {"__name__": __name__})
