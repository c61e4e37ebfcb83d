"""Search dedispersed series for periodic signals, at every trial acceleration."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from pulsesift.pulsars.search.ffa import find_folds
from pulsesift.pulsars.search.harmonics import LANES, find_harmonics
from pulsesift.pulsars.search.motion import Motion, resample, terms_of
from pulsesift.pulsars.search.plan import Job
from pulsesift.pulsars.search.significance import Trials, power_limits
from pulsesift.pulsars.search.spectrum import half_bin_powers, whiten
from pulsesift.signal.scratch import scratch

PEAK = np.dtype(
    [(name, np.float64) for name in ("freq_hz", "sigma", "width_turns", "dm", "accel")]
    + [("is_ffa", np.bool_)]
)
"""The frequency is that in the middle of the observation, and sigma that of one trial."""
BYTES_A_SAMPLE = 36
"""The working memory for each series that is searched at once, the FFT's own included."""
_MOST_SIGNALS = 256
"""In one spectrum."""


@dataclass(frozen=True)
class Searcher:
    job: Job
    leads: Sequence[NDArray[np.float64] | None]
    """For each acceleration, what `resample` takes; None where no sample would move."""
    limits: NDArray[np.float32]
    lowest_snr: float
    is_bad: NDArray[np.bool_]
    """(bin,)"""

    @classmethod
    def of(
        cls, job: Job, motion: Motion, trials: Trials, bad_hz: Sequence[tuple[float, float]]
    ) -> "Searcher":
        is_bad, span_s = np.zeros(job.length // 2 + 1, np.bool_), job.length * job.tsamp_s
        for band in bad_hz:
            low, high = np.clip(sorted(band), -1, 1 / job.tsamp_s) * span_s
            is_bad[max(math.floor(low) - 1, 0) : max(math.ceil(high) + 2, 0)] = True
        leads = [_leads(motion.source_time(accel), job) for accel in job.accels.tolist()]
        return cls(job, leads, power_limits(trials.lowest_sigma(False)), trials.lowest_sigma(True), is_bad)

    def search(self, read: Callable[[NDArray[np.float32]], None], dms: Sequence[float]) -> NDArray[np.void]:
        """`read` fills the first `job.samples` of each row of its argument, one row for each of `dms`."""
        job, found = self.job, [np.empty(0, PEAK)]
        series = scratch("series", (len(dms), job.length), np.float32)
        read(series)
        series[:, job.samples :] = series[:, : job.samples].mean(axis=1, keepdims=True)
        spectra = _spectra(series, "spectra")
        for spectrum in spectra:
            whiten(spectrum)
        if self.is_bad.any():
            spectra[:, self.is_bad] = 0
        if any(leads is not None for leads in self.leads):
            np.fft.irfft(spectra, norm="ortho", out=series)
        for accel, leads in zip(job.accels.tolist(), self.leads, strict=True):
            own = spectra
            if leads is not None:
                moved = scratch("moved", series.shape, np.float32)
                for row, target in zip(series, moved, strict=True):
                    resample(row, leads, target)
                own = _spectra(moved, "moved spectra")
            by_harmonics = [self._sum_harmonics(spectrum) for spectrum in own]
            found += (_table(*rows.T, dm, accel, False) for rows, dm in zip(by_harmonics, dms, strict=True))
            if job.bins:
                white = scratch("moved", series.shape, np.float32)
                np.fft.irfft(own, norm="ortho", out=white)
                for folds, dm in zip(
                    find_folds(white, job.samples, job.bins, self.lowest_snr), dms, strict=True
                ):
                    periods, snrs, widths = folds.T
                    found.append(_table(1 / (periods * job.tsamp_s), snrs, widths / periods, dm, accel, True))
        peaks = np.concatenate(found)
        return peaks[
            (peaks["freq_hz"] * job.periods_s[0] <= 1.001) & (peaks["freq_hz"] * job.periods_s[1] >= 0.99)
        ]

    def _sum_harmonics(self, spectrum: NDArray[np.complex64]) -> NDArray[np.float64]:
        """Rows of frequency in Hz, sigma and width in turns."""
        job, found = self.job, np.empty((_MOST_SIGNALS, 3))
        powers = scratch("powers", (job.length + 2 * LANES,), np.float32)
        half_bin_powers(spectrum, powers)
        half_bins_a_hertz = 2 * job.length * job.tsamp_s
        lowest = half_bins_a_hertz / job.periods_s[1] - 0.5
        found = found[: find_harmonics(powers, spectrum, lowest, self.limits, found)]
        found[:, 0] /= half_bins_a_hertz
        found[:, 2] = 0.5 / found[:, 2]
        return found


def _leads(source_time: Polynomial, job: Job) -> NDArray[np.float64] | None:
    lead = source_time(Polynomial([0, job.tsamp_s])) / job.tsamp_s - Polynomial([0, 1])
    return terms_of(lead) if np.ptp(lead(np.linspace(0, job.samples, 9))) > 0.5 else None


def _spectra(series: NDArray[np.float32], name: str) -> NDArray[np.complex64]:
    # Only with this norm does NumPy stay in single precision, and it takes four rows as fast as two.
    out = scratch(name, (len(series), series.shape[1] // 2 + 1), np.complex64)
    np.fft.rfft(series, norm="ortho", out=out)
    return out


def _table(freqs_hz: NDArray, *columns: NDArray | float) -> NDArray[np.void]:
    table = np.empty(len(freqs_hz), PEAK)
    for name, values in zip(PEAK.names or (), (freqs_hz, *columns), strict=True) if len(table) else ():
        table[name] = values
    return table
