"""What a search gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pulsesift.bursts.band import band_mhz
from pulsesift.bursts.candidate import Candidate, Measurement
from pulsesift.formats import Stream
from pulsesift.observation import Observation
from pulsesift.signal.mask_log import TileMask


@dataclass(frozen=True)
class Pulse:
    """One row of `bursts.csv`. Errors are one standard deviation, and NaN where nothing was fitted."""

    file: Path
    """The file in which `toa_s` falls."""
    toa_s: float
    """The pulse's centre at the highest channel, in seconds from the start of `file`."""
    mjd: float
    """The same moment, topocentric UTC."""
    dm: float
    dm_err: float
    snr: float
    """Of the best boxcar between `freq_lo_mhz` and `freq_hi_mhz`."""
    width_ms: float
    """Of that boxcar."""
    freq_lo_mhz: float
    freq_hi_mhz: float
    score: float
    """The network's confidence, from 0 to 1."""
    toa_err_ms: float
    mask_dm: float
    """The DM that IMPIC read off the mask, before refinement."""
    rejection: str
    """Why this is not a burst; empty if it is one."""
    candidate: Candidate = field(repr=False, compare=False)
    """The mask and the pictures, on the time axis of the whole stream."""
    observation: Observation = field(repr=False, compare=False)

    @classmethod
    def of(cls, candidate: Candidate, stream: Stream) -> "Pulse":
        sweep, observation = candidate.sweep, stream.observation
        file, toa_s = stream.locate(sweep.toa_s)
        errors = (sweep.dm_err, sweep.toa_err_s) if isinstance(sweep, Measurement) else (float("nan"),) * 2
        low_mhz, high_mhz = band_mhz(sweep, observation)
        return cls(
            file=file.path,
            toa_s=toa_s,
            mjd=file.observation.mjd(toa_s),
            dm=sweep.dm,
            dm_err=errors[0],
            snr=sweep.snr,
            width_ms=1e3 * sweep.width_s,
            freq_lo_mhz=low_mhz,
            freq_hi_mhz=high_mhz,
            score=candidate.instance.score,
            toa_err_ms=1e3 * errors[1],
            mask_dm=candidate.mask_dm,
            rejection=candidate.rejection,
            candidate=candidate,
            observation=observation,
        )


@dataclass(frozen=True)
class StreamReport:
    """How one run of contiguous files was searched."""

    files: tuple[Path, ...]
    observation: Observation
    masks: Iterable[TileMask] = field(repr=False)
    unsearched: tuple[str, ...]
    """A line for each stretch of time, DM or width that could not be searched."""


@dataclass(frozen=True)
class SearchResult:
    bursts: tuple[Pulse, ...]
    """Brightest first."""
    rejected: tuple[Pulse, ...] = field(repr=False)
    streams: tuple[StreamReport, ...] = field(repr=False)
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    """A line for each file that could not be searched."""
