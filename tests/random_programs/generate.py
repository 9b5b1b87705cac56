"""Writes a random function from a seed, in the Python that both PyTorch and Wick's scripts run.

Each statement is drawn from a template and tried in PyTorch on inputs of every size in ROWS. It is
kept only if it works on all, so the templates need know nothing about shapes.
"""

import random
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

ROWS = (3, 6, 1)
MOST_ELEMENTS = 3000

# In a template, each $word is drawn afresh: see Generator.draw.
VIEWS = """
$x.transpose($dim, $dim)
$x.movedim($dim, $dim)
$x.select($dim, $index)
$x.narrow($dim, $small, 1 + $small)
$x[$slice]
$x[..., $slice]
$x[:, $slice]
$x[None]
$x.unsqueeze($dim)
$x.squeeze($dim)
$x.flatten($dim)
$x.view(-1)
$x.reshape(-1, $side)
$x.reshape($side, -1)
$x.unflatten($dim, [2, -1])
$x.expand_as($y)
$x.unsqueeze(0).expand([2] + list($x.shape))
$x.diagonal($small, $dim, $dim)
$x.unfold($dim, 2, 1 + $small)
$x.chunk(2, $dim)[$index]
$x.unbind($dim)[$index]
$x.contiguous()
$x.detach()
$x.to($y.dtype)
"""
ELEMENTWISE = """
$x + $y
$x * $y
$x - $y * $number
$x + $y.mean($dim, keepdim=True)
$x * $x.size($dim)
$x * $number
$x + $number
$x + count
$x / ($y.abs() + 1)
$x * $weight($last)
$x + $weight($last)
$x.relu()
$x.tanh()
$x.sigmoid() * $x
torch.nn.functional.gelu($x)
$x.clamp(-0.4, 0.6)
torch.maximum($x, $y)
torch.where($x > $threshold, $y, $x)
$x.masked_fill($y < $threshold, $number)
$x * ($y > $threshold)
($x > $threshold).long().cumsum($dim) * $x
$x.clone()
torch.full_like($x, $number)
torch.zeros_like($x)
$x.new_ones([$side, $side])
"""
LAYERS = """
$x.sum($dim)
$x.amax($dim, keepdim=True)
$x.cumsum($dim)
$x.softmax($dim)
$x.sort($dim)[0]
$x.flip($dim)
$x.roll(1, $dim)
$x.tril($small)
$x.repeat_interleave(2, $dim)
torch.cat([$x, $y], $dim)
torch.cat([$y, $x, $x], $dim)
torch.stack([$x, $y], $dim)
torch.constant_pad_nd($x, [$small, $small])
$x.index_select($dim, torch.arange(1 + $small).flip(0))
$x.index_add($dim, torch.arange($x.size(0)) // 2, $y)
$x.slice_scatter($y, $dim, $small)
$x @ $y
$x @ $x.mT
torch.nn.functional.linear($x, $weight($side, $last))
torch.nn.functional.linear($x, $weight($last, $last), $weight($last))
torch.nn.functional.linear($x, $weight($last, $last)).relu() + $y
torch.layer_norm($x, [$last], $weight($last))
$x * torch.rsqrt($x.pow(2).mean(-1, keepdim=True) + 0.01)
torch.conv1d($x, $weight($side, $channels, 3), None, 1, $small)
torch.conv2d($x, $weight($side, $channels, 3, 3), None, 1, 1)
torch.conv2d($x, $weight($channels, 1, 3, 3), $weight($channels), 1, 1, 1, $channels)
torch.conv2d(torch.constant_pad_nd($x, [1, 1, 0, 1]), $weight($side, $channels, 1, 2))
torch.max_pool2d($x, 2)
($x @ $y.mT * 0.5).softmax(-1) @ $y
torch.nn.functional.scaled_dot_product_attention($x, $y, $y)
"""
WRITES = """
$x.add_($y)
$x.mul_($y.tanh())
$x.copy_($y)
$y.copy_($x)
$x.copy_($x.flip($dim))
$x.copy_($x * $number + $y)
$x.relu_()
$x.neg_()
$x.mul_($number)
$x.fill_($number)
$x.masked_fill_($y > $threshold, $number)
$x.select($dim, $index).zero_()
$x.select($dim, 0).copy_($x.select($dim, -1))
$x.narrow($dim, 1, 1).add_($y.mean())
$x[$slice] = $y[$slice]
$x[..., $slice] = $number
$x[torch.arange(1 + $small)] = $y[$index]
$x.index_copy_($dim, torch.arange(1), $y.narrow($dim, 0, 1))
$x.copy_($x.index_fill($dim, torch.arange(1), $number))
"""
ON_DATA = """
$x[$x > $threshold]
$x + $y.mean().item()
$x[..., : int(($y > $threshold).sum()) % 3]
"""
EXPORTED_BRANCH = "torch.cond($y.mean() > $threshold, lambda a: a.sin(), lambda a: a * 2, ($x,))"
HEADERS = (
    "if $y.mean() > $threshold:",
    "if $x.size(0) > 3:",
    "if count > 1:",
    "for _ in range(2):",
    "for _ in range($x.size($dim) % 3):",
    "for _ in range(int(($y > $threshold).sum()) % 3):",
)


