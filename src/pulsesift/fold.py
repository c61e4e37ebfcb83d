"""A folded pulsar candidate, whatever file it came from."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError

VIEWS = ("profile", "dm_curve", "time_phase", "freq_phase")
"""In the order of the CFHAPNet paper."""
FEWEST_BINS = 4
_DIMENSIONS = {"profile": 1, "dm_curve": 1, "time_phase": 2, "freq_phase": 2, "dms": 1, "freqs_mhz": 1}


@dataclass(frozen=True, eq=False)
class Fold:
    """Up to four views of one candidate, aligned to its best period and DM. Any of them may be missing.

    Each spans one turn, with more power upwards, at any scale and offset. A constant row counts as zapped,
    as do the masked and NaN cells of an image.
    """

    profile: NDArray[np.floating] | None = None
    """(bin,)"""
    dm_curve: NDArray[np.floating] | None = None
    """(trial,): chi-square or S/N. Left out, it is computed if `freqs_mhz`, `period_s` and `dm` are given."""
    time_phase: NDArray[np.floating] | None = None
    """(sub-integration, bin)"""
    freq_phase: NDArray[np.floating] | None = None
    """(sub-band, bin)"""
    dms: NDArray[np.floating] | None = None
    """(trial,): the DMs of `dm_curve`. Without them the trials are taken to rise evenly."""
    freqs_mhz: NDArray[np.floating] | None = None
    """(sub-band,): the centres of the rows of `freq_phase`."""
    period_s: float = math.nan
    dm: float = math.nan
    ra_deg: float = math.nan
    dec_deg: float = math.nan
    """Where the beam pointed, J2000."""
    beam_deg: float = math.nan
    """Its width at half power."""

    def __post_init__(self) -> None:
        for name, dimensions in _DIMENSIONS.items():
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _numbers(name, getattr(self, name), dimensions))
        for name in ("period_s", "dm", "ra_deg", "dec_deg", "beam_deg"):
            value = math.nan if getattr(self, name) is None else getattr(self, name)
            if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
                raise InputError(f"{name} must be one number")
            object.__setattr__(self, name, float(value))
        if self.period_s <= 0 or math.isinf(self.period_s) or math.isinf(self.dm):
            raise InputError(f"a period of {self.period_s:g} s at DM {self.dm:g} is impossible")
        if math.isinf(self.ra_deg) or abs(self.dec_deg) > 90:
            raise InputError(f"RA {self.ra_deg:g}, Dec {self.dec_deg:g} degrees is not on the sky")
        if self.beam_deg < 0:
            raise InputError("beam_deg must not be negative")
        if self.profile is None and self.time_phase is None and self.freq_phase is None:
            raise InputError("a fold needs a profile, a time-phase view or a frequency-phase view")
        for name in VIEWS:
            if (view := getattr(self, name)) is not None and view.shape[-1] < FEWEST_BINS:
                raise InputError(f"{name} has {view.shape[-1]} columns; {FEWEST_BINS} or more are needed")
        for axis, name in (("dms", "dm_curve"), ("freqs_mhz", "freq_phase")):
            values, view = getattr(self, axis), getattr(self, name)
            if values is not None and (view is None or len(values) != len(view)):
                raise InputError(f"{axis} must be as long as {name}")
        if self.freqs_mhz is not None and not 5 <= self.freqs_mhz.min() <= self.freqs_mhz.max() <= 1e6:
            raise InputError("freqs_mhz must be in MHz, from 5 to a million")


def _numbers(name: str, values: object, dimensions: int) -> NDArray[np.float64]:
    """A copy, since the caller may reuse its buffer."""
    try:
        array = np.ma.array(values, np.float64, copy=True, order="C").filled(np.nan).view(np.ndarray)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers") from None
    if array.ndim != dimensions or not array.size:
        raise InputError(f"{name} must have {dimensions} dimensions and some values, not shape {array.shape}")
    if (is_known := np.isfinite(array)).all():
        return array
    if dimensions == 1 or not is_known.any():
        raise InputError(f"{name} holds values that are not finite")
    means = np.where(is_known, array, 0).sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    return np.where(is_known, array, means[:, None])
