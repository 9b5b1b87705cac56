"""Operators of your own, from script files and shared objects."""

import os
from collections.abc import Callable
from typing import Any, Self, TypeVar

from wick import _wick

Function = TypeVar("Function", bound=Callable[..., Any])


class Library:
    """What one file has registered. That holds in the whole process, until `close`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._library = _wick.load_library(path)

    def close(self) -> None:
        _wick.close_library(self._library)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def load_library(path: str | os.PathLike[str]) -> Library:
    """Registers a script's or a shared object's operators. Call it before loading their users."""
    return Library(path)


def register_derivative(overload: object, parameters: str) -> Callable[[Function], Function]:
    """Marks a derivative in a file for `load_library`. In Python itself it changes nothing."""
    return lambda function: function
