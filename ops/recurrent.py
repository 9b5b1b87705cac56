"""LSTM, GRU and plain RNN layers and cells.

A `cell` is "lstm", "gru", "tanh" or "relu", and an LSTM's cell state is called its memory. The
input is projected for all steps by one matrix product. The steps then run in one kernel, or for
float64 and for projected LSTMs in `recurrent_steps`, which is also that kernel's reference.
"""

import torch
from torch import Tensor

from .common import widened
from .dtypes import check_same_dtype
from .matmul import check_factor_rank
from .registry import aten, register_decomposition


def recurrent_update(
    cell: str, from_input: Tensor, from_state: Tensor, state: Tensor, memory: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    if memory is not None:
        write, forget, candidate, read = (from_input + from_state).chunk(4, 1)
        updated = torch.sigmoid(forget) * memory + torch.sigmoid(write) * torch.tanh(candidate)
        return torch.sigmoid(read) * torch.tanh(updated), updated
    if cell == "gru":
        x, h = from_input.chunk(3, 1), from_state.chunk(3, 1)
        candidate = torch.tanh(x[2] + torch.sigmoid(x[0] + h[0]) * h[2])
        return candidate + torch.sigmoid(x[1] + h[1]) * (state - candidate), None
    total = from_input + from_state
    return torch.tanh(total) if cell == "tanh" else torch.relu(total), None


def recurrent_steps(
    cell: str,
    projected: Tensor,
    state: Tensor,
    memory: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None,
    reverse: bool,
) -> tuple[Tensor, Tensor | None]:
    count = projected.size(0)
    states = [state] * count
    for i in range(count):
        step = count - 1 - i if reverse else i
        state, memory = recurrent_update(
            cell, projected[step], aten.linear(state, weight, bias), state, memory
        )
        if projection is not None:
            state = aten.linear(state, projection)
        states[step] = state
    return torch.stack(states), memory


@register_decomposition(torch.ops.wick.recurrent_layer.default)
def recurrent_layer_by_steps(
    cell: str,
    projected: Tensor,
    state: Tensor,
    memory: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    reverse: bool,
) -> tuple[Tensor, Tensor | None]:
    return recurrent_steps(cell, projected, state, memory, weight, bias, None, reverse)


def check_recurrent_state(
    cell: str, projected: Tensor, state: Tensor, memory: Tensor | None, weight: Tensor
) -> None:
    gates = 4 if cell == "lstm" else 3 if cell == "gru" else 1
    check_factor_rank("the recurrent weight", weight, 2)
    batch, width = projected.size(1), projected.size(2)
    units = state if memory is None else memory
    if projected.size(0) == 0:
        raise RuntimeError("the sequence must have at least one step")
    if weight.size(0) != width or state.shape != [batch, weight.size(1)]:
        raise RuntimeError(
            f"state {state.shape} and weight {weight.shape} do not fit gates of {[batch, width]}"
        )
    if width % gates != 0 or units.shape != [batch, width // gates]:
        raise RuntimeError(
            f"a state of sizes {units.shape} does not fit {gates} gates over {width} inputs"
        )


def widen_optional(tensor: Tensor | None, like: Tensor) -> Tensor | None:
    if tensor is None:
        return None
    check_same_dtype(like, tensor)
    return widened(tensor)


def recurrent_direction(
    cell: str,
    input: Tensor,
    state: Tensor,
    memory: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    w_hr: Tensor | None,
    reverse: bool,
) -> tuple[Tensor, Tensor | None]:
    """Every state, and the last memory, for an input of [steps, batch, features]."""
    for operand in [state, w_ih, w_hh]:
        check_same_dtype(input, operand)
    check_factor_rank("the input weight", w_ih, 2)
    projected = aten.linear(widened(input), widened(w_ih), widen_optional(b_ih, input))
    check_recurrent_state(cell, projected, state, memory, w_hh)
    state, memory = widened(state), widen_optional(memory, input)
    weight, bias = widened(w_hh), widen_optional(b_hh, input)
    if projected.dtype == torch.float32 and w_hr is None:
        states, memory = torch.ops.wick.recurrent_layer(
            cell, projected, state, memory, weight, bias, reverse
        )
    else:
        projection = widen_optional(w_hr, input)
        states, memory = recurrent_steps(
            cell, projected, state, memory, weight, bias, projection, reverse
        )
    if memory is None:
        return states.to(input.dtype), None
    return states.to(input.dtype), memory.to(input.dtype)


def with_leading_rows(state: Tensor, rows: Tensor) -> Tensor:
    return rows if rows.size(0) == state.size(0) else torch.cat([rows, state[rows.size(0) :]])


def direction_over_segments(
    cell: str, segments: list[Tensor], hx: list[Tensor], params: list[Tensor], reverse: bool
) -> tuple[list[Tensor], list[Tensor]]:
    """Each segment's states, and the last of each of `hx`. The rows that a segment lacks keep the
    states that they have."""
    has_biases, projects = len(params) >= 4, len(params) % 2 == 1
    outputs = list(segments)
    for i in range(len(segments)):
        at = len(segments) - 1 - i if reverse else i
        active = hx if at == 0 else [state[: segments[at].size(1)] for state in hx]
        states, memory = recurrent_direction(
            cell,
            segments[at],
            active[0],
            active[1] if cell == "lstm" else None,
            params[0],
            params[1],
            params[2] if has_biases else None,
            params[3] if has_biases else None,
            params[-1] if projects else None,
            reverse,
        )
        outputs[at] = states
        state = with_leading_rows(hx[0], states[0 if reverse else -1])
        hx = [state] if memory is None else [state, with_leading_rows(hx[1], memory)]
    return outputs, hx


def recurrent_layers(
    cell: str,
    segments: list[Tensor],
    hx: list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[list[Tensor], list[Tensor]]:
    """Each segment's output, and the last of each of `hx`. A segment is [steps, rows, features],
    and has fewer rows than the one before it."""
    check_factor_rank("the input", segments[0], 3)
    directions = 2 if bidirectional else 1
    for initial in hx:
        if layers < 1 or initial.dim() != 3 or initial.size(0) != layers * directions:
            raise RuntimeError(
                f"state {initial.shape} does not fit {layers} layers in {directions} directions"
            )
    projects = hx[0].size(2) != hx[-1].size(2)
    each = (4 if has_biases else 2) + (1 if projects else 0)
    if len(params) != layers * directions * each:
        raise RuntimeError(f"expected {layers * directions * each} weights, but got {len(params)}")

    ends: list[list[Tensor]] = []
    for layer in range(layers):
        if layer > 0 and train and dropout > 0:
            segments = [torch.dropout(segment, dropout, True) for segment in segments]
        halves: list[list[Tensor]] = []
        for direction in range(directions):
            index = layer * directions + direction
            own = params[index * each : (index + 1) * each]
            outputs, last = direction_over_segments(
                cell, segments, [state[index] for state in hx], own, direction == 1
            )
            halves.append(outputs)
            ends.append(last)
        segments = halves[0]
        if bidirectional:
            segments = [torch.cat([halves[0][i], halves[1][i]], 2) for i in range(len(segments))]
    return segments, [torch.stack([end[i] for end in ends]) for i in range(len(hx))]


def padded_layers(
    cell: str,
    input: Tensor,
    hx: list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    """The output, then the last of each of `hx`."""
    sequence = input.transpose(0, 1) if batch_first else input
    outputs, last = recurrent_layers(
        cell, [sequence], hx, params, has_biases, layers, dropout, train, bidirectional
    )
    return [outputs[0].transpose(0, 1) if batch_first else outputs[0]] + last


def check_lstm_states(hx: list[Tensor]) -> None:
    if len(hx) != 2:
        raise RuntimeError(f"an LSTM takes a hidden state and a cell state, not {len(hx)} tensors")


@register_decomposition(aten.lstm.input)
def lstm(
    input: Tensor,
    hx: list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    check_lstm_states(hx)
    results = padded_layers(
        "lstm",
        input,
        hx,
        params,
        has_biases,
        num_layers,
        dropout,
        train,
        bidirectional,
        batch_first,
    )
    return results[0], results[1], results[2]


@register_decomposition(aten.gru.input)
def gru(
    input: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    results = padded_layers(
        "gru",
        input,
        [hx],
        params,
        has_biases,
        num_layers,
        dropout,
        train,
        bidirectional,
        batch_first,
    )
    return results[0], results[1]


@register_decomposition(aten.rnn_tanh.input)
def rnn_tanh(
    input: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    results = padded_layers(
        "tanh",
        input,
        [hx],
        params,
        has_biases,
        num_layers,
        dropout,
        train,
        bidirectional,
        batch_first,
    )
    return results[0], results[1]


@register_decomposition(aten.rnn_relu.input)
def rnn_relu(
    input: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor]:
    results = padded_layers(
        "relu",
        input,
        [hx],
        params,
        has_biases,
        num_layers,
        dropout,
        train,
        bidirectional,
        batch_first,
    )
    return results[0], results[1]


@register_decomposition(aten.mkldnn_rnn_layer.default)
def mkldnn_rnn_layer(
    input: Tensor,
    weight0: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    weight3: Tensor,
    hx_: Tensor,
    cx_: Tensor,
    reverse: bool,
    batch_sizes: list[int],
    mode: int,
    hidden_size: int,
    num_layers: int,
    has_biases: bool,
    bidirectional: bool,
    batch_first: bool,
    train: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One direction of one LSTM layer. Its input has steps first, whatever `batch_first` says."""
    check_factor_rank("the input", input, 3)
    if mode != 2 or len(batch_sizes) != 0:
        raise RuntimeError(
            f"only an LSTM (mode 2) on an unpacked sequence is supported, not mode {mode}"
        )
    sizes = [input.size(1), hidden_size]
    states, memory = recurrent_direction(
        "lstm",
        input,
        hx_.reshape(sizes),
        cx_.reshape(sizes),
        weight0,
        weight1,
        weight2 if has_biases else None,
        weight3 if has_biases else None,
        None,
        reverse,
    )
    assert memory is not None
    last = states[0] if reverse else states[-1]
    workspace = torch.empty([0], dtype=torch.uint8)
    return states, last.clone().view(hx_.shape), memory.view(cx_.shape), workspace


def recurrent_cell(
    cell: str,
    input: Tensor,
    state: Tensor,
    memory: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> tuple[Tensor, Tensor | None]:
    check_factor_rank("the input", input, 2)
    states, memory = recurrent_direction(
        cell, input.unsqueeze(0), state, memory, w_ih, w_hh, b_ih, b_hh, None, False
    )
    return states.squeeze(0), memory


@register_decomposition(aten.lstm_cell.default)
def lstm_cell(
    input: Tensor,
    hx: list[Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> tuple[Tensor, Tensor]:
    check_lstm_states(hx)
    state, memory = recurrent_cell("lstm", input, hx[0], hx[1], w_ih, w_hh, b_ih, b_hh)
    assert memory is not None
    return state, memory


@register_decomposition(aten.gru_cell.default)
def gru_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> Tensor:
    return recurrent_cell("gru", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]


@register_decomposition(aten.rnn_tanh_cell.default)
def rnn_tanh_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> Tensor:
    return recurrent_cell("tanh", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]


@register_decomposition(aten.rnn_relu_cell.default)
def rnn_relu_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None
) -> Tensor:
    return recurrent_cell("relu", input, hx, None, w_ih, w_hh, b_ih, b_hh)[0]
