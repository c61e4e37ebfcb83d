"""Sums of an image, (row, time), along trial sweeps."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel


@kernel
def sum_along(image: NDArray, shifts: NDArray) -> NDArray:
    """(trial, time): the rows of `image` added up, each read `shifts[trial, row]` samples later."""
    count = image.shape[1]
    sums = np.zeros((len(shifts), count), np.float32)
    for trial in range(len(shifts)):
        for row in range(len(image)):
            shift = int(np.floor(shifts[trial, row] + 0.5))
            target, source = sums[trial, max(0, -shift) :], image[row, max(0, shift) :]
            for i in range(count - abs(shift)):
                target[i] += source[i]
    return sums


def dm_time(image: NDArray[np.float32], live: NDArray[np.float32], shifts: NDArray, width: int) -> NDArray:
    """S/N of a centred boxcar of `width` samples along each trial of `sum_along`."""
    sums, variances = (_boxcar(sum_along(rows, shifts), width) for rows in (image, live))
    return sums / np.sqrt(np.maximum(variances, 1))


@kernel
def _boxcar(series: NDArray, width: int) -> NDArray:
    sums = np.zeros_like(series)
    count = series.shape[1]
    for row in range(len(series)):
        for i in range(count):
            for j in range(max(0, i - width // 2), min(count, i - width // 2 + width)):
                sums[row, i] += series[row, j]
    return sums
