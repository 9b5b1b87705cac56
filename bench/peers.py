"""One peer engine in a process of its own: python -m bench.peers ENGINE.

It answers one line of JSON for each that it reads. An engine is imported only when asked for, so
none shares a process with another's thread pool.
"""

import json
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.files import CACHE, Files

Run = Callable[[], Any]


def arrays(files: Files) -> list[np.ndarray]:
    return list(np.load(files.inputs).values())


def load_pytorch(files: Files, threads: int, compiled: bool) -> Run:
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "inductor"))
    import torch
    import torch._inductor.config

    from bench import workloads

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model, _ = workloads.build(files.name)
    inputs = [torch.from_numpy(array) for array in arrays(files)]
    if compiled:
        torch.compiler.reset()
        torch._inductor.config.freezing = True
        function = torch.compile(model, dynamic=False)
        return lambda: function(*inputs)

    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        # PyTorch's own advice for convolutional networks on a CPU.
        for weight in model.parameters():
            if weight.dim() == 4:
                weight.data = weight.contiguous(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda: model(*inputs))


def load_exported(files: Files, threads: int) -> Run:
    """How PyTorch runs the archive itself, for start-up time."""
    import torch

    torch.set_num_threads(threads)
    module = torch.export.load(files.archive).module()
    inputs = [torch.from_numpy(array) for array in arrays(files)]
    return torch.no_grad()(lambda: module(*inputs))


def onnxruntime_session(path: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def load_onnxruntime(files: Files, threads: int, quantized: bool = False) -> Run:
    session = onnxruntime_session(files.onnx_int8 if quantized else files.onnx, threads)
    feed = {port.name: x for port, x in zip(session.get_inputs(), arrays(files), strict=True)}
    return lambda: session.run(None, feed)[0]


def load_openvino(files: Files, threads: int) -> Run:
    # Without this module OpenVINO uses a stub of its own, and reports nothing to anyone.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = openvino.Core().compile_model(files.onnx, "CPU", settings).create_infer_request()
    # Setting the inputs once and reading the result in place spares it Python's conversions.
    for index, array in enumerate(arrays(files)):
        request.set_input_tensor(index, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True)[0]


def load_wick(files: Files, threads: int, quantize: Any = None) -> Run:
    import wick

    model, inputs = wick.load(files.archive, threads=threads, quantize=quantize), arrays(files)
    return lambda: model(*inputs)


LOADERS: dict[str, Callable[[Files, int], Run]] = {
    "wick": load_wick,
    "wick_int8": lambda files, threads: load_wick(files, threads, "int8"),
    "wick_int4": lambda files, threads: load_wick(files, threads, "int4"),
    "eager": lambda files, threads: load_pytorch(files, threads, compiled=False),
    "compile": lambda files, threads: load_pytorch(files, threads, compiled=True),
    "exported": load_exported,
    "onnxruntime": load_onnxruntime,
    "onnxruntime_int8": lambda files, threads: load_onnxruntime(files, threads, quantized=True),
    "openvino": load_openvino,
}


def relative_error(result: np.ndarray, files: Files) -> float:
    """The largest difference from PyTorch eager's result, as a share of its largest value."""
    expected = np.load(files.expected)
    if result.shape != expected.shape:
        return float("inf")
    return float(np.abs(result - expected).max() / np.abs(expected).max())


def median_ms(run: Run, runs: int, warm_up: bool = True) -> float:
    if warm_up:
        run()
    times = []
    for _ in range(runs):
        start = time.perf_counter_ns()
        run()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / 1e6


def add_costs() -> dict[str, float]:
    """Nanoseconds for a call on 4 x 4 tensors, in turns, so that all meet the same machine."""
    import torch

    import wick

    torch.set_num_threads(1)
    x = torch.randn(4, 4)
    ours = wick.ops.aten.add.Tensor
    calls = {
        "wick_numpy": (ours, x.numpy()),
        "wick_own": (ours, wick.Tensor(x)),
        "wick_torch": (ours, x),
        "torch_boxed": (torch.ops.aten.add.Tensor, x),
        "torch_add": (torch.add, x),
    }
    timers = {
        name: timeit.Timer("add(x, x)", globals={"add": add, "x": operand})
        for name, (add, operand) in calls.items()
    }
    turns = [{name: t.timeit(1000) * 1e6 for name, t in timers.items()} for _ in range(51)]
    return {name: statistics.median(turn[name] for turn in turns) for name in timers}


def memory_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def main() -> None:
    engine = sys.argv[1]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    interpreter_bytes = memory_bytes("VmRSS")
    if engine == "onnxruntime":
        import onnxruntime  # noqa: F401 (its start-up is counted from the session's creation)

    run: Run = lambda: None  # noqa: E731
    for request in map(json.loads, sys.stdin):
        answer: dict[str, float]
        if "load" in request:
            del run
            start = time.perf_counter()
            run = LOADERS[engine](Files(request["load"]), request["threads"])
            run()
            answer = {"first_result_ms": (time.perf_counter() - start) * 1e3}
        elif "add" in request:
            answer = add_costs()
        elif "check" in request:
            answer = {"error": relative_error(np.asarray(run()), Files(request["check"]))}
        else:
            answer = {"median_ms": median_ms(run, request["runs"])}
        answer["peak_bytes"] = memory_bytes("VmHWM") - interpreter_bytes
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
