"""Find periodic signals in a power spectrum by summing harmonics, and give each once, at its fundamental.

Frequencies count half-bins. The best peak is taken first and its harmonics are cut out, so that neither a
bright pulsar nor a line of interference comes back as all the sums that it is part of.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel
from pulsesift.pulsars.search.significance import HARMONICS, sigma_of_power
from pulsesift.signal.simd import maximum, store, sum_stretched, total

LANES = 32
BRIGHT_SIGMA = 12.0
"""A brighter signal may hide others. It is also cut out of the series that the FFA sees."""
_ROUNDS = 6
_DIVISORS = (2, 3, 5, 7, 11, 13)
_LOUDEST_WITNESS = 12.0
"""One stray line must not vouch for a whole family of harmonics."""
_SUBHARMONIC_SIGMA, _SUBHARMONIC_SHARE = 4.2, 0.03
_SIDELOBE_SHARE = 2.0
"""Five times the power that a line leaks to a distance, over the square of that distance."""
_FURTHER_SIGMA = 3.5
_SIDELOBE_POWER, _SHOULDER_POWER = 30.0, 3.0


@kernel
def find_harmonics(
    powers: NDArray[np.float32],
    spectrum: NDArray[np.complex64],
    lowest: float,
    limits: NDArray[np.float32],
    found: NDArray[np.float64],
) -> int:
    """Fill rows of `found` with fundamental, sigma and number of harmonics, and return how many.

    `powers` ends in two vectors of zeros. `limits` are the sums that make a peak, one for each of
    `HARMONICS`. What is found is cut out of `powers`, and if it is bright, of `spectrum`.
    """
    peaks, count = np.empty((len(powers) // LANES, 3)), 0
    for _ in range(_ROUNDS):
        listed, brightest = _scan(powers, lowest, limits, peaks), 0.0
        for place in np.argsort(-peaks[:listed, 0]):
            top, stage = peaks[place, 1], int(peaks[place, 2])
            harmonics = 1 << stage
            power = _comb(powers, top / harmonics, 1, harmonics, 0, math.inf)
            # What has lost power to a brighter peak is left for the next round to place anew.
            sigma = sigma_of_power(power, harmonics)
            if power < limits[stage] or sigma < 0.9 * peaks[place, 0]:
                continue
            if count == len(found):
                return count
            frequency, harmonics, power = _without_empty_harmonics(powers, top / harmonics, harmonics, power)
            frequency, harmonics = _fundamental(powers, frequency, harmonics, power, lowest)
            frequency, harmonics = _all_harmonics(powers, frequency, harmonics)
            sigma = max(sigma, sigma_of_power(_comb(powers, frequency, 1, harmonics, 0, math.inf), harmonics))
            _cut_out(powers, spectrum[: len(spectrum) * (sigma > BRIGHT_SIGMA)], frequency, harmonics)
            found[count, 0], found[count, 1], found[count, 2] = frequency, sigma, harmonics
            count, brightest = count + 1, max(brightest, sigma)
        if brightest < BRIGHT_SIGMA:
            break
    return count


@kernel
def _scan(powers: NDArray, lowest: float, limits: NDArray, peaks: NDArray) -> int:
    """The best peak in each vector of highest harmonics, as rows of sigma, that harmonic and the stage."""
    sums, count = np.empty((len(HARMONICS), LANES), np.float32), 0
    for block in range(len(powers) // LANES - 1):
        one = sum_stretched(powers, block, 1, LANES)
        two = one + sum_stretched(powers, block, 2, LANES)
        four = two + sum_stretched(powers, block, 4, LANES)
        eight = four + sum_stretched(powers, block, 8, LANES)
        sixteen = eight + sum_stretched(powers, block, 16, LANES)
        all_ = sixteen + sum_stretched(powers, block, 32, LANES)
        margin = maximum(maximum(one - limits[0], two - limits[1]), four - limits[2])
        margin = maximum(maximum(margin, eight - limits[3]), maximum(sixteen - limits[4], all_ - limits[5]))
        if total(maximum(margin, 0)) == 0:
            continue
        for place, values in enumerate((one, two, four, eight, sixteen, all_)):
            store(sums, place * LANES, values)
        peaks[count, 0] = 0
        for stage in range(len(HARMONICS)):
            best, top = limits[stage], 0
            for lane in range(LANES):
                if sums[stage, lane] > best and block * LANES + lane >= lowest * (1 << stage):
                    best, top = sums[stage, lane], block * LANES + lane
            sigma = sigma_of_power(np.float64(best), 1 << stage)
            if top and sigma > peaks[count, 0]:
                peaks[count, 0], peaks[count, 1], peaks[count, 2] = sigma, top, stage
        count += peaks[count, 0] > 0
    return count


@inlined
def _comb(powers: NDArray, frequency: float, first: int, last: int, skipped: int, most: float) -> float:
    """The sum over harmonics `first` to `last`, each up to `most`, but for multiples of `skipped`."""
    summed = 0.0
    for harmonic in range(first, last + 1):
        if not skipped or harmonic % skipped:
            summed += min(powers[min(int(harmonic * frequency + 0.5), len(powers) - 1)], most)
    return summed


@kernel
def _without_empty_harmonics(
    powers: NDArray, frequency: float, harmonics: int, power: float
) -> tuple[float, int, float]:
    """Multiply the frequency for as long as the harmonics that this drops hold only noise, or a stray line.

    A bright signal can sum best at a fraction of its frequency, whose comb is finer or ends nearer Nyquist.
    """
    for divisor in _DIVISORS:
        while harmonics >= divisor:
            fewer = harmonics // divisor
            kept = _comb(powers, frequency * divisor, 1, fewer, 0, math.inf)
            witnessed = _comb(powers, frequency, 1, harmonics, divisor, _LOUDEST_WITNESS)
            if kept < power / 2 or sigma_of_power(kept, fewer) < sigma_of_power(kept + witnessed, harmonics):
                break
            frequency, harmonics, power = frequency * divisor, fewer, kept
    return frequency, harmonics, power


@kernel
def _fundamental(
    powers: NDArray, frequency: float, harmonics: int, power: float, lowest: float
) -> tuple[float, int]:
    """Divide the frequency for as long as the harmonics that this adds hold power too."""
    for divisor in _DIVISORS:
        while frequency / divisor >= lowest:
            lower, added = frequency / divisor, harmonics * (divisor - 1)
            witnessed = _comb(powers, lower, 1, harmonics * divisor, divisor, _LOUDEST_WITNESS)
            extra = _comb(powers, lower, 1, harmonics * divisor, divisor, math.inf)
            share = min(_SUBHARMONIC_SHARE, _SIDELOBE_SHARE / lower**2)
            is_sidelobe = extra / added - 1 < share * (power / harmonics - 1)
            if is_sidelobe or sigma_of_power(witnessed, added) < _SUBHARMONIC_SIGMA:
                break
            frequency, harmonics, power = lower, harmonics * divisor, power + extra
    return frequency, harmonics


@kernel
def _all_harmonics(powers: NDArray, frequency: float, harmonics: int) -> tuple[float, int]:
    """Follow a signal up the spectrum an octave at a time, sharpening its frequency."""
    most = int((len(powers) - 2 * LANES) / frequency)
    while harmonics < most:
        last, best, sharper = min(2 * harmonics, most), 0.0, frequency
        for nudge in range(-4, 5):
            trial = frequency + nudge / (2 * last)
            power = _comb(powers, trial, 1, last, 0, math.inf)
            if power > best:
                best, sharper = power, trial
        witnessed = _comb(powers, sharper, harmonics + 1, last, 0, _LOUDEST_WITNESS)
        if sigma_of_power(witnessed, last - harmonics) < _FURTHER_SIGMA:
            break
        frequency, harmonics = sharper, last
    return frequency, harmonics


@kernel
def _cut_out(powers: NDArray, spectrum: NDArray, frequency: float, harmonics: int) -> None:
    """Each harmonic goes with its sidelobes, and with the shoulders that a drifting frequency gives it."""
    end = len(powers) - 2 * LANES
    for harmonic in range(1, harmonics + 1):
        centre = min(int(harmonic * frequency + 0.5), end - 1)
        reach = int(min(2 + 2 * math.sqrt(powers[centre] / _SIDELOBE_POWER), frequency / 2))
        start, stop = max(centre - reach, 0), min(centre + reach + 1, end)
        while start > max(centre - frequency / 2, 1) and powers[start - 2 : start].max() > _SHOULDER_POWER:
            start -= 1
        while stop < min(centre + frequency / 2, end) and powers[stop : stop + 2].max() > _SHOULDER_POWER:
            stop += 1
        powers[start:stop] = 1
        spectrum[(start + 1) // 2 : (stop + 1) // 2] = 0
