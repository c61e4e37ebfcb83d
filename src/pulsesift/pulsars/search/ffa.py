"""The fast folding algorithm (Staelin 1969), with boxcars on every profile.

A series is cut into rows of a whole number of samples. A node is a run of rows, summed once for each drift
from none to one bin a row. Four neighbours make a node with as many drifts as they have together. Several
series are interleaved sample by sample, so that short rows still fill the vectors.

All periods are folded in bytes. The few at which a boxcar comes near the limit are folded again in 16 bits.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.plan import BOXCAR_SAMPLES
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import add_saturating, load, store
from pulsesift.signal.transform import halved, is_alarming
from pulsesift.signal.tree import ROUND_DOWN, ROUND_UP

MOST_SERIES = 8
"""The widest boxcar must stay within the vector by which a row goes on past its end."""
_LANES = 64
_PROFILE_NOISE, _LEAST_NOISE, _MOST_NOISE = 256.0, 2.0, 32.0
"""In 16-bit steps: of a profile's bin, and the limits for a sample."""
_BYTE_NOISE = 7.5
"""Of a sample. A profile's bin has between half and all of it, so the widest boxcar still fits in a byte."""
_BYTE_MARGIN_SNR = 0.6
"""Three times the most that rounding to bytes scatters an S/N."""
_CLIP_SIGMA, _ONE_TURN_SNR, _MANY_TURNS = 4.0, 1.3, 64
"""One bright pulse must not make a peak at every period. So samples are clipped, and without its strongest
turn a peak may fall only this far below the limit. Among many turns, clipping is enough."""


