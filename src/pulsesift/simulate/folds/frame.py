"""The frame of a simulated fold, and the signals in it.

No cube is ever made. A signal is the product of a part that depends on time and one that depends on
frequency, each given by the harmonics of the fold, so its two images cost no more than they hold.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pulsesift.signal.rotation import turns_per_dm
from pulsesift.simulate.randomness import log_uniform, pick

Harmonics = NDArray[np.complex64]
"""(row, harmonic), from the first harmonic up."""
Real = NDArray[np.floating]

_BINS = (16, 20, 24, 32, 32, 40, 50, 50, 64, 64, 64, 64, 64, 64, 64, 100, 100, 128, 128, 128, 200, 256)
_SUB_INTEGRATIONS = (3, 8, 12, 16, 18, 24, 30, 32, 32, 40, 40, 50, 60, 64, 64, 64, 64, 120)
_SUB_BANDS = (4, 8, 16, 16, 16, 24, 32, 32, 32, 32, 32, 48, 64, 64, 96, 128, 128)


@dataclass(frozen=True)
class Frame:
    bins: int
    freqs_mhz: Real
    """(sub-band,), rising."""
    period_s: float
    dm: float
    """The period and DM at which the data were folded."""
    sample_s: float
    time_gains: Real
    freq_gains: Real
    """What each row is multiplied by, with a mean square of 1. Zapped rows have 0."""

    @cached_property
    def harmonics(self) -> NDArray[np.float32]:
        return np.arange(1, self.bins // 2 + 1, dtype=np.float32)

    @cached_property
    def turns_per_dm(self) -> Real:
        return turns_per_dm(self.freqs_mhz, self.period_s)

    @property
    def sweep_turns(self) -> float:
        return float(self.dm * self.turns_per_dm.max())

    @cached_property
    def times(self) -> Real:
        """(sub-integration,), from -1 to 1."""
        return np.linspace(-1, 1, len(self.time_gains))

    @cached_property
    def response(self) -> Real:
        """(harmonic,): a sample that is longer than a bin is shared between bins, noise and all."""
        return np.sinc(self.harmonics * min(self.sample_s / self.period_s, 0.15))

    def delayed(self, turns: Real | float) -> Harmonics:
        """Factors that move each row later by so many turns."""
        angles = (2 * math.pi * (np.reshape(turns, (-1, 1)) % 1)).astype(np.float32) * self.harmonics
        return np.cos(angles) - 1j * np.sin(angles)

    def smeared(self, turns: Real) -> Real:
        """Factors that spread each row over so many turns."""
        return np.sinc(turns.astype(np.float32)[:, None] * self.harmonics)

    def undispersed(self) -> Harmonics:
        """Factors that sweep each sub-band backwards, as the fold's DM does to a signal that has none."""
        sweep = self.dm * self.turns_per_dm
        return self.delayed(-sweep) * self.smeared(np.gradient(sweep))

    def image(self, rows: Harmonics) -> Real:
        """(row, bin)"""
        spectrum = np.zeros((len(rows), self.bins // 2 + 1), np.complex64)
        spectrum[:, 1:] = rows * self.response
        return np.fft.irfft(spectrum, self.bins)


@dataclass(frozen=True)
class Signal:
    """In units in which each harmonic of the profile's noise has a real part of unit variance."""

    in_time: Harmonics
    in_frequency: Harmonics

    @property
    def time_phase(self) -> Harmonics:
        return self.in_time * self.in_frequency.sum(axis=0)

    @property
    def freq_phase(self) -> Harmonics:
        return self.in_frequency * self.in_time.sum(axis=0)

    @property
    def snr(self) -> float:
        """Of the profile, by a matched filter."""
        return float(np.linalg.norm(self.in_time.sum(axis=0) * self.in_frequency.sum(axis=0))) + 1e-12

    def times(
        self, in_time: Harmonics | Real | float, in_frequency: Harmonics | Real | float = 1
    ) -> "Signal":
        return Signal(self.in_time * in_time, self.in_frequency * in_frequency)

    def seen_in(self, frame: Frame) -> "Signal":
        return self.times(frame.time_gains[:, None], frame.freq_gains[:, None])


def complex_noise(rng: Generator, rows: int, harmonics: int) -> Harmonics:
    return rng.standard_normal((rows, 2 * harmonics), np.float32).view(np.complex64)


def smooth_noise(rng: Generator, count: int, scale: float) -> Real:
    """(count,): of unit variance, and alike over `scale` of the length."""
    return _smooth_field(rng, count, scale).real


def scintles(rng: Generator, count: int, scale: float) -> Real:
    """(count,): exponentially distributed power with a mean of 1, alike over `scale` of the length."""
    return np.abs(_smooth_field(rng, count, scale)) ** 2 / 2


def _smooth_field(rng: Generator, count: int, scale: float) -> NDArray[np.complexfloating]:
    length = 4 * count
    weights = np.exp(-0.5 * (np.fft.fftfreq(length) * count * scale * math.pi) ** 2)
    weights *= length / np.linalg.norm(weights)
    return np.fft.ifft(complex_noise(rng, 1, length)[0] * weights)[:count]


def random_frame(rng: Generator) -> Frame:
    """From 110 MHz to 4 GHz. Periods and DMs are drawn alike for every kind of candidate."""
    lowest_mhz = pick(rng, (log_uniform(rng, 110, 2000), rng.uniform(280, 400), rng.uniform(850, 1300)))
    sub_bands = pick(rng, _SUB_BANDS)
    freqs_mhz = lowest_mhz * (1 + log_uniform(rng, 0.1, 1) * (np.arange(sub_bands) + 0.5) / sub_bands)
    period_s = log_uniform(rng, *pick(rng, ((0.001, 0.012), (0.002, 10), (0.03, 5), (0.15, 2))))
    highest_dm = min(2 * lowest_mhz, 2000)
    dm = log_uniform(rng, pick(rng, (2, 12, 12)), highest_dm * pick(rng, (0.3, 1)))
    sample_s = log_uniform(rng, 4e-5, 3e-4) * (1 + 3 * dm / highest_dm)
    bins = pick(rng, _BINS)
    if bins > period_s / sample_s and rng.random() < 0.5:
        bins = max(2 * int(period_s / sample_s / 2), 8)
    time_gains, freq_gains = _gains(rng, pick(rng, _SUB_INTEGRATIONS), 0.3), _gains(rng, sub_bands, 0.7)
    return Frame(bins, freqs_mhz, period_s, dm, sample_s, time_gains, freq_gains)


def near_mains(rng: Generator, frame: Frame) -> tuple[Frame, int]:
    """The frame at a period that the mains would give, and how many of their cycles fit in one turn."""
    cycles = pick(rng, (1, 1, 1, 1, 1, 1, 1, 2, 3, 4, 6))
    harmonic = pick(rng, (1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 9, 10, 16))
    period_s = cycles / (harmonic * pick(rng, (50, 60))) * (1 + rng.normal(0, log_uniform(rng, 1e-4, 3e-3)))
    return replace(frame, period_s=period_s), cycles // math.gcd(cycles, harmonic)


def _gains(rng: Generator, count: int, share_uneven: float) -> Real:
    gains = np.ones(count)
    if rng.random() < share_uneven:
        gains *= np.exp(rng.uniform(0, 0.4) * smooth_noise(rng, count, log_uniform(rng, 0.03, 0.6)))
        if rng.random() < 0.5:
            gains *= np.sin(np.linspace(0.1, math.pi - 0.1, count)) ** rng.uniform(0, 0.8)
    if rng.random() < 0.6 * share_uneven:
        is_live = rng.random(count) > rng.uniform(0, 0.1)
        for _ in range(rng.integers(3)):
            start = pick(rng, (0, int(rng.integers(count))))
            is_live[:: pick(rng, (1, -1))][start : start + int(count * rng.uniform(0, 0.25))] = False
        if 2 * is_live.sum() >= count:
            gains *= is_live
    return (gains / np.sqrt(np.mean(gains**2))).astype(np.float32)
