"""Scaled dot-product attention, and the fused transformer operators made of it.

A kernel serves scaled_dot_product_attention in float32 and narrower, without dropout. The function
here is its reference, and takes the other cases.
"""

import math

import torch
from torch import Tensor

from .common import widened
from .registry import aten, register_decomposition
from .softmax import mask_over_heads


def shared_heads(input: Tensor, query: Tensor, enable_gqa: bool) -> Tensor:
    """Keys or values, with each head repeated for the query heads that share it."""
    if not enable_gqa or input.size(-3) == query.size(-3):
        return widened(input)
    if input.size(-3) == 0 or query.size(-3) % input.size(-3) != 0:
        raise RuntimeError(f"{input.size(-3)} key or value heads must divide {query.size(-3)}")
    return torch.repeat_interleave(widened(input), query.size(-3) // input.size(-3), -3)


def attention_scores(
    query: Tensor,
    key: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    factor = 1.0 / math.sqrt(max(query.size(-1), 1))
    if scale is not None:
        factor = scale
    keys = shared_heads(key, query, enable_gqa)
    scores = torch.matmul(widened(query) * factor, keys.transpose(-1, -2))
    if mask is not None:
        scores = scores + (torch.where(mask, 0.0, -math.inf) if mask.dtype == torch.bool else mask)
    if is_causal:
        future = torch.arange(key.size(-2)) > torch.arange(query.size(-2)).unsqueeze(1)
        scores = scores.masked_fill(future, -math.inf)
    return scores


def attention_weights(scores: Tensor, dropout_p: float, kept: Tensor | None) -> Tensor:
    weights = aten._safe_softmax(scores, -1)
    if dropout_p == 0.0:
        return weights
    if kept is not None:
        return weights.masked_fill(torch.logical_not(kept), 0) / (1.0 - dropout_p)
    return aten.dropout(weights, dropout_p, True)


@register_decomposition(aten.scaled_dot_product_attention.default)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor:
    scores = attention_scores(query, key, attn_mask, is_causal, scale, enable_gqa)
    weights = attention_weights(scores, dropout_p, None)
    result = torch.matmul(weights, shared_heads(value, query, enable_gqa))
    # Where PyTorch would fuse, its result has the query's layout, on which later views rely.
    if dropout_p == 0.0 and result.dim() == 4 and result.shape == query.shape:
        if query.stride(-1) == 1:
            return torch.empty_like(query).copy_(result)
    return result.to(query.dtype)


@register_decomposition(aten._scaled_dot_product_attention_math.default)
def attention_with_weights(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    dropout_mask: Tensor | None,
    scale: float | None,
    enable_gqa: bool,
) -> tuple[Tensor, Tensor]:
    scores = attention_scores(query, key, attn_mask, is_causal, scale, enable_gqa)
    weights = attention_weights(scores, dropout_p, dropout_mask)
    if dropout_p == 0.0:
        # The result does not use the weights, so a plan computes them only if the program does.
        result = aten.scaled_dot_product_attention(
            query, key, value, attn_mask, 0.0, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    else:
        result = torch.matmul(weights, shared_heads(value, query, enable_gqa))
    return result.contiguous().to(query.dtype), weights.to(query.dtype)


@register_decomposition(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention_with_logsumexp(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    if query.dim() != 4 or key.dim() != 4 or value.dim() != 4:
        raise RuntimeError("expected query, key and value of sizes [batch, heads, length, size]")
    result = aten.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True
    )
    total = torch.logsumexp(attention_scores(query, key, attn_mask, is_causal, scale, True), [-1])
    return result, total.masked_fill(total == -math.inf, 0)


# The forms that a program exported on a GPU calls. What they return for their own backward kernels
# (random states, sequence offsets, a debugging mask) has no meaning here.


@register_decomposition(aten._scaled_dot_product_efficient_attention.default)
def efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    result, total = attention_with_logsumexp(
        query, key, value, dropout_p, is_causal, attn_bias, scale
    )
    length = query.size(2)
    padded = (length + 31) // 32 * 32 if compute_log_sumexp else 0
    by_position = result.transpose(1, 2).contiguous().transpose(1, 2)
    seed = torch.zeros([], dtype=torch.int64)
    return by_position, aten.constant_pad_nd(total, [0, padded - length]), seed, seed.clone()


@register_decomposition(aten._scaled_dot_product_flash_attention.default)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    return_debug_mask: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, Tensor, Tensor, Tensor]:
    if is_causal and query.size(-2) != key.size(-2):
        raise RuntimeError("causal flash attention needs as many queries as keys")
    result, total = attention_with_logsumexp(query, key, value, dropout_p, is_causal, None, scale)
    unused = query.new_empty([0])
    return result, total, unused, unused, query.size(2), key.size(2), unused, unused, unused


def split_heads(input: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * size] as [batch, heads, length, size]."""
    return input.unflatten(-1, [heads, -1]).transpose(1, 2)


@register_decomposition(aten._transform_bias_rescale_qkv.default)
def bias_and_rescale_qkv(
    qkv: Tensor, qkv_bias: Tensor, num_heads: int
) -> tuple[Tensor, Tensor, Tensor]:
    parts = [split_heads(part, num_heads).contiguous() for part in (qkv + qkv_bias).chunk(3, -1)]
    return parts[0] / math.sqrt(parts[0].size(-1)), parts[1], parts[2]


@register_decomposition(aten._native_multi_head_attention.default)
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None,
    need_weights: bool,
    average_attn_weights: bool,
    mask_type: int | None,
) -> tuple[Tensor, Tensor]:
    if query.dim() != 3 or query.size(2) != embed_dim:
        raise RuntimeError(f"expected a query [batch, length, {embed_dim}], but got {query.shape}")
    weights = qkv_weight.chunk(3)
    biases = qkv_bias.chunk(3)
    q = split_heads(aten.linear(query, weights[0], biases[0]), num_head)
    k = split_heads(aten.linear(key, weights[1], biases[1]), num_head)
    v = split_heads(aten.linear(value, weights[2], biases[2]), num_head)
    visible: Tensor | None = None
    if mask is not None:
        visible = torch.logical_not(mask_over_heads(mask, mask_type))
    merged = aten.scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2)
    result = aten.linear(merged, proj_weight, proj_bias)
    if not need_weights:
        return result, query.new_empty([0])
    shares = torch.softmax(attention_scores(q, k, visible, False, None, False), -1)
    return result, (torch.mean(shares, [1]) if average_attn_weights else shares).to(query.dtype)


@register_decomposition(aten._transformer_encoder_layer_fwd.default)
def transformer_encoder_layer(
    src: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None,
    mask_type: int | None,
) -> Tensor:
    x = aten.layer_norm(src, [embed_dim], norm_weight_1, norm_bias_1, eps) if norm_first else src
    attended = (
        multi_head_attention(
            x,
            x,
            x,
            embed_dim,
            num_heads,
            qkv_weight,
            qkv_bias,
            proj_weight,
            proj_bias,
            mask,
            False,
            False,
            mask_type,
        )[0]
        + src
    )
    if norm_first:
        x = aten.layer_norm(attended, [embed_dim], norm_weight_2, norm_bias_2, eps)
    else:
        attended = aten.layer_norm(attended, [embed_dim], norm_weight_1, norm_bias_1, eps)
        x = attended
    hidden = aten.linear(x, ffn_weight_1, ffn_bias_1)
    hidden = aten.gelu(hidden) if use_gelu else torch.relu(hidden)
    result = aten.linear(hidden, ffn_weight_2, ffn_bias_2) + attended
    if norm_first:
        return result
    return aten.layer_norm(result, [embed_dim], norm_weight_2, norm_bias_2, eps)
