"""Writes effect.pt2 for process.c: an LSTM that keeps its state, and takes blocks of any length.

torch.export fixes the length of an nn.LSTM's input, since it finds the result's sizes by unrolling
the steps. So the model is exported with a stand-in that only states those sizes, and the real
operator is then put in its place. Wick runs that with its tuned kernel.
"""

from pathlib import Path

import torch
from torch import Tensor

LONGEST_BLOCK = 256

LSTM = torch.ops.aten.lstm.input
library = torch.library.Library("recipe", "FRAGMENT")
library.define(str(LSTM._schema).replace("aten::lstm.input", "lstm"))


@torch.library.register_fake("recipe::lstm", lib=library)
def lstm_sizes(x: Tensor, state: list[Tensor], *_: object) -> tuple[Tensor, Tensor, Tensor]:
    """For an LSTM that runs in one direction."""
    hidden, cell = state
    output = x.new_empty(*x.shape[:2], hidden.shape[2])
    return output, torch.empty_like(hidden), torch.empty_like(cell)


class Effect(torch.nn.Module):
    """Maps samples to samples, as models of guitar amplifiers do."""

    hidden: Tensor
    cell: Tensor

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(1, width)
        self.mix = torch.nn.Linear(width, 1)
        # Buffers that forward() writes become the runner's state.
        self.register_buffer("hidden", torch.zeros(1, 1, width))
        self.register_buffer("cell", torch.zeros(1, 1, width))

    def forward(self, samples: Tensor) -> Tensor:
        lstm = torch.ops.recipe.lstm if torch.compiler.is_exporting() else LSTM
        features, hidden, cell = lstm(
            samples[:, None, None],
            [self.hidden, self.cell],
            list(self.lstm.parameters()),
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=False,
            bidirectional=False,
            batch_first=False,
        )
        self.hidden.copy_(hidden)
        self.cell.copy_(cell)
        return samples + self.mix(features).flatten()


def export(model: Effect, path: Path) -> None:
    length = torch.export.Dim("length", min=1, max=LONGEST_BLOCK)
    example = (torch.zeros(LONGEST_BLOCK),)
    program = torch.export.export(
        model.requires_grad_(False), example, dynamic_shapes=[{0: length}]
    )
    for node in program.graph.nodes:
        if node.target == torch.ops.recipe.lstm.default:
            node.target = LSTM
    torch.export.save(program, path)


if __name__ == "__main__":
    export(Effect(), Path("effect.pt2"))
