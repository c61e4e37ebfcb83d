"""Fold-mode PSRFITS, as PSRCHIVE and PulsarX write it."""

import math
from io import FileIO

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.angles import parse_dec, parse_ra
from pulsesift.formats.fits import Header, Table, extensions
from pulsesift.formats.folded.cube import add_aligned, check_shape, fold_of, whole_bins
from pulsesift.formats.folded.spin import predicted_period_s
from pulsesift.formats.limits import check_frequencies
from pulsesift.formats.sites import beam_deg
from pulsesift.formats.timing import TIMING_CONSTANT
from pulsesift.observation import SECONDS_PER_DAY

SUFFIXES = (".ar", ".rf", ".fits", ".zap", ".pazi", ".calib", ".fp", ".tp", ".ftp")
MAX_SUBINTS = 1 << 16


def recognises(opening: bytes) -> bool:
    return opening.startswith(b"SIMPLE  =")


def read(file: FileIO, size: int) -> Fold:
    primary = Header(file, 0)
    if primary.text("OBS_MODE").upper() in ("SEARCH", "SRCH"):
        raise InputError("is search-mode PSRFITS, which has not been folded; give it to `periodic` or `fold`")
    tables = {header.text("EXTNAME").upper(): header for header in extensions(file, size, primary)}
    if "SUBINT" not in tables:
        raise InputError("is a FITS file without a SUBINT table, or is cut short")
    subints = _Subints(file, size, tables["SUBINT"])

    freqs_mhz = subints.frequencies_mhz(primary)
    dm = _first_known(tables["SUBINT"].number("DM", math.nan), _last_history(file, size, tables, "DM"))
    dm = _first_known(dm, primary.number("CHAN_DM", math.nan))
    period_s = subints.middle("PERIOD")
    if not 0 < period_s < math.inf:
        seconds = primary.number("STT_SMJD", 0) + subints.middle("OFFS_SUB")
        period_s = predicted_period_s(
            file, size, tables, primary.number("STT_IMJD", 0) + seconds / SECONDS_PER_DAY
        )

    band_lags = np.zeros(subints.nchans, np.int64)
    if subints.nchans > 1 and dm != 0 and _last_history(file, size, tables, "DEDISP") != 1:
        if math.isnan(period_s) or math.isnan(dm):
            raise InputError(f"is not dedispersed and gives no {'DM' if math.isnan(dm) else 'period'}")
        # PulsarX has rotated by whole bins from the top channel, which this undoes exactly.
        delays_s = TIMING_CONSTANT * dm * (freqs_mhz**-2 - freqs_mhz.max() ** -2)
        band_lags = whole_bins(delays_s / period_s, subints.nbins)

    time_phase = np.zeros((subints.count, subints.nbins))
    freq_phase = np.zeros((subints.nchans, subints.nbins))
    for row in range(subints.count):
        cube = subints.intensity(row)[None]
        add_aligned(cube, np.zeros(1, np.int64), band_lags, time_phase[row : row + 1], freq_phase)
    position_deg = parse_ra(primary.text("RA")), parse_dec(primary.text("DEC"))
    centre_mhz = float(freqs_mhz.mean()) or primary.number("OBSFREQ", math.nan)
    width_deg = beam_deg(primary.text("TELESCOP"), centre_mhz)
    return fold_of(time_phase, freq_phase, freqs_mhz, period_s, dm, position_deg, width_deg)


def _first_known(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


def _last_history(file: FileIO, size: int, tables: dict[str, Header], name: str) -> float:
    """A column of HISTORY after the last processing step; NaN if absent."""
    header = tables.get("HISTORY")
    if header is None or not header.count("NAXIS2") or header.next_position() > size:
        return math.nan
    table = Table(header)
    return table.scalar(file, header.count("NAXIS2") - 1, name) if table.numbers_in(name) else math.nan


class _Subints:
    def __init__(self, file: FileIO, size: int, header: Header) -> None:
        self._file, self._table = file, Table(header)
        self.count, self.nchans, self.nbins = (header.count(key) for key in ("NAXIS2", "NCHAN", "NBIN"))
        npols = header.count("NPOL")
        if not 1 <= self.count <= MAX_SUBINTS:
            raise InputError(f"has {self.count} sub-integrations, not 1 to {MAX_SUBINTS:,}")
        check_shape("a sub-integration", (npols, self.nchans, self.nbins))
        check_shape("a time-phase view", (self.count, self.nbins))
        if (stored := self._table.numbers_in("DATA")) != npols * self.nchans * self.nbins:
            raise InputError(f"DATA holds {stored} values, not {npols} x {self.nchans} x {self.nbins}")
        if size < (needed := header.data_position + self.count * self._table.row_bytes):
            raise InputError(f"is cut short: {size:,} of {needed:,} bytes")
        is_stokes = header.text("POL_TYPE").upper().startswith(("IQ", "STOKE", "INTEN", "AA+BB"))
        self._planes = 1 if is_stokes else min(npols, 2)

    def middle(self, name: str) -> float:
        return self._table.scalar(self._file, self.count // 2, name)

    def frequencies_mhz(self, primary: Header) -> NDArray[np.float64]:
        if self.nchans == 1:
            return np.zeros(1)
        freqs_mhz = self._per_channel(0, "DAT_FREQ", 1)[0]
        if freqs_mhz.min() <= 0 or np.ptp(freqs_mhz) == 0:
            fractions = (np.arange(self.nchans) + 0.5) / self.nchans - 0.5
            freqs_mhz = primary.number("OBSFREQ") + primary.number("OBSBW") * fractions
        check_frequencies(freqs_mhz)
        return freqs_mhz

    def intensity(self, row: int) -> NDArray[np.float64]:
        """(channel, bin), weighted. DAT_OFFS is left out, as each profile loses its mean anyway."""
        levels = self._table.read(self._file, row, "DATA", self._planes * self.nchans * self.nbins)
        scales = self._per_channel(row, "DAT_SCL", self._planes) * self._per_channel(row, "DAT_WTS", 1)
        return (levels.reshape(self._planes, self.nchans, self.nbins) * scales[..., None]).sum(axis=0)

    def _per_channel(self, row: int, name: str, planes: int) -> NDArray[np.float64]:
        """(plane, channel), with one plane where the column holds no more; ones if it is absent."""
        stored = self._table.numbers_in(name)
        if not stored:
            return np.ones((1, self.nchans))
        if stored < self.nchans:
            raise InputError(f"{name} holds {stored} values for {self.nchans} channels")
        count = min(planes, stored // self.nchans) * self.nchans
        return self._table.read(self._file, row, name, count).astype(np.float64).reshape(-1, self.nchans)
