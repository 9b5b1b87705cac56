"""The models that are timed. Each maps positional tensors to one tensor, in float32."""

from collections.abc import Callable
from typing import Any

import torch
import transformers as hf
from torch import Tensor, nn

from examples import export_pretrained

Workload = tuple[nn.Module, tuple[Tensor, ...]]


class Positional(nn.Module):
    """Gives a model that is called by keyword a positional signature and a single result."""

    def __init__(self, model: nn.Module, keywords: list[str], fixed: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.keywords, self.fixed = model, keywords, fixed

    def forward(self, *inputs: Tensor) -> Tensor:
        result = self.model(**dict(zip(self.keywords, inputs, strict=True)), **self.fixed)
        return result if isinstance(result, Tensor) else result[0]


def by_keyword(model: nn.Module, arguments: dict[str, Any]) -> Workload:
    tensors = {name: value for name, value in arguments.items() if isinstance(value, Tensor)}
    fixed = {name: value for name, value in arguments.items() if name not in tensors}
    return Positional(model, list(tensors), fixed), tuple(tensors.values())


def on_images(model: nn.Module, batch: int = 1) -> Workload:
    return by_keyword(model, {"pixel_values": torch.randn(batch, 3, 224, 224)})


def token_ids(batch: int, length: int) -> Tensor:
    return torch.randint(1000, 20000, (batch, length))


def resnet18(batch: int) -> Workload:
    config = hf.ResNetConfig(
        num_labels=1000, layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]
    )
    return on_images(hf.ResNetForImageClassification(config), batch)


def resnet50() -> Workload:
    return on_images(hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=1000)))


def mobilenet_v2() -> Workload:
    config = hf.MobileNetV2Config(num_labels=1000, tf_padding=False, initializer_range=0.2)
    return on_images(hf.MobileNetV2ForImageClassification(config))


def minilm(batch: int, length: int) -> Workload:
    config = hf.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    return by_keyword(hf.BertModel(config), {"input_ids": token_ids(batch, length)})


def vit_small() -> Workload:
    config = hf.ViTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    return on_images(hf.ViTModel(config))


def gpt2() -> Workload:
    model = hf.GPT2LMHeadModel(hf.GPT2Config())
    return by_keyword(model, {"input_ids": token_ids(1, 64), "use_cache": False})


def whisper_encoder() -> Workload:
    encoder = hf.WhisperModel(hf.WhisperConfig()).encoder
    return by_keyword(encoder, {"input_features": torch.randn(1, 80, 3000)})


class ResidualLstm(nn.Module):
    """A guitar-amplifier model: one sample in, one out, a block at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, 40, batch_first=True)
        self.head = nn.Linear(40, 1)

    def forward(self, samples: Tensor) -> Tensor:
        hidden, _ = self.lstm(samples)
        return self.head(hidden) + samples


def mlp() -> Workload:
    model = nn.Sequential(
        nn.Linear(32, 128), nn.Tanh(), nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 8)
    )
    return model, (torch.randn(1, 32),)


class DecodingStep(nn.Module):
    """The next token's logits. The past keys and values are inputs, a form every engine takes."""

    def __init__(self, config: hf.LlamaConfig) -> None:
        super().__init__()
        self.model = hf.LlamaForCausalLM(config)

    def forward(self, token: Tensor, *past: Tensor) -> Tensor:
        cache = hf.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        return self.model(input_ids=token, past_key_values=cache).logits


def decode() -> Workload:
    """SmolLM2-135M's architecture, 128 tokens into a text."""
    config = hf.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    past = [torch.randn(1, 3, 128, 64) for _ in range(2 * config.num_hidden_layers)]
    return DecodingStep(config), (token_ids(1, 1), *past)


BUILDERS: dict[str, Callable[[], Workload]] = {
    "resnet18": lambda: resnet18(batch=1),
    "resnet50": resnet50,
    "mobilenet_v2": mobilenet_v2,
    "minilm_16": lambda: minilm(1, 16),
    "minilm_128": lambda: minilm(1, 128),
    "vit_small": vit_small,
    "gpt2_64": gpt2,
    "whisper_encoder": whisper_encoder,
    "lstm_64": lambda: (ResidualLstm(), (torch.randn(1, 64, 1),)),
    "mlp": mlp,
    "resnet18_batch8": lambda: resnet18(batch=8),
    "minilm_128_batch8": lambda: minilm(8, 128),
    "decode": decode,
    "pretrained_resnet18": lambda: by_keyword(*export_pretrained.resnet18()),
    "pretrained_minilm": lambda: by_keyword(*export_pretrained.minilm()),
    "pretrained_gpt2": lambda: by_keyword(*export_pretrained.gpt2()),
}


def build(name: str) -> Workload:
    torch.manual_seed(0)
    model, inputs = BUILDERS[name]()
    return model.eval(), inputs
