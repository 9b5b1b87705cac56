"""Recurrent layers and cells agree with PyTorch: float32 in the kernel, float64 in script."""

from functools import partial

import pytest
import torch
from torch import nn

aten = torch.ops.aten

# nn.RNNBase reassigns its list of weights while it is exported.
pytestmark = pytest.mark.filterwarnings("ignore:The tensor attributes .*_flat_weights")

LAYERS = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
}
CELLS = {aten.lstm_cell: 4, aten.gru_cell: 3, aten.rnn_tanh_cell: 1, aten.rnn_relu_cell: 1}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", LAYERS)
def test_stacked_bidirectional_layers(wick, kind, dtype):
    layer = LAYERS[kind](3, 11, num_layers=2, bidirectional=True, batch_first=True, dtype=dtype)
    state, memory = torch.randn(2, 4, 2, 11, dtype=dtype)
    initial = (state.clone(), memory.clone()) if kind == "lstm" else state.clone()
    wick.check_module(layer, torch.randn(2, 5, 3, dtype=dtype), initial)


@pytest.mark.parametrize("options", [{"bias": False}, {"proj_size": 4, "num_layers": 2}], ids=str)
def test_lstm_options(wick, options):
    wick.check_module(nn.LSTM(3, 9, **options), torch.randn(6, 3))


def test_an_lstm_lowered_to_core_aten(wick):
    wick.check_module(nn.LSTM(3, 9, bidirectional=True), torch.randn(4, 2, 3), decompose=True)


def cell_weights(gates):
    return [torch.randn(gates * 5, *rest) for rest in ([3], [5], [], [])]


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_cells(wick, cell):
    def states(batch):
        return list(torch.randn(2, batch, 5)) if cell is aten.lstm_cell else torch.randn(batch, 5)

    weights = cell_weights(CELLS[cell])
    wick.check_op(cell.default, torch.randn(2, 3), states(2), *weights)
    wick.check_op(cell.default, torch.randn(0, 3), states(0), *weights[:2])
    wick.check_op_raises(cell.default, torch.randn(2, 3), states(4), *weights, words="[4, 5]")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch lacks oneDNN")
def test_the_onednn_layer(wick):
    operands = [torch.randn(4, 2, 3), *cell_weights(4), *torch.randn(2, 2, 5)]
    source = """
        def main(x: Tensor, wi: Tensor, wh: Tensor, bi: Tensor, bh: Tensor, h: Tensor, c: Tensor):
            states, last, memory, _ = aten.mkldnn_rnn_layer(
                x, wi, wh, bi, bh, h, c, True, [], 2, 5, 1, True, False, False, False
            )
            return states, last, memory
    """
    wick.check_script(source, *operands)


def test_an_empty_sequence_is_refused(wick):
    operands = [torch.randn(0, 2, 3), torch.randn(1, 2, 5), cell_weights(3)]
    options = [True, 1, 0.0, False, False, False]
    wick.check_op_raises(aten.gru.input, *operands, *options, words="at least one step")


@pytest.mark.parametrize(
    "op, layer",
    [
        (aten.lstm.data, nn.LSTM),
        (aten.gru.data, nn.GRU),
        (aten.rnn_tanh.data, nn.RNN),
        (aten.rnn_relu.data, nn.RNN),
    ],
)
def test_packed_sequences_stop_at_their_own_lengths(wick, op, layer):
    packed = aten._pack_padded_sequence(torch.randn(6, 4, 3), torch.tensor([6, 3, 3, 1]), False)
    params = [p.detach() for p in layer(3, 5, 2, bidirectional=True).parameters()]
    state = torch.randn(4, 4, 5)
    hx = [state, torch.randn(4, 4, 5)] if layer is nn.LSTM else state
    wick.check_op(op, *packed, hx, params, True, 2, 0.0, False, True)


@pytest.mark.parametrize("batch_first", [False, True])
def test_sequences_pack_and_unpack(wick, batch_first):
    padded, lengths = torch.randn(4, 4, 2), torch.tensor([4, 2, 2, 1])
    packed = aten._pack_padded_sequence(padded, lengths, batch_first)
    wick.check_op(aten._pack_padded_sequence.default, padded, lengths, batch_first)
    wick.check_op(aten._pad_packed_sequence.default, *packed, batch_first, -1.5, 6)
    wick.check_op_raises(aten._pad_packed_sequence.default, *packed, batch_first, 0, 3)
    wick.check_op_raises(aten._pack_padded_sequence.default, padded, lengths.flip(0), batch_first)
