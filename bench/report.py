"""The benchmark's results as Markdown tables and a chart."""

import json
import platform
import re
import statistics
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.files import FROM_PYTHON, LARGE, Files

TITLES = {
    "wick": "Wick",
    "eager": "PyTorch eager",
    "compile": "torch.compile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
# Weights that might stay in a last-level cache are not bound by memory.
LARGEST_CACHE = 64 << 20


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    processor = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        processor += f" (family {facts['cpu family']}, model {facts['model']})"
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "onnxruntime", "openvino"))
    return f"{processor}; {packages}"


def lead(times: dict[str, float]) -> float:
    """The fastest peer's time over Wick's."""
    return min(ms for engine, ms in times.items() if engine != "wick") / times["wick"]


def share_of_limit(name: str, ms: float, limits: dict[str, float]) -> str:
    cost = json.loads(Files(name).cost.read_text())
    shares = {"FMA": cost["flops"] / limits["gflops"] / 1e6 / ms}
    if cost["weight_bytes"] > LARGEST_CACHE:
        shares["memory"] = cost["weight_bytes"] / limits["gigabytes_per_second"] / 1e6 / ms
    limit = max(shares, key=lambda kind: shares[kind])
    return f"{shares[limit]:.0%} of {limit}"


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def thread_count(threads: str) -> str:
    return "1 thread" if threads == "1" else f"{threads} threads"


def times_section(threads: str, results: dict[str, Any]) -> list[str]:
    limits, times = results["limits"], results["times"]
    engines = [TITLES[engine] for engine in next(iter(times.values()))]
    rows = [
        [name, *map(figure, t.values()), f"{lead(t):.2f}x", share_of_limit(name, t["wick"], limits)]
        for name, t in times.items()
    ]
    parts = [
        f"### Milliseconds per run at {thread_count(threads)}",
        f"Measured limits: {limits['gflops']:.0f} GFLOP/s of FMA, "
        f"{limits['gigabytes_per_second']:.1f} GB/s from memory.",
        table(["Workload", *engines, "Wick's lead", "Wick's share"], rows),
    ]
    if all(name in times for name in LARGE):
        mean = statistics.geometric_mean(lead(times[name]) for name in LARGE)
        parts.append(f"Geometric mean of the lead over the first eight: **{mean:.2f}x**.")
    return parts


def rows_of(results: dict[str, Any], key: str) -> list[tuple[str, str, dict[str, float]]]:
    return [
        (name, threads, values)
        for threads, measured in results["threads"].items()
        for name, values in measured[key].items()
    ]


def start_up_section(results: dict[str, Any]) -> list[str]:
    rows = [
        [name, threads, *(figure(ms[engine]) for engine in ("wick", "onnxruntime", "pytorch"))]
        for name, threads, ms in rows_of(results, "start_up")
    ]
    header = ["Workload", "Threads", "Wick", "ONNX Runtime", "PyTorch"]
    return ["### Milliseconds to the first result", table(header, rows)] if rows else []


def memory_section(results: dict[str, Any]) -> list[str]:
    rows = [
        [name, threads, *(figure(size[key] / 1e6) for key in ("wick", "onnxruntime", "arena"))]
        + [f"{size['arena'] / size['live']:.2f}x"]
        for name, threads, size in rows_of(results, "memory")
    ]
    header = ["Workload", "Threads", "Wick", "ONNX Runtime", "Wick's arena", "Arena over live"]
    return ["### Peak memory in MB", table(header, rows)] if rows else []


def planning_section(planning: dict[str, float]) -> list[str]:
    return [
        "### Planning",
        f"MiniLM with a length that it has not seen is planned in {planning['median_ms']:.2f} ms "
        f"(the median; at worst {planning['worst_ms']:.2f} ms). Over {planning['shapes']} "
        f"input shapes, resident memory is {planning['early_bytes'] / 1e6:.1f} MB after the first "
        f"tenth and {planning['late_bytes'] / 1e6:.1f} MB after the last.",
    ]


