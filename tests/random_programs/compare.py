"""Runs a random program in PyTorch and in Wick, and says how they differ."""

import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import wick
from random_programs.generate import (
    ROWS,
    DefinedWritesOnly,
    Program,
    spell_weight,
    with_plain_branches,
)

TOLERANCES = {torch.float32: 2e-4, torch.float64: 1e-9}

# Where Wick refuses, with a reason, what PyTorch lets pass. PyTorch does not check the sizes of
# empty values. It saves copies and not the inputs where it spells attention out, and where the
# strides of a matrix product's batch happen not to flatten.
KNOWN_REFUSALS = (
    r"scaled_dot_product_attention: expected query .* but got .*\b0\b",
    r"derivative of aten::scaled_dot_product_attention: a tensor that it saved",
    r"derivative of wick::matrix_product: a tensor that it saved",
)


class Undefined(Exception):
    """PyTorch refuses the program, or gives no answer that another could be held to."""


def function_of(source: str) -> Callable[..., Any]:
    scope: dict[str, Any] = {"torch": torch, "Tensor": Tensor}
    exec(source, scope)
    return scope["main"]


def outcome(function: Callable[..., Any], inputs: list[Any]) -> list[Tensor]:
    """The results, and then the inputs as it leaves them."""
    return [value.detach().clone() for value in (*function(*inputs), *inputs[:-1])]


def differences(got: list[Tensor], want: list[Tensor], tolerance: float) -> Iterator[str]:
    for k, (a, b) in enumerate(zip(got, want, strict=True)):
        scale = 1 + float(b.nan_to_num(0, 0, 0).abs().max()) if b.numel() else 0
        if a.shape != b.shape:
            yield f"value {k} has the sizes {list(a.shape)}, not {list(b.shape)}"
        elif not torch.allclose(a.double(), b.double(), 0, tolerance * scale, equal_nan=True):
            yield f"value {k} is off by {float((a - b).abs().max()):.3g}"


def in_pytorch(
    program: Program, rows: int, run: Callable[[list[Any]], list[Tensor]]
) -> list[Tensor]:
    """`run` must give the same when its inputs are rounded otherwise, within the tolerance."""
    try:
        with DefinedWritesOnly():
            function_of(with_plain_branches(program.source()))(*program.inputs(rows))
        want, other = (
            run(program.inputs(rows, dtype))
            for dtype in (program.dtype, *(set(TOLERANCES) - {program.dtype}))
        )
    except (RuntimeError, IndexError, NameError, TypeError, ValueError) as error:
        raise Undefined from error
    if any(differences(other, want, TOLERANCES[torch.float32] / 10)):
        raise Undefined
    return want


def against(program: Program, got: list[Tensor], want: list[Tensor], how: str) -> Iterator[str]:
    if [value.dtype for value in got] != [value.dtype for value in want]:
        yield f"{how}: the dtypes are {[value.dtype for value in got]}"
    for found in differences(got, want, TOLERANCES[program.dtype]):
        yield f"{how}: {found}"


def as_script(program: Program) -> Iterator[str]:
    """One model takes every size in turn, and then the first again, from its cache."""
    function, source = function_of(program.source()), program.source().encode()
    wanted = {n: in_pytorch(program, n, lambda inputs: outcome(function, inputs)) for n in ROWS}
    for eager in (True, False):
        model = wick.load(source, eager=eager, threads=1)
        for rows in ROWS if eager else (*ROWS, ROWS[0]):
            got = outcome(model, program.inputs(rows))
            yield from against(program, got, wanted[rows], f"with {eager=} and {rows=}")


def as_gradient(program: Program) -> Iterator[str]:
    """Of the sum of the results."""
    function, rows = function_of(program.source()), ROWS[0]

    def apart(inputs: list[Any]) -> list[Any]:
        return [*(value.clone() for value in inputs[:-1]), inputs[-1]]

    def gradients(inputs: list[Any]) -> list[Tensor]:
        leaves = [value.requires_grad_() for value in apart(inputs)[:-1]]
        total = sum(value.sum() for value in function(*apart([*leaves, inputs[-1]])))
        return list(torch.autograd.grad(total, leaves, materialize_grads=True))

    want = in_pytorch(program, rows, gradients)
    for eager in (True, False):
        model = wick.load(program.source().encode(), eager=eager, threads=1).gradient()
        got = list(model(*apart(program.inputs(rows)))[0].values())
        yield from against(program, got, want, f"the gradient with {eager=}")


