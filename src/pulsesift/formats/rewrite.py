"""Copy a raw file with a signal added, leaving every other byte as it was."""

import os
import shutil
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.encoding import Encoding
from pulsesift.formats.output import new_file, read_in_blocks
from pulsesift.formats.raw_file import RawFile

Change = Callable[[int, NDArray[np.float32]], NDArray[np.float32]]


def write_like(path: str | os.PathLike[str], raw_file: RawFile, change: Change, seed: int = 0) -> None:
    """Copy `raw_file` to `path`, adding `change(start, intensity)` to each block in turn.

    Both arrays are (time, channel), in the units of `Block.intensity`. The signal is unpolarised.
    It is rounded at random, so that a fraction of a level survives on average, and clipped at the
    ends of the range. Missing rows and discarded channels stay as they are.
    """
    rng = np.random.default_rng(seed)
    encoding = raw_file.encoding
    with new_file(path, raw_file) as output:
        with raw_file.path.open("rb") as original:
            shutil.copyfileobj(original, output)
        for start, block in read_in_blocks(raw_file):
            added = np.broadcast_to(change(start, block.intensity()), block.samples.shape)
            if not added.any():
                continue
            # The copy is read back, as a block can share its first byte with the one before.
            for stretch in raw_file.stretches(output, start, len(added)):
                position, first_bit = divmod(stretch.position_bits, 8)
                levels = encoding.unpack(raw_file.stored_bytes(output, stretch))
                spectra = encoding.spectra(levels, stretch.count, first_bit)
                signal = added[stretch.start - start :][: stretch.count]
                _add_signal(spectra, signal, stretch.calibration.scale, encoding, rng)
                output.seek(position)
                output.write(encoding.pack(levels).data)


def _add_signal(
    spectra: NDArray,
    signal: NDArray[np.float32],
    scale: NDArray[np.float32],
    encoding: Encoding,
    rng: np.random.Generator,
) -> None:
    """Share `signal` (time, channel) between the live planes of `spectra` (time, plane, channel)."""
    live_planes = np.count_nonzero(scale, axis=0)
    wanted = (signal != 0) & np.isfinite(signal)
    for plane, gain in enumerate(scale):
        times, channels = np.nonzero(wanted & (gain != 0))
        steps = signal[times, channels] / (gain.astype(np.float64) * live_planes)[channels]
        levels = spectra[times, plane, channels] + steps
        if encoding.nbits < 32:
            levels = np.clip(np.floor(levels + rng.random(len(levels))), 0, encoding.top_level)
        spectra[times, plane, channels] = levels
