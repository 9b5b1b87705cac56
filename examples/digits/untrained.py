"""Exports the digits network untrained, with its loss, for learn.c to train.

    cd examples && python -m digits.untrained ../untrained.pt2 && cd ..
    build/examples/learn_digits untrained.pt2 learned.safetensors
    build/examples/classify_digits examples/digits/digits.pt2 examples/digits/held_out.txt \\
        learned.safetensors
"""

import sys
from pathlib import Path

import torch
from digits.train import BATCH, HELD_OUT, images_and_labels, network
from torch import Tensor, nn


class WithLoss(nn.Sequential):
    """A Sequential, so that its weights have the names that they have in digits.pt2."""

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self[0](images), labels)


def export(path: Path) -> None:
    torch.manual_seed(0)
    images, labels = (data[:-HELD_OUT] for data in images_and_labels())
    program = torch.export.export(WithLoss(network()).train(), (images[:BATCH], labels[:BATCH]))
    rows = torch.cat([labels.unsqueeze(1), images.flatten(1).long()], 1)
    # A byte for the label and one for each pixel, all below 128 and so valid as text.
    torch.export.save(
        program, path, extra_files={"digits": bytes(rows.flatten().tolist()).decode()}
    )


if __name__ == "__main__":
    export(Path(sys.argv[1]))
