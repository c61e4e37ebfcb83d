"""Read a segment's bytes as they are stored, and send them to the GPU."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from pulsesift.formats import Stream
from pulsesift.formats.raw_file import Stored
from pulsesift.observation import Source
from pulsesift.signal.cuda.launch import wait
from pulsesift.signal.cuda.memory import Buffers
from pulsesift.threads import Mapper


@dataclass(frozen=True)
class Upload:
    data: Any
    """Bytes on the GPU."""
    tiles: list[tuple[int, Stored]]
    """Where among them each tile starts, and how to read it."""


def upload(
    source: Source, tiles: list[tuple[int, int]], buffers: Buffers, name: str, mapper: Mapper
) -> Upload:
    """Tiles that need more than unpacking, as across two scales or files, are decoded on the host."""
    if not tiles:
        return Upload(None, [])
    spectrum_bytes = source.files[0].encoding.spectrum_bits // 8 if isinstance(source, Stream) else 0
    *places, size = accumulate(((stop - start) * spectrum_bytes for start, stop in tiles), initial=0)
    mirror = buffers.mirrored(name, (size,), np.uint8)

    def read(index: int) -> tuple[bool, Stored]:
        start, stop = tiles[index]
        room = mirror.host[places[index] :][: (stop - start) * spectrum_bytes]
        stored = source.read_stored(start, stop - start, room) if isinstance(source, Stream) else None
        return stored is not None, stored or Stored.of(source.read(start, stop - start))

    are_in_place, stored = zip(*mapper(read, range(len(tiles))), strict=True)
    if not all(are_in_place):
        *places, size = accumulate((len(tile.data) for tile in stored), initial=0)
        mirror = buffers.mirrored(f"{name}, decoded", (size,), np.uint8)
        rooms = [mirror.host[place:][: len(tile.data)] for place, tile in zip(places, stored, strict=True)]
        list(mapper(lambda index: np.copyto(rooms[index], stored[index].data), range(len(tiles))))
    mirror.send(size)
    wait()
    return Upload(mirror.device, list(zip(places, stored, strict=True)))
