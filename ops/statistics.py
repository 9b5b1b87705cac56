"""Variances, covariances and quantiles."""

import torch
from torch import Tensor

from .common import wrap_dim
from .reductions import reduced_count, reduced_dims
from .registry import Number, aten, register_decomposition


def squared_magnitude(input: Tensor) -> Tensor:
    if input.is_complex():
        return torch.square(torch.real(input)) + torch.square(torch.imag(input))
    return input * input


def root_flat_at_zero(square: Tensor) -> Tensor:
    """A length has a kink where it is zero, and there its gradient is zero rather than NaN."""
    return torch.where(square == 0, 0.0, torch.sqrt(torch.where(square == 0, 1.0, square)))


@register_decomposition(aten.var_mean.correction, dtypes="floating|complex", promotion="widen")
def var_mean_corrected(
    input: Tensor, dim: list[int] | None, correction: Number | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    dims = reduced_dims(input, dim)
    lost = 1.0
    if correction is not None:
        lost = float(correction)
    divisor = max(0.0, float(reduced_count(input, dims)) - lost)
    mean = torch.mean(input, dims, True)
    variance = torch.sum(squared_magnitude(input - mean), dims, keepdim) / divisor
    return variance, mean.reshape(variance.shape)


@register_decomposition(aten.var.correction, dtypes="floating|complex", promotion="widen")
def var_corrected(
    input: Tensor, dim: list[int] | None, correction: Number | None, keepdim: bool
) -> Tensor:
    return var_mean_corrected(input, dim, correction, keepdim)[0]


@register_decomposition(aten.std_mean.correction, dtypes="floating|complex", promotion="widen")
def std_mean_corrected(
    input: Tensor, dim: list[int] | None, correction: Number | None, keepdim: bool
) -> tuple[Tensor, Tensor]:
    variance, mean = var_mean_corrected(input, dim, correction, keepdim)
    return root_flat_at_zero(variance), mean


@register_decomposition(aten.std.correction, dtypes="floating|complex", promotion="widen")
def std_corrected(
    input: Tensor, dim: list[int] | None, correction: Number | None, keepdim: bool
) -> Tensor:
    return root_flat_at_zero(var_corrected(input, dim, correction, keepdim))


@register_decomposition(aten.var.default)
def var_of_all(input: Tensor, unbiased: bool) -> Tensor:
    return aten.var.correction(input, None, correction=1 if unbiased else 0)


@register_decomposition(aten.var.dim)
def var_over(input: Tensor, dim: list[int] | None, unbiased: bool, keepdim: bool) -> Tensor:
    return aten.var.correction(input, dim, correction=1 if unbiased else 0, keepdim=keepdim)


@register_decomposition(aten.std.default)
def std_of_all(input: Tensor, unbiased: bool) -> Tensor:
    return aten.std.correction(input, None, correction=1 if unbiased else 0)


@register_decomposition(aten.std.dim)
def std_over(input: Tensor, dim: list[int] | None, unbiased: bool, keepdim: bool) -> Tensor:
    return aten.std.correction(input, dim, correction=1 if unbiased else 0, keepdim=keepdim)


@register_decomposition(aten.var_mean.default)
def var_mean_of_all(input: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    return aten.var_mean.correction(input, None, correction=1 if unbiased else 0)


@register_decomposition(aten.var_mean.dim)
def var_mean_over(
    input: Tensor, dim: list[int] | None, unbiased: bool, keepdim: bool
) -> tuple[Tensor, Tensor]:
    return aten.var_mean.correction(input, dim, correction=1 if unbiased else 0, keepdim=keepdim)


@register_decomposition(aten.std_mean.default)
def std_mean_of_all(input: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    return aten.std_mean.correction(input, None, correction=1 if unbiased else 0)


@register_decomposition(aten.std_mean.dim)
def std_mean_over(
    input: Tensor, dim: list[int] | None, unbiased: bool, keepdim: bool
) -> tuple[Tensor, Tensor]:
    return aten.std_mean.correction(input, dim, correction=1 if unbiased else 0, keepdim=keepdim)


def check_observation_weights(weights: Tensor, name: str, count: int) -> None:
    if weights.dim() > 1 or weights.numel() != count:
        raise RuntimeError(f"expected {name} to hold {count} values, but got size {weights.shape}")
    aten._assert_async.msg(torch.all(weights >= 0), f"{name} cannot be negative")


@register_decomposition(aten.cov.default, dtypes="integer|floating|complex")
def cov(input: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    if input.dim() > 2:
        raise RuntimeError(f"expected at most two dimensions, but got size {input.shape}")
    rows = input if input.dim() == 2 else input.reshape([1, input.numel()])
    if aweights is not None:
        rows = rows.to(torch.promote_types(rows.dtype, aweights.dtype))
    if not (rows.is_floating_point() or rows.is_complex()):
        rows = rows.to(torch.float32)
    count = rows.size(1)
    weights = torch.ones([count], dtype=torch.real(rows).dtype)
    if fweights is not None:
        if fweights.is_floating_point() or fweights.is_complex():
            raise RuntimeError("expected fweights to have an integral dtype")
        check_observation_weights(fweights, "fweights", count)
        weights = weights * fweights
    reliability = torch.ones_like(weights)
    if aweights is not None:
        if not aweights.is_floating_point():
            raise RuntimeError("expected aweights to have a floating point dtype")
        check_observation_weights(aweights, "aweights", count)
        reliability = aweights.to(weights.dtype)
        weights = weights * reliability
    total = torch.sum(weights)
    if count > 0:
        aten._assert_async.msg(total != 0, "the weights sum to zero")
    freedom = total
    if count > 0:
        freedom = total - correction * torch.sum(weights * reliability) / total
    centered = rows - torch.sum(rows * weights, [1], True) / total
    products = torch.mm(centered, torch.conj(centered * weights).t())
    return torch.squeeze(products / torch.clamp_min(freedom, 0))


@register_decomposition(aten.corrcoef.default)
def corrcoef(input: Tensor) -> Tensor:
    covariance = torch.cov(input)
    if covariance.dim() == 0:
        return covariance / covariance
    deviation = torch.sqrt(torch.real(torch.diagonal(covariance)))
    ratio = covariance / deviation.unsqueeze(1) / deviation
    # Rounding may leave the ratio just outside its range.
    if ratio.is_complex():
        return torch.view_as_complex(torch.clamp(torch.view_as_real(ratio), -1, 1))
    return torch.clamp(ratio, -1, 1)


def flattened_to_last(input: Tensor, dim: int | None) -> Tensor:
    """The dimension `dim` moved to the end, or every element in one dimension."""
    if dim is not None:
        along = wrap_dim(dim, input.dim())
        if input.dim() > 0:
            return torch.movedim(input, along, -1)
    return input.reshape([input.numel()])


def interpolate_ranks(rows: Tensor, ranks: Tensor, interpolation: str) -> Tensor:
    """The values at fractional positions along sorted rows."""
    if interpolation == "nearest":
        return torch.gather(rows, -1, torch.round(ranks).to(torch.int64))
    floor = torch.floor(ranks)
    below = torch.gather(rows, -1, floor.to(torch.int64))
    above = torch.gather(rows, -1, torch.ceil(ranks).to(torch.int64))
    if interpolation == "linear":
        return torch.lerp(below, above, (ranks - floor).to(rows.dtype))
    if interpolation == "midpoint":
        return torch.lerp(below, above, 0.5)
    if interpolation == "lower":
        return below
    if interpolation == "higher":
        return above
    raise RuntimeError(
        f"interpolation must be linear, lower, higher, midpoint or nearest, not {interpolation}"
    )


def quantiles(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Tensor:
    if input.numel() == 0:
        raise RuntimeError("the input tensor must be non-empty")
    if input.dtype != torch.float32 and input.dtype != torch.float64:
        raise RuntimeError("the input tensor must be float32 or float64")
    if q.dim() > 1 or q.dtype != input.dtype:
        raise RuntimeError("q must be a scalar or a 1D tensor of the input's dtype")
    aten._assert_async.msg(torch.all((q >= 0) & (q <= 1)), "q must be in the range [0, 1]")

    # Sorting leaves NaNs at the end of each row.
    rows = torch.sort(flattened_to_last(input, dim), -1)[0]
    last = rows.size(-1) - 1
    missing = torch.sum(torch.isnan(rows), [-1], True)
    ranks = q.reshape([q.numel()]) * torch.clamp_min(last - missing, 0)
    if not skip_nan:
        ranks = ranks.masked_fill(missing > 0, last)
    values = torch.movedim(interpolate_ranks(rows, ranks, interpolation), -1, 0)

    sizes = [size for size in q.shape]
    for d in range(input.dim()):
        reduced = True
        if dim is not None:
            reduced = d == wrap_dim(dim, input.dim())
        if keepdim or not reduced:
            sizes.append(1 if reduced else input.size(d))
    return values.reshape(sizes)


@register_decomposition(aten.quantile.default)
def quantile(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    return quantiles(input, q, dim, keepdim, interpolation, False)


@register_decomposition(aten.quantile.scalar)
def quantile_at(
    input: Tensor, q: float, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    return quantiles(input, input.new_full([], q), dim, keepdim, interpolation, False)


@register_decomposition(aten.nanquantile.default)
def nanquantile(
    input: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    return quantiles(input, q, dim, keepdim, interpolation, True)


@register_decomposition(aten.nanquantile.scalar)
def nanquantile_at(
    input: Tensor, q: float, dim: int | None, keepdim: bool, interpolation: str
) -> Tensor:
    return quantiles(input, input.new_full([], q), dim, keepdim, interpolation, True)
