"""Sliding windows: im2col, col2im, and the parts that convolution and pooling share."""

import torch
from torch import Tensor

from .common import expand_ints, product
from .registry import aten, register_decomposition


def with_batch(input: Tensor, dims: int) -> Tensor:
    """`input` as [batch, channels, *dims spatial sizes]; it may come without the batch."""
    if input.dim() == dims + 1:
        return input.unsqueeze(0)
    if input.dim() != dims + 2:
        raise RuntimeError(
            f"expected a {dims + 1}-d (unbatched) or {dims + 2}-d (batched) input, "
            f"but its sizes are {input.shape}"
        )
    return input


def batched_like(result: Tensor, input: Tensor) -> Tensor:
    """Undoes `with_batch`."""
    return result if result.dim() == input.dim() else result.squeeze(0)


def per_dimension(values: list[int], dims: int, name: str, least: int) -> list[int]:
    if len(values) != 1 and len(values) != dims:
        raise RuntimeError(f"{name} must have 1 or {dims} values, not {values}")
    if min(values) < least:
        raise RuntimeError(f"{name} must be at least {least}, not {values}")
    return expand_ints(values, dims)


def in_image_format(result: Tensor, input: Tensor) -> Tensor:
    """`result` channels-last if `input` is, and otherwise row-major."""
    if input.dim() >= 4 and input.size(1) > 1 and input.stride(1) == 1:
        return result.movedim(1, -1).contiguous().movedim(-1, 1)
    return result.contiguous()


def window_count(size: int, window: int, stride: int, padding: int, dilation: int) -> int:
    count = (size + 2 * padding - dilation * (window - 1) - 1) // stride + 1
    if count < 1:
        raise RuntimeError(
            f"a window of {window} with dilation {dilation} does not fit "
            f"a size of {size} with padding {padding}"
        )
    return count


def sliding_windows(
    input: Tensor, window: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> Tensor:
    """[N, C, *sizes] as [N, C, *window, *positions]."""
    dims = len(window)
    pads: list[int] = []
    for d in range(dims):
        pads = [padding[d], padding[d]] + pads
    windows = aten.constant_pad_nd(input, pads)
    for d in range(dims):
        extent = dilation[d] * (window[d] - 1) + 1
        windows = aten.slice(windows.unfold(2 + d, extent, stride[d]), -1, 0, extent, dilation[d])
    return windows.permute([0, 1] + [2 + (d + dims) % (2 * dims) for d in range(2 * dims)])


def overlap_add(
    windows: Tensor, sizes: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> Tensor:
    """Adds up [N, positions_0, window_0, positions_1, window_1, ..., *rest] to [N, *sizes, *rest].

    Each element of the result gathers the few taps that land on it, one dimension at a time.
    """
    if windows.is_complex():
        parts = overlap_add_real(torch.view_as_real(windows), sizes, stride, padding, dilation)
        return torch.view_as_complex(parts.contiguous())
    if not windows.is_floating_point():
        sums = overlap_add_real(windows.to(torch.int64), sizes, stride, padding, dilation)
        return sums.to(windows.dtype)
    return overlap_add_real(windows, sizes, stride, padding, dilation)


def overlap_add_real(
    windows: Tensor, sizes: list[int], stride: list[int], padding: list[int], dilation: list[int]
) -> Tensor:
    for d in range(len(sizes) - 1, -1, -1):
        dim = 1 + 2 * d
        positions, window = windows.size(dim), windows.size(dim + 1)
        extent = dilation[d] * (window - 1) + 1
        overlaps = min((extent + stride[d] - 1) // stride[d], positions)
        place = torch.arange(sizes[d]).unsqueeze(1) + padding[d]
        position = torch.clamp(place // stride[d], None, positions - 1) - torch.arange(overlaps)
        offset = place - position * stride[d]
        lands = (position >= 0) & (offset < extent) & (offset % dilation[d] == 0)
        sources = torch.where(lands, position * window + offset // dilation[d], -1)
        windows = torch.ops.wick.resample(windows.flatten(dim, dim + 1), dim, sources, None)
    return windows


@register_decomposition(aten.im2col.default, dtypes="bool|floating|complex")
def im2col(
    input: Tensor,
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
) -> Tensor:
    window = per_dimension(kernel_size, 2, "kernel_size", 1)
    dilation = per_dimension(dilation, 2, "dilation", 1)
    padding = per_dimension(padding, 2, "padding", 0)
    stride = per_dimension(stride, 2, "stride", 1)
    batch = with_batch(input, 2)
    counts = [
        window_count(batch.size(2 + d), window[d], stride[d], padding[d], dilation[d])
        for d in range(2)
    ]
    windows = sliding_windows(batch, window, stride, padding, dilation)
    columns = windows.clone(memory_format=torch.contiguous_format)
    return columns.view(input.shape[:-3] + [batch.size(1) * product(window), product(counts)])


@register_decomposition(aten.col2im.default, dtypes="bool|floating|complex", promotion="widen")
def col2im(
    input: Tensor,
    output_size: list[int],
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
) -> Tensor:
    sizes = per_dimension(output_size, 2, "output_size", 1)
    window = per_dimension(kernel_size, 2, "kernel_size", 1)
    dilation = per_dimension(dilation, 2, "dilation", 1)
    padding = per_dimension(padding, 2, "padding", 0)
    stride = per_dimension(stride, 2, "stride", 1)
    batch = with_batch(input, 1)
    counts = [
        window_count(sizes[d], window[d], stride[d], padding[d], dilation[d]) for d in range(2)
    ]
    if batch.size(1) % product(window) != 0 or batch.size(2) != product(counts):
        raise RuntimeError(
            f"expected a multiple of {product(window)} rows and {product(counts)} columns, "
            f"but the input's sizes are {input.shape}"
        )
    channels = batch.size(1) // product(window)
    windows = batch.reshape([batch.size(0) * channels] + window + counts).permute([0, 3, 1, 4, 2])
    planes = overlap_add(windows, sizes, stride, padding, dilation)
    return planes.reshape(input.shape[:-2] + [channels] + sizes).contiguous()
