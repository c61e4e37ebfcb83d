"""Search-mode PSRFITS files."""

import copy
from bisect import bisect_left
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import angles, fits, sites
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import OpenFile
from pulsesift.formats.limits import check_frequencies, check_tsamp
from pulsesift.formats.raw_file import Calibration, RawFile, Stretch, shortfall, typical_spacing
from pulsesift.formats.sampling import sample_rows, with_likelier_sign
from pulsesift.observation import SECONDS_PER_DAY, Observation

# Past these limits OFFS_SUB is taken to be corrupt.
MAX_DROPPED_S = 3600.0
MAX_DROPPED_PER_STORED_ROW = 100
MAX_FIRST_ROW_S = 7 * SECONDS_PER_DAY

MAX_COHERENT_DM = 1e5

_DATA_CODES = {16: "IB", 32: "E"}
_STOKES = ("IQ", "IV", "STOKE")
_POWER_PAIRS = ("AABB", "XXYY", "LLRR", "RRLL")


class PsrfitsFile(RawFile):
    format_name = "PSRFITS"
    suffixes = (".fits", ".sf")
    recognises = staticmethod(fits.starts_header)

    def parse(self, file: OpenFile, size: int) -> tuple[Encoding, Observation]:
        primary = fits.Header(file, 0)
        subint = fits.find_extension(file, size, primary, "SUBINT")
        mode = primary.text("OBS_MODE").upper()
        if mode not in ("SEARCH", "SRCH") and (mode or subint.count("NBIN", 1) > 1):
            raise InputError(f"is fold-mode PSRFITS (OBS_MODE {mode or 'unset'}), not search-mode data")
        self._table = fits.Table(subint)
        self._row_samples = subint.count("NSBLK")
        encoding = self._find_encoding(primary, subint)
        tsamp_s = subint.number("TBIN")
        check_tsamp(tsamp_s)
        self._row_s = self._row_samples * tsamp_s

        nrows = self._count_rows(file, size, subint)
        encoding = self._settle_sign(file, nrows, encoding)
        data = self._table.columns["DATA"]
        self._zero_level = (
            encoding.zero_level + (abs(subint.number("ZERO_OFF", 0.0)) - data.zero) / data.scale
        )
        self._calibrating_columns = self._find_calibrating_columns(file, nrows, encoding)
        self._slots = self._place_rows(file, nrows)
        # Only the last row can be part full; any other NSTOT describes some other file.
        padding = nrows * self._row_samples - subint.count("NSTOT", 0)
        padding = padding if 0 < padding < self._row_samples else 0

        stt_s = primary.number("STT_SMJD") + primary.number("STT_OFFS", 0.0)
        counted_s = subint.count("NSUBOFFS", 0) * self._row_s
        self._counted_start_s = stt_s + counted_s if 0 < counted_s <= MAX_FIRST_ROW_S else None
        freqs_mhz = self._frequencies(file, encoding.nchan)
        step_mhz = typical_spacing(freqs_mhz)
        beam = primary.count("IBEAM", -1)
        return encoding, Observation(
            freqs_mhz=freqs_mhz,
            channel_width_mhz=abs(step_mhz),
            tsamp_s=tsamp_s,
            nsamples=(self._slots[-1] + 1) * self._row_samples - padding,
            nbits=encoding.nbits,
            start_day=primary.count("STT_IMJD"),
            start_seconds=stt_s + self._first_row_s(file),
            coherent_dm=self._coherent_dm(primary),
            source=primary.text("SRC_NAME"),
            telescope=primary.text("TELESCOP"),
            beam=beam if beam >= 0 else None,
            ra_deg=angles.parse_ra(primary.text("RA")),
            dec_deg=angles.parse_dec(primary.text("DEC")),
            ambiguous_order=self._contradicts_order(subint.number("CHAN_BW", 0.0), step_mhz),
            site_m=sites.on_earth(*(primary.number(f"ANT_{axis}", 0.0) for axis in "XYZ"))
            or sites.named(primary.text("TELESCOP")),
        )

    def stretches(self, file: OpenFile, start: int, count: int) -> list[Stretch]:
        stretches = []
        end = start + count
        previous = None
        first_row = bisect_left(self._slots, start // self._row_samples)
        for row in range(first_row, bisect_left(self._slots, -(-end // self._row_samples))):
            row_start = self._slots[row] * self._row_samples
            first, last = max(start, row_start), min(end, row_start + self._row_samples)
            bits = self._table.position(row, "DATA") * 8 + (first - row_start) * self.encoding.spectrum_bits
            cells = {
                name: self._table.read(file, row, name, n) for name, n in self._calibrating_columns.items()
            }
            # Short rows mostly repeat one calibration, which costs more to derive than their data to read.
            if (stored := [cell.tobytes() for cell in cells.values()]) != previous:
                calibration, previous = self._calibration(cells), stored
            stretches.append(Stretch(first, last - first, bits, calibration))
        return stretches

    def retimed(self) -> Self:
        """Timed by NSUBOFFS, for sequences in which every file's OFFS_SUB starts again from zero."""
        start_s = self._counted_start_s
        if start_s is None or abs(start_s - self.observation.start_seconds) < self._row_s / 2:
            return self
        other = copy.copy(self)
        other.observation = replace(self.observation, start_seconds=start_s)
        other.warn("OFFS_SUB makes it overlap another file; timed it by NSUBOFFS instead")
        return other

    def _find_encoding(self, primary: fits.Header, subint: fits.Header) -> Encoding:
        nbits, npol = subint.count("NBITS"), subint.count("NPOL", 1)
        data = self._table.columns.get("DATA")
        if data is None:
            raise InputError("SUBINT table has no DATA column")
        encoding = Encoding(
            subint.count("NCHAN"),
            nbits,
            npol,
            # FITS's own way to store signed bytes is to raise them by 128, and say so in TZERO.
            signed=data.code == "I" or (subint.count("SIGNINT", 0) == 1 and not data.zero),
            big_endian=data.code != "B",
            high_bits_first=not (nbits == 1 and primary.text("BACKEND").upper() == "FB_1BIT"),
        )
        if data.code not in _DATA_CODES.get(nbits, "BX"):
            raise InputError(f"{nbits}-bit samples in a DATA column of type {data.code} are not supported")
        # TDIM is wrong in too many ways to be of use; the size of the column settles the shape.
        needed = (self._row_samples * encoding.spectrum_bits + 7) // 8
        if needed != data.size or needed == 0:
            raise InputError(f"DATA has {data.size} bytes a row; NSBLK, NPOL, NCHAN and NBITS give {needed}")
        if self._table.numbers_in("DAT_FREQ") < encoding.nchan:
            raise InputError(f"DAT_FREQ is missing or too short for {encoding.nchan} channels")
        return replace(encoding, nplanes=_intensity_planes(npol, subint.text("POL_TYPE").upper()))

    def _settle_sign(self, file: OpenFile, nrows: int, encoding: Encoding) -> Encoding:
        """Programs disagree on whether 16-bit samples stored as byte pairs are signed."""
        if encoding.nbits != 16 or encoding.signed:
            return encoding
        rows = range(
            self._table.position(0, "DATA"), self._table.position(nrows, "DATA"), self._table.row_bytes
        )
        encoding = with_likelier_sign(encoding, sample_rows(file, encoding, rows, self._row_samples))
        if encoding.signed:
            self.warn("16-bit samples are not marked as signed; judging by the data, read as signed")
        return encoding

    def _count_rows(self, file: OpenFile, size: int, subint: fits.Header) -> int:
        claimed = subint.count("NAXIS2", 0)
        room = (size - subint.data_position) // self._table.row_bytes
        if room == 0 or fits.starts_extension(file, subint.data_position):
            raise InputError("holds a header but no whole row of data")
        # End padding and later extensions do not repeat the first row's frequencies.
        first_mhz = self._table.scalar(file, 0, "DAT_FREQ")

        def is_past_table(row: int) -> bool:
            return not abs(self._table.scalar(file, row, "DAT_FREQ") - first_mhz) <= 0.01 * first_mhz

        is_whole = 0 < claimed <= room
        present = bisect_left(range(room), True, lo=claimed if is_whole else 1, key=is_past_table)
        present_s, claimed_s = present * self._row_s, claimed * self._row_s
        if not claimed:
            self.warn(f"NAXIS2 is 0, as after an interrupted write; read the {present_s:.6g} s present")
        elif present < claimed:
            self.warn(f"{shortfall(claimed_s - present_s)} ({present} of {claimed} rows)")
        elif present > claimed:
            self.warn(f"left out {present_s - claimed_s:.6g} s that follow the {claimed} rows of NAXIS2")
        return claimed if is_whole else present

    def _place_rows(self, file: OpenFile, nrows: int) -> range | list[int]:
        """Each stored row's place in time, in rows from the first."""

        def centre_s(row: int) -> float:
            return self._table.scalar(file, row, "OFFS_SUB")

        # The usual case costs two reads, however long the file.
        first_s, last_s = centre_s(0), centre_s(nrows - 1)
        if first_s == last_s == 0 or abs((last_s - first_s) / self._row_s - (nrows - 1)) < 0.5:
            return range(nrows)
        with np.errstate(all="ignore"):
            places = (np.array([centre_s(row) for row in range(nrows)]) - first_s) / self._row_s
            slots = np.rint(places)
            orderly = (np.diff(slots) >= 1).all() and (np.abs(places - slots) < 0.25).all()
        dropped = slots[-1] + 1 - nrows
        if not orderly or dropped > min(MAX_DROPPED_S / self._row_s, MAX_DROPPED_PER_STORED_ROW * nrows):
            self.warn("OFFS_SUB does not fit the rows' length; took the rows to follow without gaps")
            return range(nrows)
        self.warn(f"{dropped * self._row_s:.6g} s of dropped rows are treated as missing data")
        return slots.astype(int).tolist()

    def _first_row_s(self, file: OpenFile) -> float:
        """Seconds from the STT time to the first sample."""
        centre_s = self._table.scalar(file, 0, "OFFS_SUB")
        if centre_s == 0:
            start_s = max(self._table.scalar(file, 0, "INDEXVAL") - 1, 0) * self._row_s
        else:
            start_s = centre_s - self._row_s / 2
        if not abs(start_s) <= MAX_FIRST_ROW_S:
            self.warn(f"ignored the first row's offset of {start_s:.6g} s from the start time")
            return 0.0
        if centre_s and self._table.columns["OFFS_SUB"].code == "E":
            # Single precision can be several samples from the row edge that it means.
            edge_s = round(start_s / self._row_s) * self._row_s
            if abs(start_s - edge_s) <= np.finfo(np.float32).eps * abs(centre_s):
                return edge_s
        return start_s

    def _coherent_dm(self, primary: fits.Header) -> float:
        """A corrupt one would have every real DM searched as if it were smeared out."""
        dm = primary.number("CHAN_DM", 0.0)
        if dm > MAX_COHERENT_DM:
            self.warn(f"ignored CHAN_DM = {dm:g}, which is above the limit of {MAX_COHERENT_DM:,.0f}")
        return dm if 0 < dm <= MAX_COHERENT_DM else 0.0

    def _frequencies(self, file: OpenFile, nchan: int) -> NDArray[np.float64]:
        stored = self._table.read(file, 0, "DAT_FREQ", nchan)
        check_frequencies(stored)
        freqs_mhz = stored.astype(np.float64)
        even_mhz = np.linspace(freqs_mhz[0], freqs_mhz[-1], nchan)
        # Undo the rounding of single precision, which doubles have often been through as well.
        return even_mhz if np.allclose(freqs_mhz, even_mhz, rtol=2.4e-7, atol=0) else freqs_mhz

    def _contradicts_order(self, claimed_mhz: float, step_mhz: float) -> bool:
        if claimed_mhz and abs(claimed_mhz - step_mhz) > 0.01 * abs(step_mhz):
            self.warn(
                f"CHAN_BW is {claimed_mhz:+g} MHz but DAT_FREQ steps by {step_mhz:+g}; followed DAT_FREQ"
            )
        return claimed_mhz * step_mhz < 0

    def _find_calibrating_columns(self, file: OpenFile, nrows: int, encoding: Encoding) -> dict[str, int]:
        """How many numbers to read from each of the weight, scale and offset columns that is in use."""
        counts = {}
        for name, nplanes in ("DAT_WTS", 1), ("DAT_SCL", encoding.nplanes), ("DAT_OFFS", encoding.nplanes):
            length = self._table.numbers_in(name)
            if length == 0:
                continue
            fitting = [n for n in (nplanes * encoding.nchan, encoding.nchan) if n <= length]
            if not fitting and length > 1:
                raise InputError(f"{name} has {length} values for {encoding.nchan} channels")
            count = max(fitting, default=1)
            if name == "DAT_OFFS" or any(self._table.read(file, r, name, count).any() for r in range(nrows)):
                counts[name] = count
            else:
                self.warn(f"{name} is zero throughout; took it as unset")
        return counts

    def _calibration(self, cells: dict[str, NDArray]) -> Calibration:
        """From one row's weights, scales and offsets, each given per plane, per channel or once."""
        nplanes, nchan = self.encoding.nplanes, self.encoding.nchan

        def column(name: str, default: float) -> NDArray[np.float32]:
            values = np.full((nplanes, nchan), default, np.float32)
            if name in cells:
                values[:] = cells[name].reshape(-1, min(len(cells[name]), nchan))
            return values

        with np.errstate(all="ignore"):
            # Weights only keep or discard. Fractions that changed from row to row would leave steps.
            weights = column("DAT_WTS", 1)
            weights /= np.where(weights, weights, np.float32(1))
            scale = column("DAT_SCL", 1) * weights * np.float32(self._table.columns["DATA"].scale)
            offset = (column("DAT_OFFS", 0) * weights - np.float32(self._zero_level) * scale).sum(axis=0)
        # A scale that is not finite leaves its mark on the offset too.
        broken = ~np.isfinite(offset)
        if broken.any():
            scale[:, broken] = offset[broken] = 0
        return Calibration(scale, offset)


def _intensity_planes(npol: int, pol_type: str) -> int:
    if npol == 1 or pol_type.startswith(_STOKES):
        return 1
    if npol == 2 or pol_type.startswith(_POWER_PAIRS):
        return 2
    raise InputError(f"cannot form total intensity from {npol} polarisations of POL_TYPE '{pol_type}'")
