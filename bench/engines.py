"""The engines as the benchmark drives them: by the command line, or in Python through a pipe."""

import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.files import Files
from bench.peers import relative_error


def json_of(*command: object) -> dict[str, Any]:
    done = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


class Wick:
    """Timed from C, by `wick bench`, in a new process for each round."""

    def __init__(self, program: Path) -> None:
        self.program = program
        self.arguments: list[str] = []

    def load(self, files: Files, threads: int) -> None:
        self.arguments = [str(files.archive), str(files.inputs), "--threads", str(threads)]

    def run(self, *options: str) -> None:
        command = [str(self.program), "run", *self.arguments, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def error(self, files: Files) -> float:
        with tempfile.TemporaryDirectory() as folder:
            self.run("-o", f"{folder}/result.npy")
            return relative_error(np.load(f"{folder}/result.npy"), files)

    def time(self, runs: int) -> dict[str, float]:
        answer = json_of(self.program, "bench", *self.arguments, "--runs", runs, "--json")
        return {"median_ms": answer["median_ms"], "peak_bytes": answer["peak_rss_bytes"]}

    def close(self) -> None:
        pass


class Peer:
    """Timed from Python. Its process is stopped between turns, so that no thread of it can poll."""

    def __init__(self, name: str, module: str = "bench.peers") -> None:
        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, **request: object) -> dict[str, float]:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.name} failed on {request}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def load(self, files: Files, threads: int) -> None:
        self.first_result_ms = self.ask(load=files.name, threads=threads)["first_result_ms"]

    def error(self, files: Files) -> float:
        return self.ask(check=files.name)["error"]

    def time(self, runs: int) -> dict[str, float]:
        return self.ask(runs=runs)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
