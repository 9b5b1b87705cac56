"""Scripts mean what they mean in Python. tests/unit/test_script.c has the errors."""

import pytest
import safetensors.torch
import torch

aten = torch.ops.aten


def sample():
    return torch.randn(2, 3, 4)


# Each is the body of `main(x)`, where n is 24 but is not known until the script runs.
VALUES = [
    "-n // 5, -n % 5, n % -5, n / 16, -7.5 // 2, -7.5 % 2, 2**10, n**2, 2**-1, -(2**2), 2**3**2",
    "n << 2, -n >> 1, n & 12, n | 3, n ^ 5, ~n, +n, 1 + 2 * 3 - 4 // 2, 1 | 2 ^ 3 & 4 << 1",
    "True + n, True + True, (n > 0) & (n < 9), (n > 0) | False, True ^ True, (n > 3) * 2.5",
    "0x1F, 0o17, 0b101, 1_000, 1e3, 1.5E-3, .5, 5., 1_0.2_5, 0, 00, 0XaB",
    "int(-2.7), int(True), int('12'), float(n), float('-inf'), bool(0.0), bool(n), bool('')",
    "round(2.5), round(3.5), round(-n / 7), abs(-n), abs(-0.5), divmod(-n, 7), pow(n, 2)",
    "min(n, 3), max(n, 2.5), max(1, n, 7), min([4, n]), max(d for d in x.shape)",
    "max([d for d in x.shape if d > 9], default=-1), sum(x.shape), sum([0.5, n]), sum([n], 3)",
    "math.prod(x.shape), sum(d > 2 for d in x.shape), any(d == 3 for d in x.shape), all([n, 0])",
    "math.sqrt(n), math.floor(n / 5), math.ceil(n / 5), math.log(n), math.log2(8), math.exp(1)",
    "[math.ceil(math.log2(n // 24 << bits)) for bits in range(63)], math.log2(n / 48)",
    "'abab'.count('b', 0, -1), 'abab'.rfind('b', 0, 23 - n), 'abc'.endswith('a', 0, -2)",
    "math.pi, math.inf, math.isnan(math.nan), math.isinf(n), math.gcd(n, 9), math.pow(2, n)",
    "1 < n <= 24, 1 < n < 24, 3 > 2 > 1 != n, n == 24.0, not n, not not n, 'a' < 'b'",
    "n and 5, 0 and n, n or 5, 0 or n, (n > 30 and x.size(9) > 0) or n > 3, None or n",
    "3 in x.shape, 5 not in x.shape, n in (1, 24), n in [1.5, 24], 'b' in 'abc', None in (1, None)",
    "[1, 2] + [n], [n] * 3, 2 * [1, 2], list(x.shape)[::-1], x.shape[1:], x.shape[-1]",
    "[*x.shape, 1, *range(2)], (n, *x.shape), (1, 2.5) + (n,), (1, 2, 3)[1:], (4, 5, 6)[n % 2]",
    "x.shape == (2, 3, 4), list(x.shape) != [2, 3], len((1, 2)), len(x), len('abc')",
    "sorted([n, 3, 9]), sorted([0.5, 2.0], reverse=True), list(reversed(range(1, n, 7)))",
    "list(range(5, -1, -2)), list(range(3, 1)), list(enumerate(x.shape, start=1))",
    "list(zip(x.shape, [0.5, 1.5], range(9))), [i * j for i in range(3) if i for j in range(i)]",
    "{'a': n, 'b': 2}['a'], len({d: 1.5 for d in x.shape}), [k for k in {3: 1, 2: 0}]",
    "isinstance(n, int), isinstance(n, (float, str)), isinstance(x, Tensor), isinstance([n], list)",
    "torch.finfo(x.dtype).eps, torch.finfo(torch.half).max, torch.finfo(torch.bfloat16).min",
    "torch.iinfo(torch.int8).min, torch.iinfo(torch.long).max, torch.iinfo(torch.uint8).max",
    "x.dtype == torch.float, x.dtype.is_floating_point, torch.int16.itemsize == 2, x.ndim",
    "x + 1, 1 - x, 2 * x, 1 / x, x / 2, x // 0.5, 3 // x, x % 0.5, 3 % x, x**2, 2**x, -x, abs(x)",
    "x > 0, 0 > x, 1 <= x, x == x, x != 1, (x > 0) & (x < 1), True | (x > 0), ~(x > 0), x @ x.mT",
    "x.long() << 2, 1 << x.abs().int(), 5 ^ x.long(), x.half() * 2, x.double(), x.bool(), x[0].T",
    "x.view(6, 4), x.view(-1), x.view(*x.shape[1:], 2), x.reshape((4, n // 4)), x.permute(2, 0, 1)",
    "x.view(torch.int32), torch.zeros(2, 3), torch.ones(n, dtype=torch.int8), x.new_zeros(3)",
    "x.view(torch.int32 if n > 3 else torch.int8), min(n, 30.5), max(n, 30.5), max(True, 0)",
    "x.max(1).values, x.topk(2, dim=-1).indices, x.sort()[1], x.max(), torch.max(x, -x)",
    "x.sum(1), x.sum((0, 2), keepdim=True), torch.sum(input=x), x.to(torch.int64), x.flip(0, 1)",
    "x.where(x > 0, -x), torch.linalg.vector_norm(x), torch.special.expit(x), sum([x, x])",
    "torch.nn.functional.gelu(x), aten.add.Tensor(x, x, alpha=2), aten.relu.default(x)",
    "torch.tensor([[1, n], [3, 4]]), torch.tensor([1, 2.5]), torch.tensor(True), torch.tensor([])",
    "torch.tensor(n, dtype=torch.half), torch.as_tensor(x, dtype=torch.int8), torch.tensor((1, 2))",
    "x.long().max().item() * 2, x.max().item() + 1, float(x[0, 0, 0]), int(x.argmax())",
]

