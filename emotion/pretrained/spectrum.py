"""The short-time power spectrum, for the spectral features and for the encoders."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, pad


class PowerSpectrum(nn.Module):
    """From padded waveforms (batch, samples) to (batch, bins, frames)."""

    def __init__(self, n_fft: int, hop: int, window: Tensor) -> None:
        super().__init__()
        self.n_fft, self.hop = n_fft, hop
        before = (n_fft - len(window)) // 2
        self.window = nn.Buffer(pad(window, (before, n_fft - len(window) - before)), persistent=False)
        self.kernel: Tensor | None = None

    def as_convolution(self) -> None:
        """Compute the transform as a convolution from now on: it is slower, and an exported graph has no FFT."""
        self.kernel = fourier_kernel(self.window.diag(), self.n_fft)

    def forward(self, waveforms: Tensor) -> Tensor:
        if self.kernel is not None:
            return convolved_power(waveforms, self.kernel, self.hop)
        spectrum = torch.stft(waveforms, self.n_fft, self.hop, window=self.window, center=False, return_complex=True)
        return spectrum.real.square() + spectrum.imag.square()  # several times faster than abs()


def fourier_kernel(responses: Tensor, n_fft: int) -> Tensor:
    """Make the convolution for the spectrum of frames, given what each of a frame's samples alone is changed into."""
    basis = torch.fft.rfft(responses.double(), n_fft).T
    return torch.cat([basis.real, basis.imag]).float()[:, None]


def convolved_power(waveforms: Tensor, kernel: Tensor, hop: int) -> Tensor:
    bins = len(kernel) // 2
    squares = conv1d(waveforms[:, None], kernel, stride=hop).square()
    return squares[:, :bins] + squares[:, bins:]
