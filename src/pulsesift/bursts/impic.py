"""IMPIC: DM and arrival time from the pixels of a mask, after section III.3 of the FRTSearch paper.

Arrival time is a straight line in the delay per unit DM, so every fit of a DM here has a closed form.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError

Floats = NDArray[np.float64]

# In median absolute residuals. The edge of an evenly thick trace lies at 2; chosen on simulated masks.
_INLIER_CUT = 3.0
_MAX_REFITS = 30
# On a large mask a few edge pixels go on changing sides long after the fit has stopped moving.
_SETTLED_SHARE = 0.002
# Keeps rounding error from passing for a width, or for an outlier, where points lie exactly on a sweep.
_TIME_FLOOR_S = 1e-9
_COLD_PLASMA_INDEX = 2.0
# This step lands on 2 and on -1 but misses 0, where a power law is flat.
_INDEX_STEP = 0.6
_TRIAL_INDICES = _COLD_PLASMA_INDEX + _INDEX_STEP * np.arange(-13, 14)
_MIN_SWEEP_SIGMA = 3.0
# OpenBLAS wakes threads for longer vectors, which costs milliseconds on a busy machine.
_BLAS_SERIAL_LENGTH = 10_000


@dataclass(frozen=True)
class SweepFit:
    """A dispersion sweep fitted to a mask. Errors are one sigma, with a frequency row as one measurement.

    A smooth outline ties neighbouring rows together and makes the errors too small, so judge the
    inverse-square law by `bend` as well as by `index_err`.

    Attributes
    ----------
    dm, dm_err
        In pc/cm^3. The DM is negative if low frequencies arrive first.
    toa_s
        When the pulse's centre reaches the reference frequency.
    r2
        Share of the variance in time of all pixels, outliers too, that the sweep explains.
    inlier_fraction
        Share of the pixels that the final fit used. The fields below describe these pixels.
    width_s
        Median thickness in time of a frequency row.
    freq_lo_mhz, freq_hi_mhz
        Centres of the lowest and the highest row.
    index, index_err
        Delay goes as frequency^-index: 2 for cold plasma, -1 for a linear chirp. The error is infinite
        where the mask cannot tell: under four rows, no significant sweep, or no best index from -6 to 10.
    bend
        Largest gap between the fit with a free index and the inverse-square fit, in units of `width_s`.
    """

    dm: float
    dm_err: float
    toa_s: float
    r2: float
    inlier_fraction: float
    width_s: float
    freq_lo_mhz: float
    freq_hi_mhz: float
    index: float
    index_err: float
    bend: float


class _Rows(NamedTuple):
    """A mask's frequency rows, lowest first. `weight` is a row's share of the pixels."""

    freq_mhz: Floats
    centre_s: Floats
    weight: Floats
    width_s: float
    pixel_s: float


def impic(
    times_s: ArrayLike,
    freqs_mhz: ArrayLike,
    *,
    reference_mhz: float | None = None,
    sample_size: int = 100,
    rounds: int = 15,
    seed: int = 0,
) -> SweepFit:
    """Fit DM and arrival time to a mask by RANSAC, and test the inverse-square law on it.

    The round with the best R^2 on the whole mask is refitted on its inliers until they settle.
    That sheds stray pixels or a crossing track as long as they are under about a quarter of the mask.

    Parameters
    ----------
    times_s, freqs_mhz
        Centres of the mask's pixels, each of shape (pixels,), in any order. Pixels of one row share one
        frequency exactly; rows need not share a grid in time.
    reference_mhz
        Frequency at which to give the arrival time; by default the mask's highest.
    sample_size, rounds
        Pixels drawn in a round, with replacement, and the number of rounds. The defaults are the paper's.
    seed
        Seeds the draws, so that one mask always gives one answer.

    Raises
    ------
    InputError
        If the mask cannot give a DM or a setting is out of range.
    """
    times, freqs = _sorted_pixels(times_s, freqs_mhz)
    if reference_mhz is None:
        reference_mhz = float(freqs[-1])
    if not 0 < reference_mhz < math.inf:
        raise InputError(f"reference_mhz must be positive and finite, not {reference_mhz}")
    if sample_size < 2 or rounds < 1:
        raise InputError(f"sample_size must be at least 2 and rounds at least 1, not {sample_size}, {rounds}")

    # Sums of squares would lose a narrow pulse under a large offset in time.
    origin_s = float(times.sum()) / times.size
    times -= origin_s
    lags = delay_s(1.0, freqs, reference_mhz)
    pixel_s = _pixel_length_s(times, freqs)
    dm, toa_s = _best_round(lags, times, sample_size, rounds, seed)
    inliers, dm, toa_s = _refit_on_inliers(lags, times, dm, toa_s, pixel_s)

    rows = _collapse_rows(times[inliers], freqs[inliers], pixel_s)
    row_lags = delay_s(1.0, rows.freq_mhz, reference_mhz)
    row_residuals = rows.centre_s - (toa_s + dm * row_lags)
    dm_err = _slope_error(rows, row_lags - rows.weight @ row_lags, row_residuals, parameters=2)
    index, index_err, free_residuals = _COLD_PLASMA_INDEX, math.inf, row_residuals
    if rows.freq_mhz.size > 3 and abs(dm) > _MIN_SWEEP_SIGMA * dm_err:
        index, index_err, free_residuals = _fit_index(rows)
    # Rows of one pixel show their thickness only as scatter, which is a boxcar's width over sqrt(12).
    width_s = rows.width_s or max(math.sqrt(12 * (rows.weight @ free_residuals**2)), _TIME_FLOOR_S)

    residuals = times - (toa_s + dm * lags)
    r2 = 1 - _dot(residuals, residuals) / _dot(times, times) if times.max() > times.min() else 0
    return SweepFit(
        dm=dm,
        dm_err=dm_err,
        toa_s=origin_s + toa_s,
        r2=float(r2),
        inlier_fraction=int(np.count_nonzero(inliers)) / times.size,
        width_s=width_s,
        freq_lo_mhz=float(rows.freq_mhz[0]),
        freq_hi_mhz=float(rows.freq_mhz[-1]),
        index=index,
        index_err=index_err,
        bend=float(np.abs(free_residuals - row_residuals).max()) / width_s,
    )


def _sorted_pixels(times_s: ArrayLike, freqs_mhz: ArrayLike) -> tuple[Floats, Floats]:
    """Checked copies of the times and frequencies, ordered by frequency and then by time."""
    times, freqs = np.asarray(times_s, dtype=np.float64), np.asarray(freqs_mhz, dtype=np.float64)
    if times.ndim != 1 or times.shape != freqs.shape:
        raise InputError(
            f"a mask's times and frequencies must be 1-D and of one shape, not {times.shape}, {freqs.shape}"
        )
    if times.size < 3:
        raise InputError(f"a mask needs at least 3 pixels to give a DM, not {times.size}")
    if not (np.isfinite(times).all() and np.isfinite(freqs).all()):
        raise InputError("a mask's times and frequencies must all be finite")
    order = np.lexsort((times, freqs))
    times, freqs = times[order], freqs[order]
    if freqs[0] <= 0:
        raise InputError(f"a mask's frequencies must be positive, not {freqs[0]:g} MHz")
    if freqs[0] == freqs[-1]:
        raise InputError(f"a mask at a single frequency ({freqs[0]:g} MHz) cannot give a DM")
    return times, freqs


def _median(values: Floats) -> float:
    """The upper median, at a tenth of the cost of `np.median` on short arrays. Reorders `values`."""
    middle = values.size // 2
    values.partition(middle)
    return float(values[middle])


def _dot(left: Floats, right: Floats) -> Floats:
    """Sum of products along the last axis, on one thread."""
    if left.shape[-1] <= _BLAS_SERIAL_LENGTH:
        return np.vecdot(left, right)
    return np.einsum("...i,...i", left, right)


def _pixel_length_s(times: Floats, freqs: Floats) -> float:
    """The usual step between neighbours in a row of sorted pixels, or 0 if no row has two."""
    steps = times[1:] - times[:-1]
    steps = steps[(freqs[1:] == freqs[:-1]) & (steps > 0)]
    return _median(steps) if steps.size else 0.0


def _fit_lines(lags: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Least-squares DM and arrival time along the last axis. A single frequency gives no useful DM."""
    share = np.full(lags.shape[-1], 1 / lags.shape[-1])
    mean_lag = _dot(lags, share)
    centred = (lags.T - mean_lag).T
    dm = _slopes(centred, centred, times)
    return dm, _dot(times, share) - dm * mean_lag


