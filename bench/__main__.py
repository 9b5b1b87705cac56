"""Times Wick beside its peers, and writes the results into docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from bench import distributed, gradients, quantized, report, scaling, torchscript
from bench.engines import Peer, Wick, json_of
from bench.files import DYNAMIC_MINILM, FROM_PYTHON, GRADIENTS, LARGE, WORKLOADS, Files

PEERS = ("eager", "compile", "onnxruntime", "openvino")
START_UP = ("resnet50", "minilm_128", "mlp")
TOLERANCE = 1e-4
TURN_MS = 250
# Each writes its results into the page that describes it.
TOPICS = {
    "quantized": quantized.run,
    "distributed": distributed.run,
    "torchscript": torchscript.run,
    "scaling": scaling.run,
}

Engine = Wick | Peer


def race(engines: dict[str, Engine], files: Files, threads: int, rounds: int) -> dict[str, float]:
    """Each engine's median, over the rounds, of its median time in a turn."""

    def load_and_check(engine: Engine) -> float:
        engine.load(files, threads)
        return engine.error(files)

    # Loading is not timed, so it alone may overlap.
    with ThreadPoolExecutor(len(engines)) as pool:
        errors = dict(zip(engines, pool.map(load_and_check, engines.values()), strict=True))
    for name, error in errors.items():
        if not error <= TOLERANCE:
            sys.exit(f"{name} is off by {error:.1e} of the largest output on {files.name}")
    runs = {
        n: max(2, round(TURN_MS / engine.time(1)["median_ms"])) for n, engine in engines.items()
    }

    turns: dict[str, list[float]] = {name: [] for name in engines}
    order = list(engines)
    for _ in range(rounds):
        for name in order:
            turns[name].append(engines[name].time(runs[name])["median_ms"])
        order.append(order.pop(0))
    return {name: statistics.median(times) for name, times in turns.items()}


def wall_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def start_up(wick: Wick, files: Files, threads: int) -> dict[str, float]:
    """From process start for Wick and PyTorch; from session creation for ONNX Runtime."""

    def fresh(name: str) -> float:
        with closing(Peer(name)) as peer:
            peer.load(files, threads)
            return peer.first_result_ms

    wick.load(files, threads)
    return {
        "wick": statistics.median(wall_ms(wick.run) for _ in range(7)),
        "onnxruntime": statistics.median(fresh("onnxruntime") for _ in range(3)),
        "pytorch": wall_ms(lambda: fresh("exported")),
    }


def memory(wick: Wick, files: Files, threads: int) -> dict[str, float]:
    wick.load(files, threads)
    plan = json_of(wick.program, "inspect", *wick.arguments, "--plan", "--json")
    with closing(Peer("onnxruntime")) as peer:
        peer.load(files, threads)
        return {
            "wick": wick.time(2)["peak_bytes"],
            "onnxruntime": peer.time(2)["peak_bytes"],
            "arena": plan["arena_bytes"],
            "live": plan["live_bytes"],
        }


def library_bytes(build: Path) -> int:
    stripped = build / "libwick.stripped.so"
    subprocess.run(["strip", "-o", stripped, build / "libwick.so"], check=True)
    return stripped.stat().st_size


def measure(options: argparse.Namespace, wick: Wick, threads: int) -> dict[str, Any]:
    results: dict[str, Any] = {"limits": json_of(options.build / "bench_limits", threads)}
    results["times"] = {}
    with ExitStack() as stack:
        peers = {n: stack.enter_context(closing(Peer(n))) for n in ("wick", *options.peers)}
        for name in options.workloads:
            engines: dict[str, Engine] = {**peers}
            if name not in FROM_PYTHON:
                engines["wick"] = wick
            times = results["times"][name] = race(engines, Files(name), threads, options.rounds)
            line = "  ".join(f"{engine} {ms:.4g}" for engine, ms in times.items())
            print(f"{name} at {threads}: {line} ms  ({report.lead(times):.2f}x)", file=sys.stderr)
    chosen = [] if options.times_only else options.workloads
    results["start_up"] = {n: start_up(wick, Files(n), threads) for n in START_UP if n in chosen}
    results["memory"] = {n: memory(wick, Files(n), threads) for n in LARGE if n in chosen}
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--gradients", nargs="+", choices=GRADIENTS, help="time these alone")
    parser.add_argument("--topics", nargs="+", choices=TOPICS, help="time these alone")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", nargs="+", type=int, default=(2, 1))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--times-only", action="store_true", help="skip start-up and memory")
    parser.add_argument("--build", type=Path, default=Path("build"))
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    os.environ["PYTHONPATH"] = str(options.build / "python")
    if options.topics:
        for topic in options.topics:
            TOPICS[topic](options.build)
        return
    if options.gradients:
        print(
            *report.gradients_section(gradients.measure(options.gradients, options.threads)),
            sep="\n\n",
        )
        return
    if not (all(Files(n).cost.exists() for n in options.workloads) and DYNAMIC_MINILM.exists()):
        subprocess.run([sys.executable, "-m", "bench.prepare", *options.workloads], check=True)
    wick = Wick(options.build / "wick")
    results: dict[str, Any] = {
        "machine": report.describe_machine(),
        "library_bytes": library_bytes(options.build),
        "threads": {str(threads): measure(options, wick, threads) for threads in options.threads},
    }
    if not options.times_only:
        with closing(Peer("wick")) as peer:
            results["add"] = peer.ask(add=True)
        results["planning"] = json_of(options.build / "bench_planning", DYNAMIC_MINILM)
    if options.workloads is WORKLOADS:
        results["gradients"] = gradients.measure(GRADIENTS, options.threads)
    (options.build / "bench.json").write_text(json.dumps(results, indent=1))
    print(report.markdown(results))
    is_whole = options.workloads is WORKLOADS and options.peers is PEERS
    if is_whole and not options.times_only:
        report.publish(results, Path("docs"))
        for run in TOPICS.values():
            run(options.build)


if __name__ == "__main__":
    main()
