"""Where bench.quantized_models keeps what it prepares. Importing this loads no engine."""

from pathlib import Path

from bench import llama_cpp
from bench.files import CACHE, Files

TOKENS = 128

MINILM = Files("pretrained_minilm_128")
PASSAGES = MINILM.folder / "passages.npy"

SMOLLM2 = CACHE / "smollm2"
DECODER, SCORER = SMOLLM2 / "decoder.pt2", SMOLLM2 / "scorer.pt2"
TEXT_WINDOWS, LLAMA_CPP_FIGURES = SMOLLM2 / "windows.npy", SMOLLM2 / "llama_cpp.json"


def gguf_path(kind: str) -> Path:
    return SMOLLM2 / f"{kind}.gguf"


def is_prepared() -> bool:
    has_peer = LLAMA_CPP_FIGURES.exists() or not llama_cpp.is_available()
    return has_peer and all(path.exists() for path in (PASSAGES, MINILM.onnx_int8, TEXT_WINDOWS))
