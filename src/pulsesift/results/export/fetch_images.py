"""The two images that FETCH classifies, made block by block so that a long sweep takes no more memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.output import read_in_blocks
from pulsesift.kernel import kernel
from pulsesift.observation import Source
from pulsesift.pulsars.resize import resized

SIZE = 256


@dataclass(frozen=True)
class FetchImages:
    """Both have a median of 0 and a standard deviation of 1, and the pulse's centre in time bin 128."""

    freq_time: NDArray[np.float32]
    """(time, frequency), dedispersed, in the source's order of channels."""
    dm_time: NDArray[np.float32]
    """(DM, time), from 0 to twice the pulse's DM, at the highest channel."""


def fetch_images(
    source: Source,
    means: NDArray[np.float32],
    left_out: NDArray[np.bool_],
    toa_s: float,
    dm: float,
    step: int,
) -> FetchImages:
    """Channels `left_out`, and times without data, stay at `means`.

    The source's blocks must be unscaled and without NaN. `step` is the samples in a time bin.
    """
    observation = source.observation
    dms = np.append(np.linspace(0, 2 * dm, SIZE), dm)
    arrivals = (toa_s + np.outer(observation.unit_delays_s, dms)) / observation.tsamp_s
    firsts = np.rint(arrivals - SIZE // 2 * step - (step - 1) / 2).astype(np.int64)
    freq_time, dm_time = np.zeros((observation.nchan, SIZE), np.float32), np.zeros((SIZE, SIZE), np.float32)
    for start, block in read_in_blocks(source):
        _add_block(block.samples, means, left_out, firsts, start, step, freq_time, dm_time)
    return FetchImages(_normalised(resized(freq_time, SIZE).T), _normalised(dm_time))


@kernel
def _add_block(
    samples: NDArray,
    means: NDArray[np.float32],
    left_out: NDArray[np.bool_],
    firsts: NDArray[np.int64],
    start: int,
    step: int,
    freq_time: NDArray[np.float32],
    dm_time: NDArray[np.float32],
) -> None:
    """`samples` is (time, channel). `firsts` is (channel, DM): where time bin 0 begins, for each row of
    `dm_time` and then for the pulse's own DM."""
    count = len(samples)
    sums = np.empty(count + 1, np.float32)
    for channel in range(len(means)):
        is_outside = firsts[channel, 0] - start >= count or firsts[channel, SIZE - 1] + SIZE * step <= start
        if is_outside or left_out[channel]:
            continue
        sums[0] = running = np.float32(0)
        for time in range(count):
            running += np.float32(samples[time, channel]) - means[channel]
            sums[time + 1] = running
        for trial in range(SIZE + 1):
            row = dm_time[trial] if trial < SIZE else freq_time[channel]
            first = firsts[channel, trial] - start
            if first >= count or first + SIZE * step <= 0:
                continue
            for column in range(max(-first // step, 0), min((count - first - 1) // step + 1, SIZE)):
                edge = first + column * step
                row[column] += sums[min(edge + step, count)] - sums[max(edge, 0)]


def _normalised(image: NDArray[np.float32]) -> NDArray[np.float32]:
    return ((image - np.median(image)) / (image.std(dtype=np.float64) or 1)).astype(np.float32)
