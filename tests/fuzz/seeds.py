"""First inputs for each target, and words for its dictionary, from the project's own files."""

import ast
import io
import json
import pickle
import re
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"


def archives() -> list[bytes]:
    paths = sorted(FIXTURES.rglob("*"))
    return [path.read_bytes() for path in paths if path.is_file() and zipfile.is_zipfile(path)]


def members(archive: bytes, ending: str) -> Iterator[bytes]:
    """The members with that ending, those of inner archives included."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        for name in opened.namelist():
            content = opened.read(name)
            if name.endswith(ending):
                yield content
            elif content.startswith(b"PK\3\4"):
                yield from members(content, ending)


def all_members(ending: str) -> Iterator[bytes]:
    for archive in archives():
        yield from members(archive, ending)


def bytes_of(literal: str) -> bytes:
    """C's \\u escapes are characters, in UTF-8, and its other escapes are bytes."""
    literal = re.sub(r"\\\\|\\u(\w{4})", lambda m: chr(int(m[1], 16)) if m[1] else m[0], literal)
    return literal.encode().decode("unicode_escape").encode("latin-1")


def strings_in(*patterns: str) -> list[bytes]:
    """The string literals of C files."""
    paths = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    text = re.sub(r'"\s*\n\s*"', "", "".join(path.read_text() for path in paths))
    literals = re.findall(r'"((?:[^"\\\n]|\\.)*)"', text)
    return [bytes_of(literal) for literal in literals]


def zips() -> Iterator[bytes]:
    yield from archives()
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w", method) as archive:
            archive.comment = b"comment"
            with archive.open("top/a.npy", "w", force_zip64=True) as member:
                member.write(next(all_members(".npy")))
        yield out.getvalue()


def pickles() -> Iterator[bytes]:
    yield from all_members(".pkl")
    shared = [1.5, None, True, 2**40, -(2**63), "text", b"bytes", {1}, frozenset([2]), 1j]
    for protocol in (2, 4, 5):
        yield pickle.dumps(OrderedDict(a=shared, b={(1, 2): shared}, c=Path("x")), protocol)


def safetensors() -> Iterator[bytes]:
    for dtype, size in {"BOOL": 1, "BF16": 2, "U16": 2, "F32": 4, "U64": 8, "C128": 16}.items():
        header = {
            "__metadata__": {"format": "pt"},
            "a": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
            "b": {"dtype": dtype, "shape": [], "data_offsets": [6 * size, 7 * size]},
        }
        text = json.dumps(header).encode()
        yield struct.pack("<Q", len(text)) + text + bytes(7 * size)


def schemas() -> Iterator[bytes]:
    yield from (ROOT / "ops/schemas.txt").read_bytes().splitlines()
    yield from strings_in("tests/unit/test_schema.c")


def expressions() -> Iterator[bytes]:
    for text in all_members(".json"):
        yield from re.findall(rb'"expr_str": "([^"]*)"', text)
        yield from (guard.encode() for guard in json.loads(text).get("guards_code", []))
    yield from strings_in("tests/unit/test_expression.c")


