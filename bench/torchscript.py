"""Times TorchScript archives.

Run as a module, it is one side of a comparison, which bench.engines.Peer drives.
"""

import json
import os
import statistics
import subprocess
import sys
import time
import warnings
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from bench import report
from bench.engines import Peer
from bench.files import CACHE, Files

FOLDER = CACHE / "torchscript"
SILERO, TRACED = FOLDER / "silero_vad.jit", FOLDER / "resnet18.pt"
SILERO_PACKAGE = "silero-vad==6.3"
RESNET = Files("resnet18")
RATE, CHUNK = 16000, 512
TOLERANCE = 1e-4
ROUNDS = 45

# Each workload's archive, what it is set against, and the calls in a turn.
WORKLOADS: dict[str, tuple[Path, str, Path, int]] = {
    "silero_vad": (SILERO, "PyTorch", SILERO, 300),
    "resnet18_traced": (TRACED, "its .pt2", RESNET.archive, 4),
}


def fetch_silero() -> None:
    """Only one file of the package is needed, and none of what it depends on."""
    command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", str(FOLDER)]
    subprocess.run([*command, SILERO_PACKAGE], check=True)
    with zipfile.ZipFile(next(FOLDER.glob("silero_vad-*.whl"))) as wheel:
        SILERO.write_bytes(wheel.read("silero_vad/data/silero_vad.jit"))


def trace_resnet() -> None:
    import torch

    from bench import prepare, workloads

    if not RESNET.cost.exists():
        prepare.prepare(RESNET)
    model, inputs = workloads.build(RESNET.name)
    torch.jit.save(torch.jit.trace(model, inputs, check_trace=False), str(TRACED))


def voice(seconds: int) -> np.ndarray:
    """Syllables of a gliding pitch under two moving formants, with pauses, in faint noise."""
    t = np.arange(seconds * RATE) / RATE
    pitch = 130 + 30 * np.sin(2 * np.pi * 0.9 * t)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    formants = (550 + 250 * np.sin(2 * np.pi * 2.3 * t), 1500 + 600 * np.sin(2 * np.pi * 1.7 * t))
    sound = np.zeros_like(t)
    for harmonic in range(1, 30):
        gain = sum(1 / (1 + ((harmonic * pitch - formant) / 100) ** 2) for formant in formants)
        sound += gain * np.sin(harmonic * phase)
    loudness = np.abs(np.sin(2 * np.pi * 2 * t)) * (t % 3 < 2)
    noise = np.random.default_rng(0).normal(0, 1e-3, len(t))
    return (0.1 * sound * loudness + noise).astype(np.float32)


def calls_of(workload: str) -> list[tuple[Any, ...]]:
    if workload == "resnet18_traced":
        return [tuple(np.load(RESNET.inputs).values())]
    sound = voice(10)
    return [(sound[None, at : at + CHUNK], RATE) for at in range(0, len(sound) - CHUNK, CHUNK)]


def open_model(
    engine: str, path: str, threads: int, calls: list[Any], stack: ExitStack
) -> Callable[..., Any]:
    """Also turns the calls' arrays into the engine's own."""
    if engine != "PyTorch":
        import wick

        return wick.load(path, threads=threads)
    import torch

    torch.set_num_threads(threads)
    stack.enter_context(torch.inference_mode())
    calls[:] = [(torch.from_numpy(chunk), rate) for chunk, rate in calls]
    model: Callable[..., Any] = torch.jit.load(path)
    return model


def serve(stack: ExitStack) -> None:
    """The first request opens a model and gives its results. Each later one times a turn."""
    request = json.loads(sys.stdin.readline())
    # Cores differ in speed, so both sides get the same ones.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: request["threads"]])
    calls = calls_of(request["workload"])
    model = open_model(request["engine"], request["path"], request["threads"], calls, stack)
    print(
        json.dumps({"results": [np.asarray(model(*call)).tolist() for call in calls]}), flush=True
    )
    for line in sys.stdin:
        times = []
        for index in range(json.loads(line)["runs"]):
            call = calls[index % len(calls)]
            start = time.perf_counter()
            model(*call)
            times.append(time.perf_counter() - start)
        print(json.dumps({"median_ms": statistics.median(times) * 1e3}), flush=True)


def compare(workload: str, threads: int) -> dict[str, Any]:
    archive, against, its_archive, runs = WORKLOADS[workload]
    with (
        closing(Peer("serve", __spec__.name)) as own,
        closing(Peer("serve", __spec__.name)) as peer,
    ):
        got = own.ask(workload=workload, engine="Wick", path=str(archive), threads=threads)
        want = peer.ask(workload=workload, engine=against, path=str(its_archive), threads=threads)
        error = float(np.abs(np.subtract(got["results"], want["results"])).max())
        if not error <= TOLERANCE:
            sys.exit(f"{workload} differs from {against} by {error:.1e}")
        turns = [[side.time(runs)["median_ms"] for side in (own, peer)] for _ in range(ROUNDS)]
    wick_ms, peer_ms = map(statistics.median, zip(*turns, strict=True))
    facts = {"workload": workload, "threads": threads, "peer": against, "error": error}
    return facts | {"wick_ms": wick_ms, "peer_ms": peer_ms}


def measure(thread_counts: Sequence[int]) -> list[dict[str, Any]]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not SILERO.exists():
        fetch_silero()
    if not TRACED.exists():
        trace_resnet()
    return [compare(workload, threads) for workload in WORKLOADS for threads in thread_counts]


def results_table(measured: list[dict[str, Any]]) -> str:
    rows = [
        [
            m["workload"],
            str(m["threads"]),
            report.figure(m["wick_ms"]),
            m["peer"],
            report.figure(m["peer_ms"]),
        ]
        + [f"{m['peer_ms'] / m['wick_ms']:.2f}x", f"{m['error']:.0e}"]
        for m in measured
    ]
    header = ["Workload", "Threads", "Wick, ms", "Against", "Its ms", "Lead", "Largest difference"]
    return report.table(header, rows)


def run(build: Path) -> None:
    machine = f"Measured on {report.describe_machine()}."
    report.publish_topic("torchscript.md", [machine, results_table(measure((2, 1)))])


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    with ExitStack() as stack:
        serve(stack)


if __name__ == "__main__":
    main()
