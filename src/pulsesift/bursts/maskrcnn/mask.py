"""A mask as runs of pixels along its rows. A sweep fills under a thousandth of its picture."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
"""Left, top, right and bottom. The pixel in row `r` and column `c` reaches from (c, r) to (c + 1, r + 1)."""


@dataclass(frozen=True, eq=False)
class Mask:
    runs: NDArray[np.int64]
    """(run, 3): row, first column and stop column; in order, and none empty or touching another."""

    @classmethod
    def of_pixels(cls, is_lit: NDArray[np.bool_], top: int = 0, left: int = 0) -> "Mask":
        """`is_lit` is (row, column), and starts at row `top` and column `left`."""
        rows, edges = np.nonzero(np.diff(is_lit, axis=1, prepend=False, append=False))
        return cls(np.stack([top + rows[::2], left + edges[::2], left + edges[1::2]], axis=1))

    @classmethod
    def of_polygons(cls, polygons: Iterable[NDArray[np.float64]], height: int, width: int) -> "Mask":
        """The pixels whose centres lie inside any polygon, each (corner, 2) of column and row."""
        spans = np.concatenate([_spans_inside(polygon, height, width) for polygon in polygons])
        spans = spans[np.argsort(spans[:, 0])]
        starts, stops = spans[:, 0], np.maximum.accumulate(spans[:, 1])
        is_first = starts > np.append(-1, stops[:-1])
        rows, firsts = np.divmod(starts[is_first], width + 1)
        return cls(np.stack([rows, firsts, stops[np.roll(is_first, -1)] % (width + 1)], axis=1))

    @cached_property
    def area(self) -> int:
        return int(np.sum(self.runs[:, 2] - self.runs[:, 1]))

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        rows, firsts, stops = self.runs.T
        return int(firsts.min()), int(rows[0]), int(stops.max()), int(rows[-1]) + 1

    def moved(self, columns: int) -> "Mask":
        return Mask(self.runs + np.array([0, columns, columns]))

    def stretched(self, factor: int) -> "Mask":
        return Mask(self.runs * np.array([1, factor, factor]))

    def within(self, width: int) -> "Mask":
        """The part in the first `width` columns."""
        runs = np.column_stack([self.runs[:, 0], self.runs[:, 1:].clip(0, width)])
        return Mask(runs[runs[:, 2] > runs[:, 1]])

    def shared_area(self, other: "Mask") -> int:
        if not (self.area and other.area and self.box[0] < other.box[2] and other.box[0] < self.box[2]):
            return 0
        mine, theirs = np.nonzero(self.runs[:, 0, None] == other.runs[:, 0])
        firsts = np.maximum(self.runs[mine, 1], other.runs[theirs, 1])
        stops = np.minimum(self.runs[mine, 2], other.runs[theirs, 2])
        return int(np.maximum(stops - firsts, 0).sum())

    def iou(self, other: "Mask") -> float:
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared)

    def pixels(self, step: int = 1) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Rows and columns of every `step`-th pixel of each run."""
        rows, firsts, stops = self.runs.T
        counts = -(-(stops - firsts) // step)
        along = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(rows, counts), np.repeat(firsts, counts) + step * along


def _spans_inside(polygon: NDArray[np.float64], height: int, width: int) -> NDArray[np.int64]:
    """(run, 2): starts and stops, counted along rows of `width + 1` so that no two rows' runs touch."""
    (x0, y0), (x1, y1) = polygon.T, np.roll(polygon, 1, axis=0).T
    is_above = y0 <= np.arange(height)[:, None] + 0.5
    rows, sides = np.nonzero(is_above != np.roll(is_above, 1, axis=1))
    crossings = x0[sides] + (rows + 0.5 - y0[sides]) / (y1 - y0)[sides] * (x1 - x0)[sides]
    spans = np.sort(rows * (width + 1) + np.ceil(crossings - 0.5).clip(0, width).astype(np.int64))
    return spans.reshape(-1, 2)[spans[1::2] > spans[::2]]