def _slopes(weighted: Floats, centred: Floats, times: Floats) -> Floats:
    """Least-squares factors of zero-mean curves along the last axis; `weighted` is weight times curve."""
    # The tiny term spares a flat curve a division by zero.
    return _dot(weighted, times) / (_dot(weighted, centred) + 1e-100)


@lru_cache(maxsize=4)
def _draws(rounds: int, sample_size: int, seed: int) -> Floats:
    """Uniform numbers of shape (rounds, sample_size), kept because seeding is slow next to a small fit."""
    return np.random.default_rng(seed).random((rounds, sample_size))


def _best_round(lags: Floats, times: Floats, sample_size: int, rounds: int, seed: int) -> tuple[float, float]:
    """DM and arrival time of the random sample whose fit has the best R^2 on all pixels (zero-mean times)."""
    drawn = (_draws(rounds, sample_size, seed) * times.size).astype(np.intp)
    dm, toa_s = _fit_lines(lags[drawn], times[drawn])
    # The sum of squared residuals, less its constant term, expanded so that all rounds share one pass.
    misfit = dm * (dm * _dot(lags, lags) - 2 * _dot(lags, times))
    misfit += toa_s * (toa_s * times.size + dm * (2 * lags.sum()))
    best = misfit.argmin()
    return float(dm[best]), float(toa_s[best])


