"""Exports the energy of some atoms, and nothing else: Wick finds the forces and the virial.

    python examples/dynamics/potential.py potential.pt2
    build/examples/dynamics potential.pt2

The model passes messages along a neighbour list, as SchNet does. Its weights are random, over a
Lennard-Jones term that keeps the atoms apart; a real potential would have been fitted.
"""

import math
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

CUTOFF = 2.5
FEATURES = 32
GAUSSIANS = 16


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, FEATURES), nn.SiLU(), nn.Linear(FEATURES, outputs))


class Interaction(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filter = network(GAUSSIANS, FEATURES)
        self.send = nn.Linear(FEATURES, FEATURES, bias=False)
        self.update = network(FEATURES, FEATURES)

    def forward(self, features: Tensor, pairs: Tensor, basis: Tensor, fade: Tensor) -> Tensor:
        messages = self.send(features)[pairs[:, 1]] * self.filter(basis) * fade
        received = torch.zeros_like(features).index_add(0, pairs[:, 0], messages)
        return features + self.update(received)


class Potential(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.linspace(0, CUTOFF, GAUSSIANS))
        self.start = nn.Parameter(torch.randn(FEATURES))
        self.interactions = nn.ModuleList(Interaction() for _ in range(2))
        self.readout = network(FEATURES, 1)

    def forward(self, positions: Tensor, pairs: Tensor, shifts: Tensor, strain: Tensor) -> Tensor:
        """`pairs` lists each pair of neighbours both ways round, and `shifts` moves the second to
        its nearest periodic image. `strain` is zeros: its gradient is minus the virial."""
        vectors = positions[pairs[:, 1]] - positions[pairs[:, 0]] + shifts
        distances = (vectors + vectors @ strain).norm(dim=1, keepdim=True)
        fade = 0.5 + 0.5 * torch.cos(distances * (math.pi / CUTOFF))
        basis = torch.exp(-(((distances - self.centres) * (GAUSSIANS / CUTOFF)) ** 2))
        features = self.start.expand(positions.shape[0], FEATURES)
        for interaction in self.interactions:
            features = interaction(features, pairs, basis, fade)
        attraction = distances**-6
        return self.readout(features).sum() + (2 * (attraction - 1) * attraction * fade).sum()


def export(path: Path) -> nn.Module:
    torch.manual_seed(0)
    model = Potential().double().eval()
    atoms, edges = torch.export.Dim("atoms", min=0), torch.export.Dim("edges", min=0)
    example = (
        torch.rand(5, 3, dtype=torch.float64),
        torch.tensor([[0, 1], [1, 0], [2, 3], [3, 2]]),
        torch.zeros(4, 3, dtype=torch.float64),
        torch.zeros(3, 3, dtype=torch.float64),
    )
    sizes = ({0: atoms}, {0: edges}, {0: edges}, None)
    program = torch.export.export(model, example, dynamic_shapes=sizes)
    torch.export.save(program, path, extra_files={"cutoff": str(CUTOFF)})
    return model


if __name__ == "__main__":
    export(Path(sys.argv[1]))
