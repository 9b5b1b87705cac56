"""Runs each fuzz target until it has had so much processor time, and goes on past findings.

Each target has a folder with its corpus, its findings and their reports, and a record of its runs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

# A target that finds this many is better mended than run further.
MOST_FINDINGS = 25
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=6",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def fuzz_once(program: Path, target: str, folder: Path, seconds: float) -> tuple[float, int, bool]:
    """Returns the processor time, the number of inputs tried, and whether all of them passed."""
    options = {
        "max_len": seeds.TARGETS[target][1],
        "dict": folder / "dictionary",
        "artifact_prefix": f"{folder}/findings/",
        "timeout": 0,
        "detect_leaks": 0,
        "report_slow_units": 1000,
        "print_final_stats": 1,
    }
    command = [str(program), f"--target={target}", f"--seconds={seconds}"]
    command += [str(folder / "corpus"), str(folder / "seeds")]
    command += [f"-{name}={value}" for name, value in options.items()]
    with (folder / "log").open("wb") as log:
        environment = SANITIZER_OPTIONS | dict(os.environ)
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    report = (folder / "log").read_text(errors="replace")
    for finding in re.findall(r"Test unit written to (.*)", report):
        shutil.copy(folder / "log", f"{finding}.log")
    tried = sum(map(int, re.findall(r"number_of_executed_units: *(\d+)", report)))
    return usage.ru_utime + usage.ru_stime, tried, status == 0


def fuzz(program: Path, target: str, folder: Path, seconds: float) -> bool:
    for name in ("corpus", "findings"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    seeds.write_seeds(target, folder / "seeds")
    seeds.write_dictionary(target, folder / "dictionary")
    spent, tried, failures = 0.0, 0, 0
    while spent < seconds and failures < MOST_FINDINGS:
        time, count, passed = fuzz_once(program, target, folder, seconds - spent)
        spent, tried, failures = spent + time, tried + count, failures + (not passed)
        with (folder / "runs").open("a") as record:
            print(f"{time:.1f} {count} {'passed' if passed else 'failed'}", file=record)
    verdict = f"{failures} findings in {folder}/findings" if failures else "no findings"
    print(f"{target}: {tried:,} inputs in {spent:.0f} s, {verdict}", flush=True)
    return failures == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all: {', '.join(seeds.TARGETS)}")
    parser.add_argument("--program", type=Path, required=True, help="wick_fuzz")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.targets) - seeds.TARGETS.keys():
        parser.error(f"there is no target called {', '.join(sorted(unknown))}")

    def run(target: str) -> bool:
        return fuzz(options.program, target, options.folder / target, options.seconds)

    with ThreadPoolExecutor(options.jobs) as pool:
        return 0 if all(list(pool.map(run, options.targets or seeds.TARGETS))) else 1


if __name__ == "__main__":
    sys.exit(main())
