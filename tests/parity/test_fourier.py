"""Fourier transforms, spectrograms and windows."""

import pytest
import torch
from calls import call, each

aten = torch.ops.aten
torch.manual_seed(0)

real, audio = torch.randn(3, 5, 8), torch.randn(2, 100)
phases = torch.randn(3, 5, 8, dtype=torch.complex64)
window = torch.hann_window(12)
spectrogram = torch.stft(audio, 16, 5, 12, window, return_complex=True)


@pytest.mark.parametrize("length", [1, 2, 61, 67, 134, 400, 1024, 2310, 10007])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_length_is_accurate(wick, length, dtype):
    source = """
        def main(x: Tensor):
            half = aten.fft_rfft(x, None, 0, "ortho")
            whole = aten.fft_ifft(x, None, 0, "ortho")
            return half, whole, aten.fft_irfft(half, x.size(0), 0, "ortho")
    """
    error = 40 * torch.finfo(dtype).eps
    wick.check_script(source, torch.randn(length, 3, dtype=dtype), tolerance=(0, error))


@each(
    call(aten.fft_fft.default, phases, 11, 1, "forward"),
    call(aten.fft_fft.default, real > 0),
    call(aten.fft_ifft2.default, phases, [4, -1]),
    call(aten.fft_fftn.default, real, None, None, "ortho"),
    call(aten.fft_rfft.default, real, 7),
    call(aten.fft_rfftn.default, real, [6, 4]),
    call(aten.fft_irfft.default, phases),
    call(aten.fft_irfft2.default, phases, [4, 9], [2, 0], "ortho"),
    call(aten.fft_hfft.default, phases, 5, 0),
    call(aten.fft_hfftn.default, phases, None, [0, 1], "forward"),
    call(aten.fft_ihfft.default, real),
    call(aten.fft_ihfft2.default, real, None, [2, 1], "ortho"),
    call(aten._fft_r2c.default, real, [0, 2], 1, False),
    call(aten.fft_fftshift.default, real),
    call(aten.fft_ifftshift.default, phases, [1]),
    call(aten.fft_fftfreq.default, 5, 0.5),
    call(aten.fft_rfftfreq.default, 6, dtype=torch.float64),
    call(aten.stft.default, audio, 16, 5, 12, window, return_complex=True),
    call(aten.stft.default, audio[0], 15, None, None, None, True, False, False),
    call(aten.stft.default, audio * 1j, 12, 3, None, window),
    call(aten.stft.default, audio, 16, 5, 12, window, return_complex=True, align_to_window=True),
    call(aten.stft.center, audio[0], 12, 4, None, window, return_complex=True),
    call(aten.istft.default, spectrogram, 16, 5, 12, window),
    call(aten.istft.default, spectrogram[0], 16, 5, 12, window, True, True, None, 90),
    call(aten.istft.default, phases, 5, 2, center=False, length=25, return_complex=True),
    *[call(aten.hann_window.default, length) for length in (0, 1, 2, 9)],
    call(aten.hamming_window.periodic_alpha_beta, 7, False, 0.6, 0.3, dtype=torch.float64),
    call(aten.hamming_window.default, 8),
    call(aten.blackman_window.periodic, 8, False),
    call(aten.bartlett_window.default, 7),
    call(aten.kaiser_window.beta, 9, True, 5.0),
)
def test_results_match(wick, op, args, kwargs):
    wick.check_op(op, *args, **kwargs)


@each(
    call(aten.fft_fft.default, real, 0),
    call(aten.fft_fft.default, real.half()),
    call(aten.fft_fft.default, real, None, -1, "sideways"),
    call(aten.fft_rfft.default, phases),
    call(aten.fft_irfft.default, phases[..., :1]),
    call(aten.fft_fftn.default, real, None, [1, -2]),
    call(aten.stft.default, audio, 128, return_complex=True),
    call(aten.stft.default, audio, 16, 4, None, window, return_complex=True),
    call(aten.istft.default, spectrogram, 16, 12, 12, window, words="uncovered"),
    call(aten.hann_window.default, 4, dtype=torch.int32),
)
def test_bad_arguments_are_refused(wick, op, args, kwargs):
    wick.check_op_raises(op, *args, **kwargs)
