"""The diagnostic plot of one burst."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Image, Views
from pulsesift.observation import date_of
from pulsesift.results import burst_images as images
from pulsesift.results.records import Pulse
from pulsesift.results.sheet import ACCENT, INK, MUTED, Sheet, house_style, pixel_centres, printable

_DM_UNIT = "pc cm⁻³"
_REACH_WIDTHS = 16
_FACT_PLACES = {
    "DM": (668, 0),
    "S/N": (668, 1),
    "Width": (668, 2),
    "Band": (668, 3),
    "Time": (968, 0),
    "MJD": (968, 1),
    "UTC": (968, 2),
    "Score": (968, 3),
}
"""The left edge in pixels, and the line."""


def plot_bursts(pulses: Mapping[Path, Pulse]) -> Iterator[Path]:
    """Draw each pulse that has views, and yield its path once it is written."""
    if not pulses:
        return
    with house_style():
        sheet = BurstSheet()
        for path, pulse in pulses.items():
            if pulse.candidate.views:
                sheet.draw(path, pulse, pulse.candidate.views)
                yield path


class BurstSheet:
    def __init__(self) -> None:
        sheet = self._sheet = Sheet(1280, 720)
        self._source = sheet.field(84, 38, size=17, weight="bold")
        self._file = sheet.field(84, 62, color=MUTED)
        self._facts = {}
        for name, (left, line) in _FACT_PLACES.items():
            sheet.label(left, 102 + 24 * line, name, color=MUTED)
            self._facts[name] = sheet.field(left + 56, 102 + 24 * line)

        self._profile = sheet.panel(84, 84, 480, 140, ticks=(0, 4))
        self._spectrum = sheet.panel(84, 230, 480, 430)
        self._sweep = sheet.panel(668, 230, 584, 196, ticks=(6, 4))
        self._plane = sheet.panel(668, 510, 584, 150, ticks=(6, 5))
        for x, y, text in (
            (20, 154, "S/N per bin"),
            (20, 445, "Frequency (MHz)"),
            (602, 328, "Frequency (MHz)"),
            (602, 585, f"DM ({_DM_UNIT})"),
        ):
            sheet.label(x, y, text, rotation=90, ha="center", va="center")
        sheet.label(1252, 38, "■ boxcar and band", color=ACCENT, size=10, ha="right")
        sheet.label(1252, 58, "■ masked or missing", color="#9a9fa6", size=10, ha="right")
        sheet.label(668, 222, "As received", weight="bold")
        sheet.label(668, 502, "DM against time", weight="bold")
        self._mask_note = sheet.field(1252, 222, ha="right", color=MUTED, size=10)
        self._spectrum_label = sheet.field(324, 704, ha="center")
        self._sweep_label = sheet.field(960, 470, ha="center")
        self._plane_label = sheet.field(960, 704, ha="center")

        self._boxcar = self._profile.axvspan(0, 1, color=ACCENT, alpha=0.25, linewidth=0)
        self._profile.axhline(0, color=MUTED, linewidth=0.5)
        (self._trace,) = self._profile.plot([], [], color=INK, linewidth=1.2, drawstyle="steps-mid")
        beside = self._spectrum.get_yaxis_transform()
        (self._band,) = self._spectrum.plot(
            [], [], color=ACCENT, linewidth=4, solid_capstyle="butt", transform=beside, clip_on=False
        )
        (self._best,) = self._plane.plot([], [], "o", color=ACCENT, markersize=17, fillstyle="none", mew=1.2)

    def draw(self, path: Path, pulse: Pulse, views: Views) -> None:
        observation, sweep = pulse.observation, pulse.candidate.sweep
        beam = "" if observation.beam is None else f"beam {observation.beam}"
        names = (printable(observation.source, 36), printable(observation.telescope, 20), beam)
        self._source.set_text("  ·  ".join(dict.fromkeys(filter(None, names))) or "Burst")
        self._file.set_text(printable(pulse.file.name, 100))
        for name, text in facts(pulse).items():
            self._facts[name].set_text(text)

        edges_s = images.column_edges_s(views.dedispersed)
        reach_s = min(_REACH_WIDTHS * sweep.width_s, float(np.ptp(edges_s)) / 2)
        unit, unit_s = _time_unit(reach_s)
        for axes in (self._profile, self._spectrum, self._plane):
            axes.set_xlim(-reach_s / unit_s, reach_s / unit_s)
        self._spectrum_label.set_text(f"Dedispersed time ({unit})")
        self._plane_label.set_text(f"Time at the middle of the burst's band ({unit})")
        self._band.set_data([1.014, 1.014], [pulse.freq_lo_mhz, pulse.freq_hi_mhz])
        self._draw_profile(pulse, views, unit_s)
        pictures = {
            self._spectrum: _waterfall(self._spectrum, views.dedispersed, pulse, 0.0, sweep.toa_s, unit_s),
            self._sweep: self._draw_sweep(pulse, views.dispersed),
            self._plane: self._draw_plane(pulse, views.dm_time, unit_s),
        }
        self._sheet.save(path, pictures)

    def _draw_profile(self, pulse: Pulse, views: Views, unit_s: float) -> None:
        sweep, spectrum = pulse.candidate.sweep, views.dedispersed
        fine = replace(spectrum, values=views.profile[None], rows=spectrum.rows[[0, -1]])
        # A faint pulse gets as few bins as keep it clear of the noise.
        bins_across = max(1.0, (pulse.snr / 6) ** 2)
        profile = images.rebin(
            fine, 1, max(1, round(sweep.width_s / fine.tsamp_s / bins_across)), sweep.toa_s
        )
        times_s = images.column_edges_s(profile)[1:] - profile.tsamp_s / 2
        self._trace.set_data((times_s - sweep.toa_s) / unit_s, profile.values[0])
        known = np.nan_to_num(profile.values)
        low, high = min(float(known.min()), -2.0), max(float(known.max()), 4.0)
        self._profile.set_ylim(low - 0.06 * (high - low), high + 0.1 * (high - low))
        self._boxcar.set_x(-sweep.width_s / 2 / unit_s)
        self._boxcar.set_width(sweep.width_s / unit_s)

    def _draw_sweep(self, pulse: Pulse, image: Image) -> NDArray[np.uint8]:
        toa_s, edges_s = pulse.candidate.sweep.toa_s, images.column_edges_s(image)
        unit, unit_s = _time_unit(float(np.ptp(edges_s)))
        self._sweep.set_xlim(*(edges_s[[0, -1]] - toa_s) / unit_s)
        self._sweep_label.set_text(f"Time since arrival at {pulse.observation.top_mhz:.0f} MHz ({unit})")
        picture = _waterfall(self._sweep, image, pulse, pulse.dm, toa_s, unit_s)
        times, freqs_mhz = pixel_centres(self._sweep)
        outline = images.mask_outline(pulse, toa_s + times * unit_s, freqs_mhz)
        picture[outline] = 255
        self._mask_note.set_text(
            "the white line surrounds the network's mask" if outline.any() else "no mask"
        )
        return picture

    def _draw_plane(self, pulse: Pulse, image: Image, unit_s: float) -> NDArray[np.uint8]:
        self._plane.set_ylim(image.rows[0], image.rows[-1])
        self._best.set_data([0], [pulse.dm])
        times, dms = pixel_centres(self._plane)
        colours = images.colours(image.values, float(np.nan_to_num(image.values).max()))
        return images.sample(colours, image, pulse.candidate.sweep.toa_s + times * unit_s, dms)


def _waterfall(
    axes: Axes, image: Image, pulse: Pulse, dm: float, zero_s: float, unit_s: float
) -> NDArray[np.uint8]:
    """The pixels of a panel of time and frequency, in which the pulse has this `dm`."""
    axes.set_ylim(image.rows[-1], image.rows[0])
    times, freqs_mhz = pixel_centres(axes)
    times_s = zero_s + times * unit_s
    fine = images.with_masked_rows(image)
    coarse = images.rebin_to_show(fine, pulse, dm * pulse.observation.unit_sweep_s, 32 if dm else 8)
    colours = images.colours(coarse.values, images.peak_along(coarse, pulse, dm))
    picture = images.sample(colours, coarse, times_s, freqs_mhz)
    picture[images.sample(np.isnan(fine.values), fine, times_s, freqs_mhz)] = images.NO_DATA
    return picture


def facts(pulse: Pulse) -> dict[str, str]:
    """The numbers as they are printed."""
    width_s = pulse.width_ms / 1e3
    unit, unit_s = _time_unit(width_s)
    return {
        "DM": f"{_with_error(pulse.dm, pulse.dm_err)} {_DM_UNIT}",
        "S/N": f"{pulse.snr:.1f}",
        "Width": f"{width_s / unit_s:.3g} {unit}",
        "Band": f"{pulse.freq_lo_mhz:.1f} to {pulse.freq_hi_mhz:.1f} MHz",
        "Time": f"{_with_error(pulse.toa_s, pulse.toa_err_ms / 1e3, 1)} s",
        "MJD": f"{pulse.mjd:.9f}",
        "UTC": _utc(pulse.mjd),
        "Score": f"{pulse.score:.3f}",
    }


def _with_error(value: float, error: float, error_digits: int = 2) -> str:
    if not 0 < error < math.inf:
        return f"{value:.3f}"
    decimals = min(max(error_digits - 1 - math.floor(math.log10(error)), 0), 7)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def _utc(mjd: float) -> str:
    try:
        return date_of(mjd).isoformat(" ", "milliseconds")
    except (OverflowError, ValueError):
        return "unknown"


def _time_unit(seconds: float) -> tuple[str, float]:
    """The name of the unit that suits this time, and its length in seconds."""
    return ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
