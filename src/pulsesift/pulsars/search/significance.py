"""How rare a peak is in noise: in one trial, and in a whole search."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.pulsars.search.plan import Job

HARMONICS = (1, 2, 4, 8, 16, 32)
_NOISE_PEAKS = 7.0
"""Each of the two searches lets about this many through."""
_LOWEST_SIGMA = 4.0
_FFT_TRIALS_A_CELL, _FFA_TRIALS_A_CELL = 5.5, 2.5
"""Independent trials for each sample of a series, and of each of its folds. Measured on noise."""


@kernel
def sigma_of_power(power: float, harmonics: int) -> float:
    """The Gaussian equivalent of a sum of noise-normalised powers, by the saddlepoint formula r*."""
    excess = power - harmonics
    if excess < 0.1 * math.sqrt(harmonics):
        return 0.0
    root = math.sqrt(2 * (excess - harmonics * math.log(power / harmonics)))
    return root + math.log(excess / math.sqrt(harmonics) / root) / root


def power_limits(sigma: float) -> NDArray[np.float32]:
    """The sum that reaches `sigma`, for each of `HARMONICS`."""
    limits = []
    for harmonics in HARMONICS:
        powers = harmonics + np.linspace(1, sigma**2 + 2 * sigma * math.sqrt(harmonics), 200)
        limits.append(np.interp(sigma, [sigma_of_power(power, harmonics) for power in powers], powers))
    return np.array(limits, np.float32)


@dataclass(frozen=True)
class Trials:
    """How many independent chances noise has."""

    fft: float
    ffa: float

    @classmethod
    def of(cls, jobs: Mapping[int, Job], series: Mapping[int, int]) -> "Trials":
        """`series` counts the trial DMs of each job."""
        cells = {factor: series[factor] * len(job.accels) * job.samples for factor, job in jobs.items()}
        folded = sum(cells[factor] * len(job.bins) for factor, job in jobs.items())
        return cls(_FFT_TRIALS_A_CELL * sum(cells.values()), _FFA_TRIALS_A_CELL * folded)

    def lowest_sigma(self, is_ffa: bool) -> float:
        chance = _NOISE_PEAKS / max(self.ffa if is_ffa else self.fft, 2 * _NOISE_PEAKS)
        return max(-NormalDist().inv_cdf(chance), _LOWEST_SIGMA)

    def noise_peaks(self, sigma: float, is_ffa: bool) -> float:
        """How many peaks of this significance noise alone gives, on average, in the search that found it."""
        return (self.ffa if is_ffa else self.fft) * math.erfc(sigma / math.sqrt(2)) / 2
