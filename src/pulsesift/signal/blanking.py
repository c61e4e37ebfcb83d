"""Find packets of interference: bright patches that are too narrow or too lasting to be a pulse."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.observation import Observation
from pulsesift.signal.bandpass import LANES, RUN, WILD_SIGMA, Bandpass
from pulsesift.signal.interference import middle
from pulsesift.signal.simd import load, splat, total, where_below

_NARROW_SHARE = 0.09
_NARROW_FRACTION = 0.035
"""A patch is narrow if it is under both this share of the band and this fraction of its frequency."""
_BRIGHT_SIGMA, _TOUCHING_SIGMA = 7.0, 3.5
_STUCK_VARIANCE, _FEWEST_STUCK, _SATURATED_RUNS = 0.01, 8, 32
_LINE_LEVEL = 3 / math.sqrt(RUN)
_LASTING_RUNS, _UNEVEN = 20, 0.1
"""A patch this long is no pulse at this stage. If it is uneven too, removing its mean would not clear it."""


@dataclass(frozen=True)
class Patches:
    """What the channels' means show in each cell, (sub-band, run)."""

    packets: NDArray[np.bool_]
    """Where to blank."""
    unevenness: NDArray[np.float32]
    """Variance between the channels beyond that of noise, in units of it."""
    lines: NDArray[np.float32]
    """What a few bright channels add to each of the run's sub-band sums."""


def find_patches(
    bandpass: Bandpass, weights: NDArray[np.float32], runs: int, size: int, observation: Observation
) -> Patches:
    """Sub-bands have `size` channels, which `weights` normalise."""
    narrow_mhz = _NARROW_FRACTION * (observation.top_mhz + observation.bottom_mhz) / 2
    tallest = int(min(_NARROW_SHARE * observation.nchan, narrow_mhz / observation.channel_width_mhz) / size)
    excess, uneven, lines = _excess_power(bandpass.run_moments, weights, runs, size)
    # Slow changes that all channels share are for the removal of drift.
    typical = max(float(middle(excess[:, ::7].ravel())), 0)
    significance = (excess - typical) / ((1 + typical) * np.float32(math.sqrt(2 / size)))
    # Strong hum counts in each channel's noise, and then the usual excess is negative.
    usual = float(middle(uneven[:, ::7].ravel()))
    usual = max(usual, -0.99) if abs(usual) > 0.2 else 0
    packets = _narrow_patches(significance, excess, tallest, bandpass.run_moments, weights, size)
    packets |= _stuck_cells(bandpass.run_moments, weights, runs, size)
    return Patches(packets, (uneven - usual) / (1 + usual), lines * ~packets)


