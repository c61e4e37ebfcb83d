"""Pulse shapes in time. They are kept as running totals, so that integrating over a sample is exact."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Profile = Literal["gaussian", "boxcar", "triangle", "exponential"]

_HALVINGS = np.linspace(0, 12, 1025)
_CENTRED = np.linspace(-2, 2, 1025)
# Time in units of the FWHM, with zero midway between the half-power points, and intensity.
_SHAPES: dict[Profile, tuple[NDArray[np.float64], NDArray[np.float64]]] = {
    "gaussian": (_CENTRED, 0.5 ** (4 * _CENTRED**2)),
    "boxcar": (np.array([-0.5, 0.5]), np.ones(2)),
    "triangle": (_CENTRED / 2, 1 - np.abs(_CENTRED / 2)),
    "exponential": (_HALVINGS - 0.5, 0.5**_HALVINGS),
}
PROFILES = tuple(_SHAPES)


def running_total(intensity: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum before each bin edge along the last axis, which grows by one."""
    totals = np.zeros((*intensity.shape[:-1], intensity.shape[-1] + 1))
    np.cumsum(intensity, axis=-1, out=totals[..., 1:])
    return totals


_TOTALS = {name: running_total(values[1:] + values[:-1]) for name, (_, values) in _SHAPES.items()}


def extent(profile: Profile) -> tuple[float, float]:
    """Where the pulse begins and ends, in FWHMs from its centre."""
    times = _SHAPES[profile][0]
    return float(times[0]), float(times[-1])


def arrived(profile: Profile, times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of the pulse that comes before `times`, in FWHMs from its centre."""
    totals = _TOTALS[profile]
    return np.interp(times, _SHAPES[profile][0], totals) / totals[-1]


def periodic_shares(
    profile: Profile, edges_s: NDArray[np.float64], period_s: float, width_s: float
) -> NDArray[np.float64]:
    """How many pulses, centred on multiples of the period, fall between neighbouring edges."""
    nearest = np.round(edges_s / period_s)
    return np.diff(nearest) + np.diff(arrived(profile, (edges_s - nearest * period_s) / width_s))
