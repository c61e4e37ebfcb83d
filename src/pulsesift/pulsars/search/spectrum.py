"""Flatten a spectrum's red noise, and find its power on and between the bins."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel
from pulsesift.signal.median import median

_SHORTEST_BLOCK, _LONGEST_BLOCK, _SURE_BLOCK = 12, 1024, 256
_MEDIAN_POWER, _MEDIAN_ERROR = np.log(2), 1 / np.log(2)
"""Of noise with a mean power of one; the error is relative, and for one bin."""
_TAPS = np.array([1, 1 / 3, 1 / 5, 1 / 7], np.float32)
_TAPS /= np.sqrt(2 * _TAPS @ _TAPS)
"""The middle of the sinc that gives the amplitude half-way between bins. They keep 95% of the power."""


@kernel
def whiten(spectrum: NDArray[np.complex64]) -> None:
    """Scale to a mean noise power of one in every bin, in place. What holds no noise becomes zero."""
    count, parts = len(spectrum), spectrum.view(np.float32)
    parts[:2] = 0
    powers = np.empty(_LONGEST_BLOCK, np.float32)
    stop, noise, above, above_scale = count, 0.0, count, np.float32(0)
    while stop > 1:
        size = min(max(stop // 3, _SHORTEST_BLOCK), _LONGEST_BLOCK, stop - 1)
        start = stop - size if stop - size > _SHORTEST_BLOCK // 2 else 1
        block = parts[2 * start : 2 * stop]
        size = stop - start
        for i in range(size):
            powers[i] = block[2 * i] * block[2 * i] + block[2 * i + 1] * block[2 * i + 1]
        level = median(powers[:size]) / _MEDIAN_POWER
        # A short block measures its noise too roughly to follow, unless that has clearly changed.
        doubt = 1 + 2 * _MEDIAN_ERROR / np.sqrt(size)
        if stop == count or size >= _SURE_BLOCK or not noise / doubt < level < noise * doubt:
            noise = level
        scale, middle = np.float32(1 / np.sqrt(noise) if noise > 0 else 0), (start + stop) // 2
        _scale(parts[2 * middle : 2 * above], scale, scale if stop == count else above_scale)
        stop, above, above_scale = start, middle, scale
    _scale(parts[: 2 * above], above_scale, above_scale)


@kernel
def _scale(parts: NDArray[np.float32], first: np.float32, last: np.float32) -> None:
    slope = (last - first) / np.float32(max(len(parts), 1))
    for i in range(len(parts)):
        parts[i] *= first + slope * np.float32(np.int32(i))


@kernel
def half_bin_powers(spectrum: NDArray[np.complex64], powers: NDArray[np.float32]) -> None:
    """Fill `powers` in steps of half a bin, and with zeros past the spectrum's end."""
    parts, reach = spectrum.view(np.float32), len(_TAPS)
    inner = len(spectrum) - 2 * reach + 1
    between = np.empty(2 * _LONGEST_BLOCK, np.float32)
    powers[: 2 * reach] = 0
    powers[2 * (reach - 1 + max(inner, 0)) :] = 0
    for start in range(0, inner, _LONGEST_BLOCK):
        size, near = min(_LONGEST_BLOCK, inner - start), parts[2 * start :]
        for i in range(2 * size):
            between[i] = (
                _TAPS[0] * (near[i + 6] - near[i + 8])
                + _TAPS[1] * (near[i + 4] - near[i + 10])
                + _TAPS[2] * (near[i + 2] - near[i + 12])
                + _TAPS[3] * (near[i] - near[i + 14])
            )
        out = powers[2 * (start + reach - 1) :]
        for i in range(size):
            out[2 * i] = near[2 * i + 6] * near[2 * i + 6] + near[2 * i + 7] * near[2 * i + 7]
            out[2 * i + 1] = between[2 * i] * between[2 * i] + between[2 * i + 1] * between[2 * i + 1]
