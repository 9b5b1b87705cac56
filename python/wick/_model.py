"""Loading programs, and the models that run them."""

import copy as copying
import dataclasses
import functools
import io
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from wick import _nesting, _wick
from wick._errors import ArgumentError

if TYPE_CHECKING:
    from torch.export import ExportedProgram

INPUTS, OUTPUTS, STATE = range(3)
QUANTIZATIONS = (None, "int8", "int4")
OPTIMIZERS = ("sgd", "adamw")

# Models with the same number of threads share their workers.
shared_pool = functools.cache(_wick.start_pool)
# Workers do not come through a fork, so the child's own models start new ones.
os.register_at_fork(after_in_child=shared_pool.cache_clear)


@dataclasses.dataclass(frozen=True)
class Port:
    """One input or output: a leaf of the arguments or of the result."""

    name: str
    path: str
    """Its keys and positions where values nest, such as "batch.left.0"."""
    kind: str
    """One of "tensor", "number", "string" and "none"."""
    dtype: str | None
    shape: tuple[int | str, ...] | None
    """A size that may vary is an expression, such as "2*s40 + 1"."""
    written: bool
    optional: bool


def ports_of(program: _wick.Program, role: int) -> tuple[Port, ...]:
    return tuple(Port(*fields) for fields in program.ports(role))


class Loaded:
    """What the clones of a model share."""

    arguments: _nesting.ArchiveArguments | _nesting.ScriptArguments | _nesting.WithCotangents

    def __init__(self, program: _wick.Program, eager: bool) -> None:
        self.program, self.eager = program, eager
        self.inputs, self.outputs = ports_of(program, INPUTS), ports_of(program, OUTPUTS)
        self.state_names = [port.name for port in ports_of(program, STATE)]
        if nesting := program.nesting():
            self.arguments = _nesting.ArchiveArguments(*nesting[:3])
            self.nest = _nesting.nest_archive_results(*nesting[3:])
            self.has_lone_output = isinstance(nesting[3], int)
        else:
            paths = [port.path for port in self.outputs]
            self.arguments = _nesting.ScriptArguments([port.path for port in self.inputs])
            self.nest = _nesting.nest_script_results(paths)
            self.has_lone_output = paths == [""]

    def derive(self, program: _wick.Program) -> "Loaded":
        """For a program that was made from this one, and whose results end with this one's."""
        derived = Loaded(program, self.eager)
        derived.nest = self.nest
        return derived


