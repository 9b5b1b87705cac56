"""Writes flux.pt2 for heat_flux.f90: a network that fills an array of its caller's."""

from pathlib import Path

import torch
from torch import Tensor, nn

VARIABLES, DIRECTIONS = 3, 2


class Flux(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(VARIABLES, 16), nn.Tanh(), nn.Linear(16, DIRECTIONS))

    def forward(self, state: Tensor, flux: Tensor) -> None:
        flux.copy_(self.net(state))


def export(model: Flux, path: Path) -> None:
    example = (torch.zeros(8, VARIABLES), torch.zeros(8, DIRECTIONS))
    cells = {0: torch.export.Dim("cells")}
    model.requires_grad_(False)
    torch.export.save(torch.export.export(model, example, dynamic_shapes=(cells, cells)), path)


if __name__ == "__main__":
    export(Flux(), Path("flux.pt2"))
