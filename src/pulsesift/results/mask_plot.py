"""The plot of what cleaning took out of a stream: one panel a stage."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.results.masks import StageMask, channel_edges_mhz, stage_masks, subband_edges_mhz
from pulsesift.results.records import StreamReport
from pulsesift.results.sheet import (
    ACCENT,
    BLUE,
    MUTED,
    Sheet,
    cells_at,
    house_style,
    pixel_centres,
    printable,
)

_KEY = {"channels left out": BLUE, "impulses turned down": ACCENT, "no data": "#868e96"}
_LEFT, _TOP, _WIDTH = 84, 100, 1000
_FIRST_HEIGHT, _LATER_HEIGHT, _SPACING = 280, 110, 30
_COLUMNS_AT_ONCE = 20


def plot_masks(streams: Mapping[Path, StreamReport]) -> Iterator[Path]:
    """Draw each stream's mask, and yield its path once it is written."""
    sheet_for = functools.cache(MaskSheet)
    with house_style():
        for path, stream in streams.items():
            # A live search that was killed has left none.
            if stages := stage_masks(stream):
                sheet_for(len(stages)).draw(path, stream, stages)
            yield path


class MaskSheet:
    def __init__(self, stage_count: int) -> None:
        heights = [_FIRST_HEIGHT] + [_LATER_HEIGHT] * (stage_count - 1)
        bottom = _TOP + sum(heights) + _SPACING * (stage_count - 1)
        sheet = self._sheet = Sheet(_LEFT + _WIDTH + 28, bottom + 60)
        sheet.label(_LEFT, 36, "Interference mask", size=17, weight="bold")
        self._file = sheet.field(_LEFT, 60, color=MUTED)
        for left, (meaning, colour) in zip((590, 770, 1000), _KEY.items(), strict=True):
            sheet.label(left, 36, f"■ {meaning}", color=colour)
        sheet.label(24, (_TOP + bottom) / 2, "Frequency (MHz)", rotation=90, ha="center", va="center")
        sheet.label(_LEFT + _WIDTH / 2, bottom + 44, "Time from the start (s)", ha="center")
        self._panels, self._captions = [], []
        top = _TOP
        for height in heights:
            ticks = (8 if top + height == bottom else 0, 5 if top == _TOP else 3)
            self._panels.append(sheet.panel(_LEFT, top, _WIDTH, height, ticks))
            self._captions.append(sheet.field(_LEFT, top - 7, size=10))
            top += height + _SPACING

    def draw(self, path: Path, stream: StreamReport, stages: list[StageMask]) -> None:
        more = f" and {len(stream.files) - 1} more" if len(stream.files) > 1 else ""
        self._file.set_text(printable(stream.files[0].name, 90) + more)
        pictures = {}
        for axes, caption, stage in zip(self._panels, self._captions, stages, strict=True):
            layers = mask_layers(axes, stage, stream.observation)
            left_out = float(layers[0].mean())
            caption.set_text(f"At {1e3 * stage.tsamp_s:.4g} ms a sample: {left_out:.1%} of the band left out")
            pictures[axes] = _blend(layers)
        self._sheet.save(path, pictures)


def mask_layers(axes: Axes, stage: StageMask, observation: Observation) -> list[NDArray[np.float32]]:
    """The share of each pixel that is masked, (row, column) or (1, column), in the order of the key."""
    channel_edges = channel_edges_mhz(observation)
    axes.set_xlim(0, observation.duration_s)
    axes.set_ylim(channel_edges.min(), channel_edges.max())
    times_s, freqs_mhz = pixel_centres(axes)
    edges_s = np.linspace(0, observation.duration_s, len(times_s) + 1)
    edges_mhz = np.linspace(channel_edges.max(), channel_edges.min(), len(freqs_mhz) + 1)

    # Rows run from the top, so a rising band is turned over.
    order = slice(None, None, -1 if observation.is_rising else 1)
    row_edges = cells_at(channel_edges[order], edges_mhz)
    tiles = cells_at(np.append(stage.tile_start_s, np.inf), edges_s)
    row_edges[-1], tiles[-1] = observation.nchan, len(stage.channels)
    spans = list(zip(tiles[:-1].tolist(), np.maximum(tiles[1:], tiles[:-1] + 1).tolist(), strict=True))

    @functools.cache
    def channel_column(first: int, stop: int) -> NDArray[np.float32]:
        bits = np.unpackbits(stage.channels[first:stop], axis=1, count=observation.nchan)
        return _means(bits.mean(axis=0, dtype=np.float32)[order], row_edges)

    channels = np.stack([channel_column(*span) for span in spans], axis=1)
    impulses = _bit_means(stage.impulses, edges_s / stage.run_s)
    gaps = _bit_means(stage.gaps[None], edges_s / stage.tsamp_s)
    return [channels, impulses[cells_at(subband_edges_mhz(observation), freqs_mhz)], gaps]


def _means(values: NDArray, edges: NDArray[np.intp]) -> NDArray[np.float32]:
    """Means between indices along the last axis; where two are equal, the value there."""
    sums = np.add.reduceat(values[..., : max(edges[-1], edges[-2] + 1)], edges[:-1], -1, np.float32)
    return (sums / np.maximum(np.diff(edges), 1)).astype(np.float32)


def _bit_means(packed: NDArray[np.uint8], edges: NDArray[np.float64]) -> NDArray[np.float32]:
    """(row, column): the share of bits set between `edges`. Few are unpacked at once, to bound memory."""
    bits = np.minimum(edges.astype(np.intp), 8 * packed.shape[1] - 1)
    bits[-1] = np.ceil(edges[-1].round(6))
    parts = []
    for column in range(0, len(bits) - 1, _COLUMNS_AT_ONCE):
        part = bits[column : column + _COLUMNS_AT_ONCE + 1]
        first_byte = part[0] // 8
        unpacked = np.unpackbits(packed[:, first_byte : part[-1] // 8 + 1], axis=1)
        parts.append(_means(unpacked, part - 8 * first_byte))
    return np.concatenate(parts, axis=1)


def _blend(layers: list[NDArray[np.float32]]) -> NDArray[np.uint8]:
    planes = np.full((4, *layers[0].shape), 255, np.float32)
    for share, colour in zip(layers, _KEY.values(), strict=True):
        # The root keeps one channel among dozens in a pixel visible.
        opacity = np.sqrt(share)
        for plane, level in zip(planes[:3], to_rgba(colour)[:3], strict=True):
            plane += opacity * (255 * level - plane)
    return np.moveaxis(planes.astype(np.uint8), 0, -1)
