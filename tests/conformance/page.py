"""Writes docs/operators.md, from op_db and the failures that a run has confirmed."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

import wick
from conformance.comparison import SLACK
from conformance.database import ENTRIES, ERRORS, GRADIENTS, Case, all_cases, why_left_out
from conformance.known import KnownFailures

ROOT = Path(__file__).resolve().parents[2]

METHOD = f"""\
Each sample runs in PyTorch, and again with every ATen call answered by Wick, at the level that
`torch.export` records. A case is an entry and a dtype, and passes only if all its samples do.

- Dtypes, sizes, integers, NaN and infinities must be equal, in the results and in the arguments
  after the call. Other values must be within `torch.testing`'s default tolerance of PyTorch's. Or
  else they must be within it of PyTorch's float64 result, plus {SLACK} times PyTorch's own rounding
  error: that of the element for a pointwise entry, and otherwise the largest.
- The `rand*` entries must give PyTorch's numbers. For other samples that draw random numbers, and
  for uninitialised results, only dtypes and sizes are compared.
- An error input must raise an exception, of any class and wording but "not implemented".

`make conformance` runs every case, and fails on any change from the list in
`tests/conformance/known_failures.txt`.

| `ARGS` | Effect |
|---|---|
| `'linalg.*' add --dtypes float32 errors` | runs some entries and dtypes |
| `--failing --verbose` | runs the known failures, and shows a sample of each |
| `--update` | rewrites the list and this page, for what it ran |"""

GRADIENT_METHOD = """\
Each entry that supports autograd is differentiated by PyTorch and by [Wick's own
autograd](autograd.md), from the same random cotangents. The gradients are compared as results are,
except that anything passes where PyTorch's is NaN. `grad_ties` turns the float64 samples into
integers from -2 to 2, which puts them on zeros, ties and kinks; it leaves out linear algebra, and
also tries pointwise entries at the corners of activations and at ±1000."""


def share(passed: int, total: int) -> str:
    return f"{passed} of {total} | {int(1000 * passed / total) / 10}%"


def passing(cases: Sequence[Case], known: KnownFailures) -> str:
    return share(sum(not known.covers(case) for case in cases), len(cases))


def listing(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 100) or "None."


def core_operators() -> list[str]:
    lines = (line.partition("\t") for line in (ROOT / "ops/schemas.txt").read_text().splitlines())
    return [schema.partition("(")[0] for schema, _, facts in lines if "core" in facts.split()]


def markdown(known: KnownFailures) -> str:
    cases = all_cases()
    pairs = [case for case in cases if case.dtype not in (ERRORS, *GRADIENTS)]
    by_dtype = {
        dtype: passing([case for case in cases if case.dtype == dtype], known)
        for dtype in sorted({case.dtype for case in cases})
    }
    errors = by_dtype.pop(ERRORS)
    gradients = {kind: by_dtype.pop(kind) for kind in GRADIENTS}
    core = core_operators()
    missing = [name for name in core if not wick.Operator(name).is_implemented]
    failing = {case.entry for case in known}
    left_out = {name: why_left_out(name) for name in ENTRIES if why_left_out(name)}
    parts = [
        "# Operators",
        f"PyTorch {torch.__version__.partition('+')[0]} tests itself with `op_db`, a database of "
        f"{len(ENTRIES)} operator descriptions. This page,\nwhich `make conformance` writes, says "
        "how Wick does on it. `wick inspect model.pt2` lists what one\nmodel lacks.",
        "| Measure | Passing | Share |\n|---|---:|---:|\n"
        f"| entries, on every float32 sample | {by_dtype['float32']} |\n"
        f"| pairs of an entry and a CPU dtype | {passing(pairs, known)} |\n"
        f"| entries, on every error input | {errors} |\n"
        f"| entries, on the gradients of every float64 sample | {gradients['grad_float64']} |\n"
        f"| Core ATen operators implemented | {share(len(core) - len(missing), len(core))} |",
        "## Method",
        METHOD,
        "## By dtype",
        "| Dtype | Entries passing | Share |\n|---|---:|---:|\n"
        + "\n".join(f"| {dtype} | {figures} |" for dtype, figures in by_dtype.items()),
        "## Gradients",
        GRADIENT_METHOD,
        "| Case | Entries passing | Share |\n|---|---:|---:|\n"
        + "\n".join(f"| `{kind}` | {figures} |" for kind, figures in gradients.items()),
        "## Core ATen operators that are missing",
        listing(missing),
        "## Left out of the count",
        *(
            f"{reason}:\n{listing(name for name in left_out if left_out[name] == reason)}"
            for reason in sorted(set(map(str, left_out.values())))
        ),
        "## Failures",
        "| Entry | Dtypes | Reason |\n|---|---|---|\n"
        + "\n".join(
            f"| `{entry}` | {dtypes} | {reason.replace('|', '/')} |"
            for entry, dtypes, reason in known.rows()
        ),
        "## Entries that pass in all of Wick's dtypes",
        listing(name for name in ENTRIES if name not in failing and name not in left_out),
    ]
    return "\n\n".join(parts) + "\n"


def publish(known: KnownFailures) -> None:
    (ROOT / "docs/operators.md").write_text(markdown(known))
