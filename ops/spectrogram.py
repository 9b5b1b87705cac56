"""The short-time Fourier transform, its inverse, and window functions."""

import math

import torch
from torch import Tensor

from .fourier import resized
from .registry import aten, register_decomposition


def frame_window(window: Tensor | None, win_length: int | None, n_fft: int, dtype: int) -> Tensor:
    """The window, or a rectangular one, in the middle of `n_fft` zeros."""
    length = n_fft if win_length is None else win_length
    weights = torch.ones([length], dtype=dtype) if window is None else window
    if length <= 0 or length > n_fft or weights.size() != [length]:
        raise RuntimeError(
            f"a window of sizes {weights.shape} does not suit win_length {length} and n_fft {n_fft}"
        )
    before = (n_fft - length) // 2
    return aten.constant_pad_nd(weights, [before, n_fft - length - before], 0)


@register_decomposition(aten.stft.center, dtypes="floating|complex")
def stft_centered(
    input: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
) -> Tensor:
    if input.dim() != 1 and input.dim() != 2:
        raise RuntimeError(f"expected a signal or a batch of them, but got sizes {input.shape}")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window cannot be given with center")
    weights = frame_window(window, win_length, n_fft, input.dtype)
    signal = input
    if center:
        signal = aten.pad(input.unsqueeze(0), [n_fft // 2, n_fft // 2], pad_mode).squeeze(0)
    elif align_to_window is not None and align_to_window and win_length is not None:
        signal = aten.constant_pad_nd(input, [(n_fft - win_length) // 2] * 2, 0)
    frames = signal.unfold(-1, n_fft, n_fft // 4 if hop_length is None else hop_length) * weights
    if frames.is_complex():
        if onesided is not None and onesided:
            raise RuntimeError("the transform of a complex signal or window cannot be one-sided")
        spectra = aten._fft_c2c(frames, [-1], int(normalized), True)
    else:
        if return_complex is None:
            raise RuntimeError("return_complex must be given for a real signal")
        spectra = aten._fft_r2c(frames, [-1], int(normalized), onesided is None or onesided)
    result = spectra.transpose(-2, -1)
    return result if return_complex is None or return_complex else torch.view_as_real(result)


@register_decomposition(aten.stft.default)
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
) -> Tensor:
    return aten.stft.center(
        input,
        n_fft,
        hop_length,
        win_length,
        window,
        False,
        "constant",
        normalized,
        onesided,
        return_complex,
        align_to_window,
    )


def sum_frames(frames: Tensor, hop: int) -> Tensor:
    """Sums [..., count, width] frames that start `hop` apart, a hop's worth of each at a time."""
    count, width = frames.size(-2), frames.size(-1)
    pieces = frames.split(hop, -1)
    hops = frames.new_zeros(frames.size()[:-2] + [count + len(pieces) - 1, hop])
    for i, piece in enumerate(pieces):
        hops.narrow(-2, i, count).narrow(-1, 0, piece.size(-1)).add_(piece)
    return hops.flatten(-2).narrow(-1, 0, (count - 1) * hop + width)


@register_decomposition(aten.istft.default)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    if not input.is_complex() or input.dim() < 2 or input.dim() > 3 or input.numel() == 0:
        raise RuntimeError(f"expected complex [batch,] bins, frames; but got sizes {input.shape}")
    halved = input.size(-2) != n_fft if onesided is None else onesided
    if input.size(-2) != (n_fft // 2 + 1 if halved else n_fft):
        raise RuntimeError(f"{input.size(-2)} bins do not suit n_fft {n_fft}")
    hop = n_fft // 4 if hop_length is None else hop_length
    if hop <= 0 or hop > (n_fft if win_length is None else win_length):
        raise RuntimeError(f"hop_length must be positive and within the window, but is {hop}")
    weights = frame_window(window, win_length, n_fft, torch.real(input).dtype)
    if halved if return_complex else weights.is_complex():
        raise RuntimeError("a complex result needs return_complex, and all bins")
    spectra, normalization = input.transpose(-2, -1), 1 if normalized else 2
    if return_complex:
        frames = aten._fft_c2c(spectra, [-1], normalization, False)
    else:
        frames = aten._fft_c2r(spectra, [-1], normalization, n_fft)
    signal = sum_frames(frames * weights, hop)
    envelope = sum_frames((weights * weights).expand([input.size(-1), n_fft]), hop)
    start = n_fft // 2 if center else 0
    size = signal.size(-1) - 2 * start if length is None else length
    envelope = envelope[start : start + size]
    aten._assert_async.msg(~(envelope.abs() < 1e-11).any(), "the windows leave a sample uncovered")
    return resized(signal[..., start : start + size] / envelope, signal.dim() - 1, size)


def window_phases(length: int, periodic: bool) -> Tensor:
    """Where each sample lies, from 0 at one end of the window to 1 at the other."""
    if length < 0:
        raise RuntimeError(f"window_length must not be negative, but is {length}")
    return torch.arange(length, dtype=torch.float64) / (length if periodic else length - 1)


def as_window(values: Tensor, dtype: int | None) -> Tensor:
    """Rounds the values. A window of one sample is 1, whatever its formula."""
    window = values.to(torch.float32 if dtype is None else dtype)
    if not window.is_floating_point():
        raise RuntimeError("a window must have a floating-point dtype")
    return torch.ones_like(window) if window.numel() == 1 else window


@register_decomposition(aten.hamming_window.periodic_alpha_beta)
def hamming_window_periodic_alpha_beta(
    window_length: int,
    periodic: bool,
    alpha: float,
    beta: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    angles = window_phases(window_length, periodic) * (2 * math.pi)
    return as_window(alpha - beta * angles.cos(), dtype)


@register_decomposition(aten.hamming_window.periodic_alpha)
def hamming_window_periodic_alpha(
    window_length: int,
    periodic: bool,
    alpha: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.hamming_window(window_length, periodic, alpha, 0.46, dtype=dtype)


@register_decomposition(aten.hamming_window.periodic)
def hamming_window_periodic(
    window_length: int,
    periodic: bool,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.hamming_window(window_length, periodic, 0.54, dtype=dtype)


@register_decomposition(aten.hamming_window.default)
def hamming_window(
    window_length: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.hamming_window(window_length, True, dtype=dtype)


@register_decomposition(aten.hann_window.periodic)
def hann_window_periodic(
    window_length: int,
    periodic: bool,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.hamming_window(window_length, periodic, 0.5, 0.5, dtype=dtype)


@register_decomposition(aten.hann_window.default)
def hann_window(
    window_length: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.hann_window(window_length, True, dtype=dtype)


@register_decomposition(aten.blackman_window.periodic)
def blackman_window_periodic(
    window_length: int,
    periodic: bool,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    angles = window_phases(window_length, periodic) * (2 * math.pi)
    return as_window(0.42 - 0.5 * angles.cos() + 0.08 * (2 * angles).cos(), dtype)


@register_decomposition(aten.blackman_window.default)
def blackman_window(
    window_length: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.blackman_window(window_length, True, dtype=dtype)


@register_decomposition(aten.bartlett_window.periodic)
def bartlett_window_periodic(
    window_length: int,
    periodic: bool,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return as_window(1 - (2 * window_phases(window_length, periodic) - 1).abs(), dtype)


@register_decomposition(aten.bartlett_window.default)
def bartlett_window(
    window_length: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.bartlett_window(window_length, True, dtype=dtype)


@register_decomposition(aten.kaiser_window.beta)
def kaiser_window_beta(
    window_length: int,
    periodic: bool,
    beta: float,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    offsets = 2 * window_phases(window_length, periodic) - 1
    peak = offsets.new_full([], beta).i0()
    return as_window((beta * (1 - offsets * offsets).sqrt()).i0() / peak, dtype)


@register_decomposition(aten.kaiser_window.periodic)
def kaiser_window_periodic(
    window_length: int,
    periodic: bool,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.kaiser_window(window_length, periodic, 12.0, dtype=dtype)


@register_decomposition(aten.kaiser_window.default)
def kaiser_window(
    window_length: int,
    dtype: int | None,
    layout: int | None,
    device: str | None,
    pin_memory: bool | None,
) -> Tensor:
    return torch.kaiser_window(window_length, True, dtype=dtype)
