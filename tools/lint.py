"""Runs the linters, all or those named, on the whole tree. clang-tidy needs a configured build/."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
C_FOLDERS = ("bench", "cli", "examples", "include", "python", "src", "tests")
# The kernels are the same text for each instruction set, so the widest would only repeat AVX2.
SKIPPED_BUILD = "-DWK_BUILD_AVX512"
FILES_PER_PROCESS = 8

Command = list[str | Path]


def c_files(*suffixes: str) -> list[Path]:
    found = (file for folder in C_FOLDERS for file in (ROOT / folder).rglob("*"))
    return sorted(file for file in found if file.suffix in suffixes)


def python(*arguments: str) -> Command:
    return [sys.executable, *arguments]


def clang_format(fix: bool, scratch: Path) -> list[Command]:
    mode = ["-i"] if fix else ["--dry-run", "--Werror"]
    return [["clang-format", *mode, *c_files(".c", ".h", ".inc")]]


def clang_tidy(fix: bool, scratch: Path) -> list[Command]:
    sources = set(map(str, c_files(".c")))
    entries = [
        # Clang does not know GCC's scheduling flag, and warnings are the compiler's to enforce.
        entry | {"command": re.sub("-fno-schedule-insns|-Werror", "", entry["command"])}
        for entry in json.loads((ROOT / "build" / "compile_commands.json").read_text())
        if entry["file"] in sources and SKIPPED_BUILD not in entry["command"]
    ]
    if not entries:
        sys.exit("build/compile_commands.json has none of this tree's files")
    (scratch / "compile_commands.json").write_text(json.dumps(entries))
    files = sorted({entry["file"] for entry in entries})
    return [
        ["clang-tidy", "--quiet", "-p", scratch, *files[first : first + FILES_PER_PROCESS]]
        for first in range(0, len(files), FILES_PER_PROCESS)
    ]


def ruff(fix: bool, scratch: Path) -> list[Command]:
    return [
        python("-m", "ruff", "check", "--quiet", "--fix-only" if fix else "--no-fix"),
        python("-m", "ruff", "format", "--quiet", *([] if fix else ["--diff"])),
    ]


def mypy(fix: bool, scratch: Path) -> list[Command]:
    return [python("-m", "mypy", "--no-error-summary")]


def layers(fix: bool, scratch: Path) -> list[Command]:
    return [python("tools/check_layers.py")]


# mypy is first since it is one long process, beside which the others can run.
LINTERS: dict[str, Callable[[bool, Path], list[Command]]] = {
    "mypy": mypy,
    "ruff": ruff,
    "layers": layers,
    "clang-format": clang_format,
    "clang-tidy": clang_tidy,
}


def passes(command: Command) -> bool:
    done = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    # clang-tidy counts even what it suppresses in system headers.
    print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout), end="", flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linters", nargs="*", help=", ".join(LINTERS))
    parser.add_argument("--fix", action="store_true", help="let the formatters rewrite files")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.linters) - set(LINTERS):
        parser.error(f"there is no linter called {', '.join(unknown)}")

    names = options.linters or list(LINTERS)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        runs = [
            (name, pool.submit(passes, command))
            for name in names
            for command in LINTERS[name](options.fix, Path(scratch))
        ]
    if failed := {name for name, run in runs if not run.result()}:
        sys.exit(f"Failed: {', '.join(sorted(failed))}")
    print(f"Passed: {', '.join(names)}")


if __name__ == "__main__":
    main()
