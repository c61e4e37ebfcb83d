"""The mask that cleaning applied to a stream, joined up in time and saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.disk import whole_or_not_at_all
from pulsesift.observation import Observation
from pulsesift.results.records import StreamReport
from pulsesift.results.stamp import stamp_for
from pulsesift.signal.bandpass import RUN
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.ring import subband_size


@dataclass(frozen=True)
class StageMask:
    """All tiles of one cleaning stage. Bits are packed along the last axis, for `numpy.unpackbits`."""

    tsamp_s: float
    run_s: float
    tile_start_s: NDArray[np.float64]
    tile_length_s: NDArray[np.float64]
    channels: NDArray[np.uint8]
    """(tile, channel): set where the channel was left out."""
    impulses: NDArray[np.uint8]
    """(sub-band, run): set where an impulse was turned down. Bits past the end of the data are padding."""
    gaps: NDArray[np.uint8]
    """(sample,): set where no channel had data."""

    @classmethod
    def of(cls, tiles: list[TileMask], observation: Observation) -> "StageMask":
        """`tiles` are in order. All but the last end on a whole byte, so their bits can stay packed."""
        tsamp_s = tiles[0].factor * observation.tsamp_s
        return cls(
            tsamp_s,
            RUN * tsamp_s,
            tsamp_s * np.array([tile.start for tile in tiles]),
            tsamp_s * np.array([tile.count for tile in tiles]),
            np.stack([tile.channels for tile in tiles]),
            np.concatenate([tile.impulses for tile in tiles], axis=1),
            np.concatenate([tile.gaps for tile in tiles]),
        )


def stage_masks(stream: StreamReport) -> list[StageMask]:
    """Finest time resolution first."""
    tiles = list(stream.masks)
    return [
        StageMask.of([tile for tile in tiles if tile.factor == factor], stream.observation)
        for factor in sorted({tile.factor for tile in tiles})
    ]


def channel_edges_mhz(observation: Observation) -> NDArray[np.float64]:
    """(channel + 1,), in the data's own order."""
    freqs = observation.freqs_mhz
    half = observation.channel_width_mhz * (0.5 if observation.is_rising else -0.5)
    return np.concatenate([freqs[:1] - half, (freqs[1:] + freqs[:-1]) / 2, freqs[-1:] + half])


def subband_edges_mhz(observation: Observation) -> NDArray[np.float64]:
    """(sub-band + 1,), in the data's own order."""
    nchan = observation.nchan
    return channel_edges_mhz(observation)[[*range(0, nchan, subband_size(nchan)), nchan]]


def save_masks(path: Path, stream: StreamReport) -> None:
    """Write an `.npz` with the frequencies, and each field of stage `k` as `stage{k}_{field}`."""
    stages = stage_masks(stream)
    arrays: dict[str, Any] = {
        "stamp": stamp_for(path),
        "freqs_mhz": stream.observation.freqs_mhz,
        "subband_edges_mhz": subband_edges_mhz(stream.observation),
        "stage_count": len(stages),
    }
    for index, stage in enumerate(stages):
        arrays |= {f"stage{index}_{name}": value for name, value in vars(stage).items()}
    with whole_or_not_at_all(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, **arrays)
