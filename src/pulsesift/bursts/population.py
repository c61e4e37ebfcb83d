"""The bursts with which a search is put to the test."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.simulate import Burst
from pulsesift.simulate.randomness import log_uniform
from pulsesift.simulate.spectra import random_band

_APART_WIDTHS = 8


@dataclass(frozen=True)
class Population:
    """Gaussian bursts with uniform DM and log-uniform width, whose whole sweep lies inside the data."""

    snrs: tuple[float, ...] = (6, 7, 8, 8, 10, 12, 15, 20, 50)
    """Taken in turn."""
    dm_range: tuple[float, float] = (25, 1150)
    width_range_s: tuple[float, float] = (0.25e-3, 25e-3)
    band_share: tuple[float, float] = (0.12, 0.7)
    narrow_share: float = 0.0
    """The share of the bursts that cover only `band_share` of the band."""

    def __post_init__(self) -> None:
        if not 0 <= self.narrow_share <= 1:
            raise InputError(
                f"the share of narrow-band bursts must be between 0 and 1, not {self.narrow_share}"
            )
        if not self.dm_range[1] > 0:
            raise InputError("the DMs to inject must reach above 0")
        for snr, width_s in product(self.snrs, self.width_range_s):
            Burst(self.dm_range[0], 0.0, snr, width_s)  # Raises before a long run rather than during it.

    def deepest_dm(self, observation: Observation) -> float:
        """The highest DM to draw. Refuses data in which no such burst could be found."""
        dm = min(self.dm_range[1], 0.8 * observation.duration_s / observation.unit_sweep_s)
        if dm < self.dm_range[0]:
            raise InputError(
                f"{observation.duration_s:.3g} s is too short for a sweep at DM {self.dm_range[0]:g}"
            )
        if dm * observation.unit_sweep_s < observation.tsamp_s:
            raise InputError(f"even at DM {dm:.4g} the sweep across the band is less than one sample")
        return dm

    def draw(
        self, rng: np.random.Generator, observation: Observation, count: int, first: int = 0
    ) -> list[Burst]:
        """Up to `count` bursts, fewer if more would touch; `first` is how many were drawn before."""
        deepest_dm = self.deepest_dm(observation)
        bursts: list[Burst] = []
        while len(bursts) < count:
            dm, width_s = rng.uniform(self.dm_range[0], deepest_dm), log_uniform(rng, *self.width_range_s)
            band = (
                random_band(rng, observation, *self.band_share) if rng.random() < self.narrow_share else None
            )
            snr = self.snrs[(first + len(bursts)) % len(self.snrs)]
            room_s = observation.duration_s - dm * observation.unit_sweep_s
            tries = (
                Burst(dm, room_s * rng.uniform(0.02, 0.98), snr, width_s, band_mhz=band) for _ in range(50)
            )
            clear = next(
                (b for b in tries if not any(_touch(b, other, observation) for other in bursts)), None
            )
            if clear is None:
                break
            bursts.append(clear)
        return bursts


def _touch(one: Burst, other: Burst, observation: Observation) -> bool:
    """Whether two sweeps run side by side. They may cross."""
    gaps_s = one.toa_s - other.toa_s + (one.dm - other.dm) * np.array([0, observation.unit_sweep_s])
    reach_s = _APART_WIDTHS * (one.width_s + other.width_s + 2 * observation.tsamp_s)
    return bool(abs(np.diff(gaps_s)[0]) < 4 * reach_s and gaps_s.min() < reach_s and gaps_s.max() > -reach_s)
