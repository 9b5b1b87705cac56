"""Exports pretrained models for Wick with plain torch.export, and saves PyTorch's answers.

python examples/export_pretrained.py resnet18 minilm gpt2 --into models
build/wick run models/resnet18.pt2 --expect models/resnet18.expected.safetensors --atol 1e-3
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from sklearn.datasets import load_sample_image
from torch.utils._pytree import tree_leaves

SENTENCE = (
    "The lighthouse keeper trimmed the wick every four hours, so that the flame burned evenly "
    "through the night and the ships could find their way into the harbour."
)

Example = tuple[torch.nn.Module, dict[str, Any]]


def photograph() -> Image.Image:
    return Image.fromarray(load_sample_image("china.jpg"))


def resnet18() -> Example:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model.eval(), {"x": prepare(photograph())[None]}


def minilm() -> Example:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(name).eval(), dict(tokens)


def gpt2() -> Example:
    name = "openai-community/gpt2"
    tokens = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    return model.eval(), {"input_ids": tokens["input_ids"], "use_cache": False}


EXAMPLES: dict[str, Callable[[], Example]] = {"resnet18": resnet18, "minilm": minilm, "gpt2": gpt2}


def export(name: str, example: Example, folder: Path) -> None:
    model, inputs = example
    torch.export.save(torch.export.export(model, (), inputs), folder / f"{name}.pt2")
    with torch.no_grad():
        results = tree_leaves(model(**inputs))
    # safetensors refuses tensors that share memory.
    expected = {f"output_{k}": result.contiguous().clone() for k, result in enumerate(results)}
    save_file(expected, folder / f"{name}.expected.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=EXAMPLES)
    parser.add_argument("--into", type=Path, default=Path("."), help="the folder to write to")
    options = parser.parse_args()
    options.into.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        export(name, EXAMPLES[name](), options.into)
        print(options.into / f"{name}.pt2")


if __name__ == "__main__":
    main()
