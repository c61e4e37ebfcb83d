"""The diagnostic plot of one folded candidate: its four views, each with the network's opinion."""

import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from pulsesift.fold import VIEWS, Fold
from pulsesift.pulsars.decide import THRESHOLD
from pulsesift.pulsars.resize import levelled, resized
from pulsesift.results.ranking import Screened
from pulsesift.results.sheet import ACCENT, BLUE, INK, MUTED, Sheet, printable

_PANELS = {
    "profile": ("Profile", 84, 130, 130),
    "dm_curve": ("DM curve", 616, 130, 130),
    "time_phase": ("Time and phase", 84, 340, 320),
    "freq_phase": ("Frequency and phase", 616, 340, 320),
}
"""The title, then the left edge, top and height in pixels."""
_WIDTH = 440
_MOST_BINS, _FEWEST_ROWS = 220, 16
_SNR_PER_ROW = 2.0


class PulsarSheet:
    def __init__(self) -> None:
        sheet = self._sheet = Sheet(1084, 720)
        self._name = sheet.field(84, 38, size=14, weight="bold")
        self._facts = sheet.field(84, 70, size=12)
        self._score = sheet.field(1056, 70, size=12, weight="bold", ha="right")
        self._axes, self._opinions = {}, {}
        for view, (title, left, top, height) in _PANELS.items():
            self._axes[view] = sheet.panel(left, top, _WIDTH, height, ticks=(5, 5 * (view in VIEWS[2:])))
            self._axes[view].set_xlim(0, 2)
            sheet.label(left, top - 8, title, weight="bold")
            self._opinions[view] = sheet.field(left + _WIDTH, top - 8, ha="right")
        for left in (84, 616):
            sheet.label(left + _WIDTH / 2, 704, "Phase (turns)", ha="center")
        sheet.label(24, 500, "Sub-integration", rotation=90, ha="center", va="center")
        self._band_label = sheet.field(554, 500, rotation=90, ha="center", va="center")
        self._dm_label = sheet.field(616 + _WIDTH / 2, 300, ha="center")
        (self._profile,) = self._axes["profile"].plot([], [], color=INK, linewidth=1.2)
        (self._curve,) = self._axes["dm_curve"].plot([], [], color=INK, linewidth=1.2)
        self._best_dm = self._axes["dm_curve"].axvline(0, color=MUTED, linewidth=0.8, linestyle=":")
        for view in VIEWS[:2]:
            self._axes[view].set_ylim(-0.06, 1.08)

    def draw(self, path: Path, candidate: Screened, fold: Fold) -> None:
        self._name.set_text(printable(candidate.name.name, 84))
        facts = (
            ("P {:.9g} ms", 1e3 * candidate.period_s),
            ("DM {:.2f}", candidate.dm),
            ("S/N {:.1f}", candidate.snr),
        )
        self._facts.set_text(
            "  ·  ".join(form.format(value) for form, value in facts if math.isfinite(value))
        )
        self._score.set_text(f"Score {candidate.score:.3f}")
        for view, label in self._opinions.items():
            opinion = getattr(candidate, f"p_{view}")
            label.set_text("missing" if math.isnan(opinion) else f"alone {opinion:.2f}")
            label.set_color(MUTED if math.isnan(opinion) else BLUE if opinion >= THRESHOLD else ACCENT)

        views = {view: levelled(getattr(fold, view)) for view in VIEWS if getattr(fold, view) is not None}
        profile = next(rows for view, rows in views.items() if view != "dm_curve").sum(axis=0)
        # The peak is drawn at phases 0.5 and 1.5, so that no edge cuts it.
        turn = 0.5 - profile.argmax() / len(profile)
        twice = _two_turns(profile[None], turn)[0]
        self._profile.set_data(2 * (np.arange(len(twice)) + 0.5) / len(twice), _stretched(twice))
        self._draw_curve(fold)
        pictures = {}
        for view in VIEWS[2:]:
            freqs_mhz = fold.freqs_mhz if view == "freq_phase" else None
            self._axes[view].yaxis.set_visible(view in views)
            if view in views:
                rows = _two_turns(views[view], turn)
                pictures[self._axes[view]] = _picture(self._axes[view], rows, freqs_mhz, candidate.snr)
        self._band_label.set_text("Sub-band" if fold.freqs_mhz is None else "Frequency (MHz)")
        self._sheet.save(path, pictures)

    def _draw_curve(self, fold: Fold) -> None:
        axes, curve = self._axes["dm_curve"], fold.dm_curve
        has_dms = fold.dms is not None and np.ptp(fold.dms) > 0
        self._curve.set_visible(curve is not None)
        self._best_dm.set_visible(has_dms)
        self._best_dm.set_xdata([fold.dm, fold.dm])
        axes.xaxis.set_visible(has_dms)
        self._dm_label.set_text("DM (pc cm⁻³)" * bool(has_dms))
        if curve is not None:
            trials = fold.dms if fold.dms is not None and has_dms else np.arange(len(curve))
            self._curve.set_data(trials, _stretched(levelled(curve)[0]))
            axes.set_xlim(trials.min(), trials.max())


def _two_turns(rows: NDArray[np.float32], turn: float) -> NDArray[np.float32]:
    rows = resized(rows.T, min(rows.shape[1], _MOST_BINS)).T
    return np.tile(np.roll(rows, round(turn * rows.shape[1]), axis=1), 2)


def _stretched(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return (values - values.min()) / (np.ptp(values) or 1)


def _picture(
    axes: Axes, rows: NDArray[np.float32], freqs_mhz: NDArray[np.floating] | None, snr: float
) -> NDArray[np.uint8]:
    """A faint pulse gets as few rows as keep it visible in each."""
    limits = 0.0, float(len(rows))
    if freqs_mhz is not None and np.ptp(freqs_mhz):
        rows, half_step = rows[freqs_mhz.argsort()], np.ptp(freqs_mhz) / (len(rows) - 1) / 2
        limits = freqs_mhz.min() - half_step, freqs_mhz.max() + half_step
    axes.set_ylim(limits)
    height = round(axes.bbox.height)
    rows = resized(rows, min(len(rows), max(int((snr / _SNR_PER_ROW) ** 2), _FEWEST_ROWS), height))
    rows = rows - np.median(rows, axis=1, keepdims=True)
    low, high = np.percentile(rows, [1, 99.7])
    colours = matplotlib.colormaps["Greys"]((rows - low) / (high - low or 1), bytes=True)[::-1]
    return colours[np.arange(height) * len(rows) // height][:, np.arange(_WIDTH) * rows.shape[1] // _WIDTH]
