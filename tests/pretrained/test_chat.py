"""examples/generate answers a question with the tokens that PyTorch chooses."""

import shutil

import torch
import transformers
from generate import chat


def test_greedy_tokens_equal_pytorchs(wick):
    model = transformers.AutoModelForCausalLM.from_pretrained(chat.MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat.MODEL)
    prompt = chat.tokenize(tokenizer, "Why does a candle need a wick?")
    archive = wick.folder / "chat.pt2"
    chat.export(model, 128, archive)

    got = list(chat.generate(wick.example("generate"), archive, prompt, 48))
    want = model.generate(torch.tensor([prompt]), max_new_tokens=48, do_sample=False)
    assert prompt + got == want[0].tolist()
    print(f"{len(got)} tokens: {tokenizer.decode(got)}")
    shutil.rmtree(wick.folder)
