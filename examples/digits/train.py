"""Trains a small convolutional network on handwritten digits. Writes digits.pt2 and held_out.txt.

The data is the copy that scikit-learn bundles of the test set of "Optical Recognition of
Handwritten Digits", created by E. Alpaydin (July 1998), from the UCI Machine Learning Repository:
https://archive.ics.uci.edu/ml/datasets/Optical+Recognition+of+Handwritten+Digits
"""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent
HELD_OUT = 297  # of 1,797 images: the last ones
EPOCHS = 20
BATCH = 50


def network() -> nn.Module:
    """From 8x8 images, whose ink goes from 0 to 16, to a score for each digit."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()


def images_and_labels() -> tuple[Tensor, Tensor]:
    digits = load_digits()
    return torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1), torch.tensor(
        digits.target
    )


def export(model: nn.Module, path: Path) -> None:
    program = torch.export.export(model, (torch.zeros(1, 1, 8, 8),))
    # Stack traces hold the paths of the machine that exported.
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


def write_first_of_each_digit(images: Tensor, labels: Tensor, path: Path) -> None:
    lines = ["# A label, then 8 rows of 8 pixels from 0 to 16. train.py credits their source."]
    for digit in range(10):
        pixels = images[labels == digit][0].flatten().int().tolist()
        lines.append(" ".join(map(str, [digit, *pixels])))
    path.write_text("\n".join(lines) + "\n")


def main() -> None:
    torch.manual_seed(0)
    images, labels = images_and_labels()
    model = network()
    train(model, images[:-HELD_OUT], labels[:-HELD_OUT])
    model = nn.Sequential(model, nn.Softmax(dim=1)).eval().requires_grad_(False)

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    print(f"{(model(images).argmax(1) == labels).sum()} of {HELD_OUT} held-out digits are right")
    export(model, HERE / "digits.pt2")
    write_first_of_each_digit(images, labels, HERE / "held_out.txt")


if __name__ == "__main__":
    main()
