"""Compares the `wick` program with PyTorch. Tests get a `Wick` from the fixture `wick`:

    wick.check_op(aten.var.correction, x, [1], correction=0)
    wick.check_op_raises(aten.var.correction, x, [7], words="out of range")
    wick.check_module(model, x, dynamic_shapes=({0: Dim("batch")},), also=[(larger_x,)])
    wick.check_script("def main(x: Tensor) -> Tensor: return x[..., 1:]", x)

Every check runs Wick twice, planned and with --eager, and compares dtypes, shapes and values.
`tolerance` is (rtol, atol). By default it is torch.testing's for the dtype, so integers are exact.
"""

import contextlib
import copy
import io
import math
import subprocess
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import safetensors.torch
import torch
from torch import Tensor
from torch.export.graph_signature import TensorArgument
from torch.utils import _pytree as pytree

Tolerance = tuple[float, float] | None

MODES = ((), ("--eager",))
TIMEOUT_SECONDS = 120
PRELUDE = """\
import math
from numbers import Number
from typing import Any, Dict, List, Optional, Tuple, Union

import torch
from torch import Tensor

aten = torch.ops.aten
"""


def flatten(result: Any) -> dict[str, Tensor]:
    """Results as `wick run -o` stores them: numbers become tensors, and None keeps its place."""
    dtypes = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
    leaves = pytree.tree_leaves(pytree.tree_map_only(torch.Size, list, result))
    return {
        f"output_{k}": leaf.detach().clone()
        if isinstance(leaf, Tensor)
        else torch.tensor(leaf, dtype=dtypes[type(leaf)])
        for k, leaf in enumerate(leaves)
        if leaf is not None
    }


def assert_same(got: dict, want: dict, tolerance: Tolerance, context: str) -> None:
    rtol, atol = tolerance or (None, None)
    torch.testing.assert_close(
        got, want, rtol=rtol, atol=atol, equal_nan=True, msg=lambda why: f"{why}\n{context}"
    )


class OperatorCall:
    """A script that makes one call, with its tensors as inputs and all else written in place."""

    def __init__(self, op: Any, args: Sequence, kwargs: dict) -> None:
        self.inputs: dict[str, Tensor] = {}
        self.lines: list[str] = []
        self.writes = op._schema.is_mutable
        words = [self.spell(value) for value in args]
        words += [f"{name}={self.spell(value)}" for name, value in kwargs.items()]
        call = f"torch.ops.{op}({', '.join(words)})"
        self.lines.append(f"return {', '.join([call, *(self.inputs if self.writes else ())])}")

    def source(self) -> str:
        parameters = ", ".join(f"{name}: Tensor" for name in self.inputs)
        return f"def main({parameters}):\n" + "".join(f"    {line}\n" for line in self.lines)

    def spell(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return self.add_tensor(value)
        if isinstance(value, list | tuple):
            return f"[{', '.join(self.spell(item) for item in value)}]"
        if isinstance(value, complex):
            return f"complex({self.spell(value.real)}, {self.spell(value.imag)})"
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return repr(str(value) if isinstance(value, torch.device) else value)

    def add_tensor(self, tensor: Tensor) -> str:
        """Files hold only dense, real tensors, so the script restores the rest."""
        name = f"t{len(self.inputs)}"
        tensor = tensor.detach().resolve_conj().resolve_neg()
        sizes, strides, dense = list(tensor.shape), list(tensor.stride()), tensor.is_contiguous()
        if not dense:
            span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
            tensor = tensor.as_strided([span], [1])
        self.inputs[name] = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).clone()
        if self.writes:
            self.lines.append(f"{name} = {name}.clone()")
        if tensor.is_complex():
            self.lines.append(f"{name} = torch.view_as_complex({name})")
        if not dense:
            self.lines.append(f"{name} = {name}.as_strided({sizes}, {strides})")
        return name


def call_in_pytorch(op: Any, args: Sequence, kwargs: dict) -> Any:
    """An operator that writes works on copies, which follow its result."""
    if not op._schema.is_mutable:
        return op(*args, **kwargs)
    args, kwargs = pytree.tree_map_only(Tensor, lambda t: copy.deepcopy(t.detach()), (args, kwargs))
    tensors = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    return op(*args, **kwargs), tensors


def named_inputs(program: torch.export.ExportedProgram, args: Sequence, kwargs: dict) -> dict:
    """The tensors among the arguments, by the names that the export gave them."""
    specs = [s for s in program.graph_signature.input_specs if s.kind.name == "USER_INPUT"]
    leaves = pytree.tree_leaves((args, kwargs))
    return {
        spec.arg.name: leaf
        for spec, leaf in zip(specs, leaves, strict=True)
        if isinstance(spec.arg, TensorArgument)
    }


