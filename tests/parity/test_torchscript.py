"""Archives from torch.jit.save give what torch.jit.load gives."""

import json
import zipfile

import pytest
import safetensors.torch
import torch
import torchscript_modules as modules
from torch import Tensor, nn

pytestmark = pytest.mark.filterwarnings("ignore")

TOLERANCE = (1e-4, 1e-5)


def save(wick, module):
    """Returns the module as PyTorch loads it."""
    if not isinstance(module, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        module = torch.jit.script(module)
    torch.jit.save(module, str(wick.folder / "module.pt"))
    return load(wick)


def load(wick):
    return torch.jit.load(str(wick.folder / "module.pt"))


def rewrite(wick, changes):
    """Edits the archive. Each key is the end of a member's name, and its value maps the bytes."""
    path = wick.folder / "module.pt"
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            for ending, change in changes.items():
                content = change(content) if name.endswith(ending) else content
            archive.writestr(name, content)


def words_for(wick, loaded, args, entry="forward"):
    names = [argument.name for argument in getattr(loaded, entry).schema.arguments[1:]]
    return ["module.pt", "--entry", entry, *wick.write_inputs(dict(zip(names, args, strict=False)))]


def check(wick, loaded, *args, entry="forward", tolerance=TOLERANCE):
    words = words_for(wick, loaded, args, entry)
    args = [arg.clone() if isinstance(arg, Tensor) else arg for arg in args]
    with torch.jit.optimized_execution(False):
        result = (loaded if entry == "forward" else getattr(loaded, entry))(*args)
    return wick.expect(words, result, tolerance)


def rows():
    return torch.randn(4, 3)


def test_classes_enums_named_tuples_and_interfaces(wick):
    check(wick, save(wick, modules.Classes()), torch.randn(3))


def test_containers_of_modules_and_shared_weights(wick):
    loaded = save(wick, modules.Containers())
    for index in (0, 2, -2):
        check(wick, loaded, rows(), index)


def test_lists_dicts_unions_and_numbers(wick):
    loaded = save(wick, modules.Values())
    check(wick, loaded, rows(), 2)
    check(wick, loaded, rows(), -1, torch.randn(3), 4.0)


def test_strings_print_as_in_pytorch(wick, capfd):
    printed = check(wick, save(wick, modules.Strings()), 27)
    assert printed == [capfd.readouterr().out] * 2


def test_loops_that_depend_on_data(wick):
    loaded = save(wick, modules.Loops())
    for scale in (1, 100, 1e12):
        check(wick, loaded, rows().abs() * scale)


def test_forks_hooks_and_setstate(wick):
    check(wick, save(wick, modules.Forks()), rows())
    inner = modules.with_hooks(nn.Linear(3, 3))
    check(wick, save(wick, modules.with_hooks(nn.Sequential(inner, modules.Restored()))), rows())


def test_a_function_is_saved_as_a_module(wick):
    check(wick, save(wick, torch.jit.script(modules.scaled)), rows(), 3)


def test_recurrent_layers_on_packed_sequences(wick):
    check(wick, save(wick, modules.Packed().eval()), torch.randn(3, 5, 3), torch.tensor([2, 5, 3]))


def test_image_layers_scripted_traced_and_frozen(wick):
    module, x = modules.Images().eval(), torch.randn(2, 3, 6, 8)
    scripted = torch.jit.script(module)
    for made in (scripted, torch.jit.trace(module, x), torch.jit.freeze(scripted)):
        check(wick, save(wick, made), torch.randn(3, 3, 6, 8))


def test_transformers_scripted_traced_and_frozen(wick):
    module, tokens = modules.Text().eval(), torch.tensor([[1, 5, 2, 9], [3, 4, 0, 0]])
    scripted = torch.jit.script(module)
    for made in (scripted, torch.jit.trace(module, tokens, check_trace=False)):
        check(wick, save(wick, made), tokens)
    check(wick, save(wick, torch.jit.freeze(scripted)), tokens + 1)


class Dense(nn.Module):
    """Traced, its last layer has an argument for each earlier one, and its result a member."""

    class Layer(nn.Linear):
        def forward(self, features):
            return super().forward(torch.stack(features).mean(0))

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(self.Layer(3, 3) for _ in range(70))

    def forward(self, x):
        features = [x]
        for layer in self.layers:
            features.append(layer(features))
        return tuple(features[1:])


def test_a_trace_with_many_arguments_and_results(wick):
    check(wick, save(wick, torch.jit.trace(Dense(), rows(), check_trace=False)), rows())


@pytest.mark.parametrize("quantization", ["int8", "int4"])
def test_its_layers_can_be_quantized(wick, quantization):
    layers = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32))
    loaded, x = save(wick, layers), torch.randn(4, 64)
    words = [*words_for(wick, loaded, [x]), "--quantize", quantization]
    assert wick.command("inspect", *words, "--plan").stdout.count("quantized_linear") == 2
    wick.expect(words, loaded(x), (0, {"int8": 0.01, "int4": 0.1}[quantization]))


def test_optimize_for_inference(wick):
    layers = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2)).eval()
    check(wick, save(wick, torch.jit.optimize_for_inference(torch.jit.script(layers))), rows())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_weights_of_other_widths(wick, dtype):
    layers = nn.Sequential(nn.Linear(3, 8), nn.LayerNorm(8)).to(dtype)
    tolerance = (1e-12, 1e-12) if dtype == torch.float64 else (2e-2, 2e-2)
    check(wick, save(wick, layers), rows().to(dtype), tolerance=tolerance)


def test_a_method_differentiates_inside_itself(wick):
    loaded = save(wick, modules.Potential())
    check(wick, loaded, rows())
    check(wick, loaded, rows(), entry="curvature")


