"""Faults of the telescope itself: unsteady gain and baseline, and lost data."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.simulate.interference.base import (
    Emitter,
    Interference,
    Stage,
    emit,
    middles,
    random_duration_s,
    random_time_s,
    rows_during,
    sample_edges_s,
)
from pulsesift.simulate.noise import powers_averaged
from pulsesift.simulate.randomness import log_uniform, new_seed, pick, sometimes, uniform_at, wobble_at
from pulsesift.simulate.spectra import Band, Spectrum, bandwidth_mhz, channels_in, random_band, whole_band

Fill = Literal["zero", "saturated", "nan", "mean"]
FILL_VALUES: dict[Fill, float] = {"zero": -np.inf, "saturated": np.inf, "nan": np.nan, "mean": 0.0}
"""What the digitiser turns into each."""


@dataclass(frozen=True, kw_only=True)
class Drift(Emitter):
    """Red noise in the baseline."""

    level: float
    """Spread of the slowest part, which changes over `timescale_s`."""
    timescale_s: float
    redness: float = 1.0
    """The spread of faster parts falls as their timescale to this power."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        lump_mhz = bandwidth_mhz(observation) * log_uniform(rng, 0.1, 1.0)
        return cls(
            spectrum=Spectrum(raggedness=rng.uniform(0, 0.3), lump_mhz=lump_mhz, seed=new_seed(rng)),
            level=log_uniform(rng, 0.02, 0.6),
            timescale_s=random_duration_s(rng, observation, 1.0, 20.0, samples=200),
            redness=float(rng.uniform(0.7, 1.6)),
            seed=new_seed(rng),
        )

    def envelope(self, edges_s: NDArray[np.float64], observation: Observation) -> NDArray[np.float64]:
        positions = middles(edges_s) / self.timescale_s
        parts = [
            wobble_at(self.seed, step, positions * 3**step) / 3 ** (step * self.redness) for step in range(6)
        ]
        return self.level * np.sum(parts, axis=0)


@dataclass(frozen=True, kw_only=True)
class Ripple(Interference):
    """A standing wave between dish and feed, whose phase creeps as the optics move."""

    level: float
    period_mhz: float
    timescale_s: float
    """Over which the phase moves by about a radian."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        period_mhz = bandwidth_mhz(observation) * log_uniform(rng, 0.002, 0.2)
        return cls(
            level=log_uniform(rng, 0.02, 0.4),
            period_mhz=max(period_mhz, 4 * observation.channel_width_mhz),
            timescale_s=random_duration_s(rng, observation, 1.0, 30.0, samples=200),
            seed=new_seed(rng),
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        times_s = middles(sample_edges_s(start, len(block), observation))
        phases = wobble_at(self.seed, 0, times_s / self.timescale_s)
        across = 2 * np.pi * observation.freqs_mhz / self.period_mhz
        still = np.zeros(len(block))
        for wave in (np.cos, np.sin):
            emit(block, start, self.level * wave(phases), wave(across).astype(np.float32), still)


@dataclass(frozen=True, kw_only=True)
class Stretch(Interference):
    """Something that holds for a time, in all of the band or a part."""

    time_s: float
    duration_s: float
    band_mhz: Band | None = None

    def region(self, block: NDArray[np.float32], start: int, observation: Observation) -> NDArray[np.float32]:
        """The part of `block` that it covers, as a view."""
        rows = block[rows_during(self.time_s, self.duration_s, start, observation)]
        if self.band_mhz is None or not len(rows):
            return rows
        inside = channels_in(observation, self.band_mhz)
        return rows[:, inside.argmax() : inside.argmax() + inside.sum()]


@dataclass(frozen=True, kw_only=True)
class GainStep(Stretch):
    """The gain jumps, which moves the baseline and scales the noise, and later jumps back."""

    stage: ClassVar[Stage] = Stage.RECEIVER
    gain: float

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        step = min(log_uniform(rng, 0.03, 2.0) / powers_averaged(observation) ** 0.5, 0.3)
        return cls(
            time_s=random_time_s(rng, observation),
            duration_s=random_duration_s(rng, observation, 0.1, 20.0, samples=50),
            band_mhz=random_band(rng, observation, 0.06, 0.6) if rng.random() < 0.4 else None,
            gain=1 + step * pick(rng, (-1, 1)),
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        region = self.region(block, start, observation)
        region *= np.float32(self.gain)
        region += np.float32((self.gain - 1) * powers_averaged(observation) ** 0.5)


@dataclass(frozen=True, kw_only=True)
class Relevelling(Interference):
    """The backend resets the level of each sub-band at fixed intervals, never quite to the same value."""

    stage: ClassVar[Stage] = Stage.RECEIVER
    level: float
    """The largest error."""
    interval_s: float
    subbands: int

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        return cls(
            level=log_uniform(rng, 0.02, 0.3),
            interval_s=random_duration_s(rng, observation, 0.1, 10.0, samples=256),
            subbands=pick(rng, (1, 3, 8, 26, observation.nchan)),
            seed=new_seed(rng),
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        length = max(round(self.interval_s / observation.tsamp_s), 1)
        subbands = np.arange(observation.nchan) * self.subbands / observation.nchan
        for interval in range(start // length, (start + len(block) - 1) // length + 1):
            errors = self.level * (2 * uniform_at(self.seed, interval, subbands) - 1)
            first = interval * length - start
            block[max(first, 0) : first + length] += errors.astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class Dropout(Stretch):
    """Lost or flagged data. Integer samples cannot hold NaN, and get zero instead."""

    stage: ClassVar[Stage] = Stage.RECORDER
    fill: Fill = "zero"

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        return cls(
            time_s=random_time_s(rng, observation),
            duration_s=random_duration_s(rng, observation, 0, sometimes(rng, 0.15, 0.5, 0.05)),
            band_mhz=random_band(rng, observation, 0.03, 0.5) if rng.random() < 0.5 else None,
            fill=pick(rng, ("zero", "zero", "saturated", "nan", "mean")),
        )

    def apply(self, block: NDArray[np.float32], start: int, observation: Observation) -> None:
        self.region(block, start, observation)[:] = FILL_VALUES[self.fill]


class DeadBand(Dropout):
    """Channels that hold nothing throughout, as when one node of the backend is down."""

    @classmethod
    def random(cls, rng: np.random.Generator, observation: Observation) -> Self:
        low, high = random_band(rng, observation, 0.002, 0.06)
        at_edge = sometimes(rng, 0.3, whole_band(observation)[0] - low)
        return replace(
            super().random(rng, observation),
            time_s=0.0,
            duration_s=observation.duration_s,
            band_mhz=(low + at_edge, high + at_edge),
        )
