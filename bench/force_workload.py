"""The potential whose forces are timed, as PyTorch has it, and the atoms that it is given."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from bench.files import Files
from examples.dynamics import potential


def energy_and_forces() -> Callable[..., tuple[Tensor, Tensor]]:
    torch.manual_seed(0)
    model = potential.Potential().double().requires_grad_(False)

    def run(*arrays: np.ndarray) -> tuple[Tensor, Tensor]:
        positions, *rest = map(torch.from_numpy, arrays)
        energy = model(positions.requires_grad_(), *rest)
        return energy.detach(), torch.autograd.grad(energy, positions)[0]

    return run


def liquid(side: int = 6, spacing: float = 1.1) -> dict[str, np.ndarray]:
    """216 atoms near a cubic lattice in a periodic box, and their neighbour list."""
    cells = np.indices((side,) * 3).reshape(3, -1).T
    positions = cells * spacing + np.random.default_rng(0).normal(0, 0.05, cells.shape)
    apart = positions[None] - positions[:, None]
    shifts = -np.round(apart / (side * spacing)) * side * spacing
    distances = np.linalg.norm(apart + shifts, axis=2)
    near = (distances > 0) & (distances < potential.CUTOFF)
    return {
        "positions": positions,
        "pairs": np.ascontiguousarray(np.argwhere(near)),
        "shifts": shifts[near],
        "strain": np.zeros((3, 3)),
    }


def export_potential(files: Files) -> None:
    potential.export(files.archive)
    inputs = liquid()
    np.savez(files.inputs, allow_pickle=False, **inputs)
    energy, gradient = energy_and_forces()(*inputs.values())
    np.save(files.expected, np.append(gradient, energy))
