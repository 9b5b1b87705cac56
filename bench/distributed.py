"""A model split over two ranks, and the cost model that predicts more. See docs/distributed.md."""

import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import report
from bench.files import Files
from bench.peers import relative_error
from bench.report import figure, table

LLAMA = Files("llama_1gb")
RANKS = 2
PROMPT, STEP = TOKENS = (128, 1)
RUNS = {PROMPT: 3, STEP: 15}
ROUNDS = 3
TOLERANCE = 1e-4
LOCAL_MPI = Path(__file__).parents[1] / "tools" / "local_mpi.sh"

# Open MPI's names for them.
LINKS = {"shared memory": "self,vader", "TCP on loopback": "self,tcp"}
# A link is fitted to the first and the last of these all-reduces, and checked on the others.
MESSAGE_BYTES = (4, 8 << 10, 128 << 10, 1 << 20, 4 << 20)
REPEATS = 20
ALL_REDUCES = f"""
import torch

def main(x: torch.Tensor) -> torch.Tensor:
    for _ in range({REPEATS}):
        x = torch.ops.wick.all_reduce(x, "sum", "0")
    return x
"""
DIRECT_BYTES = 1 << 15  # as in src/dist/collective_kernels.c

# A kernel's name, and the bytes of the whole tensor.
Collective = tuple[str, int]


@dataclass(frozen=True)
class Link:
    latency_us: float
    gigabytes_per_second: float

    def exchange_us(self, ranks: int, bytes_to_each: float) -> float:
        return (ranks - 1) * (self.latency_us + bytes_to_each / self.gigabytes_per_second / 1e3)

    def collective_us(self, ranks: int, kernel: str, size: int) -> float:
        meeting = math.ceil(math.log2(ranks)) * self.latency_us
        if kernel != "all_reduce":
            return meeting + self.exchange_us(ranks, size / ranks)
        if ranks == 2 or (ranks - 1) * size <= DIRECT_BYTES:
            return meeting + self.exchange_us(ranks, size)
        return meeting + 2 * self.exchange_us(ranks, size / ranks)

    def run_ms(self, ranks: int, whole_ms: float, collectives: list[Collective]) -> float:
        return whole_ms / ranks + sum(self.collective_us(ranks, *c) for c in collectives) / 1e3


# Round figures for networks that are not measured here.
ASSUMED_LINKS = {"10 Gb Ethernet": Link(25, 1.1), "100 Gb InfiniBand": Link(2, 11)}


def tokens_file(count: int) -> Path:
    return LLAMA.folder / f"tokens_{count}.npy"


def launch(ranks: int, link: str, *command: object) -> list[dict[str, Any]]:
    """The JSON objects that the ranks print. Each has a core, and polls as it would in earnest."""
    settings = {"OMPI_MCA_btl": LINKS[link], "OMPI_MCA_mpi_yield_when_idle": "0"}
    words = [LOCAL_MPI, "mpirun", "-n", ranks, "--bind-to", "hwthread", *command, "--threads", 1]
    done = subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, env=os.environ | settings
    )
    return [json.loads(text) for text in re.split(rb"(?m)^(?=\{)", done.stdout) if text]


