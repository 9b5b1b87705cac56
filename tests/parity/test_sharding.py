"""The split that `--shard` chooses: its results, its collectives, and plan files."""

import re
from collections import Counter

import pytest
import safetensors.torch
import torch
import transformers
from generate import chat
from harness import assert_same, flatten
from test_ranks import finish, start, succeed
from torch import nn

TOLERANCE = (1e-4, 1e-5)
BLOCKS, VOCABULARY, TOKENS = 2, 101, 5


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits


def language_model(kind, **options):
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=BLOCKS,
        num_attention_heads=4,
        initializer_range=0.1,
        pad_token_id=0,
        **options,
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def export(wick, module, *args, core=False):
    program = torch.export.export(module, args)
    torch.export.save(program.run_decompositions() if core else program, wick.folder / "model.pt2")


def results(wick, ranks, command, *words):
    succeed(wick, *[[command, "model.pt2", "-o", "out.safetensors", *words]] * ranks)
    return safetensors.torch.load((wick.folder / "out.safetensors").read_bytes())


def check(wick, ranks, want, *words):
    assert_same(results(wick, ranks, "run", *words), flatten(want), TOLERANCE, f"{ranks} ranks")


def plan(wick, ranks, *words):
    """The first rank's steps, as pairs of a kernel and its operands."""
    listing = succeed(wick, *[["inspect", "model.pt2", "--plan", *words]] * ranks)
    return re.findall(r"^ *\d+ +(\w+) +(.*)$", listing, re.MULTILINE)


def collectives(steps):
    return Counter(kernel for kernel, _ in steps if re.match("all_|reduce_|gather_first", kernel))


def check_transformer(wick, ranks, rows, tables=0):
    """Two all-reduces for each block and one for a split table. Only the logits are gathered."""
    steps = plan(wick, ranks)
    assert collectives(steps) == {"all_reduce": 2 * BLOCKS + tables, "all_gather": 1}
    assert f"[{rows * VOCABULARY}]" in dict(steps)["all_gather"]
    return Counter(kernel for kernel, _ in steps)


@pytest.mark.parametrize(
    ("kind", "options", "core", "rank_counts"),
    [
        ("llama", {"num_key_value_heads": 2}, False, (2, 3, 4)),
        ("llama", {"num_key_value_heads": 1, "tie_word_embeddings": True}, True, (2,)),
        ("gpt2", {}, False, (2, 3)),
        # One weight for unequal numbers of query and key heads, and one for the gate and the rest.
        ("phi3", {"num_key_value_heads": 2}, False, (2,)),
    ],
    ids=["llama", "core_llama_with_one_key_head", "gpt2", "phi3"],
)
def test_a_prompt_takes_two_all_reduces_for_each_block(wick, kind, options, core, rank_counts):
    model = language_model(kind, **options)
    tokens = torch.randint(VOCABULARY, (2, TOKENS))
    export(wick, Logits(model), tokens, core=core)
    whole = re.findall(
        r"^ *\d+ +(\w+)", wick.command("inspect", "model.pt2", "--plan").stdout, re.M
    )
    for ranks in rank_counts:
        check(wick, ranks, Logits(model)(tokens))
        kernels = check_transformer(wick, ranks, 2 * TOKENS, model.config.tie_word_embeddings)
        # Sibling products are still merged, and attention is still one kernel.
        assert [kernels[k] for k in ("matmul", "attention")] == [whole.count("matmul"), BLOCKS]


def test_a_decoding_step_keeps_each_ranks_heads_of_the_cache(wick):
    decoder = chat.Decoder(language_model("llama", num_key_value_heads=2), 24)
    token = torch.tensor([7])
    with torch.no_grad():
        decoder(torch.tensor([5, 9, 33]))
        export(wick, decoder, token)
        third = [decoder(token) for _ in range(3)][-1]
    for ranks in (1, 3, 4):
        check(wick, ranks, third, "--repeat", 3)
    check(wick, 2, third, "--repeat", 3, "--eager")
    for ranks in (2, 4):
        check_transformer(wick, ranks, 1)
    on_cache = [kernel for kernel, operands in plan(wick, 2) if "[1, 1, 24, 16]" in operands]
    assert on_cache == ["scatter", "scatter", "attention"] * BLOCKS


