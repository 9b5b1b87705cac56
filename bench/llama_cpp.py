"""llama.cpp as a peer: finding it, writing a model for it, and running its tools."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from bench.files import CACHE

ENVIRONMENT = CACHE / "llama.cpp"
PACKAGE = "llama.cpp=*=cpu*"
FORMATS = ("Q8_0", "Q4_0")
TENSOR_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def find(tool: str) -> str | None:
    return shutil.which(tool) or shutil.which(tool, path=ENVIRONMENT / "bin")


def is_available() -> bool:
    """If it is not on the PATH but micromamba is, this installs it from conda-forge."""
    if not find("llama-bench") and shutil.which("micromamba"):
        words = ["micromamba", "create", "-qy", "-p", str(ENVIRONMENT), "-c", "conda-forge"]
        subprocess.run([*words, PACKAGE], check=True)
    return find("llama-bench") is not None


def run(tool: str, *words: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([find(tool) or tool, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{tool} failed:\n{done.stderr[-2000:]}")
    return done


def write_gguf(model: Any, tokenizer: Any, path: Path) -> None:
    """Writes SmolLM2, which is a Llama with a tied table, in float32."""
    import gguf

    config = model.config
    width = config.hidden_size // config.num_attention_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_rope_dimension_count(width)

    pieces = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(pieces["vocab"], key=pieces["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in pieces["merges"]])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)

    for name, parameter in model.named_parameters():
        values = parameter.detach()
        if "q_proj" in name or "k_proj" in name:
            # Its rotary embedding pairs neighbours, where transformers' pairs a head's halves.
            values = values.unflatten(0, (-1, 2, width // 2)).transpose(1, 2).flatten(0, 2)
        for theirs, ours in TENSOR_NAMES.items():
            name = name.replace(theirs, ours)  # noqa: PLW2901
        writer.add_tensor(name, values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def weight_bytes(path: Path) -> int:
    import gguf

    return sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(path).tensors)


def tokenize(model: Path, text: Path) -> list[int]:
    return json.loads(run("llama-tokenize", "-m", model, "-f", text, "--ids").stdout)


def perplexity(model: Path, text: Path, window: int, windows: int) -> float:
    """It cuts the text into windows, and scores the tokens of each that follow the middle one."""
    words = ("-c", window, "-b", window, "--chunks", windows)
    done = run("llama-perplexity", "-m", model, "-f", text, *words)
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)[0])


def describe(model: Path) -> str:
    """Its version, and the vector instructions that it was built for."""
    log = run("llama-completion", "-m", model, "-p", "a", "-n", 1, "-no-cnv", "-v").stderr
    features = ", ".join(dict.fromkeys(re.findall(r"\b(AVX\w*|NEON|DOTPROD) = 1", log)))
    commit = re.findall(r"version: .*\b(\w+)\)", run("llama-completion", "--version").stderr)[0]
    return f"llama.cpp {commit} built with {features or 'no AVX or NEON'}"


def time(model: Path, threads: int, prompt: int, decoded: int) -> dict[str, float]:
    """Tokens per second in reading a prompt, and in decoding, from an empty cache."""
    words = ("-t", threads, "-p", prompt, "-n", decoded, "-r", 1, "-fa", 1, "-o", "json")
    results = json.loads(run("llama-bench", "-m", model, *words).stdout)
    return {
        task: next(result["avg_ts"] for result in results if result[count])
        for task, count in (("prompt", "n_prompt"), ("decoding", "n_gen"))
    }
