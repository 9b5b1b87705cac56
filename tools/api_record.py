"""Compares Wick's public surface with its record in api/, or with --update adds what is new.

A record has one fact on each line, chosen so that a compatible change only ever adds lines: a
struct that may grow has no line for its size, and each Python parameter has a line of its own.
"""

import argparse
import importlib
import inspect
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_NAME = re.compile(r"wk_|WK_")
PROBE = "probe_"
# Wick makes these and hands out pointers, or learns their size in another way than by `size`.
GROWS_WITHOUT_SIZE = {"wk_opinfo", "wk_opinfo_outcome", "wk_port", "wk_sampler"}


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


# C, as the compiler describes it in DWARF


def name_of(entry: DIE) -> str:
    name = entry.attributes.get("DW_AT_name")
    return name.value.decode() if name else ""


def type_of(entry: DIE) -> str:
    """The spelling of the type that `entry` has, read from right to left."""
    if "DW_AT_type" not in entry.attributes:
        return "void"
    kind = entry.get_DIE_from_attribute("DW_AT_type")
    match kind.tag:
        case "DW_TAG_pointer_type":
            return f"{type_of(kind)}*"
        case "DW_TAG_const_type":
            return f"{type_of(kind)} const"
        case "DW_TAG_array_type":
            bounds = next(kind.iter_children()).attributes
            upper = bounds.get("DW_AT_upper_bound")
            return f"{type_of(kind)}[{upper.value + 1 if upper else bounds['DW_AT_count'].value}]"
        case "DW_TAG_subroutine_type":
            parameters = [
                type_of(child) if child.tag == "DW_TAG_formal_parameter" else "..."
                for child in kind.iter_children()
            ]
            return f"{type_of(kind)}({', '.join(parameters)})"
    return name_of(kind).replace("_Bool", "bool")


def members_of(struct: DIE, start: int = 0) -> Iterator[tuple[str, str, int]]:
    for member in struct.iter_children():
        location = member.attributes.get("DW_AT_data_member_location")
        offset = start + (location.value if location else 0)
        if name_of(member):
            yield name_of(member), type_of(member), offset
        else:
            yield from members_of(member.get_DIE_from_attribute("DW_AT_type"), offset)


def struct_facts(struct: DIE) -> Iterator[str]:
    name, members = name_of(struct), list(members_of(struct))
    for member, kind, offset in members:
        yield f"struct {name}.{member}: {kind} at {offset}"
    if members and members[0][0] != "size" and name not in GROWS_WITHOUT_SIZE:
        yield f"struct {name}: {struct.attributes['DW_AT_byte_size'].value} bytes"


def entry_facts(entry: DIE) -> Iterator[str]:
    name = name_of(entry)
    if entry.tag == "DW_TAG_variable" and name.startswith(PROBE):
        yield f"function {name.removeprefix(PROBE)}: {type_of(entry).removesuffix('*')}"
    elif entry.tag == "DW_TAG_enumeration_type":
        for constant in entry.iter_children():
            if PUBLIC_NAME.match(name_of(constant)):
                yield f"enum {name_of(constant)} = {constant.attributes['DW_AT_const_value'].value}"
    elif entry.tag == "DW_TAG_typedef" and PUBLIC_NAME.match(name):
        yield f"type {name}" + ("" if type_of(entry) == name else f": {type_of(entry)}")
    elif entry.tag == "DW_TAG_structure_type" and PUBLIC_NAME.match(name):
        yield from struct_facts(entry)


