"""Runs a gradient case: PyTorch's autograd over its operators, and Wick's over its own."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._pytree import tree_map

import wick
from conformance import checks
from conformance.checks import SEED, Failure, InWick, duplicate, map_leaves, widen_argument
from conformance.comparison import difference, leaves
from conformance.database import ENTRIES, TIES, Case, samples_of
from wick import _torch, autograd


class RecordedInWick(InWick):
    """PyTorch's tensors only stand in for their twins in Wick, which carry the history."""

    def __init__(self) -> None:
        super().__init__()
        self.twins: dict[int, tuple[Any, wick.Tensor]] = {}

    def pair(self, tensor: Any, twin: wick.Tensor) -> Any:
        self.twins[id(tensor)] = tensor, twin
        return tensor

    def twin_of(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in self.twins:
            self.pair(value, _torch.with_whole_storage(value, {}))
        return self.twins[id(value)][1]

    def stand_in(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | wick.Tensor):
            return value
        for tensor, twin in self.twins.values():
            if twin is value:
                _torch.follow(tensor, twin)
                return tensor
        twin = value if isinstance(value, wick.Tensor) else wick.Tensor(value)
        return self.pair(torch.from_dlpack(twin), twin)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls.append(op)
        twins, keyword_twins = tree_map(self.twin_of, (args, kwargs or {}))
        with autograd.recording(torch.is_grad_enabled()):
            result = _torch.find(op)[0](*twins, **keyword_twins)
        if [str(r.real_type) for r in op._schema.returns] == ["ScalarType"]:
            return _torch.DTYPES[result]
        return tree_map(self.stand_in, result)


def prepare(arguments: Any, convert: Any = lambda x: x) -> tuple[Any, list[Any]]:
    """A copy of the arguments, and those of its tensors whose originals require a gradient."""
    copy = map_leaves(convert, duplicate(arguments))
    pairs = zip(leaves(copy), leaves(arguments), strict=True)
    wanted = {id(x): x.detach_() for x, given in pairs if getattr(given, "requires_grad", False)}
    return copy, list(wanted.values())


def outputs_of(entry: Any, sample: Any, arguments: Any) -> list[Any]:
    return leaves(sample.output_process_fn_grad(checks.call(entry, arguments)))


def cotangent_for(output: Any, index: int) -> Any:
    """Sixteenths, so that it is the same in every precision."""
    generator = torch.Generator().manual_seed(index)
    parts = torch.randint(-32, 33, (*output.shape, 2), generator=generator).double() / 16
    return (torch.view_as_complex(parts) if output.is_complex() else parts[..., 0]).to(output.dtype)


def in_pytorch(entry: Any, sample: Any, arguments: Any, inputs: list[Any]) -> Any:
    """The gradients, and the cotangent of each output that has one. None if PyTorch fails."""
    torch.default_generator.manual_seed(SEED)
    try:
        for x in inputs:
            x.requires_grad_()
        outputs = dict(enumerate(outputs_of(entry, sample, arguments)))
        outputs = {i: y for i, y in outputs.items() if getattr(y, "requires_grad", False)}
        cotangents = {i: cotangent_for(y, i) for i, y in outputs.items()}
        found = torch.autograd.grad(
            list(outputs.values()), inputs, list(cotangents.values()), materialize_grads=True
        )
    except Exception:
        return None
    return [gradient.to_dense() for gradient in found], cotangents


def in_wick(
    entry: Any, sample: Any, arguments: Any, inputs: list[Any], cotangents: Any, mode: Any
) -> list[Any]:
    for x in inputs:
        mode.pair(x, autograd.leaf(mode.twin_of(x)))
    outputs = mode.run(lambda: outputs_of(entry, sample, arguments))
    found = autograd.gradients(
        [mode.twin_of(outputs[i]) for i in cotangents],
        [mode.twin_of(x) for x in inputs],
        list(cotangents.values()),
    )
    pairs = zip(inputs, found, strict=True)
    return [torch.zeros_like(x) if g is None else torch.from_dlpack(g) for x, g in pairs]


def with_ties(x: Any) -> Any:
    """Values from -2 to 2, most of them zero or equal to others."""
    if not getattr(x, "requires_grad", False):
        return x
    return torch.fmod(x.detach().round(), 3).requires_grad_()


def on_landmarks(entry: Any, arguments: Any) -> Any:
    """A pointwise entry's call on the places where activations bend or overflow."""
    (_, *rest), kwargs = arguments
    row = torch.tensor([-1000, -6, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 1000], dtype=torch.float64)
    if isinstance(entry, BinaryUfuncInfo):
        rest[0] = row.repeat_interleave(len(row)).requires_grad_()
        row = row.repeat(len(row))
    return (row.requires_grad_(), *rest), kwargs


def calls_of(case: Case) -> Iterator[tuple[Any, Any]]:
    """Each sample, with the arguments to use for it."""
    entry = ENTRIES[case.entry]
    for index, sample in enumerate(samples_of(case)):
        arguments = (sample.input, *sample.args), sample.kwargs
        yield sample, map_leaves(with_ties, arguments) if case.dtype == TIES else arguments
        if (
            case.dtype == TIES
            and index == 0
            and isinstance(entry, UnaryUfuncInfo | BinaryUfuncInfo)
        ):
            yield sample, on_landmarks(entry, arguments)


def check_sample(entry: Any, sample: Any, arguments: Any, mode: RecordedInWick) -> str | None:
    reference = in_pytorch(entry, sample, *prepare(arguments))
    if reference is None:
        return None
    want, cotangents = reference
    values = checks.has_fixed_values(entry)
    try:
        got = in_wick(entry, sample, *prepare(arguments), cotangents, mode)
    except Exception as error:
        return checks.first_line(error)

    @functools.cache
    def exact() -> dict[int, Any]:
        wide = in_pytorch(entry, sample, *prepare(arguments, widen_argument))
        return dict(enumerate(wide[0] if wide else ()))

    for i, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        if values and ours.shape == theirs.shape:
            ours = torch.where(theirs.isnan(), theirs.to(ours.dtype), ours)
        if found := difference(ours, theirs, values, lambda i=i: exact().get(i), False):
            return f"result {i} {found}"
    return None


def check(case: Case) -> Failure | None:
    entry, tried = ENTRIES[case.entry], False
    for index, (sample, arguments) in enumerate(calls_of(case)):
        mode = RecordedInWick()
        if reason := check_sample(entry, sample, arguments, mode):
            return checks.failure_in(reason, index, arguments, mode)
        tried |= bool(mode.twins)
    return None if tried else Failure("PyTorch differentiates none of its samples")
