"""Inner loops of decoding. Import this module where it is used, so that headers open without Numba."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import kernel


@kernel
def spread_bytes(packed: NDArray, high_bits_first: bool, words: NDArray) -> None:
    """Give each sample in the leading columns of `packed` (time, byte) its own byte of `words`.

    The word type has one byte per packed sample. Taking the depth from it makes every shift a
    constant, which vectorises four times better.
    """
    per_byte = np.iinfo(words.dtype.type).bits // 8
    nbits = 8 // per_byte
    mask = (1 << nbits) - 1
    for time in range(words.shape[0]):
        row, out = packed[time], words[time]
        for column in range(len(out)):
            byte, word = np.int64(row[column]), np.int64(0)
            for place in range(per_byte):
                level = byte >> (8 - nbits * (place + 1)) if high_bits_first else byte >> (nbits * place)
                word |= (level & mask) << (8 * place)
            out[column] = word


@kernel
def add_planes(levels: NDArray, out: NDArray) -> None:
    """Sum the first two planes of `levels` (time, plane, channel) into `out` (time, channel)."""
    for time in range(out.shape[0]):
        first, second, total = levels[time, 0], levels[time, 1], out[time]
        for channel in range(len(total)):
            total[channel] = first[channel] + second[channel]


@kernel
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
