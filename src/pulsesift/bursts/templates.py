"""The matched filters of refinement. Images are (row, time) sums of channels; `live` is their variance."""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel

_BAND_SLACK = 12
"""Rows by which the band's edges may move in one round."""
_FEWEST_ROWS = 3
_FAINTNESS = 10.0
_NEAR_WIDTHS = 2
_SIGMAS_PER_BOXCAR = 2.8
"""The best boxcar for a Gaussian pulse is this many of its standard deviations wide."""


@kernel
def restore(cleaned: NDArray, restored: NDArray, live: NDArray, first: int, stop: int, width: int) -> NDArray:
    """Undo the turning down of the pulse in the middle of the image, but not that of anything brighter.

    Cleaning cannot tell a bright pulse from interference. Now that the sweep is known, the pulse is what most
    rows from `first` to `stop` agree on, and a row that would gain far more than that holds something else.
    """
    rows, count = cleaned.shape
    on_pulse, gained = np.zeros(rows), np.zeros(rows)
    for row in range(rows):
        pulse = noise = recent = 0.0
        for i in range(count):
            if abs(i - (count - 1) / 2) <= width / 2:
                pulse += restored[row, i]
                noise += live[row, i]
            recent += restored[row, i] - cleaned[row, i]
            if i >= width:
                recent -= restored[row, i - width] - cleaned[row, i - width]
            if abs(i - (width - 1) / 2 - (count - 1) / 2) <= _NEAR_WIDTHS * width + 1:
                gained[row] = max(gained[row], abs(recent))
        on_pulse[row] = pulse / math.sqrt(max(noise, 1.0))
        gained[row] /= math.sqrt(max(noise, 1.0))
    # The value that a quarter of the rows exceed, so that a patchy spectrum still counts.
    typical = 0.0
    for row in range(first, stop):
        brighter = 0
        for other in range(first, stop):
            brighter += on_pulse[other] > on_pulse[row]
        if brighter == (stop - first) // 4:
            typical = max(on_pulse[row] - 1.5, 0.0)
    image = np.empty((rows, count), np.float32)
    for row in range(rows):
        share = min(1.0, (max(6 * typical, 3.0) / max(gained[row], 1e-9)) ** 2)
        for i in range(count):
            image[row, i] = cleaned[row, i] + share * (restored[row, i] - cleaned[row, i])
    return image


