"""Graphs of any size, in shapes that tempt a loader or a planner to be quadratic.

They are written directly, as an archive or as a script: torch.export would take an hour over them.
"""

import json
import struct
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The name of a tensor, a list of such names, a list of ints, or a number.
Argument = str | list[str] | list[int] | int | float

MATRIX = {
    "dtype": 7,
    "sizes": [{"as_int": 4}, {"as_int": 4}],
    "strides": [{"as_int": 4}, {"as_int": 1}],
    "storage_offset": {"as_int": 0},
    "layout": 7,
}
# A permutation, so that a long chain of products neither overflows nor vanishes.
MATRIX_BYTES = struct.pack("<16f", *[k % 4 == (k // 4 + 1) % 4 for k in range(16)])


@dataclass
class Graph:
    """Its inputs, weights and outputs are all float32[4, 4]."""

    inputs: list[str] = field(default_factory=lambda: ["x"])
    weights: dict[str, str] = field(default_factory=dict)  # "parameter" or "buffer", by name
    nodes: list[tuple[str, str, dict[str, Argument]]] = field(default_factory=list)
    updates: dict[str, str] = field(default_factory=dict)  # each buffer's new value
    outputs: list[str] = field(default_factory=list)

    def call(self, operator: str, first: Argument, /, **others: Argument) -> str:
        name = f"v{len(self.nodes)}"
        key = {"cat.default": "tensors", "linear.default": "input"}.get(operator, "self")
        self.nodes.append((name, operator, {key: first, **others}))
        return name

    def weight(self, kind: str) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = kind
        return name

    def unfusable(self, value: str) -> str:
        return self.call("softmax.int", value, dim=1)


def chain(g: Graph, nodes: int) -> None:
    value = "x"
    for _ in range(nodes // 4):
        value = g.unfusable(g.call("add.Tensor", g.call("tanh.default", value), other="x"))
        value = g.call("t.default", value)
    g.outputs = [value]


def fan(g: Graph, nodes: int) -> None:
    """One value has every node as a reader, and one node reads them all."""
    source = g.unfusable("x")
    parts = [g.unfusable(g.call("mul.Scalar", source, other=i + 0.5)) for i in range(nodes // 2)]
    joined = g.call("view.default", g.call("cat.default", parts), size=[-1, 4, 4])
    g.outputs = [g.call("sum.dim_IntList", joined, dim=[0])]


def live_buffers(g: Graph, nodes: int) -> None:
    """Half the nodes leave a value that the other half reads, last first, as in training."""
    kept = ["x"]
    for _ in range(nodes // 2):
        kept.append(g.unfusable(kept[-1]))
    value = kept.pop()
    for other in reversed(kept):
        value = g.call("mm.default", value, mat2=other)
    g.outputs = [value]


def in_place_writes(g: Graph, nodes: int) -> None:
    """Each reads one part of a tensor and writes the next."""
    parts = nodes // 3
    table = g.call("repeat.default", "x", repeats=[parts, 1, 1])
    value = "x"
    for i in range(parts):
        part = g.call("select.int", table, dim=0, index=i)
        value = g.call("add_.Tensor", part, other=g.unfusable(value))
    g.outputs = [g.call("sum.dim_IntList", table, dim=[0])]


def constants(g: Graph, nodes: int) -> None:
    """A chain of constants, each of which is folded and packed as a weight."""
    constant, value = g.call("ones_like.default", "x"), "x"
    for _ in range(nodes // 2):
        constant = g.unfusable(constant)
        value = g.call("linear.default", value, weight=constant)
    g.outputs = [value]


def weights(g: Graph, nodes: int) -> None:
    value = "x"
    for _ in range(nodes):
        value = g.call("linear.default", value, weight=g.weight("parameter"))
    g.outputs = [value]


def state(g: Graph, nodes: int) -> None:
    """Each node makes the new value of a buffer."""
    value = "x"
    for _ in range(nodes):
        buffer = g.weight("buffer")
        value = g.updates[buffer] = g.call("add.Tensor", buffer, other=value)
    g.outputs = [g.unfusable(value)]


def inputs(g: Graph, nodes: int) -> None:
    g.inputs += [f"x{i}" for i in range(nodes)]
    value = "x"
    for other in g.inputs[1:]:
        value = g.call("add.Tensor", value, other=other)
    g.outputs = [value]


def graph_of(shape: Callable[[Graph, int], None], nodes: int) -> Graph:
    graph = Graph()
    shape(graph, nodes)
    return graph


def write_script(g: Graph, path: Path) -> None:
    lines = [f"def main({', '.join(g.inputs)}):"]
    for name, operator, arguments in g.nodes:
        first, *others = (f"{key}={value}".replace("'", "") for key, value in arguments.items())
        words = ", ".join([first.partition("=")[2], *others])
        lines.append(f"    {name} = torch.ops.aten.{operator}({words})")
    path.write_text("\n".join([*lines, f"    return {', '.join(g.outputs)}\n"]))


def write_branches(nodes: int, path: Path) -> None:
    """A script that keeps testing a counter, which is a tensor but depends on no input."""
    step = "    count = count + 1\n    if count.item() > 0:\n        x = x.softmax(1)\n"
    path.write_text(
        f"def main(x):\n    count = torch.zeros(())\n{step * (nodes // 5)}    return x\n"
    )


def serialize(argument: Any) -> dict[str, Any]:
    if isinstance(argument, str):
        return {"as_tensor": {"name": argument}}
    if not isinstance(argument, list):
        return {f"as_{type(argument).__name__}": argument}
    if isinstance(argument[0], str):
        return {"as_tensors": [{"name": name} for name in argument]}
    return {"as_ints": argument}


def tuple_spec(children: list[Any], kind: str = "tuple") -> dict[str, Any]:
    context = "null" if kind == "tuple" else "[]"
    return {"type": f"builtins.{kind}", "context": context, "children_spec": children}


def describe_module(g: Graph) -> dict[str, Any]:
    leaf: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
    graph = {
        "inputs": [serialize(name) for name in [*g.weights, *g.inputs]],
        "outputs": [serialize(name) for name in [*g.updates.values(), *g.outputs]],
        "nodes": [
            {
                "target": f"torch.ops.aten.{operator}",
                "inputs": [{"name": key, "arg": serialize(arg)} for key, arg in arguments.items()],
                "outputs": [serialize(name)],
            }
            for name, operator, arguments in g.nodes
        ],
        "tensor_values": dict.fromkeys([*g.inputs, *g.outputs], MATRIX),
    }
    specs = {
        "input_specs": [
            *({kind: {"arg": {"name": w}, f"{kind}_name": w}} for w, kind in g.weights.items()),
            *({"user_input": {"arg": serialize(name)}} for name in g.inputs),
        ],
        "output_specs": [
            *({"buffer_mutation": {"buffer_name": name}} for name in g.updates),
            *({"user_output": {"arg": serialize(name)}} for name in g.outputs),
        ],
    }
    arguments = tuple_spec([tuple_spec([leaf] * len(g.inputs)), tuple_spec([], "dict")])
    trees = {
        "in_spec": json.dumps([1, arguments]),
        "out_spec": json.dumps([1, tuple_spec([leaf] * len(g.outputs))]),
        "forward_arg_names": g.inputs,
    }
    calls = [{"fqn": "", "signature": trees}]
    return {"graph": graph, "signature": specs, "module_call_graph": calls}


def write_archive(g: Graph, path: Path) -> None:
    model = {
        "graph_module": describe_module(g),
        "range_constraints": {},
        "schema_version": {"major": 8, "minor": 20},
    }
    stored = {w: {"path_name": w, "use_pickle": False, "tensor_meta": MATRIX} for w in g.weights}
    members: dict[str, str | bytes] = {
        "archive_format": "pt2",
        "models/model.json": json.dumps(model),
        "data/weights/model_weights_config.json": json.dumps({"config": stored}),
        "data/constants/model_constants_config.json": json.dumps({"config": {}}),
        **{f"data/weights/{name}": MATRIX_BYTES for name in g.weights},
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"model/{name}", content)
