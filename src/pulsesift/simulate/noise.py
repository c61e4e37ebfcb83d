"""Radiometer noise with mean 0 and spread 1, independent in every sample and channel."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.observation import Observation
from pulsesift.simulate.randomness import random_bits, stream_key, uniform

QUANTILES = 1 << 16
GAUSSIAN_ABOVE = 2000
"""Averaging more powers than this leaves a skewness under 0.05."""


def powers_averaged(observation: Observation) -> float:
    """Independent powers in one sample of two polarisations: the square of the mean over the spread."""
    return max(2e6 * observation.channel_width_mhz * observation.tsamp_s, 2.0)


def radiometer_quantiles(observation: Observation) -> NDArray[np.float32]:
    powers = powers_averaged(observation)
    return noise_quantiles(round(powers) if powers < GAUSSIAN_ABOVE else None)


@lru_cache(maxsize=32)
def noise_quantiles(powers: int | None = None) -> NDArray[np.float32]:
    """Equally likely values of a standardised mean of `powers` exponentials, or of a Gaussian for None."""
    edges = np.linspace(-8.0 if powers is None else max(-8.0, -(powers**0.5)), 16.0, 12001)
    value = (edges[1:] + edges[:-1]) / 2
    if powers is None:
        log_density = -(value**2) / 2
    else:
        log_density = (powers - 1) * np.log1p(value / powers**0.5) - value * powers**0.5
    cumulative = np.concatenate([[0.0], np.cumsum(np.exp(log_density))])
    quantiles = np.interp((np.arange(QUANTILES) + 0.5) / QUANTILES, cumulative / cumulative[-1], edges)
    return ((quantiles - quantiles.mean()) / quantiles.std()).astype(np.float32)


@kernel
def fill_row(row: NDArray[np.float32], seed: int, sample: int, quantiles: NDArray[np.float32]) -> None:
    """Fill the channels of one sample. Each 64 random bits pick four quantiles."""
    key = stream_key(seed, sample)
    words = np.empty((len(row) + 3) // 4, np.uint64)
    for i in range(len(words)):
        words[i] = random_bits(key, i)
    picks = words.view(np.uint16)
    for channel in range(len(row)):
        row[channel] = quantiles[picks[channel]]
    highest = np.uint16(0)
    for channel in range(len(row)):
        highest = max(highest, picks[channel])
    if highest < QUANTILES - 1:
        return
    # The table ends near 4.3 sigma, so its last entry stands for an exponential tail.
    tail_scale = (quantiles[-1] - quantiles[-2]) / np.log(3.0)
    for channel in range(len(row)):
        if picks[channel] == QUANTILES - 1:
            row[channel] -= tail_scale * np.log(2 * uniform(key, -1 - channel))


@kernel
def fill_noise(block: NDArray[np.float32], start: int, seed: int, quantiles: NDArray[np.float32]) -> None:
    """Overwrite `block`, (time, channel), whose first row is sample `start`."""
    for row in range(len(block)):
        fill_row(block[row], seed, start + row, quantiles)
