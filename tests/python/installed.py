"""Checks an installed wheel. tools/test_wheel.sh runs this, with the folder of the fixtures."""

import sys
from importlib import metadata, util
from pathlib import Path

import numpy as np

import wick

assert util.find_spec("torch") is None

model = wick.load(Path(sys.argv[1], "accumulator.pt2"))
result = model({"rows": np.ones((1, 3), np.float32), "picks": np.array([1])}, 5)
assert result["scaled"].tolist() == [[1, 2, 3]] and result["picked"].tolist() == [35]

distribution = metadata.distribution("wick-runtime")
assert distribution.version == wick.__version__
assert distribution.entry_points.select(group="torch_dynamo_backends").names == {"wick"}
files = [str(file) for file in distribution.files]
assert "wick/py.typed" in files and "wick/_wick.pyi" in files

mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
for name in "json-c", "deflate", "sleef":
    assert any(f"/licenses/{name}/" in file for file in files), name
    for library in (Path(path) for path in mapped if f"/lib{name}." in path):
        assert library.is_relative_to(Path(wick.__file__).resolve().parent), library
