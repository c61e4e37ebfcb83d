"""The period, the DM and the DM axis, as printed. Whatever is in doubt is left unknown."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.folded.plot.digits import UNIT, WIDTHS, Line
from pulsesift.formats.folded.plot.page import ASPECT, DM_CURVE, FAINTEST_INK, SMALL_TICK, Page, middles

# Where each number starts: a column of the table, plus the length of the words before it.
PERIOD_STARTS = (0.76777 + 236 * UNIT / ASPECT, 0.53814 + 237.5 * UNIT / ASPECT)
"""Barycentric, then topocentric."""
DM_STARTS = (0.53814 + 598 * UNIT / ASPECT, 0.53814 + 450.5 * UNIT / ASPECT)
"""With and without the unit in the label."""
PERIOD_BASELINE, DM_BASELINE, AXIS_BASELINE = 0.83167, 0.85333, 0.069
# Misread signs in shrunken pictures reach 1.2.
_SURE = 1.5
_AFTER_NOT_AVAILABLE = (70, 110)
_WIDEST_LABEL = 110
_LABEL_WIDTHS = (20, 40, 60, 80, 50, 70, 90, _WIDEST_LABEL)


def printed_period_s(page: Page) -> float:
    """Where both periods are printed, each checks the other."""
    lines = (Line(page, x, PERIOD_BASELINE, 440) for x in PERIOD_STARTS)
    readings = [_period_s(line) for line in lines if not line.is_blank(*_AFTER_NOT_AVAILABLE)]
    if not readings or not math.isclose(readings[0][0], readings[-1][0], rel_tol=2e-4):
        return math.nan
    return next((period_s for period_s, sureness in readings if sureness > _SURE and period_s > 0), math.nan)


def _period_s(line: Line) -> tuple[float, float]:
    text, sureness = line.read(0)
    # The error takes up to 64 units. A power of ten may follow it.
    end = _width(text) + 68
    is_plain = re.fullmatch(r"\d+\.?\d+\(", text) and line.is_blank(end, end + 27)
    return float(text[:-1] + "e-3") if is_plain else math.nan, sureness


def printed_dm(page: Page) -> float:
    for x in DM_STARTS:
        text, sureness = Line(page, x, DM_BASELINE, 200).read(0)
        if re.fullmatch(r"\d+\.\d{3}", text) and sureness > _SURE:
            return float(text)
    return math.nan


def printed_dm_axis(page: Page) -> tuple[float, float] | None:
    """The DMs at the two ends, if the labels under the long ticks rise in even, round steps."""
    ticks = _long_ticks(page)
    labels = [(index, *label) for index, tick in enumerate(ticks) if (label := _label(page, tick))]
    # A third label checks the other two; without one, both must be beyond doubt.
    if len(labels) < 2 or (len(labels) == 2 and min(label[2] for label in labels) < _SURE):
        return None
    indices, dms, _ = np.transpose(labels)
    steps = np.diff(dms) / np.diff(indices)
    is_round = f"{steps[0]:.3e}"[:5] in ("1.000", "2.000", "5.000")
    if not (
        is_round and np.allclose(steps, steps[0]) and np.allclose(dms / steps[0], np.rint(dms / steps[0]))
    ):
        return None
    slope, offset = np.polyfit(ticks[indices.astype(int)], dms, 1)
    low, high = offset + slope * DM_CURVE.left, offset + slope * DM_CURVE.right
    # prepfold tries no DM under zero.
    rounding = 1.5 * slope / page.width
    return None if low < -rounding else (0.0 if low < rounding else low, high)


def _width(text: str) -> int:
    return sum(WIDTHS[sign] for sign in text)


def _long_ticks(page: Page) -> NDArray[np.float64]:
    """Their places, from the top of the frame, which the curve does not reach."""
    _, columns = page.pixels(DM_CURVE, page.line_reach)
    row = int(page.y(DM_CURVE.top - 0.8 * SMALL_TICK))
    ink = page.ink(range(row, row + 1), columns)[0]
    # A tick of the other axis may cross this row, but only a long tick also reaches the frame from it.
    stem = page.ink(range(row, int(page.y(DM_CURVE.top))), columns).min(axis=0)
    inked = np.flatnonzero(stem > FAINTEST_INK)
    groups = np.split(inked, np.flatnonzero(np.diff(inked) > 1) + 1) if len(inked) else []
    positions = np.array([np.average(middles(columns)[group], weights=ink[group]) for group in groups])
    return (positions - page.x_origin) / page.width


def _label(page: Page, tick: float) -> tuple[float, float] | None:
    """The number centred under a tick, and how sure it is."""
    half = _WIDEST_LABEL // 2 + 25
    line = Line(page, tick - half * UNIT / ASPECT, AXIS_BASELINE, 2 * half)
    for width in _LABEL_WIDTHS:
        start = half - width // 2
        if line.is_blank(start - 14, start - 2) and line.is_blank(start + width + 3, start + width + 14):
            text, sureness = line.read(start)
            if _width(text) == width and re.fullmatch(r"\d+(\.\d+)?", text):
                return float(text), sureness
    return None
