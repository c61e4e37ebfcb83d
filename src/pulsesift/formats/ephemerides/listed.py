"""One entry of a list of candidates."""

import math
from dataclasses import dataclass

from pulsesift.errors import InputError
from pulsesift.formats.limits import MAX_MJD
from pulsesift.formats.timing import Terms

FREQUENCY_LIMITS_HZ = (1e-6, 1e6)


@dataclass(frozen=True)
class Listed:
    """A spin at one moment. The derivatives are the frequency's own, in Hz/s and Hz/s^2."""

    freq_hz: float
    fdot: float
    fddot: float
    dm: float
    """For our dispersion constant; NaN if the file gives none."""
    epoch_mjd: float | None
    """TDB at the barycentre if `is_barycentric`, else UTC. None is the middle of the data being folded."""
    is_barycentric: bool
    name: str
    """The pulsar's, or `file:number`. It is for display: neither unique nor safe as a file's name."""


def checked(spin: Terms, dm: float, epoch_mjd: float | None, is_barycentric: bool, name: str) -> Listed:
    low, high = FREQUENCY_LIMITS_HZ
    if not low <= spin[0] <= high:
        raise InputError(f"a frequency of {spin[0]:g} Hz is not between {low:g} and {high:g}")
    if not all(map(math.isfinite, spin)) or math.isinf(dm):
        raise InputError("the DM or a derivative is too large")
    if epoch_mjd is not None and not 0 <= epoch_mjd <= MAX_MJD:
        raise InputError(f"an epoch of MJD {epoch_mjd:g} is not a date")
    return Listed(*spin, dm, epoch_mjd, is_barycentric, name)