def scripts() -> Iterator[bytes]:
    """Each function of ops/ as a file of its own, with the functions that it calls."""
    header = "import math\nimport torch\nfrom torch import Tensor\naten = torch.ops.aten\n"
    functions = {}
    for path in sorted(ROOT.glob("ops/*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef):
                node.decorator_list = []
                functions[node.name] = ast.unparse(node)
    for name in functions:
        needed = [name]
        for user in needed:
            called = set(re.findall(r"(?<![.\w])(\w+)\(", functions[user])) & functions.keys()
            needed += sorted(called - set(needed))
        yield (header + "\n".join(functions[each] for each in needed) + "\n").encode()
    yield from (text for text in strings_in("tests/unit/test_script.c") if b"def " in text)


def programs() -> Iterator[bytes]:
    return (path.read_bytes() for path in sorted(FIXTURES.rglob("*.pt2")))


def scripted_modules() -> Iterator[bytes]:
    return (archive for archive in archives() if any(members(archive, ".py")))


def described_calls() -> Iterator[str]:
    """The calls that the OpInfos list, in the notation of operator.c."""
    text = "".join(path.read_text() for path in sorted(ROOT.glob("src/opinfo/built_in/*.c")))
    for name, body in re.findall(r"^#define (\w+) ((?:.*\\\n)*.*)", text, re.MULTILINE):
        text = re.sub(rf"\b{name}\b", body.replace("\\", ""), text)
    text = re.sub(r'"\s*\n\s*"', "", text)
    for name, calls in re.findall(r'\("([\w:.]+)",[^;]*?\.calls = "([^"]*)"', text):
        for call in calls.split(";"):
            call = re.sub(
                r"long\(([^)]+)\)", lambda m: f"int64[{m[1].count(',') + 1}]:[{m[1]}]", call
            )
            for maker, dtype in {r"[ID]\d+": "int64", "B": "bool", "[TPSH]": "float32"}.items():
                call = re.sub(rf"\b{maker}\(([^)]*)\)", rf"{dtype}[\1]", call)
            yield f"{name if '::' in name else 'aten::' + name} {call.replace(',', '')}"


def plain_argument(kind: str, name: str, rank: int) -> str:
    sizes = "2 " * rank
    indexes = re.search("ind[ei]|target|offsets|lengths|sizes", name)
    tensor = "bool" if re.search("mask|cond", name) else "int64" if indexes else "float32"
    if kind.startswith("Tensor"):
        return f"[{tensor}[{sizes}] {tensor}[{sizes}]]" if "[" in kind else f"{tensor}[{sizes}]"
    if listed := re.fullmatch(r"(\w+)\[(\d*)\]\??", kind):
        return f"[{(plain_argument(listed[1], name, rank) + ' ') * int(listed[2] or 2)}]"
    words = {"bool": "False", "float": "0.5", "str": "'mean'", "ScalarType": "6"}
    return words.get(kind.rstrip("?"), "0" if re.search("dim|pad", name) else "2")


def calls() -> Iterator[bytes]:
    """Those calls, and a plain one of each operator that the sources mention."""
    yield from (call.encode() for call in described_calls())
    sources = [*ROOT.glob("ops/*.py"), *ROOT.glob("src/prims/**/*.c")]
    mentioned = set(re.findall(r"\w+", "".join(path.read_text() for path in sources)))
    schemas = (ROOT / "ops/schemas.txt").read_text()
    for name, base, parameters in re.findall(
        r"^(\w+::(\w+)[\w.]*)\((.*)\) ->", schemas, re.MULTILINE
    ):
        parameters = re.sub(r"\([a-z* >!|-]+\)", "", parameters)
        found = re.findall(r"(?:^|, )([\w?\[\]]+) (\w+)(=\[[^]]*\]|=[^,]*)?", parameters)
        spatial = re.search(r"(\d)d", base)
        for rank in [int(spatial[1]) + 2] if spatial else [1, 2]:
            words = [
                f"{each}={plain_argument(kind, each, rank)}"
                for kind, each, default in found
                if not default or (re.match(r"(Sym)?[iI]nt|float|Scalar\b", kind) and rank != 1)
            ]
            if base in mentioned and not name.endswith("out"):
                yield f"{name} {' '.join(words)}".encode()


# For each target: its seeds, the longest input, and the sources whose strings are its words.
TARGETS: dict[str, tuple[Callable[[], Iterator[bytes]], int, str]] = {
    "zip": (zips, 4096, "src/formats/sniff.c"),
    "pickle": (pickles, 2048, "src/formats/torch_save.c"),
    "npy": (lambda: all_members(".npy"), 512, "src/formats/npy.c"),
    "safetensors": (safetensors, 512, "src/formats/safetensors.c"),
    "schema": (schemas, 1024, "src/dispatch/schema.c"),
    "expression": (expressions, 512, "src/formats/expression.c"),
    "script": (scripts, 1500, "src/script/*.c"),
    "pt2": (programs, 100_000, "src/formats/pt2_*.c"),
    "torchscript": (scripted_modules, 30_000, "src/script/*.c"),
    "operator": (calls, 400, "tests/fuzz/operator.c"),
}
NUMBERS = [str(2**bits + step).encode() for bits in (16, 31, 32, 62, 63, 64) for step in (-1, 0)]


def write_seeds(target: str, folder: Path) -> None:
    seeds, longest, _ = TARGETS[target]
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds())):
        if len(seed) <= longest:
            (folder / str(number)).write_bytes(seed)


def write_dictionary(target: str, path: Path) -> None:
    words = {word for word in strings_in(TARGETS[target][2]) if 0 < len(word) < 48}
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in sorted(words) + NUMBERS)
    path.write_text("".join(f'"{word}"\n' for word in escaped))
