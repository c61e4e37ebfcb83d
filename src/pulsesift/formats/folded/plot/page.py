"""Find prepfold's page in a picture. Places are fractions of the page, from its lower left corner."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.kernel import kernel


class Box(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float


TIME_PHASE = Box(0.06, 0.27, 0.09, 0.68)
FREQ_PHASE = Box(0.44, 0.66, 0.30, 0.68)
DM_CURVE = Box(0.44, 0.66, 0.09, 0.22)
ASPECT = 11 / 8.5
TICK, SMALL_TICK = 0.012, 0.0105
"""The long ticks of the time-phase panel and of the middle two, in page heights. Short ones are half."""
# Line plots, whose frames have paper on both sides. The first adjoins the time-phase panel.
_FRAMES_WITH_BANDS = (
    Box(0.27, 0.36, 0.09, 0.68),
    DM_CURVE,
    Box(0.74, 0.94, 0.41, 0.51),
    Box(0.74, 0.94, 0.58, 0.68),
)
_FRAMES_OF_TIME_SERIES = (
    Box(0.27, 0.39, 0.09, 0.68),
    Box(0.51, 0.82, 0.49, 0.63),
    Box(0.82, 0.93, 0.09, 0.49),
)
FAINTEST_INK = 0.12
"""A line thinner than a pixel, shared by two, is still this dark."""
_SHORTEST_FRAME_PIXELS = 120
_MOST_GUESSES = 12


@dataclass(frozen=True, eq=False)
class Page:
    """An upright picture. Pixel k covers positions k to k + 1, and rows count from the bottom."""

    darkness: NDArray[np.uint8]
    """(row, column); 0 is white."""
    x_origin: float
    width: float
    y_origin: float
    height: float
    has_bands: bool

    def x(self, place: float) -> float:
        return self.x_origin + place * self.width

    def y(self, place: float) -> float:
        return self.y_origin + place * self.height

    @property
    def line_reach(self) -> float:
        """Pixels from the middle of a line to the middle of the last pixel that it may darken."""
        return 0.0006 * self.height + 0.9

    def ink(self, rows: range, columns: range) -> NDArray[np.float64]:
        """From 0 (paper, also beyond the picture) to 1 (line)."""
        ink = np.zeros((len(rows), len(columns)))
        row, column = max(rows.start, 0), max(columns.start, 0)
        part = self.darkness[row : max(rows.stop, 0), column : max(columns.stop, 0)] / 255
        target = ink[row - rows.start :, column - columns.start :]
        target[: part.shape[0], : part.shape[1]] = part
        return ink

    def pixels(self, box: Box, margin: float = 0.0) -> tuple[range, range]:
        """The rows and columns whose middles lie `margin` pixels or more inside."""
        return (
            between(self.y(box.bottom) + margin, self.y(box.top) - margin),
            between(self.x(box.left) + margin, self.x(box.right) - margin),
        )


def between(start: float, stop: float) -> range:
    return range(math.ceil(start - 0.5), math.floor(stop + 0.5))


def middles(pixels: range) -> NDArray[np.float64]:
    return np.arange(pixels.start, pixels.stop, dtype=np.float64) + 0.5


def find_page(darkness: NDArray[np.uint8]) -> Page:
    """`darkness` is (row, column) from the top, at any multiple of 90 degrees."""
    for quarter_turns in (0, 3, 1, 2):
        for guess in _guesses(np.ascontiguousarray(np.rot90(darkness, quarter_turns)[::-1])):
            if (page := _fitted(guess)) and (page := _fitted(page)):
                return page
    raise InputError("is not a prepfold plot, or is cropped or too small: its panels were not found")


@kernel
def _longest_runs(is_inked: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The length of each column's longest run, and the row after it."""
    nrows, ncolumns = is_inked.shape
    current = np.zeros(ncolumns, np.int32)
    lengths, ends = current.copy(), current.copy()
    for row in range(nrows):
        for column in range(ncolumns):
            current[column] = current[column] + 1 if is_inked[row, column] else 0
            if current[column] > lengths[column]:
                lengths[column], ends[column] = current[column], row + 1
    return lengths, ends


