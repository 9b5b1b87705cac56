"""Where the benchmark keeps its exported models. Importing this loads no engine."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wick" / "bench"

# The eight over which the geometric mean is taken.
LARGE = (
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "minilm_16",
    "minilm_128",
    "vit_small",
    "gpt2_64",
    "whisper_encoder",
)
WORKLOADS = (
    *LARGE,
    "lstm_64",
    "mlp",
    "resnet18_batch8",
    "minilm_128_batch8",
    "decode",
    "pretrained_resnet18",
    "pretrained_minilm",
    "pretrained_gpt2",
)
# So brief that the cost of a call from Python counts, which Wick then pays as its peers do.
FROM_PYTHON = ("lstm_64", "mlp")
DYNAMIC_MINILM = CACHE / "minilm_dynamic.pt2"

GRADIENTS = ("forces", "forces_changing_edges", "train_resnet18", "train_minilm")
ADAMW = {"optimizer": "adamw", "learning_rate": 1e-5, "weight_decay": 0.01}
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "train_resnet18": {"optimizer": "sgd", "learning_rate": 1e-4, "momentum": 0.9},
    "train_minilm": ADAMW,
    "train_minilm_without_dropout": ADAMW,
}
CHECKED_STEPS = 3


@dataclass(frozen=True)
class Files:
    name: str

    @property
    def folder(self) -> Path:
        return CACHE / self.name

    @property
    def archive(self) -> Path:
        return self.folder / "model.pt2"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def onnx_int8(self) -> Path:
        return self.folder / "model_int8.onnx"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def expected(self) -> Path:
        return self.folder / "expected.npy"

    @property
    def cost(self) -> Path:
        """Written last, so it also says that the rest is whole."""
        return self.folder / "cost.json"
