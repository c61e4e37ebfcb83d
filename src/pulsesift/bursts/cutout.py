"""Cut out: small images along a proposal's sweep, scaled to its width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import Rows, rows_of
from pulsesift.bursts.candidate import Measurement, Sweep
from pulsesift.bursts.dm_time import dm_time
from pulsesift.bursts.resolution import ring_for
from pulsesift.observation import Observation
from pulsesift.signal.ring import SERIES, Ring, Strip

ROWS, COLUMNS = 32, 64
VIEWS = (
    "dedispersed, around the proposal's band",
    "the same before impulses were turned down",
    "the share of the channels that had data there",
    "DM-time",
    "dedispersed, over the whole band and a longer time",
    "undispersed",
)
ALIGNED_VIEWS = 3
"""The first views share their pixels with the mask."""
FACTS = 15
_MARGIN = 0.375
"""The aligned views reach this many of the proposal's bandwidths beyond each of its edges."""
_LONGER = 4
_MOST_UNDISPERSED_FACTOR = 16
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


def cut_out(rings: Sequence[Ring], proposal: Sweep) -> Cutout:
    observation = rings[0].observation
    rows, all_rows = _rows_around(proposal, observation), rows_of(observation, ROWS)
    ring = ring_for(rings, proposal, proposal.width_s / 3, COLUMNS)
    strip = ring.strip(proposal.dm, proposal.toa_s, COLUMNS, rows.edges)
    longer = ring.strip(proposal.dm, proposal.toa_s, _LONGER * COLUMNS, all_rows.edges)
    if observation.nchan < ROWS:
        strip, longer = _filled(strip, rows), _filled(longer, rows)
    band, band_of_all = (each.between(proposal.first, proposal.stop) for each in (rows, all_rows))
    width = max(1, round(proposal.width_s / strip.tsamp_s))
    top_s, bottom_s = rows.edge_delays_s[[band.start, band.stop]].tolist()
    slopes = (rows.unit_delays_s[band] - rows.unit_delays_s[band].mean()) / rows.span_s(band)
    extra_sweeps = np.linspace(-_DM_TIME_SAMPLES, _DM_TIME_SAMPLES, ROWS)

    images = np.empty((len(VIEWS), ROWS, COLUMNS), np.float32)
    noise = np.sqrt(np.maximum(strip.live, 1))
    images[0], images[1] = strip.cleaned / noise, strip.restored / noise
    images[2] = 2 * strip.live / np.maximum(rows.edges[1:] - rows.edges[:-1], 1)[:, None] - 2
    images[3] = dm_time(strip.cleaned[band], strip.live[band], extra_sweeps[:, None] * slopes, width)
    images[4] = _binned(longer.restored) / np.sqrt(np.maximum(_binned(longer.live), 1))
    images[5], undispersed = _undispersed(
        ring, *(proposal.toa_s + proposal.dm * s for s in (top_s, bottom_s))
    )

    cleaned_snr, restored_snr = _central_snrs(strip, band, width)
    sweep_widths = max(proposal.dm, 0) * (bottom_s - top_s) / proposal.width_s
    band_ratio = math.log(rows.edge_freqs_mhz[band.start] / rows.edge_freqs_mhz[band.stop]) + 1e-4
    scatter, rival_snr = _surroundings(longer, band_of_all, width)
    channels = band.stop - band.start if observation.nchan < ROWS else proposal.stop - proposal.first
    facts = (
        isinstance(proposal, Measurement),
        math.log(cleaned_snr / 8),
        math.log(restored_snr / cleaned_snr),
        math.log(max(_best_snr(undispersed[band_of_all], width), 2) / restored_snr),
        math.log(scatter) * 2,
        min(rival_snr / cleaned_snr, 2),
        math.log1p(sweep_widths) / 2 - 1,
        # By about this many widths a straight line would depart from the sweep.
        math.log(0.03 + 3 / 8 * band_ratio * sweep_widths) / 3,
        math.log(band_ratio) / 2 + 1,
        math.log(width / 3),
        band.start / ROWS,
        band.stop / ROWS,
        (proposal.first + proposal.stop) / observation.nchan - 1,
        math.log((proposal.stop - proposal.first) / observation.nchan),
        strip.live[band, COLUMNS // 2].sum() / channels,
    )
    # asinh(x / 2), from parts that NumPy vectorises on every processor.
    half = np.abs(images) * np.float32(0.5)
    compressed = np.copysign(np.log(half + np.sqrt(half * half + 1)), images)
    return Cutout(proposal, compressed, np.array(facts, np.float32), rows, strip.start_s, strip.tsamp_s)


def _rows_around(proposal: Sweep, observation: Observation) -> Rows:
    count = min(max(round((1 + 2 * _MARGIN) * (proposal.stop - proposal.first)), ROWS), observation.nchan)
    first = min(max((proposal.first + proposal.stop - count) // 2, 0), observation.nchan - count)
    return rows_of(observation, ROWS, first, first + count)


def _filled(strip: Strip, rows: Rows) -> Strip:
    """Share each channel among the empty rows beside it, as the network has never seen rows without data.

    Each row gets noise of its own that cancels in the channel's sum, so the S/N stays as it was.
    """
    occupied = np.flatnonzero(np.diff(rows.edges))
    owners = occupied[np.abs(np.arange(ROWS)[:, None] - occupied).argmin(axis=1)]
    is_sibling = (owners[:, None] == owners).astype(np.float32)
    shares = 1 / is_sibling.sum(axis=1, keepdims=True)
    live, noise = strip.live[owners], np.random.default_rng(0).standard_normal(strip.live.shape, np.float32)
    noise = (noise - shares * (is_sibling @ noise)) * np.sqrt(live)
    cleaned, restored = (sums[owners] * np.sqrt(shares) + noise for sums in (strip.cleaned, strip.restored))
    return replace(strip, cleaned=cleaned, restored=restored, live=live)


def _binned(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """Sums of neighbouring columns, `COLUMNS` of them."""
    factor = image.shape[1] // COLUMNS
    return (image.reshape(-1, factor) @ np.ones(factor, np.float32)).reshape(-1, COLUMNS)


def _central_snrs(strip: Strip, band: slice, width: int) -> tuple[float, float]:
    """The proposal's S/N before and after impulses are turned back up."""
    box = np.minimum(np.maximum((width + 1) / 2 - np.abs(np.arange(COLUMNS) - (COLUMNS - 1) / 2), 0), 1)
    noise = math.sqrt(max(strip.live[band].sum(axis=0) @ box**2, 1))
    cleaned, restored = (
        max(sums[band].sum(axis=0) @ box / noise, 1) for sums in (strip.cleaned, strip.restored)
    )
    return cleaned, restored


def _surroundings(strip: Strip, band: slice, width: int) -> tuple[float, float]:
    """The scatter and the highest value of the proposal's boxcar at other times, in units of the noise."""
    (snrs,) = dm_time(strip.cleaned[band], strip.live[band], np.zeros((1, band.stop - band.start)), width)
    middle, reach = len(snrs) // 2, min(3 * width + 1, len(snrs) // 4)
    snrs[middle - reach : middle + reach] = 0
    return math.sqrt((snrs @ snrs + 4) / (np.count_nonzero(snrs) + 4)), float(snrs.max())


def _undispersed(
    ring: Ring, start_s: float, stop_s: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The sub-band series around these times, or the middle of them: binned to a view, and as they are."""
    span = abs(stop_s - start_s) / ring.level.tsamp_s + COLUMNS
    factor = min(math.ceil(span / COLUMNS - 0.2), _MOST_UNDISPERSED_FACTOR)
    middle_s, count, nchan = (start_s + stop_s) / 2, factor * COLUMNS, ring.observation.nchan
    if nchan < ROWS:
        # One or two sub-bands would show any sweep as an impulse, so the channels take their place.
        rows = rows_of(ring.observation, ROWS)
        series = _filled(ring.strip(0.0, middle_s, count, rows.edges), rows).restored
        return _binned(series) * np.float32(factor**-0.5), series
    start = round(ring.sample(middle_s) - count / 2)
    series = ring.recent_cells(SERIES, start, start + count)
    ranks = (2 * np.arange(ROWS) + 1) * nchan // (2 * ROWS)
    subbands = ring.observation.channels_at(ranks) // ring.subband_size
    # Where there are fewer sub-bands than rows, rows repeat; this keeps the noise of their sums at one.
    repeated = series[subbands] * (len(series) / ROWS) ** 0.5
    return _binned(series)[subbands] * np.float32(factor**-0.5), repeated


def _best_snr(series: NDArray[np.float32], width: int) -> float:
    """The S/N of the best boxcar of 1, 2, 4 or 8 times `width` in the sum of all rows."""
    totals = np.cumsum(series.sum(axis=0))
    sizes = (min(width << doubling, len(totals) // 2) for doubling in range(4))
    return max(float((totals[n:] - totals[:-n]).max()) / math.sqrt(n * len(series)) for n in sizes)
