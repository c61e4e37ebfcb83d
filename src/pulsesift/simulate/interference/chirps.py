"""Interference that sweeps in frequency, but not by the inverse-square law."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.observation import Observation
from pulsesift.simulate.footprint import BINS, Curves, Footprint
from pulsesift.simulate.interference.base import Interference, random_duration_s, random_time_s
from pulsesift.simulate.profiles import PROFILES, Profile, arrived, extent
from pulsesift.simulate.randomness import log_uniform, pick, sometimes
from pulsesift.simulate.spectra import Spectrum, random_band, whole_band


class _Drawn(NamedTuple):
    footprint: Footprint
    gain: float
    span_s: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Chirp(Interference):
    """A swept radar, sounder or jammer. It holds its observation so as to give a mask as a track does."""

    observation: Observation
    spectrum: Spectrum = Spectrum()  # noqa: RUF009 (it is frozen)
    time_s: float
    """When it is at the top of its band."""
    sweep_s: float
    """How much later it is at the bottom: negative for a rising chirp."""
    width_s: float
    snr: float
    """As a burst's, along its own path."""
    index: float = 1.0
    """Time is linear in frequency to this power: 1 is a straight line, and -2 would be dispersion."""
    profile: Profile = "gaussian"
    count: int = 1
    period_s: float = 1.0

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        band = random_band(rng, observation, 0.05, 0.9) if rng.random() < 0.6 else None
        sweep_s = random_duration_s(rng, observation, 0.005, 3.0, samples=8)
        width_s = min(random_duration_s(rng, observation, 0, 0.02), sweep_s / 8)
        return cls(
            observation=observation,
            spectrum=replace(Spectrum.random(rng, observation, band), shape="flat"),
            time_s=random_time_s(rng, observation),
            sweep_s=sweep_s * sometimes(rng, 0.4, -1, 1),
            width_s=width_s,
            snr=log_uniform(rng, 10, 600),
            profile=pick(rng, PROFILES),
            count=int(rng.integers(2, 12)) if rng.random() < 0.25 else 1,
            period_s=sweep_s * log_uniform(rng, 1, 6),
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        first_s, last_s = start * observation.tsamp_s, (start + len(block)) * observation.tsamp_s
        # A generous bound, so that a long observation does not draw every chirp for every block.
        reach_s = 2 * abs(self.sweep_s) + extent(self.profile)[1] * self.width_s + observation.tsamp_s
        if not self.time_s - reach_s < last_s or not first_s < self.times_s[-1] + reach_s:
            return
        footprint, gain, (before_s, after_s) = _draw(self, observation)
        for time_s in self.times_s:
            if time_s + before_s <= last_s and first_s <= time_s + after_s:
                footprint.add_to(block, start, time_s, gain)

    @property
    def times_s(self) -> list[float]:
        return [self.time_s + repeat * self.period_s for repeat in range(self.count)]

    def mask_at(self, channels: ArrayLike, times_s: ArrayLike) -> NDArray[np.bool_]:
        """As `Track.mask_at`, over all repeats."""
        footprint = _draw(self, self.observation).footprint
        return np.logical_or.reduce([footprint.mask_at(channels, times_s, time_s) for time_s in self.times_s])


class FalseSweep(Chirp):
    """A falling chirp with a burst's width and strength, straight or curved by the wrong power."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        band = random_band(rng, observation, 0.5, 1.0) if rng.random() < 0.5 else None
        sweep_s = min(log_uniform(rng, 50, 2000) * observation.unit_sweep_s, observation.duration_s / 2)
        sweep_s = max(sweep_s, 50 * observation.tsamp_s)
        return replace(
            super().random(rng, observation),
            spectrum=replace(Spectrum.random(rng, observation, band), shape="flat"),
            sweep_s=sweep_s,
            width_s=min(random_duration_s(rng, observation, 0, 0.01), sweep_s / 50),
            snr=log_uniform(rng, 10, 150),
            index=pick(rng, (1.0, 1.0, 1.0, 2.0, 0.3, -4.5)),
            count=1,
        )


class SolarBurst(Chirp):
    """A broad, bright, ragged type III burst that falls through the band about as fast as it fades."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        width_s = random_duration_s(rng, observation, 0.2, 1.0, samples=20)
        return replace(
            super().random(rng, observation),
            sweep_s=width_s * rng.uniform(0.2, 1.5),
            width_s=width_s,
            snr=log_uniform(rng, 50, 3000),
            index=-0.84,
            profile=pick(rng, ("gaussian", "exponential")),
            count=1,
        )


@lru_cache(maxsize=64)
def _draw(chirp: Chirp, observation: Observation) -> _Drawn:
    low, high = chirp.spectrum.band_mhz or whole_band(observation)
    weights = chirp.spectrum.weights(observation).astype(np.float64)
    along = (np.clip(observation.freqs_mhz, low, high) / high) ** chirp.index - 1
    delays_s = chirp.sweep_s * along / ((low / high) ** chirp.index - 1)
    first, last = extent(chirp.profile)
    totals = arrived(chirp.profile, np.linspace(first, last, BINS + 1))[None]
    dwell_s = abs(chirp.sweep_s) * min(observation.channel_width_mhz / (high - low), 1.0)
    curves = Curves.between(totals, first * chirp.width_s, last * chirp.width_s)
    curves = curves.blurred(np.array([dwell_s]), np.zeros(1))
    footprint = Footprint(
        curves, np.zeros(observation.nchan, np.intp), weights, delays_s, observation.tsamp_s
    )
    if not weights.any():
        return _Drawn(footprint, 0.0, (np.inf, -np.inf))
    boxcar = footprint.best_boxcar(chirp.time_s, delays_s, weights > 0)
    return _Drawn(footprint, chirp.snr / boxcar.snr, footprint.span_s)