class Layers(nn.Module):
    """A first layer that must not begin a split, as a norm follows; then two that pair up."""

    def __init__(self, width=48, hidden=256):
        super().__init__()
        self.first = nn.Linear(width, width)
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)

    def forward(self, x):
        x = nn.functional.layer_norm(self.first(x), [x.size(-1)])
        return x + self.down(self.up(x).relu_())


def product_sizes(steps):
    """Each product's depth and width."""
    found = [
        re.findall(r"\[\d+, (\d+)]", operands) for kernel, operands in steps if kernel == "matmul"
    ]
    return [(int(sizes[1]), int(sizes[0])) for sizes in found]


def test_only_a_large_layer_is_split_without_a_partner(wick):
    for width, first in ((48, (48, 48)), (1024, (512, 1024))):
        layers, x = Layers(width), torch.randn(3, width)
        export(wick, layers, x)
        check(wick, 2, layers(x))
        steps = plan(wick, 2)
        assert product_sizes(steps) == [first, (width, 128), (128, width)]
        assert collectives(steps) == {"all_reduce": 1 + (width > 48)}


def test_gradients_are_those_of_the_whole_program(wick):
    model = Logits(language_model("gpt2"))
    tokens = torch.randint(VOCABULARY, (2, TOKENS))
    export(wick, model, tokens)
    model(tokens).sum().backward()
    got = results(wick, 3, "grad", "--wrt", "params")
    want = {f"grad_{name}": p.grad for name, p in model.named_parameters(remove_duplicate=False)}
    assert_same(got, want, (1e-3, 1e-3), "3 ranks")


@pytest.mark.parametrize(("quantization", "error"), [("int8", 0.02), ("int4", 0.15)])
def test_each_rank_quantizes_its_own_part(wick, quantization, error):
    layers, x = Layers(64), torch.randn(3, 64)
    export(wick, layers, x)
    got, want = results(wick, 2, "run", "--quantize", quantization)["output_0"], layers(x)
    assert 0 < (got - want).norm() < error * want.norm()
    steps = plan(wick, 2, "--quantize", quantization)
    assert collectives(steps) == {"all_reduce": 1} and "matmul" not in dict(steps)


def test_a_plan_file_overrides_the_choice(wick):
    layers, x = Layers(), torch.randn(3, 48)
    export(wick, layers, x)
    text = "\ufeff# All by depth,\r\n*.weight: -1\r\n\r\n  first.* = replicated  # but one.\r\n"
    for lines, sizes in (
        (text, [(48, 48), (24, 256), (128, 48)]),
        ("first.weight 0 3\nup.* replicated\ndown.* replicated", [(48, 24), (24, 256), (256, 48)]),
    ):
        (wick.folder / "plan.txt").write_bytes(lines.encode())
        check(wick, 2, layers(x), "--shard-plan", "plan.txt")
        assert product_sizes(plan(wick, 2, "--shard-plan", "plan.txt")) == sizes

    for lines, words in (
        ("\nupp.weight 0", "plan.txt:2: no weight of the program matches 'upp.weight'"),
        ("up.weight rows", "expected a dimension or 'replicated', but found 'rows'"),
        ("up.* 1", "the weight 'up.bias': dimension 1 is out of range"),
        ("up.weight 0 5", "dimension 0 of [256, 48] is not 5 equal blocks"),
    ):
        (wick.folder / "plan.txt").write_text(lines)
        status, _, err = finish(start(wick, ["run", "model.pt2", "--shard-plan", "plan.txt"]))
        assert status == 1 and words in err

    (wick.folder / "plan.txt").write_text("up.weight 0 2")
    words = ["run", "model.pt2"]
    status, _, err = finish(start(wick, words, [*words, "--shard-plan", "plan.txt"]))
    assert status == 1 and "the split of a program's weights" in err
