"""What a user may choose about a periodicity search."""

import math
from dataclasses import dataclass

from pulsesift.choices import require_dm_range, require_finite_edges
from pulsesift.errors import InputError
from pulsesift.pinned import Pinned

LEAST_MEMORY_GB = 0.5
_MOST_ACCEL_M_S2 = 1e5


@dataclass(frozen=True)
class PeriodicSettings:
    dm_min: float = 2.0
    """The nearest pulsars lie below DM 3."""
    dm_max: float = 3000.0
    period_min_s: float = 1e-3
    period_max_s: float = 30.0
    accel_max: float = 0.0
    """In m/s^2, either way."""
    zap_mhz: tuple[tuple[float, float], ...] = ()
    bad_hz: tuple[tuple[float, float], ...] = ()
    """Ranges of fluctuation frequency to leave out."""
    max_folds: int = 200
    """For each observation."""
    memory_gb: float = 2.0
    mask: Pinned | None = None
    """Of rfifind."""

    def __post_init__(self) -> None:
        require_dm_range(self.dm_min, self.dm_max)
        if not 0 < self.period_min_s < self.period_max_s < math.inf:
            raise InputError(
                f"the periods {self.period_min_s:g} to {self.period_max_s:g} s must rise and start above 0"
            )
        if not 0 <= self.accel_max <= _MOST_ACCEL_M_S2:
            raise InputError(f"the highest acceleration must be from 0 to {_MOST_ACCEL_M_S2:g} m/s^2")
        if not LEAST_MEMORY_GB <= self.memory_gb < math.inf:
            raise InputError(f"the memory must be {LEAST_MEMORY_GB:g} GB or more")
        if self.max_folds < 1:
            raise InputError("the number of folds must be 1 or more")
        require_finite_edges(*self.zap_mhz, *self.bad_hz)
