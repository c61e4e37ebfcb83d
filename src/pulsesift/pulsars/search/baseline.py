"""A lone time series at coarser resolutions, and without the drift that would tilt its folds."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError

_FEWEST_SAMPLES = 256
_MOST_SIGMAS = 1e6


def centred(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """About zero and in units of its usual scatter, with zero where samples are missing."""
    is_known = np.isfinite(series)
    sampled = series[is_known][:: len(series) // 2**20 + 1].astype(np.float64)
    if not len(sampled) or not np.ptp(sampled):
        raise InputError("no usable data: the series is constant or missing")
    level = np.median(sampled)
    deviations = np.abs(sampled - level)
    scatter = np.median(deviations[deviations > 0])
    with np.errstate(all="ignore"):
        scaled = ((series - np.float32(level)) / np.float32(scatter)).clip(-_MOST_SIGMAS, _MOST_SIGMAS)
    return np.where(is_known, scaled, np.float32(0))


def summed(series: NDArray[np.float32], factor: int) -> NDArray[np.float32]:
    return np.add.reduceat(series, np.arange(0, len(series), factor)) if factor > 1 else series


def without_drift(series: NDArray[np.float32], period_samples: float) -> NDArray[np.float32]:
    """Less a line through the means of stretches of whole periods, to which the pulse adds a constant."""
    size = period_samples * np.ceil(_FEWEST_SAMPLES / period_samples)
    edges = np.rint(size * np.arange(max(len(series) // size, 1) + 1)).astype(np.intp).clip(max=len(series))
    means = np.add.reduceat(series[: edges[-1]], edges[:-1]) / np.diff(edges)
    drift = np.interp(np.arange(len(series)), (edges[1:] + edges[:-1] - 1) / 2, means)
    return series - drift.astype(np.float32)
