"""What a search gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pulsesift.bursts.band import band_mhz
from pulsesift.bursts.candidate import Candidate, Measurement
from pulsesift.bursts.sources import Group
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
    source: int | None = None
    """The number of the `PulseSource` that it belongs to, if any."""
    beams: str = ""
    """The simultaneous beams that saw it, brightest first; empty where there was only one beam."""
    known: str = ""
    """The name of the catalogue's source that it matches, if any."""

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
class PulseSource:
    """One row of `sources.csv`: two or more bursts of one stream at one DM."""

    source: int
    """Its number, from 1, which its bursts carry too."""
    file: Path
    """The file of its earliest burst."""
    dm: float
    dm_err: float
    period_s: float
    """The longest that fits the arrival times, topocentric; NaN where `chance` is 0.1 or more."""
    period_err_s: float
    chance: float
    """An upper limit on how often times without a period would fit one this well."""
    in_phase: int
    """How many of its bursts fit the period."""
    bursts: tuple[Pulse, ...] = field(repr=False)
    """Brightest first."""

    @property
    def pulses(self) -> int:
        return len(self.bursts)

    @property
    def snr(self) -> float:
        """Of its brightest burst."""
        return self.bursts[0].snr

    @classmethod
    def of(cls, number: int, group: Group, bursts: Sequence[Pulse]) -> "PulseSource":
        first = min(bursts, key=lambda pulse: pulse.candidate.sweep.toa_s)
        return cls(number, first.file, group.dm, group.dm_err, **vars(group.rhythm), bursts=tuple(bursts))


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
    rejected: Sequence[Pulse] = field(repr=False, compare=False)
    """Stream by stream. A temporary file holds them, as a survey has millions."""
    streams: tuple[StreamReport, ...] = field(repr=False)
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    """A line for each file that could not be searched."""
    sources: tuple[PulseSource, ...] = ()
    """Lowest `chance` first, then those with most bursts."""
    skipped: int = 0
    """How many inputs an earlier run into the same folder had finished."""
    redone: int = 0
    """How many it had finished under other settings, or before the files changed."""
