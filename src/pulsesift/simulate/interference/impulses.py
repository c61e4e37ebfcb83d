"""Undispersed pulses: alone, in clusters, or periodic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.simulate.interference.base import Emitter, middles, random_duration_s, random_time_s
from pulsesift.simulate.profiles import PROFILES, Profile, arrived, extent, periodic_shares
from pulsesift.simulate.randomness import log_uniform, new_seed, pick, sometimes
from pulsesift.simulate.spectra import Spectrum, random_band


@dataclass(frozen=True, kw_only=True)
class Impulse(Emitter):
    """Sparks, switches and lightning across the whole band."""

    time_s: float
    width_s: float
    snr: float
    """Negative for a dip."""
    profile: Profile = "gaussian"
    count: int = 1
    """Those after the first follow at random, `spacing_s` apart on average, and vary in strength."""
    spacing_s: float = 0.01

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        longest_s = 0.4 if rng.random() < 0.35 else 0.005
        width_s = random_duration_s(rng, observation, 0, longest_s, samples=0.5)
        clustered = width_s < max(0.02, 4 * observation.tsamp_s) and rng.random() < 0.3
        return cls(
            spectrum=Spectrum.random(rng, observation, None),
            time_s=random_time_s(rng, observation),
            width_s=width_s,
            snr=log_uniform(rng, 5, sometimes(rng, 0.3, 5000, 100)) * sometimes(rng, 0.1, -1, 1),
            profile=pick(rng, PROFILES),
            count=int(rng.integers(2, 10)) if clustered else 1,
            spacing_s=width_s * log_uniform(rng, 2, 40),
            noisiness=sometimes(rng, 0.3, rng.uniform(0.1, 1.0)),
            seed=new_seed(rng),
        )

    @cached_property
    def times_s(self) -> NDArray[np.float64]:
        gaps_s = np.random.default_rng([self.seed, 0]).exponential(self.spacing_s, self.count - 1)
        return self.time_s + np.cumsum([0.0, *gaps_s])

    @cached_property
    def strengths(self) -> NDArray[np.float64]:
        return np.array([1.0, *np.random.default_rng([self.seed, 1]).lognormal(-0.3, 0.7, self.count - 1)])

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        reach_s = extent(self.profile)[1] * self.width_s + observation.tsamp_s
        first_s, last_s = start * observation.tsamp_s, (start + len(block)) * observation.tsamp_s
        if self.time_s - reach_s < last_s and first_s < self.times_s[-1] + reach_s:
            super().apply(block, start, observation)

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        shares = np.zeros(len(edges_s) - 1)
        reaches_s = self.times_s[:, None] + self.width_s * np.array(extent(self.profile))
        firsts, stops = np.searchsorted(edges_s, reaches_s).T
        for pulse in np.flatnonzero((stops > 0) & (firsts < len(edges_s))):
            first, stop = max(firsts[pulse] - 1, 0), stops[pulse]
            totals = arrived(self.profile, (edges_s[first : stop + 1] - self.times_s[pulse]) / self.width_s)
            shares[first:stop] += self.strengths[pulse] * np.diff(totals)
        return shares * self.fluence_for(self.snr, self.width_s, observation)


class BandImpulse(Impulse):
    """The same in a part of the band, where subtracting the mean spectrum does not remove it."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        spectrum = Spectrum.random(rng, observation, random_band(rng, observation, 0.01, 0.6))
        return replace(super().random(rng, observation), spectrum=spectrum)


