"""What all interference has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Observation
from pulsesift.simulate.noise import fill_row, noise_quantiles
from pulsesift.simulate.randomness import log_uniform
from pulsesift.simulate.spectra import Spectrum


class Stage(IntEnum):
    """Where along the signal path something happens, and so the order in which it is applied."""

    SKY = 0
    RECEIVER = 1
    RECORDER = 2


@dataclass(frozen=True, kw_only=True)
class Interference(ABC):
    """Levels are in units of the noise in one sample of one channel, unless they are called `snr`."""

    stage: ClassVar[Stage] = Stage.SKY
    seed: int = 0

    @classmethod
    @abstractmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        """An example that suits the observation's band, sampling and length."""

    @abstractmethod
    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        """Change `block`, (time, channel) in units of the noise, whose first row is sample `start`."""


@dataclass(frozen=True, kw_only=True)
class Emitter(Interference):
    """A fixed spectrum that brightens and fades, and may slide in frequency."""

    spectrum: Spectrum = Spectrum()  # noqa: RUF009 (it is frozen)
    noisiness: float = 0.0
    """Spread of the noise that it brings, as a share of its power."""

    @abstractmethod
    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        """The level at the spectrum's peak in the samples that lie between `edges_s`."""

    def shift_mhz(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.zeros(len(times_s))

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        edges_s = sample_edges_s(start, len(block), observation)
        envelope = self.envelope(edges_s, observation)
        if envelope.any():
            rising = observation.freqs_mhz[-1] > observation.freqs_mhz[0]
            shifts = self.shift_mhz(middles(edges_s)) / observation.channel_width_mhz * (1 if rising else -1)
            emit(
                block, start, envelope, self.spectrum.weights(observation), shifts, self.noisiness, self.seed
            )

    def fluence_for(self, snr: float, width_s: float, observation: Observation) -> float:
        """The sum of the envelope over a pulse in which a matched filter finds roughly `snr`."""
        norm = float(np.linalg.norm(self.spectrum.weights(observation))) or 1.0
        return snr * max(width_s / observation.tsamp_s, 1.0) ** 0.5 / norm


def emit(
    block: NDArray[np.float32],
    start: int,
    envelope: NDArray[np.float64],
    weights: NDArray[np.float32],
    shifts: NDArray[np.float64],
    noisiness: float = 0.0,
    seed: int = 0,
) -> None:
    """Add `envelope`, (time,), times `weights`, (channel,), each row moved by its `shifts` in channels."""
    _emit(block, start, envelope, weights, shifts, float(noisiness), seed, noise_quantiles())


def sample_edges_s(start: int, count: int, observation: Observation) -> NDArray[np.float64]:
    return (np.arange(start, start + count + 1) - 0.5) * observation.tsamp_s


def middles(edges_s: NDArray[np.float64]) -> NDArray[np.float64]:
    return (edges_s[1:] + edges_s[:-1]) / 2


def rows_during(time_s: float, duration_s: float, start: int, observation: Observation) -> slice:
    """The rows of a block from sample `start` on that a stretch of time covers: one at the least."""
    first = round(time_s / observation.tsamp_s) - start
    return slice(max(first, 0), max(first + max(round(duration_s / observation.tsamp_s), 1), 0))


def random_time_s(rng: np.random.Generator, observation: Observation) -> float:
    return float(rng.uniform(0, observation.duration_s))


def random_duration_s(
    rng: np.random.Generator, observation: Observation, least_s: float, most_s: float, samples: float = 1.0
) -> float:
    """Log-uniform, but on coarse data moved up so as to last at least `samples`."""
    least_s = max(least_s, samples * observation.tsamp_s)
    return log_uniform(rng, least_s, max(most_s, 8 * least_s))


@inlined
def _add_scaled(row: NDArray[np.float32], first: int, values: NDArray[np.float32], scale: float) -> None:
    target = row[max(first, 0) : max(first + len(values), 0)]
    source = values[max(-first, 0) :]
    for i in range(len(target)):
        target[i] += np.float32(scale) * source[i]


@kernel
def _emit(
    block: NDArray[np.float32],
    start: int,
    envelope: NDArray[np.float64],
    weights: NDArray[np.float32],
    shifts: NDArray[np.float64],
    noisiness: float,
    seed: int,
    quantiles: NDArray[np.float32],
) -> None:
    first, stop = 0, len(weights)
    while first < stop and weights[first] == 0:
        first += 1
    while first < stop and weights[stop - 1] == 0:
        stop -= 1
    lit = weights[first:stop]
    values = lit.copy()
    for row in range(len(block)):
        if envelope[row] == 0:
            continue
        if noisiness > 0:
            # A different seed from the sky noise's, even where both were left at zero.
            fill_row(values, seed ^ 0x5EED5EED5EED, start + row, quantiles)
            for i in range(len(lit)):
                values[i] = lit[i] * (np.float32(1) + np.float32(noisiness) * values[i])
        whole = int(np.floor(shifts[row]))
        part = shifts[row] - whole
        _add_scaled(block[row], first + whole, values, envelope[row] * (1 - part))
        if part > 0:
            _add_scaled(block[row], first + whole + 1, values, envelope[row] * part)
