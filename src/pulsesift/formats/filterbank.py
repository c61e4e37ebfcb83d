"""SIGPROC filterbank files."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import angles, sites
from pulsesift.formats.encoding import MAX_CHANNELS, Encoding
from pulsesift.formats.output import levels_of, new_file, read_in_blocks
from pulsesift.formats.raw_file import (
    Calibration,
    OpenFile,
    RawFile,
    Stretch,
    check_date,
    read_bytes,
    read_sample_spectra,
    typical_spacing,
)
from pulsesift.formats.sigproc_header import HeaderCutShort, SigprocHeader, format_header, parse_header
from pulsesift.observation import SECONDS_PER_DAY, Observation, Source

_TELESCOPES = {
    1: "Arecibo",
    2: "Ooty",
    3: "Nancay",
    4: "Parkes",
    5: "Jodrell",
    6: "GBT",
    7: "GMRT",
    8: "Effelsberg",
    10: "SRT",
    11: "LOFAR",
    12: "VLA",
    20: "CHIME",
    21: "FAST",
    30: "MWA",
    64: "MeerKAT",
    65: "KAT-7",
}
_OTHER_DATA_TYPES = {2: "a time series", 3: "folded profiles", 6: "sub-bands that are already dedispersed"}
_USUAL_HEADER_BYTES = 4096
# An entry of the frequency table takes 20 bytes.
_MAX_HEADER_BYTES = 32 * MAX_CHANNELS


class FilterbankFile(RawFile):
    format_name = "SIGPROC filterbank"

    @staticmethod
    def recognises(opening: bytes) -> bool:
        return opening[4:16] == b"HEADER_START"

    def parse(self, file: OpenFile, size: int) -> tuple[Encoding, Observation]:
        header = read_header(file, size)
        values = header.values
        if values.get("data_type") in _OTHER_DATA_TYPES:
            raise InputError(f"holds {_OTHER_DATA_TYPES[values['data_type']]}, not a dynamic spectrum")
        if header.channel_table_mhz:
            values.setdefault("nchans", len(header.channel_table_mhz))
        needed = ["nchans", "nbits", "tsamp"] + ([] if header.channel_table_mhz else ["fch1", "foff"])
        check_keys(header, needed, self.warn)

        npol = values.get("nifs") or 1
        encoding = Encoding(
            values["nchans"], values["nbits"], npol, min(npol, 2), big_endian=header.big_endian
        )
        self._data_position = header.size
        nsamples, spare_bits = divmod((size - header.size) * 8, encoding.spectrum_bits)
        if nsamples == 0:
            raise InputError("holds a header but no data")
        encoding = settle_sign(file, header, nsamples, encoding, self.warn)
        encoding = self._settle_planes(file, nsamples, encoding)

        if values.get("nsamples", 0) > nsamples:
            lost_s = (values["nsamples"] - nsamples) * values["tsamp"]
            self.warn(f"cut short: {lost_s:.6g} s less data than the header says")
        elif spare_bits >= 8:
            self.warn(f"cut short in mid-spectrum: data end after {nsamples * values['tsamp']:.6g} s")
        if values.get("barycentric"):
            self.warn("data are barycentred, so the dates reported are not topocentric")
        freqs_mhz = _frequencies(header)
        width_mhz = abs(typical_spacing(freqs_mhz) if header.channel_table_mhz else values["foff"])
        return encoding, describe(header, freqs_mhz, width_mhz, nsamples, self.warn)

    def stretches(self, file: OpenFile, start: int, count: int) -> list[Stretch]:
        encoding = self.encoding
        calibration = Calibration(
            np.ones((encoding.nplanes, encoding.nchan), np.float32),
            np.full(encoding.nchan, -encoding.zero_level * encoding.nplanes, np.float32),
        )
        return [Stretch(start, count, self._data_position * 8 + start * encoding.spectrum_bits, calibration)]

    def _settle_planes(self, file: OpenFile, nsamples: int, encoding: Encoding) -> Encoding:
        """The second of four IFs is BB if its bandpass is like AA's, and Q if it is like U's."""
        if encoding.npol <= 2:
            return encoding
        # Packed samples are levelled one IF at a time, so their bandpasses tell nothing.
        if encoding.nbits >= 8:
            levels = encoding.unpack(read_sample_spectra(file, self._data_position, nsamples, encoding))
            levels = np.nan_to_num(levels, posinf=0, neginf=0).reshape(-1, encoding.npol, encoding.nchan)
            first, second, third = levels.mean(axis=0, dtype=np.float64)[:3]
            if np.abs(second - third).sum() < 0.5 * np.abs(second - first).sum():
                self.warn(f"the {encoding.npol} IFs look like IQUV; read the first")
                return replace(encoding, nplanes=1)
        self.warn(f"took the {encoding.npol} IFs for AABBCRCI; summed the first two")
        return encoding


def settle_sign(
    file: OpenFile, header: SigprocHeader, nspectra: int, encoding: Encoding, warn: Callable[[str], None]
) -> Encoding:
    """SIGPROC writes signed = +1 for unsigned bytes, and PRESTO for signed ones."""
    flag = header.values.get("signed", 0)
    if encoding.nbits != 8 or flag <= 0:
        return replace(encoding, signed=encoding.nbits == 8 and flag < 0)
    encoding = encoding.with_likelier_sign(read_sample_spectra(file, header.size, nspectra, encoding))
    choice = "signed" if encoding.signed else "unsigned"
    warn(f"signed = +1 has two meanings; judging by the data, read as {choice} bytes")
    return encoding


def check_keys(header: SigprocHeader, needed: list[str], warn: Callable[[str], None]) -> None:
    if missing := [key for key in needed if key not in header.values]:
        raise InputError(f"header lacks {', '.join(missing)}")
    if header.unknown_keys:
        warn(f"ignored the unknown header keys {', '.join(header.unknown_keys)}")


def describe(
    header: SigprocHeader,
    freqs_mhz: NDArray[np.float64],
    channel_width_mhz: float,
    nsamples: int,
    warn: Callable[[str], None],
) -> Observation:
    values = header.values
    if "tstart" not in values:
        warn("header lacks tstart; dates count from MJD 0")
    mjd = values.get("tstart", 0.0)
    check_date(mjd)
    telescope = _TELESCOPES.get(values.get("telescope_id", 0), "")
    return Observation(
        freqs_mhz=freqs_mhz,
        channel_width_mhz=channel_width_mhz,
        tsamp_s=values["tsamp"],
        nsamples=nsamples,
        nbits=values["nbits"],
        start_day=int(mjd),
        start_seconds=mjd % 1 * SECONDS_PER_DAY,
        source=values.get("source_name", ""),
        telescope=telescope,
        beam=values["ibeam"] if values.get("ibeam", -1) >= 0 else None,
        ra_deg=angles.parse_ra(_with_colons(values.get("src_raj"))),
        dec_deg=angles.parse_dec(_with_colons(values.get("src_dej"))),
        is_barycentric=bool(values.get("barycentric")),
        site_m=sites.named(telescope),
    )


def write_filterbank(path: str | os.PathLike[str], source: Source) -> None:
    """Write all of `source` at its own depth: intensities at 32 bits, otherwise the blocks' levels.

    The format has no place for scales, offsets or the coherent DM.
    """
    observation = source.observation
    encoding = Encoding(observation.nchan, observation.nbits)
    with new_file(path, source) as file:
        file.write(format_header(_header_items(observation)))
        for _, block in read_in_blocks(source):
            levels = block.intensity() if encoding.nbits == 32 else levels_of(block, encoding)
            file.write(encoding.pack(levels).data)


def read_header(file: OpenFile, size: int) -> SigprocHeader:
    try:
        return parse_header(read_bytes(file, 0, min(size, _USUAL_HEADER_BYTES)).tobytes())
    except HeaderCutShort:
        return parse_header(read_bytes(file, 0, min(size, _MAX_HEADER_BYTES)).tobytes())


def _frequencies(header: SigprocHeader) -> NDArray[np.float64]:
    nchan, table = header.values["nchans"], header.channel_table_mhz
    if not table:
        with np.errstate(all="ignore"):
            return header.values["fch1"] + header.values["foff"] * np.arange(nchan)
    if len(table) != nchan:
        raise InputError(f"frequency table has {len(table)} entries for {nchan} channels")
    return np.array(table)


def _with_colons(packed: float | None) -> str:
    """SIGPROC stores -00:30:15 as the number -3015."""
    digits = "" if packed is None else f"{packed:+014.6f}"
    return f"{digits[:-11]}:{digits[-11:-9]}:{digits[-9:]}"


def _header_items(observation: Observation) -> list[tuple[str, Any]]:
    freqs_mhz = observation.freqs_mhz
    telescope_ids = {name.lower(): number for number, name in _TELESCOPES.items()}
    items: list[tuple[str, Any]] = [
        ("telescope_id", telescope_ids.get(observation.telescope.lower(), 0)),
        ("machine_id", 0),
        ("data_type", 1),
        ("tstart", observation.mjd()),
        ("tsamp", observation.tsamp_s),
        ("nbits", observation.nbits),
        ("nifs", 1),
        ("nchans", observation.nchan),
    ]
    if observation.is_barycentric:
        items.append(("barycentric", 1))
    if observation.source:
        items.append(("source_name", observation.source))
    if observation.beam is not None:
        items.append(("ibeam", observation.beam))
    if observation.ra_deg is not None and observation.dec_deg is not None:
        items.append(("src_raj", float(angles.format_ra(observation.ra_deg).replace(":", ""))))
        items.append(("src_dej", float(angles.format_dec(observation.dec_deg).replace(":", ""))))
    even_mhz, step_mhz = np.linspace(freqs_mhz[0], freqs_mhz[-1], observation.nchan, retstep=True)
    if np.abs(freqs_mhz - even_mhz).max() <= 1e-3 * abs(step_mhz):
        return [*items, ("fch1", freqs_mhz[0]), ("foff", step_mhz)]
    table = [("fchannel", freq) for freq in freqs_mhz]
    return [*items, ("FREQUENCY_START", None), *table, ("FREQUENCY_END", None)]
