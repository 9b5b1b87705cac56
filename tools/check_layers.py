"""Checks that no folder of src/ includes a later layer, and that examples use the public API."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = (
    "base",
    "kernels",
    "tensor",
    "dispatch",
    "prims",
    "graph",
    "passes",
    "script",
    "autograd",
    "plan",
    "subclasses",
    "formats",
    "program",
    "opinfo",
    "dist",
)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def included_layer(root: Path, file: Path, name: str) -> str | None:
    """The folder of src/ in which an #include of `name` finds its header, if any."""
    for folder in (file.parent, root / "src"):
        header = Path(os.path.normpath(folder / name))
        if header.is_file():
            inside = header.is_relative_to(root / "src")
            return header.relative_to(root / "src").parts[0] if inside else None
    return None


def forbidden_includes(root: Path, folder: str, allowed: tuple[str, ...]) -> Iterator[str]:
    for file in sorted((root / folder).rglob("*")):
        if file.suffix not in (".c", ".h", ".inc"):
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            layer = included_layer(root, file, match[1]) if match else None
            if layer and layer not in allowed:
                yield f"{file.relative_to(root)}:{number}: {folder}/ may not include src/{layer}/"


def violations(root: Path) -> Iterator[str]:
    for entry in sorted((root / "src").iterdir()):
        if entry.name in LAYERS:
            allowed = LAYERS[: LAYERS.index(entry.name) + 1]
            yield from forbidden_includes(root, f"src/{entry.name}", allowed)
        else:
            yield f"src/{entry.name} is not one of the layers: {', '.join(LAYERS)}"
    for folder in ("include", "examples"):
        yield from forbidden_includes(root, folder, ())


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    sys.exit("\n".join(violations(root.resolve())) or None)
