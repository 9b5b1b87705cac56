"""The backend of torch.compile(model, backend="wick").

Each graph is exported and loaded when it is first called. A graph that needs gradients is first
split into a forward and a backward graph by AOTAutograd.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.export import Dim
from torch.fx import GraphModule

from wick._errors import ArgumentError
from wick._model import Model, load
from wick._torch import to_torch


def dynamic_shape(example: Any) -> Any:
    """What torch.compile lets vary in an input, as torch.export spells it."""
    if isinstance(example, torch.Tensor):
        sizes = enumerate(example.shape)
        return {dim: Dim.AUTO for dim, size in sizes if isinstance(size, torch.SymInt)}
    return Dim.AUTO if isinstance(example, torch.SymInt) else None


class WithWeights(torch.nn.Module):
    """A graph, some of whose inputs have become buffers."""

    def __init__(self, graph: GraphModule, weights: dict[int, torch.Tensor]) -> None:
        super().__init__()
        self.inner, self.places = graph, sorted(weights)
        for place, weight in weights.items():
            self.register_buffer(f"weight_{place}", weight.detach())

    def forward(self, *inputs: Any) -> Any:
        arguments = list(inputs)
        for place in self.places:
            arguments.insert(place, getattr(self, f"weight_{place}"))
        return self.inner(*arguments)


class CompiledGraph:
    def __init__(self, graph: GraphModule, frozen: Sequence[int], threads: int | None) -> None:
        self.graph, self.frozen, self.threads = graph, frozen, threads
        metas = [node.meta for node in graph.graph.find_nodes(op="placeholder")]
        self.shapes = [dynamic_shape(meta.get("example_value", meta.get("val"))) for meta in metas]
        self.models: list[Model] = []
        self.weights: list[torch.Tensor] = []
        self.versions: list[tuple[int, int]] = []
        self.falls_back = False

    def unfrozen(self, values: Sequence[Any]) -> tuple[Any, ...]:
        frozen = set(self.frozen)
        return tuple(value for place, value in enumerate(values) if place not in frozen)

    def build(self, args: Sequence[Any]) -> Model:
        if devices := {x.device.type for x in args if isinstance(x, torch.Tensor)} - {"cpu"}:
            raise NotImplementedError(f"it has tensors on {', '.join(devices)}")
        module = WithWeights(self.graph, {place: args[place] for place in self.frozen})
        # Export takes one tensor that is given twice for one input.
        inputs = tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in self.unfrozen(args))
        shapes = (self.unfrozen(self.shapes),) if any(self.shapes) else None
        with torch.no_grad():
            program = torch.export.export(module, inputs, dynamic_shapes=shapes)
        model = load(program, threads=self.threads)
        if self.frozen and model.state:
            # It writes a weight, and PyTorch's own tensor must receive that.
            self.frozen = ()
            return self.build(args)
        model.seed(torch.initial_seed())
        return model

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
        for model in self.models:
            try:
                return to_torch(model(*inputs))
            except ArgumentError:
                # The export may have assumed more about the sizes than torch.compile did.
                continue
        try:
            model = self.build(args)
        except Exception as error:
            warnings.warn(f"Wick leaves a graph to PyTorch: {error}", stacklevel=1)
            self.falls_back = True
            return self.graph(*args)
        result = model(*self.unfrozen(args))
        self.models.append(model)
        return to_torch(result)


def backend(
    graph: GraphModule, inputs: Sequence[Any], *, options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    return compile_graph(graph, inputs, **options or {})


def compile_graph(
    graph: GraphModule, inputs: Sequence[Any], threads: int | None = None, freeze: bool = False
) -> Callable[..., Any]:
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs):
        compile_half = functools.partial(compile_for_autograd, threads=threads)
        return aot_autograd(fw_compiler=compile_half)(graph, inputs)
    frozen = [place for place, x in enumerate(inputs) if freeze and is_weight(x)]
    return CompiledGraph(graph, frozen, threads).__call__


def compile_for_autograd(graph: GraphModule, _: Sequence[Any], threads: int | None) -> Any:
    return make_boxed_func(CompiledGraph(graph, (), threads))


def is_weight(value: Any) -> bool:
    """Dynamo marks the parameters and buffers of modules."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