class Module(torch.nn.Module):
    """Its weights are parameters, and its last input is a buffer, which keeps what is written."""

    def __init__(self, program: Program, state: Tensor) -> None:
        super().__init__()
        self.function = function_of(program.source(weights_are_inputs=True))
        self.register_buffer("state", state.clone())
        self.weights = torch.nn.ParameterList(
            eval(spell_weight(name, sizes, str(state.dtype)), {"torch": torch})
            for name, sizes in program.weights.items()
        ).requires_grad_(False)

    def forward(self, x0: Tensor, x1: Tensor, count: int) -> Any:
        return self.function(x0, x1, self.state, count, *self.weights)


def as_export(program: Program) -> Iterator[str]:
    """With a dynamic number of rows, and for odd seeds functionalized and decomposed."""

    def arguments(inputs: list[Any]) -> list[Any]:
        return [inputs[0].clone(), inputs[1].clone(), 1]

    def twice(function: Callable[..., Any], inputs: list[Any]) -> list[Tensor]:
        return outcome(function, arguments(inputs)) + outcome(function, arguments(inputs))

    def fresh_module(dtype: torch.dtype) -> Module:
        return Module(program, program.inputs(ROWS[0], dtype)[2])

    in_pytorch(program, ROWS[0], lambda inputs: twice(fresh_module(inputs[0].dtype), inputs))
    dynamic = [{0: torch.export.Dim.AUTO}] * 2 + [None]
    try:
        example = tuple(arguments(program.inputs(ROWS[0])))
        exported = torch.export.export(fresh_module(program.dtype), example, dynamic_shapes=dynamic)
        exported = exported.run_decompositions() if program.seed % 2 else exported
    except Exception as error:
        raise Undefined from error
    models = {eager: wick.load(exported, eager=eager, threads=1) for eager in (True, False)}
    for rows in ROWS[:2]:
        inputs = program.inputs(rows)
        try:
            want = twice(copy.deepcopy(exported).module(), inputs)
        except (AssertionError, RuntimeError):
            continue  # the export is for other sizes
        for eager, model in models.items():
            got = twice(model.clone(), inputs)
            yield from against(program, got, want, f"the export with {eager=} and {rows=}")


Check = Callable[[Program], Iterator[str]]


def first_failure(program: Program, check: Check) -> str:
    try:
        return next(check(program), "")
    except wick.Error as error:
        if any(re.search(known, str(error)) for known in KNOWN_REFUSALS):
            raise Undefined from error
        return str(error)


def shrink(program: Program, check: Check) -> Program:
    """Drops each statement and result that the failure does not need."""

    def fails(candidate: Program) -> bool:
        try:
            failure = first_failure(candidate, check)
            # PyTorch does not notice a dropped variable in a branch that it does not take.
            return bool(failure) and "is not defined" not in failure
        except Undefined:
            return False

    for result in program.results:
        if fails(smaller := dataclasses.replace(program, results=(result,))):
            program = smaller
            break
    for i in reversed(range(len(program.statements))):
        statements = program.statements[:i] + program.statements[i + 1 :]
        if fails(smaller := dataclasses.replace(program, statements=statements)):
            program = smaller
    return program


def report(program: Program, check: Check) -> str:
    """Empty if they agree. Raises Undefined."""
    if not first_failure(program, check):
        return ""
    small = shrink(program, check)
    inputs = [(tuple(value.shape), value.stride()) for value in small.inputs(ROWS[0])[:-1]]
    heading = f"seed {small.seed}, {small.dtype}, {inputs}"
    return f"{heading}\n{small.source()}{first_failure(small, check)}\n"
