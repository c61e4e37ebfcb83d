"""From the file to a `Fold`."""

import math
from io import FileIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.files import check_size, one_line
from pulsesift.formats.folded.plot.bestprof import period_and_dm
from pulsesift.formats.folded.plot.curves import read_dm_curve, read_profile
from pulsesift.formats.folded.plot.greyscale import read_greyscales
from pulsesift.formats.folded.plot.labels import printed_dm, printed_dm_axis, printed_period_s
from pulsesift.formats.folded.plot.page import Box, Page, find_page

SUFFIXES = (".png",)
MAX_PIXELS = 40_000_000
"""An A4 page at 600 dots an inch has 35 million."""
MAX_SIDE_PIXELS = 20_000
MAX_FILE_BYTES = 1 << 25
_AGREEMENT = 0.8
_FEWEST_GREYS = 8
_TITLE = Box(0.07, 0.25, 0.943, 0.951)
_OLD_TITLE = Box(0.07, 0.25, 0.963, 0.971)


def recognises(opening: bytes) -> bool:
    return opening.startswith(b"\x89PNG\r\n\x1a\n")


def read(file: FileIO, size: int) -> Fold:
    check_size(size, MAX_FILE_BYTES, "a plot")
    page = find_page(_darkness(file))
    is_old = _is_old(page)
    time_phase, freq_phase = read_greyscales(page, band_turns=1 if is_old else 2)
    dm_curve = read_dm_curve(page) if page.has_bands else None
    axis = printed_dm_axis(page) if page.has_bands else None
    period_s, dm = period_and_dm(Path(str(file.name)))
    return Fold(
        profile=_sharper(read_profile(page, time_phase.shape[1], is_old), time_phase),
        dm_curve=dm_curve,
        dms=None if axis is None or dm_curve is None else np.linspace(*axis, len(dm_curve)),
        time_phase=time_phase,
        freq_phase=freq_phase,
        period_s=printed_period_s(page) if math.isnan(period_s) else period_s,
        dm=printed_dm(page) if math.isnan(dm) else dm,
    )


def _sharper(traced: NDArray[np.float64], time_phase: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of the rows, unless it disagrees with the traced line.

    The line's thickness blurs it. The sum suffers where rows were scaled apart, where one row takes all the
    levels of grey, and where a narrow pulse falls between pixels.
    """
    summed = time_phase.sum(axis=0)
    has_greys = np.median(np.ptp(time_phase, axis=1)) >= _FEWEST_GREYS
    smoothed = [2 * profile + np.roll(profile, 1) + np.roll(profile, -1) for profile in (traced, summed)]
    return summed if has_greys and np.corrcoef(smoothed[0], smoothed[1])[0, 1] > _AGREEMENT else traced


def _darkness(file: FileIO) -> NDArray[np.uint8]:
    """(row, column), 0 for white. Transparent parts are white."""
    from PIL import Image, PngImagePlugin

    try:
        image: Image.Image = PngImagePlugin.PngImageFile(file)
        if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE_PIXELS:
            raise InputError(
                f"has {image.width} x {image.height} pixels;"
                f" the limit is {MAX_PIXELS:,}, and {MAX_SIDE_PIXELS:,} on a side"
            )
        if image.mode.startswith("I"):
            return ~(np.asarray(image) >> 8).astype(np.uint8)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return ~np.asarray(image.convert("L"))
    except InputError:
        raise
    # Pillow's decoder raises half a dozen unrelated types.
    except Exception as error:
        raise InputError(f"is a damaged PNG file ({one_line(str(error).encode())[:80]})") from None


def _is_old(page: Page) -> bool:
    """Until August 2007 the sub-bands showed one turn, and the titles stood a line higher."""
    return bool(page.ink(*page.pixels(_OLD_TITLE)).sum() > 3 * page.ink(*page.pixels(_TITLE)).sum() + 5)
