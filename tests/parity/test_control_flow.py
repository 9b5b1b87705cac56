"""Higher-order operators, autocast, vmap, effects and mutation, as torch.export saves them."""

import pytest
import torch
from torch._higher_order_ops import associative_scan, hints_wrapper, out_dtype, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch.export import Dim
from torch.nn import functional

both_dialects = pytest.mark.parametrize("decompose", [False, True])


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def test_a_branch_inside_a_loop(wick):
    def collatz(n):
        def step(n, steps):
            return torch.cond(n % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, (n,)), steps + 1

        return while_loop(lambda n, _: n != 1, step, (n, torch.zeros_like(n)))

    wick.check_module(Function(collatz), torch.tensor(6), also=[(torch.tensor(27),)])


def test_a_map_inside_a_reversed_scan(wick):
    def function(start, xs):
        def step(total, x):
            return total * 0.5 + x, map_rows(lambda row: row.cumsum(0), x - total)

        return scan(step, start, xs, dim=1, reverse=True)

    wick.check_module(Function(function), torch.randn(2, 3), torch.randn(2, 4, 3))


def test_a_scan_of_no_steps_returns_its_start_and_empty_outputs(wick):
    def function(start, xs):
        return scan(lambda total, x: (total + x, (total > x).sum(0)), start, xs)

    start = torch.randn(2, 3)
    wick.check_module(
        Function(function),
        start,
        torch.randn(4, 2, 3),
        dynamic_shapes=((None, {0: Dim("steps", min=0)}),),
        also=[(start, torch.randn(0, 2, 3))],
    )


def test_an_associative_scan_keeps_the_order_of_its_operands(wick):
    def recurrence(a, b):
        return associative_scan(lambda x, y: (x[0] * y[0], x[1] * y[0] + y[1]), (a, b), dim=1)

    a, b = torch.rand(2, 5), torch.randn(2, 5)
    program = torch.export.export(Function(recurrence), (a, b))
    torch.export.save(program, wick.folder / "scan.pt2")
    states = [b[:, 0]]
    for step in range(1, 5):
        states.append(states[-1] * a[:, step] + b[:, step])
    wick.expect(["scan.pt2"], (a.cumprod(1), torch.stack(states, 1)))


def test_wrappers_of_a_call(wick):
    def function(x, q):
        hinted = hints_wrapper(lambda x: x + 1, (x,), {}, hints={"outer": True})
        return hinted, out_dtype(torch.ops.aten.mm.default, torch.int32, q, q.T)

    wick.check_module(Function(function), torch.randn(3), torch.randint(-128, 128, (3, 9)).char())


def test_autocast_regions_nest(wick):
    def function(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            low = functional.linear(x, w)
            with torch.autocast("cpu", enabled=False):
                full = x @ w
            with torch.no_grad():
                inner = torch.einsum("ij,jk->ik", x, w)
            return low, full, inner, functional.mse_loss(low, x), torch.cat([low, x])

    # Small integers, so that the order of a sum makes no difference.
    x, w = torch.randint(-3, 4, (2, 4, 4)).float()
    wick.check_module(Function(function), x, w)


def test_autocast_for_another_device_does_nothing(wick):
    def function(x):
        with torch.autocast("xpu", torch.bfloat16):
            return x @ x

    wick.check_module(Function(function), torch.randn(3, 3))


def test_an_attention_mask_from_nested_vmaps(wick):
    def mask(padding):
        def allowed(batch, head, query, key):
            causal = query.new_ones((), dtype=torch.bool) & (key <= query).to(query.device)
            return causal & padding[batch, key] & (query - key < 3)

        for dim in reversed(range(4)):
            allowed = torch.vmap(allowed, tuple(0 if d == dim else None for d in range(4)))
        batch, length = padding.shape
        positions = torch.arange(length)
        return allowed(torch.arange(batch), torch.arange(1), positions, positions)

    wick.check_module(
        Function(mask),
        torch.rand(2, 5) > 0.3,
        dynamic_shapes=(({1: Dim.AUTO},),),
        also=[(torch.rand(2, 300) > 0.3,)],
    )


def write_through_a_view(x, y):
    copy = y.clone()
    copy[1:].mul_(x[0])
    return copy


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(lambda x, y: x * y.sum(0) + x.softmax(-1), id="reductions"),
        pytest.param(lambda x, y: tuple(torch.outer(x, y).sort(0)), id="looped"),
        pytest.param(lambda x, y: torch.cat([*x.split(2), y]).unsqueeze(0), id="lists"),
        pytest.param(lambda x, y: x.half() * y[0], id="promotion"),
        pytest.param(lambda x, y: y.view(torch.int16) + 1, id="narrower view"),
        pytest.param(lambda x, y: torch.view_as_complex(y.view(2, 2)).imag * 2, id="wider view"),
        pytest.param(write_through_a_view, id="write"),
        pytest.param(lambda x, y: torch.complex(y, y) * x[0].double(), id="complex promotion"),
        pytest.param(lambda x, y: x.sum().double().type_as(y.view(2, 2)), id="type_as"),
        pytest.param(lambda x, y: (torch.eye(3, 4).to(x.double()) + y).sum(), id="to a batch's"),
        pytest.param(lambda x, y: x.masked_fill(x > 0, y.sum()), id="masked_fill"),
        pytest.param(lambda x, y: y.clone().fill_(x[1]), id="fill_"),
        pytest.param(lambda x, y: y.clone().view(2, 2).t_() + x[:2], id="t_"),
        pytest.param(lambda x, y: y[:, None].clone().squeeze_(1) + x, id="squeeze_"),
        pytest.param(lambda x, y: y.clone().unsqueeze_(0), id="unsqueeze_"),
    ],
)
def test_vmap_of_any_operator(wick, example):
    function = torch.vmap(example, in_dims=(1, 0))
    wick.check_module(Function(function), torch.randn(4, 3), torch.randn(3, 4))


@pytest.mark.parametrize(
    "example",
    [lambda x: x.clone().resize_(2), lambda x: torch.as_strided_copy(x, (2,), (1,), 0)],
    ids=["resize_", "as_strided_copy"],
)
def test_vmap_refuses_what_would_reach_another_example(wick, example):
    program = torch.export.export(Function(torch.vmap(example)), (torch.randn(3, 4),))
    torch.export.save(program, wick.folder / "vmap.pt2")
    wick.expect_failure(["vmap.pt2"], "cannot run on a batch")


@both_dialects
def test_print_fills_in_its_format(wick, decompose):
    def function(x):
        torch._higher_order_ops.print("{{{}}} of {total}", x.shape[0], total=x.sum())
        return x + 1

    x = torch.arange(4)
    program = torch.export.export(Function(function), (x,))
    program = program.run_decompositions() if decompose else program
    torch.export.save(program, wick.folder / "print.pt2")
    assert wick.expect(["print.pt2"], x + 1) == ["{4} of 6\n"] * 2


@both_dialects
def test_buffers_can_be_swapped(wick, decompose):
    class Swap(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("a", torch.tensor([1.0, 2.0]))
            self.register_buffer("b", torch.tensor([30.0, 40.0]))

        def forward(self, x):
            old = self.a.clone()
            self.a.copy_(self.b)
            self.b.copy_(old)
            return old, self.a * x - self.b

    module, x = Swap(), torch.tensor([2.0, 3.0])
    program = torch.export.export(Swap(), (x,))
    program = program.run_decompositions() if decompose else program
    torch.export.save(program, wick.folder / "swap.pt2")
    module(x)
    wick.expect(["swap.pt2", "--repeat", "2"], module(x))
