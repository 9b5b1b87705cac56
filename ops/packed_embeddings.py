"""Embedding tables of 8, 4 or 2 bits. Only the rows that are looked up become float32.

A table is either a packed-parameter object, or *fused*: a uint8 matrix in which each row of levels
is followed by its scale and the value of level 0, as float32 for 8 bits and otherwise as float16.
"""

from typing import TypeAlias

import torch
from torch import Tensor

from .affine import split_bytes
from .registry import aten, register_decomposition

quantized = torch.ops.quantized

PackedEmbedding: TypeAlias = torch.classes.quantized.EmbeddingPackedParamsBase


@register_decomposition(quantized.embedding_bag_unpack.default)
def unpack_embedding(W_prepack: PackedEmbedding) -> Tensor:
    return torch.ops.wick.packed_tensors(W_prepack)[0]


def packed_rows(packed: PackedEmbedding, indices: Tensor, dtype: int) -> Tensor:
    """`dtype` is what PyTorch rounds the parameters to, when it fuses the table."""
    table = unpack_embedding(packed)
    if table.dim() != 2 or table.q_per_channel_axis() != 0:
        raise RuntimeError(f"the table {table.shape} must be a matrix with a scale for each row")
    scales = table.q_per_channel_scales().float().unsqueeze(1)
    lowest = -scales * table.q_per_channel_zero_points().unsqueeze(1)
    scales, lowest = (
        aten.embedding(scales.to(dtype), indices),
        aten.embedding(lowest.to(dtype), indices),
    )
    return aten.embedding(table.int_repr(), indices).float() * scales + lowest


@register_decomposition(quantized.embedding_byte.default)
def packed_8_bit_rows(weight: PackedEmbedding, indices: Tensor, pruned_weights: bool) -> Tensor:
    return packed_rows(weight, indices, torch.float32)


@register_decomposition(quantized.embedding_4bit.default)
def packed_4_bit_rows(weight: PackedEmbedding, indices: Tensor, pruned_weights: bool) -> Tensor:
    return packed_rows(weight, indices, torch.float16)


def rows_to_read(indices: Tensor, is_pruned: bool, mapping: Tensor | None) -> tuple[Tensor, Tensor]:
    """Places in the table, and a column that is 0 for pruned rows. A mapping of one is none."""
    if not is_pruned or mapping is None or mapping.numel() == 1:
        return indices.flatten(), torch.ones([1, 1])
    places = mapping.index_select(0, indices.flatten())
    return places.clamp(min=0), (places >= 0).float().unsqueeze(1)


