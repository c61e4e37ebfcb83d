"""Refine: fit DM, time, width and band to the data around a first guess."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import Rows, rows_of
from pulsesift.bursts.candidate import Measurement, Sweep
from pulsesift.bursts.dm_time import sum_along
from pulsesift.bursts.resolution import ring_for
from pulsesift.bursts.templates import best_band, best_boxcar, fit_gaussian, restore
from pulsesift.dispersion import smearing_s
from pulsesift.observation import Observation
from pulsesift.signal.interference import middle
from pulsesift.signal.ring import Ring, Strip

_ROWS, _COLUMNS = 64, 64
_WIDTH_SAMPLES = 4
"""A pulse is measured on samples that divide its width at least this many times, where there are any."""
_ROUNDS = 4
_TRIALS = np.linspace(-2, 2, 17)
"""Extra sweep across the band in one round's trials, in widths."""
_BAND_GAIN = 12.0
"""A part of the band must add this to the squared S/N, which noise alone does about once in a hundred."""
_BAND_RATIO = 1.1
_PEDESTAL_SIGMA, _FEWEST_SIDE_SAMPLES = 2.5, 8
_SHAPE_ERROR = 0.012
"""In widths. No pulse is exactly the fitted Gaussian, which limits the precision however bright it is."""
_HOPELESS = 0.8
"""The last steps never add this much S/N to a faint pulse."""


def refine(rings: Sequence[Ring], guess: Sweep, snr_min: float, reach_s: float = math.inf) -> Measurement:
    """Climb to the best boxcar near `guess`, then fit its DM and time between the grid's points.

    Data further than `reach_s` from the guess count as missing.
    """
    rows = rows_of(rings[0].observation, min(_ROWS, rings[0].observation.nchan))
    fence = partial(_fenced, guess, reach_s, rows)
    sweep = guess
    for _ in range(_ROUNDS):
        ring = ring_for(rings, sweep, sweep.width_s / _WIDTH_SAMPLES, _COLUMNS)
        strip = fence(ring.strip(sweep.dm, sweep.toa_s, _COLUMNS, rows.edges))
        image = _image(strip, sweep, rows)
        previous, sweep = sweep, _climb(strip, image, sweep, rows)
        if not has_moved(previous, sweep, ring.observation):
            break
    if sweep.snr < snr_min - _HOPELESS:
        return Measurement(**vars(sweep), dm_err=math.nan, toa_err_s=math.nan)

    band = rows.between(sweep.first, sweep.stop)
    centre, extra_dm, centre_err, dm_err = fit_gaussian(
        image[band],
        strip.live[band],
        rows.unit_delays_s[band] / strip.tsamp_s,
        _smearing_variances(sweep, rows.freqs_mhz[band], ring.observation) / strip.tsamp_s**2,
        (sweep.toa_s - strip.start_s) / strip.tsamp_s,
        sweep.dm - strip.dm,
        sweep.width_s / strip.tsamp_s,
    )
    fitted = replace(sweep, toa_s=strip.start_s + centre * strip.tsamp_s, dm=strip.dm + extra_dm)
    # Shifting whole rows rounds delays twice, so the boxcar is measured again with each channel's own delay.
    phases = (0.0, 0.5) if sweep.width_s < _WIDTH_SAMPLES * strip.tsamp_s else (0.0,)
    centres_s = (fitted.toa_s + phase * strip.tsamp_s for phase in phases)
    strips = (fence(ring.strip(fitted.dm, centre_s, _COLUMNS, rows.edges)) for centre_s in centres_s)
    boxes = [sweep, *(_remeasure(aligned, fitted, rows) for aligned in strips)]
    best = max(boxes, key=lambda box: box.snr)
    return Measurement(
        fitted.toa_s,
        fitted.dm,
        best.width_s,
        sweep.first,
        sweep.stop,
        best.snr,
        math.hypot(dm_err, _SHAPE_ERROR * best.width_s / rows.span_s(band)),
        math.hypot(centre_err * strip.tsamp_s, _SHAPE_ERROR * best.width_s),
    )


def _fenced(sweep: Sweep, reach_s: float, rows: Rows, strip: Strip) -> Strip:
    if math.isinf(reach_s):
        return strip
    centres_s = sweep.toa_s - strip.start_s + (sweep.dm - strip.dm) * rows.unit_delays_s
    is_near = np.abs(np.arange(strip.live.shape[1]) * strip.tsamp_s - centres_s[:, None]) <= reach_s
    return replace(
        strip, cleaned=strip.cleaned * is_near, restored=strip.restored * is_near, live=strip.live * is_near
    )


