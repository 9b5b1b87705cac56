"""Quantized weights beside ONNX Runtime and llama.cpp, for docs/quantization.md."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import llama_cpp, peers, report
from bench.engines import Peer, json_of
from bench.quantized_files import (
    DECODER,
    LLAMA_CPP_FIGURES,
    MINILM,
    PASSAGES,
    SCORER,
    TEXT_WINDOWS,
    TOKENS,
    gguf_path,
    is_prepared,
)
from bench.report import figure, table

THREADS, ROUNDS, RUNS = 2, 3, 12
DECODED = 64
QUANTIZATIONS = {"float32": None, "int8": "int8", "int4": "int4"}
# The peers of bench.peers.
EMBEDDERS = {
    "Wick, float32": "wick",
    "Wick, int8": "wick_int8",
    "Wick, int4": "wick_int4",
    "ONNX Runtime, dynamic int8": "onnxruntime_int8",
}

Figures = dict[str, dict[str, float]]


def load(archive: Path, kind: str) -> Any:
    import wick

    quantize: Any = QUANTIZATIONS[kind]
    return wick.load(archive, threads=THREADS, quantize=quantize)


def embeddings(encode: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Of each passage: the mean of its tokens' states, at unit length."""
    means = np.array([np.asarray(encode(p[None]))[0].mean(0) for p in np.load(PASSAGES)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def least_cosine(got: np.ndarray, want: np.ndarray) -> float:
    return float((got * want).sum(1).min())


def perplexity(score: Callable[[np.ndarray], Any]) -> float:
    return float(np.exp(np.mean([np.asarray(score(w)).mean() for w in np.load(TEXT_WINDOWS)])))


def weight_bytes(build: Path, archive: Path, kind: str) -> float:
    option = ["--quantize", kind] if QUANTIZATIONS[kind] else []
    return json_of(build / "wick", "inspect", archive, "--json", *option)["weight_bytes"]


def in_turns(timers: Mapping[str, Callable[[], dict[str, float]]]) -> Figures:
    """Each timer's median figures, over rounds in which all have a turn."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {
        name: {key: statistics.median(r[name][key] for r in rounds) for key in rounds[0][name]}
        for name in timers
    }


def measure_minilm(build: Path) -> Figures:
    with ExitStack() as stack:
        engines = {title: stack.enter_context(closing(Peer(n))) for title, n in EMBEDDERS.items()}
        for engine in engines.values():
            engine.load(MINILM, THREADS)
        figures = in_turns({title: partial(e.time, RUNS) for title, e in engines.items()})
    session = peers.onnxruntime_session(MINILM.onnx_int8, THREADS)
    name = session.get_inputs()[0].name
    results = [embeddings(load(MINILM.archive, kind)) for kind in QUANTIZATIONS]
    results.append(embeddings(lambda tokens: session.run(None, {name: tokens})[0]))
    sizes = [weight_bytes(build, MINILM.archive, kind) for kind in QUANTIZATIONS]
    sizes.append(MINILM.onnx_int8.stat().st_size)
    for title, result, size in zip(EMBEDDERS, results, sizes, strict=True):
        figures[title] |= {"cosine": least_cosine(result, results[0]), "bytes": size}
    return figures


def time_decoder(model: Any) -> dict[str, float]:
    """As llama_cpp.time. A first call of each size makes its plan."""
    tokens = np.load(TEXT_WINDOWS)[0, :TOKENS]

    def per_second(pieces: np.ndarray) -> float:
        model.reset()
        model(pieces[0])
        model.reset()
        start = time.perf_counter()
        for piece in pieces:
            model(piece)
        return pieces.size / (time.perf_counter() - start)

    return {"prompt": per_second(tokens[None]), "decoding": per_second(tokens[:DECODED, None])}


def measure_smollm2(build: Path) -> Figures:
    theirs = json.loads(LLAMA_CPP_FIGURES.read_text()) if LLAMA_CPP_FIGURES.exists() else {}
    timers = {f"Wick, {k}": partial(time_decoder, load(DECODER, k)) for k in QUANTIZATIONS}
    figures = {f"Wick, {k}": {"bytes": weight_bytes(build, SCORER, k)} for k in QUANTIZATIONS}
    for kind in QUANTIZATIONS:
        figures[f"Wick, {kind}"]["perplexity"] = perplexity(load(SCORER, kind))
    for kind, known in theirs.items():
        figures[f"llama.cpp, {kind}"] = known
        if kind in llama_cpp.FORMATS:
            timer = partial(llama_cpp.time, gguf_path(kind), THREADS, TOKENS, DECODED)
            timers[f"llama.cpp, {kind}"] = timer
    times = in_turns(timers)
    return {title: known | times.get(title, {}) for title, known in figures.items()}


def minilm_section(figures: Figures) -> list[str]:
    rows = [
        [title, figure(f["bytes"] / 1e6), figure(f["median_ms"]), f"{f['cosine']:.4f}"]
        for title, f in figures.items()
    ]
    header = ["Engine", "Weights, MB", "ms per passage", "Least cosine to float32"]
    return [f"### all-MiniLM-L6-v2 at {TOKENS} tokens", table(header, rows)]


def smollm2_section(figures: Figures, bandwidth: float) -> list[str]:
    def speeds(f: dict[str, float]) -> list[str]:
        if "decoding" not in f:
            return [""] * 3
        share = f["bytes"] * f["decoding"] / 1e9 / bandwidth
        return [figure(f["prompt"]), figure(f["decoding"]), f"{share:.0%}"]

    exact = figures["Wick, float32"]["perplexity"]
    rows = [
        [title, figure(f["bytes"] / 1e6), *speeds(f)]
        + [f"{f['perplexity']:.2f}", f"{f['perplexity'] / exact - 1:+.1%}"]
        for title, f in figures.items()
    ]
    header = ["Engine", "Weights, MB", "Prompt, tokens/s", "Decoding, tokens/s"]
    header += [f"Share of {bandwidth:.1f} GB/s", "Perplexity", "Rise"]
    return ["### SmolLM2-135M-Instruct", table(header, rows)]


def run(build: Path) -> None:
    """Measures, prints the tables and writes them into the page."""
    if not is_prepared():
        subprocess.run([sys.executable, "-m", "bench.quantized_models"], check=True)
    sys.path.insert(0, str(build / "python"))
    peer = llama_cpp.describe(gguf_path("Q4_0")) if LLAMA_CPP_FIGURES.exists() else "no llama.cpp"
    parts = [f"Measured at {THREADS} threads on {report.describe_machine()}, {peer}."]
    parts += minilm_section(measure_minilm(build))
    decoding = measure_smollm2(build)
    limits = json_of(build / "bench_limits", THREADS)
    parts += smollm2_section(decoding, limits["gigabytes_per_second"])
    report.publish_topic("quantization.md", parts)
