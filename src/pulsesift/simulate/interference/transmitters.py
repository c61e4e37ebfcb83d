"""Interference that stays in its own channels: carriers, satellites and communication links."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.simulate.interference.base import Emitter, middles, random_duration_s
from pulsesift.simulate.profiles import periodic_shares
from pulsesift.simulate.randomness import log_uniform, new_seed, pick, sometimes, uniform_at, wobble_at
from pulsesift.simulate.spectra import BandShape, Spectrum, bandwidth_mhz, random_band


@dataclass(frozen=True, kw_only=True)
class Transmitter(Emitter):
    level: float
    flicker: float = 0.0
    """Spread of the logarithm of the level, which changes over `flicker_s`."""
    flicker_s: float = 1.0
    duty: float = 1.0
    """Chance of being on in each slot of length `slot_s`."""
    slot_s: float = 1.0
    modulation: float = 0.0
    """Share of the level that is off for half of every `frame_s`."""
    frame_s: float = 0.01
    drift_mhz_per_s: float = 0.0
    wander_mhz: float = 0.0
    """Spread of its random walk in frequency, which turns over `wander_s`."""
    wander_s: float = 1.0

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        times_s = middles(edges_s)
        level = np.full(len(times_s), float(self.level))
        if self.flicker:
            level *= np.exp(self.flicker * wobble_at(self.seed, 1, times_s / self.flicker_s))
        if self.duty < 1:
            level *= uniform_at(self.seed, 2, times_s / self.slot_s) < self.duty
        if self.modulation:
            half_s = self.frame_s / 2
            off = periodic_shares("boxcar", edges_s, self.frame_s, half_s) * half_s / observation.tsamp_s
            level *= 1 - self.modulation * off
        return level

    def shift_mhz(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        shift = self.drift_mhz_per_s * times_s
        if self.wander_mhz:
            shift += self.wander_mhz * wobble_at(self.seed, 3, times_s / self.wander_s)
        return shift

    @classmethod
    def _unsteady(
        cls, rng: np.random.Generator, observation: Observation, spectrum: Spectrum, level: float
    ) -> Self:
        duty = sometimes(rng, 0.35, log_uniform(rng, 0.03, 0.9), 1.0)
        # With longer slots it might never be on while the telescope looks.
        longest_slot_s = min(2.0, duty * observation.duration_s / 4)
        return cls(
            spectrum=spectrum,
            level=level,
            noisiness=sometimes(rng, 0.8, log_uniform(rng, 0.03, 0.6)),
            flicker=sometimes(rng, 0.65, rng.uniform(0.1, 1.0)),
            flicker_s=random_duration_s(rng, observation, 1e-3, 3.0),
            duty=duty,
            slot_s=random_duration_s(rng, observation, 1e-3, longest_slot_s),
            modulation=sometimes(rng, 0.2, rng.uniform(0.2, 1.0)),
            frame_s=random_duration_s(rng, observation, 2e-3, 1.0, samples=3),
            wander_s=random_duration_s(rng, observation, 0.2, 10.0, samples=100),
            seed=new_seed(rng),
        )


class Carrier(Transmitter):
    """A line one to three channels wide: steady, flickering, intermittent or drifting."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        channel = 1 / observation.nchan
        spectrum = Spectrum(random_band(rng, observation, channel / 2, min(3 * channel, 1)))
        drift_mhz = sometimes(rng, 0.15, rng.normal(0, 4) * observation.channel_width_mhz)
        carrier = cls._unsteady(rng, observation, spectrum, log_uniform(rng, 0.5, 60))
        return replace(carrier, drift_mhz_per_s=drift_mhz / observation.duration_s)


class Satellite(Transmitter):
    """A noisy band, often with sidelobes, that swells, switches and wanders in frequency."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        low, high = band = random_band(rng, observation, 0.004, 0.05)
        shape: BandShape = pick(rng, ("flat", "flat", "gaussian", "sinc"))
        spectrum = replace(Spectrum.random(rng, observation, band), shape=shape)
        return replace(
            cls._unsteady(rng, observation, spectrum, log_uniform(rng, 0.7, 25)),
            flicker=float(rng.uniform(0.1, 0.8)),
            flicker_s=random_duration_s(rng, observation, 0.05, 5.0, samples=10),
            wander_mhz=sometimes(rng, 0.6, (high - low) * log_uniform(rng, 0.02, 0.3)),
        )


class MobileDownlink(Transmitter):
    """A sharp-edged block whose traffic comes and goes within milliseconds."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        spectrum = Spectrum(random_band(rng, observation, 0.004, 0.03))
        return replace(
            cls._unsteady(rng, observation, spectrum, log_uniform(rng, 1.5, 40)),
            duty=log_uniform(rng, 0.05, 0.8),
            slot_s=random_duration_s(rng, observation, 5e-4, 0.05),
        )


class Comb(Transmitter):
    """Evenly spaced harmonics of a digital clock, which flicker together."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        spacing = max(log_uniform(rng, 0.02, 0.2), min(50 / observation.nchan, 0.5))
        comb_mhz = spacing * bandwidth_mhz(observation)
        spectrum = replace(Spectrum.random(rng, observation, None), comb_mhz=comb_mhz)
        return replace(cls._unsteady(rng, observation, spectrum, log_uniform(rng, 1, 20)), noisiness=0.0)


@dataclass(frozen=True, kw_only=True)
class Hopper(Emitter):
    """Packets that jump between frequencies, as from Wi-Fi, Bluetooth, handsets and aircraft DME."""

    level: float
    slot_s: float
    duty: float
    hop_mhz: float
    hops: int
    """How many frequencies it uses, from that of the spectrum up."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        low, high = random_band(rng, observation, 0.03, 0.25)
        hops = round(log_uniform(rng, 3, 40))
        hop_mhz = (high - low) / hops
        return cls(
            spectrum=Spectrum((low, low + hop_mhz)),
            level=log_uniform(rng, 1, 30),
            slot_s=random_duration_s(rng, observation, 3e-4, 0.03),
            duty=log_uniform(rng, 0.005, 0.3),
            hop_mhz=hop_mhz,
            hops=hops,
            noisiness=float(rng.uniform(0, 0.3)),
            seed=new_seed(rng),
        )

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        slots = middles(edges_s) / self.slot_s
        sending = uniform_at(self.seed, 1, slots) < self.duty
        return self.level * sending * (0.3 + 1.4 * uniform_at(self.seed, 2, slots))

    def shift_mhz(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.hop_mhz * np.floor(self.hops * uniform_at(self.seed, 3, times_s / self.slot_s))
