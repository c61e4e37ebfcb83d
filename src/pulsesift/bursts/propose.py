"""Propose: search each level as its data arrive, and thin the peaks to one proposal a pulse."""

import copy
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.overlap import BOOST, DM, FIRST, LEVEL, PARTS, SNR, STOP, TOA, WIDTH, unexplained
from pulsesift.errors import InputError
from pulsesift.signal.plan import CONTEXT_SAMPLES, Level
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import RESTORE, Ring
from pulsesift.signal.schedule import BLOCK_SAMPLES, Schedule, build_schedule
from pulsesift.signal.transform import LOOKAHEAD_SAMPLES, Peaks, Window
from pulsesift.threads import Mapper

_MOST_THREAD_BYTES = 2**30
"""Of the transform's working memory. Only a band of several octaves needs more."""
_BELOW_LIMIT = 1.2
"""Proposals start this far below the S/N limit, since the transform's coarse grid loses some S/N."""
_SUBBAND_PENALTY = 0.3
_OWN_SNR = 4.5
"""A peak must keep this S/N without the light of brighter ones."""
_TURNED_DOWN_SNR = 8.0
"""Nothing fainter can have been turned down across most of its band."""


class Proposer:
    """Counts time by when a sweep ends, so that a pulse is proposed as soon as all of it has been read."""

    def __init__(self, pyramid: Pyramid, snr_min: float, mapper: Mapper) -> None:
        levels, self._observation = pyramid.plan.levels, pyramid.plan.observation
        self._find_peaks = partial(pyramid.find_peaks, mapper=mapper)
        self._schedules: list[Schedule | None] = list(
            mapper(
                lambda level: level.dm_range and build_schedule(level, self._observation.unit_delays_s),
                levels,
            )
        )
        _require_room(max(schedule.memory for schedule in self._schedules if schedule))
        self._costs = [_cost(level) for level in levels]
        self._threshold = snr_min - _BELOW_LIMIT
        self._searched = [0] * len(levels)
        self._waiting = np.empty((0, 8))
        self._proposed = np.empty((0, 8))
        self._seeks_cut_sweeps = True

    def preview(self, rings: Sequence[Ring]) -> list[Sweep]:
        """The proposals still to come whose sweeps end within these complete rings. Changes nothing."""
        fork = copy.copy(self)
        fork._searched, fork._seeks_cut_sweeps = list(self._searched), False
        return fork.advance(rings)

    def advance(self, rings: Sequence[Ring]) -> list[Sweep]:
        """Search what is new in the rings. Returns the proposals whose surroundings have arrived."""
        work = [
            (level, window) for level, ring in enumerate(rings) for window in self._new_windows(level, ring)
        ]
        # The costliest first, so that the threads finish together.
        work.sort(key=lambda job: job[1].samples * self._costs[job[0]], reverse=True)
        found = zip(work, self._find_peaks([window for _, window in work]), strict=True)
        table = np.concatenate(
            [self._waiting, *(_tabulate(peaks, *job) for job, peaks in found if len(peaks.snr))]
        )
        table = table[np.argsort(-table[:, SNR] * table[:, BOOST], kind="stable")]
        settled = len(self._proposed)
        is_new = unexplained(np.concatenate([self._proposed, table]), settled, _OWN_SNR, self._observation)
        table = table[is_new[settled:]]

        horizons = np.array([horizon_s(ring) for ring in rings])
        is_ready = self._ends_s(table) < horizons[table[:, LEVEL].astype(np.intp)]
        self._waiting = table[~is_ready]
        proposed = np.concatenate([self._proposed, table[is_ready]])
        # A sweep can touch later ones only until the longest sweep has passed it.
        longest_s = rings[-1].level.history_dm * self._observation.unit_sweep_s
        forgotten_s = settled_s(rings)
        self._proposed = proposed[self._ends_s(proposed) + longest_s + 60 * proposed[:, WIDTH] > forgotten_s]
        return [
            Sweep(toa, dm, width, int(first), int(stop), snr * boost)
            for toa, dm, width, first, stop, snr, boost, _ in table[is_ready].tolist()
        ]

    def _ends_s(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        return table[:, TOA] + table[:, DM] * self._observation.unit_sweep_s

    def _new_windows(self, level: int, ring: Ring) -> list[Window]:
        schedule, start = self._schedules[level], self._searched[level]
        if schedule is None or ring.level.dm_range is None:
            return []
        stop = ring.written - LOOKAHEAD_SAMPLES
        if ring.is_complete:
            sweep_s = ring.level.dm_range[1] * self._observation.unit_sweep_s
            stop = ring.written + self._seeks_cut_sweeps * math.ceil(sweep_s / ring.level.tsamp_s)
        if stop <= start:
            return []
        self._searched[level] = stop
        size = math.ceil((stop - start) / math.ceil((stop - start) / BLOCK_SAMPLES))
        snr_limits = np.full(len(schedule.bands), self._threshold + _SUBBAND_PENALTY)
        snr_limits[0] = self._threshold
        return [
            Window(ring, schedule, first, min(size, stop - first), snr_limits)
            for first in range(start, stop, size)
        ]


def _require_room(size: int) -> None:
    if size > _MOST_THREAD_BYTES:
        raise InputError(
            f"dedispersing this band needs {size / 2**30:.1f} GB a thread, above the limit of "
            f"{_MOST_THREAD_BYTES >> 30} GB; lower --dm-max"
        )


def _cost(level: Level) -> float:
    """Of searching one sample, roughly. Parts of the band add about 60%."""
    return level.trial_scale()[1][-1] / level.factor * (1.6 if level.subband_dm_range else 1)


def _tabulate(peaks: Peaks, level: int, window: Window) -> NDArray[np.float64]:
    ring, schedule, observation = window.ring, window.schedule, window.ring.observation
    table = np.ones((len(peaks.snr), 8))
    bands = schedule.bands[schedule.trial_bands[peaks.trial]]
    table[:, FIRST : STOP + 1] = observation.nchan - bands[:, ::-1] if observation.is_rising else bands
    ends = peaks.start + (peaks.width - 1) / 2 + schedule.trial_offsets[peaks.trial]
    table[:, DM] = schedule.trial_dms[peaks.trial]
    table[:, TOA] = ring.seconds(ends) - table[:, DM] * observation.unit_sweep_s
    table[:, WIDTH] = peaks.width * ring.level.tsamp_s
    table[:, SNR], table[:, LEVEL] = peaks.snr, level
    is_bright = peaks.snr > _TURNED_DOWN_SNR
    if is_bright.any():
        table[is_bright, BOOST] = _boosts(table[is_bright], ring)
    return table


def _boosts(table: NDArray[np.float64], ring: Ring) -> NDArray[np.float32]:
    """The median along each sweep of the factor by which cleaning turned it down."""
    observation = ring.observation
    fractions = (np.arange(PARTS // 2) + 0.5) / (PARTS // 2)
    ranks = (table[:, FIRST, None] + fractions * (table[:, STOP] - table[:, FIRST])[:, None]).astype(np.intp)
    channels = observation.channels_at(ranks)
    times = table[:, TOA, None] + table[:, DM, None] * observation.unit_delays_s[channels]
    samples = np.rint(ring.sample(times)).astype(np.intp).clip(ring.oldest, ring.written - 1)
    return np.sort(ring.cells[RESTORE, channels // ring.subband_size, samples % ring.capacity])[
        :, len(fractions) // 2
    ]


def settled_s(rings: Sequence[Ring]) -> float:
    """No proposal still to come ends before this."""
    return min(horizon_s(ring) for ring in rings if ring.level.dm_range)


def horizon_s(ring: Ring) -> float:
    """Up to this time, the ring holds all the context that a sweep needs."""
    return math.inf if ring.is_complete else float(ring.seconds(ring.written - CONTEXT_SAMPLES))