def find_folds(
    series: NDArray[np.float32], samples: int, bins: range, lowest_snr: float
) -> list[NDArray[np.float64]]:
    """For each series, rows of period, S/N and width: the best boxcar at each of `bins`, if it passes.

    `series` is (series, time), white with a mean square of one, and its first `samples` hold the data.
    Periods and widths are in samples.
    """
    count = len(series)
    assert count <= MOST_SERIES
    noise = min(max(_PROFILE_NOISE * math.sqrt(bins.start / samples), _LEAST_NOISE), _MOST_NOISE)
    shape = (samples + bins.stop + 2 * _LANES, count)
    size = 2 * _row_length((samples // bins.start + 2) * 2 * _LANES + count * (samples + bins.stop))
    size += _row_length(count * bins.stop)
    (rough, rough_rows), (fine, fine_rows) = (
        (scratch(f"ffa series {kind}", shape, kind), scratch(f"ffa rows {kind}", (size,), kind))
        for kind in ("int8", "int16")
    )
    rough[samples:], fine[samples:] = 0, 0
    _quantise(series, samples, np.float32(noise), rough, fine)
    periods, widths, crowding = np.array(bins), np.array(BOXCAR_SAMPLES), series.shape[1] / samples
    turns = -(-samples // periods)
    # (period, width): the noise of a boxcar on a profile, in that of one sample.
    gains = np.sqrt(turns[:, None] * widths * (1 - widths / periods[:, None]))
    byte_noises = gains * (_BYTE_NOISE * math.sqrt(crowding))
    is_near = _come_near(rough, rough_rows, turns, bins.start, (lowest_snr - _BYTE_MARGIN_SNR) * byte_noises)
    found, noises = np.zeros((count, len(bins), 3)), gains * math.sqrt(noise**2 * crowding + 1 / 12)
    for place in np.flatnonzero(is_near).tolist():
        fold_at_every_drift(fine, turns[place], bins[place], fine_rows)
        _measure(fine, fine_rows, turns[place], bins[place], noises[place], lowest_snr, found, place)
    return [own[own[:, 1] > 0] for own in found]


@kernel
def _row_length(cells: int) -> int:
    """A row goes on for a vector past its end, so that a rotated read never has to wrap within one."""
    return (cells + 2 * _LANES - 1) // _LANES * _LANES


@kernel
def _quantise(series: NDArray, samples: int, noise: np.float32, rough: NDArray, fine: NDArray) -> None:
    most = np.float32(_CLIP_SIGMA)
    for i in range(samples):
        for which in range(len(series)):
            value = min(max(series[which, i], -most), most)
            rough[i, which] = np.int8(np.rint(value * np.float32(_BYTE_NOISE)))
            fine[i, which] = np.int16(np.rint(value * noise))


@kernel
def _come_near(steps: NDArray, rows: NDArray, turns: NDArray, first: int, limits: NDArray) -> NDArray:
    """For each period from `first`: whether any boxcar reaches its limit, as that is before any halving."""
    count, alarms = steps.shape[1], np.empty(limits.shape[1], np.int8)
    is_near = np.empty(len(turns), np.bool_)
    for place in range(len(turns)):
        fold_at_every_drift(steps, turns[place], first + place, rows)
        for width in range(len(alarms)):
            alarms[width] = min(math.ceil(limits[place, width] / (2 << _depth(turns[place]))), 127)
        cells, is_near[place] = (first + place) * count, False
        for start in range(0, turns[place] * _row_length(cells), _row_length(cells)):
            is_near[place] |= is_alarming(rows, start, start + cells, count, alarms, _LANES)
    return is_near


@kernel
def _measure(
    steps: NDArray,
    rows: NDArray,
    turns: int,
    bins: int,
    noises: NDArray,
    lowest_snr: float,
    found: NDArray,
    place: int,
) -> None:
    """Set `found[series, place]` to the period, S/N and width of the best boxcar in `rows` that passes."""
    count, widths, limits = steps.shape[1], np.array(BOXCAR_SAMPLES), np.empty(len(noises), np.int16)
    for index in range(len(noises)):
        limits[index] = min(math.ceil(lowest_snr * noises[index]), 32767)
    for drift in range(turns):
        start = drift * _row_length(bins * count)
        if not is_alarming(rows, start, start + bins * count, count, limits, _LANES):
            continue
        for cell in range(bins * count):
            summed, covered, which = 0, 0, cell % count
            for index in range(len(noises)):
                while covered < widths[index]:
                    summed += rows[start + cell + covered * count]
                    covered += 1
                if summed < limits[index] or summed / noises[index] <= found[which, place, 1]:
                    continue
                rest = summed - _strongest_turn(steps, which, turns, bins, drift, cell // count, covered)
                if rest / noises[index] * math.sqrt(turns / (turns - 1)) > lowest_snr - _ONE_TURN_SNR:
                    found[which, place, 0] = bins + drift / max(turns - 1, 1)
                    found[which, place, 1], found[which, place, 2] = summed / noises[index], covered


@kernel
def _strongest_turn(
    steps: NDArray, which: int, turns: int, bins: int, drift: int, phase: int, width: int
) -> int:
    strongest = 0
    for turn in range(turns if turns < _MANY_TURNS else 0):
        ideal = bins + phase + int(turn * drift / (turns - 1) + 0.5)
        # The transform's own path may lie a bin to either side.
        for start in range(ideal - 1, ideal + 2):
            summed = 0
            for i in range(start, start + width):
                summed += steps[turn * bins + i % bins, which]
            strongest = max(strongest, summed)
    return strongest


@kernel
def _depth(turns: int) -> int:
    """How often to quarter the rows, until at most four are left in a node."""
    depth = 0
    while 4 << 2 * depth < turns:
        depth += 1
    return depth


@kernel
def fold_at_every_drift(steps: NDArray, turns: int, bins: int, rows: NDArray) -> None:
    """Leave the profiles at the start of `rows`. The one at place `d` has the period bins + d / (turns - 1).

    `steps` is (time, series). Bytes are halved at every join. Nodes alternate between two parts of `rows`,
    and are finished depth first, to stay in the cache. A row of zeros follows, which stands for empty nodes.
    """
    cells, depth = bins * steps.shape[1], _depth(turns)
    length = _row_length(cells)
    room = turns * length
    for i in range(length):
        rows[2 * room + i] = 0
    for twig in range(1 << 2 * depth):
        for row in range(twig * turns >> 2 * depth, (twig + 1) * turns >> 2 * depth):
            at = (~depth & 1) * room + row * length
            for i in range(0, cells, _LANES):
                store(rows, at + i, load(steps, row * cells + i, _LANES))
            store(rows, at + cells, load(steps, row * cells, _LANES))
            for i in range(at + 2 * cells, at + cells + _LANES):
                rows[i] = rows[i - cells]
        for level in range(depth, -1, -1):
            node = twig >> 2 * (depth - level)
            _join(rows, turns, bins, steps.shape[1], node, level)
            if node & 3 != 3:
                break


@inlined
def _join(rows: NDArray, turns: int, bins: int, count: int, node: int, level: int) -> None:
    """As two rounds of pairs would: quarters a and b make the head, c and d the tail."""
    cells, finer = bins * count, 2 * level + 2
    length = _row_length(cells)
    room = turns * length
    start, middle = 4 * node * turns >> finer, (4 * node + 2) * turns >> finer
    second, fourth = (4 * node + 1) * turns >> finer, (4 * node + 3) * turns >> finer
    stop, source = (4 * node + 4) * turns >> finer, (~level & 1) * room
    first_a = source + start * length if second > start else 2 * room
    first_b = source + second * length if middle > second else 2 * room
    first_c = source + middle * length if fourth > middle else 2 * room
    first_d = source + fourth * length if stop > fourth else 2 * room
    halves = _paces(start, middle, stop)
    early, late = _paces(start, second, middle), _paces(middle, fourth, stop)
    # Neighbours round in opposite directions, so that no bias builds up.
    rounding, per_bin = ROUND_DOWN if node & 1 else ROUND_UP, 1 / bins
    for drift in range(stop - start):
        head, tail = _shares(drift, halves)
        a, b = _shares(head, early)
        c, d = _shares(tail, late)
        at_a, out = first_a + a * length, (level & 1) * room + (start + drift) * length
        # A part's first row has drifted by all but that part's own share.
        at_b, end_b = _rotated(first_b + b * length, head - b, bins, count, per_bin)
        at_c, end_c = _rotated(first_c + c * length, drift - tail, bins, count, per_bin)
        at_d, end_d = _rotated(first_d + d * length, drift - d, bins, count, per_bin)
        for i in range(0, length, _LANES):
            of_b = load(rows, (at_b if i < end_b else at_b - cells) + i, _LANES)
            of_c = load(rows, (at_c if i < end_c else at_c - cells) + i, _LANES)
            of_d = load(rows, (at_d if i < end_d else at_d - cells) + i, _LANES)
            one, other = add_saturating(load(rows, at_a + i, _LANES), of_b), add_saturating(of_c, of_d)
            store(
                rows,
                out + i,
                halved(one, other, rounding) if rows.itemsize == 1 else add_saturating(one, other),
            )


@kernel
def _paces(start: int, middle: int, stop: int) -> tuple[float, float]:
    """How much of a node's drift falls within each of its halves."""
    per_drift = 1 / max(stop - start - 1, 1)
    return max(middle - start - 1, 0) * per_drift, max(stop - middle - 1, 0) * per_drift


@kernel
def _shares(drift: int, paces: tuple[float, float]) -> tuple[int, int]:
    return int(drift * paces[0] + 0.5), int(drift * paces[1] + 0.5)


@kernel
def _rotated(row: int, shift: int, bins: int, count: int, per_bin: float) -> tuple[int, int]:
    """Where to start reading a row that is `shift` bins late, and after how many cells to go round."""
    cells = (shift - int((shift + 0.5) * per_bin) * bins) * count
    return row + cells, bins * count - cells