class Model(_wick.Runner):
    """What wick.load gives. Call it as the original was called, from any number of threads."""

    __module__ = "wick"
    _loaded: Loaded

    def __new__(cls, loaded: Loaded) -> Self:
        is_flat = loaded.arguments.is_flat
        self = super().__new__(cls, loaded.program, loaded.eager, is_flat, loaded.has_lone_output)
        self._loaded = loaded
        return self

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> tuple[Any, ...]:
        return self._loaded.arguments.flatten(args, kwargs or {})

    def _nest(self, leaves: Sequence[Any]) -> Any:
        return self._loaded.nest(leaves)

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._loaded.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._loaded.outputs

    @property
    def extra_files(self) -> dict[str, bytes]:
        """Those that torch.export.save or torch.jit.save was given."""
        return self._loaded.program.extra_files()

    @property
    def state(self) -> dict[str, Any]:
        """Arrays over the tensors that a call may write, which therefore change with each call."""
        return dict(zip(self._loaded.state_names, self._state_views(), strict=True))

    def set_state(self, values: Mapping[str, Any]) -> None:
        """Copies in some or all of the state."""
        names = self._loaded.state_names
        if unknown := [name for name in values if name not in names]:
            raise ArgumentError(f"the model has no state {unknown}, only {names}")
        for name, value in values.items():
            self._write_state(names.index(name), value)

    def gradient(
        self, wrt: Sequence[str] = (), *, parameters: bool = False, cotangents: bool = False
    ) -> "Model":
        """A model that takes the same arguments and returns (gradients by name, result).

        wrt: the inputs and parameters whose gradients are wanted; by default the floating inputs.
        parameters: every floating-point parameter too.
        cotangents: each call takes `cotangents=`, a gradient or None for each leaf of the result.
            Otherwise they are ones.
        """
        origin = self._loaded
        loaded = origin.derive(origin.program.gradient(names_in(wrt), parameters, cotangents))
        count = len(loaded.outputs) - len(origin.outputs)
        names = [port.name.removeprefix("grad_") for port in loaded.outputs[:count]]
        loaded.nest = lambda leaves: (
            dict(zip(names, leaves, strict=False)),
            origin.nest(leaves[count:]),
        )
        loaded.has_lone_output = False
        if cotangents:
            loaded.arguments = _nesting.WithCotangents(
                origin.arguments.flatten, len(origin.outputs)
            )
        return Model(loaded)

    def trainer(
        self,
        optimizer: Literal["sgd", "adamw"] = "sgd",
        *,
        parameters: Sequence[str] = (),
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        nesterov: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> "Model":
        """A model each call of which is a step of training on its first result, the loss.

        It starts from the weights that were loaded. They, and the optimizer's own, are its `state`.
        parameters: the names of those to train; by default all that were exported unfrozen.
        """
        if optimizer not in OPTIMIZERS:
            raise ArgumentError(f"the optimizer must be one of {OPTIMIZERS}, not {optimizer!r}")
        # To the C API a zero means the default.
        rate, *of_adamw = (
            value or sys.float_info.min for value in (learning_rate, *betas, epsilon)
        )
        settings = (rate, weight_decay, momentum, nesterov, *of_adamw)
        program = self._loaded.program.training(
            OPTIMIZERS.index(optimizer), names_in(parameters), *settings
        )
        return Model(self._loaded.derive(program))

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        """Writes the state dict, as it is now, for load_state_dict or load(weights=...)."""
        self._save_weights(os.fsencode(path))

    def clone(self) -> Self:
        """A model that shares this one's weights and plans, with the state that was loaded."""
        return type(self)(self._loaded)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(port.path or port.name for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<wick.Model ({inputs}) -> ({outputs})>"


def names_in(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def serialize(program: "ExportedProgram") -> bytes:
    import torch
    from torch.utils import _pytree as pytree

    # The examples are not needed, and may be large or impossible to pickle.
    program = copying.copy(program)
    program._example_inputs = None
    root, *others = program.module_call_graph
    try:
        pytree.treespec_dumps(root.signature.out_spec)
    except NotImplementedError:
        # A result's class, such as a named tuple's, has no name to be saved under. It needs none,
        # as results are nested by the program's own specification.
        flat = pytree.tree_structure((0,) * root.signature.out_spec.num_leaves)
        signature = dataclasses.replace(root.signature, out_spec=flat)
        program._module_call_graph = [dataclasses.replace(root, signature=signature), *others]
    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


def load(
    source: "str | os.PathLike[str] | bytes | bytearray | memoryview | ExportedProgram",
    *,
    threads: int | None = None,
    eager: bool = False,
    entry: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    copy: bool = False,
    quantize: Literal["int8", "int4"] | None = None,
) -> Model:
    """Loads an archive from torch.export.save or torch.jit.save, a script, or a program.

    threads: how many work on a call; by default one for each core that the process may use.
    eager: runs operator by operator, with no plan.
    entry: which program of an archive, method of a module, or function of a script.
    weights: a safetensors, .npz or torch.save file whose tensors replace those of the same names.
    copy: reads files into memory. Otherwise they are mapped, and must not change while in use.
    quantize: "int8" or "int4", for the weights of linear layers and embeddings.
    """
    if quantize not in QUANTIZATIONS:
        raise ArgumentError(f"quantize must be one of {QUANTIZATIONS}, not {quantize!r}")
    path = data = spec = None
    if isinstance(source, str | os.PathLike):
        path = encode_path(source)
    elif isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif hasattr(source, "graph_signature"):
        data, spec = serialize(source), source.call_spec.out_spec
    else:
        kind = type(source).__name__
        raise TypeError(f"expected a path, bytes or the result of torch.export.export, not {kind}")
    weights_path = None if weights is None else encode_path(weights)
    pool, quantization = shared_pool(threads or 0), QUANTIZATIONS.index(quantize)
    program = _wick.Program(path, data, pool, entry, weights_path, copy, quantization)
    loaded = Loaded(program, eager)
    if spec is not None and spec.num_leaves == len(loaded.outputs):
        loaded.nest = spec.unflatten
    return Model(loaded)


def encode_path(path: str | os.PathLike[str]) -> bytes:
    """Looks for it first, so that a missing file gets Python's own exception."""
    os.stat(path)
    return os.fsencode(path)
