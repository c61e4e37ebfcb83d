"""Turn a burst's views into pixels in which it shows, however faint or bright it is."""

import math
from dataclasses import replace

import matplotlib
import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Image
from pulsesift.dispersion import delay_s
from pulsesift.results.records import Pulse
from pulsesift.results.sheet import cells_at

NO_DATA = (200, 203, 208, 255)
_VIRIDIS = matplotlib.colormaps["viridis"](np.arange(256), bytes=True)
_COLOURS = np.array([*_VIRIDIS, NO_DATA], np.uint8)
_CLEAR_SIGMA = 2.6
"""A line of pixels this far above the noise catches the eye."""
_DARKEST_SIGMA, _LEAST_PEAK_SIGMA = -1.5, 4.0
_OUTLINE_MARGIN_PIXELS = 6


def column_edges_s(image: Image) -> NDArray[np.float64]:
    return image.start_s + image.tsamp_s * (np.arange(image.values.shape[1] + 1) - 0.5)


def with_masked_rows(image: Image) -> Image:
    """Channels that were left out are stored as zeros, so a row of nothing else has no data."""
    is_masked = ~np.nan_to_num(image.values).any(axis=1, keepdims=True)
    return replace(image, values=np.where(is_masked, np.float32(np.nan), image.values))


def rebin(image: Image, row_factor: int, column_factor: int, centre_s: float) -> Image:
    """Sum cells, keeping unit noise, with one of the new columns centred on `centre_s`."""
    rows, columns = image.values.shape
    first = round((centre_s - image.start_s) / image.tsamp_s - (column_factor - 1) / 2)
    lead = -first % column_factor
    padding = ((0, -rows % row_factor), (lead, -(lead + columns) % column_factor))
    values = np.pad(image.values, padding, constant_values=np.nan)
    cells = values.reshape(len(values) // row_factor, row_factor, -1, column_factor)
    counts = np.isfinite(cells).sum(axis=(1, 3))
    return Image(
        (np.nansum(cells, axis=(1, 3)) / np.sqrt(np.where(counts, counts, np.nan))).astype(np.float32),
        np.append(image.rows[:-1:row_factor], image.rows[-1]),
        image.start_s + ((column_factor - 1) / 2 - lead) * image.tsamp_s,
        column_factor * image.tsamp_s,
    )


def rebin_to_show(image: Image, pulse: Pulse, sweep_s: float, fewest_rows: int) -> Image:
    """The finest binning in which the pulse stands out, or else that in which it comes nearest.

    `sweep_s` is how long the pulse takes to cross the whole image's band.
    """
    rows, columns = image.values.shape
    width_s = pulse.candidate.sweep.width_s
    band_rows = max(1.0, rows * (pulse.freq_hi_mhz - pulse.freq_lo_mhz) / float(np.ptp(image.rows)))

    def pixel_snr(row_factor: int, column_factor: int) -> float:
        spread_s, column_s = math.hypot(width_s, sweep_s * row_factor / rows), column_factor * image.tsamp_s
        overlap = min(spread_s / column_s, column_s / spread_s)
        return pulse.snr * math.sqrt(overlap * width_s / spread_s * min(1, row_factor / band_rows))

    row_factors = [factor for factor in (1, 2, 4, 8) if factor == 1 or rows >= factor * fewest_rows]
    choices = [(row, column) for row in row_factors for column in range(1, max(1, columns // 20) + 1)]
    # A little more contrast is not worth a much coarser picture.
    enough = min(_CLEAR_SIGMA, 0.9 * max(pixel_snr(*choice) for choice in choices))
    clear = [choice for choice in choices if pixel_snr(*choice) >= enough] or [(1, 1)]
    row_factor, column_factor = min(clear, key=lambda choice: (math.prod(choice), choice))
    return rebin(image, row_factor, column_factor, pulse.candidate.sweep.toa_s)


def sample(cells: NDArray, image: Image, times_s: NDArray, rows: NDArray) -> NDArray:
    """The entries of `cells`, laid out as `image` is, under each pixel of a panel."""
    columns = cells.take(cells_at(column_edges_s(image), times_s), axis=1)
    return columns.take(cells_at(image.rows, rows), axis=0)


def colours(values: NDArray[np.float32], peak: float) -> NDArray[np.uint8]:
    """(row, column, RGBA). The scale is linear in the noise and flattens towards a high `peak`."""
    peak = max(peak, _LEAST_PEAK_SIGMA)
    knee = max(2 * _LEAST_PEAK_SIGMA, peak / 4)
    low, high = np.arcsinh(np.array([_DARKEST_SIGMA, peak]) / knee)
    levels = np.clip(255 * (np.arcsinh(values / knee) - low) / (high - low), 0, 255)
    return _COLOURS[np.nan_to_num(levels, nan=len(_COLOURS) - 1).astype(np.intp)]


def peak_along(image: Image, pulse: Pulse, dm: float) -> float:
    """How bright the pulse gets in an image where it has this DM; interference elsewhere must not count."""
    sweep, edges_s = pulse.candidate.sweep, column_edges_s(image)
    track_s = sweep.toa_s + delay_s(dm, image.rows, pulse.observation.top_mhz)[:, None]
    on_pulse = (edges_s[1:] > track_s[:-1] - sweep.width_s) & (edges_s[:-1] < track_s[1:] + sweep.width_s)
    row_peaks = np.where(on_pulse, np.nan_to_num(image.values), 0).max(axis=1)
    return float(np.quantile(row_peaks, 0.93))


def mask_outline(pulse: Pulse, times_s: NDArray, freqs_mhz: NDArray) -> NDArray[np.bool_]:
    """(row, column) of a panel: a line around the mask, set off from it so that the pulse stays in view."""
    instance, observation = pulse.candidate.instance, pulse.observation
    row, pixel = np.nonzero(np.abs(freqs_mhz[:, None] - instance.freqs_mhz) <= instance.pixel_mhz / 2)
    # A pixel of the mask was cut along the sweep, so it slants across its row.
    lags_s = delay_s(instance.box.dm, freqs_mhz[row], observation.top_mhz)
    lags_s -= delay_s(instance.box.dm, instance.freqs_mhz[pixel], observation.top_mhz)
    centres_s = instance.times_s[pixel] + lags_s
    starts, ends = (np.searchsorted(times_s, centres_s + side * instance.pixel_s) for side in (-0.5, 0.5))
    steps = np.zeros((len(freqs_mhz), len(times_s) + 2), np.int16)
    np.add.at(steps, (row, starts), 1)
    np.add.at(steps, (row, ends + 1), -1)
    inside = steps.cumsum(axis=1, dtype=np.int16)[:, : len(times_s)] > 0
    for _ in range(_OUTLINE_MARGIN_PIXELS):
        inside = _grown(inside)
    return _grown(inside) & ~inside


def _grown(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(region, 1)
    tall = padded[:-2] | padded[1:-1] | padded[2:]
    return tall[:, :-2] | tall[:, 1:-1] | tall[:, 2:]
