"""wick.load on archives from torch.jit.save."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import Tensor

import wick

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

ECHO = Path(__file__).resolve().parents[1] / "fixtures/echo.pt"


class Nested(torch.nn.Module):
    def forward(
        self, batch: dict[str, Tensor], parts: list[Tensor], pair: tuple[Tensor, int] | None = None
    ) -> dict[str, list[Tensor]]:
        x = batch["x"] if pair is None else batch["x"] * pair[0] + pair[1]
        return {"sums": [x + part for part in parts], "x": [x]}


def test_arguments_and_results_nest_as_in_pytorch():
    scripted, file, x = torch.jit.script(Nested()), io.BytesIO(), torch.randn(3)
    torch.jit.save(scripted, file)
    model = wick.load(file.getvalue())
    for args in [({"x": x}, [x, 2 * x]), ({"x": x}, [], (x, 3))]:
        torch.testing.assert_close(model(*args), scripted(*args))
    with pytest.raises(TypeError, match=r"no input parts\.16"):
        model({"x": x}, [x] * 17)
    with pytest.warns(UserWarning, match=r"batch\['unread'\] is left out"):
        model({"x": x, "unread": x}, [])
    with pytest.raises(wick.ArgumentError, match="a tensor, not a number"):
        model({"x": 1.5}, [])


def test_attributes_are_state():
    model, ones = wick.load(ECHO), np.ones(2, np.float32)
    assert model.extra_files == {"rate.txt": b"16000"}
    assert model.state["last"] is None
    results = [model(ones)[0], model(ones)[0], model.clone()(ones)[0]]
    assert [result[0] for result in results] == [2, 3, 2]
    model.set_state({"last": 10 * ones})
    assert model(ones)[0][0] == 12 and model.state["size"] == 2
    model.reset()
    assert model(ones)[0][0] == 2


def test_a_module_can_be_trained():
    trainer = wick.load(ECHO, entry="loss").trainer(learning_rate=0.25)
    assert [float(trainer(np.ones(1, np.float32))) for _ in range(3)] == [4, 1, 0.25]
