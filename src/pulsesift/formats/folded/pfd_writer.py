"""Write a fold as PRESTO's .pfd, for show_pfd and the classifiers that read one."""

import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.formats import angles
from pulsesift.formats.files import one_line
from pulsesift.formats.folded import pfd
from pulsesift.formats.folded.cube import check_shape, whole_bins
from pulsesift.formats.output import new_file
from pulsesift.formats.timing import DM_PER_TIMING_DM, Terms, reciprocal
from pulsesift.observation import Observation

# PRESTO prints names into buffers of 200 bytes.
_MAX_NAME_BYTES = 100
# show_pfd sums the cube for every pair of trial periods and derivatives.
_MAX_SPIN_STEPS = 64
_DM_TURNS = 2
_NEXT_TO_ZERO = 1e-40
# PRESTO's fit for the degrees of freedom that are left when bins share samples.
_SHARING_FACTOR, _SHARING_POWER = 0.96, 1.806


@dataclass(frozen=True, eq=False)
class Cube:
    """A fold as prepfold stores it. Spins are (f, f', f'') in Hz and seconds, at the start of the data."""

    profiles: NDArray[np.floating]
    """(part, band, bin): sums of data of zero mean, at the phase that `folding` gives. Band 0 is the lowest.

    Each band is dedispersed to its own top channel, and the bands are not aligned. A series has one band.
    """
    part_samples: int
    tsamp_s: float
    lowest_mhz: float
    """Centre of the lowest channel."""
    channel_width_mhz: float
    channels_per_band: int
    folding: Terms
    """In the data's own frame, as is `best`."""
    best: Terms
    dm: float
    """The best one, for our dispersion constant; NaN if unknown."""
    observation: Observation
    file_name: str
    """Of the data that were folded."""
    barycentric: Terms | None = None
    """`best` at the barycentre. Not needed if the data are barycentric."""
    barycentric_epoch_mjd: float | None = None
    """When the start of the data reaches the barycentre, in TDB."""


def write_pfd(path: str | os.PathLike[str], cube: Cube, label: bytes = b"pulsesift") -> None:
    """The file appears whole or not at all. Profiles that are not finite are stored as zapped.

    `label` stands in the place of the candidate's name.
    """
    check_shape(f"{path}: a cube", cube.profiles.shape)
    if not (np.isfinite([cube.folding, cube.best]).all() and min(cube.folding[0], cube.best[0]) > 0):
        raise InputError(f"{path}: the spin to be stored is not finite and positive")
    nparts, nbands, nbins = cube.profiles.shape
    is_finite = np.isfinite(cube.profiles).all(axis=2, keepdims=True)
    profiles = np.where(is_finite, cube.profiles, 0).astype(np.float64)
    values = _values(cube)
    best = values["barycentric" if cube.observation.is_barycentric else "topocentric"]["terms"]
    periods, pdots = _spin_trials(cube, best[0], best[1])
    dms = _dm_trials(cube, float(values["dm"]))
    counts = len(dms), len(periods), len(pdots), nbands, nparts, nbins, nbands * cube.channels_per_band
    # show_pfd names its plot after the device, and needs /CPS in it.
    device = _stored(Path(path).name) + b".ps/CPS"
    texts = _stored(cube.file_name), label, _stored(cube.observation.telescope or "Unknown"), device
    with new_file(path) as file:
        file.write(struct.pack("<12i", *counts, 1, 1, 1, _DM_TURNS, 1))
        file.writelines(struct.pack("<i", len(text)) + text for text in texts)
        file.write(_position(cube.observation) + values.tobytes())
        for array in (dms, periods, pdots, profiles, _statistics(profiles, cube)):
            file.write(array.astype("<f8").tobytes())


def _stored(name: str) -> bytes:
    return one_line(name.encode(errors="replace")).encode()[-_MAX_NAME_BYTES:]


def _position(observation: Observation) -> bytes:
    if observation.ra_deg is None or observation.dec_deg is None:
        return struct.pack("16s16s", b"Unknown", b"Unknown")
    texts = angles.format_ra(observation.ra_deg), angles.format_dec(observation.dec_deg)
    return struct.pack("16s16s", *map(str.encode, texts))


