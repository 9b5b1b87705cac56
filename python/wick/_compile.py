"""The backend of torch.compile(model, backend="wick").

Each graph is exported and loaded when it is first called. A graph that needs gradients is first
split into a forward and a backward graph by AOTAutograd.
"""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.export import Dim
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from wick._errors import ArgumentError
from wick._model import Model, load
from wick._torch import to_torch

Floats = dict[int, float]

# Each graph adds the next of these to PyTorch's seed, or all would draw the same numbers.
SEED_OFFSETS = itertools.count(step=0x9E3779B9)


def dynamic_shape(example: Any) -> Any:
    """What torch.compile lets vary in an input, as torch.export spells it."""
    if isinstance(example, torch.Tensor):
        sizes = enumerate(example.shape)
        return {dim: Dim.AUTO for dim, size in sizes if isinstance(size, torch.SymInt)}
    return Dim.AUTO if isinstance(example, torch.SymInt) else None


def is_wrapped_float(node: Node) -> bool:
    """Dynamo passes a float that might vary as a tensor, and takes its item()."""
    dtype = getattr(node.meta.get("example_value"), "dtype", None)
    return dtype is torch.float64 and {user.target for user in node.users} == {"item"}


class Specialized(torch.nn.Module):
    """A graph whose weights have become buffers, and some of whose floats are known."""

    def __init__(self, graph: GraphModule, weights: dict[int, Any], floats: Floats) -> None:
        super().__init__()
        self.inner, self.places, self.floats = graph, sorted(weights), floats
        for place, weight in weights.items():
            self.register_buffer(f"weight_{place}", weight.detach())

    def forward(self, *inputs: Any) -> Any:
        arguments = list(inputs)
        for place in self.places:
            arguments.insert(place, getattr(self, f"weight_{place}"))
        for place, value in self.floats.items():
            arguments[place] = SimpleNamespace(item=functools.partial(float, value))
        return self.inner(*arguments)


class CompiledGraph:
    def __init__(self, graph: GraphModule, frozen: Sequence[int], threads: int | None) -> None:
        self.graph, self.frozen, self.threads = graph, frozen, threads
        nodes = graph.graph.find_nodes(op="placeholder")
        self.shapes = [dynamic_shape(n.meta.get("example_value", n.meta.get("val"))) for n in nodes]
        self.float_places = [place for place, node in enumerate(nodes) if is_wrapped_float(node)]
        self.models: list[tuple[Model, Floats]] = []
        self.weights: list[torch.Tensor] = []
        self.versions: list[tuple[int, int]] = []
        self.falls_back = False

    def unfrozen(self, values: Sequence[Any]) -> tuple[Any, ...]:
        frozen = set(self.frozen)
        return tuple(value for place, value in enumerate(values) if place not in frozen)

    def export(self, args: Sequence[Any], floats: Floats) -> Model:
        module = Specialized(self.graph, {place: args[place] for place in self.frozen}, floats)
        # Export takes one tensor that is given twice for one input.
        inputs = [x.detach() if isinstance(x, torch.Tensor) else x for x in self.unfrozen(args)]
        shapes = (self.unfrozen(self.shapes),) if any(self.shapes) else None
        with torch.no_grad():
            program = torch.export.export(module, tuple(inputs), dynamic_shapes=shapes)
        model = load(program, threads=self.threads)
        if self.frozen and model.state:
            # It writes a weight, and PyTorch's own tensor must receive that.
            self.frozen = ()
            return self.export(args, floats)
        model.seed(torch.initial_seed() + next(SEED_OFFSETS))
        return model

    def build(self, args: Sequence[Any]) -> tuple[Model, Floats]:
        """Floats are taken as fixed until one is seen to change, and then too if they must be."""
        if devices := {x.device.type for x in args if isinstance(x, torch.Tensor)} - {"cpu"}:
            raise NotImplementedError(f"it has tensors on {', '.join(devices)}")
        floats = {place: args[place].item() for place in self.float_places}
        if self.models:
            steady = dict(floats.items() & self.models[-1][1].items())
            with contextlib.suppress(GuardOnDataDependentSymNode):
                return self.export(args, steady), steady
        return self.export(args, floats), floats

    def forget_stale_weights(self, args: Sequence[Any]) -> None:
        weights = [args[place] for place in self.frozen]
        versions = [(w.data_ptr(), 0 if w.is_inference() else w._version) for w in weights]
        if versions != self.versions:
            # Holding them keeps other tensors from taking their addresses.
            self.models, self.weights, self.versions = [], weights, versions

    def __call__(self, *args: Any) -> Any:
        if self.falls_back:
            return self.graph(*args)
        inputs = args
        if self.frozen:
            self.forget_stale_weights(args)
            inputs = self.unfrozen(args)
        for model, floats in self.models:
            if all(args[place].item() == value for place, value in floats.items()):
                # The export may have assumed more about the sizes than torch.compile did.
                with contextlib.suppress(ArgumentError):
                    return to_torch(model(*inputs))
        try:
            model, floats = self.build(args)
        except Exception as error:
            warnings.warn(f"Wick leaves a graph to PyTorch: {error}", stacklevel=1)
            self.falls_back = True
            return self.graph(*args)
        result = model(*self.unfrozen(args))
        self.models.append((model, floats))
        return to_torch(result)


def backend(
    graph: GraphModule, inputs: Sequence[Any], *, options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    return compile_graph(graph, inputs, **options or {})


def compile_graph(
    graph: GraphModule, inputs: Sequence[Any], threads: int | None = None, freeze: bool = False
) -> Callable[..., Any]:
    trains = torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs)
    # An export would lose an enclosing autocast, whose casts AOTAutograd writes out.
    if trains or torch.is_autocast_enabled("cpu"):
        compile_half = functools.partial(compile_for_autograd, threads=threads)
        return aot_autograd(fw_compiler=compile_half, decompositions=backward_rules())(
            graph, inputs
        )
    frozen = [place for place, x in enumerate(inputs) if freeze and is_weight(x)]
    return CompiledGraph(graph, frozen, threads).__call__


@functools.cache
def backward_rules() -> dict[Any, Callable[..., Any]]:
    """PyTorch's own way to spell threshold_backward and the like in ordinary operators."""
    return {op: rule for op, rule in core_aten_decompositions().items() if "backward" in str(op)}


def compile_for_autograd(graph: GraphModule, _: Sequence[Any], threads: int | None) -> Any:
    return make_boxed_func(CompiledGraph(graph, (), threads))


def is_weight(value: Any) -> bool:
    """Dynamo marks the parameters and buffers of modules."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
