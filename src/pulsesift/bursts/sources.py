"""Group the pulses of one stream by DM, and look for a period in each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.rhythm import Rhythm, find_rhythm
from pulsesift.observation import Observation

_REACH_SIGMAS = 3.0
_REACH_WIDTHS = 0.5
"""A pulse's own shape can tilt its sweep by this much, however bright it is."""


@dataclass(frozen=True)
class Group:
    members: tuple[int, ...]
    """Indices of two or more pulses, rising."""
    dm: float
    dm_err: float
    rhythm: Rhythm


def find_groups(
    sweeps: Sequence[Sweep],
    dm_errs: NDArray[np.float64],
    toa_errs_s: NDArray[np.float64],
    observation: Observation,
) -> list[Group]:
    """The errors, (pulse,), are one standard deviation, or NaN where unknown. A lone pulse is in no group."""
    if len(sweeps) < 2:
        return []
    toas_s, dms, widths_s = np.array([(sweep.toa_s, sweep.dm, sweep.width_s) for sweep in sweeps]).T
    dm_errs, toa_errs_s = np.nan_to_num(dm_errs), np.nan_to_num(toa_errs_s)
    bands = [observation.ranked_delays_s[sweep.first : sweep.stop] for sweep in sweeps]
    pivots_s, spans_s = np.array([(band.mean(), band[-1] - band[0]) for band in bands]).T
    spans_s = np.maximum(spans_s, observation.unit_sweep_s / observation.nchan)
    reaches = _REACH_SIGMAS * dm_errs + _REACH_WIDTHS * widths_s / spans_s
    # An error in DM turns a sweep about the middle of its band, so times at one common DM are sharper.
    own_errs_s = np.sqrt(np.maximum(toa_errs_s**2 - (dm_errs * pivots_s) ** 2, 0))
    groups = []
    for members in _overlapping(dms - reaches, dms + reaches):
        dm, dm_err = _mean(dms[members], dm_errs[members], reaches[members] ** -2)
        times_s = toas_s[members] + (dms[members] - dm) * pivots_s[members]
        rhythm = find_rhythm(times_s, own_errs_s[members], float(np.median(widths_s[members])))
        groups.append(Group(tuple(members.tolist()), dm, dm_err, rhythm))
    return groups


def _overlapping(lows: NDArray[np.float64], highs: NDArray[np.float64]) -> Iterator[NDArray[np.intp]]:
    """The most ranges that share a point, then the most of the rest. A wide range cannot chain two sets."""
    left = np.arange(len(lows))
    while len(left) > 1:
        points = np.sort(lows[left])
        depths = np.arange(1, len(left) + 1) - np.searchsorted(np.sort(highs[left]), points)
        if depths.max() < 2:
            return
        point = points[depths.argmax()]
        is_member = (lows[left] <= point) & (point <= highs[left])
        yield left[is_member]
        left = left[~is_member]


def _mean(
    values: NDArray[np.float64], errors: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[float, float]:
    """With its error: from `errors` or from the scatter, whichever gives more."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    scatter = np.linalg.norm(shares * (values - mean)) * (len(values) / (len(values) - 1)) ** 0.5
    return mean, float(max(np.linalg.norm(shares * errors), scatter))