@inlined
def _deviations(moments: NDArray, weights: NDArray, channel: int, run: int):  # type: ignore[no-untyped-def]
    """The means of one run in a vector of channels, in units of one sample's noise."""
    mean = load(moments, (channel // LANES * moments.shape[1] + run) * 2 * LANES, LANES)
    value = mean * load(weights, channel, LANES) + load(weights, weights.shape[1] + channel, LANES)
    return where_below(value, WILD_SIGMA, value)


@kernel
def _excess_power(moments: NDArray, weights: NDArray, runs: int, size: int) -> NDArray:
    """(3, sub-band, run): the power of the channels' means over a run above that of noise, in units of it.

    The second plane leaves out what the channels share, and is zero in gaps. The third is `Patches.lines`.
    """
    nchan = weights.shape[1]
    excess = np.zeros((3, (nchan + size - 1) // size, runs), np.float32)
    for band in range(excess.shape[1]):
        channels = range(band * size, min((band + 1) * size, nchan), LANES)
        kept = 0.0
        for channel in channels:
            kept += total(load(weights, 2 * nchan + channel, LANES))
        for run in range(runs):
            power = level = splat(0, np.float32, LANES)
            for channel in channels:
                value = _deviations(moments, weights, channel, run)
                power, level = power + value * value, level + value
            excess[0, band, run] = (total(power) * RUN - kept) / size
            shared = total(level) ** 2 * RUN / max(kept, 1) / size
            excess[1, band, run] = excess[0, band, run] - shared if total(power) else 0
            if excess[1, band, run] > _TOUCHING_SIGMA * math.sqrt(2 / size):
                calm = calm_level = splat(0, np.float32, LANES)
                for channel in channels:
                    value = _deviations(moments, weights, channel, run)
                    calm = calm + where_below(value, _LINE_LEVEL, load(weights, 2 * nchan + channel, LANES))
                    calm_level = calm_level + where_below(value, _LINE_LEVEL, value)
                if total(calm) > kept / 3:
                    excess[2, band, run] = total(level) - kept * total(calm_level) / total(calm)
    return excess


@kernel
def _stuck_cells(moments: NDArray, weights: NDArray, runs: int, size: int) -> NDArray:
    """(sub-band, run): where the noise has stopped, as in a dropout or saturation of a part of the band."""
    nchan = weights.shape[1]
    is_stuck = np.zeros(((nchan + size - 1) // size, runs), np.bool_)
    for band in range(len(is_stuck)):
        is_low, count = False, 0
        for run in range(runs):
            noise = kept = level = 0.0
            for channel in range(band * size, min((band + 1) * size, nchan), LANES):
                variance = load(moments, ((channel // LANES * moments.shape[1] + run) * 2 + 1) * LANES, LANES)
                noise += total(variance * load(weights, channel, LANES) * load(weights, channel, LANES))
                if not noise < _STUCK_VARIANCE * size:
                    break
                kept += total(load(weights, 2 * nchan + channel, LANES))
                level += total(_deviations(moments, weights, channel, run))
            if kept >= _FEWEST_STUCK and noise < _STUCK_VARIANCE * kept:
                is_stuck[band, run], is_low, count = True, is_low or level < 0, count + 1
        # A pulse may saturate too, but one that does so for this long belongs to a later stage.
        if not is_low and count < _SATURATED_RUNS:
            for run in range(runs):
                is_stuck[band, run] = False
    return is_stuck


@kernel
def _narrow_patches(
    significance: NDArray, excess: NDArray, tallest: int, moments: NDArray, weights: NDArray, size: int
) -> NDArray:
    bands, runs = significance.shape
    blank = np.zeros((bands, runs), np.bool_)
    for band in range(bands):
        start = 0
        while start < runs:
            stop, peak = start, 0.0
            while stop < runs and significance[band, stop] > _TOUCHING_SIGMA:
                peak = max(peak, significance[band, stop])
                stop += 1
            if peak > _BRIGHT_SIGMA:
                floor = max(_TOUCHING_SIGMA, peak / 200)
                height = 1
                for step in (-1, 1):
                    height += _chain(significance, band, step, start, stop, floor, tallest)
                is_narrow, is_lasting = height <= tallest, stop - start >= _LASTING_RUNS
                if is_narrow or is_lasting:
                    stillness, unevenness = _shape(excess, band, start, stop, moments, weights, size)
                    # A slow sweep may cross only one sub-band in a tile, but it does not stand still.
                    if stillness > 0.4 and (is_narrow or unevenness > _UNEVEN):
                        for run in range(start, stop):
                            blank[band, run] = True
            start = stop + 1
    return blank


@inlined
def _chain(
    significance: NDArray, band: int, step: int, start: int, stop: int, floor: float, most: int
) -> int:
    """Through how many further sub-bands a patch goes on above `floor`, up to `most`."""
    bands, runs = significance.shape
    for count in range(most):
        band += step
        first, last = runs, -1
        for run in range(max(start - 1, 0), min(stop + 1, runs) if 0 <= band < bands else 0):
            if significance[band, run] > floor:
                first, last = min(first, run), run
        if last < 0:
            return count
        while first > 0 and significance[band, first - 1] > floor:
            first -= 1
        while last + 1 < runs and significance[band, last + 1] > floor:
            last += 1
        start, stop = first, last + 1
    return most


@inlined
def _shape(
    excess: NDArray, band: int, start: int, stop: int, moments: NDArray, weights: NDArray, size: int
) -> tuple[float, float]:
    """The share of a patch's power that stays in the same channels, and the variance between channels."""
    nchan, runs = weights.shape[1], stop - start
    squares = level = channels = power = 0.0
    for channel in range(band * size, min((band + 1) * size, nchan), LANES):
        summed = splat(0, np.float32, LANES)
        for run in range(start, stop):
            summed = summed + _deviations(moments, weights, channel, run)
        squares += total(summed * summed) / runs**2
        level += total(summed) / runs
        channels += total(load(weights, 2 * nchan + channel, LANES))
    for run in range(start, stop):
        power += excess[band, run] * size
    return (squares * RUN * runs - channels) / power, squares / channels - (level / channels) ** 2
