"""A pulse as the channels record it: smeared, scattered, delayed and integrated over each sample.

Neighbouring channels share a profile of fixed length, so the size does not depend on the pulse's width.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.simulate.profiles import running_total

BINS = 512
MASK_LEVEL = 0.25
TAIL_LENGTH = 8.0
"""Scattering times after which a tail is cut off."""


class Curves(NamedTuple):
    """Running totals of several profiles, each on an even grid of its own."""

    totals: NDArray[np.float64]
    """(curve, bin edge)."""
    first_s: NDArray[np.float64]
    step_s: NDArray[np.float64]

    @property
    def edges_s(self) -> NDArray[np.float64]:
        return self.first_s[:, None] + self.step_s[:, None] * np.arange(self.totals.shape[1])

    @property
    def last_s(self) -> NDArray[np.float64]:
        return self.first_s + self.step_s * (self.totals.shape[1] - 1)

    @classmethod
    def between(cls, totals: NDArray[np.float64], first_s: float, last_s: float) -> "Curves":
        ones = np.ones(len(totals))
        return cls(totals, first_s * ones, (last_s - first_s) / (totals.shape[1] - 1) * ones)

    def at(self, rows: NDArray[np.intp], times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """The totals of the curves `rows` at `times_s`, (len(rows), n)."""
        return _totals_at(*self, rows, np.ascontiguousarray(times_s))

    def blurred(self, smearing_s: NDArray[np.float64], scattering_s: NDArray[np.float64]) -> "Curves":
        """Each convolved with a centred boxcar and an exponential tail, and scaled to a total of 1."""
        span_s = self.last_s - self.first_s + smearing_s + TAIL_LENGTH * scattering_s
        step_s = span_s / (BINS - 4)
        grid = Curves(np.empty((len(span_s), BINS + 1)), self.first_s - smearing_s / 2 - 2 * step_s, step_s)
        intensity = np.diff(self.at(np.arange(len(span_s)), grid.edges_s))
        lags_s = step_s[:, None] * (np.arange(BINS + 1) - BINS // 2 - 0.5)
        boxcar = np.diff(np.clip(lags_s / (smearing_s[:, None] + 1e-15), -0.5, 0.5))
        later_s = np.maximum(step_s[:, None] * (np.arange(BINS + 1) - 0.5), 0)
        tail = -np.diff(np.exp(-np.minimum(later_s / (scattering_s[:, None] + 1e-15), TAIL_LENGTH)))
        transform = np.fft.rfft(intensity) * np.fft.rfft(np.fft.ifftshift(boxcar, axes=1)) * np.fft.rfft(tail)
        totals = running_total(np.maximum(np.fft.irfft(transform), 0))
        return grid._replace(totals=totals / np.maximum(totals[:, -1:], 1e-300))


class Boxcar(NamedTuple):
    snr: float
    centre_s: float
    width_s: float


@dataclass(frozen=True, eq=False)
class Footprint:
    """Times count from an arrival time that the caller gives, so that a train shares one footprint."""

    curves: Curves
    curve_of: NDArray[np.intp]
    """(channel,): which curve is the channel's profile."""
    fluence: NDArray[np.float64]
    """(channel,): the sum over all samples, in units of the channel's noise."""
    delays_s: NDArray[np.float64]
    tsamp_s: float

    @property
    def span_s(self) -> tuple[float, float]:
        """No sample stamped outside these times gets anything."""
        first = (self.delays_s + self.curves.first_s[self.curve_of])[self.fluence > 0]
        last = (self.delays_s + self.curves.last_s[self.curve_of])[self.fluence > 0]
        return float(first.min()) - self.tsamp_s, float(last.max()) + self.tsamp_s

    def add_to(self, block: NDArray[np.float32], start: int, toa_s: float, gain: ArrayLike) -> None:
        """Add `gain` times the pulse to `block`, (time, channel), whose first row is sample `start`."""
        fluence = self.fluence * np.asarray(gain)
        _add(block, start, *self.curves, self.curve_of, fluence, toa_s + self.delays_s, self.tsamp_s)

    def mask_at(self, channels: ArrayLike, times_s: ArrayLike, toa_s: float) -> NDArray[np.bool_]:
        channels = np.asarray(channels, dtype=np.intp)
        rows = self.curve_of[channels]
        offsets_s = np.asarray(times_s, dtype=np.float64) - (toa_s + self.delays_s[channels])[:, None]
        peaks = self.sampled(np.arange(len(self.curves.totals)), self.curves.edges_s).max(axis=1)
        bright = self.fluence[channels] > MASK_LEVEL * self.fluence.max()
        return (self.sampled(rows, offsets_s) > MASK_LEVEL * peaks[rows, None]) & bright[:, None]

    def outline_s(self, channels: NDArray[np.intp], toa_s: float) -> NDArray[np.float64]:
        """(len(channels), 2): the first and the last time above the mask's share of each channel's peak."""
        edges_s = self.curves.edges_s
        heights = self.sampled(np.arange(len(edges_s)), edges_s)
        lit_s = np.where(heights >= MASK_LEVEL * heights.max(axis=1, keepdims=True), edges_s, np.nan)
        ends_s = np.stack([np.nanmin(lit_s, axis=1), np.nanmax(lit_s, axis=1)], axis=1)
        return ends_s[self.curve_of[channels]] + toa_s + self.delays_s[channels, None]

    def best_boxcar(self, toa_s: float, path_s: NDArray[np.float64], summed: NDArray[np.bool_]) -> Boxcar:
        """On the sum of the channels `summed`, each moved back by `path_s` rounded to whole samples."""
        rows, fluence = self.curve_of[summed], self.fluence[summed]
        centres_s = toa_s + (self.delays_s - np.round(path_s / self.tsamp_s) * self.tsamp_s)[summed]

        def total_before(samples: NDArray[np.float64]) -> NDArray[np.float64]:
            offsets_s = (samples - 0.5) * self.tsamp_s - centres_s[:, None]
            return np.einsum("c,ct->t", fluence, self.curves.at(rows, offsets_s))

        first = np.floor((centres_s + self.curves.first_s[rows]).min() / self.tsamp_s)
        stop = np.ceil((centres_s + self.curves.last_s[rows]).max() / self.tsamp_s) + 1
        edges = np.unique(np.linspace(first, stop, 33).round())
        totals = total_before(edges)
        # Only stretches that hold much of the pulse need every sample as a trial edge.
        while (coarse := (np.diff(edges) > 1) & (np.diff(totals) > totals[-1] / 100)).any():
            after = np.flatnonzero(coarse) + 1
            middles = (edges[after - 1] + edges[after]) // 2
            edges, totals = np.insert(edges, after, middles), np.insert(totals, after, total_before(middles))
        snr = (totals - totals[:, None]) / np.sqrt(np.maximum(edges - edges[:, None], 1) * len(rows))
        left, right = np.unravel_index(snr.argmax(), snr.shape)
        return Boxcar(
            snr=float(snr[left, right]),
            centre_s=float(edges[left] + edges[right] - 1) / 2 * self.tsamp_s,
            width_s=float(edges[right] - edges[left]) * self.tsamp_s,
        )

    def sampled(self, rows: NDArray[np.intp], times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the curves `rows` in samples stamped `times_s`, (len(rows), n)."""
        half = self.tsamp_s / 2
        return self.curves.at(rows, times_s + half) - self.curves.at(rows, times_s - half)


@inlined
def _interpolate(totals: NDArray[np.float64], row: int, position: float) -> float:
    bins = totals.shape[1] - 1
    position = min(max(position, 0.0), bins)
    below = min(int(position), bins - 1)
    return totals[row, below] + (position - below) * (totals[row, below + 1] - totals[row, below])


@kernel
def _totals_at(
    totals: NDArray[np.float64],
    first_s: NDArray[np.float64],
    step_s: NDArray[np.float64],
    rows: NDArray[np.intp],
    times_s: NDArray[np.float64],
) -> NDArray[np.float64]:
    values = np.empty(times_s.shape)
    for i, row in enumerate(rows):
        for j in range(times_s.shape[1]):
            values[i, j] = _interpolate(totals, row, (times_s[i, j] - first_s[row]) / step_s[row])
    return values


@kernel
def _add(
    block: NDArray[np.float32],
    start: int,
    totals: NDArray[np.float64],
    first_s: NDArray[np.float64],
    step_s: NDArray[np.float64],
    rows: NDArray[np.intp],
    fluence: NDArray[np.float64],
    centres_s: NDArray[np.float64],
    tsamp_s: float,
) -> None:
    for channel, row in enumerate(rows):
        if fluence[channel] == 0:
            continue
        # In samples, counted so that sample i runs from i to i + 1.
        begins = (centres_s[channel] + first_s[row]) / tsamp_s + 0.5
        bins_per_sample = tsamp_s / step_s[row]
        first = max(int(np.floor(begins)), start)
        stop = min(int(np.ceil(begins + (totals.shape[1] - 1) / bins_per_sample)), start + len(block))
        before = _interpolate(totals, row, (first - begins) * bins_per_sample)
        for sample in range(first, stop):
            after = _interpolate(totals, row, (sample + 1 - begins) * bins_per_sample)
            block[sample - start, channel] += fluence[channel] * (after - before)
            before = after
