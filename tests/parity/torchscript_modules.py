"""Modules that between them use the whole language which PyTorch writes into an archive."""

# TorchScript reads annotations, and knows only these spellings of them.
# ruff: noqa: UP006, UP007, UP035, UP045

import enum
import math
import warnings
from typing import Any, Dict, List, NamedTuple, Optional, Tuple, Union

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn


class Colour(enum.Enum):
    RED = 1
    BLUE = -2


class Mode(enum.Enum):
    FAST = "fast"
    SLOW = "slow"


class Point(NamedTuple):
    position: Tensor
    weight: float = 2.0


@torch.jit.script
class Box:
    def __init__(self, content: Tensor, rank: int):
        self.content = content
        self.rank = rank

    def total(self) -> Tensor:
        return self.content * self.rank

    @staticmethod
    def around(content: Tensor):
        return Box(content, 1)

    @property
    def double_rank(self) -> int:
        return 2 * self.rank

    def __lt__(self, other: "Box") -> bool:
        return self.rank < other.rank


@torch.jit.script
class Sack:
    def __init__(self, content: Tensor):
        self.content = content

    def total(self) -> Tensor:
        return self.content - 1


@torch.jit.interface
class Container:
    def total(self) -> Tensor:
        pass


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


@torch.jit.script
class Depth:
    def __init__(self):
        self.entered = 0

    def __enter__(self) -> int:
        self.entered += 1
        return self.entered

    def __exit__(self, kind: Any, value: Any, trace: Any):
        self.entered += 10


def total_of(container: Container) -> Tensor:
    return container.total()


def scaled(x: Tensor, factor: int = 2) -> Tensor:
    return x * factor


class Classes(nn.Module):
    def __init__(self):
        super().__init__()
        self.colour, self.mode = Colour.BLUE, Mode.SLOW
        self.point = Point(torch.randn(3), 0.5)
        self.box = Box(torch.randn(3), 3)

    def forward(self, x: Tensor, wanted: Colour = Colour.RED):
        boxes = [Box(x, 5), self.box, Box.around(x + 1), Box(-x, 4)]
        boxes[0].rank += 1
        ranks = [box.rank for box in sorted(boxes)]
        boxes.sort(reverse=True)
        made = Point(x)
        depth = Depth()
        with depth as level:
            x = x + level
        if self.colour == Colour.BLUE and wanted != self.colour:
            x = x * self.colour.value + len(self.mode.value + self.mode.name)
        totals = total_of(boxes[0]) + total_of(Sack(x))
        same = boxes[2] is self.box
        return (
            totals,
            ranks,
            made,
            self.point[0] * made.weight,
            depth.entered,
            same,
            boxes[1].double_rank,
        )


class Containers(nn.Module):
    chosen: Layer

    def __init__(self):
        super().__init__()
        shared = nn.Linear(3, 3)
        self.chosen = nn.Softplus()
        self.layers = nn.ModuleList([shared, nn.Tanh(), nn.Sequential(shared, nn.GELU())])
        self.heads = nn.ModuleDict({"a head": nn.Linear(3, 3), "lambda": nn.Sigmoid()})
        self.scales = nn.ParameterList([nn.Parameter(torch.randn(3)) for _ in range(2)])
        self.table = {"ones": torch.ones(3), "view": shared.weight.detach()[1]}
        self.sizes, self.names = [1, 2], {"one": 1}

    def forward(self, x: Tensor, index: int):
        for position, layer in enumerate(self.layers):
            x = layer(x) + position
        for name, head in self.heads.items():
            x = x + head(x) * len(name)
        for scale in self.scales:
            x = x * scale
        layer: Layer = self.layers[index]
        head: Layer = self.heads["lambda" if index > 0 else "a head"]
        x = self.chosen.forward(layer.forward(x) + head.forward(x))
        return x + self.table["view"] * self.sizes[1] + self.names["one"], len(self.layers)


