"""Dedispersed time series: PRESTO's .dat with its .inf, and SIGPROC's .tim."""

import math
import os
from dataclasses import dataclass, replace
from io import FileIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.formats import sigproc
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import read_bytes
from pulsesift.formats.inf import UNKNOWN_BANDWIDTH_MHZ, UNKNOWN_CENTRE_MHZ, parse_inf
from pulsesift.formats.limits import check_physical
from pulsesift.formats.raw_file import OPENING_BYTES, shortfall
from pulsesift.formats.sigproc_header import SigprocHeader, read_header, starts_header
from pulsesift.formats.text import lines_of
from pulsesift.observation import Observation

SERIES_SUFFIXES = (".dat", ".tim")
"""What to look for in a folder. An .inf would only name its .dat a second time."""
_TIME_SERIES = 2
# An encoding describes spectra, but unpacks any run of samples alike.
_FLOATS = Encoding(nchan=2, nbits=32)


@dataclass(frozen=True, eq=False)
class SeriesFile:
    """One time series. It holds no open descriptor."""

    path: Path
    """Of the samples, also if the .inf was named."""
    observation: Observation
    """One channel, at the centre of the band and as wide as it. Padding counts among the samples."""
    dm: float
    """For our dispersion constant, so 137 parts in a million above an .inf's; NaN if unknown."""
    warnings: tuple[str, ...]
    _encoding: Encoding
    _position: int
    _spans: tuple[tuple[int, int], ...]

    def read(self) -> NDArray[np.float32]:
        """(sample,): a new array, with NaN for padding and for values that are not finite."""
        nsamples, encoding = self.observation.nsamples, self._encoding
        with opened(self.path) as file:
            stored = read_bytes(file, self._position, -(-nsamples * encoding.nbits // 8))
        samples = encoding.unpack(stored)[:nsamples].astype(np.float32, copy=False)
        samples[~np.isfinite(samples)] = np.nan
        covered = 0
        for start, stop in [*sorted(self._spans), (nsamples, nsamples)]:
            samples[covered:start] = np.nan
            covered = max(covered, stop)
        samples -= encoding.zero_level
        return samples


def is_series(path: str | os.PathLike[str]) -> bool:
    """Whether the file is one for `open_series`. A sound SIGPROC header decides; failing that, the suffix."""
    path = Path(path)
    try:
        with opened(path) as file:
            if header := _sigproc_header(file):
                return _holds_series(header)
    except InputError:
        pass  # Opening it will say what is wrong.
    return path.suffix.lower() in (*SERIES_SUFFIXES, ".inf")


def open_series(path: str | os.PathLike[str]) -> SeriesFile:
    """Read a series' header. `InputError` names the file and says why it cannot be used."""
    path, inf_path = Path(path), None
    if path.suffix.lower() == ".inf" and os.path.lexists(path):
        path, inf_path = _beside(path, ".dat"), path
    with opened(path) as file:
        size = os.fstat(file.fileno()).st_size
        if not size:
            raise InputError("is empty")
        if header := _sigproc_header(file):
            return _open_tim(path, file, size, header)
        if path.suffix.lower() != ".dat":
            raise InputError("is neither a SIGPROC time series nor a PRESTO .dat")
    return _open_dat(path, size, inf_path or _beside(path, ".inf"))


def _beside(path: Path, suffix: str) -> Path:
    for cased in (suffix, suffix.upper(), suffix.title()):
        if os.path.lexists(other := path.with_suffix(cased)):
            return other
    raise InputError(f"{path}: needs {path.with_suffix(suffix).name} beside it")


def _sigproc_header(file: FileIO) -> SigprocHeader | None:
    if not starts_header(file.read(OPENING_BYTES)):
        return None
    return read_header(file, os.fstat(file.fileno()).st_size)


def _holds_series(header: SigprocHeader) -> bool:
    """Some programs keep the raw data's `nchans` in a series, and others its `data_type`."""
    data_type = header.values.get("data_type", 0)
    nchans = header.values.get("nchans", len(header.channel_table_mhz))
    return bool(data_type == _TIME_SERIES or (data_type in (0, 1) and nchans == 1))


def _open_dat(path: Path, size: int, inf_path: Path) -> SeriesFile:
    with lines_of(inf_path) as lines:
        inf = parse_inf(lines)
    stored, promised = size // 4, inf.observation.nsamples
    nsamples = min(stored, promised)
    if not any(start < nsamples for start, _ in inf.spans):
        raise InputError(f"{path}: holds none of the samples that {inf_path.name} describes")
    notes = []
    if stored < promised:
        notes.append(shortfall((promised - stored) * inf.observation.tsamp_s))
    elif stored > promised:
        notes.append(f"holds {stored:,} samples; read the {promised:,} that {inf_path.name} describes")
    if not inf.observation.mjd():
        notes.append(f"{inf_path.name} has no epoch; dates count from MJD 0")
    warnings = tuple(f"{path}: {note}" for note in notes)
    return SeriesFile(
        path, replace(inf.observation, nsamples=nsamples), inf.dm, warnings, _FLOATS, 0, inf.spans
    )


def _open_tim(path: Path, file: FileIO, size: int, header: SigprocHeader) -> SeriesFile:
    values = header.values
    if not _holds_series(header):
        raise InputError("is a SIGPROC file, but not a time series")
    if values.get("nifs", 1) > 1:
        raise InputError(f"holds {values['nifs']} IFs; sum them when dedispersing")
    notes: list[str] = []
    sigproc.require_keys(header, ["nbits", "tsamp"])
    encoding = replace(_FLOATS, nbits=values["nbits"], big_endian=header.big_endian)
    nsamples = sigproc.count_samples(header, size, encoding.nbits, "sample", notes.append)
    if nsamples < encoding.nchan:
        raise InputError("holds a header but no series")
    encoding = sigproc.settle_sign(file, header, nsamples // encoding.nchan, encoding, notes.append)

    nchans, step_mhz = max(values.get("nchans", 1), 1), values.get("foff", 0.0)
    centre_mhz = values["fch1"] + step_mhz * (nchans - 1) / 2 if values.get("fch1") else UNKNOWN_CENTRE_MHZ
    bandwidth_mhz = abs(step_mhz) * nchans if 0 < abs(step_mhz) < math.inf else UNKNOWN_BANDWIDTH_MHZ
    observation = sigproc.describe(header, np.array([centre_mhz]), bandwidth_mhz, nsamples, notes.append)
    check_physical(observation)
    dm = values["refdm"] if math.isfinite(values.get("refdm", math.nan)) else math.nan
    warnings = tuple(f"{path}: {note}" for note in notes)
    return SeriesFile(path, observation, dm, warnings, encoding, header.size, ((0, nsamples),))
