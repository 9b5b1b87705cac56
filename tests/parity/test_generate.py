"""examples/generate, on a tiny Llama with random weights."""

import re

import pytest
import torch
import transformers
from generate import chat

CONTEXT = 24
PROMPT = [5, 9, 33, 7, 60]


def greedy(model, prompt, limit):
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=limit, do_sample=False)
    return tokens[0, len(prompt) :].tolist()


def test_generation_with_a_static_cache(wick, capfd):
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
        eos_token_id=None,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    # A token that first comes late in the answer ends it.
    answer = greedy(model, PROMPT, 12)
    model.generation_config.eos_token_id = [max(answer, key=answer.index)]
    archive = wick.folder / "llama.pt2"
    chat.export(model, CONTEXT, archive)

    def generate(prompt, limit):
        return list(chat.generate(wick.example("generate"), archive, prompt, limit))

    assert generate(PROMPT, 100) == greedy(model, PROMPT, 12)
    assert generate([3], 6) == greedy(model, [3], 6)
    assert generate(PROMPT * 4, 100) == greedy(model, PROMPT * 4, CONTEXT - 20)
    for prompt, words in [(PROMPT * 5, "no room"), ([64], "64"), (["x"], "not a whole number")]:
        with pytest.raises(SystemExit):
            generate(prompt, 1)
        assert words in capfd.readouterr().err

    # Each layer writes new keys and values into the runner's memory, and attends to them there.
    plan = wick.command("inspect", archive, "--plan").stdout
    on_cache = [line for line in plan.splitlines() if f", {CONTEXT}, 8]" in line]
    assert [line.split()[1] for line in on_cache] == ["scatter", "scatter", "attention"] * 2
    assert set(re.findall(rf"(\w)\d+:float32\[1, \d, {CONTEXT}, 8]", plan)) == {"p"}
