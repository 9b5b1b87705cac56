"""Losses, under each reduction."""

import importlib

import pytest
import torch
from op_cases import call, each_call, randint, randn

aten = torch.ops.aten

X, Y, Z = randn(4, 5), randn(4, 5), randn(4, 5)
SIGNS = randint(0, 2, 4, 5) * 2.0 - 1
WEIGHT = randn(5).abs()
CLASSES = torch.tensor([1, 4, 0, 1])
LABELS = torch.tensor([[3, 0, -1, 1, 1], [-1, 0, 0, 0, 0], [0, 1, 2, 3, 4], [2, 2, -1, 0, 0]])
FRAMES = randn(7, 3, 5).log_softmax(2)
SPOKEN = torch.tensor([[1, 1, 2], [4, 3, 0], [2, 2, 2]])


@pytest.mark.parametrize("reduction", [0, 1, 2], ids=["none", "mean", "sum"])
@each_call(
    call(aten.mse_loss.default, X, Y[0]),
    call(aten.mse_loss.default, X.half(), Y.half()),
    call(aten.l1_loss.default, X, Y),
    call(aten.smooth_l1_loss.default, X, Y, beta=0.7),
    call(aten.smooth_l1_loss.default, X, X.relu(), beta=0.0),
    call(aten.huber_loss.default, X, Y, delta=0.7),
    call(aten.binary_cross_entropy.default, X.clamp(0, 1), Y.sigmoid(), WEIGHT),
    call(aten.binary_cross_entropy.default, X, Y.sigmoid()),
    call(aten.binary_cross_entropy_with_logits.default, X * 50, Y.sigmoid(), Z, WEIGHT),
    call(aten.kl_div.default, X, Y.relu()),
    call(aten.kl_div.default, X, Y, log_target=True),
    call(aten.poisson_nll_loss.default, X.abs(), Y.abs() * 3, False, True, 1e-8),
    call(aten.soft_margin_loss.default, X, SIGNS),
    call(aten.margin_ranking_loss.default, X, Y, SIGNS, 0.2),
    call(aten.hinge_embedding_loss.default, X, SIGNS, 0.2),
    call(aten.cosine_embedding_loss.default, X, Y, SIGNS[:, 0], -0.2),
    call(aten.triplet_margin_loss.default, X, Y, Z, swap=True),
    call(aten.nll_loss.default, X, CLASSES, WEIGHT, ignore_index=1),
    call(aten.nll_loss.default, X[0], CLASSES[1]),
    call(aten.nll_loss.default, X, CLASSES + 1),
    call(aten.nll_loss.default, X, CLASSES - 1),
    call(aten.nll_loss.default, X, CLASSES[:3]),
    call(aten.nll_loss.default, X[:0], CLASSES[:0]),
    call(aten.nll_loss_forward.default, X, CLASSES, WEIGHT, ignore_index=4),
    call(aten.nll_loss2d.default, randn(2, 5, 3, 2), randint(0, 5, 2, 3, 2), WEIGHT),
    call(aten.cross_entropy_loss.default, X, torch.full([4], -100)),
    call(aten.cross_entropy_loss.default, X, CLASSES, WEIGHT, ignore_index=0, label_smoothing=0.2),
    call(aten.cross_entropy_loss.default, X, Y.softmax(1), WEIGHT, label_smoothing=0.2),
    call(aten.cross_entropy_loss.default, randn(2, 5, 3), randint(0, 5, 2, 3)),
    call(aten.multi_margin_loss.default, X, CLASSES, 2, 0.5, WEIGHT),
    call(aten.multi_margin_loss.default, X[0], CLASSES[0]),
    call(aten.multilabel_margin_loss_forward.default, X, LABELS),
    call(aten.multilabel_margin_loss.default, X[0], LABELS[0]),
    call(aten.ctc_loss.IntList, FRAMES, SPOKEN, [7, 5, 4], [3, 2, 3], zero_infinity=True),
    call(aten.ctc_loss.Tensor, FRAMES, SPOKEN[0], torch.tensor([7, 5, 4]), torch.tensor([2, 0, 1])),
)
def test_losses(wick, op, args, kwargs, reduction):
    wick.check_op(op, *args, reduction=reduction, **kwargs)


def test_the_lowered_ctc_loss_gives_its_forward_table(wick):
    log_probs, targets = torch.randn(6, 2, 4).log_softmax(2), torch.tensor([[1, 1, 2], [3, 2, 1]])
    wick.check_op(
        aten._ctc_loss.Tensor, log_probs, targets, torch.tensor([6, 6]), torch.tensor([2, 2])
    )


@pytest.mark.parametrize("target", [torch.tensor([1, 0, 3, 2, 3]), torch.rand(5, 4)])
def test_the_chunked_linear_cross_entropy_gives_its_gradients(wick, target):
    importlib.import_module("torch.nn.modules.linear_cross_entropy")
    op = torch.ops.torch_nn._linear_cross_entropy_batch_chunked.default
    tensors = torch.randn(5, 3), torch.randn(4, 3), target, torch.randn(4), torch.rand(4)
    ignored = -100 if target.is_floating_point() else 2
    wick.check_op(op, *tensors, "mean", ignored, 0.0, 2, "accurate", torch.float32, *[True] * 4)
