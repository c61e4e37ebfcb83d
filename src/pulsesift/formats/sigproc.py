"""What the values in a SIGPROC header mean, for filterbanks and time series alike."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import angles, sites
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import OpenFile
from pulsesift.formats.limits import check_date
from pulsesift.formats.raw_file import shortfall
from pulsesift.formats.sampling import sample_spectra, with_likelier_sign
from pulsesift.formats.sigproc_header import SigprocHeader
from pulsesift.observation import SECONDS_PER_DAY, Observation

Warn = Callable[[str], None]

TELESCOPES = {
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


def require_keys(header: SigprocHeader, needed: list[str]) -> None:
    if missing := [key for key in needed if key not in header.values]:
        raise InputError(f"header lacks {', '.join(missing)}")


def count_samples(header: SigprocHeader, size: int, sample_bits: int, unit: str, warn: Warn) -> int:
    """Whole time samples in a file of `size` bytes. A warning calls one a `unit`."""
    nsamples, spare_bits = divmod((size - header.size) * 8, sample_bits)
    claimed, tsamp_s = header.values.get("nsamples", 0), header.values["tsamp"]
    if claimed > nsamples:
        warn(shortfall((claimed - nsamples) * tsamp_s))
    elif spare_bits >= 8:
        warn(f"cut short in mid-{unit}: data end after {nsamples * tsamp_s:.6g} s")
    return nsamples


def settle_sign(
    file: OpenFile, header: SigprocHeader, nspectra: int, encoding: Encoding, warn: Warn
) -> Encoding:
    """SIGPROC writes signed = +1 for unsigned bytes, and PRESTO for signed ones."""
    flag = header.values.get("signed", 0)
    if encoding.nbits != 8 or flag <= 0:
        return replace(encoding, signed=encoding.nbits == 8 and flag < 0)
    encoding = with_likelier_sign(encoding, sample_spectra(file, encoding, header.size, nspectra))
    choice = "signed" if encoding.signed else "unsigned"
    warn(f"signed = +1 has two meanings; judging by the data, read as {choice} bytes")
    return encoding


def describe(
    header: SigprocHeader, freqs_mhz: NDArray[np.float64], channel_width_mhz: float, nsamples: int, warn: Warn
) -> Observation:
    values = header.values
    if header.unknown_keys:
        warn(f"ignored the unknown header keys {', '.join(header.unknown_keys)}")
    if "tstart" not in values:
        warn("header lacks tstart; dates count from MJD 0")
    mjd = values.get("tstart", 0.0)
    check_date(mjd)
    telescope = TELESCOPES.get(values.get("telescope_id", 0), "")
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


def _with_colons(packed: float | None) -> str:
    """SIGPROC stores -00:30:15 as the number -3015."""
    digits = "" if packed is None else f"{packed:+014.6f}"
    return f"{digits[:-11]}:{digits[-11:-9]}:{digits[-9:]}"
