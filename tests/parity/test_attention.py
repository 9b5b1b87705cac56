"""Attention. float64 reaches the script, and float32 the kernel."""

import pytest
import torch
from op_cases import call, each_call, randn
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten
attention = aten.scaled_dot_product_attention.default

Q, K, V = randn(2, 4, 11, 8), randn(2, 4, 13, 8), randn(2, 4, 13, 8)
SEEN = (randn(2, 1, 11, 13) > 0).index_fill(2, torch.tensor([3]), False)
LOWEST = torch.finfo(torch.float32).min


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@each_call(
    call(attention, Q, K, V),
    call(attention, Q, K, V[..., :3], is_causal=True, scale=0.9),
    call(attention, Q, K, V, SEEN),
    call(attention, Q, K, V, SEEN[..., :1]),
    call(attention, Q, K, V, torch.where(SEEN, 0, LOWEST)),
    call(attention, Q, K, V, randn(13, 11).t()),
    call(attention, Q[:, :, :1], K[:, :2], V[:, :1], SEEN[:, :, :1], enable_gqa=True),
    call(attention, Q, K[:, :2], V[:, :2]),
    call(attention, Q, K[:, :3], V[:, :3], enable_gqa=True),
    call(attention, Q, K[:1, :1], V[0]),
    call(attention, Q[:1], K, V),
    call(attention, Q[0], K[0], V[0], SEEN[0]),
    call(attention, Q[0, 0], K[0, 0], V[0, 0]),
    call(attention, Q[None], K[None], V[None], is_causal=True),
    call(attention, Q, K[:, :, :0], V[:, :, :0]),
    call(attention, Q, K[..., :4], V),
    call(attention, Q, K, V, None, 1.0),
    call(aten._scaled_dot_product_attention_math.default, Q, K, V, randn(11, 13)),
    call(aten._scaled_dot_product_flash_attention_for_cpu.default, Q, K, V, 0.0, True),
)
def test_operators(wick, op, args, kwargs, dtype):
    args = tree_map_only(torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, args)
    wick.check_op(op, *args, **kwargs)


def test_half_precision(wick):
    # PyTorch rounds the weights to float16 before it mixes the values.
    wick.check_op(attention, Q.half(), K.half(), V.half(), SEEN, tolerance=(2e-3, 2e-3))


@pytest.mark.parametrize("norm_first", [False, True])
def test_fused_encoder_layer(wick, norm_first):
    projections = randn(24, 8) / 3, randn(24), randn(8, 8) / 3, randn(8)
    norms = [randn(8) for _ in range(4)]
    feed_forward = randn(5, 8), randn(5), randn(8, 5) / 3, randn(8)
    padding = torch.arange(11) >= torch.tensor([[11], [7]])
    x = Q[:, 0].contiguous()
    wick.check_op(
        aten._native_multi_head_attention.default,
        x,
        x,
        x,
        8,
        2,
        *projections,
        padding,
        True,
        norm_first,
        1,
    )
    wick.check_op(
        aten._transformer_encoder_layer_fwd.default,
        x,
        8,
        2,
        *projections,
        True,
        norm_first,
        1e-5,
        *norms,
        *feed_forward,
        padding,
        1,
    )
