"""wick.load_library."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import wick

ROOT = Path(__file__).resolve().parents[2]


def test_a_script_holds_until_it_is_closed(tmp_path):
    path = tmp_path / "ops.py"
    path.write_text(
        "@register_decomposition(aten.relu.default)\n"
        "def leaky(input: Tensor) -> Tensor: return torch.maximum(input, input / 2)\n"
    )
    x = np.float32([-2])
    with wick.load_library(path) as library:
        assert wick.ops.aten.relu.default(x) == -1
    assert wick.ops.aten.relu.default(x) == 0
    library.close()
    path.write_text("@register_decomposition(aten.rellu.default)\ndef f(): pass\n")
    with pytest.raises(wick.ScriptError, match="rellu"):
        wick.load_library(path)


def test_a_plugin_reaches_the_packages_copy_of_wick(tmp_path):
    example, plugin = ROOT / "examples" / "plugin", tmp_path / "plugin.so"
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'include'}", "-o", plugin]
    subprocess.run(["cc", *example.glob("*.c"), *flags], check=True)
    corners = np.random.default_rng(0).uniform(0, 4, (50, 4)) + np.array([0, 0, 5, 5])
    scores = np.random.default_rng(1).uniform(size=50)
    built_in = wick.ops.torchvision.nms.default(corners, scores, 0.5)
    with wick.load_library(plugin):
        assert wick.load(example / "delay.py")(6) == 1 + 2 + 3 + 4
        kept = wick.ops.torchvision.nms.default(corners, scores, 0.5)
    np.testing.assert_array_equal(kept, built_in)
    with pytest.raises(wick.ScriptError, match="example::Queue"):
        wick.load(example / "delay.py")
