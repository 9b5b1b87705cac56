"""Softmax and the normalization layers. float64 reaches the scripts, and the rest the kernels."""

from math import inf

import pytest
import torch
from op_cases import call, each_call, randn
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten

X = randn(2, 6, 3, 5)
CHANNELS_LAST = X.contiguous(memory_format=torch.channels_last)
WEIGHT, BIAS, MEAN, VARIANCE = randn(6), randn(6), randn(6), randn(6).abs() + 0.5
HIDDEN = torch.tensor([[-inf, -inf, -inf], [0, -inf, 2]])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@each_call(
    call(aten.softmax.int, X, 1),
    call(aten.softmax.int, HIDDEN, -1),
    call(aten.softmax.int, torch.tensor(3.0), 0),
    call(aten.softmax.int, torch.empty(0, 2), 0),
    call(aten.softmax.int, X, 4),
    call(aten.log_softmax.int, CHANNELS_LAST, 1),
    call(aten.log_softmax.int, X, -1, torch.float32),
    call(aten._softmax.default, X, 0, False),
    call(aten._log_softmax.default, HIDDEN, 0, False),
    call(aten._safe_softmax.default, HIDDEN, 1),
    call(aten.layer_norm.default, CHANNELS_LAST, [5], randn(5), randn(5)),
    call(aten.layer_norm.default, X, [3]),
    call(aten.native_layer_norm.default, X, [3, 5], None, randn(3, 5), 0.1),
    call(aten.native_layer_norm.default, torch.empty(2, 0), [0], None, None, 0.1),
    call(aten.rms_norm.default, X * 1e-3, [5], randn(5)),
    call(aten._fused_rms_norm.default, X, [3, 5], None, 0.1),
    call(aten.group_norm.default, CHANNELS_LAST, 3, WEIGHT, BIAS),
    call(aten.group_norm.default, X, 4),
    call(aten.native_group_norm.default, X, WEIGHT, None, 2, 6, 15, 2, 0.1),
    call(aten.batch_norm.default, X, WEIGHT, BIAS, MEAN, VARIANCE, False, 0.1, 1e-5, False),
    call(aten.batch_norm.default, X, WEIGHT[:5], BIAS, MEAN, VARIANCE, False, 0.1, 1e-5, False),
    call(aten.batch_norm.default, X, None, None, None, None, False, 0.1, 1e-5, False),
    call(aten._native_batch_norm_legit.default, X, WEIGHT, BIAS, MEAN, VARIANCE, True, 0.3, 0.1),
    call(aten._native_batch_norm_legit.no_stats, X[:, :, 0, 0], None, BIAS, True, 0.3, 0.1),
    call(
        aten._native_batch_norm_legit_no_training.default, X, None, None, MEAN, VARIANCE, 0.1, 0.1
    ),
    call(
        aten._native_batch_norm_legit_functional.default,
        X,
        WEIGHT,
        None,
        MEAN,
        VARIANCE,
        True,
        0.3,
        0.1,
    ),
    call(aten._batch_norm_with_update.default, X, WEIGHT, BIAS, MEAN, VARIANCE, 0.3, 0.1),
    call(aten.instance_norm.default, X, WEIGHT, BIAS, None, None, True, 0.1, 1e-5, False),
    call(aten.instance_norm.default, X, None, None, MEAN, VARIANCE, False, 0.1, 1e-5, False),
    call(aten.batch_norm.default, torch.empty(0), None, None, None, None, True, 0.1, 0.1, False),
    call(aten._weight_norm.default, X, randn(2, 1, 1, 1), 0),
    call(aten._weight_norm.default, X, randn(1, 1, 3, 1), 2),
)
def test_operators(wick, op, args, kwargs, dtype):
    wick.check_op(op, *tree_map_only(torch.Tensor, lambda x: x.to(dtype), args), **kwargs)


@each_call(
    call(aten.softmax.int, X.half(), 1),
    call(aten.softmax.int, X.long(), 1, torch.float32),
    call(aten.native_layer_norm.default, X.bfloat16(), [5], randn(5), None, 0.1),
    call(aten.rms_norm.default, X.half() * 300, [5]),
    call(aten.native_group_norm.default, X.bfloat16(), None, None, 2, 6, 15, 2, 0.1),
    call(aten.native_batch_norm.default, X.bfloat16(), WEIGHT, BIAS, None, None, True, 0.1, 0.1),
)
def test_mixed_and_narrow_dtypes(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


class Statistics(torch.nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm = norm

    def forward(self, x):
        return self.norm(x), self.norm.running_mean + 0, self.norm.running_var + 0


@pytest.mark.parametrize("layer", [torch.nn.BatchNorm2d, torch.nn.InstanceNorm2d])
def test_training_updates_the_running_statistics(wick, layer):
    wick.check_module(Statistics(layer(6, track_running_stats=True)).train(), X)
