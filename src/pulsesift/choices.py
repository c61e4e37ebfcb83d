"""Checks of the choices that several commands offer."""

import math

from pulsesift.errors import InputError


def require_dm_range(dm_min: float, dm_max: float) -> None:
    if not 0 <= dm_min < dm_max < math.inf:
        raise InputError(f"the DM range {dm_min:g} to {dm_max:g} must rise and start at 0 or above")


def require_finite_edges(*zapped: tuple[float, float]) -> None:
    if not all(math.isfinite(edge) for band in zapped for edge in band):
        raise InputError("the edges of a zapped range must be finite")


def require_known_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise InputError(f"the device must be cpu or cuda, not {device!r}")