def summed_in_bags(
    rows: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    """PyTorch sums, whatever the mode."""
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.float().reshape([rows.size(0), 1])
    if indices.dim() == 2 and offsets is None:
        return rows.unflatten(0, indices.shape).sum(1)
    if indices.dim() != 1 or offsets is None:
        raise RuntimeError(f"indices {indices.shape} must be a vector with offsets, or a matrix")
    places = torch.arange(rows.size(0))
    return aten.embedding_bag(rows, places, offsets, False, 0, False, None, include_last_offset)[0]


@register_decomposition(quantized.embedding_bag_byte.default)
def packed_8_bit_bags(
    weight: PackedEmbedding,
    indices: Tensor,
    offsets: Tensor | None,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    places, kept = rows_to_read(indices, pruned_weights, compressed_indices_mapping)
    rows = packed_rows(weight, places, torch.float32) * kept
    return summed_in_bags(rows, indices, offsets, per_sample_weights, include_last_offset)


@register_decomposition(quantized.embedding_bag_4bit.default)
def packed_4_bit_bags(
    weight: PackedEmbedding,
    indices: Tensor,
    offsets: Tensor | None,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    places, kept = rows_to_read(indices, pruned_weights, compressed_indices_mapping)
    rows = packed_rows(weight, places, torch.float16) * kept
    return summed_in_bags(rows, indices, offsets, per_sample_weights, include_last_offset)


def fused_values(table: Tensor, bits: int) -> Tensor:
    dtype, tail = (torch.float32, 8) if bits == 8 else (torch.float16, 4)
    if table.dtype != torch.uint8 or table.dim() < 2 or table.size(-1) < tail:
        raise RuntimeError(f"sizes {table.shape} are not rows of bytes that end in {tail} more")
    levels, ending = table.split([table.size(-1) - tail, tail], -1)
    scale, lowest = ending.clone(memory_format=torch.contiguous_format).view(dtype).chunk(2, -1)
    return split_bytes(levels, bits).flatten(-2).float() * scale.float() + lowest.float()


def fused_table(weight: Tensor, bits: int, optimized_qparams: bool) -> Tensor:
    fields, highest = 8 // bits, (1 << bits) - 1
    if optimized_qparams:
        raise RuntimeError("searching for the best range is not supported; pack before saving")
    if weight.dim() < 2 or weight.size(-1) % fields != 0:
        raise RuntimeError(f"the rows of sizes {weight.shape} do not fill whole bytes")
    dtype, values = torch.float32 if bits == 8 else torch.float16, weight.float()
    lowest = values.amin(-1, True).to(dtype)
    span = values.amax(-1, True) - lowest
    scale = (span / highest).to(dtype)
    if bits == 8:
        inverse = highest / (span + 1e-8)
    else:
        scale = torch.where(scale == 0, 1.0, scale)
        inverse = scale.float().reciprocal()
    levels = torch.round((values - lowest) * inverse).clamp(0, highest).long()
    shifted = levels.unflatten(-1, [-1, fields]) << torch.arange(0, 8, bits)
    ending = torch.cat([scale, lowest], -1).view(torch.uint8)
    return torch.cat([shifted.sum(-1).to(torch.uint8), ending], -1)


@register_decomposition(quantized.embedding_bag_byte_prepack.default)
def fuse_8_bit_table(weight: Tensor) -> Tensor:
    return fused_table(weight, 8, False)


@register_decomposition(quantized.embedding_bag_byte_unpack.default)
def unfuse_8_bit_table(weight: Tensor) -> Tensor:
    return fused_values(weight, 8)


@register_decomposition(quantized.embedding_bag_byte_rowwise_offsets.default)
def fused_8_bit_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    places, kept = rows_to_read(indices, pruned_weights, compressed_indices_mapping)
    rows = fused_values(aten.embedding(weight, places), 8) * kept
    return summed_in_bags(rows, indices, offsets, per_sample_weights, include_last_offset)


@register_decomposition(quantized.embedding_bag_4bit_prepack.default)
def fuse_4_bit_table(weight: Tensor, optimized_qparams: bool, nbins: int, ratio: float) -> Tensor:
    return fused_table(weight, 4, optimized_qparams)


@register_decomposition(quantized.embedding_bag_4bit_unpack.default)
def unfuse_4_bit_table(weight: Tensor) -> Tensor:
    return fused_values(weight, 4)


@register_decomposition(quantized.embedding_bag_4bit_rowwise_offsets.default)
def fused_4_bit_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    places, kept = rows_to_read(indices, pruned_weights, compressed_indices_mapping)
    rows = fused_values(aten.embedding(weight, places), 4) * kept
    return summed_in_bags(rows, indices, offsets, per_sample_weights, include_last_offset)


@register_decomposition(quantized.embedding_bag_2bit_prepack.default)
def fuse_2_bit_table(weight: Tensor, optimized_qparams: bool, nbins: int, ratio: float) -> Tensor:
    return fused_table(weight, 2, optimized_qparams)


@register_decomposition(quantized.embedding_bag_2bit_unpack.default)
def unfuse_2_bit_table(weight: Tensor) -> Tensor:
    return fused_values(weight, 2)


@register_decomposition(quantized.embedding_bag_2bit_rowwise_offsets.default)
def fused_2_bit_bags(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    places, kept = rows_to_read(indices, pruned_weights, compressed_indices_mapping)
    rows = fused_values(aten.embedding(weight, places), 2) * kept
    return summed_in_bags(rows, indices, offsets, per_sample_weights, include_last_offset)
