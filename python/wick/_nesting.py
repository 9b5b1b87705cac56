"""From the original's nested arguments to a program's flat inputs, and from its outputs back.

A tree is nested tuples, lists and dicts, in which a class is the dict of its fields. A leaf is the
number of an input or output, or None for an input that the export froze.
"""

import json
import sys
import warnings
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from wick._errors import ArgumentError

Nest = Callable[[Sequence[Any]], Any]


class Record(dict[str, Any]):
    """A result whose class, such as a dataclass, is not at hand. Its keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def bind(names: Sequence[str], args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    if len(args) > len(names):
        raise TypeError(f"the model takes {len(names)} arguments, but {len(args)} were given")
    bound = dict(zip(names, args, strict=False))
    for name in kwargs:
        if name not in names:
            raise TypeError(f"the model has no argument {name!r}, only {', '.join(names)}")
        if name in bound:
            raise TypeError(f"the argument {name!r} is given twice")
    return bound | dict(kwargs)


def registered_children(value: Any) -> list[Any] | None:
    """Those of a class that was registered with PyTorch, such as a cache of keys and values."""
    nodes = getattr(sys.modules.get("torch.utils._pytree"), "SUPPORTED_NODES", {})
    return nodes[type(value)].flatten_fn(value)[0] if type(value) in nodes else None


def children_of(value: Any, tree: Any, path: str) -> Sequence[Any]:
    has_keys = isinstance(tree, dict)
    children: Sequence[Any] | None
    if has_keys and isinstance(value, Mapping):
        if value.keys() != tree.keys():
            raise TypeError(f"{path} must have the keys {list(tree)}, not {list(value)}")
        return [value[key] for key in tree]
    children = value if isinstance(value, tuple | list) else registered_children(value)
    if children is None and has_keys and all(hasattr(value, str(key)) for key in tree):
        children = [getattr(value, key) for key in tree]
    if children is None:
        raise TypeError(f"{path} must be a {type(tree).__name__}, not {type(value).__name__}")
    if len(children) != len(tree):
        raise TypeError(f"{path} must have {len(tree)} items, not {len(children)}")
    return children


def check_frozen(value: Any, wanted: Any, path: str) -> None:
    is_plain = value is None or isinstance(value, int | float | str)
    if not (is_plain and (value == wanted or value != value and wanted != wanted)):
        given = repr(value) if is_plain else f"a {type(value).__name__}"
        raise ArgumentError(f"{path} is {given}, but the export fixed it as {wanted!r}")


class ArchiveArguments:
    """Any argument may be given by position or by name. A frozen one may be left out."""

    def __init__(self, tree: Any, names: Sequence[str], frozen: Sequence[Any]) -> None:
        positional, keywords = tree
        names = [names[i] if i < len(names) else f"arg{i}" for i in range(len(positional))]
        self.trees = dict(zip(names, positional, strict=True)) | dict(keywords)
        self.names = list(self.trees)
        self.frozen = frozen
        self.is_flat = all(isinstance(tree, int) for tree in self.trees.values())

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        bound = bind(self.names, args, kwargs)
        leaves: list[Any] = []
        frozen = iter(self.frozen)
        for name, tree in self.trees.items():
            if name in bound:
                self.collect(bound[name], tree, name, leaves, frozen)
            elif tree is None:
                next(frozen)
            else:
                raise TypeError(f"the argument {name!r} is missing")
        return tuple(leaves)

    def collect(
        self, value: Any, tree: Any, path: str, leaves: list[Any], frozen: Iterator[Any]
    ) -> None:
        if tree is None:
            check_frozen(value, next(frozen), path)
        elif isinstance(tree, int):
            leaves.append(value)
        else:
            items = tree.items() if isinstance(tree, dict) else enumerate(tree)
            for child, (key, branch) in zip(children_of(value, tree, path), items, strict=True):
                self.collect(child, branch, f"{path}.{key}", leaves, frozen)


class ScriptArguments:
    """By the paths of the inputs, such as "hidden.0". None stands for one that is left out."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.positions = {path: position for position, path in enumerate(paths)}
        self.names = list(dict.fromkeys(path.partition(".")[0] for path in paths))
        self.is_flat = self.names == list(paths)

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        leaves: list[Any] = [None] * len(self.positions)
        for name, value in bind(self.names, args, kwargs).items():
            self.collect(value, name, leaves)
        return tuple(leaves)

    def collect(self, value: Any, path: str, leaves: list[Any]) -> None:
        if path in self.positions:
            leaves[self.positions[path]] = value
        elif isinstance(value, Mapping):
            for key, item in value.items():
                if f"{path}.{key}" in self.positions:
                    self.collect(item, f"{path}.{key}", leaves)
                else:
                    message = f"{path}[{key!r}] is left out, as the model's code never names it"
                    warnings.warn(message, stacklevel=5)
        elif isinstance(value, tuple | list):
            for index, item in enumerate(value):
                self.collect(item, f"{path}.{index}", leaves)
        elif value is not None:
            raise TypeError(f"the model has no input {path}, only {', '.join(self.positions)}")


class WithCotangents:
    """A gradient's arguments: the original's, and `cotangents` by name."""

    is_flat = False

    def __init__(self, original: Callable[..., tuple[Any, ...]], count: int) -> None:
        self.original, self.count = original, count

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        own = dict(kwargs)
        cotangents = own.pop("cotangents", None)
        if not isinstance(cotangents, tuple | list) or len(cotangents) != self.count:
            raise TypeError(f"cotangents= must list {self.count} gradients, or None for some")
        return (*self.original(args, own), *cotangents)


def container_for(tree: Any, kind: str) -> Callable[[list[Any]], Any]:
    if not isinstance(tree, dict):
        return type(tree)
    if kind == "collections.namedtuple":
        return namedtuple("Result", map(str, tree), rename=True)._make  # type: ignore[attr-defined]
    mapping = dict if kind.startswith(("builtins.", "collections.", "torch.fx.")) else Record
    return lambda items: mapping(zip(tree, items, strict=True))


def nest_like(tree: Any, spec: Any) -> Nest:
    """`spec` is the same node of PyTorch's specification, which names its class."""
    if isinstance(tree, int):
        return itemgetter(tree)
    branches = tree.values() if isinstance(tree, dict) else tree
    specs = spec.get("children_spec", ())
    if len(specs) != len(tree):
        spec, specs = {}, [{}] * len(tree)
    parts = list(map(nest_like, branches, specs))
    container = container_for(tree, spec.get("type") or "")
    return lambda leaves: container([part(leaves) for part in parts])


def nest_archive_results(tree: Any, spec: str) -> Nest:
    return nest_like(tree, json.loads(spec)[1])


def nest_script_results(paths: Sequence[str]) -> Nest:
    """The paths are positions in nested tuples. A result with none comes as a list of leaves."""

    def tree_at(path: str) -> Any:
        if path in paths:
            return paths.index(path)
        prefix = f"{path}." if path else ""
        below = (other.removeprefix(prefix) for other in paths if other.startswith(prefix))
        return tuple(tree_at(prefix + key) for key in dict.fromkeys(p.split(".")[0] for p in below))

    return nest_like(tree_at(""), {}) if paths else list