def test_gradients_pass_through_forces(wick):
    loaded, positions = save(wick, modules.Potential()), rows()
    words = words_for(wick, loaded, [positions])
    done = wick.command("grad", *words, "--wrt", "params", "-o", "gradients.safetensors")
    assert done.returncode == 0, done.stderr
    sum(result.sum() for result in loaded(positions)).backward()
    wanted = {f"grad_{name}": parameter.grad for name, parameter in loaded.named_parameters()}
    found = safetensors.torch.load_file(wick.folder / "gradients.safetensors")
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5)


def test_attributes_are_kept_from_call_to_call(wick):
    loaded, x = save(wick, modules.Stream()), rows()
    for calls in range(1, 6):
        words = [*words_for(wick, loaded, [x]), "--repeat", str(calls)]
        wick.expect(words, loaded(x), TOLERANCE)


def test_a_trace_may_write_its_constants(wick):
    total = torch.zeros(3)
    loaded = save(wick, torch.jit.trace(lambda x: total.add_(x) * 2, rows()[0], check_trace=False))
    x = rows()[0]
    loaded(x)
    wick.expect([*words_for(wick, loaded, [x]), "--repeat", "2"], loaded(x))


def test_nested_arguments_are_flattened(wick):
    loaded, x = save(wick, modules.Nested()), rows()
    inputs = {"batch.x": x, "parts_0": x * 2, "parts_1": x * 3}
    wick.expect(["module.pt", *wick.write_inputs(inputs)], loaded({"x": x}, [x * 2, x * 3]))
    inputs = {"batch_x": x, "batch_shift": -x / 2, "pair_0": x, "pair_1": 3}
    result = loaded({"x": x, "shift": -x / 2}, [], (x, 3))
    wick.expect(["module.pt", *wick.write_inputs(inputs)], result)


class Gaps(nn.Module):
    def forward(self, parts: list[Tensor], masks: list[Tensor | None]):
        return torch.stack(parts), [mask is None for mask in masks]


def test_an_item_of_a_list_keeps_its_place(wick):
    loaded, x = save(wick, Gaps()), rows()
    words = wick.write_inputs({"parts_0": x, "masks_1": x})
    wick.expect(["module.pt", *words], loaded([x], [None, x]))
    words = wick.write_inputs({"parts_0": x, "parts_2": x})
    wick.expect_failure(["module.pt", *words], "item 2 of a list is given, but item 1 is not")


def test_weights_can_be_replaced(wick):
    save(wick, modules.Stream())
    other, x = modules.Stream(), rows()
    other.total += 5
    nn.init.normal_(other.norm.weight)
    safetensors.torch.save_file(other.state_dict(), wick.folder / "weights.safetensors")
    words = ["module.pt", "--weights", "weights.safetensors", *wick.write_inputs({"x": x})]
    wick.expect(words, other(x), TOLERANCE)


def test_an_exception_shows_its_place(wick):
    words = words_for(wick, save(wick, modules.Checked()), [rows(), 5])
    wick.expect_failure(words, "ValueError: expected 5 rows, not 4\n  at code/__torch__/")


def test_entries_are_the_exported_methods(wick):
    check(wick, save(wick, modules.Checked()), rows(), entry="twice")
    assert "Methods: forward, twice" in wick.command("inspect", "module.pt").stdout
    wick.expect_failure(["module.pt", "--entry", "thrice"], "no method 'thrice'")


def test_only_what_is_called_is_compiled(wick):
    loaded = save(wick, modules.Checked())
    rewrite(wick, {".py": lambda code: code.replace(b"torch.mul(x, 2)", b"x ? 2")})
    check(wick, loaded, rows(), 4)
    wick.expect_failure(["module.pt", "--entry", "twice"], "return x ? 2\n             ^")


@pytest.mark.parametrize("call", [b"ops.mine.format(", b"torch.relu("])
def test_what_is_missing_in_a_branch_fails_only_there(wick, call):
    loaded = save(wick, modules.Checked())
    rewrite(wick, {".py": lambda code: code.replace(b"torch.format(", call)})
    check(wick, loaded, rows(), 4)
    wick.expect_failure(words_for(wick, loaded, [rows(), 5]), "at code/__torch__/")
    (missing,) = json.loads(wick.command("inspect", "module.pt", "--json").stdout)["missing"]
    assert missing["in_branch"] and missing["file"].endswith(".py")


def test_every_missing_operator_is_named(wick):
    loaded = save(wick, modules.Checked())
    rewrite(wick, {".py": lambda code: code.replace(b"torch.flip", b"ops.mine.flip")})
    rewrite(wick, {".py": lambda code: code.replace(b"torch.add", b"ops.mine.add")})
    for name in ("mine::flip", "mine::add"):
        wick.expect_failure(words_for(wick, loaded, [rows(), 4]), name)


def changed_operators(x: Tensor, y: Tensor):
    quotients = x / y, x / 2, x / 2.0, x.float() / y, x.float().div_(y)
    ranges = torch.linspace(0, 1, 77), torch.logspace(0, 1, 77)
    return quotients, torch.full([2], 3), ranges, torch.nn.functional.gelu(x.float())


@pytest.mark.parametrize("version", [3, 4, 7])
def test_old_versions_keep_their_meaning(wick, version):
    save(wick, torch.jit.script(changed_operators))
    without_steps = {".py": lambda code: code.replace(b", 77)", b")")}
    rewrite(wick, {"version": lambda _: b"%d\n" % version, **without_steps})
    check(wick, load(wick), torch.tensor([7, -7]), torch.tensor([2, 2]))
