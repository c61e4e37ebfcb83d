"""The pictures of an accepted burst, taken while its data are still in memory."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import rows_of
from pulsesift.bursts.candidate import Image, Sweep, Views
from pulsesift.bursts.dm_time import dm_time
from pulsesift.bursts.resolution import ring_for
from pulsesift.bursts.templates import restore
from pulsesift.signal.ring import Ring

_ROWS, _COLUMNS = 64, 128
_DM_TRIALS = 65
_DM_REACH_WIDTHS = 16
_SWEEP_COLUMNS = 256


def take_views(rings: Sequence[Ring], sweep: Sweep) -> Views:
    observation = rings[0].observation
    rows = rows_of(observation, min(_ROWS, observation.nchan))
    band = rows.between(sweep.first, sweep.stop)
    ring = ring_for(rings, sweep, sweep.width_s / 3, _COLUMNS)
    strip = ring.strip(sweep.dm, sweep.toa_s, _COLUMNS, rows.edges)
    width = max(1, round(sweep.width_s / strip.tsamp_s))
    image = restore(strip.cleaned, strip.restored, strip.live, band.start, band.stop, width)

    delays = rows.unit_delays_s[band]
    dm_edges = np.linspace(-1, 1, _DM_TRIALS + 1) * _DM_REACH_WIDTHS * sweep.width_s / rows.span_s(band)
    shifts = np.outer((dm_edges[1:] + dm_edges[:-1]) / 2, delays - delays.mean()) / strip.tsamp_s
    plane = dm_time(image[band], strip.live[band], shifts, width)
    return Views(
        _in_sigmas(image[band].sum(axis=0), strip.live[band].sum(axis=0)),
        Image(_in_sigmas(image, strip.live), rows.edge_freqs_mhz, strip.start_s, strip.tsamp_s),
        Image(plane, sweep.dm + dm_edges, strip.start_s - (1 - width % 2) * strip.tsamp_s / 2, strip.tsamp_s),
        _dispersed(rings, sweep),
    )


def _dispersed(rings: Sequence[Ring], sweep: Sweep) -> Image:
    observation = rings[0].observation
    rows = rows_of(observation, min(2 * _ROWS, observation.nchan))
    sweep_s = abs(sweep.dm) * observation.unit_sweep_s
    span_s = 1.2 * sweep_s + 16 * sweep.width_s
    ring = ring_for(rings, sweep, max(span_s / _SWEEP_COLUMNS, sweep.width_s / 3), 0)
    factor = math.ceil(span_s / _SWEEP_COLUMNS / ring.level.tsamp_s)
    columns = math.ceil(span_s / factor / ring.level.tsamp_s)
    strip = ring.strip(0.0, sweep.toa_s + sweep_s / 2, factor * columns, rows.edges)
    sums, live = (
        plane.reshape(len(plane), columns, factor).sum(axis=2) for plane in (strip.restored, strip.live)
    )
    start_s = strip.start_s + (factor - 1) / 2 * strip.tsamp_s
    return Image(_in_sigmas(sums, live), rows.edge_freqs_mhz, start_s, factor * strip.tsamp_s)


def _in_sigmas(sums: NDArray[np.float32], live: NDArray[np.float32]) -> NDArray:
    return sums / np.sqrt(np.where(live > 0.1, live, np.float32(np.nan)))