@dataclass(frozen=True)
class Program:
    seed: int
    dtype: torch.dtype
    shapes: tuple[tuple[int, ...], ...]  # of the inputs, with -1 for the rows
    weights: dict[str, tuple[int, ...]]
    statements: tuple[str, ...]
    results: tuple[str, ...]

    def source(self, weights_are_inputs: bool = False) -> str:
        """A script's weights are computed from nothing, which makes them constants to fold."""
        parameters = [f"{name}: Tensor" for name in self.input_names] + ["count: int"]
        lines = [*self.statements, f"return {', '.join(self.results)},"]
        used = [name for name in self.weights if re.search(rf"\b{name}\b", "\n".join(lines))]
        if weights_are_inputs:
            parameters += self.weights
        else:
            lines[:0] = [f"{w} = {spell_weight(w, self.weights[w], 'x0.dtype')}" for w in used]
        body = textwrap.indent("\n".join(lines), "    ")
        return f"def main({', '.join(parameters)}):\n{body}\n"

    @property
    def input_names(self) -> list[str]:
        return [f"x{i}" for i in range(len(self.shapes))]

    def inputs(self, rows: int, dtype: torch.dtype | None = None) -> list[Any]:
        """Some are transposed, and some are the same tensor."""
        choices, numbers = random.Random(self.seed), torch.Generator().manual_seed(self.seed + rows)
        tensors: list[Tensor] = []
        for shape in self.shapes:
            sizes = [rows if size < 0 else size for size in shape]
            tensor = torch.randn(sizes, generator=numbers).to(dtype or self.dtype)
            if choices.random() < 0.2:
                tensor = tensor.mT.contiguous().mT
            repeats = tensors and shape == self.shapes[0] and choices.random() < 0.1
            tensors.append(tensors[0] if repeats else tensor)
        return [*tensors, rows // 2]


def spell_weight(name: str, sizes: tuple[int, ...], dtype: str) -> str:
    count = torch.Size(sizes).numel()
    return f"(torch.arange({count}).to({dtype}) + {name[1:]}).sin().view({list(sizes)}) / 2"


def with_plain_branches(source: str) -> str:
    """torch.cond compiles its branches, which takes a good part of a second."""
    return source.replace("torch.cond(", "(lambda test, yes, no, x: (yes if test else no)(*x))(")


def places(tensor: Tensor) -> list[int]:
    """Where in its storage each element lies."""
    slots = torch.arange(tensor.untyped_storage().nbytes() // tensor.element_size())
    found = slots.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return found.flatten().tolist()


class DefinedWritesOnly(TorchFunctionMode):
    """Refuses a write whose result depends on the order of its elements. PyTorch catches few."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ == "__setitem__" or re.fullmatch(r"[a-z_]*[a-z]_", func.__name__):
            target = args[0][args[1]] if isinstance(args[1:] and args[1], slice) else args[0]
            written = places(target)
            if len(set(written)) < len(written):
                raise RuntimeError("its elements share memory")
            for source in args[1:]:
                if not isinstance(source, Tensor) or not torch._C._is_alias_of(source, target):
                    continue
                is_same = source.shape == target.shape and places(source) == written
                if set(places(source)) & set(written) and not (is_same and len(args) == 2):
                    raise RuntimeError("it overlaps its source")
        return func(*args, **(kwargs or {}))


class Generator:
    def __init__(self, seed: int, for_export: bool) -> None:
        self.random, self.for_export = random.Random(seed), for_export
        self.sides = self.random.choice([(4,), (2, 4), (3, 5, 8), (4, 17)])
        shape = (-1, *(self.random.choice(self.sides) for _ in range(self.random.randint(1, 3))))
        shapes = (shape, shape, self.random.choice([shape, (1, *shape[1:]), shape[:0:-1] + (1,)]))
        dtype = self.random.choice([torch.float32, torch.float32, torch.float64])
        self.program = Program(seed, dtype, shapes, {}, (), ())
        self.names = self.program.input_names
        self.scopes: list[dict[str, Any]] = [
            dict(zip([*self.names, "count"], self.program.inputs(rows), strict=True), torch=torch)
            for rows in ROWS
        ]
        self.weights = self.program.weights
        self.serial = 0

    def operand(self) -> str:
        """Mostly a recent one, as chains are what the passes look for."""
        return self.names[-min(len(self.names), int(self.random.expovariate(0.5)) + 1)]

    def draw(self, template: str) -> str:
        x, pick = self.operand(), self.random.choice
        shape = [1, 1, *self.scopes[0][x].shape]
        alike = [name for name in self.names if self.scopes[0][name].shape == tuple(shape[2:])]
        rank = max(len(shape) - 2, 1)
        fixed = {"x": x, "y": pick(pick([alike, alike, self.names])), "last": shape[-1]}
        fixed["channels"] = shape[min(3, len(shape) - 1)]
        fresh: dict[str, Callable[[], object]] = {
            "dim": lambda: self.random.randrange(-rank, rank),
            "index": lambda: pick([0, 1, -1]),
            "small": lambda: pick([0, 0, 1, 2]),
            "side": lambda: pick(self.sides),
            "slice": lambda: pick(["1:", ":-1", "::2", "1::2", ":1", "-2:", "2:"]),
            "number": lambda: pick([0, 1, -1, 2, 0.5, -1.25]),
            "threshold": lambda: pick([-0.3137, 0.0413, 0.2719]),
        }

        def word(match: re.Match[str]) -> str:
            return str(fixed[match[1]] if match[1] in fixed else fresh[match[1]]())

        text = re.sub(r"\$(?!weight)([a-z]+)", word, template)
        return re.sub(r"\$weight\(([\d, ]+)\)", self.weight, text)

    def weight(self, match: re.Match[str]) -> str:
        sizes = tuple(map(int, match[1].split(",")))
        known = [name for name, others in self.weights.items() if others == sizes]
        if known and self.random.random() < 0.3:
            return self.random.choice(known)
        if torch.Size(sizes).numel() > MOST_ELEMENTS:
            return "None"
        name = f"w{len(self.weights)}"
        self.weights[name] = sizes
        value = eval(spell_weight(name, sizes, str(self.program.dtype)), {"torch": torch})
        for scope in self.scopes:
            scope[name] = value
        return name

    def works(self, statement: str, result: str | None) -> bool:
        try:
            code = compile(with_plain_branches(statement), "<random>", "exec")
            for scope in self.scopes:
                with DefinedWritesOnly():
                    exec(code, scope)
                if result and scope[result].numel() > MOST_ELEMENTS:
                    return False
        except (RuntimeError, IndexError, TypeError, ValueError):
            return False
        return True

    def statement(self, target: str | None = None) -> str:
        """A write, or an assignment: to a new variable, or to `target` of a value of its shape."""
        kinds = [
            VIEWS,
            ELEMENTWISE,
            LAYERS,
            WRITES,
            EXPORTED_BRANCH if self.for_export else ON_DATA,
        ]
        while True:
            kind = self.random.choices(kinds, [5, 5, 5, 4, 0.4])[0]
            text = self.draw(self.random.choice(kind.strip().splitlines()))
            if kind is WRITES:
                if self.works(text, None):
                    return text
                continue
            name = f"v{self.serial}"
            if not self.works(f"{name} = {text}", name):
                continue
            if target is None:
                self.serial += 1
                self.names.append(name)
            elif any(scope[name].shape != scope[target].shape for scope in self.scopes):
                continue
            return f"{target or name} = {text}"

    def block(self) -> str:
        """A branch or a loop, which changes one variable from outside."""
        header = self.draw(self.random.choice(HEADERS[3:4] if self.for_export else HEADERS))
        if not self.works(f"{header} pass", None):
            return "pass"
        target, outside, lines = self.operand(), len(self.names), []
        has_else = header.startswith("if") and self.random.random() < 0.5
        for opening in [header, "else:"][: 1 + has_else]:
            body = [self.statement() for _ in range(self.random.randint(0, 2))]
            lines += [opening, textwrap.indent("\n".join([*body, self.statement(target)]), "    ")]
            del self.names[outside:]
        return "\n".join(lines)


def generate(seed: int, for_export: bool = False) -> Program:
    g = Generator(seed, for_export)
    length = g.random.randint(4, 24)
    statements = tuple(
        g.block() if g.random.random() < 0.08 else g.statement() for _ in range(length)
    )
    results = (g.names[-1], *g.random.sample(g.names, 2))
    return Program(seed, g.program.dtype, g.program.shapes, g.weights, statements, results)
