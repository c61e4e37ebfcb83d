"""The .mask file of PRESTO's rfifind."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.formats.files import check_size
from pulsesift.formats.limits import MAX_MJD
from pulsesift.observation import SECONDS_PER_DAY, Observation

MAX_CELLS = 2**30
"""Of intervals times channels."""
MAX_SIDE = 2**20
"""Of intervals, and of channels."""
MAX_BYTES = 2**30
_HEADER = "6d3i"
_HEADER_BYTES = struct.calcsize(f"<{_HEADER}")
_SAME_FREQUENCY_CHANNELS = 0.25
_SAME_TSAMP = 1e-5


@dataclass(frozen=True, eq=False)
class RfifindMask:
    path: Path
    mjd: float
    """Of its first sample, topocentric."""
    tsamp_s: float
    interval_samples: int
    freqs_mhz: NDArray[np.float64]
    """Rising, whichever way the data's band runs."""
    cells: NDArray[np.bool_]
    """(interval, channel): set where data are to be discarded."""

    @property
    def nsamples(self) -> int:
        return len(self.cells) * self.interval_samples

    def start_of(self, observation: Observation) -> int:
        """The sample of the mask at which these data start. `InputError` if it was made for other data."""
        ours, theirs = np.sort(observation.freqs_mhz), self.freqs_mhz
        days = observation.start_day - self.mjd
        start = round((days * SECONDS_PER_DAY + observation.start_seconds) / self.tsamp_s)
        reach_mhz = _SAME_FREQUENCY_CHANNELS * observation.channel_width_mhz
        if len(ours) != len(theirs) or np.abs(ours - theirs).max() > reach_mhz:
            mask, data = (f"{len(f)} channels from {f[0]:.7g} to {f[-1]:.7g} MHz" for f in (theirs, ours))
        elif abs(self.tsamp_s / observation.tsamp_s - 1) > _SAME_TSAMP:
            mask, data = (f"samples of {1e6 * each.tsamp_s:.7g} us" for each in (self, observation))
        elif not -self.interval_samples < start < self.nsamples:
            mask = f"{self.nsamples * self.tsamp_s:.6g} s from MJD {self.mjd:.8f}"
            data = f"{observation.duration_s:.6g} s from MJD {observation.mjd():.8f}"
        else:
            return start
        raise InputError(f"the mask {self.path} belongs to other data: it has {mask}, and these have {data}")


def read_mask(path: Path) -> RfifindMask:
    """In either byte order. `InputError` names the file and says why it cannot be used."""
    with opened(path) as file:
        header = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0")
        for order in "<>":
            *_, mjd, interval_s, low_mhz, step_mhz, nchan, count, size = struct.unpack(
                order + _HEADER, header
            )
            scales = interval_s, low_mhz, abs(step_mhz)
            if 0 <= mjd <= MAX_MJD and min(nchan, count, size) > 0 and all(1e-9 < x < 1e9 for x in scales):
                break
        else:
            raise InputError("is not a .mask of rfifind")
        if nchan * count > MAX_CELLS or max(nchan, count) > MAX_SIDE:
            raise InputError(
                f"has {count} intervals of {nchan} channels;"
                f" the limit is {MAX_SIDE:,} of either, and {MAX_CELLS:,} cells"
            )
        check_size(path.stat().st_size, MAX_BYTES, "a mask")
        body = file.read()
        cells = _cells(np.frombuffer(body, f"{order}i4", len(body) // 4), count, nchan)
    return RfifindMask(path, mjd, interval_s / size, size, low_mhz + abs(step_mhz) * np.arange(nchan), cells)


def _cells(numbers: NDArray[np.int32], intervals: int, nchan: int) -> NDArray[np.bool_]:
    position = 0

    def take(count: int, limit: int) -> NDArray[np.int32]:
        nonlocal position
        taken, position = numbers[position : position + count], position + count
        if len(taken) < count:
            raise InputError("is cut short")
        if count and not 0 <= taken.min() <= taken.max() < limit:
            raise InputError("is damaged: it names a channel or an interval that it does not have")
        return taken

    def masked_throughout(length: int) -> NDArray[np.bool_]:
        is_masked = np.zeros(length, np.bool_)
        is_masked[take(int(take(1, MAX_CELLS)[0]), length)] = True
        return is_masked

    bad_channels, bad_intervals = masked_throughout(nchan), masked_throughout(intervals)
    counts = take(intervals, nchan + 1)
    cells = bad_intervals[:, None] | bad_channels
    for row, count in zip(cells, counts.tolist(), strict=True):
        # A full interval has no list.
        row[slice(None) if count == nchan else take(count, nchan)] = True
    return cells