def header_facts(headers: list[Path], build: Path) -> Iterator[str]:
    compiler = [
        os.environ.get("CC", "cc"),
        f"-I{ROOT / 'include'}",
        f"-I{build / 'include'}",
        "-xc",
    ]
    source = "".join(f"#include <wick/{header.name}>\n" for header in headers)
    for name, rest in re.findall(
        r"^#define (WK_\w+)(.*)$",
        output_of(*compiler, "-dM", "-E", "-", stdin=source),
        re.MULTILINE,
    ):
        is_constant = re.fullmatch(r' (\(?-?\d+\)?|".*")', rest)
        parameters = rest[: rest.index(")") + 1] if rest.startswith("(") else ""
        yield f"macro {name}{rest if is_constant else parameters}"

    text = "".join(header.read_text() for header in headers)
    for name in re.findall(r"^(?:WK_API|static inline) [^(;]*?(\w+)\(", text, re.MULTILINE):
        source += f"__typeof__({name}) *{PROBE}{name};\n"
    with tempfile.NamedTemporaryFile() as compiled:
        options = ["-g", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled.name, "-"]
        output_of(*compiler, *options, stdin=source)
        with open(compiled.name, "rb") as file:
            for unit in ELFFile(file).get_dwarf_info().iter_CUs():
                for entry in unit.get_top_DIE().iter_children():
                    yield from entry_facts(entry)


def c_facts(build: Path) -> Iterator[str]:
    yield from header_facts(sorted((ROOT / "include" / "wick").glob("*.h")), build)
    for library in ("libwick.so", "libwick_dist.so"):
        for line in output_of("nm", "--dynamic", "--defined-only", build / library).splitlines():
            if re.search(r" wk_\w+$", line):
                yield f"symbol {line.split()[-1]} in {library}"


def operator_facts(build: Path) -> Iterator[str]:
    for fact in header_facts([build / "include" / "wick" / "ops.h"], build):
        if fact.startswith("function "):
            yield fact.removeprefix("function ")


# Python and the command line


def parameter_facts(path: str, function: Any) -> Iterator[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a native function that does not describe itself
        return
    for position, parameter in enumerate(parameters):
        place = "by keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        name = "_" if parameter.kind == parameter.POSITIONAL_ONLY else parameter.name
        yield f"{path}({name}{default}) {place}"


def names_in(owner: Any) -> Iterable[str]:
    if inspect.ismodule(owner):
        return owner.__all__
    ours = [base for base in owner.__mro__ if base.__module__.startswith("wick")]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    return [name for name in names if not name.startswith("_")]


def object_facts(path: str, value: Any) -> Iterator[str]:
    yield path
    if inspect.isclass(value):
        for base in value.__mro__[1:-1]:
            if issubclass(base, Exception):
                yield f"{path} is a {base.__name__}"
    if inspect.isclass(value) or inspect.ismodule(value):
        for name in names_in(value):
            yield from object_facts(f"{path}.{name}", getattr(value, name, None))
    elif inspect.isroutine(value):
        yield from parameter_facts(path, value)


def python_facts(build: Path) -> Iterator[str]:
    sys.path.insert(0, str(build / "python"))
    return object_facts("wick", importlib.import_module("wick"))


def command_facts(build: Path) -> Iterator[str]:
    listing = output_of(build / "wick", "--help").split("Commands:\n")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", listing, re.MULTILINE):
        usage = output_of(build / "wick", command, "--help")
        for option, value in re.findall(r"^  (--?[a-z][a-z-]*)( [A-Z])?", usage, re.MULTILINE):
            yield f"wick {command} {option}{' VALUE' if value else ''}"


SURFACES: dict[str, Callable[[Path], Iterator[str]]] = {
    "c": c_facts,
    "operators": operator_facts,
    "python": python_facts,
    "commands": command_facts,
}


def compare(record: Path, facts: set[str], update: bool) -> list[str]:
    """What is wrong. No update removes a line, since what was once public stays so."""
    recorded = set(record.read_text().splitlines()) if record.exists() else set()
    faults = [f"{record.name}: removed or changed: {fact}" for fact in sorted(recorded - facts)]
    if update:
        record.write_text("".join(f"{fact}\n" for fact in sorted(recorded | facts)))
        return faults
    return faults + [
        f"{record.name}: new, so not yet recorded: {f}" for f in sorted(facts - recorded)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--records", type=Path, default=ROOT / "api")
    parser.add_argument("--update", action="store_true")
    options = parser.parse_args()
    faults = []
    for name, facts_of in SURFACES.items():
        record = options.records / f"{name}.txt"
        faults += compare(record, set(facts_of(options.build)), options.update)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
