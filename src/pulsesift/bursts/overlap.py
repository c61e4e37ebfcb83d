"""How much of one sweep's S/N is only the light of brighter ones that it touches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.band import rows_of
from pulsesift.bursts.candidate import Sweep
from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Observation

PARTS = 16
TOA, DM, WIDTH, FIRST, STOP, SNR, BOOST, LEVEL = range(8)
"""Columns of a table of sweeps. Cleaning left `SNR` of `SNR * BOOST`; `LEVEL` is the ring that found it."""
_WINGS = 1.25
"""A pulse reaches this many of its boxcar widths from its centre."""
_UNEVENNESS = 1.3
"""Allows for a spectrum that is brighter than its mean where another sweep crosses it."""
BASELINE_WIDTHS = 32
"""Anything this many times wider than a pulse is part of the baseline that it is measured against."""
_RESTORED_SNR = 40.0
"""A sweep this bright may have been measured with what cleaning turned down."""
_PART_SNR = 5.7
"""The most that cleaning leaves of an undispersed impulse in one part of the band."""


def as_table(sweeps: Sequence[Sweep]) -> NDArray[np.float64]:
    rows = [(s.toa_s, s.dm, s.width_s, s.first, s.stop, s.snr, 1, 0) for s in sweeps]
    return np.array(rows, np.float64).reshape(-1, 8)


def unexplained(
    table: NDArray[np.float64], settled: int, floor: float, observation: Observation
) -> NDArray[np.bool_]:
    """Which sweeps keep an S/N of `floor` without the light of the kept sweeps before them.

    The first `settled` rows are kept whatever their S/N, and the others must come brightest first.
    """
    if not len(table):
        return np.zeros(0, np.bool_)
    # Sweeps are filed by the stretches of time that they cover, so that each meets only its neighbours.
    ends_s = np.sort([table[:, TOA], table[:, TOA] + table[:, DM] * observation.unit_sweep_s], axis=0)
    ends_s += _WINGS * np.array([[-1], [1]]) * table[:, WIDTH]
    ends_s -= ends_s[0].min()
    stretch_s = max(np.mean(ends_s[1] - ends_s[0]) / 2, ends_s[1].max() / len(table))
    stretches = (ends_s / stretch_s).astype(np.intp)
    counts = int(stretches.max()) + 1, int(np.sum(stretches[1] - stretches[0] + 1))
    return _unexplained(np.ascontiguousarray(table), settled, floor, _parts(observation), stretches, *counts)


def _parts(observation: Observation) -> tuple[NDArray[np.intp], NDArray[np.float64], float]:
    """The edges of the band's parts, their first and last delays at DM 1, and the most S/N left in one."""
    rows = rows_of(observation, PARTS)
    if observation.nchan >= 2 * PARTS:
        return rows.edges, np.stack([rows.edge_delays_s[:-1], rows.edge_delays_s[1:]]), _PART_SNR
    # A sweep that meets a lone channel takes all its light, and cleaning hardly dims one channel.
    ends = np.stack([rows.edges[:-1], rows.edges[1:] - 1]).clip(0, observation.nchan - 1)
    return rows.edges, observation.ranked_delays_s[ends], np.inf


@kernel
def _unexplained(
    table: NDArray,
    settled: int,
    floor: float,
    parts: tuple,
    stretches: NDArray,
    nstretches: int,
    nentries: int,
) -> NDArray:
    is_kept = np.zeros(len(table), np.bool_)
    # One linked list of kept rows a stretch. Entry 0 ends a list.
    heads, entries, used = np.zeros(nstretches, np.intp), np.empty((nentries + 1, 2), np.intp), 0
    leaks = np.empty(PARTS)
    for row in range(len(table)):
        remaining, first, last = table[row, SNR], stretches[0, row], stretches[1, row]
        for part in range(PARTS):
            leaks[part] = 0
        for stretch in range(first, last + 1):
            entry = heads[stretch] if row >= settled else 0
            while entry and remaining >= floor:
                other, entry = entries[entry, 0], entries[entry, 1]
                is_brighter = (
                    1.1 * table[other, SNR] * table[other, BOOST] >= table[row, SNR] * table[row, BOOST]
                )
                if is_brighter and stretch == max(first, stretches[0, other]):
                    remaining -= _leak(table, row, other, parts, leaks)
        if remaining >= floor or row < settled:
            is_kept[row] = True
            for stretch in range(first, last + 1):
                used += 1
                entries[used, 0], entries[used, 1], heads[stretch] = row, heads[stretch], used
    return is_kept


@inlined
def _leak(table: NDArray, row: int, other: int, parts: tuple, leaks: NDArray) -> float:
    """The S/N that sweep `other` would give to sweep `row` in the cleaned data, beyond the `leaks` so far.

    Only the largest leak in each part of the band counts, since many sweeps may cross one patch of light.
    """
    edges, delays, part_snr = parts
    width, other_width = table[row, WIDTH], table[other, WIDTH]
    gap, drift = table[row, TOA] - table[other, TOA], table[row, DM] - table[other, DM]
    reach, most = width / 2 + _WINGS * other_width, min(width, other_width)
    last_gap = gap + drift * delays[1, -1]
    if min(gap, last_gap) > reach or max(gap, last_gap) < -reach:
        return 0.0
    channels, other_channels = table[row, STOP] - table[row, FIRST], table[other, STOP] - table[other, FIRST]
    # Only a sweep that was turned down itself shares in what was turned down of the other.
    is_turned_down = table[row, BOOST] > 1.2
    if other_width > BASELINE_WIDTHS * width and not is_turned_down:
        return 0.0
    snr = table[other, SNR] * (table[other, BOOST] if is_turned_down else 1)
    brightness = _UNEVENNESS * snr / np.sqrt(other_channels * other_width)
    leak = 0.0
    for part in range(PARTS):
        first = max(edges[part], table[row, FIRST], table[other, FIRST])
        shared = min(edges[part + 1], table[row, STOP], table[other, STOP]) - first
        if shared > 0:
            start, stop = gap + drift * delays[0, part], gap + drift * delays[1, part] + 1e-6 * most
            overlap = (_overlap_integral(stop, reach, most) - _overlap_integral(start, reach, most)) / (
                stop - start
            )
            # Cleaning judges sub-bands before dedispersion, so it lets more of a swept pulse through.
            dilution = 1 + table[other, DM] * (delays[1, part] - delays[0, part]) / 2 / max(
                width, other_width
            )
            if table[row, SNR] > _RESTORED_SNR:
                dilution = np.inf
            light = min(brightness * shared * overlap / np.sqrt(width), part_snr * dilution * np.sqrt(shared))
            leak += max(light - leaks[part], 0.0)
            leaks[part] = max(leaks[part], light)
    return leak / np.sqrt(channels)


@inlined
def _overlap_integral(gap: float, reach: float, most: float) -> float:
    """Integral from 0 to `gap` of the time that two boxes share, `clip(reach - |gap|, 0, most)`."""
    size = min(abs(gap), reach)
    sloping = max(size - (reach - most), 0.0)
    return np.sign(gap) * (most * size - sloping * sloping / 2)