INDICES = [
    "1",
    "-1, 2",
    "1, 2, 3",
    "1:",
    ":, ::2",
    ":, -2:, 1:-1",
    ":, 5:",
    "...",
    "..., 0",
    "0, ..., 1:3",
    "None",
    ":, None, -1",
    "..., None",
    "None, ..., None, 1",
    "[1, 0]",
    ":, [2, 0], [1, 3]",
    "[1, 0], :, [1, 3]",
    "1, :, [1, 3]",
    "..., torch.tensor([[0], [3]])",
    "None, [1], ..., [2]",
    "torch.tensor(1), 1:",
    "x > 0",
    "x[:, :, 0] > 0, 1:3",
    "x[:, :, 0] > 0, ..., 1",
    "..., x[0] > 0",
    "[True, False], 1",
]

PROGRAMS = {
    "exits": """
        def find(rows: List[List[int]], wanted: int) -> Tuple[int, int]:
            for i, row in enumerate(rows):
                for j, item in enumerate(row):
                    if item < 0:
                        break
                    if item % 2 == 1:
                        continue
                    if item == wanted:
                        return i, j
                if len(row) == 1:
                    return -2, i
            return -1, -1

        def main(x: Tensor):
            rows = [[1, 2, -1, 4], [6, 3, 4], [8], [10]]
            return [find(rows, k) for k in range(12)], find(rows[:2], 99)
    """,
    "endless_loop": """
        def steps(n: int) -> int:
            count = 0
            while True:
                if n == 1:
                    return count
                n = n // 2 if n % 2 == 0 else 3 * n + 1
                count += 1

        def main(x: Tensor):
            i, seen = 0, []
            while i < 20:
                i += 1
                if i % 3 == 0:
                    continue
                elif i > 10:
                    i = -i
                    break
                seen.append(steps(i))
            return i, seen
    """,
    "loops_widen_types": """
        def main(x: Tensor):
            best, total, previous, first = None, 0, None, True
            for row in x:
                previous = best
                best = row if best is None else torch.maximum(best, row)
                if not first:
                    total += 0.5
                first = False
            a, b = 0, 1
            for _ in range(10):
                a, b = b, a + b
            return best, previous, total, a
    """,
    "narrowing": """
        def pick(a: Optional[int], b: int | None = None, *, scale: Number | None = None) -> float:
            both = a is not None and b is not None
            if both:
                return float(a + b)
            if a is None:
                a = -1
            if not isinstance(scale, (int, float)) or scale < 0:
                return float(a)
            assert b is None or b > 0
            return float(a * scale + (b or 7))

        def kind(value: Number) -> int:
            if isinstance(value, int):
                return value << 1
            elif isinstance(value, float):
                return math.floor(value)
            raise TypeError(f"{value} is neither")

        def named(mode: str | None) -> bool:
            return mode == "floor" or mode in (None, "trunc")

        def main(x: Tensor):
            picks = pick(1, 2), pick(None), pick(3, scale=0.5), pick(None, b=2, scale=3)
            return picks, kind(3), kind(2.5), named(None), named("floor"), named("up")
    """,
    "lists_are_shared": """
        LIMITS = [1, 2]
        HALF: float = 1 / 2

        def grow(items: list[float], by: float = -HALF, sizes: tuple[int, ...] = (1, 2)) -> None:
            items += [by * sizes[1]]

        def main(x: Tensor):
            a: list[float] = []
            b = c = a
            grow(b)
            c.insert(0, 3.0)
            c[1] *= 2
            c.extend([4.0, 5.0, 6.0])
            del c[2]
            first, *middle, last = a
            *lead, width = x.shape
            table = {}
            table["k"] = LIMITS[1]
            table["k"] += 1
            return a.pop(), a, first, middle, last, lead, width, table["k"], table.get("q", 9)
    """,
    "augmented_assignment_writes": """
        def main(x: Tensor):
            y = x.clone()
            row = y[0]
            y += 1
            y *= x
            y -= 0.5
            y /= 2
            y **= 2
            z = (y * 9).long()
            z //= 2
            z %= 5
            z |= 8
            z <<= 1
            y[1, 1] = torch.ones(1, 1, 4)
            return row, y, z
    """,
    "a_converted_list_is_up_to_date": """
        def main(x: Tensor):
            pair = ([x[0, :, 0].argsort()[:2] % 2], 0)
            pair[0].append(torch.tensor([2, 0]))
            return aten.index.Tensor(x, pair[0])
    """,
    "comprehensions_have_their_own_scope": """
        def main(x: Tensor):
            i = 7
            options = [None, 1, None, 4]
            return [i + 1 for i in options if i is not None], i
    """,
    "printing": r'''
        def main(x: Tensor):
            """A docstring, with 'quotes' and "more"."""
            n, name = x.numel(), "w" 'ick'
            print("a\tb\x41\101\u00e9\U0001F600\\ \
        c", r"\n\"", """two
        lines""", n, 1e-5, 2.0, True, None, [n, 2], (1.5,), ["s"])
            print(f"{n} {{{name}}} {name!r} {n=} {n + 1}{[n][0]} {n != 3}" "{}", str(n) + "!")
            print("{} of {}".format(1, n), "-".join([name, name])); print()
            return n + \
                1
    ''',
}


