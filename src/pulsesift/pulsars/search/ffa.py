"""The fast folding algorithm (Staelin 1969), on 16-bit sums, with boxcars on every profile.

A series is cut into rows of a whole number of samples. A node is a run of rows, summed once for each drift
from none to one bin a row. Two neighbours make a node with as many drifts as they have together.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.signal.plan import BOXCAR_SAMPLES
from pulsesift.signal.scratch import scratch
from pulsesift.signal.simd import add_saturating, load, store
from pulsesift.signal.transform import is_alarming

_LANES = 32
_PROFILE_NOISE, _LEAST_NOISE, _MOST_NOISE = 256.0, 2.0, 32.0
"""In steps: of a profile's bin, and the limits for a sample."""
_CLIP_SIGMA, _ONE_TURN_SNR, _MANY_TURNS = 4.0, 1.3, 64
"""One bright pulse must not make a peak at every period. So samples are clipped, and without its strongest
turn a peak may fall only this far below the limit. Among many turns, clipping is enough."""


def find_folds(
    series: NDArray[np.float32], samples: int, bins: range, lowest_snr: float
) -> NDArray[np.float64]:
    """Rows of period in samples, S/N and width in samples: the best boxcar at each of `bins`, if it passes.

    `series` is white with a mean square of one, and its first `samples` hold the data.
    """
    noise = min(max(_PROFILE_NOISE * math.sqrt(bins.start / samples), _LEAST_NOISE), _MOST_NOISE)
    steps = scratch("ffa series", (samples + bins.stop + 2 * _LANES,), np.int16)
    _quantise(series[:samples], np.float32(noise), steps)
    room = _row_length((samples // bins.start + 1) * 2 * _LANES + samples + bins.stop)
    rows = scratch("ffa rows", (2 * room + _LANES,), np.int16)
    found = np.empty((len(bins), 3))
    variance = noise**2 * len(series) / samples + 1 / 12
    return found[: _search(steps, samples, bins.start, bins.stop, variance, lowest_snr, rows, room, found)]


@inlined
def _row_length(bins: int) -> int:
    """A row goes on for a vector past its end, so that a rotated read never has to wrap within one."""
    return (bins + 2 * _LANES - 1) // _LANES * _LANES


@kernel
def _quantise(series: NDArray, noise: np.float32, steps: NDArray) -> None:
    most = np.float32(_CLIP_SIGMA)
    for i in range(len(series)):
        steps[i] = np.int16(np.rint(min(max(series[i], -most), most) * noise))
    steps[len(series) :] = 0


@kernel
def _search(
    steps: NDArray,
    samples: int,
    first: int,
    stop: int,
    variance: float,
    lowest_snr: float,
    rows: NDArray,
    room: int,
    found: NDArray,
) -> int:
    noises, limits, count = np.empty(len(BOXCAR_SAMPLES)), np.empty(len(BOXCAR_SAMPLES), np.int16), 0
    for bins in range(first, stop):
        turns, length = (samples + bins - 1) // bins, _row_length(bins)
        fold_at_every_drift(steps, turns, bins, rows, room)
        for index, width in enumerate(BOXCAR_SAMPLES):
            noises[index] = math.sqrt(variance * turns * width * (1 - width / bins))
            limits[index] = min(math.ceil(lowest_snr * noises[index]), 32767)
        best = 0.0
        for drift in range(turns):
            if not is_alarming(rows, drift * length, drift * length + bins, limits, _LANES):
                continue
            profile = rows[drift * length :]
            for phase in range(bins):
                summed, covered = 0, 0
                for index, width in enumerate(BOXCAR_SAMPLES):
                    for i in range(covered, width):
                        summed += profile[phase + i]
                    covered = width
                    if summed < limits[index] or summed / noises[index] <= best:
                        continue
                    rest = summed - _strongest_turn(steps, turns, bins, drift, phase, width)
                    if rest / noises[index] * math.sqrt(turns / (turns - 1)) > lowest_snr - _ONE_TURN_SNR:
                        best = summed / noises[index]
                        found[count, 0] = bins + drift / max(turns - 1, 1)
                        found[count, 1], found[count, 2] = best, width
        count += best > 0
    return count


@kernel
def _strongest_turn(steps: NDArray, turns: int, bins: int, drift: int, phase: int, width: int) -> int:
    strongest = 0
    for turn in range(turns if turns < _MANY_TURNS else 0):
        ideal = bins + phase + int(turn * drift / (turns - 1) + 0.5)
        # The transform's own path may lie a bin to either side.
        for start in range(ideal - 1, ideal + 2):
            summed = 0
            for i in range(start, start + width):
                summed += steps[turn * bins + i % bins]
            strongest = max(strongest, summed)
    return strongest


@kernel
def fold_at_every_drift(steps: NDArray, turns: int, bins: int, rows: NDArray, room: int) -> None:
    """Leave the profiles at the start of `rows`. The one at place `d` has the period bins + d / (turns - 1).

    Nodes alternate between the two halves of `rows`, and are finished depth first, to stay in the cache.
    """
    length, depth = _row_length(bins), 0
    while 2 << depth < turns:
        depth += 1
    for twig in range(1 << depth):
        start, stop = twig * turns >> depth, (twig + 1) * turns >> depth
        level = depth + stop - start - 1
        for row in range(start, stop):
            at = (level & 1) * room + row * length
            for i in range(0, bins, _LANES):
                store(rows, at + i, load(steps, row * bins + i, _LANES))
            for i in range(bins, bins + _LANES, bins):
                store(rows, at + i, load(steps, row * bins, _LANES))
        if stop - start == 2:
            _join(rows, (level & 1) * room, (depth & 1) * room, start, start + 1, stop, bins)
        node, level = twig, depth
        while node & 1:
            start, middle = (node - 1) * turns >> level, node * turns >> level
            _join(rows, (level & 1) * room, (~level & 1) * room, start, middle, stop, bins)
            node, level = node >> 1, level - 1


@inlined
def _join(rows: NDArray, source: int, target: int, start: int, middle: int, stop: int, bins: int) -> None:
    length, stride = _row_length(bins), _LANES if bins > _LANES else _LANES % bins
    per_drift = 1 / (stop - start - 1)
    head_pace, tail_pace = (middle - start - 1) * per_drift, (stop - middle - 1) * per_drift
    shift = before = 0
    for drift in range(stop - start):
        head, tail = int(drift * head_pace + 0.5), int(drift * tail_pace + 0.5)
        # The tail's first row has drifted by all but the tail's own share, which grows by one at most.
        shift += drift - tail - before
        shift, before = shift - bins * (shift >= bins), drift - tail
        out, at = target + (start + drift) * length, shift
        head, tail = source + (start + head) * length, source + (middle + tail) * length
        for i in range(0, length, _LANES):
            store(rows, out + i, add_saturating(load(rows, head + i, _LANES), load(rows, tail + at, _LANES)))
            at += stride
            at -= bins * (at >= bins)
