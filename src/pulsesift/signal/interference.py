"""What to remove from a tile: bad channels, and steady hum and drift.

The latter are judged on sub-band series: (sub-band, time) arrays with unit noise.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.signal.bandpass import LANES, Bandpass
from pulsesift.signal.channels import KEPT, weights_of
from pulsesift.signal.median import median
from pulsesift.signal.simd import load, splat, total, where_below

_ROOT_HALF = np.float32(math.sqrt(0.5))
_FAINTEST_NOISE = 0.02
_SLOW = 16
_OUTLIER_VARIANCES = 10
_SHORTEST_STEP = 32
_CROWDED = 8
"""With this many impulses in a tile, the whole band's series is treated as hum."""


def usable_channels(bandpass: Bandpass, scale: NDArray[np.float32], ntime: int) -> NDArray[np.bool_]:
    return weights_of(bandpass, scale, ntime)[KEPT] > 0


def middle(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The upper median along the last axis, at a fraction of the cost of `np.median`."""
    return np.sort(values)[..., values.shape[-1] // 2]


@kernel
def excess_noise(series: NDArray, rows: NDArray, count: int, levels: int | np.intp) -> NDArray:
    """The noise at each level, where it is not one, in the first `count` samples of these rows.

    Correlated samples raise it. Strong hum lowers it, since hum counts in each channel's own scatter.
    """
    # Differences between neighbours cancel whatever the whole band shares. Every other one is plenty.
    differences = np.empty((len(rows) // 2, count), np.float32)
    for pair in range(len(differences)):
        lower, upper = series[rows[2 * pair]], series[rows[2 * pair + 1]]
        for i in range(count):
            differences[pair, i] = (upper[i] - lower[i]) * _ROOT_HALF
    factors = np.empty(levels)
    for level in range(levels):
        if level:
            differences = halve(differences)
        typical = median(_clipped_spread(differences)) if len(rows) >= 4 else np.float32(1)
        tolerance = 3.5 / math.sqrt(differences.size)
        is_other = typical > 1 + tolerance or _FAINTEST_NOISE < typical < 0.95 - tolerance
        factors[level] = typical if is_other else 1.0
    return factors


@kernel
def white_noise(series: NDArray, rows: NDArray, count: int) -> float:
    """`excess_noise` from differences in time, which see correlated channels but not slow changes."""
    differences = np.empty(series.shape, np.float32)
    for row in rows:
        for i in range(count - 1):
            differences[row, i] = (series[row, i + 1] - series[row, i]) * _ROOT_HALF
    return excess_noise(differences, rows, count - 1, np.intp(1))[0]


@kernel
def halve(series: NDArray) -> NDArray:
    """Sum neighbouring samples, keeping white noise as it was."""
    halved = np.empty((len(series), series.shape[1] // 2), np.float32)
    for row in range(len(series)):
        for i in range(halved.shape[1]):
            halved[row, i] = (series[row, 2 * i] + series[row, 2 * i + 1]) * _ROOT_HALF
    return halved


def steady_part(series: NDArray[np.float32], counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """The hum and drift in sub-band series whose sums took in `counts` channels. `series` is used up.

    What the whole band shares comes out first, as one series. Taking it out of each sub-band separately
    would take wide pulses with it.
    """
    spread, share, whole_band = _whole_band(series, counts)
    (common,) = _coloured_part(whole_band)[:, : series.shape[1]]
    couplings = np.zeros(len(series), np.float32)
    if (power := float(common @ common)) > 0:
        # Each sub-band has its own coupling, as far as the common part is strong enough to show it.
        departure = _clipped_rest(series, share, common, spread) @ common / power
        couplings = departure * np.float32(max(0.0, 1 - 2 / max(float(np.mean(departure**2)) * power, 1e-9)))
    steady, suspects, own = _take_common(series, counts, share, common, couplings)
    if len(suspects):
        _add_rows(_coloured_part(own), suspects, counts, steady)
    return steady


@kernel
def _whole_band(series: NDArray, counts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each sub-band's noise and share in the whole band's series, and that series, mirrored."""
    bands, count = series.shape
    spread = _clipped_spread(series)
    loudest = np.float32(3) * max(median(spread), np.float32(1))
    share, sums = np.empty((bands, count), np.float32), np.zeros((2, count), np.float32)
    squares, summed = sums[0], sums[1]
    for band in range(bands):
        for i in range(count):
            share[band, i] = np.sqrt(counts[band, i]) if spread[band] < loudest else np.float32(0)
            squares[i] += share[band, i] * share[band, i]
    for i in range(count):
        squares[i] = np.sqrt(max(squares[i], np.float32(1e-9)))
    for band in range(bands):
        for i in range(count):
            share[band, i] /= squares[i]
            summed[i] += series[band, i] * share[band, i]
    for i in range(count):
        if abs(summed[i]) > 4:
            # What is bright in a few sub-bands must not be taken out of all the others.
            summed = _shared_part(series, share, summed)
            break
    whole_band = summed.reshape(1, count)
    is_calm = _is_calm(summed, _clipped_spread(whole_band)[0], _slow_spread(whole_band)[0])
    impulses = 0
    for i in range(1, count):
        impulses += is_calm[i] > is_calm[i - 1]
    for i in range(count if impulses >= _CROWDED else 0):
        is_calm[i] = True
    mirrored = np.empty((1, 2 * count), np.float32)
    _bridge_and_mirror(summed, is_calm, mirrored[0])
    return spread, share, mirrored


@kernel
def _clipped_rest(series: NDArray, share: NDArray, common: NDArray, spread: NDArray) -> NDArray:
    rest = np.empty(series.shape, np.float32)
    for band in range(len(series)):
        limit = np.float32(4 * max(spread[band], 1.0))
        for i in range(len(common)):
            rest[band, i] = min(max(series[band, i] - share[band, i] * common[i], -limit), limit)
    return rest


@kernel
def _take_common(
    series: NDArray, counts: NDArray, share: NDArray, common: NDArray, couplings: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Subtract each sub-band's part of `common`.

    Returns those parts, and the rows that stay noisy, by number and mirrored.
    """
    bands, count = series.shape
    steady = np.empty((bands, count), np.float32)
    for band in range(bands):
        for i in range(count):
            coupled = couplings[band] * common[i] if counts[band, i] > 0 else np.float32(0)
            steady[band, i] = share[band, i] * common[i] + coupled
            series[band, i] -= steady[band, i]
    spread, slow_spread = _clipped_spread(series), _slow_spread(series)
    most, slow_most = np.float32(1 + 3 / math.sqrt(2 * count)), np.float32(1 + 3 / math.sqrt(count / 8))
    suspects, own, found = np.empty(bands, np.intp), np.empty((bands, 2 * count), np.float32), 0
    for band in range(bands):
        if spread[band] > most or slow_spread[band] > slow_most:
            _bridge_and_mirror(
                series[band], _is_calm(series[band], spread[band], slow_spread[band]), own[found]
            )
            suspects[found] = band
            found += 1
    return steady, suspects[:found], own[:found]


@kernel
def _add_rows(parts: NDArray, bands: NDArray, counts: NDArray, steady: NDArray) -> None:
    for row, band in enumerate(bands):
        for i in range(steady.shape[1]):
            steady[band, i] += parts[row, i] if counts[band, i] > 0 else np.float32(0)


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


@kernel
def _slow_spread(series: NDArray) -> NDArray:
    """The noise of each row's sums of `_SLOW` samples."""
    rows, count = series.shape
    sums = np.empty((rows, count // _SLOW), np.float32)
    for row in range(rows):
        for i in range(sums.shape[1]):
            sums[row, i] = total(load(series, row * count + i * _SLOW, _SLOW)) / math.sqrt(_SLOW)
    return _clipped_spread(sums)


@kernel
def _is_calm(series: NDArray, spread: float, slow_spread: float) -> NDArray:
    """False in impulses. A long excursion that reaches the tile's edge is a step in gain, not an impulse."""
    count, limit = len(series), 3.5 * max(spread, 1)
    is_calm = np.empty(count, np.bool_)
    for i in range(count):
        is_calm[i] = abs(series[i]) < limit
    for start in range(0, count - _SLOW + 1, _SLOW // 2):
        if abs(total(load(series, start, _SLOW))) > 3.5 * math.sqrt(_SLOW) * max(slow_spread, 1):
            for i in range(max(start - _SLOW // 2, 0), min(start + 3 * _SLOW // 2, count)):
                is_calm[i] = False
    for edge, step in ((0, 1), (count - 1, -1)):
        # Zeros are gaps, which neither end a step nor count towards it.
        reach = length = 0
        while reach < count and not 0 < abs(series[edge + step * reach]) < limit / 2:
            length += series[edge + step * reach] != 0
            reach += 1
        for i in range(reach if length >= _SHORTEST_STEP else 0):
            is_calm[edge + step * i] = True
    return is_calm


@kernel
def _bridge_and_mirror(series: NDArray, is_calm: NDArray, out: NDArray) -> None:
    """The series with its impulses replaced by the level of the calm samples around them, then backwards.

    Mirroring joins the ends, so that a slope stays in the lowest frequencies.
    """
    count, start = len(series), 0
    while start < count:
        stop = start
        while stop < count and not is_calm[stop]:
            stop += 1
        if stop == start:
            out[start] = series[start]
            start += 1
            continue
        reach, level, calm = 4 * (stop - start + _SLOW), 0.0, 0
        for i in range(max(start - reach, 0), min(stop + reach, count)):
            level += series[i] * is_calm[i]
            calm += is_calm[i]
        for i in range(start, stop):
            out[i] = level / max(calm, 1)
        start = stop
    for i in range(count):
        out[2 * count - 1 - i] = out[i]


def _coloured_part(mirrored: NDArray) -> NDArray:
    """The part of each row's spectrum that stands well above white noise."""
    spectrum = np.fft.rfft(mirrored, norm="ortho")
    _keep_excess(spectrum)
    return np.fft.irfft(spectrum, norm="ortho")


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
