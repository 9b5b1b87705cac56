"""Matrix products with integer weights, on plain tensors."""

import torch
from torch import Tensor

from .affine import level_by_tensors, real_by_tensors, split_bytes, token_parameters
from .common import widened
from .dtypes import dtype_text
from .registry import aten, register_decomposition


def check_matrix(name: str, tensor: Tensor, dtype: int) -> None:
    if tensor.dim() != 2 or tensor.dtype != dtype:
        raise RuntimeError(
            f"{name} must be a matrix of {torch.ops.wick.dtype_name(dtype)}, "
            f"not {dtype_text(tensor)} of sizes {tensor.shape}"
        )


def check_activations(input: Tensor) -> None:
    if input.dim() != 2 or widened(input).dtype != torch.float32:
        raise RuntimeError(
            "the input must be a matrix of float32, float16 or bfloat16, "
            f"not {dtype_text(input)} of sizes {input.shape}"
        )


@register_decomposition(aten._weight_int8pack_mm.default)
def int8_weight_product(input: Tensor, mat2: Tensor, scales: Tensor) -> Tensor:
    check_activations(input)
    check_matrix("the weight", mat2, torch.int8)
    if scales.shape != [mat2.size(0)]:
        raise RuntimeError(f"scales {scales.shape} do not fit the weight {mat2.shape}")
    return (aten.linear(widened(input), mat2.float()) * scales.float()).to(input.dtype)


# PyTorch packs int4 weights for the vectors of the processor that it runs on. It takes the rows in
# blocks, and stores each block column by column. A byte joins two rows: in a whole block those half
# a block apart, and otherwise, or with no such vectors, neighbours.


def int4_parts(rows: int) -> list[tuple[int, int, int, bool]]:
    """Each run of equal blocks: its first row, their number and height, and if they are halved."""
    width = torch.ops.wick.int4_block_width()
    height = width if width > 0 else 32
    whole = rows // height
    return [(0, whole, height, width > 0), (whole * height, 1, rows % height, False)]


@register_decomposition(aten._convert_weight_to_int4pack_for_cpu.default)
def pack_int4_weight(input: Tensor, innerKTiles: int) -> Tensor:
    check_matrix("the weight", input, torch.int32)
    rows, depth = input.size(0), input.size(1)
    if rows % 16 != 0 or depth % 2 != 0:
        raise RuntimeError(f"the weight {input.shape} needs a multiple of 16 rows and of 2 columns")
    parts: list[Tensor] = []
    for first, count, height, halved in int4_parts(rows):
        levels = input.narrow(0, first, count * height)
        if halved:
            pairs = levels.reshape([count, 2, height // 2, depth]).permute([1, 0, 3, 2])
        else:
            pairs = levels.reshape([count, height // 2, 2, depth]).permute([2, 0, 3, 1])
        parts.append((pairs[0] | (pairs[1] << 4)).to(torch.uint8).flatten())
    return torch.cat(parts).view([rows, depth // 2])


def unpack_int4_weight(packed: Tensor) -> Tensor:
    depth = 2 * packed.size(1)
    parts: list[Tensor] = []
    for first, count, height, halved in int4_parts(packed.size(0)):
        blocks = packed.narrow(0, first, count * height).reshape([count, depth, height // 2])
        pairs = split_bytes(blocks, 4).permute([0, 3, 2, 1] if halved else [0, 2, 3, 1])
        parts.append(pairs.reshape([count * height, depth]))
    return torch.cat(parts)


@register_decomposition(aten._weight_int4pack_mm_for_cpu.default)
def int4_weight_product(
    input: Tensor, mat2: Tensor, qGroupSize: int, qScaleAndZeros: Tensor
) -> Tensor:
    check_activations(input)
    check_matrix("the weight", mat2, torch.uint8)
    rows, depth = mat2.size(0), 2 * mat2.size(1)
    if qGroupSize not in [32, 64, 128, 256] or depth % qGroupSize != 0 or rows % 2 != 0:
        raise RuntimeError(f"a weight of sizes {[rows, depth]} has no groups of {qGroupSize}")
    groups = depth // qGroupSize
    if qScaleAndZeros.shape != [groups, rows, 2]:
        raise RuntimeError(
            f"the scales and zeros must be {[groups, rows, 2]}, not {qScaleAndZeros.shape}"
        )
    scales, middles = qScaleAndZeros.float().transpose(0, 1).chunk(2, 2)
    levels = unpack_int4_weight(mat2).view([rows, groups, qGroupSize])
    weight = (levels.float() - 8) * scales + middles
    return aten.linear(widened(input), weight.flatten(1)).to(input.dtype)


@register_decomposition(torch.ops.quantized.int4mm_packed_weight_cpu.default)
def int4_weight_product_by_tensors(
    input: Tensor, mat2: Tensor, qGroupSize: Tensor, qScaleAndZeros: Tensor
) -> Tensor:
    return int4_weight_product(input, mat2, int(qGroupSize), qScaleAndZeros)


def count_blocks(block_size: int, in_features: int) -> int:
    if block_size != in_features and (
        block_size < 32 or block_size % 32 != 0 or in_features % block_size != 0
    ):
        raise RuntimeError(
            f"a block must be a whole row, or a multiple of 32 that divides {in_features}, "
            f"not {block_size}"
        )
    return 1 if block_size == in_features else in_features // block_size


@register_decomposition(aten._dyn_quant_pack_4bit_weight.default)
def pack_dynamic_int4_weight(
    weights: Tensor,
    scales_zeros: Tensor,
    bias: Tensor | None,
    block_size: int,
    in_features: int,
    out_features: int,
) -> Tensor:
    """PyTorch's portable form: the bytes, scales and bias, one after another as float32."""
    count_blocks(block_size, in_features)
    if weights.dtype != torch.uint8:
        raise RuntimeError(f"the weights must be uint8, two to a byte, not {dtype_text(weights)}")
    parts = [weights, scales_zeros] if bias is None else [weights, scales_zeros, bias]
    return torch.cat([part.flatten().float() for part in parts])


@register_decomposition(aten._dyn_quant_matmul_4bit.default)
def dynamic_int4_weight_product(
    inp: Tensor, packed_weights: Tensor, block_size: int, in_features: int, out_features: int
) -> Tensor:
    check_activations(inp)
    blocks = count_blocks(block_size, in_features)
    sizes = [out_features * in_features // 2, out_features * blocks]
    rest = packed_weights.numel() - sum(sizes)
    if packed_weights.dtype != torch.float32 or rest not in [0, out_features]:
        raise RuntimeError(
            f"the packed weights {packed_weights.shape} do not hold {out_features} x {in_features} "
            "in the portable form; those packed on Arm for KleidiAI cannot be read"
        )
    pairs, scales, bias = packed_weights.flatten().split(sizes + [rest])
    levels = split_bytes(pairs.to(torch.uint8), 4).view([out_features, blocks, block_size])
    weight = (levels.float() - 8) * scales.view([out_features, blocks, 1])
    values = widened(inp)
    scale, zero_point = token_parameters(values, torch.finfo(torch.float32).tiny)
    tokens = level_by_tensors(values, scale, zero_point).clamp(-128, 127).to(torch.int8)
    rounded = real_by_tensors(tokens, scale, zero_point, torch.float32)
    return aten.linear(rounded, weight.flatten(1), bias if rest > 0 else None).to(inp.dtype)