def _guesses(darkness: NDArray[np.uint8]) -> Iterator[Page]:
    """The tallest lines that stand level are the sides of the time-phase panel and its neighbour."""
    lengths, ends = _longest_runs(darkness > round(255 * FAINTEST_INK))
    starts = ends - lengths
    is_untried = lengths >= _SHORTEST_FRAME_PIXELS
    for _ in range(_MOST_GUESSES):
        if not is_untried.any():
            return
        tallest = np.argmax(lengths * is_untried)
        # A tick, or a label that touches, lengthens some of them.
        slack = 0.06 * lengths[tallest]
        is_level = (np.abs(starts - starts[tallest]) < slack) & (np.abs(ends - ends[tallest]) < slack)
        is_untried &= ~is_level
        left, right = np.flatnonzero(is_level)[[0, -1]]
        height = (lengths[right] - 1) / (TIME_PHASE.top - TIME_PHASE.bottom)
        y_origin = starts[right] + 0.5 - TIME_PHASE.bottom * height
        for has_bands, frames in ((True, _FRAMES_WITH_BANDS), (False, _FRAMES_OF_TIME_SERIES)):
            span, place = right - left - 0.001 * height, frames[0].right
            # Shrinking a picture can lose a line: the last two guesses do without the right or left one.
            for width, last in (
                (span / (place - TIME_PHASE.left), place),
                (span / (TIME_PHASE.right - TIME_PHASE.left), TIME_PHASE.right),
                (ASPECT * height, place),
            ):
                if 0.6 < width / height / ASPECT < 1.6:
                    x_origin = right + 0.5 - 0.0005 * height - last * width
                    yield Page(darkness, x_origin, width, y_origin, height, has_bands)


def _fitted(page: Page) -> Page | None:
    """Placed to a fraction of a pixel by the frames of the line plots; None if they are not there."""
    reach = 0.006 * page.width + 2
    uprights, levels = [], []
    for box in _FRAMES_WITH_BANDS if page.has_bands else _FRAMES_OF_TIME_SERIES:
        rows, columns = page.pixels(box)
        for place in (box.left, box.right):
            across = between(page.x(place) - reach, page.x(place) + reach)
            uprights.append((place, _line(page.ink(rows, across).T, across)))
        for place in (box.bottom, box.top):
            across = between(page.y(place) - reach, page.y(place) + reach)
            levels.append((place, _line(page.ink(across, columns), across)))
    x_fit, y_fit = _straight_fit(uprights), _straight_fit(levels)
    if x_fit is None or y_fit is None:
        return None
    return replace(page, width=x_fit[0], x_origin=x_fit[1], height=y_fit[0], y_origin=y_fit[1])


def _line(ink: NDArray[np.float64], across: range) -> float:
    """The position of a lone line along the second axis; NaN if there is none."""
    # A quantile that ticks, labels and curves do not reach.
    section = np.sort(ink, axis=1)[:, ink.shape[1] // 4]
    if section.max() < FAINTEST_INK or max(section[0], section[-1]) > FAINTEST_INK / 2:
        return math.nan
    return float(np.average(middles(across), weights=section))


def _straight_fit(lines: list[tuple[float, float]]) -> tuple[float, float] | None:
    """Pixels a page and the origin, from the places and positions of lines."""
    places, positions = np.array([line for line in lines if not math.isnan(line[1])]).reshape(-1, 2).T
    if len(places) < len(lines) / 2 or len(set(places)) < 3:
        return None
    size, origin = np.polyfit(places, positions, 1)
    is_close = np.abs(origin + size * places - positions).max() < 1 + 0.001 * size
    return (float(size), float(origin)) if is_close else None
