"""The training workloads as PyTorch has them, and the export of all that are differentiated:
python -m bench.gradient_workloads NAME..."""

import sys
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from bench import workloads
from bench.files import CHECKED_STEPS, OPTIMIZERS, Files
from bench.force_workload import export_potential


class Classifier(nn.Module):
    """A model and its loss."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.model(batch), labels)


class FirstToken(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, 0])


def classifier(name: str) -> workloads.Workload:
    torch.manual_seed(0)
    if name == "train_resnet18":
        model, (batch,) = workloads.resnet18(batch=8)
    else:
        encoder, (batch,) = workloads.minilm(8, 128)
        model = nn.Sequential(encoder, FirstToken(384, 10))
    for layer in model.modules():
        if isinstance(layer, nn.Dropout) and name.endswith("without_dropout"):
            layer.p = 0
    return Classifier(model).train(), (batch, torch.randint(10, (8,)))


def training_step(name: str) -> Callable[[], Tensor]:
    model, inputs = classifier(name)
    # PyTorch's own advice for a CPU: channels-last weights, and a fused optimizer.
    for weight in model.parameters():
        if weight.dim() == 4:
            weight.data = weight.contiguous(memory_format=torch.channels_last)
    settings = dict(OPTIMIZERS[name])
    kind = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[settings.pop("optimizer")]
    optimizer = kind(model.parameters(), settings.pop("learning_rate"), **settings, fused=True)

    def step() -> Tensor:
        loss = model(*inputs)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def export_classifier(files: Files) -> None:
    model, (batch, labels) = classifier(files.name)
    torch.export.save(torch.export.export(model, (batch, labels)), files.archive)
    np.savez(files.inputs, batch=batch.numpy(), labels=labels.numpy())
    step = training_step(files.name)
    np.save(files.expected, [step() for _ in range(CHECKED_STEPS)])


def main() -> None:
    for files in map(Files, sys.argv[1:]):
        print(f"exporting {files.name}", file=sys.stderr)
        files.folder.mkdir(parents=True, exist_ok=True)
        (export_classifier if files.name in OPTIMIZERS else export_potential)(files)


if __name__ == "__main__":
    main()
