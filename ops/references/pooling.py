"""References for the pooling kernel. A box reduces one dimension at a time, window by window."""

from typing import TypeAlias

import torch
from torch import Tensor
from torch.jit._decompositions import register_decomposition

# A window's slice of the input, as start, end and step, and then its length with the padding.
Window: TypeAlias = tuple[int, int, int, int]


def regular_windows(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> list[list[Window]]:
    result: list[list[Window]] = []
    for d, size in enumerate(input.shape[2:]):
        extent = dilation[d] * (kernel_size[d] - 1) + 1
        limit = size + padding[d] - extent + (stride[d] if ceil_mode else 1)
        windows: list[Window] = []
        for start in range(-padding[d], min(limit, size), stride[d]):
            padded = min(start + extent, size + padding[d]) - start
            inside = start if start >= 0 else start % dilation[d]
            windows.append((inside, min(start + extent, size), dilation[d], padded))
        result.append(windows)
    return result


def adaptive_windows(input: Tensor, output_size: list[int]) -> list[list[Window]]:
    return [
        [(i * size // count, ((i + 1) * size + count - 1) // count, 1, 0) for i in range(count)]
        for size, count in zip(input.shape[2:], output_size)
    ]


def highest(input: Tensor, windows: list[list[Window]]) -> tuple[Tensor, Tensor]:
    """Each box's maximum and its place. Going from the last dimension, the first of equals wins."""
    values = input
    places = torch.arange(input[0, 0].numel()).reshape(input.shape[2:]).expand(input.shape)
    for dim in range(input.dim() - 1, 1, -1):
        best = [
            part_in(values, dim, window).argmax(dim, True) * window[2] + window[0]
            for window in windows[dim - 2]
        ]
        chosen = torch.cat(best, dim)
        values, places = values.gather(dim, chosen), places.gather(dim, chosen)
    return values, places


def part_in(input: Tensor, dim: int, window: Window) -> Tensor:
    return torch.ops.aten.slice.Tensor(input, dim, window[0], window[1], window[2])


def average(
    input: Tensor, windows: list[list[Window]], counts_padding: bool, divisor: int | None
) -> Tensor:
    result = input
    for dim in range(2, input.dim()):
        parts: list[Tensor] = []
        for window in windows[dim - 2]:
            total = part_in(result, dim, window).sum(dim, True)
            count = window[3] if counts_padding else window[1] - window[0]
            parts.append(total / count if divisor is None else total)
        result = torch.cat(parts, dim)
    return result if divisor is None else result / divisor


@register_decomposition(torch.ops.wick.max_pool.default)
def max_pool(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    windows = regular_windows(input, kernel_size, stride, padding, dilation, ceil_mode)
    return highest(input, windows)[0]


@register_decomposition(torch.ops.wick.max_pool_indices.default)
def max_pool_indices(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    windows = regular_windows(input, kernel_size, stride, padding, dilation, ceil_mode)
    return highest(input, windows)[1]


@register_decomposition(torch.ops.wick.avg_pool.default)
def avg_pool(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    windows = regular_windows(input, kernel_size, stride, padding, [1] * len(stride), ceil_mode)
    return average(input, windows, count_include_pad, divisor)


@register_decomposition(torch.ops.wick.adaptive_max_pool.default)
def adaptive_max_pool(input: Tensor, output_size: list[int]) -> Tensor:
    return highest(input, adaptive_windows(input, output_size))[0]


@register_decomposition(torch.ops.wick.adaptive_max_pool_indices.default)
def adaptive_max_pool_indices(input: Tensor, output_size: list[int]) -> Tensor:
    return highest(input, adaptive_windows(input, output_size))[1]


@register_decomposition(torch.ops.wick.adaptive_avg_pool.default)
def adaptive_avg_pool(input: Tensor, output_size: list[int]) -> Tensor:
    return average(input, adaptive_windows(input, output_size), False, None)