@pytest.mark.parametrize("expression", VALUES)
def test_expressions_have_pythons_values(wick, expression):
    wick.check_script(f"def main(x):\n    n = x.numel()\n    return {expression}\n", sample())


@pytest.mark.parametrize("index", INDICES)
def test_indexing_reads_and_writes_as_pytorch_does(wick, index):
    source = f"""
        def main(x: Tensor):
            filled, copied, scaled = x.clone(), x.clone(), x.clone()
            filled[{index}] = 7
            copied[{index}] = x[{index}] + 1
            scaled[{index}] *= -2
            return x[{index}], filled, copied, scaled
    """
    wick.check_script(source, sample())


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_behave_as_in_python(wick, name):
    wick.check_script(PROGRAMS[name], sample())


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("assert x.dim() == 2, f'got {x.dim()} dimensions'", "got 3 dimensions"),
        ("raise ValueError", "ValueError"),
        ("a, b = x.shape; print(a)", "unpack"),
        ("x[0, ..., 0, 0, 0]", "too many indices"),
        ("list(zip(x.shape, [1], strict=True))", "differ in length"),
        ("print(max([d for d in x.shape if d > 9]))", "empty sequence"),
        ("print(x.size(0) // (x.dim() - 3))", "zero"),
        ("print(torch.tensor([[1], [2, 3]]))", "must have 1 items"),
    ],
)
def test_failures_at_run_time_say_why_and_where(wick, statement, words):
    script = wick.write_script(f"def main(x: Tensor):\n    {statement}\n")
    command = script + wick.write_inputs({"x": sample()})
    wick.expect_failure(command, words)
    wick.expect_failure(command, "script.py:10")


def test_a_0d_tensor_indexes_as_an_int(wick):
    source = """
        def main(x: Tensor, i: Tensor, rows: Tensor):
            x = x.clone()
            x[i].mul_(2)
            x[..., i] = 5
            x[:, i] += x[i, 0]
            return x, x[i, :, rows], x[rows, i], x[i > 0]
    """
    wick.check_script(source, torch.randn(2, 3, 2), torch.tensor(1), torch.tensor([1, 0, 0, 1]))


@pytest.mark.parametrize("decorator", ["no_grad()", "inference_mode"])
def test_a_decorator_turns_gradients_off(wick, decorator):
    source = f"""
        @torch.{decorator}
        def measure(x: Tensor, total: Tensor):
            total += x.sum()
            return [x.abs().max()]

        def main(x: Tensor, total: Tensor):
            return x * x * measure(x, total)[0].clone() + total
    """
    x, total = sample(), torch.ones(())
    wick.check_script(source, x, total)
    words = wick.write_script(source) + wick.write_inputs({"x": x, "total": total})
    result = wick.command("grad", *words, "-o", "gradients.safetensors")
    assert result.returncode == 0, result.stderr
    gradients = safetensors.torch.load_file(wick.folder / "gradients.safetensors")
    torch.testing.assert_close(gradients["grad_x"], 2 * x * x.abs().max())
