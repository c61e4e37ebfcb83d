"""Turn a cube's rows against each other until the pulse is at its best: in DM, period and its derivative."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from pulsesift.fold import Fold
from pulsesift.formats.folded.cube import fold_of
from pulsesift.pulsars.search.folding import Folding
from pulsesift.signal.rotation import stacked

_REACHES_WIDTHS = (4.0, 4.0, 1.0, 0.25)
"""Each round moves the ends of the band and of the observation by up to this much."""
_BLIND_TURNS, _BLIND_WIDTHS = 1.0, (1 / 64, 1 / 24, 1 / 8)
_STEPS, _BLIND_STEPS = 8, 48
_BEND_GAIN = 12.0
"""A period derivative must add this to the squared S/N. Fitting one regardless flatters noise."""
_FINE_BINS = 256
_TIMING_WIDTHS = 0.6
"""A Gaussian's arrival time is known to this share of its width, over its S/N."""
_GRID_WIDTHS = 0.015
"""However bright the pulse, trials and bins are only so fine."""

Harmonics = NDArray[np.complex64]


@dataclass(frozen=True)
class Optimum:
    phase: Polynomial
    dm: float
    dm_err: float
    freq_err_hz: float
    snr: float
    width_turns: float
    """Both of the best Gaussian, the width at half its height."""
    time_phase: NDArray[np.floating]
    freq_phase: NDArray[np.floating]

    def as_fold(self, freqs_mhz: NDArray[np.float64], period_s: float) -> Fold:
        return fold_of(self.time_phase, self.freq_phase, freqs_mhz, period_s, self.dm, (None, None), math.nan)


