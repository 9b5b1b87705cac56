"""Exports a language model for generate.c, and turns text into its tokens and back.

python examples/generate/chat.py export smollm2.pt2
python examples/generate/chat.py ask smollm2.pt2 "Why does a candle need a wick?"
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from torch import Tensor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GENERATE = Path(__file__).resolve().parents[2] / "build" / "examples" / "generate"


class Decoder(torch.nn.Module):
    """Reads more tokens and scores the next. All earlier ones are in a KV cache of fixed size."""

    def __init__(self, model: transformers.PreTrainedModel, context: int) -> None:
        super().__init__()
        config = model.config
        width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        self.model = model
        self.cache = transformers.StaticCache(config=config, max_cache_len=context)
        self.cache.early_initialization(1, heads, width, model.dtype, model.device)
        for k, layer in enumerate(self.cache.layers):
            self.register_buffer(f"keys_{k}", layer.keys)
            self.register_buffer(f"values_{k}", layer.values)
            self.register_buffer(f"length_{k}", layer.cumulative_length)

    def forward(self, tokens: Tensor) -> Tensor:
        result = self.model(tokens[None], cache=self.cache, use_cache=True, logits_to_keep=1)
        return result.logits[0, -1].float()


def export(model: transformers.PreTrainedModel, context: int, path: Path) -> None:
    """`context` is the most tokens that a prompt and its answer may have together."""
    program = torch.export.export(
        Decoder(model, context).eval(),
        (torch.zeros(2, dtype=torch.int64),),
        dynamic_shapes=({0: torch.export.Dim("count", max=context)},),
    )
    stops = model.generation_config.eos_token_id
    listed = [stops] if isinstance(stops, int) else stops or []
    spelled = "".join(f"<{token}>" for token in listed)
    torch.export.save(program, path, extra_files={"stop_tokens": spelled})


def tokenize(tokenizer: transformers.PreTrainedTokenizerBase, text: str) -> list[int]:
    """A chat model is asked the text, and any other continues it."""
    if not tokenizer.chat_template:
        return tokenizer(text)["input_ids"]
    messages = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def generate(program: Path, archive: Path, prompt: list[int], limit: int) -> Iterator[int]:
    """The tokens that the C program prints, as they come."""
    words = [str(word) for word in (program, archive, limit, *prompt)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        yield from map(int, process.stdout or ())
    if process.returncode:
        sys.exit(process.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    commands = parser.add_subparsers(dest="command", required=True)
    exporting = commands.add_parser("export", help="write the archive")
    exporting.add_argument("archive", type=Path)
    exporting.add_argument("--context", type=int, default=512, help="the cache's size in tokens")
    asking = commands.add_parser("ask", help="print the answer that the C program generates")
    asking.add_argument("archive", type=Path)
    asking.add_argument("text")
    asking.add_argument("--limit", type=int, default=100, help="the most tokens to generate")
    asking.add_argument("--program", type=Path, default=GENERATE, help="generate.c, compiled")
    options = parser.parse_args()

    if options.command == "export":
        model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype="float32")
        export(model, options.context, options.archive)
        return
    if not options.program.is_file():
        parser.error(f"{options.program} is missing: run `tools/build.sh build generate`")
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    prompt = tokenize(tokenizer, options.text)
    streamer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    for token in generate(options.program, options.archive, prompt, options.limit):
        streamer.put(torch.tensor([token]))
    streamer.end()


if __name__ == "__main__":
    main()
