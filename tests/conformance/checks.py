"""Runs one case: each sample in PyTorch, and again with every ATen call answered by Wick."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._python_dispatch import TorchDispatchMode

import wick
from conformance.comparison import difference, kind_of, leaves, widen
from conformance.database import ENTRIES, ERRORS, Case, samples_of
from wick import _torch, _wick

SEED = 42
# Their vectors have no fixed sign or phase. Each sample brings a function that takes that away.
UP_TO_PHASE = ("linalg.eig", "linalg.eigh", "linalg.svd", "svd")


class Failure(NamedTuple):
    reason: str
    detail: str = ""


class InWick(TorchDispatchMode):
    """Below autograd a mode meets each operator before PyTorch decomposes it, as torch.export does.
    No call is passed on, so PyTorch computes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls.append(op)
        return _torch.call(op, args, kwargs or {})

    def run(self, function: Callable[[], Any]) -> Any:
        wick.seed(SEED)
        with torch._C._AutoDispatchBelowADInplaceOrView(), self:
            return function()


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if type(tree) is dict:
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if type(tree) in (tuple, list):
        return type(tree)(map_leaves(function, value) for value in tree)
    return function(tree)


def duplicate(arguments: Any) -> Any:
    """A copy with the same strides, offsets and sharing."""
    storages: dict[int, Any] = {}
    copies: dict[int, Any] = {}

    def copy(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_meta:
            return x
        if x.is_conj() or x.is_neg():
            return x.clone()
        if id(x) not in copies:
            storage = x.untyped_storage()
            if storage._cdata not in storages:
                storages[storage._cdata] = storage.clone()
            place = storages[storage._cdata], x.storage_offset(), x.shape, x.stride()
            copies[id(x)] = torch.empty(0, dtype=x.dtype).set_(*place)
        return copies[id(x)]

    return map_leaves(copy, arguments)


def widen_argument(x: Any) -> Any:
    if isinstance(x, torch.dtype) and (x.is_floating_point or x.is_complex):
        return torch.complex128 if x.is_complex else torch.float64
    return widen(x) if isinstance(x, torch.Tensor) else x


def call(entry: Any, arguments: Any) -> Any:
    return entry.op(*arguments[0], **arguments[1])


def outcome(entry: Any, sample: Any, result: Any, arguments: Any) -> list[Any]:
    """The results, and then the tensors among the arguments, which the call may have written."""
    if entry.full_name in UP_TO_PHASE:
        result = sample.output_process_fn_grad(result)
    return leaves(result) + [x for x in leaves(arguments) if isinstance(x, torch.Tensor)]


def in_pytorch(entry: Any, sample: Any, arguments: Any) -> list[Any] | None:
    arguments = duplicate(arguments)
    torch.default_generator.manual_seed(SEED)
    try:
        return outcome(entry, sample, call(entry, arguments), arguments)
    except Exception:
        return None


@functools.cache
def seeded_state() -> torch.Tensor:
    return torch.Generator().manual_seed(SEED).get_state()


def has_fixed_values(entry: Any) -> bool:
    """Just after PyTorch's run. Only the rand* family promises PyTorch's random numbers."""
    if entry.name.startswith("rand"):
        return True
    drew = not torch.equal(torch.default_generator.get_state(), seeded_state())
    return not drew and "empty" not in entry.name


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


def check_sample(entry: Any, sample: Any, arguments: Any, want: list[Any], mode: InWick) -> Any:
    values = has_fixed_values(entry)
    ours = duplicate(arguments)
    try:
        got = outcome(entry, sample, mode.run(lambda: call(entry, ours)), ours)
    except Exception as error:
        return first_line(error)
    if len(got) != len(want):
        return f"{len(got) - len(want):+} results"

    @functools.cache
    def exact() -> dict[int, Any]:
        return dict(
            enumerate(in_pytorch(entry, sample, map_leaves(widen_argument, arguments)) or ())
        )

    pointwise = isinstance(entry, UnaryUfuncInfo | BinaryUfuncInfo)
    for i, pair in enumerate(zip(got, want, strict=True)):
        if found := difference(*pair, values, lambda i=i: exact().get(i), pointwise):
            return f"result {i} {found}"
    return None


def check_error(entry: Any, arguments: Any, mode: InWick) -> str | None:
    try:
        mode.run(functools.partial(call, entry, duplicate(arguments)))
    except (wick.UnsupportedError, wick.InternalError) as error:
        is_refusal = isinstance(error, wick.UnsupportedError) and "implemented" not in str(error)
        return None if is_refusal else first_line(error)
    except Exception:
        return None
    return "no error is raised"


def describe(arguments: Any) -> str:
    args, kwargs = map_leaves(lambda x: kind_of(x) if torch.is_tensor(x) else x, arguments)
    return f"{args} {kwargs or ''}".replace("'", "")[:300]


def failure_in(reason: str, index: int, arguments: Any, mode: InWick) -> Failure:
    calls = " ".join(dict.fromkeys(op.name() for op in mode.calls))
    return Failure(reason, f"sample {index}: {describe(arguments)} calls {calls}")


def check(case: Case) -> Failure | None:
    """The first sample that fails. Those that PyTorch itself gets wrong are skipped."""
    if case.dtype != ERRORS and case.dtype not in _wick.DTYPES:
        return Failure(f"Wick has no dtype {case.dtype}")
    entry, tried = ENTRIES[case.entry], 0
    for index, sample in enumerate(samples_of(case)):
        arguments = (sample.input, *sample.args), sample.kwargs
        want = in_pytorch(entry, sample, arguments)
        if (want is None) != (case.dtype == ERRORS):
            continue
        tried += 1
        mode = InWick()
        if want is None:
            reason = check_error(entry, arguments, mode)
        else:
            reason = check_sample(entry, sample, arguments, want, mode)
        if reason:
            return failure_in(reason, index, arguments, mode)
    return None if tried or case.dtype == ERRORS else Failure("PyTorch runs none of its samples")
