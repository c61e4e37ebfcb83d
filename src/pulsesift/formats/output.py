"""What all writers share: a file that appears whole or not at all, filled block by block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.raw_file import RawFile
from pulsesift.formats.stream import Stream
from pulsesift.observation import Block, Source

# A multiple of eight, so that blocks of any depth end on a whole byte.
BLOCK_SAMPLES = 1024


@contextmanager
def new_file(path: str | os.PathLike[str], source: Source | None = None) -> Iterator[BufferedRandom]:
    """A hidden file that takes the name `path` once complete, unless `source` reads from there."""
    path = Path(path)
    inputs = source.files if isinstance(source, Stream) else [source] if isinstance(source, RawFile) else []
    partial = path.parent / f".{os.urandom(8).hex()}.partial"
    try:
        if path.exists() and any(path.samefile(raw_file.path) for raw_file in inputs):
            raise InputError(f"{path}: is the input; choose another name for the output")
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a regular file; choose another name for the output")
        file = partial.open("x+b")
        try:
            with file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None


def read_in_blocks(source: Source) -> Iterator[tuple[int, Block]]:
    """Every block of `source` in turn, with the number of its first sample."""
    nsamples = source.observation.nsamples
    for start in range(0, nsamples, BLOCK_SAMPLES):
        yield start, source.read(start, min(BLOCK_SAMPLES, nsamples - start))


def levels_of(block: Block, encoding: Encoding) -> NDArray:
    """The block's samples, having checked that they can be stored as they are."""
    samples = block.samples
    if encoding.nbits == 32:
        return samples.astype(np.float32, copy=False)
    whole = samples.dtype.kind == "u" or np.array_equal(samples, np.abs(np.rint(samples)))
    if not whole or samples.max() > encoding.top_level:
        raise InputError(f"the samples are not {encoding.nbits}-bit levels; write them at 32 bits")
    return samples.astype(encoding.level_type, copy=False)