def _smearing_variances(
    sweep: Sweep, freqs_mhz: NDArray[np.float64], observation: Observation
) -> NDArray[np.float64]:
    smeared_s = smearing_s(sweep.dm - observation.coherent_dm, freqs_mhz, observation.channel_width_mhz)
    # A pulse narrower than its smearing was dedispersed coherently, whatever the header says.
    is_smeared = smeared_s[len(smeared_s) // 2] < 2 * sweep.width_s
    return is_smeared * smeared_s**2 / 12


def _image(strip: Strip, sweep: Sweep, rows: Rows) -> NDArray[np.float32]:
    band = rows.between(sweep.first, sweep.stop)
    width = max(1, round(sweep.width_s / strip.tsamp_s))
    image = restore(strip.cleaned, strip.restored, strip.live, band.start, band.stop, width)
    return image - _pedestals(image, strip.live, width) * strip.live


def _pedestals(image: NDArray[np.float32], live: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """(row, 1): a channel's level away from the pulse, where that is clearly not zero.

    Interference that a steep sweep crosses lies along a row, and would add to any boxcar there.
    """
    side = image.shape[1] // 2 - math.ceil(1.5 * width)
    if side < _FEWEST_SIDE_SAMPLES:
        return np.zeros((len(image), 1), np.float32)
    level = middle(np.concatenate([image[:, :side], image[:, 1 - side :]], axis=1))[:, None]
    channels = np.maximum(live[:, image.shape[1] // 2, None], 1)
    return level / channels * (level * level > _PEDESTAL_SIGMA**2 * math.pi / 2 * channels / (2 * side - 1))


def _climb(strip: Strip, image: NDArray[np.float32], sweep: Sweep, rows: Rows) -> Sweep:
    """The best boxcar near `sweep`: over its band, then over the band that suits that boxcar."""
    whole = slice(0, len(image))
    start_band = rows.between(sweep.first, sweep.stop)
    found = _search(strip, image, sweep, rows, start_band)
    shifts = (found.toa_s - strip.start_s + (found.dm - strip.dm) * rows.unit_delays_s) / strip.tsamp_s
    width = round(found.width_s / strip.tsamp_s)
    band = slice(*best_band(image, strip.live, shifts, width, start_band.start, start_band.stop))
    part = found if band == start_band else _search(strip, image, found, rows, band)
    if band == whole:
        return part
    full = found if start_band == whole else _search(strip, image, found, rows, whole)
    is_better = part.snr**2 - max(full.snr, 0) ** 2 > _BAND_GAIN and part.snr > _BAND_RATIO * full.snr
    return part if is_better else full


def _search(strip: Strip, image: NDArray[np.float32], sweep: Sweep, rows: Rows, band: slice) -> Sweep:
    """Try DMs, times and widths near those of `sweep`, turning the sweep about the middle of the band."""
    delays = rows.unit_delays_s[band]
    pivot_s = float(delays.mean())
    width = sweep.width_s / strip.tsamp_s
    extra_dms = sweep.dm - strip.dm + _TRIALS * (max(width, 1.5) * strip.tsamp_s / rows.span_s(band))
    shifts = extra_dms[:, None] * ((delays - pivot_s) / strip.tsamp_s)
    centre = (sweep.toa_s - strip.start_s + (sweep.dm - strip.dm) * pivot_s) / strip.tsamp_s
    sums, variances = sum_along(image[band], shifts), sum_along(strip.live[band], shifts)
    snr, trial, best_centre, best_width = best_boxcar(sums, variances, centre, width)
    toa_s = strip.start_s + best_centre * strip.tsamp_s - extra_dms[trial] * pivot_s
    first, stop = int(rows.edges[band.start]), int(rows.edges[band.stop])
    return Sweep(
        float(toa_s), float(strip.dm + extra_dms[trial]), best_width * strip.tsamp_s, first, stop, snr
    )


def has_moved(before: Sweep, after: Sweep, observation: Observation) -> bool:
    """Whether two sweeps part by a width anywhere in the later one's band, or differ much in width."""
    ends_s = observation.unit_delays_s[observation.channels_at(np.array([after.first, after.stop - 1]))]
    moves_s = after.toa_s - before.toa_s + (after.dm - before.dm) * ends_s
    ratio = after.width_s / before.width_s
    return bool(np.abs(moves_s).max() > max(after.width_s, before.width_s)) or not 0.45 < ratio < 2.05


def _remeasure(strip: Strip, sweep: Sweep, rows: Rows) -> Sweep:
    band = rows.between(sweep.first, sweep.stop)
    profile, variance = (
        plane[band].sum(axis=0, keepdims=True) for plane in (_image(strip, sweep, rows), strip.live)
    )
    centre = (sweep.toa_s - strip.start_s) / strip.tsamp_s
    snr, _, _, width = best_boxcar(profile, variance, centre, sweep.width_s / strip.tsamp_s)
    return replace(sweep, snr=snr, width_s=width * strip.tsamp_s)
