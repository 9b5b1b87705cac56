"""The backward operators of Core ATen, which exported training graphs call. A gradient that
`output_mask` does not ask for is an empty tensor, where PyTorch's is undefined."""

import torch
from torch import Tensor

from .common import expand_ints, product
from .normalization import in_groups, trailing_dims
from .registry import aten, register_decomposition
from .windows import per_dimension, sliding_windows


def check_gradient_sizes(grad: Tensor, sizes: list[int]) -> None:
    if grad.shape != sizes:
        raise RuntimeError(f"expected a gradient of sizes {sizes}, but got {grad.shape}")


def fitted_to(input: Tensor, starts: list[int], sizes: list[int]) -> Tensor:
    """The stretch of the last dimensions that begins at `starts`, with zeros past their ends."""
    pad: list[int] = []
    for d in range(-1, -len(sizes) - 1, -1):
        pad += [-starts[d], starts[d] + sizes[d] - input.size(d)]
    return aten.constant_pad_nd(input, pad)


@register_decomposition(torch.ops.wick.filter_gradient.default)
def filter_gradient(
    image: Tensor,
    responses: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    """Correlates the windows of `image` with the value that `responses` has for each."""
    positions = responses.shape[2:]
    dims = len(positions)
    sizes = [responses.size(1), image.size(1) // groups] + expand_ints(kernel_size, dims)
    stride, padding = expand_ints(stride, dims), expand_ints(padding, dims)
    windows = sliding_windows(image, sizes[2:], stride, padding, expand_ints(dilation, dims))
    for d in range(dims):
        windows = windows.narrow(image.dim() + d, 0, positions[d])
    count = image.size(0) * product(positions)
    columns = windows.movedim(0, image.dim() - 1).reshape([groups, product(sizes[1:]), count])
    rows = responses.transpose(0, 1).reshape([groups, sizes[0] // groups, count])
    return torch.matmul(rows, columns.mT).reshape(sizes)


@register_decomposition(
    aten.convolution_backward.default, dtypes="floating|complex", promotion="widen"
)
def convolution_backward(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
    output_mask: list[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    dims = weight.dim() - 2
    stride = per_dimension(stride, dims, "stride", 1)
    padding = per_dimension(padding, dims, "padding", 0)
    dilation = per_dimension(dilation, dims, "dilation", 1)
    image, responses = (grad_output, input) if transposed else (input, grad_output)
    if [responses.size(1), image.size(1)] != [weight.size(0), weight.size(1) * groups]:
        raise RuntimeError(
            f"a weight of sizes {weight.shape} does not fit {input.shape} and {grad_output.shape}"
        )
    # How much of the image lies beyond the last window.
    spare: list[int] = []
    for d in range(dims):
        reach = (responses.size(2 + d) - 1) * stride[d] + (weight.size(2 + d) - 1) * dilation[d] + 1
        spare.append(image.size(2 + d) + 2 * padding[d] - reach)
        expected = expand_ints(output_padding, dims)[d] if transposed else spare[d] % stride[d]
        if spare[d] != expected:
            raise RuntimeError(
                f"a gradient of sizes {grad_output.shape} does not fit {input.shape}"
            )

    grads = [input.new_empty([0]) for _ in range(3)]
    if output_mask[0]:
        extra = [0] if transposed else spare
        whole = aten.convolution(
            grad_output, weight, None, stride, padding, dilation, not transposed, extra, groups
        )
        grads[0] = whole if not transposed else fitted_to(whole, [0] * dims, input.shape[2:])
    if output_mask[1]:
        grads[1] = torch.ops.wick.filter_gradient(
            image, responses, weight.shape[2:], stride, padding, dilation, groups
        )
    if output_mask[2]:
        grads[2] = torch.sum(grad_output, [0] + list(range(2, dims + 2)))
    return grads[0], grads[1], grads[2]


@register_decomposition(aten.avg_pool2d_backward.default, dtypes="floating", promotion="widen")
def avg_pool2d_backward(
    grad_output: Tensor,
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    # On a plane of ones, a window's average over its sum is the weight of each of its elements.
    plane = input.new_ones([1] + input.shape[-2:])
    sums = aten.avg_pool2d(plane, kernel_size, stride, padding, ceil_mode, count_include_pad, 1)
    averages = aten.avg_pool2d(
        plane, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    )
    check_gradient_sizes(grad_output, input.shape[:-2] + sums.shape[1:])
    shares = (grad_output * (averages / sums)).reshape([product(input.shape[:-2])] + sums.shape)
    window = input.new_ones([1, 1] + expand_ints(kernel_size, 2))
    spread = aten.conv_transpose2d(shares, window, None, stride if stride else kernel_size)
    return fitted_to(spread, expand_ints(padding, 2), input.shape[-2:]).reshape(input.shape)


def to_maxima(grad: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    flat = grad.new_zeros(input.shape[:2] + [product(input.shape[2:])])
    return flat.scatter_add_(2, indices.flatten(2), grad.flatten(2)).view(input.shape)


@register_decomposition(torch.ops.wick.max_pool_gradient.default)
def max_pool_gradient(
    input: Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
    grad: Tensor,
) -> Tensor:
    indices = torch.ops.wick.max_pool_indices(
        input, kernel_size, stride, padding, dilation, ceil_mode
    )
    check_gradient_sizes(grad, indices.shape)
    return to_maxima(grad, input, indices)


def spread_over_adaptive_windows(grad: Tensor, dim: int, size: int) -> Tensor:
    count = grad.size(dim)
    lines = grad.movedim(dim, -1)
    totals = lines.new_zeros(lines.shape[:-1] + [size])
    if count > 0 and size > 0:
        numbers = torch.arange(count).unsqueeze(1)
        starts, ends = numbers * size // count, ((numbers + 1) * size + count - 1) // count
        places = starts + torch.arange(size // count + 2)
        shares = torch.where(places < ends, lines.unsqueeze(-1) / (ends - starts), 0)
        totals.index_add_(-1, places.clamp_max(size - 1).flatten(), shares.flatten(-2))
    return totals.movedim(-1, dim)


@register_decomposition(
    aten._adaptive_avg_pool2d_backward.default, dtypes="floating", promotion="widen"
)
def adaptive_avg_pool2d_backward(grad_output: Tensor, input: Tensor) -> Tensor:
    check_gradient_sizes(grad_output, input.shape[:-2] + grad_output.shape[-2:])
    rows = spread_over_adaptive_windows(grad_output, -2, input.size(-2))
    return spread_over_adaptive_windows(rows, -1, input.size(-1))


@register_decomposition(aten.embedding_dense_backward.default, dtypes="floating", promotion="widen")
def embedding_dense_backward(
    grad_output: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Tensor:
    check_gradient_sizes(grad_output, indices.shape + [grad_output.size(-1)])
    places = indices.flatten()
    rows = grad_output.reshape([places.size(0), grad_output.size(-1)])
    rows = rows.masked_fill((places == padding_idx).unsqueeze(1), 0)
    totals = rows.new_zeros([num_weights, rows.size(1)]).index_add_(0, places, rows)
    if not scale_grad_by_freq:
        return totals
    uses = places.new_zeros([num_weights]).index_add_(0, places, torch.ones_like(places))
    return totals / uses.clamp_min(1).unsqueeze(1)


def standardization_gradient(
    grad: Tensor, standardized: Tensor, rstd: Tensor, dims: list[int]
) -> Tensor:
    """Removes from `grad` what would only shift or stretch the input."""
    stretch = standardized * torch.mean(grad * standardized, dims, True)
    return (grad - torch.mean(grad, dims, True) - stretch) * rstd


@register_decomposition(
    aten.native_layer_norm_backward.default, dtypes="floating", promotion="widen"
)
def native_layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: list[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output_mask: list[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    check_gradient_sizes(grad_out, input.shape)
    sizes = input.shape[: -len(normalized_shape)] + [1] * len(normalized_shape)
    scale = rstd.reshape(sizes)
    standardized = (input - mean.reshape(sizes)) * scale
    grads = [input.new_empty([0]) for _ in range(3)]
    if output_mask[0]:
        weighted = grad_out if weight is None else grad_out * weight
        dims = trailing_dims(input, len(normalized_shape))
        grads[0] = standardization_gradient(weighted, standardized, scale, dims)
    if output_mask[1]:
        grads[1] = (grad_out * standardized).sum_to_size(normalized_shape)
    if output_mask[2]:
        grads[2] = grad_out.sum_to_size(normalized_shape).clone()
    return grads[0], grads[1], grads[2]


@register_decomposition(
    aten.native_group_norm_backward.default, dtypes="floating", promotion="widen"
)
def native_group_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    output_mask: list[bool],
) -> tuple[Tensor, Tensor, Tensor]:
    check_gradient_sizes(grad_out, input.shape)
    grad, scale = in_groups(grad_out, group), rstd.reshape([N, group, 1, 1])
    standardized = (in_groups(input, group) - mean.reshape(scale.shape)) * scale
    grads = [input.new_empty([0]) for _ in range(3)]
    if output_mask[0]:
        weighted = grad if weight is None else grad * weight.reshape([group, C // group, 1])
        grads[0] = standardization_gradient(weighted, standardized, scale, [2, 3]).view(input.shape)
    if output_mask[1]:
        grads[1] = torch.sum(grad * standardized, [0, 3]).flatten()
    if output_mask[2]:
        grads[2] = torch.sum(grad, [0, 3]).flatten()
    return grads[0], grads[1], grads[2]