def _values(cube: Cube) -> NDArray[np.void]:
    """The block of fixed size. Zero stands for whatever is unknown, and for the orbit and v/c."""
    values = np.zeros((), pfd.VALUES.newbyteorder("<"))
    values["tsamp_s"] = cube.tsamp_s
    values["lowest_mhz"], values["channel_width_mhz"] = cube.lowest_mhz, cube.channel_width_mhz
    values["dm"] = 0.0 if math.isnan(cube.dm) else cube.dm / DM_PER_TIMING_DM
    values["folding"]["terms"] = cube.folding
    if cube.observation.is_barycentric:
        values["folding"]["flag"] = 1
        values["span_and_epochs"] = 0, 1, 0, cube.observation.mjd()
        values["barycentric"]["terms"] = _as_periods(cube.best, cube.folding)
    else:
        values["span_and_epochs"] = 0, 1, cube.observation.mjd(), cube.barycentric_epoch_mjd or 0
        values["topocentric"]["terms"] = _as_periods(cube.best, cube.folding)
        if cube.barycentric:
            values["barycentric"]["terms"] = _as_periods(cube.barycentric, cube.barycentric)
    return values


def _as_periods(spin: Terms, folding: Terms) -> Terms:
    """The (P, P', P'') that PRESTO turns back into `spin`: it converts derivatives at the folding values."""
    _, pdot, _ = reciprocal((folding[0], spin[1], 0.0))
    _, _, pddot = reciprocal((folding[0], folding[1], spin[2]))
    # A P'' of zero means that the f'' of the fold stands.
    return 1 / spin[0], pdot + 0.0, (pddot or _NEXT_TO_ZERO) if spin[2] or folding[2] else 0.0


def _spin_trials(cube: Cube, period_s: float, pdot: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Periods and derivatives for the plot. A step moves the pulse by a bin at the end of the data."""
    nparts, _, nbins = cube.profiles.shape
    span_s = nparts * cube.part_samples * cube.tsamp_s
    reach = min(nbins, _MAX_SPIN_STEPS)
    # Best values in the very middle would mark a fold made with polycos, whose folding f is ignored.
    steps = np.arange(-reach, reach + 1) - 1.0
    relative_step = min(period_s / (nbins * span_s), 0.25 / reach)
    return period_s / (1 + steps * relative_step), pdot - steps * 2 * period_s**2 / (nbins * span_s**2)


def _dm_trials(cube: Cube, timing_dm: float) -> NDArray[np.float64]:
    """A step moves the lowest channel by a bin. show_pfd needs the best among them, and none negative."""
    _, nbands, nbins = cube.profiles.shape
    if nbands == 1:
        return np.array([timing_dm])
    highest_mhz = cube.lowest_mhz + (nbands * cube.channels_per_band - 1) * cube.channel_width_mhz
    step = 1 / (DM_PER_TIMING_DM * delay_s(1.0, cube.lowest_mhz, highest_mhz) * cube.folding[0] * nbins)
    reach = _DM_TURNS * nbins
    below = int(np.clip(timing_dm / step - 1e-6, 0, reach))
    return timing_dm + (np.arange(2 * reach + 1) - below) * step


def _statistics(profiles: NDArray[np.float64], cube: Cube) -> NDArray[np.float64]:
    """(part, band, 7): samples, their mean and variance, bins, theirs, and the reduced chi-square."""
    nbins = profiles.shape[2]
    means = profiles.mean(axis=2)
    # Readers allow for the variance that prepfold loses by sharing a sample between bins. With that loss
    # undone here, noise has a reduced chi-square of 1 for them too.
    bin_samples = 1 / (cube.folding[0] * nbins * cube.tsamp_s)
    kept = _SHARING_FACTOR * (1 + bin_samples**-_SHARING_POWER) ** (-1 / _SHARING_POWER)
    variances = _noise_variances(profiles - means[..., None], cube) / kept
    chi_squares = profiles.var(axis=2, ddof=1) / np.where(variances, variances, np.inf)
    share = nbins / cube.part_samples
    columns = cube.part_samples, means * share, variances * share, nbins, means, variances, chi_squares
    return np.stack(np.broadcast_arrays(*columns), axis=2)


def _noise_variances(centred: NDArray[np.float64], cube: Cube) -> NDArray[np.float64]:
    """(part, band): of each profile about its band's mean one, lest a bright pulsar count as noise."""
    nparts, _, nbins = centred.shape
    starts_s = np.arange(nparts) * cube.part_samples * cube.tsamp_s
    gained = np.polyval([*(np.subtract(cube.best, cube.folding) / (1, 2, 6))[::-1], 0], starts_s)
    bins = (np.arange(nbins) - whole_bins(gained, nbins)[:, None]) % nbins
    aligned = np.take_along_axis(centred, bins[:, None], axis=2)
    is_live = np.ptp(aligned, axis=2) > 0
    others = is_live.sum(axis=0) - 1
    # A profile that is alone in its band has nothing to be compared with.
    pulse = np.where(others > 0, aligned.sum(axis=0).T / np.maximum(others + 1, 1), 0).T
    return is_live * (aligned - pulse).var(axis=2, ddof=1) * np.where(others > 0, 1 + 1 / others.clip(1), 1)
