"""What the network sees of a fold: four views of fixed size, and a few facts.

A view has three channels: its shape, at unit spread in each row; its level, in units of the noise; and its
level after the boxcar that suits it best. The peak is turned to the middle.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import VIEWS, Fold
from pulsesift.pulsars.facts import FACTS, facts_of
from pulsesift.pulsars.peak import Peak, boxcar, find_peak
from pulsesift.pulsars.resize import Array, levelled, resized
from pulsesift.signal.rotation import dm_window, stacked_power, turns_per_dm

CHANNELS, ROWS, BINS = 3, 32, 64
LARGEST = 10.0
SHAPES = {
    "profile": (CHANNELS, 1, BINS),
    "dm_curve": (CHANNELS, 1, BINS),
    "time_phase": (CHANNELS, ROWS, BINS),
    "freq_phase": (CHANNELS, ROWS, BINS),
    "present": (len(VIEWS),),
    "facts": (FACTS,),
}
"""The network's inputs, less the batch axis. A missing view is all zero, as is its place in `present`."""
_FINE_BINS = (64, 128, 256, 512, 1024, 2048)
"""Boxcars are tried at the first of these that holds a view's own bins."""
_SHORTEST_PART_S, _WIDEST_TURNS, _CLEAR_SNR = 2.5, 1 / 16, 12.0
"""The sweep of a slow, narrow pulsar may not span one of `BINS`, so the network is shown only the part of the
turn around its pulse. Not so for a faint fold, in which a few chirps would then pass for a pulsar."""
_DM_TRIALS, _DM_REACH_TURNS = 385, 3.0
_ROUND_THE_PEAK = np.sinh(np.linspace(-4.5, 4.5, BINS + 1)[:-1]) / math.sinh(4.5)
"""In lengths of the DM curve. Fine steps show whether a peak close to DM zero is clear of it."""


@dataclass(frozen=True)
class Prepared:
    inputs: dict[str, Array]
    """See `SHAPES`."""
    snr: float
    fold: Fold
    """With the DM curve, if it had to be computed."""


def prepare(fold: Fold) -> Prepared:
    inputs = {name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()}
    views = {name: levelled(getattr(fold, name)) for name in VIEWS if getattr(fold, name) is not None}
    views = {name: rows for name, rows in views.items() if rows.any()}
    if "time_phase" in views and len(views.get("freq_phase", ())) == 1:
        # One sub-band is a time series.
        del views["freq_phase"]
    folds = {name: _fine(views[name]) for name in ("time_phase", "freq_phase", "profile") if name in views}
    if not folds:
        raise InputError("the fold is empty: every row is constant")
    leader = next(iter(folds))
    peak, total = find_peak(folds[leader]), folds[leader].sum(axis=0)
    for name, rows in folds.items():
        if name == leader:
            own = peak
        elif name == "profile":
            own = _carried_over(peak, total, rows[0])
        else:
            own = find_peak(rows)
        inputs[name] = _channels(rows, own, SHAPES[name][1])
    sweep_turns = math.nan
    if "freq_phase" in views and fold.freqs_mhz is not None and math.isfinite(fold.period_s * fold.dm):
        turns = turns_per_dm(fold.freqs_mhz, fold.period_s)
        sweep_turns = fold.dm * turns.max()
        if fold.dm_curve is None and turns.any():
            dms, curve = _dm_curve(views["freq_phase"], turns, fold.dm)
            fold, views["dm_curve"] = replace(fold, dm_curve=curve, dms=dms), levelled(curve)
    if "dm_curve" in views and views["dm_curve"].any():
        inputs["dm_curve"] = _curve_channels(views["dm_curve"][0], fold.dms)
    inputs["present"][:] = [inputs[name].any() for name in VIEWS]
    # A time series may carry any DM in its header, and nothing in the fold bears it out.
    dm = fold.dm if "freq_phase" in views or "dm_curve" in views else math.nan
    width_turns = peak.width / len(total)
    inputs["facts"][:] = facts_of(fold.period_s, dm, sweep_turns, width_turns)
    fewest_bins = min(views[name].shape[1] for name in folds)
    zoom = np.min([fold.period_s / _SHORTEST_PART_S, fewest_bins / BINS, _WIDEST_TURNS / width_turns])
    if zoom >= 2 and peak.snr >= _CLEAR_SNR:
        # Where the sweep is known, the part gets a DM curve of its own.
        whole = replace(fold, dm_curve=None, dms=None) if math.isfinite(sweep_turns) else fold
        inputs = prepare(_around(whole, views, (peak.start + peak.width / 2) / len(total), int(zoom))).inputs
    return Prepared(inputs, peak.snr, fold)


