"""The receiver's bandpass and the backend's quantisation: from units of the noise to stored samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.kernel import kernel
from pulsesift.observation import Observation
from pulsesift.simulate.noise import powers_averaged
from pulsesift.simulate.randomness import log_uniform, new_seed, wobble_at

SAMPLE_TYPES = {1: np.uint8, 2: np.uint8, 4: np.uint8, 8: np.uint8, 16: np.uint16, 32: np.float32}
BEST_STEP_SIGMAS = {1: 1.596, 2: 0.9957, 4: 0.3352}
"""The even level spacing that distorts Gaussian noise least."""
FULL_SCALE_SIGMAS = 64.0
"""Where floating-point data saturate."""


@dataclass(frozen=True, eq=False)
class Digitiser:
    nbits: int
    mean: NDArray[np.float32]
    """(channel,), in levels."""
    sigma: NDArray[np.float32]

    @classmethod
    def for_observation(cls, observation: Observation, seed: int, flat: bool) -> "Digitiser":
        """Backends level each channel before they keep four bits or fewer, so those are always flat."""
        nbits = observation.nbits
        if nbits not in SAMPLE_TYPES:
            raise InputError(f"cannot simulate {nbits}-bit data: the depths are 1, 2, 4, 8, 16 and 32")
        gain = np.ones(observation.nchan, np.float32)
        if nbits in BEST_STEP_SIGMAS:
            return cls(nbits, gain * (2**nbits - 1) / 2, gain / BEST_STEP_SIGMAS[nbits])
        if nbits == 16:
            gain *= 64
        if flat:
            return cls(nbits, 96 * gain, 12 * gain)
        gain *= random_bandpass(np.random.default_rng(seed), observation.nchan)
        # The radiometer equation, as far as eight bits can resolve the noise and hold its lower tail.
        sigma = float(np.clip(72 / powers_averaged(observation) ** 0.5, 6, 14))
        return cls(nbits, 72 * gain, sigma * gain)

    def empty(self, count: int) -> NDArray:
        return np.empty((count, len(self.mean)), SAMPLE_TYPES[self.nbits])

    def store(self, block: NDArray[np.float32], samples: NDArray) -> None:
        """Write `block` into `samples`. Minus infinity is zero, infinity saturates, NaN stays if it can."""
        if self.nbits == 32:
            _scale(block, self.mean, self.sigma, samples)
        else:
            _quantise(block, self.mean, self.sigma, np.float32(2**self.nbits - 1), samples)


def random_bandpass(rng: np.random.Generator, nchan: int) -> NDArray[np.float64]:
    """Gains near 1, (channel,): rolled-off edges, a tilt, broad humps, ripple and filter-bank scallops."""
    across = (np.arange(nchan) + 0.5) / nchan
    rolloff = np.tanh(across / rng.uniform(0.01, 0.06)) * np.tanh((1 - across) / rng.uniform(0.01, 0.06))
    humps = rng.normal(0, 0.2) * (across - 0.5) + 0.08 * wobble_at(new_seed(rng), 0, across * 6)
    ripple = rng.uniform(0.005, 0.05) * np.sin(2 * np.pi * (across * log_uniform(rng, 8, 450) + rng.random()))
    scallops = rng.choice([0, 0, 0.25]) * np.cos(np.pi * across * rng.choice([8, 16, 26])) ** 16
    return (0.2 + 0.8 * rolloff**2) * np.exp(humps + ripple - scallops)


@kernel
def _quantise(
    block: NDArray[np.float32],
    mean: NDArray[np.float32],
    sigma: NDArray[np.float32],
    top: np.float32,
    samples: NDArray[np.unsignedinteger],
) -> None:
    for row in range(len(block)):
        for channel in range(len(mean)):
            level = block[row, channel] * sigma[channel] + mean[channel] + np.float32(0.5)
            level = level if level > 0 else np.float32(0)
            samples[row, channel] = np.int32(level if level < top else top)


@kernel
def _scale(
    block: NDArray[np.float32],
    mean: NDArray[np.float32],
    sigma: NDArray[np.float32],
    samples: NDArray[np.float32],
) -> None:
    for row in range(len(block)):
        for channel in range(len(mean)):
            value = block[row, channel]
            level = (np.float32(FULL_SCALE_SIGMAS) if value == np.inf else value) * sigma[channel]
            samples[row, channel] = np.float32(0) if value == -np.inf else level + mean[channel]
