"""Fold any number of candidates into cubes, in one pass over the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from pulsesift.dispersion import delay_s
from pulsesift.kernel import kernel
from pulsesift.observation import Observation, Source
from pulsesift.pulsars.search.motion import Motion, spin_at, terms_of
from pulsesift.signal.mask_log import MaskLog
from pulsesift.signal.plan import Level, Plan, plan_of, require_searchable, unit_smearing_s
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import add_saturating, convert, load, store
from pulsesift.threads import Mapper

_BANDS, _PARTS = 32, 32
_FEWEST_BINS, _USUAL_BINS, _MOST_BINS = 16, 64, 512
_BINS_A_WIDTH = 3
_SMEARING_SAMPLES = 8
"""Samples finer than this share of the smearing add nothing to a fold."""
_CHUNK, _LANES = 2048, 32


@dataclass(frozen=True)
class Target:
    phase: Polynomial
    """Turns, against the seconds since the start at the highest channel."""
    dm: float
    width_turns: float
    """Roughly; NaN if it is not known."""

    @classmethod
    def of(cls, peak: np.void, motion: Motion) -> "Target":
        """From a search's `PEAK`."""
        freq_hz, _, width_turns, dm, accel, _ = peak.tolist()
        return cls(freq_hz * motion.source_time(accel), dm, width_turns)


@dataclass(frozen=True)
class Bands:
    """Equal sub-bands on an even grid of channels, from the lowest up, as a .pfd needs them."""

    observation: Observation

    @cached_property
    def width_mhz(self) -> float:
        """Of a channel of the grid."""
        header = self.observation
        return (header.top_mhz - header.bottom_mhz) / (header.nchan - 1 or 1) or header.channel_width_mhz

    @cached_property
    def size(self) -> int:
        """Channels of the grid in a sub-band. They fill the band exactly, if some near number does."""
        nchan = self.observation.nchan
        least = math.ceil(nchan / _BANDS)
        return next((size for size in range(least, 2 * least) if nchan % size == 0), least)

    @cached_property
    def tops_mhz(self) -> NDArray[np.float64]:
        ends = np.arange(1, math.ceil(self.observation.nchan / self.size) + 1) * self.size
        return self.observation.bottom_mhz + (ends - 1) * self.width_mhz

    @property
    def centres_mhz(self) -> NDArray[np.float64]:
        return self.tops_mhz - (self.size - 1) / 2 * self.width_mhz

    @cached_property
    def of_channels(self) -> NDArray[np.intp]:
        """(channel,)"""
        return np.searchsorted(self.tops_mhz[:-1], self.observation.freqs_mhz - 1e-3 * self.width_mhz)

    @cached_property
    def unit_delays_s(self) -> NDArray[np.float64]:
        """(sub-band,): of each one's top behind the highest channel, at DM 1."""
        return delay_s(1, self.tops_mhz, self.observation.top_mhz)

    @cached_property
    def inner_delays_s(self) -> NDArray[np.float64]:
        """(channel,): behind the top of its sub-band, at DM 1."""
        return (self.observation.unit_delays_s - self.unit_delays_s[self.of_channels]).clip(0)


class Folding:
    """A cube (part, sub-band, bin) that is being filled. Sub-bands are not aligned with each other."""

    def __init__(self, target: Target, bands: Bands) -> None:
        observation = bands.observation
        self.target, self.bands = target, bands
        self.period_s = 1 / spin_at(target.phase, observation.duration_s / 2)[0]
        wanted = _BINS_A_WIDTH / target.width_turns if target.width_turns > 0 else _MOST_BINS / 2
        most = min(2 * self.period_s / observation.tsamp_s, _MOST_BINS)
        bins = max(1 << int(math.log2(min(2 * max(wanted, _USUAL_BINS) - 1, most))), _FEWEST_BINS)
        smearing_s = 0.0
        if observation.nchan > 1:
            smearing_s = unit_smearing_s(observation) * abs(target.dm - observation.coherent_dm)
        longest_s = max(self.period_s / bins / 2, min(smearing_s / _SMEARING_SAMPLES, self.period_s / bins))
        self.factor = 1 << max(int(math.log2(longest_s / observation.tsamp_s)), 0)
        self.tsamp_s = self.factor * observation.tsamp_s
        self.length = math.ceil(observation.nsamples / self.factor)
        parts = min(max(int(observation.duration_s / self.period_s), 1), _PARTS)
        self.part_samples = math.ceil(self.length / parts)
        parts = math.ceil(self.length / self.part_samples)
        self._sums = np.zeros((parts, bins, len(bands.tops_mhz)), np.float32)
        self._weights = np.zeros((parts, bins))
        self._terms = terms_of(target.phase) * self.tsamp_s ** np.arange(4)
        self.done, self.nbytes = 0, self._sums.nbytes + self._weights.nbytes

    def add(self, samples: NDArray[np.float32]) -> None:
        """The next samples, (time, sub-band), at this fold's own resolution."""
        _fold(samples, self.done, self._terms, self.part_samples, self._sums, self._weights)
        self.done += len(samples)

    def cube(self) -> NDArray[np.float32]:
        """As if every bin of a part had been visited equally often, and each profile with a mean of zero."""
        weights = self._weights[..., None]
        cube = (self._sums * (weights.mean(axis=1, keepdims=True) / weights.clip(0.5))).astype(np.float32)
        return np.ascontiguousarray((cube - cube.mean(axis=1, keepdims=True)).transpose(0, 2, 1))