@dataclass
class Wick:
    program: Path
    folder: Path

    def command(self, *words: object) -> subprocess.CompletedProcess[str]:
        """Runs `wick WORDS...` in the scratch folder. A crash fails the test."""
        done = subprocess.run(
            [self.program, *map(str, words)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        assert done.returncode in (0, 1, 2) and "Sanitizer" not in done.stderr, done.stderr
        return done

    def example(self, name: str) -> Path:
        """A program from examples/, of the same build."""
        return self.program.parent / "examples" / name

    def write_script(self, source: str) -> list[str]:
        """Returns the words that make `wick run` call the script's `main`."""
        (self.folder / "script.py").write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        return ["script.py", "--entry", "main"]

    def write_inputs(self, inputs: dict[str, Any]) -> list[str]:
        """Returns the words that give these tensors and numbers to `wick run`."""
        tensors = {
            name: value.detach().clone(memory_format=torch.contiguous_format)
            for name, value in inputs.items()
            if isinstance(value, Tensor)
        }
        words = [f"{name}={value}" for name, value in inputs.items() if name not in tensors]
        if tensors:
            safetensors.torch.save_file(tensors, self.folder / "inputs.safetensors")
            words.append("inputs.safetensors")
        return words

    def runs(self, words: list[str], *more: str) -> Iterator[subprocess.CompletedProcess[str]]:
        for mode in MODES:
            yield self.command("run", *words, *mode, *more)

    def expect(self, words: list[str], result: Any, tolerance: Tolerance = None) -> list[str]:
        """Checks that `wick run WORDS...` gives `result`. Returns what each run printed."""
        want = flatten(result)
        # safetensors has no complex128.
        npz = any(tensor.dtype == torch.complex128 for tensor in want.values())
        path = self.folder / ("results.npz" if npz else "results.safetensors")
        printed = []
        for done in self.runs(words, "-o", path.name):
            context = f"from {' '.join(map(str, done.args))} in {self.folder}"
            assert done.returncode == 0, f"{done.stderr}{context}"
            if npz:
                with numpy.load(path) as arrays:
                    got = {name: torch.from_numpy(array) for name, array in arrays.items()}
            else:
                got = safetensors.torch.load(path.read_bytes())
            path.unlink()
            assert_same(got, want, tolerance, context)
            printed.append(done.stdout)
        return printed

    def expect_failure(self, words: list[str], message: str = "", why: object = "") -> None:
        """Checks that `wick run WORDS...` fails, and not for want of an operator."""
        for done in self.runs(words):
            assert done.returncode == 1, f"expected a failure: {why}\n{done.stdout}{done.stderr}"
            assert message in done.stderr
            assert "not implemented" not in done.stderr

    def operator_words(self, op: Any, args: Sequence, kwargs: dict) -> list[str]:
        call = OperatorCall(op, args, kwargs)
        return self.write_script(call.source()) + self.write_inputs(call.inputs)

    def check_op(self, op: Any, *args: Any, tolerance: Tolerance = None, **kwargs: Any) -> None:
        """An overload gives PyTorch's results and writes what it does, or else both raise."""
        words = self.operator_words(op, args, kwargs)
        try:
            result = call_in_pytorch(op, args, kwargs)
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            self.expect_failure(words, why=error)
        else:
            self.expect(words, result, tolerance)

    def check_op_raises(self, op: Any, *args: Any, words: str = "", **kwargs: Any) -> None:
        """Both refuse the call, and Wick's message has `words` in it."""
        try:
            call_in_pytorch(op, args, kwargs)
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            self.expect_failure(self.operator_words(op, args, kwargs), words, error)
        else:
            raise AssertionError(f"PyTorch accepts this call of {op}")

    def check_script(self, source: str, *args: Any, tolerance: Tolerance = None) -> None:
        """The function `main` returns and prints the same under Wick as under Python."""
        words = self.write_script(source)
        names: dict[str, Any] = {}
        exec(PRELUDE + textwrap.dedent(source), names)
        main = names["main"]
        words += self.write_inputs(dict(zip(main.__code__.co_varnames, args, strict=False)))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            result = main(*copy.deepcopy(args))
        assert self.expect(words, result, tolerance) == [output.getvalue()] * len(MODES)

    def check_module(
        self,
        module: torch.nn.Module,
        *args: Any,
        kwargs: dict | None = None,
        dynamic_shapes: Any = None,
        decompose: bool = False,
        also: Iterable[Sequence] = (),
        tolerance: Tolerance = None,
    ) -> None:
        """An export of the module matches it on `args`, and on each set of arguments in `also`.

        `decompose` lowers the program to Core ATen. Every call starts from the exported state.
        """
        kwargs = kwargs or {}
        program = torch.export.export(
            copy.deepcopy(module), *copy.deepcopy((args, kwargs)), dynamic_shapes=dynamic_shapes
        )
        if decompose:
            program = program.run_decompositions()
        torch.export.save(program, self.folder / "module.pt2")
        for arguments in (args, *also):
            words = ["module.pt2", *self.write_inputs(named_inputs(program, arguments, kwargs))]
            with torch.no_grad():
                result = copy.deepcopy(module)(*copy.deepcopy(arguments), **copy.deepcopy(kwargs))
            self.expect(words, result, tolerance)
