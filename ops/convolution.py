"""Convolution in all its spellings.

The `convolution` primitive checks every call and runs the float ones. It leaves transposed
convolutions and the other dtypes to `convolution_by_matmul`.
"""

import torch
from torch import Tensor

from .common import expand_ints, product
from .registry import aten, register_decomposition
from .windows import (
    batched_like,
    in_image_format,
    overlap_add,
    per_dimension,
    sliding_windows,
    with_batch,
)


def forward_by_matmul(
    input: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    windows = sliding_windows(input, weight.shape[2:], stride, padding, dilation)
    sizes = windows.shape[input.dim() :]
    depth = product(weight.shape[1:])
    columns = windows.reshape([input.size(0), groups, depth, product(sizes)])
    result = weight.reshape([groups, weight.size(0) // groups, depth]) @ columns
    return result.reshape([input.size(0), weight.size(0)] + sizes)


def with_flipped_windows(weight: Tensor) -> Tensor:
    """Flips each window, in one pass and with the outputs innermost, so that long rows move."""
    taps = weight.flatten(2).movedim(0, -1)
    flipped = taps.index_select(1, torch.arange(taps.size(1) - 1, -1, -1))
    return flipped.movedim(-1, 0).unflatten(2, weight.shape[2:])


def transposed_by_matmul(
    input: Tensor,
    weight: Tensor,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    output_padding: list[int],
    groups: int,
) -> Tensor:
    """Multiplies each input pixel by the whole weight, then adds the windows where they overlap."""
    dims = input.dim() - 2
    batch, positions, window = input.size(0), input.shape[2:], weight.shape[2:]
    group_inputs, group_outputs = input.size(1) // groups, weight.size(1)
    rows = input.movedim(1, -1).reshape([batch * product(positions), groups, group_inputs])
    # With the window's dimensions reversed, the last position lies next to its own taps.
    taps = weight.permute([0] + [dims + 1 - d for d in range(dims)] + [1])
    taps = taps.reshape([groups, group_inputs, product(window) * group_outputs])
    windows = (rows.transpose(0, 1) @ taps).reshape(
        [groups, batch] + positions + [window[dims - 1 - d] for d in range(dims)] + [group_outputs]
    )
    order = [1]
    sizes: list[int] = []
    for d in range(dims):
        order = order + [2 + d, 2 * dims + 1 - d]
        reach = (positions[d] - 1) * stride[d] + dilation[d] * (window[d] - 1) + 1
        sizes.append(reach - 2 * padding[d] + output_padding[d])
    windows = windows.permute(order + [0, 2 * dims + 2])
    return overlap_add(windows, sizes, stride, padding, dilation).flatten(-2).movedim(-1, 1)


@register_decomposition(aten.convolution.default, dtypes="all", promotion="widen")
def convolution_by_matmul(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Tensor:
    dims = input.dim() - 2
    stride = expand_ints(stride, dims)
    padding = expand_ints(padding, dims)
    dilation = expand_ints(dilation, dims)
    if transposed:
        extra = expand_ints(output_padding, dims)
        margin = [dilation[d] * (weight.size(2 + d) - 1) - padding[d] for d in range(dims)]
        if max(stride) == 1 and max(extra) == 0 and min(margin) >= 0:
            swapped = weight.unflatten(0, [groups, -1]).transpose(1, 2).flatten(0, 1)
            flipped = with_flipped_windows(swapped)
            return aten.convolution(input, flipped, bias, [1], margin, dilation, False, [0], groups)
        result = transposed_by_matmul(input, weight, stride, padding, dilation, extra, groups)
    else:
        result = forward_by_matmul(input, weight, stride, padding, dilation, groups)
    if bias is not None:
        result = result + bias.reshape([bias.size(0)] + [1] * dims)
    return in_image_format(result, input)


@register_decomposition(aten._convolution.default)
def convolution_with_backend_flags(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    benchmark: bool,
    deterministic: bool,
    cudnn_enabled: bool,
    allow_tf32: bool,
) -> Tensor:
    return aten.convolution(
        input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
    )


@register_decomposition(aten._convolution.deprecated)
def convolution_with_older_flags(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    benchmark: bool,
    deterministic: bool,
    cudnn_enabled: bool,
) -> Tensor:
    return aten.convolution(
        input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
    )


@register_decomposition(aten._convolution_mode.default)
def convolution_with_named_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: str,
    dilation: list[int],
    groups: int,
) -> Tensor:
    if padding == "valid":
        return aten.convolution(input, weight, bias, stride, [0], dilation, False, [0], groups)
    if padding != "same":
        raise RuntimeError(f"padding must be 'valid' or 'same', not '{padding}'")
    dims = weight.dim() - 2
    if max(per_dimension(stride, dims, "stride", 1)) != 1:
        raise RuntimeError(f"padding='same' needs a stride of 1, not {stride}")
    dilation = per_dimension(dilation, dims, "dilation", 1)
    totals = [dilation[d] * (weight.size(2 + d) - 1) for d in range(dims)]
    odd_ends: list[int] = []
    for total in totals:
        odd_ends = [0, total % 2] + odd_ends
    if max(odd_ends) > 0:
        input = aten.constant_pad_nd(input, odd_ends)
    halves = [total // 2 for total in totals]
    return aten.convolution(input, weight, bias, stride, halves, dilation, False, [0], groups)


@register_decomposition(aten.conv1d.default)
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 1)
    result = aten.convolution(batch, weight, bias, stride, padding, dilation, False, [0], groups)
    return batched_like(result, input)


@register_decomposition(aten.conv1d.padding)
def conv1d_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: str,
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 1)
    result = aten._convolution_mode(batch, weight, bias, stride, padding, dilation, groups)
    return batched_like(result, input)


@register_decomposition(aten.conv_transpose1d.default)
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    groups: int,
    dilation: list[int],
) -> Tensor:
    result = aten.convolution(
        with_batch(input, 1), weight, bias, stride, padding, dilation, True, output_padding, groups
    )
    return batched_like(result, input)


@register_decomposition(aten.conv2d.default)
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 2)
    result = aten.convolution(batch, weight, bias, stride, padding, dilation, False, [0], groups)
    return batched_like(result, input)


