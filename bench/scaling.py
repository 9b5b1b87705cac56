"""Shows that loading and planning grow linearly with a graph: python -m bench.scaling [CASE...]."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import huge_graphs as graphs
from bench import report
from bench.files import CACHE

SIZES = (10_000, 100_000)
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Case:
    file: str
    write: Callable[[int, Path], None]
    purpose: str = ""  # "grad" or "train"


def archive(shape: Callable[[graphs.Graph, int], None], purpose: str = "") -> Case:
    def write(nodes: int, path: Path) -> None:
        graphs.write_archive(graphs.graph_of(shape, nodes), path)

    return Case(f"{shape.__name__}.pt2", write, purpose)


def script(shape: Callable[[graphs.Graph, int], None]) -> Case:
    def write(nodes: int, path: Path) -> None:
        graphs.write_script(graphs.graph_of(shape, nodes), path)

    return Case(f"{shape.__name__}.py", write)


CASES = {
    f"{case.file} {case.purpose}".strip(): case
    for case in (
        archive(graphs.chain),
        archive(graphs.chain, "grad"),
        archive(graphs.fan),
        archive(graphs.live_buffers),
        archive(graphs.in_place_writes),
        archive(graphs.constants),
        archive(graphs.weights),
        archive(graphs.weights, "train"),
        archive(graphs.state),
        archive(graphs.inputs),
        script(graphs.chain),
        script(graphs.fan),
        script(graphs.live_buffers),
        script(graphs.in_place_writes),
        Case("branches.py", graphs.write_branches),
    )
}
# Training would double the time that they all take, so it is timed only when it is named.
USUAL = [name for name, case in CASES.items() if case.purpose != "train"]


def time_case(case: Case, nodes: int, build: Path, folder: Path) -> dict[str, float]:
    path = folder / f"{nodes}_{case.file}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        case.write(nodes, draft := path.with_suffix(".part"))
        draft.rename(path)
    command = [str(build / "bench_scaling"), str(path), case.purpose]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS)
    return json.loads(done.stdout)


def measure(
    build: Path, names: Iterable[str] = USUAL, sizes: Iterable[int] = SIZES
) -> dict[str, Any]:
    """Milliseconds of CPU time, by case and by number of nodes."""
    results: dict[str, Any] = {}
    for name in names:
        results[name] = {str(n): time_case(CASES[name], n, build, CACHE / "scaling") for n in sizes}
        print(f"{name}: {results[name]}", file=sys.stderr)
    return results


def results_table(scaling: dict[str, Any]) -> str:
    rows = []
    for name, by_size in scaling.items():
        few, many = by_size.values()
        times = [report.figure(ms[stage]) for stage in ("load_ms", "plan_ms") for ms in (few, many)]
        rows.append([f"`{name}`", *times, f"{sum(many.values()) / sum(few.values()):.1f}x"])
    sizes = [f"{int(nodes):,}" for nodes in next(iter(scaling.values()))]
    header = [f"{stage}, {nodes} nodes" for stage in ("Load", "Plan") for nodes in sizes]
    return report.table(["Graph", *header, "Growth"], rows)


def run(build: Path) -> None:
    machine = f"Milliseconds on {report.describe_machine()}."
    report.publish_topic("reliability.md", [machine, results_table(measure(build))])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--sizes", nargs=2, type=int, default=SIZES)
    parser.add_argument("--build", type=Path, default=Path("build"))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    results = measure(options.build, options.cases or USUAL, options.sizes)
    print(results_table(results))


if __name__ == "__main__":
    main()
