"""References for quantized weights, which spell out the formats of kernels/weight_format.h."""

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

aten = torch.ops.aten


def padded(matrix: Tensor, depth_step: int) -> Tensor:
    return aten.constant_pad_nd(matrix, [0, -matrix.size(1) % depth_step, 0, -matrix.size(0) % 16])


def to_quads(codes: Tensor) -> Tensor:
    """From [channels, depth] to [panels, quads, 16, 4]."""
    return padded(codes, 32).unflatten(0, [-1, 16]).unflatten(2, [-1, 4]).transpose(1, 2)


def from_quads(quads: Tensor) -> Tensor:
    return quads.transpose(1, 2).flatten(2).flatten(0, 1)


def to_fields(values: Tensor) -> Tensor:
    """From floats of [channels, groups] to bytes of [panels, groups, 64]."""
    by_panel = padded(values.float(), 1).unflatten(0, [-1, 16]).transpose(1, 2)
    return aten.view.dtype(by_panel.contiguous(), torch.uint8)


def from_fields(fields: Tensor) -> Tensor:
    """From values of [panels, groups, 16] to one for each weight."""
    return fields.transpose(1, 2).flatten(0, 1).repeat_interleave(32, 1)


def pack_int8(codes: Tensor, scales: Tensor) -> Tensor:
    quads = aten.view.dtype(to_quads(codes).flatten(1), torch.uint8)
    return torch.cat([to_fields(scales.unsqueeze(1)).flatten(1), quads], 1)


@register_decomposition(torch.ops.wick.quantize_weight.default)
def quantize_to_int8(weight: Tensor, format: int) -> Tensor:
    values = padded(weight.float(), 1)
    scales = (values.abs().amax(1) / torch.full([1], 127.0)).clamp(min=2.0**-126)
    return pack_int8((values * scales.reciprocal().unsqueeze(1)).round().to(torch.int8), scales)


@register_decomposition(torch.ops.wick.pack_weight.default)
def pack_weight(codes: Tensor, scales: Tensor, offsets: Tensor | None) -> Tensor:
    if offsets is None:
        return pack_int8(codes, scales)
    quads = to_quads(codes)
    nibbles = (quads[:, 0::2] + quads[:, 1::2] * 16).reshape(quads.size(0), -1, 256)
    repeats = nibbles.size(1) // scales.size(1)
    fields = [to_fields(part.repeat_interleave(repeats, 1)) for part in [scales, offsets]]
    blocks = torch.cat([nibbles] + fields, 2)
    return torch.cat([to_fields(torch.ones(codes.size(0), 1)).flatten(1), blocks.flatten(1)], 1)


def unpack_int4(blocks: Tensor, is_wide: bool) -> Tensor:
    nibbles = blocks[:, :, :256].reshape(blocks.size(0), -1, 16, 4)
    codes = from_quads(torch.stack([nibbles % 16, nibbles // 16], 2).flatten(1, 2))
    fields = blocks[:, :, 256:].contiguous()
    fields = aten.view.dtype(fields, torch.float32) if is_wide else fields.float()
    steps, others = from_fields(fields[:, :, :16]), from_fields(fields[:, :, 16:])
    return codes * steps + others if is_wide else (codes - others / 16) * steps


def unpack(packed: Tensor, format: int, channels: int, depth: int) -> Tensor:
    scales = aten.view.dtype(packed[:, :64].clone(), torch.float32).reshape(-1, 1)
    blocks = packed[:, 64:].reshape(packed.size(0), (depth + 31) // 32, -1)
    if format == 0:
        values = from_quads(blocks.to(torch.int8).reshape(packed.size(0), -1, 16, 4))
    else:
        values = unpack_int4(blocks, format == 2)
    return (values * scales)[:channels, :depth]


@register_decomposition(torch.ops.wick.quantized_rows.default)
def rows(packed: Tensor, format: int, channels: int, depth: int, indices: Tensor) -> Tensor:
    return aten.embedding(unpack(packed, format, channels, depth), indices)


@register_decomposition(torch.ops.wick.quantized_linear.default)
def linear(
    input: Tensor, packed: Tensor, format: int, channels: int, bias: Tensor | None
) -> Tensor:
    result = aten.linear(input.float(), unpack(packed, format, channels, input.size(-1)))
    return (result if bias is None else result + bias).to(input.dtype)
