"""Pooling. The wick:: primitives take a batch, and infer the dimensions from its rank."""

import torch
from torch import Tensor

from .common import product
from .registry import aten, register_decomposition
from .windows import batched_like, in_image_format, per_dimension, with_batch


def max_pool(
    input: Tensor,
    dims: int,
    window: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    batch = with_batch(input, dims)
    result = torch.ops.wick.max_pool(batch, window, stride, padding, dilation, ceil_mode)
    return batched_like(result, input)


def max_pool_with_indices(
    input: Tensor,
    dims: int,
    window: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    """Two launches, so that a plan drops the slow one when nothing reads the indices."""
    values = max_pool(input, dims, window, stride, padding, dilation, ceil_mode)
    batch = with_batch(input, dims)
    indices = torch.ops.wick.max_pool_indices(batch, window, stride, padding, dilation, ceil_mode)
    return values, batched_like(indices, input)


def avg_pool(
    input: Tensor,
    dims: int,
    window: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Tensor:
    result = torch.ops.wick.avg_pool(
        with_batch(input, dims), window, stride, padding, ceil_mode, count_include_pad, divisor
    )
    return batched_like(result, input)


def adaptive_avg_pool(input: Tensor, dims: int, output_size: list[int]) -> Tensor:
    batch = with_batch(input, dims)
    if per_dimension(output_size, dims, "output_size", 0) == [1] * dims:
        return input.mean([-1 - d for d in range(dims)], True)
    return batched_like(torch.ops.wick.adaptive_avg_pool(batch, output_size), input)


def adaptive_max_pool(input: Tensor, dims: int, output_size: list[int]) -> tuple[Tensor, Tensor]:
    batch = with_batch(input, dims)
    values = torch.ops.wick.adaptive_max_pool(batch, output_size)
    indices = torch.ops.wick.adaptive_max_pool_indices(batch, output_size)
    return batched_like(values, input), batched_like(indices, input)


@register_decomposition(aten.max_pool1d.default)
def max_pool1d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    return max_pool(input, 1, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.max_pool1d_with_indices.default)
def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    return max_pool_with_indices(input, 1, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.avg_pool1d.default)
def avg_pool1d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
) -> Tensor:
    return avg_pool(input, 1, kernel_size, stride, padding, ceil_mode, count_include_pad, None)


@register_decomposition(aten.adaptive_avg_pool1d.default)
def adaptive_avg_pool1d(input: Tensor, output_size: list[int]) -> Tensor:
    return adaptive_avg_pool(input, 1, output_size)


@register_decomposition(aten.adaptive_max_pool1d.default)
def adaptive_max_pool1d(input: Tensor, output_size: list[int]) -> tuple[Tensor, Tensor]:
    return adaptive_max_pool(input, 1, output_size)


@register_decomposition(aten.max_pool2d.default)
def max_pool2d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    return max_pool(input, 2, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.max_pool2d_with_indices.default)
def max_pool2d_with_indices(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    return max_pool_with_indices(input, 2, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.avg_pool2d.default)
def avg_pool2d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    return avg_pool(
        input, 2, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@register_decomposition(aten.adaptive_avg_pool2d.default)
@register_decomposition(aten._adaptive_avg_pool2d.default)
def adaptive_avg_pool2d(input: Tensor, output_size: list[int]) -> Tensor:
    return adaptive_avg_pool(input, 2, output_size)


@register_decomposition(aten.adaptive_max_pool2d.default)
def adaptive_max_pool2d(input: Tensor, output_size: list[int]) -> tuple[Tensor, Tensor]:
    return adaptive_max_pool(input, 2, output_size)


@register_decomposition(aten.max_pool3d.default)
def max_pool3d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> Tensor:
    return max_pool(input, 3, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.max_pool3d_with_indices.default)
def max_pool3d_with_indices(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    return max_pool_with_indices(input, 3, kernel_size, stride, padding, dilation, ceil_mode)


@register_decomposition(aten.avg_pool3d.default)
def avg_pool3d(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    return avg_pool(
        input, 3, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )


@register_decomposition(aten.adaptive_avg_pool3d.default)
@register_decomposition(aten._adaptive_avg_pool3d.default)
def adaptive_avg_pool3d(input: Tensor, output_size: list[int]) -> Tensor:
    return adaptive_avg_pool(input, 3, output_size)


@register_decomposition(aten.adaptive_max_pool3d.default)
def adaptive_max_pool3d(input: Tensor, output_size: list[int]) -> tuple[Tensor, Tensor]:
    return adaptive_max_pool(input, 3, output_size)


def fractional_max_pool(
    input: Tensor, window: list[int], sizes: list[int], samples: Tensor
) -> tuple[Tensor, Tensor]:
    """`samples[n, c, d]`, from 0 to 1, shifts the windows of one plane along dimension d."""
    dims = len(window)
    batch = with_batch(input, dims)
    planes = batch.shape[:2]
    if samples.dim() != 3 or samples.shape[1:] != [planes[1], dims] or samples.size(0) < planes[0]:
        raise RuntimeError(f"random_samples must be {planes + [dims]}, not {samples.shape}")
    # Each window's places in its plane: [N, C, *sizes, *window].
    places = torch.zeros([1] * (2 + 2 * dims), dtype=torch.int64)
    for d in range(dims):
        last = batch.size(2 + d) - window[d]
        if sizes[d] - 1 > last:
            raise RuntimeError(f"{sizes} windows of {window} do not fit the sizes {input.shape}")
        step = last / max(sizes[d] - 1, 1)
        shift = samples[: planes[0], :, d].unsqueeze(2)
        number = torch.arange(sizes[d])
        starts = ((number + shift) * step).to(torch.int64) - (shift * step).to(torch.int64)
        starts = torch.where(number == sizes[d] - 1, last, starts)
        starts = starts.reshape(planes + [sizes[d]] + [1] * (2 * dims - 1 - d))
        offsets = torch.arange(window[d]).reshape([window[d]] + [1] * (dims - 1 - d))
        for _ in range(d):
            starts = starts.unsqueeze(2)
        places = places * batch.size(2 + d) + starts + offsets
    places = places.flatten(2 + dims)
    values, best = batch.flatten(2).gather(2, places.flatten(2)).view(places.shape).max(-1)
    indices = places.gather(-1, best.unsqueeze(-1)).squeeze(-1)
    return batched_like(values, input), batched_like(indices, input)


@register_decomposition(aten.fractional_max_pool2d.default, dtypes="floating")
def fractional_max_pool2d(
    input: Tensor, kernel_size: list[int], output_size: list[int], random_samples: Tensor
) -> tuple[Tensor, Tensor]:
    window = per_dimension(kernel_size, 2, "kernel_size", 1)
    sizes = per_dimension(output_size, 2, "output_size", 1)
    # Unlike the 3-d operator, this one has the width's sample first.
    return fractional_max_pool(input, window, sizes, random_samples.flip([-1]))


@register_decomposition(aten.fractional_max_pool3d.default, dtypes="floating")
def fractional_max_pool3d(
    input: Tensor, kernel_size: list[int], output_size: list[int], random_samples: Tensor
) -> tuple[Tensor, Tensor]:
    window = per_dimension(kernel_size, 3, "kernel_size", 1)
    sizes = per_dimension(output_size, 3, "output_size", 1)
    return fractional_max_pool(input, window, sizes, random_samples)


def scatter_to_planes(values: Tensor, indices: Tensor, sizes: list[int], add: bool) -> Tensor:
    """Zeros of the spatial `sizes`, with each value at the place that a max pool's index names."""
    if indices.dtype != torch.int64:
        raise RuntimeError("the indices must be int64")
    if indices.shape != values.shape:
        raise RuntimeError(f"the indices' sizes are {indices.shape}, not {values.shape}")
    batch = with_batch(values, len(sizes))
    places = with_batch(indices, len(sizes)).flatten(2)
    planes = batch.new_zeros(batch.shape[:2] + [product(sizes)])
    if add:
        planes = planes.scatter_add(2, places, batch.flatten(2))
    else:
        planes = planes.scatter(2, places, batch.flatten(2))
    return batched_like(in_image_format(planes.view(batch.shape[:2] + sizes), batch), values)


@register_decomposition(aten.max_unpool2d.default)
def max_unpool2d(input: Tensor, indices: Tensor, output_size: list[int]) -> Tensor:
    return scatter_to_planes(input, indices, per_dimension(output_size, 2, "output_size", 0), False)


@register_decomposition(aten.max_unpool3d.default)
def max_unpool3d(
    input: Tensor, indices: Tensor, output_size: list[int], stride: list[int], padding: list[int]
) -> Tensor:
    return scatter_to_planes(input, indices, per_dimension(output_size, 3, "output_size", 0), False)


@register_decomposition(aten.max_pool2d_with_indices_backward.default)
def max_pool2d_backward(
    grad_output: Tensor,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    return scatter_to_planes(grad_output, indices, input.shape[-2:], True)


@register_decomposition(aten.max_pool3d_with_indices_backward.default)
def max_pool3d_backward(
    grad_output: Tensor,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    return scatter_to_planes(grad_output, indices, input.shape[-3:], True)