def _plan(foldings: Sequence[Folding]) -> Plan:
    bands = foldings[0].bands
    observation, levels = bands.observation, []
    inner_share = bands.inner_delays_s.max() / observation.unit_sweep_s
    for doublings in range(max(folding.factor for folding in foldings).bit_length()):
        dms = [folding.target.dm + 1 for folding in foldings if folding.factor == 1 << doublings]
        history_dm = max(dms, default=0) * max(inner_share, 1e-9)
        levels.append(
            Level(1 << doublings, observation.tsamp_s * 2**doublings, None, None, ((), ()), history_dm)
        )
    return plan_of(observation, 0, 0, levels)


def fold_source(
    source: Source,
    zapped: NDArray[np.bool_],
    foldings: Sequence[Folding],
    mapper: Mapper,
    progress: Callable[[int], None],
) -> MaskLog:
    """Clean the source as a search does, and fill all the cubes."""
    require_searchable(source.observation)
    pyramid = Pyramid(source, _plan(foldings), zapped)
    rings = {ring.level.factor: ring for ring in pyramid.rings}
    order = np.argsort(foldings[0].bands.of_channels, kind="stable")
    edges = np.searchsorted(
        foldings[0].bands.of_channels[order], np.arange(len(foldings[0].bands.tops_mhz) + 1)
    )

    def catch_up(folding: Folding) -> None:
        ring = rings[folding.factor]
        lags = np.rint(folding.bands.inner_delays_s * (folding.target.dm / folding.tsamp_s)).astype(np.intp)
        stop = ring.written if ring.is_complete else ring.written - int(lags.max())
        while folding.done < stop:
            samples = scratch("to fold", (min(_CHUNK, stop - folding.done), len(edges) - 1), np.float32)
            _sum_bands(ring.samples, ring.written, order, edges, lags, folding.done, samples)
            folding.add(samples)

    costliest_first = sorted(foldings, key=lambda folding: folding.factor)
    while not pyramid.is_complete:
        pyramid.advance(mapper)
        list(mapper(catch_up, costliest_first))
        progress(pyramid.samples_read)
    return pyramid.masks


@kernel
def _sum_bands(
    ring: NDArray, written: int, order: NDArray, edges: NDArray, lags: NDArray, start: int, out: NDArray
) -> None:
    """Band `b` sums the channels `order[edges[b]:edges[b + 1]]`, each read its lag later."""
    stride, sums = ring.shape[1], np.empty(len(out) + _LANES, np.int16)
    capacity = stride - 64
    for band in range(len(edges) - 1):
        sums[:] = 0
        for channel in order[edges[band] : edges[band + 1]]:
            time, at = start + lags[channel], 0
            while at < len(out) and time < written:
                run = min(len(out) - at, written - time, capacity - time % capacity)
                place, whole = channel * stride + time % capacity, run // _LANES * _LANES
                for i in range(0, whole, _LANES):
                    values = convert(load(ring, place + i, _LANES), np.int16)
                    store(sums, at + i, add_saturating(load(sums, at + i, _LANES), values))
                for i in range(whole, run):
                    sums[at + i] += ring[channel, time % capacity + i]
                time, at = time + run, at + run
        for i in range(len(out)):
            out[i, band] = sums[i]


@kernel
def _fold(
    samples: NDArray, start: int, terms: NDArray, part_samples: int, sums: NDArray, weights: NDArray
) -> None:
    """Each sample is shared between the bins that it covers, as in prepfold."""
    bins, bands = sums.shape[1:]
    for i in range(len(samples)):
        time, part = start + i, (start + i) // part_samples
        turns = terms[0] + time * (terms[1] + time * (terms[2] + time * terms[3]))
        place = (turns - np.floor(turns)) * bins
        span = (terms[1] + time * (2 * terms[2] + 3 * time * terms[3])) * bins
        for cell in range(int(place), int(place + span) + 1):
            share = np.float32((min(cell + 1, place + span) - max(cell, place)) / span)
            cell &= bins - 1
            weights[part, cell] += share
            for band in range(bands):
                sums[part, cell, band] += share * samples[i, band]
