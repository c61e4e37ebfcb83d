"""Shapes in frequency, shared by bursts and interference."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.simulate.randomness import log_uniform, new_seed, pick, sometimes, wobble_at

Band = tuple[float, float]
"""Lower and upper edge in MHz."""
BandShape = Literal["flat", "gaussian", "sinc"]


def whole_band(observation: Observation) -> Band:
    half = observation.channel_width_mhz / 2
    return observation.bottom_mhz - half, observation.top_mhz + half


def bandwidth_mhz(observation: Observation) -> float:
    low, high = whole_band(observation)
    return high - low


def random_band(rng: np.random.Generator, observation: Observation, least: float, most: float) -> Band:
    """A band inside the observed one that takes between two shares of it, and one channel or more."""
    total = bandwidth_mhz(observation)
    width = max(total * log_uniform(rng, least, most), observation.channel_width_mhz)
    low = whole_band(observation)[0] + rng.random() * (total - width)
    return low, low + width


def channels_in(observation: Observation, band_mhz: Band) -> NDArray[np.bool_]:
    """The channels centred in the band, or the one that holds a band narrower than a channel."""
    low, high = band_mhz
    reach = max(high - low, observation.channel_width_mhz) / 2
    return np.abs(observation.freqs_mhz - (low + high) / 2) <= reach


def band_weights(observation: Observation, band_mhz: Band | None, shape: BandShape) -> NDArray[np.float64]:
    """(channel,), 1 at the band's centre. The edges of a rounded shape are its half-power points."""
    if band_mhz is None:
        return np.ones(observation.nchan)
    if shape == "flat":
        return channels_in(observation, band_mhz).astype(np.float64)
    low, high = band_mhz
    widths = (observation.freqs_mhz - (low + high) / 2) / max(high - low, observation.channel_width_mhz)
    if shape == "gaussian":
        return np.where(np.abs(widths) < 2, 0.5 ** np.minimum(4 * widths**2, 16), 0.0)
    return np.where(np.abs(0.886 * widths) < 3, np.sinc(0.886 * widths) ** 2, 0.0)


def scintillation(
    observation: Observation, scintle_mhz: float, reference_mhz: float, seed: int
) -> NDArray[np.float64]:
    """Diffractive gains, (channel,), with mean 1. Scintles widen as frequency to the fourth power."""
    rng = np.random.default_rng(seed)
    relative = observation.freqs_mhz / reference_mhz
    scintles = reference_mhz / (3 * scintle_mhz) * (1 - relative**-3)
    # Rays with exponentially distributed delays interfere, which gives a Lorentzian correlation.
    rays = 48
    phases = np.outer(scintles, rng.exponential(size=rays)) + rng.uniform(0, 2 * np.pi, rays)
    gains = (np.cos(phases).sum(axis=1) ** 2 + np.sin(phases).sum(axis=1) ** 2) / rays
    depth = (1 + 0.3 * observation.channel_width_mhz / (scintle_mhz * relative**4)) ** -0.5
    return 1 + depth * (gains - 1)


@dataclass(frozen=True)
class Spectrum:
    """How interference is spread over the channels."""

    band_mhz: Band | None = None
    """None is the whole band."""
    shape: BandShape = "flat"
    slope: float = 0.0
    """Change in the logarithm of the power from the bottom of the observed band to its top."""
    raggedness: float = 0.0
    """Spread of the logarithm of the power, in lumps `lump_mhz` wide."""
    lump_mhz: float = 10.0
    comb_mhz: float = 0.0
    """If positive, only the channels that hold a multiple of it are lit."""
    seed: int = 0

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation, band_mhz: Band | None) -> "Spectrum":
        """Smooth, sloped or ragged."""
        width = band_mhz[1] - band_mhz[0] if band_mhz else bandwidth_mhz(observation)
        return cls(
            band_mhz,
            shape=pick(rng, ("flat", "flat", "gaussian")),
            slope=sometimes(rng, 0.6, rng.normal(-0.5, 1.5)),
            raggedness=sometimes(rng, 0.5, rng.uniform(0.1, 1.3)),
            lump_mhz=width * log_uniform(rng, 0.003, 0.3),
            seed=new_seed(rng),
        )

    def weights(self, observation: Observation) -> NDArray[np.float32]:
        """(channel,), with a peak of 1 unless the band misses the observed one. Not to be changed."""
        return _weights(self, observation)


@lru_cache(maxsize=512)
def _weights(spectrum: Spectrum, observation: Observation) -> NDArray[np.float32]:
    freqs = observation.freqs_mhz
    weights = band_weights(observation, spectrum.band_mhz, spectrum.shape) * np.exp(
        spectrum.slope * (freqs - observation.bottom_mhz) / bandwidth_mhz(observation)
        + spectrum.raggedness * wobble_at(spectrum.seed, 0, freqs / spectrum.lump_mhz)
    )
    if spectrum.comb_mhz > 0:
        width = observation.channel_width_mhz
        weights *= (freqs + width / 2) % spectrum.comb_mhz < width
    return (weights / (weights.max() or 1.0)).astype(np.float32)