class ImpulseStorm(Impulse):
    """Tens to hundreds of short impulses, as from an arcing power line or a thunderstorm."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        band = random_band(rng, observation, 0.1, 0.7) if rng.random() < 0.3 else None
        width_s = random_duration_s(rng, observation, 0, 0.002, samples=0.5)
        return replace(
            super().random(rng, observation),
            spectrum=Spectrum.random(rng, observation, band),
            width_s=width_s,
            snr=log_uniform(rng, 6, 200),
            count=round(log_uniform(rng, 20, 300)),
            spacing_s=width_s * log_uniform(rng, 5, 60),
        )


@dataclass(frozen=True, kw_only=True)
class Pulsed(Emitter):
    period_s: float
    width_s: float
    snr: float
    """Of one pulse."""
    time_s: float = 0.0
    """When one of the pulses comes."""
    profile: Profile = "boxcar"

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        shares = periodic_shares(self.profile, edges_s - self.time_s, self.period_s, self.width_s)
        return shares * self.fluence_for(self.snr, self.width_s, observation)


@dataclass(frozen=True, kw_only=True)
class Radar(Pulsed):
    """A train of short pulses in a narrow band, brightest as the beam swings past at `time_s`."""

    rotation_s: float = 10.0
    dwell_s: float = 0.1
    """FWHM of one pass of the beam."""
    sidelobes: float = 0.02
    """Strength between passes, relative to the peak."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        period_s = random_duration_s(rng, observation, 1e-3, 0.1, samples=3)
        dwell_s = min(period_s * log_uniform(rng, 5, 100), max(1.0, 5 * period_s))
        return cls(
            spectrum=Spectrum(random_band(rng, observation, 0.002, 0.03), pick(rng, ("flat", "sinc"))),
            period_s=period_s,
            width_s=period_s * log_uniform(rng, 0.002, 0.1),
            snr=log_uniform(rng, 10, 500),
            time_s=random_time_s(rng, observation),
            rotation_s=max(rng.uniform(4, 12), 5 * dwell_s),
            dwell_s=dwell_s,
            sidelobes=log_uniform(rng, 0.002, 0.5),
        )

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        turns = (middles(edges_s) - self.time_s) / self.rotation_s
        dwells = (turns - np.round(turns)) * self.rotation_s / self.dwell_s
        beam = np.maximum(0.5 ** np.minimum(4 * dwells**2, 50), self.sidelobes)
        return beam * super().envelope(edges_s, observation)


class NoiseDiode(Pulsed):
    """A calibration signal switched on and off across the whole band."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        period_s = random_duration_s(rng, observation, 0.02, 4.0, samples=16)
        width_s = period_s * pick(rng, (0.5, 0.5, 0.25, 0.1))
        return cls(
            spectrum=Spectrum(raggedness=0.1, lump_mhz=observation.top_mhz / 30, seed=new_seed(rng)),
            period_s=period_s,
            width_s=width_s,
            snr=log_uniform(rng, 0.03, 2.0) * (observation.nchan * width_s / observation.tsamp_s) ** 0.5,
            time_s=random_time_s(rng, observation),
        )


@dataclass(frozen=True, kw_only=True)
class Mains(Emitter):
    """Hum at the frequency of the power grid."""

    snr: float
    """Amplitude of the fundamental in one sample, summed over the band."""
    frequency_hz: float = 50.0
    harmonics: tuple[float, ...] = (1.0,)
    """Relative amplitudes, from the fundamental up."""
    spike_snr: float = 0.0
    """Of the discharges that come twice a cycle."""
    spike_width_s: float = 3e-4

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        return cls(
            spectrum=Spectrum.random(rng, observation, None),
            snr=log_uniform(rng, 0.1, 2.0),
            frequency_hz=pick(rng, (50.0, 60.0)) + rng.normal(0, 0.03),
            harmonics=(1.0, *(float(rng.uniform(0, 2) / n) for n in range(2, rng.integers(3, 8)))),
            spike_snr=sometimes(rng, 0.3, log_uniform(rng, 1.5, 12)),
            spike_width_s=log_uniform(rng, 1e-4, 1.5e-3),
        )

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        hum = np.zeros(len(edges_s) - 1)
        for order, amplitude in enumerate(self.harmonics, 1):
            hertz = order * self.frequency_hz
            smoothing = np.sinc(hertz * observation.tsamp_s)
            hum += amplitude * smoothing * np.sin(2 * np.pi * hertz * middles(edges_s) + order**2)
        spikes = periodic_shares("gaussian", edges_s, 0.5 / self.frequency_hz, self.spike_width_s)
        # Less their mean, or on coarse data the spikes would pile up into a large steady level.
        spikes -= 2 * self.frequency_hz * observation.tsamp_s
        spikes *= self.fluence_for(self.spike_snr, self.spike_width_s, observation)
        return hum * self.fluence_for(self.snr, 0.0, observation) + spikes


@dataclass(frozen=True, kw_only=True)
class Compression(BandImpulse):
    """An impulse so strong that the amplifier's gain falls, which leaves a dip in the rest of the band."""

    dip: float = 0.1
    """The dip's S/N as a share of the impulse's."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        return replace(
            super().random(rng, observation),
            spectrum=Spectrum(random_band(rng, observation, 0.005, 0.08)),
            snr=log_uniform(rng, 100, 5000),
            dip=log_uniform(rng, 0.02, 0.3),
        )

    @cached_property
    def _dip(self) -> Impulse:
        return Impulse(
            time_s=self.time_s,
            width_s=self.width_s,
            snr=-self.dip * self.snr,
            profile=self.profile,
            count=self.count,
            spacing_s=self.spacing_s,
            seed=self.seed,
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        super().apply(block, start, observation)
        self._dip.apply(block, start, observation)
