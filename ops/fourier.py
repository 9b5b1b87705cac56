"""Discrete Fourier transforms, all made of the one-dimensional kernel `wick::fft`."""

import math

import torch
from torch import Tensor

from .common import with_size, wrap_dims
from .registry import aten, register_decomposition


def complex_dtype(dtype: int) -> int:
    if dtype == torch.float16 or dtype == torch.bfloat16:
        raise RuntimeError("Fourier transforms do not take float16 or bfloat16")
    return torch.promote_types(dtype, torch.complex64)


def turns(numerators: Tensor, denominator: int, dtype: int) -> Tensor:
    """exp(-2 pi i numerators / denominator), worked out in double precision."""
    angles = (numerators % denominator).to(torch.float64) * (-2 * math.pi / denominator)
    return torch.complex(angles.cos(), angles.sin()).to(dtype)


def smooth_transform(input: Tensor, dim: int, inverse: bool, scale: float) -> Tensor:
    length = input.size(dim)
    roots = turns(torch.arange(length), length, complex_dtype(input.dtype))
    return torch.ops.wick.fft(input, roots, dim, inverse, scale)


def resized(input: Tensor, dim: int, length: int) -> Tensor:
    """Cuts a dimension, or pads it with zeros."""
    size = input.size(dim)
    if length <= size:
        return input.narrow(dim, 0, length)
    return torch.cat([input, input.new_zeros(with_size(input.size(), dim, length - size))], dim)


def chirp_transform(input: Tensor, dim: int, inverse: bool, scale: float) -> Tensor:
    """Bluestein's algorithm. Since 2jk = jj + kk - (k - j)(k - j), a transform of any length is a
    convolution with a chirp, which transforms of a greater and easier length carry out."""
    length = input.size(dim)
    padded = 1
    while padded < 2 * length - 1:
        padded *= 2
    steps = torch.arange(padded)
    lags = torch.minimum(steps, padded - steps).view([padded] + [1] * (input.dim() - dim - 1))
    squares = -lags * lags if inverse else lags * lags
    chirp = turns(squares[:length], 2 * length, input.dtype)
    response = smooth_transform(turns(-squares, 2 * length, torch.complex128), 0, False, scale)
    spectrum = smooth_transform(resized(input * chirp, dim, padded), dim, False, 1.0)
    convolved = smooth_transform(spectrum * response.to(input.dtype), dim, True, 1.0 / padded)
    return convolved.narrow(dim, 0, length) * chirp


def scale_for(normalization: int, length: int) -> float:
    """The primitives' `normalization` is 0 for none, 1 for the root of the length, 2 for it all."""
    if length < 1 or normalization < 0 or normalization > 2:
        raise RuntimeError(f"cannot transform {length} points with normalization {normalization}")
    return (
        1.0 if normalization == 0 else 1.0 / (math.sqrt(length) if normalization == 1 else length)
    )


@register_decomposition(aten._fft_c2c.default, dtypes="complex")
def complex_to_complex(input: Tensor, dim: list[int], normalization: int, forward: bool) -> Tensor:
    result = input if len(dim) > 0 else input.clone()
    for axis in wrap_dims(dim, input.dim()):
        scale = scale_for(normalization, input.size(axis))
        if torch.ops.wick.fft_takes_length(input.size(axis)):
            result = smooth_transform(result, axis, not forward, scale)
        else:
            result = chirp_transform(result, axis, not forward, scale)
    return result


def transformed_dims(input: Tensor, dim: list[int]) -> list[int]:
    if len(dim) == 0:
        raise RuntimeError("expected at least one dimension to transform")
    return wrap_dims(dim, input.dim())