def _refit_on_inliers(
    lags: Floats, times: Floats, dm: float, toa_s: float, pixel_s: float
) -> tuple[NDArray[np.bool_], float, float]:
    """Choose inliers and fit them in turn until they settle. Returns them, their DM and arrival time."""
    inliers = np.zeros(times.size, dtype=np.bool_)
    for _ in range(_MAX_REFITS):
        distances = np.abs(times - (toa_s + dm * lags))
        near = distances <= max(_INLIER_CUT * _median(distances.copy()), pixel_s, _TIME_FLOOR_S)
        near_lags = lags[near]
        if near_lags[0] == near_lags[-1]:
            # One row holds most of the mask, and alone it has no DM.
            near[:], near_lags = True, lags
        if np.count_nonzero(near != inliers) <= _SETTLED_SHARE * times.size:
            break
        inliers = near
        dm, toa_s = map(float, _fit_lines(near_lags, times[near]))
    return inliers, dm, toa_s


def _collapse_rows(times: Floats, freqs: Floats, pixel_s: float) -> _Rows:
    """Reduce sorted pixels to one measurement a frequency."""
    edges = np.concatenate(([True], freqs[1:] != freqs[:-1], [True])).nonzero()[0]
    starts = edges[:-1]
    counts = edges[1:] - starts
    return _Rows(
        freq_mhz=freqs[starts],
        centre_s=np.add.reduceat(times, starts) / counts,
        weight=counts / times.size,
        width_s=_median(times[edges[1:] - 1] - times[starts]) + pixel_s,
        pixel_s=pixel_s,
    )


def _slope_error(rows: _Rows, curve: Floats, residuals: Floats, parameters: int) -> float:
    """Error of the factor fitted to a zero-mean `curve`, if every row's centre is equally uncertain."""
    spare_rows = curve.size - parameters
    if spare_rows > 0:
        # Rows that line up perfectly are still known only to a pixel.
        variance = max(float(rows.weight @ residuals**2) * curve.size / spare_rows, rows.pixel_s**2 / 12)
    else:
        variance = rows.width_s**2 / 12
    weighted = rows.weight * curve
    spread = float(weighted @ curve)
    return math.sqrt(variance * (weighted @ weighted)) / spread if spread else math.inf


def _fit_index(rows: _Rows) -> tuple[float, float, Floats]:
    """The best power law's index, its error and the rows' residuals: a coarse scan, then a Newton step."""
    log_freq = np.log(rows.freq_mhz / rows.freq_mhz[-1])
    centres = rows.centre_s - rows.weight @ rows.centre_s
    powers = np.exp(_TRIAL_INDICES[:, None] * -log_freq)
    curves = powers - (powers @ rows.weight)[:, None]
    weighted = curves * rows.weight
    scales = _slopes(weighted, curves, centres)
    best = int((scales * (weighted @ centres)).argmax())
    index, scale, curve = float(_TRIAL_INDICES[best]), float(scales[best]), curves[best]
    residuals = centres - scale * curve

    # Only the part of the derivative that arrival time and scale cannot absorb says anything of the index.
    derivative = -scale * log_freq * powers[best]
    derivative -= rows.weight @ derivative + _slopes(weighted[best], curve, derivative) * curve
    step = float(_slopes(rows.weight * derivative, derivative, residuals))
    if abs(step) > _INDEX_STEP:
        return index, math.inf, residuals
    residuals -= step * derivative
    return index + step, _slope_error(rows, derivative, residuals, parameters=3), residuals
