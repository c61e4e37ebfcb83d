"""Outline a simulated burst in its picture, as someone who draws masks would."""

import numpy as np

from pulsesift.bursts.maskrcnn.picture import Grid
from pulsesift.simulate import Track
from pulsesift.simulate.footprint import MASK_LEVEL
from pulsesift.training.maskrcnn.coco import Outline

_THINNEST_PIXELS = 7.0
"""Measured across the sweep. The drawn masks of CRAFTS-FRT are about this thick."""
_FEWEST_ROWS = 4
_ROWS_A_CORNER = 12


def outline(track: Track, grid: Grid) -> Outline | None:
    """One polygon from the burst's highest bright row to its lowest, unless the picture misses it."""
    rows, observation, footprint = grid.rows, grid.observation, track.footprint
    highest, lowest = (observation.channels_at(ranks) for ranks in (rows.edges[:-1], rows.edges[1:] - 1))
    ends_s = footprint.outline_s(np.concatenate([highest, lowest]), track.burst.toa_s)
    starts, stops = grid.place(ends_s[: len(highest), 0]), grid.place(ends_s[len(highest) :, 1])
    centres = (starts + stops) / 2
    slopes = np.gradient(track.burst.dm * rows.unit_delays_s / grid.column_s)
    reaches = np.maximum(stops - starts, _THINNEST_PIXELS * np.hypot(1, slopes)) / 2

    ranked = footprint.fluence[observation.channels_at(np.arange(observation.nchan))]
    fluence = np.add.reduceat(ranked, rows.edges[:-1]) / np.diff(rows.edges)
    # Against the brightness of a typical photon's row, so that one bright scintle does not hide the others.
    is_bright = fluence > MASK_LEVEL * (fluence @ fluence) / fluence.sum()
    lit = np.flatnonzero(is_bright & (centres > 0) & (centres < grid.columns))
    if not len(lit) or lit[-1] - lit[0] + 1 < _FEWEST_ROWS:
        return None
    places = np.linspace(lit[0], lit[-1] + 1, (lit[-1] - lit[0]) // _ROWS_A_CORNER + 2)
    middles = np.arange(len(centres)) + 0.5
    centre, reach = (np.interp(places, middles, values) for values in (centres, reaches))
    columns = np.concatenate([centre - reach, (centre + reach)[::-1]]).clip(0, grid.columns)
    corners = np.stack([columns, np.concatenate([places, places[::-1]])], axis=1)
    return Outline(corners, track.burst.dm, track.burst.snr)
