"""What archives do to a fold: they keep a plot of it, with another program's DM curve, or only some views."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pulsesift.fold import Fold
from pulsesift.signal.rotation import dm_window, stacked_power, turns_per_dm
from pulsesift.simulate.folds.frame import Real
from pulsesift.simulate.randomness import log_uniform, pick


def as_archived(rng: Generator, fold: Fold) -> Fold:
    """`fold` has every view but the DM curve, and its frequencies."""
    assert fold.freqs_mhz is not None and fold.freq_phase is not None and fold.time_phase is not None
    time_phase, freq_phase, freqs_mhz = fold.time_phase, fold.freq_phase, fold.freqs_mhz
    if rng.random() < 0.4:
        turns = turns_per_dm(freqs_mhz, fold.period_s)
        reach = log_uniform(rng, 0.3, 6) / turns.max()
        # The window was laid round the DM at which the search found the candidate, not the best one.
        dms = dm_window(fold.dm + rng.normal(0, 0.1) * reach, reach, pick(rng, (65, 129, 193, 385)))
        curve = stacked_power(freq_phase, np.outer(dms - fold.dm, turns)) ** pick(rng, (1, 1, 1, 0.5))
        fold = replace(fold, dm_curve=curve, freqs_mhz=None)
        if rng.random() < 0.8:
            time_phase, freq_phase = _printed(rng, time_phase), _printed(rng, freq_phase)
        if rng.random() < 0.5:
            fold = replace(fold, period_s=math.nan, dm=math.nan)
    elif rng.random() < 0.1:
        time_phase, freq_phase = _row_by_row(time_phase), _row_by_row(freq_phase)
    if fold.freqs_mhz is None and rng.random() < 0.5:
        freq_phase = freq_phase[::-1]
    fold = replace(fold, time_phase=time_phase, freq_phase=freq_phase)
    if rng.random() < 0.03:
        # Without images, the profile's noise has to be found another way.
        fold = replace(fold, freqs_mhz=None, time_phase=None, freq_phase=None)
    return fold


def _printed(rng: Generator, rows: Real) -> Real:
    """A grey scale that has few levels, may saturate, and blurs as the page is resampled."""
    rows = _row_by_row(rows) if rng.random() < 0.3 else rows - rows.min(axis=1, keepdims=True)
    rows = np.minimum(rows / (rows.max() or 1) * pick(rng, (1, 1, 1, rng.uniform(1, 1.6))), 1)
    rows **= pick(rng, (1, 1, 1, log_uniform(rng, 0.6, 1.6)))
    if rng.random() < 0.2:
        # A cell may cover several pixels.
        (height, width), most = rows.shape, 200
        rows = rows[np.linspace(0, height, rng.integers(min(height, most - 1), most), False).astype(int)]
        rows = rows[:, np.linspace(0, width, rng.integers(65, 128), False).astype(int)]
    if rng.random() < 0.4:
        for axis in (0, 1):
            rows += rng.uniform(0, 0.3) * (np.roll(rows, 1, axis) - rows)
    return np.round(rows * pick(rng, (255, 255, 84, 30, 16, 6)))


def _row_by_row(rows: Real) -> Real:
    return (rows - rows.min(axis=1, keepdims=True)) / (np.ptp(rows, axis=1, keepdims=True) + 1e-30)
