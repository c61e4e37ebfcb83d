"""Write search-mode PSRFITS."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import angles, fits
from pulsesift.formats.encoding import Encoding
from pulsesift.formats.files import one_line
from pulsesift.formats.output import BLOCK_SAMPLES, levels_of, new_file, read_in_blocks
from pulsesift.formats.raw_file import typical_spacing
from pulsesift.observation import SECONDS_PER_DAY, Observation, Source, date_of

_POL_TYPES = {1: "AA+BB", 2: "AABB", 4: "AABBCRCI"}


def write_psrfits(path: str | os.PathLike[str], source: Source, npol: int = 1) -> None:
    """Write all of `source` at its own depth, one block to a row, with the block's scale and offset.

    With 2 or 4 polarisations AA and BB share each level between them, and cross terms are zero.
    """
    if npol not in _POL_TYPES:
        raise InputError(f"cannot write {npol} polarisations; choose 1, 2 or 4")
    observation = source.observation
    if observation.is_barycentric:
        raise InputError("PSRFITS cannot say that data are barycentred; write a filterbank")
    nbits = observation.nbits
    encoding = Encoding(
        observation.nchan, nbits, npol, min(npol, 2), nbits == 16, big_endian=True, high_bits_first=True
    )
    row_samples = min(BLOCK_SAMPLES, -(-observation.nsamples // 8) * 8)
    columns = _columns(encoding, row_samples)
    row = np.zeros((), [(name, fits.NUMBER_TYPES[code], length) for name, length, code in columns])
    row["TSUBINT"] = row_samples * observation.tsamp_s
    row["DAT_FREQ"] = observation.freqs_mhz
    with new_file(path, source) as file:
        file.write(_format_header(_primary_cards(observation)))
        file.write(_format_header(_subint_cards(observation, encoding, row_samples, row.nbytes)))
        for start, block in read_in_blocks(source):
            row["OFFS_SUB"] = (start + row_samples / 2) * observation.tsamp_s
            row["DAT_WTS"] = block.scale != 0
            row["DAT_SCL"] = np.tile(block.scale, npol)
            row["DAT_OFFS"][: encoding.nplanes * encoding.nchan] = np.tile(
                block.offset / encoding.nplanes + encoding.zero_level * block.scale, encoding.nplanes
            )
            levels = _pad(levels_of(block, encoding), row_samples)
            row["DATA"].view(np.uint8)[:] = encoding.pack(_polarise(levels, encoding))
            file.write(row.tobytes())
        file.write(bytes(-file.tell() % fits.BLOCK_BYTES))


def _pad(levels: NDArray, row_samples: int) -> NDArray:
    """Fill the last row with each channel's median, which readers that ignore NSTOT see as quiet."""
    missing = row_samples - len(levels)
    return np.pad(levels, ((0, missing), (0, 0)), "median") if missing else levels


def _polarise(levels: NDArray, encoding: Encoding) -> NDArray:
    if encoding.npol == 1:
        return levels
    spectra = np.full((len(levels), encoding.npol, encoding.nchan), encoding.zero_level, levels.dtype)
    spectra[:, 1] = levels / 2 if encoding.nbits == 32 else levels >> 1
    spectra[:, 0] = levels - spectra[:, 1]
    return spectra


def _columns(encoding: Encoding, row_samples: int) -> list[tuple[str, int, str]]:
    """Name, length and FITS type of each column."""
    per_spectrum = encoding.nchan * encoding.npol
    data_length = row_samples * encoding.spectrum_bits // max(encoding.nbits, 8)
    return [
        ("TSUBINT", 1, "D"),
        ("OFFS_SUB", 1, "D"),
        ("DAT_FREQ", encoding.nchan, "D"),
        ("DAT_WTS", encoding.nchan, "E"),
        ("DAT_OFFS", per_spectrum, "E"),
        ("DAT_SCL", per_spectrum, "E"),
        ("DATA", data_length, {16: "I", 32: "E"}.get(encoding.nbits, "B")),
    ]


def _primary_cards(observation: Observation) -> dict[str, Any]:
    days, seconds = divmod(observation.start_seconds, SECONDS_PER_DAY)
    ra_deg, dec_deg = observation.ra_deg, observation.dec_deg
    return {
        "SIMPLE": True,
        "BITPIX": 8,
        "NAXIS": 0,
        "EXTEND": True,
        "HDRVER": "6.1",
        "FITSTYPE": "PSRFITS",
        "OBS_MODE": "SEARCH",
        "TELESCOP": observation.telescope,
        **dict(zip(("ANT_X", "ANT_Y", "ANT_Z"), observation.site_m or (), strict=False)),
        "OBSERVER": "",
        "PROJID": "",
        "FRONTEND": "",
        "BACKEND": "pulsesift",
        "FD_POLN": "LIN",
        "IBEAM": "" if observation.beam is None else str(observation.beam),
        "DATE-OBS": date_of(observation.mjd()).isoformat(timespec="seconds"),
        "OBSFREQ": observation.middle_mhz,
        "OBSBW": typical_spacing(observation.freqs_mhz) * observation.nchan,
        "OBSNCHAN": observation.nchan,
        "CHAN_DM": float(observation.coherent_dm),
        "SRC_NAME": observation.source,
        "RA": "*" if ra_deg is None else angles.format_ra(ra_deg),
        "DEC": "*" if dec_deg is None else angles.format_dec(dec_deg),
        "BMAJ": 0.0,
        "BMIN": 0.0,
        "TRK_MODE": "TRACK",
        "STT_IMJD": observation.start_day + int(days),
        "STT_SMJD": int(seconds),
        "STT_OFFS": seconds % 1,
    }


def _subint_cards(
    observation: Observation, encoding: Encoding, row_samples: int, row_bytes: int
) -> dict[str, Any]:
    columns = _columns(encoding, row_samples)
    cards: dict[str, Any] = {
        "XTENSION": "BINTABLE",
        "BITPIX": 8,
        "NAXIS": 2,
        "NAXIS1": row_bytes,
        "NAXIS2": -(-observation.nsamples // row_samples),
        "PCOUNT": 0,
        "GCOUNT": 1,
        "TFIELDS": len(columns),
    }
    for number, (name, length, code) in enumerate(columns, 1):
        cards |= {f"TTYPE{number}": name, f"TFORM{number}": f"{length}{code}"}
    time_axis = row_samples * min(encoding.nbits, 8) // 8
    return cards | {
        f"TDIM{len(columns)}": f"({encoding.nchan},{encoding.npol},{time_axis})",
        "EXTNAME": "SUBINT",
        "INT_TYPE": "TIME",
        "INT_UNIT": "SEC",
        "SCALE": "FluxDen",
        "POL_TYPE": _POL_TYPES[encoding.npol],
        "NPOL": encoding.npol,
        "TBIN": float(observation.tsamp_s),
        "NBIN": 1,
        "NBITS": encoding.nbits,
        "ZERO_OFF": 0.0,
        "SIGNINT": int(encoding.signed),
        "NSUBOFFS": 0,
        "NCHAN": encoding.nchan,
        "CHAN_BW": typical_spacing(observation.freqs_mhz),
        "NCHNOFFS": 0,
        "NSBLK": row_samples,
        "NSTOT": observation.nsamples,
    }


def _format_header(cards: dict[str, Any]) -> bytes:
    from astropy.io.fits import Header

    header = Header()
    for key, value in cards.items():
        header[key] = one_line(value.encode())[:68] if isinstance(value, str) else value
    return header.tostring().encode()
