"""The records that pass between the stages of the single-pulse chain."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation


@dataclass(frozen=True)
class Sweep:
    """A box that follows the dispersion law through time and frequency."""

    toa_s: float
    """Centre at the highest channel, from the start of the stream."""
    dm: float
    width_s: float
    first: int
    """First channel, counted from the highest."""
    stop: int
    snr: float

    def end_s(self, observation: Observation) -> float:
        """Centre at the lowest channel."""
        return self.toa_s + self.dm * observation.unit_sweep_s


@dataclass(frozen=True)
class Instance:
    """What a detector says of one pulse."""

    score: float
    box: Sweep
    times_s: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """With `freqs_mhz`, the centres of the mask's pixels."""
    freqs_mhz: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    pixel_s: float = 0.0
    pixel_mhz: float = 0.0
    """Height of the tallest row."""
    mask_area: float = 0.0
    """In seconds times MHz."""


@dataclass(frozen=True)
class Measurement(Sweep):
    """The matched filter's fit to the data; errors are one standard deviation."""

    dm_err: float
    toa_err_s: float


@dataclass(frozen=True)
class Image:
    """Values in units of their noise, (row, time); NaN where there are no data."""

    values: NDArray[np.float32]
    rows: NDArray[np.float64]
    """Frequency in MHz, or DM, at the edges of the rows."""
    start_s: float
    """Time at the middle of the first column, from the start of the stream."""
    tsamp_s: float


@dataclass(frozen=True)
class Views:
    """The pictures of one burst."""

    profile: NDArray[np.float32]
    """Sum over the burst's band, on the time axis of `dedispersed`."""
    dedispersed: Image
    dm_time: Image
    dispersed: Image


@dataclass(frozen=True)
class Candidate:
    """One proposal and all that became of it."""

    sweep: Sweep
    """The measurement where one was made, and otherwise the proposal."""
    instance: Instance
    rejection: str
    """Why it is not a burst; empty if it is one."""
    mask_dm: float = float("nan")
    """IMPIC's DM, before refinement."""
    mask_toa_s: float = float("nan")
    views: Views | None = None
    extent_s: tuple[float, float] = (0.0, 0.0)
    """How far a burst reaches before and after its centre. Bursts whose extents meet are one."""
    proposal: Sweep | None = None
    """What the sweep network first looked at, from which training makes the same cut-out again."""
    listed: str = ""
    """`list:line`, if it came from another program's list."""
