"""What an archive can hold, in each layout, and the files that carry tensors in and out."""

import collections
import dataclasses
import io
import json
import zipfile

import numpy
import pytest
import safetensors.torch
import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

Pair = collections.namedtuple("Pair", "left right")
pytree._register_namedtuple(Pair, serialized_type_name="test_archives.Pair")


@dataclasses.dataclass
class Options:
    bias: torch.Tensor
    absent: torch.Tensor | None = None


torch.export.register_dataclass(Options, serialized_type_name="test_archives.Options")


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("shift", torch.randn(3, 2)[:, 1], persistent=False)

    def forward(self, x):
        return self.second(self.first(x).relu()) + self.shift


def save(wick, module, *args, kwargs=None, **options):
    program = torch.export.export(module, args, kwargs, **options)
    torch.export.save(program, wick.folder / "model.pt2")
    return program


def pickled(value, protocol=2):
    stream = io.BytesIO()
    torch.save(value, stream, pickle_protocol=protocol)
    return stream.getvalue()


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def replace_in_graph(path, old, new):
    members = read_members(path)
    graph = members["models/model.json"].decode()
    assert old in graph
    write_members(path, {**members, "models/model.json": graph.replace(old, new)})


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_the_layouts_of_older_versions(wick, compression):
    model, x = Tied(), torch.randn(2, 3)
    program = save(wick, model, x)
    graph = read_members(wick.folder / "model.pt2")["models/model.json"]
    weights, constants = pickled(program.state_dict), pickled(program.constants, protocol=4)
    samples = pickled(((x,), {}))
    flat = {
        "serialized_exported_program.json": graph,
        "serialized_state_dict.pt": weights,
        "serialized_constants.pt": constants,
        "serialized_example_inputs.pt": samples,
    }
    in_folders = {
        "root/": b"",
        "root/models/other.json": graph,
        "root/data/weights/other.pt": weights,
        "root/data/constants/other.pt": constants,
        "root/data/sample_inputs/other.pt": samples,
    }
    for members in (flat, in_folders):
        write_members(wick.folder / "old.pt2", members, compression)
        wick.expect(["old.pt2"], model(x))


def test_members_beyond_four_gigabytes(wick):
    model, x = torch.nn.Linear(3, 2), torch.randn(3)
    save(wick, model, x)
    with zipfile.ZipFile(wick.folder / "huge.pt2", "w") as archive:
        archive.writestr("first", b"")
        archive.start_dir += 5 << 30  # leaves a hole, which takes no room on disk
        for name, content in read_members(wick.folder / "model.pt2").items():
            archive.writestr(name, content)
    wick.expect(["huge.pt2"], model(x))
    (wick.folder / "huge.pt2").unlink()


@pytest.mark.parametrize("strict", [False, True])
def test_guards_find_inputs_in_any_container(wick, strict):
    class Odd(torch.nn.Module):
        def forward(self, pair, options, *rest, **named):
            tensors = pair.right, options.bias, rest[0], named["extra"]
            for tensor in tensors:
                assert tensor.shape[0] % 2 == 1
            return Pair(pair.left, {"joined": torch.cat(tensors)})

    tensors = [torch.randn(5) for _ in range(5)]
    shapes = torch.export.ShapesCollection()
    for tensor in tensors[1:]:
        shapes[tensor] = {0: Dim.AUTO}
    args, kwargs = (Pair(*tensors[:2]), Options(tensors[2]), tensors[3]), {"extra": tensors[4]}
    program = save(wick, Odd(), *args, kwargs=kwargs, dynamic_shapes=shapes, strict=strict)
    wick.expect(["model.pt2"], Odd()(*args, **kwargs))

    inputs = dict(zip(program.graph_signature.user_inputs, tensors, strict=True))
    for name in list(inputs)[1:]:
        words = wick.write_inputs({**inputs, name: torch.randn(4)})
        wick.expect_failure(["model.pt2", *words], f"input {name} has the sizes [4]")


