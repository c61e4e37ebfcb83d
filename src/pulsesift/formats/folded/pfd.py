"""PRESTO's .pfd: a cube folded at trial values, and the best values that prepfold then found."""

import math
import re
import struct
from io import FileIO
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.angles import parse_dec, parse_ra
from pulsesift.formats.files import one_line, read_bytes
from pulsesift.formats.folded.cube import add_aligned, check_shape, fold_of, whole_bins
from pulsesift.formats.limits import check_frequencies
from pulsesift.formats.sites import beam_deg
from pulsesift.formats.timing import TIMING_CONSTANT

SUFFIXES = (".pfd",)
_MAX_COUNT = 1 << 20
_MAX_TEXT_BYTES = 4096
_POSITION_BYTES = 32
_POSITION = re.compile(rb"Unknown|[-+ \d]+:\d")
_STATISTICS = 7
# Ten times the Earth's v/c: a barycentric period further off was never worked out.
_DOPPLER = 1e-3
_SPIN = [("flag", "f4"), ("spare", "f4"), ("terms", "f8", 3)]
VALUES = np.dtype(
    [
        ("tsamp_s", "f8"),
        ("span_and_epochs", "f8", 4),
        *((name, "f8") for name in ("v_over_c", "lowest_mhz", "channel_width_mhz", "dm")),
        *((name, _SPIN) for name in ("topocentric", "barycentric", "folding")),
        ("orbit", "f8", 7),
    ]
)


def _byte_order(opening: bytes) -> Literal["<", ">"] | None:
    """The order in which the first six counts are plausible."""
    if len(opening) < 24:
        return None
    for order in ("<", ">"):
        counts = struct.unpack_from(f"{order}6i", opening)
        if min(counts) >= 0 and min(counts[3:]) > 0 and max(counts) <= _MAX_COUNT:
            return order
    return None


def recognises(opening: bytes) -> bool:
    return _byte_order(opening) is not None


def read(file: FileIO, size: int) -> Fold:
    header = file.read(48 + 4 * (4 + _MAX_TEXT_BYTES) + _POSITION_BYTES)
    order = _byte_order(header) or "<"
    (_, _, telescope, _), position = _texts(header, order)
    ndms, nperiods, npdots, nbands, nparts, nbins, nchans = struct.unpack_from(f"{order}7i", header)
    check_shape("a cube", (nparts, nbands, nbins))
    counts = [ndms, nperiods, npdots, nparts * nbands * nbins, nparts * nbands * _STATISTICS]
    body_bytes = VALUES.itemsize + 8 * sum(counts)
    # The oldest files have no sky position.
    ra = dec = ""
    if size != position + body_bytes or _POSITION.match(header, position):
        ra, dec = (one_line(header[at : at + 16].split(b"\0")[0]) for at in (position, position + 16))
        position += _POSITION_BYTES
    if size < position + body_bytes:
        raise InputError(f"is cut short: {size:,} of {position + body_bytes:,} bytes")

    # Of the statistics only the first is needed: the samples in a part.
    body = read_bytes(file, position, body_bytes - 8 * (counts[-1] - 1))
    values = body[: VALUES.itemsize].view(VALUES.newbyteorder(order))[0]
    numbers = body[VALUES.itemsize :].view(f"{order}f8").astype(np.float64, copy=False)
    _, periods, pdots, cube, statistics = np.split(numbers, np.cumsum(counts[:-1]))

    is_barycentric = values["folding"]["flag"] == 1
    best = values["barycentric" if is_barycentric else "topocentric"]["terms"]
    folding = values["folding"]["terms"].copy()
    if not 0 < best[0] < math.inf:
        raise InputError(f"best period of {best[0]:g} s is impossible")
    # A fold made with polycos stores a frequency that it did not use. PRESTO knows one by this sign.
    if not is_barycentric and _is_middle(best[0], periods) and _is_middle(best[1], pdots):
        folding[0] = 1 / best[0]
    # prepfold keeps these in single precision, which settles the many shifts of exactly half a bin.
    starts_s = (np.arange(nparts) * (statistics[0] * values["tsamp_s"])).astype(np.float32).astype(np.float64)
    part_lags = -whole_bins(_turns_gained(folding, best, starts_s), nbins) % nbins
    freqs_mhz, delays_s = _sub_bands(values, nbands, nchans)
    band_lags = whole_bins(delays_s * folding[0], nbins)

    time_phase, freq_phase = np.zeros((nparts, nbins)), np.zeros((nbands, nbins))
    add_aligned(cube.reshape(nparts, nbands, nbins), part_lags, band_lags, time_phase, freq_phase)
    barycentric_s = values["barycentric"]["terms"][0]
    period_s = barycentric_s if math.isclose(barycentric_s, best[0], rel_tol=_DOPPLER) else best[0]
    width_deg = beam_deg(telescope, values["lowest_mhz"] + (nchans - 1) / 2 * values["channel_width_mhz"])
    position_deg = parse_ra(ra), parse_dec(dec)
    return fold_of(time_phase, freq_phase, freqs_mhz, period_s, values["dm"], position_deg, width_deg)


def _texts(header: bytes, order: str) -> tuple[list[str], int]:
    """The names of the data, candidate, telescope and plot, and where they end."""
    texts, position = [], 48
    for _ in range(4):
        if position + 4 > len(header):
            raise InputError("header is cut short")
        (length,) = struct.unpack_from(f"{order}i", header, position)
        if not 0 <= length <= _MAX_TEXT_BYTES:
            raise InputError(f"header is damaged: it holds a name of {length:,} bytes")
        position += 4 + length
        texts.append(one_line(header[position - length : position]))
    return texts, position


def _is_middle(best: float, trials: NDArray[np.float64]) -> bool:
    return len(trials) > 0 and math.isclose(best, trials[(len(trials) - 1) // 2], rel_tol=1e-15)


def _turns_gained(folding: NDArray, best: NDArray, times_s: NDArray) -> NDArray[np.float64]:
    """How far the best (P, P', P'') runs ahead of the (f, f', f'') used for folding."""
    f, fdot, fddot = folding
    period, pdot, pddot = best
    # prepfold converts the derivatives at the folding period, and leaves P'' zero unless it was searched.
    fddot_error = 2 * fdot**2 / f - pddot * f**2 - fddot if pddot else 0.0
    return (1 / period - f) * times_s + (-pdot * f**2 - fdot) * times_s**2 / 2 + fddot_error * times_s**3 / 6


def _sub_bands(values: np.void, nbands: int, nchans: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Centres in MHz, and delays in seconds behind the highest channel."""
    if nbands == 1:
        return np.zeros(1), np.zeros(1)
    if nchans < nbands:
        raise InputError(f"header is damaged: {nbands} sub-bands of {nchans} channels")
    lowest_mhz, width_mhz, per_band = values["lowest_mhz"], values["channel_width_mhz"], nchans // nbands
    # Within a sub-band, channels were aligned to its top one.
    tops_mhz = lowest_mhz + (np.arange(1, nbands + 1) * per_band - 1) * width_mhz
    check_frequencies(tops_mhz)
    highest_mhz = lowest_mhz + (nchans - 1) * width_mhz
    sweep = (tops_mhz**-2 - highest_mhz**-2) / (1 + values["v_over_c"]) ** 2
    return tops_mhz - (per_band - 1) / 2 * width_mhz, TIMING_CONSTANT * values["dm"] * sweep
