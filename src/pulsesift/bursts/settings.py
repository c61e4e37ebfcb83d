"""What a user may choose about a search."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.choices import require_dm_range, require_finite_edges
from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.pinned import Pinned

SHIPPED_MODEL = Path(__file__).with_name("weights") / "sweep.onnx"
DETECTORS = ("sweep", "maskrcnn")
LOWEST_SNR_MIN = 6.0
MASKRCNN_MIN_SCORE = 0.35


@dataclass(frozen=True)
class Settings:
    dm_min: float = 3.0
    dm_max: float = 3000.0
    snr_min: float = 6.8
    zap_mhz: tuple[tuple[float, float], ...] = ()
    model: Path = SHIPPED_MODEL
    """By default the one that ships for the detector."""
    max_plots: int = 300
    """Pictures are kept for this many of the brightest bursts."""
    device: str = "cpu"
    detector: str = "sweep"
    mask: Pinned | None = None
    """Of rfifind."""
    candidates: tuple[Pinned, ...] = ()
    """Other programs' lists, which are scored in place of a search."""

    def __post_init__(self) -> None:
        if self.detector not in DETECTORS:
            raise InputError(f"the detector must be {' or '.join(DETECTORS)}, not {self.detector!r}")
        if self.detector == "maskrcnn" and self.device != "cpu":
            raise InputError(f"the maskrcnn detector searches on the cpu only, not on {self.device!r}")
        if self.detector == "maskrcnn" and self.candidates:
            raise InputError("only the sweep detector can score a list of candidates")
        if self.model is SHIPPED_MODEL:
            object.__setattr__(self, "model", SHIPPED_MODEL.with_stem(self.detector))
        require_dm_range(self.dm_min, self.dm_max)
        if not LOWEST_SNR_MIN <= self.snr_min < math.inf:
            raise InputError(
                f"the S/N limit must be {LOWEST_SNR_MIN:g} or more: below it there is only noise"
            )
        require_finite_edges(*self.zap_mhz)

    def zapped(self, observation: Observation) -> NDArray[np.bool_]:
        """(channel,): those that any range to zap touches."""
        return observation.touched_by(self.zap_mhz)