def _around(fold: Fold, views: dict[str, Array], phase: float, zoom: int) -> Fold:
    """The part of a turn around `phase`, as a whole turn of a pulsar that is `zoom` times as fast."""
    parts: dict[str, Any] = {}
    for name in views.keys() - {"dm_curve"}:
        count = views[name].shape[1]
        bins = round(phase * count) - count // zoom // 2 + np.arange(count // zoom)
        parts[name] = getattr(fold, name).take(bins, axis=-1, mode="wrap")
    return replace(fold, period_s=fold.period_s / zoom, **parts)


def _fine(rows: Array) -> Array:
    return resized(rows.T, next((bins for bins in _FINE_BINS if bins >= rows.shape[1]), _FINE_BINS[-1])).T


def _carried_over(peak: Peak, total: Array, profile: Array) -> Peak:
    """An image's peak for the profile, which has a scale of its own and too few bins to show its noise."""
    width = max(peak.width * len(profile) // len(total), 1)
    smooth = boxcar(profile, width)
    noise = peak.noise * smooth.std() / (boxcar(total, peak.width).std() + 1e-20)
    bin_noise = peak.bin_noise * profile.std() / (total.std() + 1e-20)
    return Peak(peak.snr, width, int(smooth.argmax()) - width // 2, noise + 1e-20, bin_noise + 1e-20)


def _channels(rows: Array, peak: Peak, height: int) -> Array:
    """(channel, height, bin), scaled so that noise has about unit spread."""
    group = rows.shape[1] // BINS
    centre = peak.start + peak.width // 2
    rows = np.roll(resized(rows, height), (BINS // 2) * group + group // 2 - centre, axis=1) * (
        len(rows) / math.sqrt(height)
    )
    level = rows.reshape(height, BINS, group).sum(axis=2) / (peak.bin_noise * math.sqrt(group))
    matched = boxcar(rows, peak.width)[:, group // 2 :: group] / peak.noise
    shape = level / (np.sqrt((level**2).mean(axis=1, keepdims=True)) + 1e-9)
    # Bright pulses are squeezed, and the range in which noise ends and pulses begin is left alone.
    knee = 2 if height > 1 else 6
    channels = np.stack([shape, 2 * np.arcsinh(level / knee), 2 * np.arcsinh(matched / knee)])
    return channels.clip(-LARGEST, LARGEST).astype(np.float32)


def _dm_curve(rows: Array, turns: NDArray[np.floating], dm: float) -> tuple[NDArray, NDArray]:
    """Trial DMs, and the power of the profile at each."""
    dms = dm_window(dm, _DM_REACH_TURNS / turns.max(), _DM_TRIALS)
    count = min(len(rows), ROWS)
    rows, turns = resized(resized(rows, count).T, BINS).T, resized(turns[:, None], count)[:, 0]
    return dms, stacked_power(rows, np.outer(dms - dm, turns))


def _curve_channels(curve: Array, dms: NDArray[np.floating] | None) -> Array:
    """The curve round its peak, where that lies inside the window, and the whole curve."""
    places = np.linspace(0, 1, len(curve))
    if dms is not None and np.ptp(dms):
        order = dms.argsort()
        curve = np.interp(places, (dms[order] - dms.min()) / np.ptp(dms), curve[order]).astype(np.float32)
    curve = (curve - curve.min()) / (np.ptp(curve) or 1)
    around = places[curve.argmax()] + _ROUND_THE_PEAK
    channels = (
        np.interp(around, places, curve, 0, 0),
        (around >= 0) & (around <= 1),
        resized(curve[:, None], BINS)[:, 0],
    )
    return (4 * np.stack(channels)[:, None] - 2).astype(np.float32)