@register_decomposition(aten._fft_r2c.default, dtypes="floating")
def real_to_complex(input: Tensor, dim: list[int], normalization: int, onesided: bool) -> Tensor:
    dims = transformed_dims(input, dim)
    last, length = dims[-1], input.size(dims[-1])
    if onesided and length % 2 == 0 and torch.ops.wick.fft_takes_length(length):
        result = smooth_transform(input, last, False, scale_for(normalization, length))
    else:
        result = aten._fft_c2c(input.to(complex_dtype(input.dtype)), [last], normalization, True)
        if onesided:
            result = result.narrow(last, 0, length // 2 + 1).contiguous()
    return aten._fft_c2c(result, dims[:-1], normalization, True) if len(dims) > 1 else result


@register_decomposition(aten._fft_c2r.default, dtypes="complex")
def complex_to_real(
    input: Tensor, dim: list[int], normalization: int, last_dim_size: int
) -> Tensor:
    dims = transformed_dims(input, dim)
    last, bins = dims[-1], max(last_dim_size // 2 + 1, 0)
    half = input.narrow(last, 0, bins)
    if len(dims) > 1:
        half = aten._fft_c2c(half, dims[:-1], normalization, False)
    # The missing bins are conjugates, which add as much to the real part as their twins do.
    steps = torch.arange(bins).view([bins] + [1] * (input.dim() - last - 1))
    twinned = (steps > 0) & (2 * steps < last_dim_size)
    whole = resized(torch.where(twinned, half + half, half), last, last_dim_size)
    return torch.real(aten._fft_c2c(whole, [last], normalization, False)).contiguous()


def normalization_of(norm: str | None, forward: bool) -> int:
    if norm is None or norm == "backward":
        return 0 if forward else 2
    if norm == "forward":
        return 2 if forward else 0
    if norm != "ortho":
        raise RuntimeError(f"norm must be forward, backward or ortho, but is {norm}")
    return 1


def dims_for(input: Tensor, s: list[int] | None, dim: list[int] | None) -> list[int]:
    if dim is None:
        count = input.dim() if s is None else len(s)
        return wrap_dims([d - count for d in range(count)], input.dim())
    if s is not None and len(s) != len(dim):
        raise RuntimeError(f"the sizes {s} do not match the dimensions {dim}")
    return wrap_dims(dim, input.dim())


def fitted(input: Tensor, s: list[int] | None, dims: list[int]) -> Tensor:
    """Gives each of `dims` its size in `s`, where that is not -1."""
    result = input
    if s is not None:
        for i in range(len(dims)):
            if s[i] != -1:
                result = resized(result, dims[i], s[i])
    return result


def as_complex(input: Tensor) -> Tensor:
    return input.to(complex_dtype(input.dtype))


def as_real_signal(input: Tensor) -> Tensor:
    return input if input.is_floating_point() or input.is_complex() else input.to(torch.float32)


def from_complex(
    input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None, forward: bool
) -> Tensor:
    dims = dims_for(input, s, dim)
    signal = as_complex(fitted(input, s, dims))
    return aten._fft_c2c(signal, dims, normalization_of(norm, forward), forward)


def from_real(
    input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None, forward: bool
) -> Tensor:
    dims = dims_for(input, s, dim)
    signal = as_real_signal(fitted(input, s, dims))
    spectrum = aten._fft_r2c(signal, dims, normalization_of(norm, forward), True)
    return spectrum if forward else spectrum.conj_physical()


def to_real(
    input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None, forward: bool
) -> Tensor:
    dims = transformed_dims(input, dims_for(input, s, dim))
    length = 2 * (input.size(dims[-1]) - 1)
    if s is not None and s[-1] != -1:
        length = s[-1]
    half = as_complex(resized(fitted(input, s, dims[:-1]), dims[-1], max(length, 0) // 2 + 1))
    spectrum = half.conj_physical() if forward else half
    return aten._fft_c2r(spectrum, dims, normalization_of(norm, forward), length)


def one_size(n: int | None) -> list[int] | None:
    if n is None:
        return None
    if n < 1:
        raise RuntimeError(f"cannot transform {n} points")
    return [n]


@register_decomposition(aten.fft_fft.default)
def fft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_fftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_fft2.default)
def fft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_fftn(input, s, dim, norm)


@register_decomposition(aten.fft_fftn.default)
def fftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return from_complex(input, s, dim, norm, True)


@register_decomposition(aten.fft_ifft.default)
def ifft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_ifftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_ifft2.default)
def ifft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_ifftn(input, s, dim, norm)


@register_decomposition(aten.fft_ifftn.default)
def ifftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return from_complex(input, s, dim, norm, False)


@register_decomposition(aten.fft_rfft.default)
def rfft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_rfftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_rfft2.default)
def rfft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_rfftn(input, s, dim, norm)


@register_decomposition(aten.fft_rfftn.default)
def rfftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return from_real(input, s, dim, norm, True)


@register_decomposition(aten.fft_ihfft.default)
def ihfft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_ihfftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_ihfft2.default)
def ihfft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_ihfftn(input, s, dim, norm)


@register_decomposition(aten.fft_ihfftn.default)
def ihfftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return from_real(input, s, dim, norm, False)


@register_decomposition(aten.fft_irfft.default)
def irfft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_irfftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_irfft2.default)
def irfft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_irfftn(input, s, dim, norm)


@register_decomposition(aten.fft_irfftn.default)
def irfftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return to_real(input, s, dim, norm, False)


@register_decomposition(aten.fft_hfft.default)
def hfft(input: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
    return aten.fft_hfftn(input, one_size(n), [dim], norm)


@register_decomposition(aten.fft_hfft2.default)
def hfft2(input: Tensor, s: list[int] | None, dim: list[int], norm: str | None) -> Tensor:
    return aten.fft_hfftn(input, s, dim, norm)


@register_decomposition(aten.fft_hfftn.default)
def hfftn(input: Tensor, s: list[int] | None, dim: list[int] | None, norm: str | None) -> Tensor:
    return to_real(input, s, dim, norm, True)


def shifted(input: Tensor, dim: list[int] | None, direction: int) -> Tensor:
    dims = [d for d in range(input.dim())] if dim is None else dim
    if len(dims) == 0:
        return input.clone()
    return input.roll([direction * (input.size(d) // 2) for d in dims], dims)


@register_decomposition(aten.fft_fftshift.default)
def fftshift(input: Tensor, dim: list[int] | None) -> Tensor:
    return shifted(input, dim, 1)


@register_decomposition(aten.fft_ifftshift.default)
def ifftshift(input: Tensor, dim: list[int] | None) -> Tensor:
    return shifted(input, dim, -1)


def frequencies(bins: Tensor, n: int, d: float, dtype: int | None) -> Tensor:
    return (bins.to(torch.float64) / (n * d)).to(torch.float32 if dtype is None else dtype)


@register_decomposition(aten.fft_fftfreq.default)
def fftfreq(
    n: int,
    d: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    bins = torch.arange(n)
    return frequencies(torch.where(2 * bins < n, bins, bins - n), n, d, dtype)


@register_decomposition(aten.fft_rfftfreq.default)
def rfftfreq(
    n: int,
    d: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return frequencies(torch.arange(n // 2 + 1), n, d, dtype)
