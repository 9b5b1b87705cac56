"""Packed sequences: each step's rows in turn, of the sequences that are long enough to have it.

Steps with equally many rows make a segment, of sizes [steps, rows, ...]. The lengths decide
sizes, so they are read as numbers.
"""

import torch
from torch import Tensor

from .common import check_rank_at_least
from .dtypes import dtype_text
from .recurrent import check_lstm_states, recurrent_layers
from .registry import Number, aten, register_decomposition


def descending_counts(counts: Tensor, name: str) -> list[int]:
    if counts.dim() != 1 or counts.numel() == 0 or counts.dtype != torch.int64:
        raise RuntimeError(
            f"{name} must be a vector of int64, not {dtype_text(counts)} of sizes {counts.shape}"
        )
    values = aten._tensor_to_list(counts)
    if values != sorted(values, reverse=True) or values[-1] < 1:
        raise RuntimeError(f"{name} must be positive and in decreasing order")
    return values


def counts_above(counts: Tensor, limit: int) -> Tensor:
    """How many of the descending counts exceed each number below `limit`. This turns lengths into
    batch sizes, and back."""
    return torch.searchsorted(-counts, -torch.arange(limit))


def run_ends(values: list[int]) -> list[int]:
    return [i for i in range(1, len(values)) if values[i] != values[i - 1]] + [len(values)]


def split_into_segments(data: Tensor, batch_sizes: Tensor) -> list[Tensor]:
    sizes = descending_counts(batch_sizes, "batch_sizes")
    if sum(sizes) != data.size(0):
        raise RuntimeError(f"batch_sizes add up to {sum(sizes)}, but the data is {data.shape}")
    segments: list[Tensor] = []
    step, row = 0, 0
    for end in run_ends(sizes):
        count = (end - step) * sizes[step]
        segments.append(data.narrow(0, row, count).unflatten(0, [end - step, sizes[step]]))
        step, row = end, row + count
    return segments


def pack_segments(segments: list[Tensor]) -> Tensor:
    return torch.cat([segment.flatten(0, 1) for segment in segments])


@register_decomposition(aten._pack_padded_sequence.default)
def pack_padded_sequence(
    input: Tensor, lengths: Tensor, batch_first: bool
) -> tuple[Tensor, Tensor]:
    check_rank_at_least(input, 2)
    padded = input.transpose(0, 1) if batch_first else input
    steps = descending_counts(lengths, "lengths")
    if len(steps) != padded.size(1) or steps[0] > padded.size(0) or input.numel() == 0:
        raise RuntimeError(f"{len(steps)} lengths up to {steps[0]} do not fit sizes {input.shape}")
    segments: list[Tensor] = []
    start = 0
    for rows in reversed(run_ends(steps)):
        segments.append(padded[start : steps[rows - 1], :rows])
        start = steps[rows - 1]
    return pack_segments(segments), counts_above(lengths, steps[0])


@register_decomposition(aten._pad_packed_sequence.default)
def pad_packed_sequence(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding_value: Number, total_length: int
) -> tuple[Tensor, Tensor]:
    segments = split_into_segments(data, batch_sizes)
    steps, rows = batch_sizes.size(0), segments[0].size(1)
    if 0 < total_length < steps:
        raise RuntimeError(f"total_length {total_length} is below the longest length, {steps}")
    padded = data.new_full([max(steps, total_length), rows] + data.shape[1:], padding_value)
    start = 0
    for segment in segments:
        padded[start : start + segment.size(0), : segment.size(1)] = segment
        start += segment.size(0)
    return padded.transpose(0, 1) if batch_first else padded, counts_above(batch_sizes, rows)


@register_decomposition(aten.lstm.data)
def packed_lstm(
    data: Tensor,
    batch_sizes: Tensor,
    hx: list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    check_lstm_states(hx)
    segments = split_into_segments(data, batch_sizes)
    outputs, last = recurrent_layers(
        "lstm", segments, hx, params, has_biases, num_layers, dropout, train, bidirectional
    )
    return pack_segments(outputs), last[0], last[1]


@register_decomposition(aten.gru.data)
def packed_gru(
    data: Tensor,
    batch_sizes: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, Tensor]:
    segments = split_into_segments(data, batch_sizes)
    outputs, last = recurrent_layers(
        "gru", segments, [hx], params, has_biases, num_layers, dropout, train, bidirectional
    )
    return pack_segments(outputs), last[0]


@register_decomposition(aten.rnn_tanh.data)
def packed_rnn_tanh(
    data: Tensor,
    batch_sizes: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, Tensor]:
    segments = split_into_segments(data, batch_sizes)
    outputs, last = recurrent_layers(
        "tanh", segments, [hx], params, has_biases, num_layers, dropout, train, bidirectional
    )
    return pack_segments(outputs), last[0]


@register_decomposition(aten.rnn_relu.data)
def packed_rnn_relu(
    data: Tensor,
    batch_sizes: Tensor,
    hx: Tensor,
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, Tensor]:
    segments = split_into_segments(data, batch_sizes)
    outputs, last = recurrent_layers(
        "relu", segments, [hx], params, has_biases, num_layers, dropout, train, bidirectional
    )
    return pack_segments(outputs), last[0]
