"""Forces and training steps, beside PyTorch eager. Each engine has a process of its own for each
workload, python -m bench.gradients ENGINE, so that its peak memory is that workload's."""

import importlib
import itertools
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from bench.engines import Peer
from bench.files import CHECKED_STEPS, GRADIENTS, OPTIMIZERS, Files
from bench.peers import Run, arrays, median_ms, memory_bytes, relative_error

ENGINES = ("wick", "eager")
# No two engines drop the same elements, so a twin that drops none is checked in its place.
CHECKED_AS = {"train_minilm": "train_minilm_without_dropout"}
TOLERANCES = {"forces": 1e-10, "train": 1e-4}
# Rounds, and the runs in a turn. A step of training is too long to need warming up again.
FORCE_TURNS, TRAINING_TURNS = (9, 3), (3, 1)


def is_training(name: str) -> bool:
    return name in OPTIMIZERS


def files_of(name: str) -> Files:
    return Files(name if is_training(name) else "forces")


def on_atoms(energy_and_forces: Callable[..., Any], name: str) -> Run:
    """With changing edges, each call has one pair fewer than the one before."""
    positions, pairs, shifts, strain = arrays(files_of(name))
    counts = itertools.count(len(pairs), -1 if name == "forces_changing_edges" else 0)

    def run() -> np.ndarray:
        count = next(counts)
        energy, gradient = energy_and_forces(positions, pairs[:count], shifts[:count], strain)
        return np.append(gradient, energy)

    return run


def load_wick(name: str, threads: int) -> Run:
    import wick

    model = wick.load(files_of(name).archive, threads=threads)
    if is_training(name):
        trainer, inputs = model.trainer(**OPTIMIZERS[name]), arrays(files_of(name))
        return lambda: trainer(*inputs)
    gradient = model.gradient(wrt=["positions"])

    def energy_and_forces(*inputs: np.ndarray) -> tuple[Any, Any]:
        gradients, energy = gradient(*inputs)
        return energy, gradients["positions"]

    return on_atoms(energy_and_forces, name)


def load_eager(name: str, threads: int) -> Run:
    import torch

    torch.set_num_threads(threads)
    if is_training(name):
        from bench.gradient_workloads import training_step

        return training_step(name)
    from bench.force_workload import energy_and_forces

    return on_atoms(energy_and_forces(), name)


def checked_result(name: str, run: Run) -> np.ndarray:
    """The first few losses, of which the later depend on the gradients and on the optimizer."""
    return np.array([float(run()) for _ in range(CHECKED_STEPS)]) if is_training(name) else run()


def import_libraries(engine: str, name: str) -> None:
    """Those that are imported lazily too, so that their memory is not held against PyTorch."""
    modules = ["wick"] if engine == "wick" else ["bench.force_workload"]
    if engine == "eager" and is_training(name):
        modules += ["bench.gradient_workloads", "torch._dynamo"]
        modules += [f"transformers.models.{m}.modeling_{m}" for m in ("bert", "resnet")]
    for module in modules:
        importlib.import_module(module)


def serve(engine: str) -> None:
    load = load_wick if engine == "wick" else load_eager
    imported_bytes = 0
    run: Run = lambda: None  # noqa: E731
    for request in map(json.loads, sys.stdin):
        answer: dict[str, float] = {}
        if name := request.get("load") or request.get("check"):
            import_libraries(engine, name)
            imported_bytes = imported_bytes or memory_bytes("VmRSS")
            del run
            run = load(name, request["threads"])
        if "check" in request:
            answer["error"] = relative_error(checked_result(name, run), files_of(name))
        elif "load" in request:
            run()
        else:
            answer["median_ms"] = median_ms(run, request["runs"], warm_up=request["runs"] > 1)
        answer["peak_bytes"] = memory_bytes("VmHWM") - imported_bytes
        print(json.dumps(answer), flush=True)


def race(peers: dict[str, Peer], name: str, threads: int) -> dict[str, dict[str, float]]:
    for peer in peers.values():
        peer.ask(load=name, threads=threads)
    turns: dict[str, list[dict[str, float]]] = {engine: [] for engine in peers}
    rounds, runs = TRAINING_TURNS if is_training(name) else FORCE_TURNS
    for engine in [*peers] * rounds:
        turns[engine].append(peers[engine].ask(runs=runs))
    return {
        engine: {
            "median_ms": statistics.median(answer["median_ms"] for answer in answers),
            "peak_bytes": answers[-1]["peak_bytes"],
        }
        for engine, answers in turns.items()
    }


def check(name: str, threads: int) -> None:
    """Against the results that PyTorch gave when the workload was exported."""
    with closing(Peer("wick", "bench.gradients")) as peer:
        error = peer.ask(check=CHECKED_AS.get(name, name), threads=threads)["error"]
    if not error <= TOLERANCES[name.partition("_")[0]]:
        sys.exit(f"wick is off by {error:.1e} of the largest result on {name}")


def measure(names: Sequence[str], thread_counts: Sequence[int]) -> list[dict[str, Any]]:
    """Peak memory is taken at the first number of threads, while the processes are fresh."""
    needed = {files_of(n) for n in (*GRADIENTS, *CHECKED_AS.values())}
    if missing := sorted(files.name for files in needed if not files.expected.exists()):
        subprocess.run([sys.executable, "-m", "bench.gradient_workloads", *missing], check=True)
    rows = []
    for name in names:
        check(name, thread_counts[0])
        with ExitStack() as stack:
            peers = {e: stack.enter_context(closing(Peer(e, "bench.gradients"))) for e in ENGINES}
            for threads in thread_counts:
                results = race(peers, name, threads)
                row: dict[str, Any] = {"workload": name, "threads": threads}
                row |= {f"{e}_ms": results[e]["median_ms"] for e in ENGINES}
                if threads == thread_counts[0]:
                    row |= {f"{e}_bytes": results[e]["peak_bytes"] for e in ENGINES}
                line = "  ".join(f"{e} {results[e]['median_ms']:.4g}" for e in ENGINES)
                print(f"{name} at {threads}: {line} ms", file=sys.stderr)
                rows.append(row)
    return rows


if __name__ == "__main__":
    serve(sys.argv[1])
