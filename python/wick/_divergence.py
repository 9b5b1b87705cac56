"""Finds where Wick and PyTorch part.

The whole program runs in both. Only if results or state differ is each node run in both, on
PyTorch's values, so that a node is blamed for its own error and never for an earlier one's.
"""

import dataclasses
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._pytree import tree_leaves, tree_map_only

from wick import _torch, _wick
from wick._errors import Error
from wick._model import load
from wick._verify import Verdict

SEED = 0
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-4, torch.float64: 1e-9}
UNINITIALISED = ("aten::empty", "aten::new_empty")


def tensor_difference(got: torch.Tensor, want: torch.Tensor, tolerance: float | None) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} where PyTorch has {want.dtype}{list(want.shape)}"
    if not (want.is_floating_point() or want.is_complex()):
        wrong = int((got != want).sum())
        return f"{wrong} of {want.numel()} elements that differ" if wrong else None
    if tolerance is None:
        tolerance = TOLERANCES[want.dtype.to_real()]
    got, want = (torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in (got, want))
    finite = want.isfinite()
    if not torch.allclose(got[~finite], want[~finite], equal_nan=True):
        return "other values where PyTorch has NaN or infinity"
    if not finite.any():
        return None
    got, want = got[finite].double(), want[finite].double()
    error, largest = float((got - want).abs().max()), float(want.abs().max())
    if error <= tolerance * largest:
        return None
    return f"an error of {error:.3g} among values up to {largest:.3g}"


def difference(got: Any, want: Any, tolerance: float | None) -> str | None:
    got, want = tree_leaves(got), tree_leaves(want)
    if len(got) != len(want):
        return f"{len(got)} results where PyTorch has {len(want)}"
    for ours, theirs in zip(got, want, strict=True):
        if isinstance(theirs, float):
            ours, theirs = torch.tensor(ours), torch.tensor(theirs)
        if not isinstance(theirs, torch.Tensor):
            if ours != theirs:
                return f"{ours} where PyTorch has {theirs}"
        elif found := tensor_difference(_torch.to_torch(ours), theirs, tolerance):
            return found
    return None


def clone(tree: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), tree)


def blame(node: Node, finding: str) -> Verdict:
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    module = modules[-1] if modules else None
    place = f"{node.target}, in {module}" if module else node.target
    message = f"Wick and PyTorch part at the node {node.name} ({place}): {finding}"
    return Verdict(False, message, node.name, str(node.target), module)


class Parted(Exception):
    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class NodeByNode(Interpreter):
    def __init__(self, module: GraphModule, tolerance: float | None) -> None:
        super().__init__(module)
        self.tolerance = tolerance
        self.extra_traceback = False

    def run_node(self, node: Node) -> Any:
        op = node.target
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if op is torch.ops.higher_order.wrap_with_set_grad_enabled:
            return NodeByNode(args[1], self.tolerance).run(*args[2:])
        if not isinstance(op, torch._ops.OpOverload) or op.name().startswith(UNINITIALISED):
            return super().run_node(node)
        ours = clone((args, kwargs)) if op._schema.is_mutable else (args, kwargs)
        _wick.seed(SEED)
        torch.manual_seed(SEED)
        try:
            got = _torch.call(op, *ours)
        except Error as error:
            raise Parted(blame(node, str(error))) from None
        want = super().run_node(node)
        if found := difference(got, want, self.tolerance):
            raise Parted(blame(node, f"Wick has {found}"))
        return want


def graph_inputs(program: ExportedProgram, args: Any, kwargs: Any) -> list[Any]:
    """With copies of all that a run may write."""
    inputs = program._graph_module_flat_inputs(args, kwargs)
    return [x if isinstance(x, torch.nn.Parameter) else clone(x) for x in inputs]


def whole_difference(
    program: ExportedProgram, args: Any, kwargs: Any, tolerance: float | None, eager: bool
) -> tuple[Node, str] | None:
    """The node whose value differs, if a result or a piece of state does."""
    signature, graph = program.graph_signature, program.graph
    inputs = graph_inputs(program, args, kwargs)
    torch.manual_seed(SEED)
    outputs = Interpreter(program.graph_module).run(*inputs)
    model = load(program, eager=eager)
    model.seed(SEED)
    args, kwargs = clone((args, kwargs))
    results = iter(tree_leaves(model(*args, **kwargs)))

    ours = model.state
    places = zip(signature.input_specs, graph.find_nodes(op="placeholder"), inputs, strict=True)
    theirs = {spec.target: (node, value) for spec, node, value in places if spec.target in ours}
    last = graph.output_node()
    for spec, node, value in zip(signature.output_specs, last.args[0], outputs, strict=True):
        if spec.kind is OutputKind.USER_OUTPUT:
            ours[spec.arg.name] = next(results)
            theirs[spec.arg.name] = node if isinstance(node, Node) else last, value
        elif spec.target in ours:
            theirs[spec.target] = node, value
    for name, (node, value) in theirs.items():
        if found := difference(ours[name], value, tolerance):
            return node, found
    return None


@torch.no_grad()
def compare(program: ExportedProgram, args: Any, kwargs: Any, tolerance: float | None) -> Verdict:
    with torch.random.fork_rng(devices=[]):
        try:
            whole = whole_difference(program, args, kwargs, tolerance, eager=False)
            if whole is None:
                return Verdict(True, "Wick agrees with PyTorch")
            verdict = blame(whole[0], f"Wick has {whole[1]}")
            if whole_difference(program, args, kwargs, tolerance, eager=True):
                cause = "No operator is off by itself, so small errors have added up."
            else:
                cause = "With eager=True they agree, so it comes from the plan."
            verdict = dataclasses.replace(verdict, message=f"{verdict}. {cause}")
        except Error as error:
            verdict = Verdict(False, f"Wick fails where PyTorch does not: {error}")
        try:
            NodeByNode(program.graph_module, tolerance).run(*graph_inputs(program, args, kwargs))
        except Parted as parted:
            return parted.verdict
        return verdict
