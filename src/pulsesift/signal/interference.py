"""What to remove from a tile: bad channels, and steady hum and drift.

The latter are judged on sub-band series: (sub-band, time) arrays with unit noise.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.signal.bandpass import LANES, RUN, Bandpass
from pulsesift.signal.simd import load, splat, total, where_below

_LOUD_CHANNEL = 2.0
"""A channel with more than twice its neighbours' noise lowers the S/N of a sum that includes it."""
_FAINTEST_NOISE = 0.02
_SLOW = 16
_OUTLIER_VARIANCES = 10
_SHORTEST_STEP = 32
_CROWDED = 8
"""With this many impulses in a tile, the whole band's series is treated as hum."""


def usable_channels(bandpass: Bandpass, scale: NDArray[np.float32], ntime: int) -> NDArray[np.bool_]:
    """Channels whose noise is as steady as, and not much louder than, that of the others."""
    noise = bandpass.sigma * np.abs(scale)
    usable = (noise > 0) & np.isfinite(noise) & np.isfinite(bandpass.redness)
    if not usable.any():
        return usable
    redness, raw_redness, outliers = (
        bandpass.redness[usable],
        bandpass.raw_redness[usable],
        bandpass.outliers[usable],
    )
    excursions, runs = bandpass.excursions[usable], ntime / RUN
    tolerance = 1 + 6 * math.sqrt(2 / runs)
    usable[usable] = (
        (redness <= tolerance * max(1.0, float(middle(redness))))
        & (outliers <= middle(outliers) + 0.2 + 2 / runs)
        & (noise[usable] <= _LOUD_CHANNEL * _local_level(noise[usable], len(redness) // 64, 6, middle))
        & (excursions <= 2 + 2 * middle(excursions))
        # However bright a pulse is, it disturbs a channel's neighbours as well.
        & (raw_redness <= tolerance * np.maximum(1, _local_level(raw_redness, LANES, 1, _highest)))
    )
    return usable


def middle(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The upper median along the last axis, at a fraction of the cost of `np.median`."""
    return np.sort(values)[..., values.shape[-1] // 2]


def _highest(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return values.max(axis=-1)


def _local_level(
    values: NDArray[np.float32], size: int, reach: int, combine: Callable[[NDArray], NDArray]
) -> NDArray[np.float32]:
    """Medians of groups of `size` channels, combined over `reach` groups on each side."""
    size = min(max(size, 1), len(values))
    groups = middle(values[: len(values) // size * size].reshape(-1, size))
    near = np.arange(len(groups))[:, None] + np.arange(-reach, reach + 1)
    level = combine(groups.take(near, mode="clip"))
    return np.append(level, level[-1]).repeat(size)[: len(values)]


def excess_noise(series: NDArray[np.float32], levels: int) -> list[float]:
    """The noise at each level, where it is not one.

    Correlated samples raise it. Strong hum lowers it, since hum counts in each channel's own scatter.
    """
    if len(series) < 4:
        return [1.0] * levels
    # Differences between neighbours cancel whatever the whole band shares. Every other one is plenty.
    differences = (series[1::2] - series[:-1:2]) * np.float32(math.sqrt(0.5))
    factors = []
    for level in range(levels):
        if level:
            differences = halve(differences)
        typical = float(middle(_clipped_spread(differences)))
        tolerance = 3.5 / math.sqrt(differences.size)
        is_other = typical > 1 + tolerance or _FAINTEST_NOISE < typical < 0.95 - tolerance
        factors.append(typical if is_other else 1.0)
    return factors


def halve(series: NDArray[np.float32]) -> NDArray[np.float32]:
    """Sum neighbouring samples, keeping white noise as it was."""
    return (series[:, :-1:2] + series[:, 1::2]) * np.float32(math.sqrt(0.5))


def steady_part(series: NDArray[np.float32], counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """The hum and drift in sub-band series whose sums took in `counts` channels.

    What the whole band shares comes out first, as one series. Taking it out of each sub-band separately
    would take wide pulses with it.
    """
    spread = _clipped_spread(series)
    typical = max(float(middle(spread)), 1)
    share = np.sqrt(counts) * (spread < 3 * typical)[:, None]
    share /= np.sqrt(np.maximum(np.einsum("bt,bt->t", share, share), 1e-9))
    whole_band = np.einsum("bt,bt->t", series, share)[None]
    if np.abs(whole_band).max() > 4:
        # What is bright in a few sub-bands must not be taken out of all the others.
        whole_band = _shared_part(series, share, whole_band[0])[None]
    is_calm = _is_calm(whole_band, *_spreads(whole_band))
    is_crowded = np.count_nonzero(is_calm[0, 1:] > is_calm[0, :-1]) >= _CROWDED
    common = _coloured_part(whole_band if is_crowded else _bridged(whole_band, is_calm))[0]

    steady = np.zeros_like(series)
    if (power := float(common @ common)) > 0:
        # Each sub-band has its own coupling, as far as the common part is strong enough to show it.
        steady = share * common
        limit = 4 * np.maximum(spread, 1)[:, None]
        departure = ((series - steady).clip(-limit, limit) @ common / power)[:, None]
        trust = max(0.0, 1 - 2 / max(float(np.mean(departure**2)) * power, 1e-9))
        steady += np.float32(trust) * departure * common * (counts > 0)
        series = series - steady

    ntime = series.shape[1]
    spread, slow_spread = _spreads(series)
    suspect = (spread > 1 + 3 / math.sqrt(2 * ntime)) | (slow_spread > 1 + 3 / math.sqrt(ntime / 8))
    if suspect.any():
        own = series[suspect]
        own = _bridged(own, _is_calm(own, spread[suspect], slow_spread[suspect]))
        steady[suspect] += _coloured_part(own) * (counts[suspect] > 0)
    return steady


@kernel
def _shared_part(series: NDArray, share: NDArray, summed: NDArray) -> NDArray:
    """The sum over sub-bands, weighted by `share`, with each held near what the sum expects of it."""
    for _ in range(2):
        before, summed = summed, np.zeros(len(summed), np.float32)
        for band in range(len(series)):
            for i in range(len(summed)):
                expected = share[band, i] * before[i]
                reach = abs(expected) * np.float32(0.5) + np.float32(3)
                summed[i] += share[band, i] * min(max(series[band, i], expected - reach), expected + reach)
    return summed


def _spreads(series: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The noise of each row, and of its sums of `_SLOW` samples."""
    blocks = series[:, : series.shape[1] // _SLOW * _SLOW].reshape(len(series), -1, _SLOW)
    return _clipped_spread(series), _clipped_spread(blocks @ np.full(_SLOW, _SLOW**-0.5, np.float32))


@kernel
def _is_calm(series: NDArray, spreads: NDArray, slow_spreads: NDArray) -> NDArray:
    """False in impulses. A long excursion that reaches the tile's edge is a step in gain, not an impulse."""
    rows, count = series.shape
    is_calm = np.empty((rows, count), np.bool_)
    for row in range(rows):
        limit = 3.5 * max(spreads[row], 1)
        for i in range(count):
            is_calm[row, i] = abs(series[row, i]) < limit
        for start in range(0, count - _SLOW + 1, _SLOW // 2):
            summed = total(load(series, row * count + start, _SLOW))
            if abs(summed) > 3.5 * math.sqrt(_SLOW) * max(slow_spreads[row], 1):
                for i in range(max(start - _SLOW // 2, 0), min(start + 3 * _SLOW // 2, count)):
                    is_calm[row, i] = False
        for edge, step in ((0, 1), (count - 1, -1)):
            # Zeros are gaps, which neither end a step nor count towards it.
            reach = length = 0
            while reach < count and not 0 < abs(series[row, edge + step * reach]) < limit / 2:
                length += series[row, edge + step * reach] != 0
                reach += 1
            for i in range(reach if length >= _SHORTEST_STEP else 0):
                is_calm[row, edge + step * i] = True
    return is_calm


@kernel
def _bridged(series: NDArray, is_calm: NDArray) -> NDArray:
    """The series with its impulses replaced by the level of the calm samples around them."""
    bridged = series.copy()
    rows, count = series.shape
    for row in range(rows):
        start = 0
        while start < count:
            stop = start
            while stop < count and not is_calm[row, stop]:
                stop += 1
            if stop > start:
                reach, level, calm = 4 * (stop - start + _SLOW), 0.0, 0
                for i in range(max(start - reach, 0), min(stop + reach, count)):
                    level += series[row, i] * is_calm[row, i]
                    calm += is_calm[row, i]
                for i in range(start, stop):
                    bridged[row, i] = level / max(calm, 1)
            start = stop + 1
    return bridged


def _coloured_part(series: NDArray) -> NDArray:
    """The part of each row's spectrum that stands well above white noise."""
    # Mirroring joins the ends, so that a slope stays in the lowest frequencies.
    spectrum = np.fft.rfft(np.concatenate([series, series[:, ::-1]], axis=1), norm="ortho")
    _keep_excess(spectrum)
    return np.fft.irfft(spectrum, norm="ortho")[:, : series.shape[1]]


@kernel
def _keep_excess(spectra: NDArray) -> None:
    """Apply a Wiener filter that passes lines and broad humps, in place."""
    nbins = spectra.shape[1]
    power = np.empty(nbins, np.float32)
    for row in range(len(spectra)):
        for i in range(nbins):
            power[i] = (spectra[row, i].real ** 2 + spectra[row, i].imag ** 2) / 2
        hump = np.float32(0)
        for near in range(-5, 4):
            hump += min(power[min(abs(near), nbins - 1)], np.float32(30))
        for i in range(nbins):
            hump += min(power[min(i + 4, nbins - 1)], np.float32(30)) - min(
                power[min(abs(i - 5), nbins - 1)], np.float32(30)
            )
            excess = max(power[i] if power[i] > 14 else 1.0, hump / 9 if hump > 9 * 3.5 else 1.0)
            spectra[row, i] *= np.float32(1 - 1 / excess)


@kernel
def _clipped_spread(series: NDArray) -> NDArray:
    """Each row's standard deviation about zero, without outliers and gaps."""
    rows, count = series.shape
    spreads = np.empty(rows, np.float32)
    for row in range(rows):
        variance = np.inf
        for _ in range(8):
            limit = math.sqrt(_OUTLIER_VARIANCES * variance)
            squares = inside = splat(0, np.float32, LANES)
            for i in range(0, count - LANES + 1, LANES):
                value = load(series, row * count + i, LANES)
                squares = squares + where_below(value, limit, value * value)
                inside = inside + (where_below(value, limit, 1) - where_below(value, 1e-30, 1))
            previous, variance = variance, total(squares) / max(total(inside), 1)
            if variance > 0.9 * previous:
                break
        spreads[row] = math.sqrt(variance / 0.983)  # What clipping leaves of Gaussian noise.
    return spreads
