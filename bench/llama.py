"""The model that is split over ranks, on PyTorch's side.

python -m bench.llama                 exports it into the cache
python -m bench.llama RANK MEETING    is one of two ranks of PyTorch's tensor parallelism
"""

import json
import os
import statistics
import sys
import time

import numpy as np
import torch
import torch.distributed as dist
import transformers as hf
from torch import Tensor
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from bench.distributed import LLAMA, RANKS, RUNS, TOKENS, tokens_file
from bench.peers import relative_error
from examples.generate import chat

VOCABULARY = 16000
CONTEXT = 160


def build() -> hf.LlamaForCausalLM:
    """Five of TinyLlama's blocks."""
    torch.manual_seed(0)
    config = hf.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=5,
        num_attention_heads=32,
        num_key_value_heads=4,
    )
    return hf.LlamaForCausalLM(config).eval().requires_grad_(False)


def next_logits(model: hf.LlamaForCausalLM, tokens: Tensor) -> Tensor:
    """The copy waits for the last collective, which a view would not."""
    return model(tokens[None], logits_to_keep=1).logits[0, -1].clone()


def prepare() -> None:
    model = build()
    LLAMA.folder.mkdir(parents=True, exist_ok=True)
    chat.export(model, CONTEXT, LLAMA.archive)
    for count in TOKENS:
        np.save(tokens_file(count), torch.randint(VOCABULARY, (count,)).numpy())
    prompt = torch.from_numpy(np.load(tokens_file(max(TOKENS))))
    np.save(LLAMA.expected, next_logits(model, prompt).numpy())
    LLAMA.cost.write_text(json.dumps({"weight_bytes": sum(p.nbytes for p in model.parameters())}))


def split(model: hf.LlamaForCausalLM) -> None:
    columns = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "mlp.gate_proj")
    plan = {
        **{f"model.layers.*.{name}": ColwiseParallel() for name in (*columns, "mlp.up_proj")},
        "model.layers.*.self_attn.o_proj": RowwiseParallel(),
        "model.layers.*.mlp.down_proj": RowwiseParallel(),
        "lm_head": ColwiseParallel(output_layouts=Replicate()),
    }
    parallelize_module(model, init_device_mesh("cpu", (RANKS,)), plan, src_data_rank=None)


def median_ms(model: hf.LlamaForCausalLM, tokens: Tensor) -> float:
    times = []
    for _ in range(1 + RUNS[len(tokens)]):
        start = time.perf_counter()
        next_logits(model, tokens)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:])


@torch.no_grad()
def serve(rank: int, meeting: str) -> None:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=RANKS)
    model = build()
    split(model)
    tokens = {count: torch.from_numpy(np.load(tokens_file(count))) for count in TOKENS}
    error = relative_error(next_logits(model, tokens[max(TOKENS)]).numpy(), LLAMA)
    print(json.dumps({"error": error, "ms": {n: median_ms(model, t) for n, t in tokens.items()}}))
    dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve(int(sys.argv[1]), sys.argv[2])
    else:
        prepare()
