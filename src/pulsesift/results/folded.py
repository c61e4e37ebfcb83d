"""What a periodicity search and a fold give back."""

from dataclasses import dataclass, field

from pulsesift.fold import Fold
from pulsesift.results.ranking import Screened


@dataclass(frozen=True)
class Folded(Screened):
    """One row of `pulsars.csv`, for a fold of ours. Errors are one standard deviation; the unknown is NaN.

    `file` is the first file of the data, and `period_s` is the period in the data at `epoch_mjd`.
    """

    period_err_s: float
    pdot: float
    """In s/s, with the Earth's part."""
    accel_m_s2: float
    """Along the line of sight, less the Earth's where that is known. Positive lengthens the period."""
    dm_err: float
    width_ms: float
    """At half height, of the best Gaussian."""
    epoch_mjd: float
    """The middle of the observation, in the data's own time scale."""
    period_bary_s: float
    epoch_bary_mjd: float
    """When that moment's light passes the barycentre, in TDB."""
    sigma: float
    """The search's significance, for a single trial."""
    noise_peaks: float
    """How many peaks this significant noise alone gives in a search like that which found this one."""
    listed: str
    """The name that a list of candidates gave it."""
    pfd: str
    """Its saved fold, relative to the output folder."""
    fold: Fold | None = field(default=None, repr=False, compare=False)
    """Its views. A search keeps those of accepted candidates only."""


@dataclass(frozen=True)
class PeriodicResult:
    candidates: tuple[Folded, ...]
    """By falling score, then S/N."""
    seconds: tuple[float, ...] = field(repr=False)
    """The length of each observation that was searched or folded."""
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    """A line for each file that could not be used."""
    skipped: int = 0
    """How many inputs an earlier run into the same folder had finished."""
    redone: int = 0
    """How many it had finished under other settings, or before the files changed."""

    @property
    def pulsars(self) -> tuple[Folded, ...]:
        """The accepted candidates, best first."""
        return tuple(candidate for candidate in self.candidates if candidate.is_pulsar)
