"""The exceptions that stand for the statuses of the C API."""


class Error(RuntimeError):
    """The base of Wick's exceptions, and what a program's own `raise` or failed assertion gives."""

    __module__ = "wick"


class ArgumentError(Error, ValueError):
    """An input or argument has the wrong dtype, shape or value."""

    __module__ = "wick"


class FormatError(Error, ValueError):
    """A file is damaged, or is not what was expected."""

    __module__ = "wick"


class UnsupportedError(Error, NotImplementedError):
    """It is valid in PyTorch, but Wick does not implement it."""

    __module__ = "wick"


class ScriptError(Error):
    """A script does not compile."""

    __module__ = "wick"


class InternalError(Error):
    """A fault in Wick itself."""

    __module__ = "wick"


class CancelledError(Error):
    """Model.cancel() stopped the call."""

    __module__ = "wick"


BY_STATUS: dict[int, type[Exception]] = {
    1: ArgumentError,
    2: MemoryError,
    3: OSError,
    4: FormatError,
    5: UnsupportedError,
    6: ScriptError,
    7: Error,
    9: CancelledError,
    10: TimeoutError,
}
