"""The strongest boxcar in a fold, against the noise that the fold itself shows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel

_WIDTHS = np.array([1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 181, 256, 362, 512, 724, 1024])
_MAD_TO_SIGMA = 1.4826
_FEWEST_ROWS, _FEWEST_TO_HALVE = 4, 32
_SHARED_AGREEMENT = 0.57
"""The share of cells on the same side of the mean as the one above, at a correlation of 0.2."""
_HIGHEST_SNR = 1e4
"""Keeps a fold without noise finite."""


@dataclass(frozen=True)
class Peak:
    """Noise is that of the sum of all rows, in the units of the fold."""

    snr: float
    width: int
    """In bins."""
    start: int
    noise: float
    """In a boxcar of that width."""
    bin_noise: float


def find_peak(rows: NDArray[np.float32]) -> Peak:
    """`rows` is (row, bin), each with a mean of zero.

    The scatter between rows gives the noise at each width, so red noise and correlated bins do not pass for
    a wide pulse. With too few rows for that, the noise is taken to be white.
    """
    bins = rows.shape[1]
    widths = _WIDTHS[bins >= 2 * _WIDTHS]
    live = _independent(rows[rows.any(axis=1)])
    sums, variances = _boxcar_moments(live, widths)
    if len(live) >= _FEWEST_ROWS:
        # A pulse that varies adds to the scatter only at its own phase, which the median passes over.
        noises = np.sqrt(np.sort(variances)[:, bins // 2] * len(live) / (len(live) - 1))
    else:
        spread = _MAD_TO_SIGMA * np.median(np.abs(sums[0] - np.median(sums[0])))
        noises = spread * np.sqrt(widths * (1 - widths / bins))
    noises = np.maximum(noises, np.sqrt(widths * (sums[0] ** 2).sum()) / _HIGHEST_SNR + 1e-20)
    snrs = sums / noises[:, None]
    best, start = divmod(int(snrs.argmax()), bins)
    return Peak(float(snrs[best, start]), int(widths[best]), start, float(noises[best]), float(noises[0]))


def _independent(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Neighbours added together for as long as they share their noise, as the pixel rows of a plot do."""
    while len(rows) >= _FEWEST_TO_HALVE:
        is_high = rows > rows.mean(axis=0)
        if np.count_nonzero(is_high[1:] == is_high[:-1]) < _SHARED_AGREEMENT * is_high[1:].size:
            break
        rows = np.add.reduceat(rows, np.arange(0, len(rows), 2))
    return rows


def boxcar(rows: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """(..., bin): sums over `width` bins round each bin, wrapping at the ends."""
    before = width // 2 + 1
    wrapped = np.concatenate([rows[..., -before:], rows, rows[..., : width - before]], axis=-1)
    totals = wrapped.cumsum(axis=-1)
    return totals[..., width:] - totals[..., :-width]


@kernel
def _boxcar_moments(
    rows: NDArray[np.float32], widths: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(width, first bin): the rows' sum in each boxcar, and the sum of their squared deviations."""
    bins = rows.shape[1]
    sums, squares = np.zeros((len(widths), bins)), np.zeros((len(widths), bins))
    totals = np.zeros(2 * bins + 1)
    for row in rows:
        for phase in range(bins):
            totals[phase + 1] = totals[phase] + row[phase]
        for phase in range(bins):
            totals[bins + phase + 1] = totals[bins] + totals[phase + 1]
        for index, width in enumerate(widths):
            ends, first, second = totals[width:], sums[index], squares[index]
            for phase in range(bins):
                value = ends[phase] - totals[phase]
                first[phase] += value
                second[phase] += value * value
    return sums, np.maximum(squares - sums * sums / max(len(rows), 1), 0.0)
