"""SIGPROC filterbank files."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import sigproc
from pulsesift.formats.encoding import SERIES_REFUSAL, Encoding
from pulsesift.formats.files import OpenFile
from pulsesift.formats.raw_file import Calibration, RawFile, Stretch, typical_spacing
from pulsesift.formats.sampling import looks_like_stokes, sample_spectra
from pulsesift.formats.sigproc_header import SigprocHeader, read_header, starts_header
from pulsesift.observation import Observation

_OTHER_DATA_TYPES = {
    2: SERIES_REFUSAL,
    3: "folded profiles, not a dynamic spectrum",
    6: "sub-bands that are already dedispersed, not a dynamic spectrum",
}


class FilterbankFile(RawFile):
    format_name = "SIGPROC filterbank"
    suffixes = (".fil",)
    recognises = staticmethod(starts_header)

    def parse(self, file: OpenFile, size: int) -> tuple[Encoding, Observation]:
        header = read_header(file, size)
        encoding = stated_encoding(header)
        self._data_position = header.size
        nsamples = sigproc.count_samples(header, size, encoding.spectrum_bits, "spectrum", self.warn)
        if nsamples == 0:
            raise InputError("holds a header but no data")
        encoding = sigproc.settle_sign(file, header, nsamples, encoding, self.warn)
        encoding = self._settle_planes(file, nsamples, encoding)
        if header.values.get("barycentric"):
            self.warn("data are barycentred, so the dates reported are not topocentric")
        freqs_mhz = _frequencies(header, encoding.nchan)
        width_mhz = abs(typical_spacing(freqs_mhz) if header.channel_table_mhz else header.values["foff"])
        return encoding, sigproc.describe(header, freqs_mhz, width_mhz, nsamples, self.warn)

    def stretches(self, file: OpenFile, start: int, count: int) -> list[Stretch]:
        position_bits = self._data_position * 8 + start * self.encoding.spectrum_bits
        return [Stretch(start, count, position_bits, Calibration.plain(self.encoding))]

    def _settle_planes(self, file: OpenFile, nsamples: int, encoding: Encoding) -> Encoding:
        if encoding.npol <= 2:
            return encoding
        # Packed samples are levelled one IF at a time, so their bandpasses tell nothing.
        if encoding.nbits >= 8 and looks_like_stokes(
            encoding, sample_spectra(file, encoding, self._data_position, nsamples)
        ):
            self.warn(f"the {encoding.npol} IFs look like IQUV; read the first")
            return replace(encoding, nplanes=1)
        self.warn(f"took the {encoding.npol} IFs for AABBCRCI; summed the first two")
        return encoding


def stated_encoding(header: SigprocHeader) -> Encoding:
    """As far as the header alone tells."""
    values, table = header.values, header.channel_table_mhz
    if values.get("data_type") in _OTHER_DATA_TYPES:
        raise InputError(f"holds {_OTHER_DATA_TYPES[values['data_type']]}")
    sigproc.require_keys(header, ["nbits", "tsamp"] + ([] if table else ["nchans", "fch1", "foff"]))
    nchan, npol = values.get("nchans", len(table)), values.get("nifs") or 1
    return Encoding(nchan, values["nbits"], npol, min(npol, 2), big_endian=header.big_endian)


def _frequencies(header: SigprocHeader, nchan: int) -> NDArray[np.float64]:
    table = header.channel_table_mhz
    if not table:
        with np.errstate(all="ignore"):
            return header.values["fch1"] + header.values["foff"] * np.arange(nchan)
    if len(table) != nchan:
        raise InputError(f"frequency table has {len(table)} entries for {nchan} channels")
    return np.array(table)