class Values(nn.Module):
    either: Union[int, Tensor]

    def __init__(self):
        super().__init__()
        self.either = 3
        self.dtype, self.device, self.root = torch.float64, torch.device("cpu"), 1 + 2j

    def forward(self, x: Tensor, index: int, bias: Optional[Tensor] = None, scale: float = 0.5):
        table: Dict[str, List[Tensor]] = {"x": [x]}
        table.setdefault("y", []).append(x * scale)
        counts = {1: 2.0, 3: 4.0, 5: 6.0}
        del counts[1]
        first = counts.popitem()
        items = [3, 1, 2]
        items += [index]
        items[0] = -9223372036854775807 - 1
        del items[1]
        mixed: List[Union[int, str, Tensor]] = [1, "two", x]
        for item in mixed:
            if isinstance(item, (int, float)):
                x = x + item
            elif isinstance(item, Tensor):
                x = x + item
        anything: Any = items if index > 0 else (1, 2)
        either = self.either
        if isinstance(either, int):
            x = x * either
        if bias is not None:
            x = x + bias
        rows: List[List[float]] = x.tolist()
        x = x.to(self.device, self.dtype).clamp(-math.inf, math.inf)
        x[0] = 1
        x[1:, [0, 2]] = 2.0
        numbers = (index**2, 7 // -index, 7 % -index, round(2.5), math.floor(-1.5), abs(-index))
        extremes = (min(items), max(index, 2.5), sum(items[1:]), divmod(7, index), (4, 5, 6)[index])
        tests = (
            x.device.type == "cpu",
            x.is_cuda,
            x.is_sparse,
            isinstance(anything, tuple),
            isinstance(anything, list),
        )
        return x, table, first, counts, items, rows, numbers, extremes, tests, abs(self.root), None


class Strings(nn.Module):
    def forward(self, number: int):
        warnings.warn("unheard", stacklevel=1)
        text = "a\ttab\nand {} lines\n".format(number) + "%d %s %f %%" % (number, "x", 0.5)  # noqa: UP031, UP032
        word = f"hello wide world {number}"[:16]
        print(text.splitlines()[1], word.title(), word.capitalize(), word.title().istitle())
        print(word.center(21, "*"), word.ljust(18, "."), word.rjust(18), "42".zfill(5))
        print(word.rsplit(" ", 1)[0], word.rpartition("w")[0], "a\tb".expandtabs(4))
        print("é", hex(number), oct(-number), bin(number), word.isidentifier(), word.isprintable())
        print(text.splitlines()[2])
        return sum([ord(character) for character in word[2:5]]), hash(number)


class Loops(nn.Module):
    def forward(self, x: Tensor):
        steps = 0
        while steps < 6 and bool(x.abs().sum() < 1000):
            steps += 1
            if steps == 2:
                continue
            x = x * 3
        for row in x:
            if bool(row.sum() > 1e9):
                return x, -1
        for step, (a, b) in enumerate(zip(range(9, 0, -2), [1.0, 2.0, 3.0])):  # noqa: B905
            if step == 2:
                break
            x = x / a + b
        return x, steps


class Forks(nn.Module):
    def __init__(self):
        super().__init__()
        self.members = nn.ModuleList([nn.Linear(3, 3) for _ in range(2)])

    def forward(self, x: Tensor):
        futures = [torch.jit.fork(member, x) for member in self.members]
        futures.append(torch.jit.fork(scaled, x, factor=3))
        later = torch.jit._awaitable(scaled, x)
        with torch.autograd.profiler.record_function("wait"):
            x = torch.stack([torch.jit.wait(future) for future in futures])
        return x + torch.jit._awaitable_wait(later)


def double_input(module, input: Tuple[Tensor]) -> Tuple[Tensor]:
    return (input[0] * 2,)


def add_input(module, input: Tuple[Tensor], output: Tensor):
    return output + input[0]


def with_hooks(module: nn.Module) -> nn.Module:
    module.register_forward_pre_hook(double_input)
    module.register_forward_hook(add_input)
    return module


class Restored(nn.Module):
    """Its archive has the size, but not the tensor."""

    def __init__(self):
        super().__init__()
        self.size, self.ramp = 3, torch.arange(3)

    @torch.jit.export
    def __getstate__(self):
        return self.size, self.training

    @torch.jit.export
    def __setstate__(self, state: Tuple[int, bool]):
        self.size, self.training = state
        self.ramp = torch.arange(self.size)

    def forward(self, x: Tensor):
        return x * self.ramp


class Potential(nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = nn.Sequential(nn.Linear(3, 8), nn.SiLU(), nn.Linear(8, 1))
        self.scale = nn.Parameter(torch.tensor(1.5))

    def forward(self, positions: Tensor):
        positions.requires_grad_(True)
        with torch.no_grad():
            centre = positions.mean(0)
        energy = self.energy(positions - centre).sum() * self.scale
        slope, by_scale = torch.autograd.grad([energy], [positions, self.scale], create_graph=True)
        assert slope is not None and by_scale is not None
        return energy, -slope, by_scale

    @torch.jit.export
    def curvature(self, positions: Tensor):
        moved = (positions * 2).detach().requires_grad_()
        _, force, _ = self.forward(moved)
        force.square().sum().backward()
        return moved.grad


class Stream(nn.Module):
    """Its state changes size, nesting and type, and one result is the state as it was."""

    history: List[Tensor]
    last: Optional[Tuple[Tensor, int]]

    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        self.register_buffer("total", torch.zeros(3))
        self.even, self.odd = torch.ones(3), torch.zeros(3)
        self.history, self.last = [], None
        self.box, self.warm = Box(torch.ones(3), 1), False

    def forward(self, x: Tensor):
        before = self.even
        self.even, self.odd = self.odd, self.even + x[0]
        self.total += x.sum(0)
        self.history.append(x[1])
        if len(self.history) > 2:
            self.history.pop(0)
        last = self.last
        if last is not None and self.warm:
            x = x + last[0] * last[1]
        self.last, self.warm = (x, len(self.history)), True
        self.box.rank += 1
        return self.norm(x), before, self.total, torch.stack(self.history), self.box.total()


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 4)

    def forward(self, x: Tensor, lengths: Tensor):
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        packed, (hidden, _) = self.lstm(packed)
        packed, last = self.gru(packed)
        padded, _ = rnn.pad_packed_sequence(packed, batch_first=True)
        return padded, hidden, last, rnn.pad_sequence([x[0], x[1, :2]])


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1, padding_mode="circular"),
            nn.BatchNorm2d(4),
            nn.PReLU(),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.InstanceNorm2d(4, affine=True),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ConvTranspose2d(4, 8, 2, stride=2),
            nn.GroupNorm(2, 8),
            nn.Dropout2d(),
            nn.PixelShuffle(2),
            nn.ReflectionPad2d(1),
            nn.LocalResponseNorm(2),
            nn.Hardswish(inplace=True),
            nn.AdaptiveAvgPool2d((5, 4)),
        )

    def forward(self, x: Tensor):
        y = functional.interpolate(self.layers(x), size=x.shape[-2:], mode="bicubic")
        y = functional.pad(y, [1, 0, 0, 2], "replicate").view(x.size(0), 2, -1)
        return functional.normalize(y, dim=-1), functional.softmax(y, 1).argmax(-1)


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(11, 8, padding_idx=0)
        self.transformer = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True, add_bias_kv=True)
        self.head = nn.Linear(8, 11)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: Tensor):
        x = self.embedding(tokens)
        future = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
        x = self.transformer(x, x, tgt_mask=future, src_key_padding_mask=tokens == 0)
        x, weights = self.attention(x, x, x)
        return self.head(x), weights


class Nested(nn.Module):
    def forward(
        self,
        batch: Dict[str, Tensor],
        parts: List[Tensor],
        pair: Optional[Tuple[Tensor, int]] = None,
    ) -> Dict[str, List[Tensor]]:
        x = batch["x"] + (batch["shift"] if "shift" in batch else torch.zeros(1))  # noqa: SIM401
        if pair is not None:
            x = x * pair[0] + pair[1]
        return {"sums": [x + part for part in parts], "x": [x]}


class Checked(nn.Module):
    def forward(self, x: Tensor, size: int):
        if x.size(0) != size:
            raise ValueError(f"expected {size} rows, not {x.size(0)}")
        return x.flip(0) + 1

    @torch.jit.export
    def twice(self, x: Tensor):
        return x * 2
