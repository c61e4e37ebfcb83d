"""From a cube of profiles to the two images."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.angles import on_sky
from pulsesift.kernel import kernel

MAX_VALUES = 1 << 26
"""In one array."""
# Folding a masked channel leaves a constant, but for rounding errors.
_FLAT = 1e-10


def check_shape(what: str, shape: tuple[int, ...]) -> None:
    if min(shape) < 1 or np.prod(shape, dtype=float) > MAX_VALUES:
        raise InputError(f"{what} of {' x '.join(map(str, shape))} is not 1 to {MAX_VALUES:,} values")


def whole_bins(turns: NDArray[np.float64], nbins: int) -> NDArray[np.int64]:
    """The nearest rotations from 0 to `nbins` - 1."""
    if not np.isfinite(turns * nbins).all():
        raise InputError("period, DM or frequencies in the header are not usable numbers")
    return np.floor(turns % 1 * nbins + 0.5).astype(np.int64) % nbins


@kernel
def add_aligned(
    cube: NDArray[np.float64],
    part_lags: NDArray[np.int64],
    band_lags: NDArray[np.int64],
    time_phase: NDArray[np.float64],
    freq_phase: NDArray[np.float64],
) -> None:
    """Add each profile of `cube` (part, band, bin), less its mean and earlier by its two lags, to both views.

    Profiles that are flat or not finite are left out, so that a zapped row stays exactly zero.
    """
    nparts, nbands, nbins = cube.shape
    twice = np.empty(2 * nbins)
    for part in range(nparts):
        for band in range(nbands):
            profile = cube[part, band]
            mean = profile.sum() / nbins
            if not np.isfinite(mean):
                continue
            varying = 0
            for phase in range(nbins):
                value = profile[phase] - mean
                twice[phase] = twice[nbins + phase] = value
                varying += abs(value) > _FLAT * abs(mean)
            if varying:
                aligned = twice[(part_lags[part] + band_lags[band]) % nbins :]
                time_row, freq_row = time_phase[part], freq_phase[band]
                for phase in range(nbins):
                    time_row[phase] += aligned[phase]
                    freq_row[phase] += aligned[phase]


def fold_of(
    time_phase: NDArray[np.floating],
    freq_phase: NDArray[np.floating],
    freqs_mhz: NDArray[np.float64],
    period_s: float,
    dm: float,
    position_deg: tuple[float | None, float | None],
    beam_deg: float,
) -> Fold:
    """An image of one row only repeats the profile, so it counts as missing."""
    has_bands = len(freq_phase) > 1
    ra_deg, dec_deg = on_sky(*position_deg)
    return Fold(
        profile=time_phase.sum(axis=0),
        time_phase=time_phase if len(time_phase) > 1 else None,
        freq_phase=freq_phase if has_bands else None,
        freqs_mhz=freqs_mhz if has_bands else None,
        period_s=period_s,
        dm=dm,
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        beam_deg=beam_deg,
    )