def test_a_guard_finds_a_negative_key(wick):
    class Last(torch.nn.Module):
        def forward(self, layers):
            assert layers[-1].shape[0] % 2 == 1
            return layers[-1] + 1

    layers = {-1: torch.randn(5)}
    save(wick, Last(), layers, dynamic_shapes=({-1: {0: Dim.AUTO}},))
    wick.expect(["model.pt2"], Last()(layers))


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_an_archive_that_was_unpacked_and_zipped_again(wick, separator):
    module, x = torch.nn.Linear(3, 2), torch.randn(3)
    save(wick, module, x)
    path = wick.folder / "model.pt2"
    with zipfile.ZipFile(path) as archive:
        members = {f"unpacked/{name}": archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {".DS_Store": b"", **members}.items():
            member = zipfile.ZipInfo(name.replace("/", separator))
            member.create_system = 3 if separator == "/" else 0
            archive.writestr(member, content)
    wick.expect(["model.pt2"], module(x))


def test_a_checkpoint_may_hold_a_schedule_and_a_seed(wick):
    x = torch.randn(3)
    others = {"milestones": collections.Counter([3]), "seen": {1}, "seed": 2**64 - 1}
    torch.save({"x": x, "raw": bytearray(b"a"), **others}, wick.folder / "inputs.pt")
    wick.expect([*wick.write_script("def main(x):\n    return -x\n"), "inputs.pt"], -x)


def test_a_guard_on_floats(wick):
    class Squares(torch.nn.Module):
        def forward(self, x):
            return x[: int(x.shape[0] ** 0.5)].reshape(2, 2) if x.shape[0] * 1.5 > 20 else x

    wick.check_module(
        Squares(), torch.randn(17), dynamic_shapes=({0: Dim.AUTO},), also=[(torch.randn(24),)]
    )
    wick.expect_failure(["module.pt2", *wick.write_inputs({"x": torch.randn(25)})], "guard")


def test_derived_sizes_must_agree(wick):
    class Halves(torch.nn.Module):
        def forward(self, odd, even):
            return odd[1:] + even

    half = Dim("half", min=3, max=8)
    wick.check_module(
        Halves(),
        torch.randn(9),
        torch.randn(8),
        dynamic_shapes=({0: 2 * half + 1}, {0: 2 * half}),
        also=[(torch.randn(17), torch.randn(16))],
    )
    wrong = {(8, 7): "no whole number", (9, 10): "is 8", (19, 18): "most 17", (5, 4): "least 7"}
    for (odd, even), message in wrong.items():
        words = wick.write_inputs({"odd": torch.randn(odd), "even": torch.randn(even)})
        wick.expect_failure(["module.pt2", *words], message)


def test_arithmetic_on_sizes_is_pythons(wick):
    class Sizes(torch.nn.Module):
        def forward(self, x):
            n = x.shape[0]
            whole = (3 - n) // 2, (3 - n) % 4, n**2, -n, n & 6, n | 9, n << 2, n >> 1
            real = n / 4, torch.sym_sqrt(n), torch.sym_float(n) ** -0.5, torch.sym_int(n * 0.7)
            chosen = torch.sym_max(n, 7), torch.sym_min(n, 7), torch.sym_ite(n > 7, n, -n)
            return [x.new_ones(()) * value for value in (*whole, *real, *chosen)]

    wick.check_module(
        Sizes(), torch.randn(6), dynamic_shapes=({0: Dim.AUTO},), also=[(torch.randn(11),)]
    )


def test_a_program_from_a_gpu_runs(wick):
    class Ramp(torch.nn.Module):
        def forward(self, x):
            return x.to("cpu", torch.float64) + torch.arange(3, device=x.device)

    x = torch.randn(3)
    save(wick, Ramp(), x)
    cpu, gpu = (json.dumps({"type": t, "index": i}) for t, i in (("cpu", None), ("cuda", 0)))
    replace_in_graph(wick.folder / "model.pt2", cpu, gpu)
    wick.expect(["model.pt2"], Ramp()(x))


class Defaults(torch.nn.Module):
    def forward(self, x, counts):
        def branch(counts):
            return counts / 7

        return (
            x * (torch.ones(4) / 3),
            torch.linspace(x[0].float(), x[1].float(), 5),
            torch.cond(x.sum() > 0, branch, branch, (counts,)),
            torch.vmap(torch.sqrt)(counts),
            counts * 0.1j,
            torch.fft.rfft(counts),
            torch.where(counts > 1, 0.1, 0.2),
            torch.where(counts > 1, counts, 0.2),
            torch.gradient(counts * counts)[0],
            counts.float() / 4,
        )


@pytest.mark.parametrize("decompose", [False, True])
def test_the_default_dtype_is_that_of_the_export(wick, decompose):
    arguments = torch.randn(4, dtype=torch.float64), torch.arange(4)
    torch.set_default_dtype(torch.float64)
    try:
        want, program = Defaults()(*arguments), torch.export.export(Defaults(), arguments)
        program = program.run_decompositions() if decompose else program
    finally:
        torch.set_default_dtype(torch.float32)
    torch.export.save(program, wick.folder / "model.pt2")
    wick.expect(["model.pt2"], want, (1e-14, 1e-14))


def test_bincount_keeps_its_integers(wick):
    class Count(torch.nn.Module):
        def forward(self, bins):
            return torch.bincount(bins, bins + 1)

    wick.check_module(Count(), torch.tensor([0, 2, 2, 5]))


@pytest.mark.parametrize("dtype", ["complex32", "uint16", "uint64", "float8_e5m2"])
def test_a_dtype_that_wick_lacks_is_named(wick, dtype):
    class Cast(torch.nn.Module):
        def forward(self, x):
            return x.to(getattr(torch, dtype)).to(torch.complex64)

    torch.export.save(torch.export.export(Cast(), (torch.ones(2),)), wick.folder / "cast.pt2")
    wick.expect_failure(["cast.pt2"], f"lacks the dtype {dtype}")


def test_every_custom_operator_is_named_with_its_place(wick):
    @torch.library.custom_op("archives::fade", mutates_args=["x"])
    def fade(x: torch.Tensor) -> None:
        x.mul_(0.5)

    class Inner(torch.nn.Module):
        def forward(self, x):
            y = x + 1
            fade(y)
            return y

    program = torch.export.export(torch.nn.Sequential(Tied(), Inner()), (torch.randn(3),))
    for saved in (program, program.run_decompositions()):
        torch.export.save(saved, wick.folder / "model.pt2")
        message = wick.command("run", "model.pt2").stderr
        assert "archives::fade" in message and "test_archives.py:" in message
        assert ", in 1\n" in message and "fade(y)" in message


def test_a_functionalised_operator_writes_views_of_copies(wick):
    """Only custom operators are wrapped so. This one is swapped for its twin in ATen."""
    library = torch.library.Library("twins", "DEF")
    library.define("mul_(Tensor(a!) self, Tensor other) -> Tensor")
    library.impl("mul_", lambda a, b: a.mul_(b).clone(), "CompositeExplicitAutograd")

    class Scale(torch.nn.Module):
        def forward(self, x):
            y, z = x + 1, x * 2
            before = y * 1
            return (
                torch.ops.twins.mul_(y[1:], z[0]),
                torch.ops.twins.mul_(z[:, 1], y[:, 0]),
                before,
                y,
                z,
            )

    x = torch.randn(4, 3)
    program = torch.export.export(Scale(), (x,)).run_decompositions()
    torch.export.save(program, wick.folder / "model.pt2")
    replace_in_graph(wick.folder / "model.pt2", "twins.mul_.default", "aten.mul_.Tensor")
    wick.expect(["model.pt2"], Scale()(x))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_weights_from_a_state_dict(wick, protocol):
    exported, trained, x = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2), torch.randn(3)
    save(wick, exported, x)
    (wick.folder / "weights.pt").write_bytes(pickled(trained.state_dict(), protocol))
    wick.expect(["model.pt2", "--weights", "weights.pt"], trained(x))
    (wick.folder / "weights.pt").write_bytes(pickled(trained, protocol))
    wick.expect_failure(["model.pt2", "--weights", "weights.pt"], "state_dict()")


def test_numpy_and_safetensors_read_what_wick_writes(wick):
    class Kinds(torch.nn.Module):
        def forward(self, x):
            return x > 2, x.T.double(), x.char()[:0], x.half(), x.sum().long(), x * 1j, x.bfloat16()

    x = torch.arange(6.0).reshape(2, 3)
    save(wick, Kinds(), x)
    want = {f"output_{k}": tensor for k, tensor in enumerate(Kinds()(x))}
    for name in ("out.safetensors", "out.npz"):
        assert wick.command("run", "model.pt2", "-o", name).returncode == 0
    torch.testing.assert_close(safetensors.torch.load_file(wick.folder / "out.safetensors"), want)
    with numpy.load(wick.folder / "out.npz") as arrays:
        got = {name: torch.from_numpy(array) for name, array in arrays.items()}
    torch.testing.assert_close(got, {**want, "output_6": x})
    assert zipfile.ZipFile(wick.folder / "out.npz").testzip() is None
