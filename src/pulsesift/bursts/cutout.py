"""Cut out: small images along a proposal's sweep, scaled to its width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import Rows, rows_of
from pulsesift.bursts.candidate import Sweep
from pulsesift.kernel import kernel
from pulsesift.signal.ring import SERIES, Ring, Strip

ROWS, COLUMNS = 32, 64
VIEWS = ("dedispersed", "dedispersed before impulses were turned down", "DM-time", "undispersed")
FACTS = 8
_DM_TIME_SAMPLES = 24
"""The outermost rows of the DM-time view add this many samples to the sweep across the proposal's band."""


@dataclass(frozen=True)
class Cutout:
    proposal: Sweep
    images: NDArray[np.float32]
    """(view, ROWS, COLUMNS), compressed so that noise and the brightest pulses both fit."""
    facts: NDArray[np.float32]
    """(FACTS,): what the images' scaling hides, all without units."""
    rows: Rows
    start_s: float
    pixel_s: float

    def pixel_times_s(self) -> NDArray[np.float64]:
        """(ROWS, COLUMNS): when each pixel of the dedispersed views was recorded."""
        delays = self.proposal.dm * self.rows.unit_delays_s
        return self.start_s + delays[:, None] + self.pixel_s * np.arange(COLUMNS)


def ring_for(rings: Sequence[Ring], sweep: Sweep, tsamp_s: float, columns: int) -> Ring:
    """The coarsest ring that holds the sweep in samples of at most `tsamp_s`, or else the finest one."""
    end_s = sweep.end_s(rings[0].observation)

    def holds(ring: Ring) -> bool:
        margin = columns / 2 * ring.level.tsamp_s
        return ring.holds(min(sweep.toa_s, end_s) - margin, max(sweep.toa_s, end_s) + margin)

    finer = [ring for ring in reversed(rings) if ring.level.tsamp_s <= tsamp_s]
    coarser = [ring for ring in rings if ring.level.tsamp_s > tsamp_s]
    # Samples far finer than asked for would make the pulse fill the picture.
    choices = [*finer[:2], *coarser]
    return next(filter(holds, choices), choices[0])


def cut_out(rings: Sequence[Ring], proposal: Sweep) -> Cutout:
    observation = rings[0].observation
    rows = rows_of(observation, ROWS)
    ring = ring_for(rings, proposal, proposal.width_s / 3, COLUMNS)
    strip = ring.strip(proposal.dm, proposal.toa_s, COLUMNS, rows.edges)
    band = rows.between(proposal.first, proposal.stop)
    width = max(1, round(proposal.width_s / strip.tsamp_s))
    band_sweep_s = rows.edge_delays_s[band.stop] - rows.edge_delays_s[band.start]
    slopes = (rows.unit_delays_s[band] - rows.unit_delays_s[band].mean()) / max(band_sweep_s, 1e-30)

    images = np.empty((len(VIEWS), ROWS, COLUMNS), np.float32)
    images[0], images[1] = significance(strip.cleaned, strip), significance(strip.restored, strip)
    extra_sweeps = np.linspace(-_DM_TIME_SAMPLES, _DM_TIME_SAMPLES, ROWS)
    images[2] = dm_time(strip.cleaned[band], strip.live[band], extra_sweeps[:, None] * slopes, width)
    images[3] = _undispersed(rings, proposal, strip.tsamp_s)
    box = np.clip((width + 1) / 2 - np.abs(np.arange(COLUMNS) - (COLUMNS - 1) / 2), 0, 1)
    noise = math.sqrt(max(strip.live[band].sum(axis=0) @ box**2, 1))
    cleaned_snr, restored_snr = (
        max(sums[band].sum(axis=0) @ box / noise, 1) for sums in (strip.cleaned, strip.restored)
    )
    facts = (
        math.log(cleaned_snr / 8),
        math.log(restored_snr / cleaned_snr),
        math.log1p(proposal.dm * band_sweep_s / proposal.width_s) / 2 - 1,
        math.log(width / 3),
        proposal.first / observation.nchan,
        proposal.stop / observation.nchan,
        math.log(observation.top_mhz / observation.bottom_mhz),
        strip.live[band, COLUMNS // 2].sum() / (proposal.stop - proposal.first),
    )
    # asinh(x / 2), from parts that NumPy vectorises on every processor.
    half = np.abs(images) * np.float32(0.5)
    compressed = np.copysign(np.log(half + np.sqrt(half * half + 1)), images)
    return Cutout(proposal, compressed, np.array(facts, np.float32), rows, strip.start_s, strip.tsamp_s)


def significance(sums: NDArray[np.float32], strip: Strip) -> NDArray:
    return sums / np.sqrt(np.maximum(strip.live, 1))


def _undispersed(rings: Sequence[Ring], proposal: Sweep, pixel_s: float) -> NDArray[np.float32]:
    """The sub-band series from just before the sweep to just after it."""
    observation = rings[0].observation
    span_s = proposal.dm * observation.unit_sweep_s + COLUMNS * pixel_s
    ring = ring_for(rings, proposal, span_s / COLUMNS, 0)
    factor = max(1, math.ceil(span_s / COLUMNS / ring.level.tsamp_s - 0.2))
    middle = ring.sample((proposal.toa_s + proposal.end_s(observation)) / 2)
    start = round(middle - factor * COLUMNS / 2)
    series = ring.recent_cells(SERIES, start, start + factor * COLUMNS)
    binned = series.reshape(len(series), COLUMNS, factor) @ np.full(factor, factor**-0.5, np.float32)
    subbands = np.arange(ROWS) * len(series) // ROWS
    return binned[subbands[::-1] if observation.is_rising else subbands]


@kernel
def sum_along(image: NDArray, shifts: NDArray) -> NDArray:
    """(trial, time): the rows of `image` added up, each read `shifts[trial, row]` samples later."""
    count = image.shape[1]
    sums = np.zeros((len(shifts), count), np.float32)
    for trial in range(len(shifts)):
        for row in range(len(image)):
            shift = int(np.floor(shifts[trial, row] + 0.5))
            target, source = sums[trial, max(0, -shift) :], image[row, max(0, shift) :]
            for i in range(count - abs(shift)):
                target[i] += source[i]
    return sums


def dm_time(image: NDArray[np.float32], live: NDArray[np.float32], shifts: NDArray, width: int) -> NDArray:
    """S/N of a centred boxcar of `width` samples along each trial of `sum_along`."""
    sums, variances = (_boxcar(sum_along(rows, shifts), width) for rows in (image, live))
    return sums / np.sqrt(np.maximum(variances, 1))


@kernel
def _boxcar(series: NDArray, width: int) -> NDArray:
    sums = np.zeros_like(series)
    count = series.shape[1]
    for row in range(len(series)):
        for i in range(count):
            for j in range(max(0, i - width // 2), min(count, i - width // 2 + width)):
                sums[row, i] += series[row, j]
    return sums
