"""A Matplotlib figure laid out in pixels, made to be filled and saved many times over.

What never changes is drawn once. Images go straight into the canvas, which skips Matplotlib's resampling.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from pulsesift.results.png import write_png

INK, MUTED, ACCENT, BLUE = "#1b1f24", "#5c6670", "#e8590c", "#1c5d99"
_DPI = 100
_STYLE = {
    "font.size": 11,
    "text.color": INK,
    "text.parse_math": False,
    # Fitting glyphs to the pixel grid is slow, and is redone for every string.
    "text.hinting": "no_hinting",
    "axes.edgecolor": INK,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "legend.frameon": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Our own style, whatever the user's matplotlibrc says. Hold it while making and saving a sheet."""
    with matplotlib.rc_context():
        settings: Any = matplotlib.rcParams
        defaults = matplotlib.rcParamsDefault
        settings.update({key: defaults[key] for key in defaults if key != "backend"} | _STYLE)
        yield


def printable(text: str, longest: int) -> str:
    """`text` in glyphs that the font has, with its middle cut out if it is too long."""
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"
    font = get_font(findfont(FontProperties()))
    return "".join(char if char.isprintable() and font.get_char_index(ord(char)) else "?" for char in text)


def pixel_centres(axes: Axes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The data coordinates of a panel's columns from the left, and of its rows from the top."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    width, height = round(axes.bbox.width), round(axes.bbox.height)
    return np.linspace(left, right, 2 * width + 1)[1::2], np.linspace(top, bottom, 2 * height + 1)[1::2]


def cells_at(edges: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.intp]:
    """The cell nearest to each point. `edges` rise or fall, not always evenly."""
    return np.digitize(points, edges[1:-1]) if edges[0] < edges[-1] else np.digitize(-points, -edges[1:-1])


class Sheet:
    """Positions are in pixels from the top left corner."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.figure = Figure((width / _DPI, height / _DPI), _DPI)
        self._canvas = FigureCanvasAgg(self.figure)
        self._changing: list[Artist] = []
        self._background: NDArray[np.uint8] | None = None

    def label(self, x: float, y: float, text: str, **style: Any) -> Text:
        """Text that is the same on every copy."""
        return self.figure.text(x / self.width, 1 - y / self.height, text, **style)

    def field(self, x: float, y: float, **style: Any) -> Text:
        """Text to be set for each copy."""
        text = self.label(x, y, "", animated=True, **style)
        self._changing.append(text)
        return text

    def panel(self, left: int, top: int, width: int, height: int, ticks: tuple[int, int] = (6, 5)) -> Axes:
        """Transparent axes with at most about `ticks` ticks along x and y."""
        corner = (left / self.width, 1 - (top + height) / self.height)
        axes = self.figure.add_axes((*corner, width / self.width, height / self.height), animated=True)
        axes.patch.set_visible(False)
        # Fixed places spare Matplotlib from measuring every tick label to find room.
        axes.set_title("", y=1)
        for axis, count in zip((axes.xaxis, axes.yaxis), ticks, strict=True):
            axis.set_label_coords(0, 0)
            if count:
                axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
            else:
                axis.set_visible(False)
        self._changing.append(axes)
        return axes

    def save(self, path: Path, images: dict[Axes, NDArray[np.uint8]] | None = None) -> None:
        """`images` are (row, column, RGBA), each of its panel's size, and lie under what the panel draws."""
        if self._background is None:
            self._canvas.draw()
            self._background = np.array(self._canvas.buffer_rgba())
        pixels = np.asarray(self._canvas.buffer_rgba())
        pixels[:] = self._background
        for axes, image in (images or {}).items():
            left, top = round(axes.bbox.x0), self.height - round(axes.bbox.y1)
            pixels[top : top + image.shape[0], left : left + image.shape[1]] = image
        for artist in self._changing:
            self.figure.draw_artist(artist)
        write_png(path, pixels)
