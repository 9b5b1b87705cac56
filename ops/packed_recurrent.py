"""Dynamically quantized LSTM and GRU layers and cells.

The state is quantized anew at each step, so the steps are spelled out. Layers work on sequences as
they are packed: the rows of all steps, one step after another.
"""

from typing import TypeAlias

import torch
from torch import Tensor

from .packed_layers import PackedLinear, dynamic_linear
from .packed_sequences import descending_counts
from .recurrent import check_lstm_states, recurrent_update, with_leading_rows
from .registry import aten, register_decomposition

quantized = torch.ops.quantized

PackedCell: TypeAlias = torch.classes.rnn.CellParamsBase


def dynamic_step(
    cell: str, from_input: Tensor, hx: list[Tensor], w_hh: PackedLinear, reduce_range: bool
) -> list[Tensor]:
    from_state = dynamic_linear(hx[0], w_hh, reduce_range)
    if from_state.shape != from_input.shape:
        raise RuntimeError(f"a state of sizes {hx[0].shape} does not fit gates {from_input.shape}")
    state, memory = recurrent_update(
        cell, from_input, from_state, hx[0], hx[1] if cell == "lstm" else None
    )
    return [state] if memory is None else [state, memory]


def dynamic_direction(
    cell: str, data: Tensor, sizes: list[int], hx: list[Tensor], packed: PackedCell, reverse: bool
) -> tuple[Tensor, list[Tensor]]:
    w_ih, w_hh, reduce_range = torch.ops.wick.packed_cell(packed)
    steps = dynamic_linear(data, w_ih, reduce_range).split(sizes)
    for i in range(len(sizes)):
        at = len(sizes) - 1 - i if reverse else i
        active = dynamic_step(
            cell, steps[at], [state[: sizes[at]] for state in hx], w_hh, reduce_range
        )
        steps[at] = active[0]
        hx = [with_leading_rows(state, rows) for state, rows in zip(hx, active)]
    return torch.cat(steps), hx


def dynamic_layers(
    cell: str,
    data: Tensor,
    sizes: list[int],
    hx: list[Tensor],
    params: list[PackedCell],
    layers: int,
    dropout: float,
    bidirectional: bool,
) -> list[Tensor]:
    """The output, then the last of each of `hx`."""
    directions = 2 if bidirectional else 1
    for state in hx:
        if (
            layers < 1
            or len(params) != layers * directions
            or state.shape[:-1] != [len(params)] + sizes[:1]
        ):
            raise RuntimeError(
                f"state {state.shape} and {len(params)} cells do not fit {layers} layers in "
                f"{directions} directions"
            )
    ends: list[list[Tensor]] = []
    for layer in range(layers):
        source = torch.dropout(data, dropout, layer > 0)
        halves: list[Tensor] = []
        for index in range(layer * directions, (layer + 1) * directions):
            first = [state[index] for state in hx]
            half, last = dynamic_direction(
                cell, source, sizes, first, params[index], len(halves) == 1
            )
            halves.append(half)
            ends.append(last)
        data = torch.cat(halves, 1)
    return [data] + [torch.stack([end[i] for end in ends]) for i in range(len(hx))]


def dynamic_padded_layers(
    cell: str,
    input: Tensor,
    hx: list[Tensor],
    params: list[PackedCell],
    layers: int,
    dropout: float,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    if input.dim() != 3:
        raise RuntimeError(f"the input must have 3 dimensions, not sizes {input.shape}")
    sequence = input.transpose(0, 1) if batch_first else input
    sizes = [sequence.size(1)] * sequence.size(0)
    results = dynamic_layers(
        cell, sequence.flatten(0, 1), sizes, hx, params, layers, dropout, bidirectional
    )
    output = results[0].unflatten(0, sequence.shape[:2])
    return [output.transpose(0, 1) if batch_first else output] + results[1:]


@register_decomposition(aten.quantized_lstm.input)
def dynamic_lstm(
    input: Tensor,
    hx: list[Tensor],
    params: list[PackedCell],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    dtype: int | None,
    use_dynamic: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    check_lstm_states(hx)
    rate = dropout if train else 0.0
    output, state, memory = dynamic_padded_layers(
        "lstm", input, hx, params, num_layers, rate, bidirectional, batch_first
    )
    return output, state, memory


@register_decomposition(aten.quantized_lstm.data)
def dynamic_packed_lstm(
    data: Tensor,
    batch_sizes: Tensor,
    hx: list[Tensor],
    params: list[PackedCell],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    dtype: int | None,
    use_dynamic: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    check_lstm_states(hx)
    sizes, rate = descending_counts(batch_sizes, "batch_sizes"), dropout if train else 0.0
    output, state, memory = dynamic_layers(
        "lstm", data, sizes, hx, params, num_layers, rate, bidirectional
    )
    return output, state, memory


@register_decomposition(aten.quantized_gru.input)
def dynamic_gru(
    input: Tensor,
    hx: Tensor,
    params: list[PackedCell],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    rate = dropout if train else 0.0
    output, state = dynamic_padded_layers(
        "gru", input, [hx], params, num_layers, rate, bidirectional, batch_first
    )
    return output, state


@register_decomposition(aten.quantized_gru.data)
def dynamic_packed_gru(
    data: Tensor,
    batch_sizes: Tensor,
    hx: Tensor,
    params: list[PackedCell],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, Tensor]:
    sizes, rate = descending_counts(batch_sizes, "batch_sizes"), dropout if train else 0.0
    output, state = dynamic_layers(
        "gru", data, sizes, [hx], params, num_layers, rate, bidirectional
    )
    return output, state


def dynamic_cell(
    cell: str, input: Tensor, hx: list[Tensor], w_ih: PackedLinear, w_hh: PackedLinear
) -> list[Tensor]:
    """Cells always reduce the range, and use the biases inside their packed weights."""
    return dynamic_step(cell, dynamic_linear(input, w_ih, True), hx, w_hh, True)


@register_decomposition(quantized.quantized_lstm_cell_dynamic.default)
def dynamic_lstm_cell(
    input: Tensor,
    hx: list[Tensor],
    w_ih: PackedLinear,
    w_hh: PackedLinear,
    bias_ih: Tensor,
    bias_hh: Tensor,
) -> tuple[Tensor, Tensor]:
    check_lstm_states(hx)
    state, memory = dynamic_cell("lstm", input, hx, w_ih, w_hh)
    return state, memory


@register_decomposition(quantized.quantized_gru_cell_dynamic.default)
def dynamic_gru_cell(
    input: Tensor, hx: Tensor, w_ih: PackedLinear, w_hh: PackedLinear, b_ih: Tensor, b_hh: Tensor
) -> Tensor:
    return dynamic_cell("gru", input, [hx], w_ih, w_hh)[0]


@register_decomposition(quantized.quantized_rnn_tanh_cell_dynamic.default)
def dynamic_rnn_tanh_cell(
    input: Tensor, hx: Tensor, w_ih: PackedLinear, w_hh: PackedLinear, b_ih: Tensor, b_hh: Tensor
) -> Tensor:
    return dynamic_cell("tanh", input, [hx], w_ih, w_hh)[0]


@register_decomposition(quantized.quantized_rnn_relu_cell_dynamic.default)
def dynamic_rnn_relu_cell(
    input: Tensor, hx: Tensor, w_ih: PackedLinear, w_hh: PackedLinear, b_ih: Tensor, b_hh: Tensor
) -> Tensor:
    return dynamic_cell("relu", input, [hx], w_ih, w_hh)[0]