def time_all_reduces(wick: Path, link: str, folder: Path) -> list[float]:
    (folder / "reduce.py").write_text(ALL_REDUCES)
    times = []
    for size in MESSAGE_BYTES:
        np.save(folder / "x.npy", np.ones(size // 4, np.float32))
        command = (wick, "bench", folder / "reduce.py", folder / "x.npy", "--runs", 20, "--json")
        times.append(launch(RANKS, link, *command, "--shard")[0]["median_ms"] * 1e3 / REPEATS)
    return times


def fit(microseconds: list[float]) -> Link:
    """On two ranks an all-reduce takes two latencies, and sends its bytes once."""
    least, most = microseconds[0], microseconds[-1]
    return Link(least / 2, MESSAGE_BYTES[-1] / (most - least) / 1e3)


def planned_collectives(wick: Path, tokens: int) -> list[Collective]:
    command = (wick, "inspect", LLAMA.archive, tokens_file(tokens), "--plan", "--json", "--shard")
    found = []
    for step in launch(RANKS, "shared memory", *command)[0]["steps"]:
        if step["description"].endswith(f"over {RANKS} ranks"):
            shapes = re.findall(r"float32(\[[\d, ]*\])", step["description"])
            found.append((step["kernel"], 4 * max(math.prod(json.loads(s)) for s in shapes)))
    return found


def check(engine: str, error: float) -> None:
    if not error <= TOLERANCE:
        sys.exit(f"{engine} is off by {error:.1e} of the largest output on {LLAMA.name}")


def time_pytorch(folder: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "bench.llama"]
    ranks = [
        subprocess.Popen([*command, str(rank), folder / "meeting"], stdout=subprocess.PIPE)
        for rank in range(RANKS)
    ]
    try:
        answer = json.loads(ranks[0].communicate()[0].splitlines()[-1])
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    check("PyTorch", answer["error"])
    return answer["ms"]


def time_wick(wick: Path, tokens: int) -> dict[str, dict[str, float]]:
    """`copies` is a whole model on each core at once: the ranks share this machine's memory bus."""
    shared, tcp = LINKS
    command = (wick, "bench", LLAMA.archive, tokens_file(tokens), "--runs", RUNS[tokens], "--json")
    rounds = [
        {
            "alone": launch(1, shared, *command)[0],
            shared: launch(RANKS, shared, *command, "--shard")[0],
        }
        for _ in range(ROUNDS if tokens == PROMPT else 1)
    ]
    rounds[0][tcp] = launch(RANKS, tcp, *command, "--shard")[0]
    rounds[0]["copies"] = max(launch(RANKS, shared, *command), key=lambda rank: rank["median_ms"])
    return {
        way: {
            key: statistics.median(taken[way][key] for taken in rounds if way in taken)
            for key in ("median_ms", "peak_rss_bytes", "load_ms")
        }
        for way in rounds[0]
    }


def measure(wick: Path) -> dict[str, Any]:
    if not LLAMA.cost.exists():
        subprocess.run([sys.executable, "-m", "bench.llama"], check=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = (wick, "run", LLAMA.archive, tokens_file(PROMPT), "-o", folder / "logits.npy")
        launch(RANKS, "shared memory", *command, "--shard")
        check("Wick", relative_error(np.load(folder / "logits.npy"), LLAMA))
        return {
            "machine": report.describe_machine(),
            "weight_bytes": json.loads(LLAMA.cost.read_text())["weight_bytes"],
            "all_reduce_us": {link: time_all_reduces(wick, link, folder) for link in LINKS},
            "collectives": {str(n): planned_collectives(wick, n) for n in TOKENS},
            "wick": {str(n): time_wick(wick, n) for n in TOKENS},
            "pytorch": time_pytorch(folder),
        }


def times_section(results: dict[str, Any]) -> list[str]:
    prompt, step = (results["wick"][str(n)] for n in TOKENS)

    def row(title: str, prompt_ms: float, step_ms: float) -> list[str]:
        speed_up = prompt["alone"]["median_ms"] / prompt_ms
        return [title, figure(prompt_ms), f"{speed_up:.2f}x", figure(step_ms)]

    titles = {"alone": "Wick, 1 thread", **{link: f"Wick, 2 ranks, {link}" for link in LINKS}}
    rows = []
    for way, title in titles.items():
        peak, alone = (prompt[which]["peak_rss_bytes"] for which in (way, "alone"))
        rows.append(row(title, prompt[way]["median_ms"], step[way]["median_ms"]))
        rows[-1] += [f"{peak / 1e6:.0f} ({peak / alone:.0%})", figure(prompt[way]["load_ms"])]
    pytorch = [results["pytorch"][str(n)] for n in TOKENS]
    rows.append([*row("PyTorch, 2 ranks, gloo", *pytorch), "", ""])
    header = [
        "",
        f"{PROMPT} tokens, ms",
        "Speed-up",
        "1 token, ms",
        "Peak MB of a rank",
        "Load, ms",
    ]
    return [
        f"Measured on {results['machine']}. The weights are "
        f"{results['weight_bytes'] / 1e9:.2f} GB.",
        table(header, rows),
    ]


def check_section(results: dict[str, Any], links: dict[str, Link]) -> list[str]:
    def row(what: str, link: str, predicted: float, measured: float) -> list[str]:
        return [what, link, figure(predicted), figure(measured), f"{predicted / measured - 1:+.0%}"]

    rows = []
    for name, link in links.items():
        for size, us in list(zip(MESSAGE_BYTES, results["all_reduce_us"][name], strict=True))[1:-1]:
            predicted = link.collective_us(RANKS, "all_reduce", size)
            rows.append(row(f"all-reduce of {size >> 10} KiB, µs", name, predicted, us))
        for tokens, times in results["wick"].items():
            whole_ms = times["copies"]["median_ms"]
            predicted = link.run_ms(RANKS, whole_ms, results["collectives"][tokens])
            what = "1 token, ms" if tokens == str(STEP) else f"{tokens} tokens, ms"
            rows.append(row(what, name, predicted, times[name]["median_ms"]))
    header = ["What", "Link", "Predicted", "Measured", "Error"]
    return ["### The model against measurements, on 2 ranks", table(header, rows)]


def prediction_section(results: dict[str, Any], measured: dict[str, Link]) -> list[str]:
    links = measured | {f"{name} (assumed)": link for name, link in ASSUMED_LINKS.items()}
    whole_ms = results["wick"][str(STEP)]["alone"]["median_ms"]
    collectives = results["collectives"][str(STEP)]
    counts = [2**power for power in range(1, 7)]
    rows = [
        [name, figure(link.latency_us), figure(link.gigabytes_per_second)]
        + [figure(link.run_ms(ranks, whole_ms, collectives)) for ranks in counts]
        for name, link in links.items()
    ]
    return [
        "### Predicted milliseconds per token",
        f"**This is a prediction, not a measurement.** It takes {figure(whole_ms)} ms on one rank, "
        f"the plan's {len(collectives)} collectives on {sum(c[1] for c in collectives) >> 10} KiB, "
        "and a node with its own memory for each rank.",
        table(["Link", "Latency, µs", "GB/s", *(f"{n} ranks" for n in counts)], rows),
    ]


def markdown(results: dict[str, Any]) -> str:
    links = {name: fit(times) for name, times in results["all_reduce_us"].items()}
    parts = times_section(results) + check_section(results, links)
    return "\n\n".join(parts + prediction_section(results, links))


def run(build: Path) -> None:
    """Measures, prints the tables and writes them into the page."""
    results = measure(build / "wick")
    (build / "bench_distributed.json").write_text(json.dumps(results, indent=1))
    report.publish_topic("distributed.md", [markdown(results)])