@register_decomposition(aten.conv2d.padding)
def conv2d_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: str,
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 2)
    result = aten._convolution_mode(batch, weight, bias, stride, padding, dilation, groups)
    return batched_like(result, input)


@register_decomposition(aten.conv_transpose2d.input)
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    groups: int,
    dilation: list[int],
) -> Tensor:
    result = aten.convolution(
        with_batch(input, 2), weight, bias, stride, padding, dilation, True, output_padding, groups
    )
    return batched_like(result, input)


@register_decomposition(aten.conv3d.default)
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 3)
    result = aten.convolution(batch, weight, bias, stride, padding, dilation, False, [0], groups)
    return batched_like(result, input)


@register_decomposition(aten.conv3d.padding)
def conv3d_padding(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: str,
    dilation: list[int],
    groups: int,
) -> Tensor:
    batch = with_batch(input, 3)
    result = aten._convolution_mode(batch, weight, bias, stride, padding, dilation, groups)
    return batched_like(result, input)


@register_decomposition(aten.conv_transpose3d.input)
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    groups: int,
    dilation: list[int],
) -> Tensor:
    result = aten.convolution(
        with_batch(input, 3), weight, bias, stride, padding, dilation, True, output_padding, groups
    )
    return batched_like(result, input)


@register_decomposition(aten.conv_tbc.default)
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    result = aten.conv1d(input.permute([1, 2, 0]), weight.permute([2, 1, 0]), bias, [1], [pad])
    return result.permute([2, 0, 1]).contiguous()