@kernel
def best_boxcar(
    sums: NDArray, variances: NDArray, centre: float, width: float
) -> tuple[float, int, float, int]:
    """(S/N, trial, centre, width) of the best boxcar with about this centre and width, in samples."""
    count = sums.shape[1]
    best = (-np.inf, len(sums) // 2, centre, max(1, int(width + 0.5)))
    narrowest, widest, reach = max(1, int(width / 2.5)), int(2.2 * width + 1.5), max(width, 1.5)
    for trial in range(len(sums)):
        for start in range(max(0, int(centre - reach - widest / 2)), min(count, int(centre + reach) + 1)):
            power = variance = 0.0
            for size in range(1, min(widest, count - start) + 1):
                power += sums[trial, start + size - 1]
                variance += variances[trial, start + size - 1]
                middle = start + (size - 1) / 2
                if size >= narrowest and abs(middle - centre) <= reach and variance > 0:
                    # Among equals, the trial nearest the middle wins.
                    snr = power / math.sqrt(variance) - 1e-6 * abs(trial - len(sums) // 2)
                    if snr > best[0]:
                        best = (snr, trial, middle, size)
    return max(best[0], 0.0), best[1], best[2], best[3]


@kernel
def best_band(
    image: NDArray, live: NDArray, centres: NDArray, width: int, first: int, stop: int
) -> tuple[int, int]:
    """The range of rows near `first` to `stop` in which a boxcar at `centres` has the highest S/N."""
    rows, count = image.shape
    power, variance = np.zeros(rows + 1), np.zeros(rows + 1)
    for row in range(rows):
        power[row + 1], variance[row + 1] = power[row], variance[row]
        start = int(np.floor(centres[row] - width / 2 + 1))
        for i in range(max(0, start), min(count, start + width)):
            power[row + 1] += image[row, i]
            variance[row + 1] += live[row, i]
    best, band = -np.inf, (first, stop)
    for low in range(max(0, first - _BAND_SLACK), min(rows, first + _BAND_SLACK + 1)):
        for high in range(max(low + _FEWEST_ROWS, stop - _BAND_SLACK), min(rows, stop + _BAND_SLACK) + 1):
            snr = (power[high] - power[low]) / math.sqrt(max(variance[high] - variance[low], 1.0))
            if snr > best:
                best, band = snr, (low, high)
    return band


@kernel
def fit_gaussian(
    image: NDArray, live: NDArray, slopes: NDArray, smearing: NDArray, centre: float, dm: float, width: float
) -> tuple[float, float, float, float]:
    """Least-squares (centre, DM, and their errors) of a Gaussian pulse at `centre + dm * slopes` samples.

    In each row the pulse is widened by `smearing`, a variance in squared samples.
    """
    rows, count = image.shape
    own_sigma = math.sqrt(max((width / _SIGMAS_PER_BOXCAR) ** 2 - smearing[rows // 2], 0.25))
    moments, sigmas = np.zeros((rows, 6)), np.zeros(rows)
    centre_err = dm_err = math.nan
    for iteration in range(10):
        for row in range(rows):
            middle = centre + dm * slopes[row]
            sigma = sigmas[row] = math.sqrt(own_sigma**2 + smearing[row])
            for moment in range(6):
                moments[row, moment] = 0
            for i in range(max(0, int(middle - 4 * sigma)), min(count, int(middle + 4 * sigma) + 2)):
                x = (i - middle) / sigma
                shape = math.exp(-x * x / 2) / sigma
                moments[row, 0] += image[row, i] * shape
                moments[row, 1] += live[row, i] * shape * shape
                moments[row, 2] += image[row, i] * shape * x
                moments[row, 3] += live[row, i] * shape * shape * x
                moments[row, 4] += live[row, i] * shape * shape * x * x
                moments[row, 5] += image[row, i] * shape * (x * x - 0.5)
        power = norm = scatter = used = 0.0
        for row in range(rows):
            power += moments[row, 0]
            norm += moments[row, 1]
        if power <= 0 or norm <= 0:
            break
        for row in range(rows):
            if moments[row, 1] > 0:
                scatter += (moments[row, 0] - power / norm * moments[row, 1]) ** 2 / moments[row, 1]
                used += 1
        # Rows get their own brightness only as far as they differ by more than noise.
        own = max(0.0, 1 - (used + 2 * math.sqrt(2 * used)) / max(scatter, 1e-9))
        weight = lever = lever_squared = pull = torque = stretch = energy = 0.0
        for row in range(rows):
            if moments[row, 1] > 0:
                height = max(0.0, (1 - own) * power / norm + own * moments[row, 0] / moments[row, 1])
                information = height * height * moments[row, 4] / sigmas[row] ** 2
                force = height * (moments[row, 2] - height * moments[row, 3]) / sigmas[row]
                weight += information
                lever += information * slopes[row]
                lever_squared += information * slopes[row] ** 2
                pull += force
                torque += force * slopes[row]
                stretch += height * moments[row, 5]
                energy += height * moments[row, 0]
        pivot = lever / weight
        spread = lever_squared - weight * pivot**2
        if not spread > 1e-9 * lever_squared:
            break
        # At low S/N the peak is no parabola, and its curvature understates the error.
        allowance = 1 + _FAINTNESS / max(energy, _FAINTNESS)
        dm_err = allowance / math.sqrt(spread)
        centre_err = allowance * math.sqrt(1 / weight + pivot**2 / spread)
        sigma = sigmas[rows // 2]
        longest_step = 0.5 * sigma * math.sqrt(weight / spread)
        dm_step = min(max(0.8 * (torque - pivot * pull) / spread, -longest_step), longest_step)
        centre += min(max(0.8 * pull / weight, -0.5 * sigma), 0.5 * sigma) - pivot * dm_step
        dm += dm_step
        if iteration < 6:
            own_sigma = max(own_sigma * math.exp(min(max(stretch / energy, -0.15), 0.15)), 0.5)
    return centre, dm, centre_err, dm_err
