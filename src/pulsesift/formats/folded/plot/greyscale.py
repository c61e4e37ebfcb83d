"""Turn the two greyscale panels back into rows and bins."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import FEWEST_BINS
from pulsesift.formats.folded.plot.page import (
    ASPECT,
    FREQ_PHASE,
    SMALL_TICK,
    TICK,
    TIME_PHASE,
    Box,
    Page,
    middles,
)

_MOST_CELLS = 2048
_NEIGHBOURS = 8
_CONTRAST = 5.0


def read_greyscales(page: Page, band_turns: int) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
    """The time-phase and frequency-phase views, earliest and lowest first, in levels of grey.

    Where the picture does not resolve rows or bins, there is one for each pixel.
    """
    time = _Panel(page, TIME_PHASE, 2)
    time.hide_sides()
    for tick in range(1, 20):
        length = TICK / (2 if tick % 5 else 1)
        time.hide_tick(tick / 19.99, length, at_top=True)
        time.hide_tick(tick / 19.99, length, at_top=False)
    edges = time.rows.edges
    # In a picture that was never resized, the step between two rows lies between two pixels.
    is_sharp = np.minimum(edges[1:], edges[:-1]).sum() < 0.05 * edges.sum()
    panels = [time, _band_panel(page, band_turns)] if page.has_bands else [time]
    nbins = time.columns.count_cells(is_sharp, FEWEST_BINS) or time.columns.most_cells
    views = [
        panel.cells(panel.rows.count_cells(is_sharp, 2) or panel.rows.most_cells, nbins) for panel in panels
    ]
    return views[0], views[1] if page.has_bands else None


def _band_panel(page: Page, turns: int) -> "_Panel":
    """Its ticks point inwards only along the top, on an axis that runs a hundredth of a turn further."""
    panel = _Panel(page, FREQ_PHASE, turns)
    for tick in range(11):
        place = (tick * turns / 10 + 0.01) / (turns + 0.02)
        panel.hide_tick(place, SMALL_TICK / (2 if tick % 2 else 1), at_top=True)
    return panel


class _Axis:
    """One direction of a panel, across which the same cells are drawn `repeats` times."""

    def __init__(
        self, levels: NDArray[np.float64], pixels: range, ends: tuple[float, float], repeats: int
    ) -> None:
        self.start, self.length, self.repeats = ends[0], ends[1] - ends[0], repeats
        self.middles = middles(pixels)
        self.most_cells = min(int(self.length / repeats), _MOST_CELLS)
        steps = np.abs(np.diff(levels, axis=0))
        # Capped, lest a bright pulse or one bad row outweigh all other edges.
        typical = np.median(steps[steps > 0]) if steps.any() else 1.0
        self.edges = np.minimum(steps, typical).mean(axis=1)
        self.edges[self.edges < 0.02 * self.edges.max()] = 0

    def _comb(self, counts: NDArray[np.int64]) -> NDArray[np.complex128]:
        """How well the edges repeat at each number of cells; the angle says where they lie."""
        turns = (self.middles[:-1] + 0.5 - self.start) / self.length * self.repeats
        return np.exp(2j * np.pi * np.outer(counts, turns)) @ (self.edges - self.edges.mean())

    def count_cells(self, is_sharp: bool, fewest: int) -> int | None:
        """None if the picture does not resolve them."""
        npixels = self.length / self.repeats
        counts = np.arange(1, self.most_cells + 1)
        strengths = np.abs(self._comb(counts))
        around = sliding_window_view(np.pad(strengths, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
        is_possible = (strengths > _CONTRAST * np.median(around, axis=1)) & (counts >= fewest)
        # Cells under two pixels look like fewer, wider ones. Sharp edges can be counted to tell which.
        crowding = np.mean(self.edges > 0.3 * self.edges @ self.edges / self.edges.sum())
        if is_sharp and crowding > 0.4:
            is_possible &= counts >= 0.9 * crowding * npixels
        else:
            # Resizing leaves faint beats between the old pixels and the new.
            is_possible &= (counts <= 0.5 * npixels) & (strengths > 0.15 * self.edges.sum())
        if not is_possible.any():
            return None
        # Multiples of the true count do almost as well.
        return int(counts[np.argmax(is_possible & (strengths >= 0.8 * strengths[is_possible].max()))])

    def weights(self, count: int) -> NDArray[np.float64]:
        """(cell, pixel): the share of each pixel that lies well inside any copy of each cell."""
        size = self.length / self.repeats / count
        comb = self._comb(np.array([count]))[0]
        shift = np.angle(comb) / (2 * np.pi) * size if abs(comb) > 0.1 * self.edges.sum() else 0.0
        centres = self.start + np.clip(shift, -1, 1) + (np.arange(self.repeats * count) + 0.5) * size
        reach = max(size / 2 - 0.7, 0.01)
        overlap = np.clip(reach + 0.5 - np.abs(centres[:, None] - self.middles), 0, min(1, 2 * reach))
        return overlap.reshape(self.repeats, count, -1).sum(axis=0)


class _Panel:
    """The pixels inside a frame, and which of them no tick covers."""

    def __init__(self, page: Page, box: Box, turns: int) -> None:
        self._page = page
        rows, columns = page.pixels(box, page.line_reach)
        self._levels = page.darkness[rows.start : rows.stop, columns.start : columns.stop].astype(np.float64)
        if self._levels.shape != (len(rows), len(columns)):
            raise InputError("is a prepfold plot with part of a panel cropped off")
        self._is_clear = np.ones(self._levels.shape)
        tick = int(TICK * page.height) + 2
        self.rows = _Axis(self._levels[:, tick:-tick], rows, (page.y(box.bottom), page.y(box.top)), 1)
        self.columns = _Axis(
            self._levels[tick:-tick].T, columns, (page.x(box.left), page.x(box.right)), turns
        )

    def hide_sides(self) -> None:
        """The other turn shows the same phases."""
        npixels = int(TICK / ASPECT * self._page.width) + 1
        self._is_clear[:, :npixels] = self._is_clear[:, -npixels:] = 0

    def hide_tick(self, place: float, length: float, at_top: bool) -> None:
        across, along, reach = self.columns, self.rows, self._page.line_reach
        depths = np.abs(along.middles - along.start - at_top * along.length)
        is_beside = np.abs(across.middles - across.start - place * across.length) < reach
        self._is_clear[np.ix_(depths < length * self._page.height + reach, is_beside)] = 0

    def cells(self, nrows: int, nbins: int) -> NDArray[np.float64]:
        """A hidden cell takes the mean of its row, and a hidden row is left flat."""
        by_row, by_bin = self.rows.weights(nrows), self.columns.weights(nbins).T
        seen = by_row @ self._is_clear @ by_bin
        totals = by_row @ (self._levels * self._is_clear) @ by_bin
        row_means = totals.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1e-12)
        # Rounding keeps a zapped row exactly constant.
        return np.where(seen > 0, totals / seen.clip(1e-12), row_means).round(6)
