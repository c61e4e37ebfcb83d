"""What every stage knows of the data: the frozen header, a block of samples, and a source of blocks."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import delay_s

SECONDS_PER_DAY = 86400.0
MJD_ZERO = datetime(1858, 11, 17)


def date_of(mjd: float) -> datetime:
    return MJD_ZERO + timedelta(days=mjd)


@dataclass(frozen=True, eq=False)
class Observation:
    """The header of a dynamic spectrum. Sample `i` is stamped `i * tsamp_s` after the start."""

    freqs_mhz: NDArray[np.float64]
    """Channel centres in the data's own order: strictly rising or falling, not always evenly."""
    channel_width_mhz: float
    """Always positive."""
    tsamp_s: float
    nsamples: int
    nbits: int = 8
    start_day: int = 60000
    """Whole MJD, UTC. Kept apart from the seconds, which one float would round to a microsecond."""
    start_seconds: float = 0.0
    coherent_dm: float = 0.0
    """DM whose smearing inside each channel the backend has already removed."""
    source: str = ""
    telescope: str = ""
    beam: int | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    ambiguous_order: bool = False
    """The header contradicts itself on whether the band rises or falls."""
    is_barycentric: bool = False
    """The samples are evenly spaced, and the start is given, in TDB at the solar system's barycentre."""
    site_m: tuple[float, float, float] | None = None
    """The telescope's geocentric x, y and z (ITRF)."""

    @property
    def nchan(self) -> int:
        return len(self.freqs_mhz)

    @property
    def is_rising(self) -> bool:
        return bool(self.freqs_mhz[0] < self.freqs_mhz[-1])

    @property
    def top_mhz(self) -> float:
        """Centre of the highest channel, to which arrival times refer."""
        return float(max(self.freqs_mhz[0], self.freqs_mhz[-1]))

    @property
    def bottom_mhz(self) -> float:
        return float(min(self.freqs_mhz[0], self.freqs_mhz[-1]))

    @property
    def middle_mhz(self) -> float:
        return float(self.freqs_mhz[0] + self.freqs_mhz[-1]) / 2

    @property
    def duration_s(self) -> float:
        return self.nsamples * self.tsamp_s

    @cached_property
    def unit_delays_s(self) -> NDArray[np.float64]:
        """Each channel's delay behind the highest one at DM 1."""
        return delay_s(1.0, self.freqs_mhz, self.top_mhz)

    @cached_property
    def ranked_delays_s(self) -> NDArray[np.float64]:
        """`unit_delays_s` from the highest channel down."""
        return np.sort(self.unit_delays_s)

    @cached_property
    def unit_sweep_s(self) -> float:
        """Delay across the whole band at DM 1."""
        return float(self.unit_delays_s.max())

    def channels_at(self, ranks: NDArray[np.intp]) -> NDArray[np.intp]:
        """Indices of the channels that are `ranks` places below the highest."""
        return self.nchan - 1 - ranks if self.is_rising else ranks

    def touched_by(self, bands_mhz: Iterable[tuple[float, float]]) -> NDArray[np.bool_]:
        """(channel,): those that any of these ranges reaches into."""
        touched, half = np.zeros(self.nchan, np.bool_), 0.499 * self.channel_width_mhz
        for band in bands_mhz:
            touched |= (self.freqs_mhz + half >= min(band)) & (self.freqs_mhz - half <= max(band))
        return touched

    def mjd(self, seconds: float = 0.0) -> float:
        """Date of the moment `seconds` after the start: topocentric UTC, unless `is_barycentric`."""
        return self.start_day + (self.start_seconds + seconds) / SECONDS_PER_DAY

    def seconds_at(self, mjd: float) -> float:
        """The inverse of `mjd`."""
        return (mjd - self.start_day) * SECONDS_PER_DAY - self.start_seconds

    def seconds_until(self, other: "Observation") -> float:
        """From this start to the other's, without the rounding of an MJD."""
        return (other.start_day - self.start_day) * SECONDS_PER_DAY + other.start_seconds - self.start_seconds

    def exact_mjd(self, seconds: float) -> Decimal:
        """`mjd`, with more digits than a float holds."""
        return self.start_day + Decimal((self.start_seconds + seconds) / SECONDS_PER_DAY)


@dataclass(frozen=True, eq=False)
class Block:
    """Total intensity, `samples * scale + offset`, left in the narrowest type that holds it."""

    samples: NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.float32]
    """(time, channel), C-contiguous and native-endian; may be read-only. NaN marks missing data."""
    scale: NDArray[np.float32]
    """(channel,). Zero means that the channel is to be discarded throughout this block."""
    offset: NDArray[np.float32]

    @classmethod
    def unscaled(cls, samples: NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.float32]) -> "Block":
        nchan = samples.shape[1]
        return cls(samples, np.ones(nchan, np.float32), np.zeros(nchan, np.float32))

    def intensity(self) -> NDArray[np.float32]:
        """(time, channel), with NaN wherever data are missing or discarded."""
        return self.samples * np.where(self.scale == 0, np.float32(np.nan), self.scale) + self.offset


class Source(Protocol):
    """Anything that yields blocks: a file, a run of files or a simulation."""

    @property
    def observation(self) -> Observation: ...

    def read(self, start: int, count: int) -> Block:
        """Samples `start` to `start + count`, all inside the observation. Threads may call it at once."""
        ...
