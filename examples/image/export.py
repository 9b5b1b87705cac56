"""Writes resnet18.pt2, with the names of its classes, for classify.c. It downloads the weights."""

from collections.abc import Sequence
from pathlib import Path

import torch


def export(model: torch.nn.Module, side: int, labels: Sequence[str], path: Path) -> None:
    program = torch.export.export(model.eval(), (torch.zeros(1, 3, side, side),))
    torch.export.save(program, path, extra_files={"labels.txt": "\n".join(labels)})


if __name__ == "__main__":
    from torchvision.models import ResNet18_Weights, resnet18

    weights = ResNet18_Weights.DEFAULT
    export(resnet18(weights=weights), 224, weights.meta["categories"], Path("resnet18.pt2"))
