"""Read numbers in PGPLOT's default font, where their place and size are known.

The strokes are those of the simplex Roman font that Dr. A. V. Hershey drew at the U.S. National Bureau of
Standards. Lengths are in its units, in which a digit is 21 high.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pulsesift.formats.folded.plot.page import ASPECT, FAINTEST_INK, Page

STROKES = {
    "0": "9,21 6,20 4,17 3,12 3,9 4,4 6,1 9,0 11,0 14,1 16,4 17,9 17,12 16,17 14,20 11,21 9,21",
    "1": "6,17 8,18 11,21 11,0",
    "2": "4,16 4,17 5,19 6,20 8,21 12,21 14,20 15,19 16,17 16,15 15,13 13,10 3,0 17,0",
    "3": "5,21 16,21 10,13 13,13 15,12 16,11 17,8 17,6 16,3 14,1 11,0 8,0 5,1 4,2 3,4",
    "4": "13,21 3,7 18,7 | 13,21 13,0",
    "5": "15,21 5,21 4,12 5,13 8,14 11,14 14,13 16,11 17,8 17,6 16,3 14,1 11,0 8,0 5,1 4,2 3,4",
    "6": "16,18 15,20 12,21 10,21 7,20 5,17 4,12 4,7 5,3 7,1 10,0 11,0 14,1 16,3 17,6 17,7 16,10 14,12 "
    "11,13 10,13 7,12 5,10 4,7",
    "7": "17,21 7,0 | 3,21 17,21",
    "8": "8,21 5,20 4,18 4,16 5,14 7,13 11,12 14,11 16,9 17,7 17,4 16,2 15,1 12,0 8,0 5,1 4,2 3,4 3,7 4,9 "
    "6,11 9,12 13,13 15,14 16,16 16,18 15,20 12,21 8,21",
    "9": "16,14 15,11 13,9 10,8 9,8 6,9 4,11 3,14 3,15 4,18 6,20 9,21 10,21 13,20 15,18 16,14 16,9 15,4 "
    "13,1 10,0 8,0 5,1 4,3",
    ".": "5,2 4,1 5,0 6,1 5,2",
    "(": "11,25 9,23 7,20 5,16 4,11 4,7 5,2 7,-2 9,-5 11,-7",
}
"""Lines through x,y points; a bar lifts the pen."""
WIDTHS = dict.fromkeys("0123456789", 20) | {".": 10, "(": 14}
UNIT = 0.7 / 40 / 32.5
"""Of the page's height, at the size of prepfold's small print."""
_HEIGHTS = np.arange(-5, 26)
_LONGEST_NUMBER = 16
_LEAST_LIKENESS = 0.7
_MOST_JITTER = 3


class Line:
    """A strip of print that starts at the place (`x`, `y`) on its baseline and is `length` units long."""

    def __init__(self, page: Page, x: float, y: float, length: int) -> None:
        unit = UNIT * page.height
        # Strokes drawn without antialiasing move by up to half a pixel.
        self._jitter = min(round(0.5 / unit) + 1, _MOST_JITTER)
        self._glyphs = _glyphs(round(float(np.hypot(1.0, 0.5 / unit)), 1))
        ups = np.arange(_HEIGHTS[0] - self._jitter, _HEIGHTS[-1] + self._jitter + 1)
        alongs = np.arange(-self._jitter, length + self._jitter)
        rows, by_row = _interpolation(page.y(y) + ups * unit)
        columns, by_column = _interpolation(page.x(x) + alongs * UNIT / ASPECT * page.width)
        self._ink = by_row @ page.ink(rows, columns) @ by_column.T

    def is_blank(self, start: int, stop: int) -> bool:
        """Between baseline and digits' tops, whatever the lines above and below hang into the strip."""
        body = self._ink[self._jitter - _HEIGHTS[0] :][:20, self._jitter + start : self._jitter + stop]
        return bool(body.size and body.max() <= max(0.3 * self._ink.max(), FAINTEST_INK))

    def read(self, start: int) -> tuple[str, float]:
        """The text up to a blank or a bracket, empty if it is anything else; and how sure its worst sign is.

        That is the misfit of the second best sign over that of the best, so 1 is a toss-up.
        """
        text, sureness = "", np.inf
        while not text.endswith("(") and not self.is_blank(start + 3, start + 16):
            if len(text) == _LONGEST_NUMBER or start + 20 + 2 * self._jitter > self._ink.shape[1]:
                return "", 0.0
            (second, _), (best, sign) = sorted((self._likeness(sign, start), sign) for sign in WIDTHS)[-2:]
            if best < _LEAST_LIKENESS:
                return "", 0.0
            sureness = min(sureness, (1 - second) / (1.001 - best))
            text, start = text + sign, start + WIDTHS[sign]
        return text, sureness

    def _likeness(self, sign: str, start: int) -> float:
        """The best correlation nearby."""
        glyph = self._glyphs[sign]
        around = self._ink[:, start : start + WIDTHS[sign] + 2 * self._jitter]
        windows = sliding_window_view(around, glyph.shape).reshape(-1, glyph.size)
        spreads = windows.std(axis=1) * np.sqrt(glyph.size) + 1e-9
        return float((windows @ glyph.ravel() / spreads).max())


def _interpolation(positions: NDArray[np.float64]) -> tuple[range, NDArray[np.float64]]:
    """The pixels around rising `positions`, and the weights (position, pixel) that sample them."""
    pixels = range(int(np.floor(positions[0])) - 1, int(positions[-1]) + 2)
    reach = max(1.0, positions[1] - positions[0])
    return pixels, np.maximum(1 - np.abs(positions[:, None] - np.array(pixels) - 0.5) / reach, 0)


def strokes_of(sign: str) -> list[NDArray[np.float64]]:
    """Each is (point, 2)."""
    return [
        np.array([point.split(",") for point in line.split()], float) for line in STROKES[sign].split("|")
    ]


@lru_cache
def _glyphs(blur: float) -> dict[str, NDArray[np.float64]]:
    """Each sign as (height, width), with no mean and unit length."""
    glyphs = {}
    for sign, width in WIDTHS.items():
        dabs = np.concatenate([_dabs(stroke) for stroke in strokes_of(sign)])
        across = np.exp(-0.5 * ((np.arange(width) - dabs[:, :1]) / blur) ** 2)
        glyph = np.exp(-0.5 * ((_HEIGHTS - dabs[:, 1:]) / blur) ** 2).T @ across
        glyph -= glyph.mean()
        glyphs[sign] = glyph / np.linalg.norm(glyph)
    return glyphs


def _dabs(stroke: NDArray[np.float64]) -> NDArray[np.float64]:
    """Points half a unit apart along a stroke."""
    lengths = np.append(0, np.cumsum(np.linalg.norm(np.diff(stroke, axis=0), axis=1)))
    return np.transpose([np.interp(np.arange(0, lengths[-1] + 0.1, 0.5), lengths, axis) for axis in stroke.T])
