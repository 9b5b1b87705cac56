"""wick.verify. PyTorch is imported only when it is called."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch.export import ExportedProgram


@dataclass(frozen=True)
class Verdict:
    """It is true when Wick agrees with PyTorch, and prints as a sentence."""

    agrees: bool
    message: str
    node: str | None = None
    """The name of the first node where they part."""
    operator: str | None = None
    module: str | None = None

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        return self.message


def verify(
    program: "ExportedProgram",
    /,
    *inputs: Any,
    keywords: dict[str, Any] | None = None,
    tolerance: float | None = None,
) -> Verdict:
    """Runs a program in PyTorch and in Wick, and names the first node where they part.

    With no inputs or keywords, those that it was exported with are used. Neither they nor the
    program's state are changed. `tolerance` is the largest error allowed, as a share of a result's
    largest value; by default it depends on the dtype.
    """
    from wick._divergence import compare

    if not inputs and not keywords and program.example_inputs:
        inputs, keywords = program.example_inputs
    return compare(program, inputs, keywords or {}, tolerance)
