"""Quantized models stay accurate. The models and the text are the benchmark's."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import quantized, quantized_models
from bench.quantized_files import LLAMA_CPP_FIGURES, MINILM, PASSAGES, SCORER

BUILD = Path(__file__).resolve().parents[2] / "build"


def test_int8_keeps_minilms_embeddings():
    quantized_models.prepare_minilm()
    model, _ = quantized_models.minilm(np.load(PASSAGES)[:1])
    with torch.no_grad():
        want = quantized.embeddings(lambda tokens: model(torch.tensor(tokens)))
    got = quantized.embeddings(quantized.load(MINILM.archive, "int8"))
    print(f"least cosine: {quantized.least_cosine(got, want):.5f}")
    assert quantized.least_cosine(got, want) >= 0.995


def perplexity(kind):
    quantized_models.prepare_smollm2()
    value = quantized.perplexity(quantized.load(SCORER, kind))
    print(f"perplexity with {kind}: {value:.2f}")
    return value


def test_int8_raises_perplexity_by_under_two_percent():
    assert perplexity("int8") < 1.02 * perplexity("float32")


def test_int4_is_as_accurate_as_q4_0_and_no_larger():
    quantized_models.prepare_smollm2()
    quantized_models.prepare_llama_cpp()
    if not LLAMA_CPP_FIGURES.exists():
        pytest.skip("neither llama.cpp nor micromamba is on the PATH")
    theirs = json.loads(LLAMA_CPP_FIGURES.read_text())["Q4_0"]
    assert perplexity("int4") <= theirs["perplexity"]
    assert quantized.weight_bytes(BUILD, SCORER, "int4") <= theirs["bytes"]
