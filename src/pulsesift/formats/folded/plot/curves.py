"""Trace the two line plots: the profile and the DM curve."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.folded.plot.page import (
    ASPECT,
    DM_CURVE,
    FAINTEST_INK,
    SMALL_TICK,
    TIME_PHASE,
    Box,
    Page,
    middles,
)

_TURN = (TIME_PHASE.right - TIME_PHASE.left) / 2
# The profile has no frame, but always spans these heights. Until 2007 it had no bar under it.
_PROFILE = Box(TIME_PHASE.left, TIME_PHASE.right, 0.68 + 0.26 * 2 / 13, 0.68 + 0.26 * 12 / 13)
_OLD_PROFILE = _PROFILE._replace(bottom=0.68 + 0.26 / 12, top=0.68 + 0.26 * 11 / 12)
_SMOOTHING = 0.01


def read_profile(page: Page, nbins: int, is_old: bool) -> NDArray[np.float64]:
    """(bin,), in pixels: the corners of the line that best fits both turns."""
    box = _OLD_PROFILE if is_old else _PROFILE
    rows, columns = page.pixels(box, -page.line_reach)
    ink = _without_haze(page.ink(rows, columns))
    # The dotted mean starts left of the curve. Its rows count only in columns that have nothing else.
    _, stub = page.pixels(box._replace(left=box.left - 0.22 * _TURN, right=box.left - 0.15 * _TURN))
    dots = _without_haze(page.ink(rows, stub)).sum(axis=1)
    if dots.any():
        ink[np.abs(middles(rows) - np.average(middles(rows), weights=dots)) < page.line_reach] *= 0.02
    bins = (middles(columns) - page.x(box.left)) / (_TURN * page.width) * nbins
    is_drawn = ink.any(axis=0) & (bins > 0.5) & (bins < 2 * nbins - 1.5)
    if is_drawn.mean() < 0.5:
        raise InputError("is a prepfold plot whose profile is missing or cropped")
    heights = np.arange(len(rows)) @ ink[:, is_drawn] / ink[:, is_drawn].sum(axis=0)
    offsets = (bins[is_drawn, None] - np.arange(nbins) + nbins / 2) % nbins - nbins / 2
    shares = np.maximum(1 - np.abs(offsets), 0)
    slopes = np.eye(nbins) - np.roll(np.eye(nbins), 1, axis=0)
    return np.linalg.solve(shares.T @ shares + _SMOOTHING * slopes.T @ slopes, shares.T @ heights)


def read_dm_curve(page: Page) -> NDArray[np.float64] | None:
    """Reduced chi-square over its highest value, at even steps from one end of the axis to the other."""
    rows, columns = page.pixels(DM_CURVE, page.line_reach)
    ink = _without_haze(page.ink(rows, columns))
    is_inked = ink > 0
    # Ticks are what the opposite side has too. The curve stays under the top ones.
    tall, wide = int(SMALL_TICK * page.height) + 1, int(SMALL_TICK / ASPECT * page.width) + 1
    for depth in range(wide):
        near = max(depth - 2, 0)
        ink[is_inked[:, -1 - near] & is_inked[:, -1], depth] = 0
        ink[is_inked[:, near] & is_inked[:, 0], -1 - depth] = 0
    for depth in range(tall):
        ink[depth, is_inked[-1 - max(depth - 2, 0)] & is_inked[-1]] = 0
    full_height = (DM_CURVE.top - DM_CURVE.bottom) * page.height / 1.1
    levels = (middles(rows) - page.y(DM_CURVE.bottom)) / full_height
    ink[np.ix_(levels > 1 - 1 / full_height, is_inked[-1])] = 0
    ink = _heaviest_runs(ink)
    is_drawn = ink.sum(axis=0) > 2 * FAINTEST_INK
    if is_drawn.sum() < 4:
        return None
    trials = np.linspace(page.x(DM_CURVE.left), page.x(DM_CURVE.right), len(columns))
    return np.interp(
        trials, middles(columns)[is_drawn], levels @ ink[:, is_drawn] / ink[:, is_drawn].sum(axis=0)
    )


def _heaviest_runs(ink: NDArray[np.float64]) -> NDArray[np.float64]:
    """A curve crosses each column once, so drop all but the run that holds the middle of its ink."""
    runs = np.cumsum(ink == 0, axis=0)
    middle = np.argmax(2 * np.cumsum(ink, axis=0) >= ink.sum(axis=0), axis=0)
    return ink * (runs == runs[middle, np.arange(ink.shape[1])])


def _without_haze(ink: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(ink > FAINTEST_INK, ink, 0.0)
