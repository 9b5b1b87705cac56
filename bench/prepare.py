"""Exports the workloads that are not yet in the cache: python -m bench.prepare NAME..."""

import json
import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from bench import workloads
from bench.files import DYNAMIC_MINILM, Files


def count_flops(model: nn.Module, inputs: tuple[Tensor, ...]) -> int:
    """Of the products and convolutions, by the plain algorithm. The counter knows no fused form."""
    counter = FlopCounterMode(display=False)
    with counter, sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False):
        model(*inputs)
    return counter.get_total_flops()


def count_weight_bytes(model: nn.Module) -> int:
    """Those that every run reads whole, which an embedding table is not."""
    layers = [layer for layer in model.modules() if not isinstance(layer, nn.Embedding)]
    weights = {weight for layer in layers for weight in layer.parameters(recurse=False)}
    return sum(weight.nbytes for weight in weights)


def prepare(files: Files) -> None:
    model, inputs = workloads.build(files.name)
    files.folder.mkdir(parents=True, exist_ok=True)
    exported = torch.export.export(model, inputs)
    torch.export.save(exported, files.archive)
    torch.onnx.export(model, inputs, files.onnx, dynamo=True, verbose=False)
    names = exported.graph_signature.user_inputs
    arrays = {str(name): x.numpy() for name, x in zip(names, inputs, strict=True)}
    np.savez(files.inputs, allow_pickle=False, **arrays)
    with torch.no_grad():
        np.save(files.expected, model(*inputs).numpy())
        cost = {"flops": count_flops(model, inputs), "weight_bytes": count_weight_bytes(model)}
    files.cost.write_text(json.dumps(cost))


def prepare_dynamic_minilm() -> None:
    torch.manual_seed(0)
    model, inputs = workloads.minilm(2, 16)
    sizes = torch.export.ShapesCollection()
    sizes[inputs[0]] = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    partial = DYNAMIC_MINILM.with_suffix(".partial.pt2")
    torch.export.save(torch.export.export(model.eval(), inputs, dynamic_shapes=sizes), partial)
    partial.rename(DYNAMIC_MINILM)


def main() -> None:
    for files in map(Files, sys.argv[1:]):
        if not files.cost.exists():
            print(f"exporting {files.name}", file=sys.stderr)
            prepare(files)
    if not DYNAMIC_MINILM.exists():
        prepare_dynamic_minilm()


if __name__ == "__main__":
    main()
