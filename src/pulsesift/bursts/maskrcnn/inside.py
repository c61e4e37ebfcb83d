"""Find the pulses inside a mask, which may be a hundred times as thick as they are and hold several."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import Rows, rows_of
from pulsesift.bursts.candidate import Instance, Sweep
from pulsesift.bursts.dm_time import sum_along
from pulsesift.bursts.resolution import ring_for
from pulsesift.dispersion import delay_s
from pulsesift.signal.ring import Ring, Strip

THICKNESS_SAMPLES = 32
"""A mask is searched on samples that divide its thickness at least this many times, where there are any."""
_ROWS = 64
_REACH_THICKNESSES, _FURTHEST_SAMPLES = 1.5, 128
_ROWS_INSIDE = 0.5
"""A sweep is a mask's own if it runs inside it in this share of its rows."""
_MOST_PULSES = 3


def pulses_inside(rings: Sequence[Ring], instance: Instance, outline: Sweep, snr_min: float) -> list[Sweep]:
    """The best boxcar along a mask, then any others of `snr_min` or more. `outline` is the mask's own fit."""
    rows = rows_of(rings[0].observation, min(_ROWS, rings[0].observation.nchan))
    band = rows.between(outline.first, outline.stop)
    ring = ring_for(rings, outline, outline.width_s / THICKNESS_SAMPLES, 2 * _FURTHEST_SAMPLES)
    thickness = outline.width_s / ring.level.tsamp_s
    reach = min(math.ceil(_REACH_THICKNESSES * thickness), _FURTHEST_SAMPLES)
    strip = ring.strip(outline.dm, outline.toa_s, 2 * reach + 1, rows.edges)
    pivot_s, sample_dm = float(rows.unit_delays_s[band].mean()), strip.tsamp_s / rows.span_s(band)
    extra_dms = sample_dm * np.arange(-2 * reach, 2 * reach + 1)
    shifts = np.outer(extra_dms, rows.unit_delays_s[band] - pivot_s) / strip.tsamp_s
    is_lit = _lit(instance, strip, rows, ring.observation.top_mhz)[band]
    is_own = sum_along(is_lit.astype(np.float32), shifts) >= _ROWS_INSIDE * is_lit.any(axis=1).sum()
    # The mask's own fit is always tried, however ragged the mask.
    is_own[2 * reach, reach] = True
    is_tried = is_own.any(axis=1)
    extra_dms, shifts, is_own = extra_dms[is_tried], shifts[is_tried], is_own[is_tried]

    image, live, lags = strip.cleaned[band], strip.live[band], np.arange(2 * reach + 1)
    pulses: list[Sweep] = []
    for _ in range(_MOST_PULSES):
        snr, trial, centre, width = max(_best_boxcars(image, live, shifts, is_own, min(thickness, reach)))
        if pulses and snr < snr_min:
            break
        extra_dm = float(extra_dms[trial])
        toa_s = strip.start_s + centre * strip.tsamp_s - extra_dm * pivot_s
        pulses.append(
            replace(outline, toa_s=toa_s, dm=outline.dm + extra_dm, width_s=width * strip.tsamp_s, snr=snr)
        )
        is_clear = np.abs(lags - centre - shifts[trial, :, None]) > 1.5 * width + 1
        image, live = image * is_clear, live * is_clear
    return pulses


def _lit(instance: Instance, strip: Strip, rows: Rows, top_mhz: float) -> NDArray[np.bool_]:
    """(row, time): the samples of the strip that the mask's pixels touch."""
    row = np.searchsorted(-rows.edge_freqs_mhz[1:-1], -instance.freqs_mhz)
    delays_s = delay_s(strip.dm, instance.freqs_mhz, top_mhz)
    places = (instance.times_s - delays_s - strip.start_s) / strip.tsamp_s
    half, count = instance.pixel_s / strip.tsamp_s / 2, strip.live.shape[1]
    steps = np.zeros((len(strip.live), count + 1))
    for edges, step in ((places - half + 0.5, 1), (places + half + 1.5, -1)):
        np.add.at(steps, (row, edges.clip(0, count).astype(np.intp)), step)
    return steps.cumsum(axis=1)[:, :-1] > 0


def _best_boxcars(
    image: NDArray[np.float32], live: NDArray[np.float32], shifts: NDArray, is_own: NDArray, widest: float
) -> Iterator[tuple[float, int, float, int]]:
    """For widths of 1, 2, 4... samples: S/N, trial, centre and width of the best that `is_own` allows."""
    planes, width = np.stack([sum_along(image, shifts), sum_along(live, shifts)]), 1
    while width <= max(widest, 1):
        snrs = planes[0] / np.sqrt(np.maximum(planes[1], 1))
        snrs[~is_own[:, width // 2 :][:, : snrs.shape[1]]] = -np.inf
        trial, start = divmod(int(snrs.argmax()), snrs.shape[1])
        yield float(snrs[trial, start]), trial, start + (width - 1) / 2, width
        planes, width = planes[..., :-width] + planes[..., width:], 2 * width
