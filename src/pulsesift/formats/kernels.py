"""Inner loops of decoding. Import this module where it is used, so that headers open without Numba."""

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(cache=True, nogil=True)
def spread_bytes(packed: NDArray, shifts: tuple[int, ...], words: NDArray) -> None:
    """Give each sample of `packed` (time, byte) a byte of its own in `words`, which may be narrower.

    A word has one byte for each entry of `shifts`. The length of a tuple is part of its type, so
    each depth gets its own unrolled loop.
    """
    word = words.dtype.type
    mask = word((1 << (8 // len(shifts))) - 1)
    for time in range(words.shape[0]):
        row, out = packed[time], words[time]
        for column in range(len(out)):
            spread = word(0)
            for place in range(len(shifts)):
                level = word(row[column] >> np.uint8(shifts[place] & 7)) & mask
                spread = word(spread | word(level << np.uint8(8 * place)))
            out[column] = spread


@numba.njit(cache=True, nogil=True)
def add_planes(levels: NDArray, out: NDArray) -> None:
    """Sum the first two planes of `levels` (time, plane, channel) into `out` (time, channel)."""
    for time in range(out.shape[0]):
        first, second, total = levels[time, 0], levels[time, 1], out[time]
        for channel in range(len(total)):
            total[channel] = first[channel] + second[channel]


@numba.njit(cache=True, nogil=True)
def scale_planes(levels: NDArray, scale: NDArray, offset: NDArray, out: NDArray) -> None:
    """Fill `out` (time, channel) with `offset` plus each plane of `levels` times its row of `scale`."""
    for time in range(out.shape[0]):
        total = out[time]
        first, gain = levels[time, 0], scale[0]
        for channel in range(len(total)):
            total[channel] = np.float32(first[channel]) * gain[channel] + offset[channel]
        if len(scale) == 2:
            second, gain = levels[time, 1], scale[1]
            for channel in range(len(total)):
                total[channel] += np.float32(second[channel]) * gain[channel]
