"""References for quantized weights, which spell out the formats of kernels/weight_format.h."""

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


def from_quads(quads: Tensor) -> Tensor:
    """From [panels, quads, 16, 4] to [channels, depth]."""
    return quads.transpose(1, 2).flatten(2).flatten(0, 1)


def from_fields(fields: Tensor) -> Tensor:
    """From values of [panels, groups, 16] to one for each weight."""
    return fields.transpose(1, 2).flatten(0, 1).repeat_interleave(32, 1)


@register_decomposition(torch.ops.wick.quantize_weight.default)
def quantize_to_int8(weight: Tensor, format: int) -> Tensor:
    padding = [0, -weight.size(1) % 32, 0, -weight.size(0) % 16]
    values = aten.constant_pad_nd(weight.float(), padding).unflatten(0, [-1, 16])
    scales = (values.abs().amax(2) / torch.full([1], 127.0)).clamp(min=2.0**-126)
    codes = (values * scales.reciprocal().unsqueeze(2)).round().to(torch.int8)
    quads = codes.unflatten(2, [-1, 4]).transpose(1, 2).flatten(1)
    return torch.cat([aten.view.dtype(part, torch.uint8) for part in [scales, quads]], 1)


def unpack_int4(blocks: Tensor) -> Tensor:
    nibbles = blocks[:, :, :256].reshape(blocks.size(0), -1, 16, 4)
    codes = from_quads(torch.stack([nibbles % 16, nibbles // 16], 2).flatten(1, 2))
    steps, zeros = from_fields(blocks[:, :, 256:272]), from_fields(blocks[:, :, 272:])
    return (codes - zeros / 16) * steps


def unpack(packed: Tensor, format: int, channels: int, depth: int) -> Tensor:
    scales = aten.view.dtype(packed[:, :64].clone(), torch.float32).reshape(-1, 1)
    blocks = packed[:, 64:].reshape(packed.size(0), (depth + 31) // 32, -1)
    if format == 0:
        values = from_quads(blocks.to(torch.int8).reshape(packed.size(0), -1, 16, 4))
    else:
        values = unpack_int4(blocks)
    return (values * scales)[:channels, :depth]


@register_decomposition(torch.ops.wick.quantized_rows.default)
def rows(packed: Tensor, format: int, channels: int, depth: int, indices: Tensor) -> Tensor:
    return aten.embedding(unpack(packed, format, channels, depth), indices)


@register_decomposition(torch.ops.wick.quantized_linear.default)
def linear(
    input: Tensor,
    packed: Tensor,
    format: int,
    channels: int,
    bias: Tensor | None,
    input_scales: Tensor | None,
) -> Tensor:
    scaled = (input if input_scales is None else input * input_scales).float()
    result = aten.linear(scaled, unpack(packed, format, channels, input.size(-1)))
    return (result if bias is None else result + bias).to(input.dtype)
