"""The entries of op_db, and the cases that they give: for each dtype, errors and gradients."""

import sys
from typing import Any, NamedTuple

import torch
from torch.testing import _utils
from torch.testing._internal.common_methods_invocations import op_db

ERRORS = "errors"
TIES = "grad_ties"
# The kinds of gradient case, and the dtypes of their samples.
GRADIENTS = {
    "grad_float64": torch.float64,
    "grad_complex128": torch.complex128,
    TIES: torch.float64,
}
SPARSE_ONLY = ("sparse.mm.reduce", "sparse.sampled_addmm", "to_sparse")

FACTORIZING = ("cholesky", "logdet", "lu", "pca_", "pinverse", "qr", "svd", "triangular_solve")

ENTRIES: dict[str, Any] = dict(sorted(((e.full_name, e) for e in op_db), key=lambda pair: pair[0]))


class Case(NamedTuple):
    entry: str
    dtype: str
    """Or ERRORS, or one of GRADIENTS."""


def dtypes_of(name: str) -> list[str]:
    return sorted(str(d).removeprefix("torch.") for d in ENTRIES[name].supported_dtypes("cpu"))


def gradients_of(name: str) -> list[str]:
    """Ties would make the matrices of linear algebra singular, and its gradients arbitrary."""
    entry = ENTRIES[name]
    dtypes = entry.supported_backward_dtypes("cpu") if entry.supports_autograd else ()
    is_linalg = name.startswith(("linalg.", *FACTORIZING))
    return [
        kind
        for kind, dtype in GRADIENTS.items()
        if dtype in dtypes and not (kind == TIES and is_linalg)
    ]


def why_left_out(name: str) -> str | None:
    if name in SPARSE_ONLY:
        return "sparse only"
    # Those claim every dtype on the CPU too, and then raise.
    return None if dtypes_of(name) and not name.startswith("jiterator") else "GPU only"


def all_cases() -> list[Case]:
    return [
        Case(name, dtype)
        for name, entry in ENTRIES.items()
        if not why_left_out(name)
        for dtype in dtypes_of(name) + [ERRORS] * bool(entry.error_inputs_func) + gradients_of(name)
    ]


def samples_of(case: Case) -> Any:
    """The same at every run, whatever ran before."""
    entry = ENTRIES[case.entry]
    torch.default_generator.manual_seed(0)
    for module in "random", "numpy.random":
        sys.modules[module].seed(0)
    if case.dtype == ERRORS:
        return [error.sample_input for error in entry.error_inputs_func(entry, "cpu")]
    if case.dtype in GRADIENTS:
        return list(entry.sample_inputs_func(entry, "cpu", GRADIENTS[case.dtype], True))
    return list(entry.sample_inputs_func(entry, "cpu", getattr(torch, case.dtype), False))


def leave_seeding_to_the_caller() -> None:
    """Random entries wrap their operator in a function that reseeds PyTorch, slowly."""
    original = _utils.wrapper_set_seed
    for name, module in list(sys.modules.items()):
        if name.startswith("torch.testing") and vars(module).get("wrapper_set_seed") is original:
            vars(module)["wrapper_set_seed"] = lambda op, *args, **kwargs: op(*args, **kwargs)


leave_seeding_to_the_caller()
