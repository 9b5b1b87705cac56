"""The pretrained models and the text on which quantization is judged, kept in the cache.

`python -m bench.quantized_models` prepares those that are missing.
"""

import gzip
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from torch import Tensor, nn

from bench import llama_cpp, workloads
from bench.quantized_files import (
    DECODER,
    LLAMA_CPP_FIGURES,
    MINILM,
    PASSAGES,
    SCORER,
    SMOLLM2,
    TEXT_WINDOWS,
    TOKENS,
    gguf_path,
)
from examples.generate import chat

# Ambrose Bierce's The Devil's Dictionary (1911), from Debian's dict-devil.
BOOK = Path("/usr/share/dictd/devil.dict.dz")
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
WINDOW, WINDOWS = 512, 8


def text() -> str:
    book = gzip.decompress(BOOK.read_bytes()).decode()
    return " ".join(book[book.index("_The Devil's Dictionary_ was begun") :].split()[:4000])


def cut(tokens: list[int], length: int, count: int) -> np.ndarray:
    return np.array(tokens[: length * count]).reshape(count, length)


class Scorer(nn.Module):
    """The negative log-likelihood of each token after the middle one, as llama.cpp takes it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        logits = self.model(tokens[None], use_cache=False, logits_to_keep=WINDOW // 2).logits
        following = tokens[WINDOW // 2 + 1 :]
        return nn.functional.cross_entropy(logits[0, :-1], following, reduction="none")


def smollm2() -> tuple[Any, Any]:
    model = hf.AutoModelForCausalLM.from_pretrained(chat.MODEL, dtype="float32")
    return model.eval(), hf.AutoTokenizer.from_pretrained(chat.MODEL)


def prepare_smollm2() -> None:
    if TEXT_WINDOWS.exists():
        return
    model, tokenizer = smollm2()
    windows = cut(tokenizer(text())["input_ids"], WINDOW, WINDOWS)
    SMOLLM2.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(Scorer(model), (torch.tensor(windows[0]),)), SCORER)
    chat.export(model, 2 * TOKENS, DECODER)
    np.save(TEXT_WINDOWS, windows)


def prepare_llama_cpp() -> None:
    """Its sizes and perplexities, which no change to Wick affects, are measured here."""
    if LLAMA_CPP_FIGURES.exists() or not llama_cpp.is_available():
        return
    with tempfile.TemporaryDirectory() as folder:
        paths = {"F32": Path(folder, "F32.gguf")} | {k: gguf_path(k) for k in llama_cpp.FORMATS}
        llama_cpp.write_gguf(*smollm2(), paths["F32"])
        for kind in llama_cpp.FORMATS:
            llama_cpp.run("llama-quantize", paths["F32"], paths[kind], kind)
        book = Path(folder, "text.txt")
        book.write_text(text())
        theirs = cut(llama_cpp.tokenize(paths["Q4_0"], book), WINDOW, WINDOWS)
        if not np.array_equal(theirs, np.load(TEXT_WINDOWS)):
            raise RuntimeError("llama.cpp and transformers cut the text into different tokens")
        figures = {
            kind: {
                "bytes": llama_cpp.weight_bytes(path),
                "perplexity": llama_cpp.perplexity(path, book, WINDOW, WINDOWS),
            }
            for kind, path in paths.items()
        }
    LLAMA_CPP_FIGURES.write_text(json.dumps(figures))


def minilm(tokens: np.ndarray) -> workloads.Workload:
    model = hf.AutoModel.from_pretrained(EMBEDDER)
    module, inputs = workloads.by_keyword(model, {"input_ids": torch.tensor(tokens)})
    return module.eval(), inputs


def prepare_minilm() -> None:
    if PASSAGES.exists():
        return
    tokenizer = hf.AutoTokenizer.from_pretrained(EMBEDDER)
    words = text().split()
    starts = range(0, len(words) - TOKENS, 2 * TOKENS)
    texts = [" ".join(words[start : start + TOKENS]) for start in starts]
    passages = np.array(tokenizer(texts, max_length=TOKENS, truncation=True)["input_ids"])
    MINILM.folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(*minilm(passages[:1])), MINILM.archive)
    np.savez(MINILM.inputs, inputs_0=passages[:1])
    np.save(PASSAGES, passages)


def prepare_onnx() -> None:
    """ONNX Runtime's recipe for a transformer: fuse what it can, and then quantize."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    if MINILM.onnx_int8.exists():
        return
    model, inputs = minilm(np.load(PASSAGES)[:1])
    torch.onnx.export(model, inputs, MINILM.onnx, dynamo=True, verbose=False, external_data=False)
    with tempfile.TemporaryDirectory() as folder:
        fused = f"{folder}/fused.onnx"
        optimize_model(str(MINILM.onnx), "bert").save_model_to_file(fused)
        quantize_dynamic(
            fused, MINILM.onnx_int8, extra_options={"DefaultTensorType": TensorProto.FLOAT}
        )


def main() -> None:
    prepare_minilm()
    prepare_onnx()
    prepare_smollm2()
    prepare_llama_cpp()


if __name__ == "__main__":
    main()