def add_section(ns: dict[str, float]) -> list[str]:
    calls = {
        "wick_numpy": "`wick.ops.aten.add.Tensor` on NumPy arrays",
        "wick_own": "the same on `wick.Tensor`s",
        "wick_torch": "the same on `torch.Tensor`s",
        "torch_boxed": "`torch.ops.aten.add.Tensor`",
        "torch_add": "`torch.add`",
    }
    rows = [[call, figure(ns[k]), f"{ns[k] / ns['torch_boxed']:.2f}"] for k, call in calls.items()]
    header = ["Call", "Nanoseconds", "Share of PyTorch's boxed call"]
    return ["### One `add` of 4 x 4 tensors, from Python", table(header, rows)]


def gradients_section(measured: list[dict[str, Any]]) -> list[str]:
    rows = [
        [m["workload"], str(m["threads"]), figure(m["wick_ms"]), figure(m["eager_ms"])]
        + [f"{m['eager_ms'] / m['wick_ms']:.2f}x"]
        + [figure(m[key] / 1e6) if key in m else "" for key in ("wick_bytes", "eager_bytes")]
        for m in measured
    ]
    header = ["Workload", "Threads", "Wick, ms", "PyTorch eager, ms", "Wick's lead"]
    return ["### Forces and training", table([*header, "Wick, MB", "PyTorch eager, MB"], rows)]


def markdown(results: dict[str, Any]) -> str:
    parts = [
        f"Measured on {results['machine']}. Peers are called from Python. So is Wick on "
        f"{' and '.join(FROM_PYTHON)}, and from C on the others."
    ]
    for threads, measured in results["threads"].items():
        parts += times_section(threads, measured)
    parts += start_up_section(results) + memory_section(results)
    if "gradients" in results:
        parts += gradients_section(results["gradients"])
    if "add" in results:
        parts += add_section(results["add"])
    if "planning" in results:
        parts += planning_section(results["planning"])
    parts += ["### Size", f"The stripped `libwick.so` is {results['library_bytes'] / 1e6:.2f} MB."]
    return "\n\n".join(parts)


def draw_chart(results: dict[str, Any], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wick"})
    chart = Figure(figsize=(10, 4.5), layout="constrained")
    panels = chart.subplots(1, len(results["threads"]), sharey=True, squeeze=False)[0]
    for panel, (threads, measured) in zip(panels, results["threads"].items(), strict=True):
        for place, (engine, title) in enumerate(TITLES.items()):
            ratios = [measured["times"][n][engine] / measured["times"][n]["wick"] for n in LARGE]
            rows = [row + (place - 2) * 0.17 for row in range(len(LARGE))]
            color = "#d9480f" if engine == "wick" else str(0.95 - 0.17 * place)
            panel.barh(rows, ratios, 0.16, label=title, color=color)
        panel.set(title=thread_count(threads), xlabel="time over Wick's (shorter is faster)")
        panel.axvline(1, color="#d9480f", linewidth=0.6)
    panels[0].set_yticks(range(len(LARGE)), LARGE)
    panels[0].invert_yaxis()
    panels[-1].legend(loc="lower right")
    chart.savefig(path, metadata={"Date": None})


def replace_results(page: Path, text: str) -> None:
    marked = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
    page.write_text(marked.sub(lambda _: text + "\n", page.read_text()))


def publish_topic(page: str, parts: list[str]) -> None:
    """Prints the tables of a topic that has a page of its own, and writes them there."""
    text = "\n\n".join(parts)
    print(text)
    replace_results(Path("docs") / page, text)


def publish(results: dict[str, Any], docs: Path) -> None:
    """Replaces the marked part of performance.md, and its chart."""
    replace_results(docs / "performance.md", markdown(results))
    draw_chart(results, docs / "performance.svg")
