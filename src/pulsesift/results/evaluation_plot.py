"""Plots of how well injected bursts were found and measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import NDArray

from pulsesift.bursts.evaluation import Evaluation, Trial
from pulsesift.results.sheet import ACCENT, BLUE, Sheet, house_style, printable

_CLEAR_SNR = 8
"""Fainter bursts are missed for being faint, which would hide how recall depends on anything else."""
_MOST_DISTINCT_VALUES, _BINS = 14, 8
_PANEL_WIDTH, _PANEL_HEIGHT = 330, 280


@dataclass(frozen=True)
class _Quantity:
    label: str
    field: str
    scale: float = 1.0
    is_logarithmic: bool = False

    def of(self, trials: Sequence[Trial]) -> NDArray[np.float64]:
        return self.scale * _column(trials, self.field)


_SNR = _Quantity("Injected S/N", "snr", is_logarithmic=True)
_DM = _Quantity("DM (pc cm⁻³)", "dm")
_WIDTH = _Quantity("Width (ms)", "width_s", 1e3, is_logarithmic=True)
_BAND = _Quantity("Bandwidth (% of the band)", "band_share", 100)
_COMPLETENESS = _Quantity("Mask completeness (area over true area)", "mask_completeness")


def plot_evaluation(path: Path, evaluations: Mapping[str, Evaluation]) -> None:
    """Recall against S/N, DM, width and bandwidth, one curve a label, with 68% binomial intervals."""
    with house_style():
        quantities = (_SNR, _DM, _WIDTH, _BAND)
        sheet, (panels,) = _grid(quantities, ["Recall"])
        for axes, quantity in zip(panels, quantities, strict=True):
            least_snr = 0 if quantity is _SNR else _CLEAR_SNR
            groups = [[t for t in each.trials if t.snr >= least_snr] for each in evaluations.values()]
            edges = _bin_edges(quantity, [trial for trials in groups for trial in trials])
            for trials in groups:
                places, recall, bars = binned_recall(quantity.of(trials), _column(trials, "is_found"), edges)
                axes.errorbar(places, recall, bars, marker="o", markersize=4, capsize=2, linewidth=1.3)
            axes.set_ylim(-0.03, 1.03)
            axes.set_title(f"S/N ≥ {least_snr}" if least_snr else "All bursts", y=1, size=11)
        labels = [printable(label, 32) for label in evaluations]
        panels[-1].legend(panels[0].containers, labels, loc="lower left")
        sheet.save(path)


def plot_errors(path: Path, evaluation: Evaluation) -> None:
    """Errors in DM and arrival time, of the mask's fit and after refinement, with running medians."""
    found = [trial for trial in evaluation.trials if trial.is_found]
    dms, toas_s = _column(found, "dm"), _column(found, "toa_s")
    with house_style():
        quantities = (_SNR, _WIDTH, _COMPLETENESS)
        sheet, rows = _grid(quantities, ["DM error (%)", "Arrival time error (ms)"])
        for prefix, label, colour in (("mask", "fit to the mask", ACCENT), ("found", "refined", BLUE)):
            dm_errors = 100 * np.abs(_column(found, f"{prefix}_dm") - dms) / np.where(dms > 0, dms, np.nan)
            toa_errors = 1e3 * np.abs(_column(found, f"{prefix}_toa_s") - toas_s)
            for panels, errors in zip(rows, (dm_errors, toa_errors), strict=True):
                for axes, quantity in zip(panels, quantities, strict=True):
                    places = quantity.of(found)
                    axes.plot(places, errors, ".", color=colour, alpha=0.3, markeredgewidth=0)
                    axes.plot(*running_median(places, errors), color=colour, linewidth=2, label=label)
        for panels in rows:
            _set_error_scale(panels)
        rows[0][0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
        sheet.save(path)


def binned_recall(values: NDArray, is_found: NDArray, edges: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each bin that has trials: their median value, the recall, and (below, above) its Wilson interval.

    `edges` lie between the bins.
    """
    bins = np.digitize(values, edges)
    members = [bins == index for index in np.unique(bins)]
    counts = np.array([member.sum() for member in members])
    recall = np.array([is_found[member].mean() for member in members])
    centre = (counts * recall + 0.5) / (counts + 1)
    half = np.sqrt(counts * recall * (1 - recall) + 0.25) / (counts + 1)
    bars = np.maximum([recall - centre + half, centre + half - recall], 0)
    return np.array([np.median(values[member]) for member in members]), recall, bars


def running_median(places: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """The medians of both in windows that each hold a fifth of the finite points, and split no ties."""
    is_finite = np.isfinite(places) & np.isfinite(values)
    places, values = places[is_finite], values[is_finite]
    if not len(places):
        return places, values
    limits = np.quantile(places, np.linspace(0, 1, 21), method="nearest")
    windows = [(places >= low) & (places <= high) for low, high in zip(limits, limits[4:], strict=False)]
    medians = np.array([(np.median(places[window]), np.median(values[window])) for window in windows])
    distinct, first = np.unique(medians[:, 0], return_index=True)
    return distinct, np.add.reduceat(medians[:, 1], first) / np.diff(first, append=len(medians))


def _column(trials: Sequence[Trial], field: str) -> NDArray[np.float64]:
    return np.array([getattr(trial, field) for trial in trials], np.float64)


def _bin_edges(quantity: _Quantity, trials: Sequence[Trial]) -> NDArray[np.float64]:
    """A few distinct values, such as the S/N steps of a benchmark, each get a bin of their own."""
    distinct = np.unique(quantity.of(trials))
    if len(distinct) <= _MOST_DISTINCT_VALUES:
        return (distinct[1:] + distinct[:-1]) / 2
    spaced = np.geomspace if quantity.is_logarithmic and distinct[0] > 0 else np.linspace
    return spaced(distinct[0], distinct[-1], _BINS + 1)[1:-1]


def _grid(columns: Sequence[_Quantity], rows: Sequence[str]) -> tuple[Sheet, list[list[Axes]]]:
    across, down = _PANEL_WIDTH + 30, _PANEL_HEIGHT + 64
    sheet = Sheet(80 + across * len(columns), 40 + down * len(rows))
    panels = []
    for row, name in enumerate(rows):
        top = 40 + row * down
        sheet.label(18, top + _PANEL_HEIGHT / 2, name, rotation=90, ha="center", va="center")
        lefts = range(84, sheet.width, across)
        panels.append([sheet.panel(left, top, _PANEL_WIDTH, _PANEL_HEIGHT, (6, 6)) for left in lefts])
        for left, axes, quantity in zip(lefts, panels[-1], columns, strict=True):
            sheet.label(left + _PANEL_WIDTH / 2, top + _PANEL_HEIGHT + 44, quantity.label, ha="center")
            axes.grid(alpha=0.3)
            axes.tick_params(labelleft=left == lefts[0])
            if quantity.is_logarithmic:
                axes.set_xscale("log")
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter(NullFormatter())
    return sheet, panels


def _set_error_scale(panels: Sequence[Axes]) -> None:
    """One logarithmic scale for a row, which a few near-perfect hits do not stretch."""
    errors = np.concatenate([np.asarray(line.get_ydata()) for line in panels[0].lines])
    errors = errors[errors > 0]
    limits = (np.quantile(errors, 0.02) / 3, 3 * errors.max()) if len(errors) else (0.01, 10)
    for axes in panels:
        axes.set_ylim(limits)
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