def optimise(folding: Folding) -> Optimum:
    target, bands, duration_s = folding.target, folding.bands, folding.bands.observation.duration_s
    harmonics = np.fft.rfft(folding.cube(), norm="ortho").astype(np.complex64, copy=False)
    harmonics[..., -1] = 0
    parts, _, count = harmonics.shape
    times_s = (np.arange(parts) + 0.5) * folding.part_samples * folding.tsamp_s
    # From -1/2 to 1/2 over the observation.
    clock = Polynomial([-0.5, 1 / duration_s])
    curves = clock, 4 * clock**2 - 1 / 3
    slope, bend = (curve(times_s) for curve in curves)
    has_bands = len(bands.tops_mhz) > 1
    sweeps = bands.unit_delays_s / folding.period_s
    dm = target.dm
    if has_bands:
        lags = target.phase(times_s[:, None]) - target.phase(times_s[:, None] - dm * bands.unit_delays_s)
        harmonics *= _earlier(lags, count)
        dm_a_turn, sweeps = 1 / np.ptp(sweeps), (sweeps - sweeps.mean()) / np.ptp(sweeps)

    moves = np.zeros(3)
    """The turns by which the slope, the bend and the sweep have been taken out."""

    def in_time() -> Harmonics:
        turned = np.einsum("pbh,bh->ph", harmonics, _earlier(moves[2] * sweeps, count))
        return turned * _earlier(moves[0] * slope + moves[1] * bend, count)

    def in_frequency() -> Harmonics:
        turned = np.einsum("pbh,ph->bh", harmonics, _earlier(moves[0] * slope + moves[1] * bend, count))
        return turned * _earlier(moves[2] * sweeps, count)

    noise = _noise(harmonics)
    width, is_bent = max(target.width_turns, 0.5 / count), False
    rounds = [(reach, _STEPS) for reach in _REACHES_WIDTHS]
    for reach, steps in rounds if width > 0 else [(math.nan, _BLIND_STEPS), *rounds]:
        widths = (width,) if width > 0 else _BLIND_WIDTHS
        grid = np.linspace(-1, 1, 2 * steps + 1) * (min(reach * width, 2) if width > 0 else _BLIND_TURNS)
        if parts > 2:
            rows = in_time()
            straight, move = _best(rows, np.stack([grid, 0 * grid], axis=1), [slope, bend], widths, noise)
            pairs = np.stack(np.meshgrid(grid, grid[:: steps // 4] / 2), axis=2).reshape(-1, 2)
            bent, bent_move = _best(rows, pairs, [slope, bend], widths, noise)
            is_bent |= parts > 7 and bent**2 - straight**2 > _BEND_GAIN
            moves[:2] += bent_move if is_bent else move
        if has_bands:
            allowed = np.maximum(grid, -dm / dm_a_turn - moves[2])
            moves[2] += _best(in_frequency(), allowed[:, None], [sweeps], widths, noise)[1][0]
        snr, width = _best_width(in_time().sum(axis=0), noise)

    # The rounds turn rows by whole bins, and for a bright pulse that rounding alone can favour a bend.
    if bend_turns := moves[1]:
        moves[1] = 0
        straight, straight_width = _best_width(in_time().sum(axis=0), noise)
        if snr**2 - straight**2 > _BEND_GAIN:
            moves[1] = bend_turns
        else:
            snr, width = straight, straight_width

    error_turns = width * math.hypot(_TIMING_WIDTHS / max(snr, 1), _GRID_WIDTHS)
    return Optimum(
        target.phase - moves[0] * curves[0] - moves[1] * curves[1],
        max(float(dm + moves[2] * dm_a_turn), 0) if has_bands else dm,
        error_turns / float(sweeps.std()) * dm_a_turn if has_bands else math.nan,
        error_turns * math.sqrt(12) / duration_s,
        snr,
        width,
        *(np.fft.irfft(rows, norm="ortho") for rows in (in_time(), in_frequency())),
    )


def _earlier(turns: NDArray[np.floating], count: int) -> Harmonics:
    """(..., harmonic): factors that move rows earlier by `turns`."""
    angles = (2 * math.pi * (turns % 1)).astype(np.float32)[..., None] * np.arange(count, dtype=np.float32)
    factors = np.empty(angles.shape, np.complex64)
    factors.real, factors.imag = np.cos(angles), np.sin(angles)
    return factors


def _noise(harmonics: Harmonics) -> float:
    """Of one harmonic's real part in the whole profile. Little of a pulse shows in a single row."""
    return math.sqrt(float(np.vdot(harmonics, harmonics).real) / harmonics.shape[2] / 2) + 1e-30


def _matched(rows: Harmonics, widths: NDArray | float, noise: float) -> NDArray[np.float64]:
    """(..., finer bin): the S/N that each row adds to a Gaussian at each phase."""
    count = rows.shape[-1]
    template = np.exp(-0.5 * (np.multiply.outer(widths, np.arange(count)) * 2 * math.pi / 2.355) ** 2)
    template /= 2 * noise * np.linalg.norm(template[..., 1:], axis=-1, keepdims=True)
    return np.fft.irfft(rows * template, max(4 * (count - 1), _FINE_BINS), norm="forward")


def _best(
    rows: Harmonics, moves: NDArray, shapes: list[NDArray], widths: tuple[float, ...], noise: float
) -> tuple[float, NDArray[np.float64]]:
    """The highest S/N, and the row of `moves` (trial, shape) that gives it. Ties go to the smallest move."""
    moves = moves[np.argsort(np.abs(moves).sum(axis=1), kind="stable")]
    turns = np.einsum("ts,sr->tr", moves, shapes)
    snrs = np.max([stacked(_matched(rows, width, noise), turns).max(axis=1) for width in widths], axis=0)
    return float(snrs.max()), moves[snrs.argmax()]


def _best_width(profile: Harmonics, noise: float) -> tuple[float, float]:
    widths = np.geomspace(0.5 / len(profile), 0.4, 24)
    snrs = _matched(profile, widths, noise).max(axis=1)
    return float(snrs.max()), float(widths[snrs.argmax()])
